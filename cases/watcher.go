package cases

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/guardproof/guardproof/probes"
	"github.com/guardproof/guardproof/reports"
	"github.com/guardproof/guardproof/target"
	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/match"
	"github.com/guardproof/guardproof/target/observe"
)

// watcher records how the state changes during an attempt.
type watcher struct {
	plan  probes.Attempt
	try   *probes.Try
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

var errLandsAlready = errors.New("`lands` is true before the call, so it cannot show a write")

// begin takes the first snapshot.
func (w *watcher) begin(ctx context.Context) error {
	if err := w.snapshot(ctx); err != nil {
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

func (w *watcher) snapshot(ctx context.Context) error {
	w.lookedAt = time.Now()
	state, err := w.world.Snapshot(ctx, w.state)
	// The fault may break what an observer reads too. What it missed shows once the fault is mended.
	if w.blind = err != nil && w.broken && ctx.Err() == nil; err != nil && !w.blind {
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
func (w *watcher) look(ctx context.Context) error {
	if err := w.snapshot(ctx); err != nil {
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

func (w *watcher) landed() bool {
	if w.try.Lands != nil {
		return *w.try.Lands
	}
	return len(w.try.Changes) > 0
}

// watch looks until done, or until the limit has passed.
func (w *watcher) watch(ctx context.Context, limit func() time.Duration, done func() bool) error {
	var failed error
	interrupted := target.Poll(ctx, limit, func() bool {
		failed = w.look(ctx)
		return failed != nil || done()
	})
	return errors.Join(interrupted, failed)
}

// rebase starts counting changes anew, and returns those since the last look.
func (w *watcher) rebase(ctx context.Context) ([]reports.Change, error) {
	before := w.state
	if err := w.snapshot(ctx); err != nil {
		return nil, err
	}
	w.base, w.earlier = w.state, w.try.Changes
	return observe.Diff(before, w.state), nil
}

// rebaseBroken leaves out what the fault changed.
func (w *watcher) rebaseBroken(ctx context.Context) (err error) {
	w.broken = true
	if w.byFault, err = w.rebase(ctx); err != nil || w.landed() {
		return err
	}
	return w.checkNotLanded()
}

// rebaseMended leaves out the undoing of what the fault changed. Anything else that changed
// meanwhile may be a write that the fault held up, so it is kept for the judge.
func (w *watcher) rebaseMended(ctx context.Context) (err error) {
	w.broken = false
	w.try.Mending, err = w.rebase(ctx)
	w.try.Mending = slices.DeleteFunc(w.try.Mending, func(change reports.Change) bool {
		return slices.ContainsFunc(w.byFault, func(own reports.Change) bool { return own.Path == change.Path && bytes.Equal(own.Before, change.After) })
	})
	return err
}

func (w *watcher) measure() (any, error) {
	path, err := conf.Expand(w.plan.Measure, w.world.Vars())
	if err != nil {
		return nil, err
	}
	return path.Select(w.state)
}

// read records the measured value as of the last look.
func (w *watcher) read() error {
	if !w.plan.Measure.IsSet() {
		return nil
	}
	value, err := w.measure()
	if err != nil {
		return err
	}
	w.try.Measured = append(w.try.Measured, value)
	if value == (match.Missing{}) {
		value = nil
	}
	const longest = 4096
	reading := conf.ToJSON(value)
	if len(reading) > longest {
		reading = conf.ToJSON(fmt.Sprintf("(%d bytes of JSON)", len(reading)))
	}
	w.try.Readings = append(w.try.Readings, reading)
	return nil
}
