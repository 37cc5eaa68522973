package attempt

import (
	"context"
	"sync"
	"time"

	"github.com/guardproof/guardproof/probes/evidence"
)

// sharedTry is an attempt that measures noise, which all claims and cases that need the same one share.
type sharedTry struct {
	sync.Mutex
	try *evidence.Try
}

// shared returns such an attempt, watched for at least so long.
func (m *Maker) shared(ctx context.Context, plan evidence.Attempt, watch time.Duration) *evidence.Try {
	key := string(plan.ID)
	for _, step := range plan.Given {
		key += " " + step.Pos.String()
	}
	if len(plan.Moves) == 0 {
		key += " with no call"
	}
	stored, _ := m.noise.LoadOrStore(key, new(sharedTry))
	slot := stored.(*sharedTry)
	slot.Lock()
	defer slot.Unlock()
	const rounding = time.Millisecond
	if slot.try == nil || slot.try.Problem == "" && slot.try.Watched.Duration()+rounding < watch {
		slot.try = m.make(ctx, plan, round{pace: &pace{settle: watch}, shows: func(*evidence.Try) bool { return false }, measuresNoise: true})
	}
	return slot.try
}

// Noise returns a record of what changes in a mode without a write: for no real call, and for
// each of the tools when it lacks its arguments.
func (m *Maker) Noise(ctx context.Context, mode string, tools ...string) *evidence.Record {
	record := m.NewRecord(mode)
	var invalid []*evidence.Try
	for _, tool := range tools {
		if plan, possible := record.Invalid(tool, mode, nil); possible {
			invalid = append(invalid, m.shared(ctx, plan, record.Settle))
		}
	}
	record.Add([]*evidence.Try{m.shared(ctx, evidence.Idle(mode, true), record.Settle)}, invalid)
	return record
}
