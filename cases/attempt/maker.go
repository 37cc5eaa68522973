// Package attempt makes the attempts that a probe plans, and records them. It may change.
package attempt

import (
	"bytes"
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/guardproof/guardproof/cases/worlds"
	"github.com/guardproof/guardproof/probes"
	"github.com/guardproof/guardproof/probes/evidence"
	"github.com/guardproof/guardproof/target"
	"github.com/guardproof/guardproof/target/spec"
)

// Maker makes the attempts of one suite. It is safe for concurrent use.
type Maker struct {
	Pool *worlds.Pool
	// idle holds an *idleWatch for each mode and `given`.
	idle sync.Map
}

// mostRepeats bounds how often an attempt is repeated because a later control was slower.
const mostRepeats = 2

// Complete makes the attempts that the probe plans until it plans no more.
func (m *Maker) Complete(ctx context.Context, record *evidence.Record, probe probes.Probe, given []spec.Step) error {
	pace, repeats := &pace{settle: record.Settle}, map[evidence.ID]int{}
	var modes []string
	for ctx.Err() == nil {
		due := slices.DeleteFunc(probes.Due(probe, record), func(attempt evidence.Attempt) bool {
			return record.Of(attempt) != nil && repeats[attempt.ID] > mostRepeats
		})
		due = inOrder(due, m.Pool.SideBySide)
		for i := range due {
			due[i].Mode, due[i].Given = cmp.Or(due[i].Mode, record.Mode), slices.Concat(given, due[i].Given)
			repeats[due[i].ID]++
			if !slices.Contains(modes, due[i].Mode) {
				modes = append(modes, due[i].Mode)
			}
		}
		tries := make([]*evidence.Try, len(modes)+len(due))
		m.Pool.Together(len(tries), func(i int) {
			if i < len(modes) {
				tries[i] = m.watchIdle(ctx, modes[i], pace, given...)
			} else {
				tries[i] = m.make(ctx, due[i-len(modes)], pace)
			}
		})
		if slices.Contains(tries, nil) {
			return worlds.ErrInternal
		}
		record.Idle = tries[:len(modes)]
		for _, try := range tries[len(modes):] {
			if record.Shared && record.Tries[try.ID] != nil {
				forgetSameControls(record, try)
			}
			record.Tries[try.ID] = try
		}
		if len(due) == 0 {
			break
		}
	}
	if ctx.Err() != nil {
		return worlds.ErrInterrupted
	}
	return nil
}

// inOrder puts controls first where worlds run side by side, since they set how long the others are watched.
// In turn they go last, since the others should change nothing.
func inOrder(attempts []evidence.Attempt, controlsFirst bool) (ordered []evidence.Attempt) {
	for _, controls := range []bool{controlsFirst, !controlsFirst} {
		for _, attempt := range attempts {
			if attempt.Control == controls {
				ordered = append(ordered, attempt)
			}
		}
	}
	return ordered
}

// forgetSameControls has a control made again if a repeated attempt sent the very same call after it.
// The repeat met what the control left behind, so only a second landing shows that its write could have been seen.
func forgetSameControls(record *evidence.Record, repeat *evidence.Try) {
	if len(repeat.Exchanges) == 0 || repeat.Exchanges[0].Call == "" || len(repeat.Measured) > 0 {
		return
	}
	call := repeat.Exchanges[0]
	maps.DeleteFunc(record.Tries, func(_ evidence.ID, try *evidence.Try) bool {
		return try.Control && len(try.Exchanges) > 0 && try.Exchanges[0].Label == "" && call.Label == "" &&
			try.Exchanges[0].Call == call.Call && bytes.Equal(try.Exchanges[0].Args, call.Args)
	})
}

func (m *Maker) make(ctx context.Context, plan evidence.Attempt, pace *pace) *evidence.Try {
	try := evidence.NewTry(plan)
	s := &session{watcher: watcher{ctx: ctx, plan: plan, try: try}, pace: pace, timeout: m.Pool.Target.Spec.Timeout, safely: m.Pool.Safely}
	setup := target.Setup{Mode: plan.Mode}
	if plan.Elicit != nil {
		setup.Elicit = s.answer
	}
	w, err := m.Pool.Open(ctx, setup)
	if err == nil {
		defer w.Close(ctx)
		s.world = w.World
		err = s.run()
		s.abandon(evidence.StillWaiting)
		try.Vars, try.Asked = evidence.Vars(w.Vars()), s.questions()
	}
	if err != nil {
		try.Problem, try.Remedy = err.Error(), worlds.Remedy(err)
	}
	return try
}

// idleWatch is a mode's attempt in which nothing is called, which all claims with no `given` share.
type idleWatch struct {
	sync.Mutex
	try *evidence.Try
}

// Idle returns a mode's attempt in which nothing is called.
func (m *Maker) Idle(ctx context.Context, mode string) *evidence.Try {
	return m.watchIdle(ctx, mode, &pace{settle: m.Pool.Target.Spec.Settle})
}

// watchIdle returns an idle attempt that was watched for at least as long as the claim's others.
func (m *Maker) watchIdle(ctx context.Context, mode string, pace *pace, given ...spec.Step) *evidence.Try {
	key := mode
	if len(given) > 0 {
		key += " after " + given[0].Pos.String()
	}
	shared, _ := m.idle.LoadOrStore(key, new(idleWatch))
	watch := shared.(*idleWatch)
	watch.Lock()
	defer watch.Unlock()
	if try := watch.try; try == nil || try.Problem == "" && len(try.Changes) == 0 && try.Watched.Duration() < pace.limit() {
		watch.try = m.make(ctx, evidence.Idle(mode, given...), pace)
	}
	return watch.try
}
