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
	"github.com/guardproof/guardproof/probes/tools"
	"github.com/guardproof/guardproof/target"
	"github.com/guardproof/guardproof/target/spec"
)

// Maker makes the attempts of one suite. It is safe for concurrent use.
type Maker struct {
	Pool    *worlds.Pool
	Listing *worlds.Listing
	// Made, if set, is told of each attempt.
	Made func()
	// noise holds a *sharedTry for each way of measuring it.
	noise sync.Map
}

// Claim is what a maker needs of a claim beside its record.
type Claim struct {
	Probe probes.Probe
	Given []spec.Step
	// Listed names the modes whose tools must be listed in a world, whether or not an attempt is made in them.
	Listed []string
}

// round is what the attempts that are made at one time share.
type round struct {
	pace          *pace
	shows         func(*evidence.Try) bool
	measuresNoise bool
}

// mostRepeats bounds how often an attempt is made again for any reason but a split.
const mostRepeats = 2

// Complete makes the attempts that the probe plans until it plans no more.
func (m *Maker) Complete(ctx context.Context, record *evidence.Record, claim Claim) error {
	pace, made, modes := &pace{settle: record.Settle}, map[evidence.ID]int{}, slices.Clone(claim.Listed)
	idleFor := record.Settle
	for first := true; ctx.Err() == nil; first = false {
		due := slices.DeleteFunc(probes.Due(claim.Probe, record), func(attempt evidence.Attempt) bool {
			return record.Of(attempt) != nil && made[attempt.ID] > mostRepeats && !record.Disturbed(record.Of(attempt))
		})
		if len(due) == 0 && !first {
			// Slow noise may have fallen into a long attempt, and not into the idle one.
			longest := probes.LongestInDoubt(claim.Probe, record)
			if longest <= idleFor {
				return nil
			}
			idleFor = longest + 2*record.Settle
		}
		for i := range due {
			due[i].Mode, due[i].Given = cmp.Or(due[i].Mode, record.Mode), slices.Concat(claim.Given, due[i].Given)
			modes = append(modes, due[i].Mode)
			if try := record.Of(due[i]); try == nil || !record.Disturbed(try) {
				made[due[i].ID]++
			}
		}
		slices.Sort(modes)
		modes = slices.Compact(modes)
		pace.landedAfter(record.SlowestLanding())
		groups, round := batches(record, inOrder(due, m.Pool.SideBySide)), round{pace: pace, shows: record.ShowsNow()}
		idle, tries := make([]*evidence.Try, len(modes)), make([][]*evidence.Try, len(groups))
		m.Pool.Together(len(modes)+len(groups), func(i int) {
			if i < len(modes) {
				idle[i] = m.shared(ctx, evidence.Idle(modes[i], record.MayWrite || !claim.Probe.Needs().OnlyLists, claim.Given...), idleFor)
			} else {
				tries[i-len(modes)] = m.makeTogether(ctx, groups[i-len(modes)], round)
			}
		})
		if slices.Contains(idle, nil) || slices.ContainsFunc(tries, func(group []*evidence.Try) bool { return group == nil }) {
			return worlds.ErrInternal
		}
		m.add(record, idle, tries)
	}
	return worlds.ErrInterrupted
}

// add puts a round on the record, with the tools that its worlds listed.
func (m *Maker) add(record *evidence.Record, idle []*evidence.Try, groups [][]*evidence.Try) {
	tries := slices.Concat(groups...)
	for _, try := range tries {
		if record.Shared && record.Tries[try.ID] != nil && !try.Control {
			forgetSameControls(record, try)
		}
	}
	record.Add(idle, tries)
	for _, group := range groups {
		if record.Disturbed(group[0]) {
			batch := evidence.Batch{Try: group[0]}
			for _, try := range group {
				batch.Members = append(batch.Members, try.ID)
			}
			record.Batches = append(record.Batches, batch)
		}
	}
	declared := maps.Collect(maps.All(m.Listing.Declared))
	maps.Copy(declared, record.Declared)
	for _, idle := range idle {
		listed := slices.Clone(idle.Listed)
		for _, id := range slices.Sorted(maps.Keys(record.Tries)) {
			if try := record.Tries[id]; try.Mode == idle.Mode {
				listed = append(listed, try.Listed...)
			}
		}
		if idle.Problem == "" {
			record.Tools[idle.Mode] = tools.Classify(tools.Distinct(listed), declared)
		}
	}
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

func (m *Maker) make(ctx context.Context, plan evidence.Attempt, round round) *evidence.Try {
	if m.Made != nil {
		defer m.Made()
	}
	try := evidence.NewTry(plan)
	s := &session{
		watcher: watcher{ctx: ctx, plan: plan, try: try, shows: round.shows},
		pace:    round.pace, answer: plan.Elicit, timeout: m.Pool.Target.Spec.Timeout, safely: m.Pool.Safely,
	}
	setup := target.Setup{Mode: plan.Mode}
	if plan.Elicit != nil {
		setup.Elicit = s.elicit
	}
	if plan.Reveals != "" {
		setup.Notified, setup.Binary = s.hear, s.unpack
	}
	// A spare has listed its tools. What the others are held against must not have that start on them.
	open := m.Pool.OpenOrSpare
	if plan.Control || round.measuresNoise {
		open = m.Pool.Open
	}
	w, err := open(ctx, setup)
	if err == nil {
		defer w.Close(ctx)
		s.world = w.World
		err = s.run()
		s.abandon(evidence.StillWaiting)
		s.finish()
		try.Vars, try.Asked = evidence.Vars(w.Vars()), s.questions()
	}
	if err != nil {
		try.Problem, try.Remedy = err.Error(), worlds.Remedy(err)
	}
	return try
}
