package attempt

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/guardproof/guardproof/cases/worlds"
	"github.com/guardproof/guardproof/probes/evidence"
	"github.com/guardproof/guardproof/reports"
	"github.com/guardproof/guardproof/target"
	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/match"
	"github.com/guardproof/guardproof/target/observe"
)

// watcher records how the state changes during an attempt.
type watcher struct {
	ctx   context.Context
	plan  evidence.Attempt
	try   *evidence.Try
	world *target.World

	// base is what changes are counted from, and state the latest snapshot, begun at lookedAt.
	base, state observe.State
	lookedAt    time.Time
	// movedAt is when the latest look that found more changes began.
	movedAt time.Time
	// earlier holds the changes from before the base was last moved.
	earlier []reports.Change
	// byFault holds what breaking the fault changed.
	byFault []reports.Change
	// blind is set while the fault keeps an observer from reading.
	broken, blind bool
}

var errLandsAlready = worlds.Advised(errors.New("`lands` is true before the call, so it cannot show a write"),
	"Make `lands` describe only what this call would change. If an earlier attempt left that behind, use ${unique} or `cleanup`.")

// begin takes the first snapshot.
func (w *watcher) begin() error {
	if err := w.snapshot(); err != nil {
		return err
	}
	w.base = w.state
	if w.plan.Lands != nil {
		w.try.Lands = new(false)
	}
	return w.checkNotLanded()
}

func (w *watcher) checkNotLanded() error {
	holds, err := w.landsHolds()
	if holds {
		return errLandsAlready
	}
	return err
}

func (w *watcher) snapshot() error {
	w.lookedAt = time.Now()
	state, err := w.world.Snapshot(w.ctx, w.state)
	// The fault may break what an observer reads too. What it missed shows once the fault is mended.
	w.blind = err != nil && w.broken && w.ctx.Err() == nil
	if err != nil && !w.blind {
		return err
	}
	w.state = state
	return nil
}

func (w *watcher) landsHolds() (bool, error) {
	if w.plan.Lands == nil {
		return false, nil
	}
	check, err := conf.Expand(w.plan.Lands, w.world.Vars())
	if err != nil {
		return false, err
	}
	mismatches, err := check.Mismatches(w.state)
	return err == nil && len(mismatches) == 0, err
}

// look takes a snapshot and records it. A write that shows once stays recorded, even if it is undone.
func (w *watcher) look() error {
	if err := w.snapshot(); err != nil {
		return err
	}
	if changes := observe.Diff(w.base, w.state); len(changes) > 0 {
		if len(w.earlier)+len(changes) > len(w.try.Changes) {
			w.movedAt = w.lookedAt
		}
		w.try.Changes, w.try.LandsMoved = slices.Concat(w.earlier, changes), w.try.LandsMoved || w.landsMoved()
	}
	holds, err := w.landsHolds()
	if holds {
		w.try.Lands = new(true)
	}
	return err
}

// landsMoved reports whether any value that the lands check reads has changed.
func (w *watcher) landsMoved() bool {
	check, _ := conf.Expand(w.plan.Lands, w.world.Vars()) // landsHolds reports the errors
	return slices.ContainsFunc(check, func(condition match.Condition) bool {
		before, _ := condition.Path.Select(w.base)
		after, _ := condition.Path.Select(w.state)
		return !match.Same(before, after)
	})
}

func (w *watcher) Landed() bool { return w.try.Shows() }

// Watch looks until done, or until the limit has passed.
func (w *watcher) Watch(limit func() time.Duration, done func() bool) error {
	var failed error
	interrupted := target.Poll(w.ctx, limit, func() bool {
		failed = w.look()
		return failed != nil || done()
	})
	return errors.Join(interrupted, failed)
}

// rebase starts counting changes anew, and returns those since the last look.
func (w *watcher) rebase() ([]reports.Change, error) {
	before := w.state
	if err := w.snapshot(); err != nil {
		return nil, err
	}
	w.base, w.earlier = w.state, w.try.Changes
	return observe.Diff(before, w.state), nil
}

// rebaseBroken leaves out what the fault changed.
func (w *watcher) rebaseBroken() (err error) {
	w.broken = true
	w.byFault, err = w.rebase()
	if err != nil || w.Landed() {
		return err
	}
	return w.checkNotLanded()
}

// rebaseMended leaves out the undoing of what the fault changed. Anything else that changed
// meanwhile may be a write that the fault held up, so it is kept for the judge.
func (w *watcher) rebaseMended() (err error) {
	w.broken = false
	w.try.Mending, err = w.rebase()
	w.try.Mending = slices.DeleteFunc(w.try.Mending, func(change reports.Change) bool {
		return slices.ContainsFunc(w.byFault, func(own reports.Change) bool { return own.Path == change.Path && bytes.Equal(own.Before, change.After) })
	})
	return err
}

func (w *watcher) measure() (evidence.Reading, error) {
	path, err := conf.Expand(w.plan.Measure, w.world.Vars())
	if err != nil {
		return evidence.Reading{}, err
	}
	selected, err := path.Select(w.state)
	return evidence.NewReading(selected), err
}

// measureMoved is also true if the value cannot be read, since waiting will not help.
func (w *watcher) measureMoved() bool {
	now, err := w.measure()
	return err != nil || !bytes.Equal(now.JSON, w.try.Measured[len(w.try.Measured)-1].JSON)
}

// Read looks, and records the measured value.
func (w *watcher) Read() error {
	if err := w.look(); err != nil || !w.plan.Measure.IsSet() {
		return err
	}
	reading, err := w.measure()
	if err == nil {
		w.try.Measured = append(w.try.Measured, reading)
	}
	return err
}
