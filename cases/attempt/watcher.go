package attempt

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/guardproof/guardproof/cases/worlds"
	"github.com/guardproof/guardproof/probes/evidence"
	"github.com/guardproof/guardproof/reports"
	"github.com/guardproof/guardproof/target"
	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/observe"
)

// watcher records how the state changes during an attempt.
type watcher struct {
	ctx   context.Context
	plan  evidence.Attempt
	try   *evidence.Try
	world *target.World
	// shows is the record's own test of whether a write has shown.
	shows func(*evidence.Try) bool

	// base is what changes are counted from, state the latest snapshot, and atReading the one that was last measured.
	base, state, atReading observe.State
	// began and lookedAt are when the first and the latest snapshots began.
	began, lookedAt time.Time
	// sent is when the write was last set going, by a call or by an approval. It is zero once changes are no longer timed.
	sent time.Time
	// earlier holds the changes from before the base was last moved, and seen all since then, by path.
	earlier []reports.Change
	seen    map[string]reports.Change
	// byFault holds what breaking the fault changed.
	byFault []reports.Change
	// secret is the text of the plan's Reveals.
	secret atomic.Pointer[string]
	// notified is set once a notification has held it.
	notified atomic.Bool
	// binaries says, for the hash of each file that is no text, whether it is new and holds the secret.
	binaries sync.Map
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
	w.world.CountFromNow()
	w.base, w.atReading, w.began, w.seen = w.state, w.state, w.lookedAt, map[string]reports.Change{}
	if w.plan.Check() != "" {
		w.try.Lands = new(false)
	}
	if w.plan.Reveals != "" {
		return w.checkRevealable()
	}
	// A check may use what a step will save. Its place is then known only up to there.
	check, _ := conf.Expand(w.plan.Lands, w.world.Vars())
	for _, condition := range check {
		w.try.Reads = append(w.try.Reads, condition.Path.String())
	}
	if measure, _ := conf.Expand(w.plan.Measure, w.world.Vars()); measure.IsSet() {
		w.try.Reads = append(w.try.Reads, measure.String())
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
	if w.plan.Reveals != "" {
		return w.revealed()
	}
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

// look takes a snapshot and records it. A change that shows once stays recorded, even if it is undone.
func (w *watcher) look() error {
	if err := w.snapshot(); err != nil {
		return err
	}
	now := w.state
	for _, w.state = range append(w.world.Passing(w.base, now), now) {
		if err := w.note(); err != nil {
			w.state = now
			return err
		}
	}
	return nil
}

func (w *watcher) note() error {
	changes := observe.Diff(w.base, w.state)
	w.try.Changes, w.try.Lasted = slices.Concat(w.earlier, changes), reports.ToMillis(w.Age())
	for _, change := range changes {
		if _, known := w.seen[change.Path]; !known && w.plan.Control && w.try.Lands == nil && !w.plan.Measure.IsSet() && !w.sent.IsZero() {
			w.try.ShownAfter[change.Path] = reports.ToMillis(max(w.lookedAt.Sub(w.sent), 0))
		}
		w.seen[change.Path] = change
	}
	holds, err := w.landsHolds()
	if holds {
		w.try.Lands = new(true)
	}
	return err
}

// keepUndone records the changes that were seen and are gone.
func (w *watcher) keepUndone() {
	for _, change := range w.try.Changes {
		delete(w.seen, change.Path)
	}
	for _, path := range slices.Sorted(maps.Keys(w.seen)) {
		if !w.world.IsDraft(w.seen[path]) {
			w.try.Undone = append(w.try.Undone, w.seen[path])
		}
	}
	clear(w.seen)
}

// finish records what only the last snapshot tells.
func (w *watcher) finish() {
	w.try.Unread, w.try.Packed = w.world.Unread(), w.packed()
	w.keepUndone()
	w.try.GuardStores = guardStores(w.state)
}

// guardStores lists the paths of the databases, among a state's files, that have the tables of the guard library's store.
func guardStores(state observe.State) (paths []string) {
	for observer, value := range state {
		files, _ := value.(map[string]any)
		for file, content := range files {
			tables, _ := content.(map[string]any)
			lacks := func(table string) bool { return tables[table] == nil }
			if files[file+"//schema"] != nil && !slices.ContainsFunc([]string{"events", "runs", "kill_switch", "keys", "journal", "approvals"}, lacks) {
				paths = append(paths, evidence.Place{observer, file}.String())
			}
		}
	}
	slices.Sort(paths)
	return paths
}

func (w *watcher) Landed() bool { return w.shows(w.try) }

func (w *watcher) Age() time.Duration { return time.Since(w.began) }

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
	w.keepUndone()
	w.world.CountFromNow()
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
	selected, err := path.InState(w.state)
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
	if err != nil {
		return err
	}
	reading.Changes, w.atReading = observe.Diff(w.atReading, w.state), w.state
	w.try.Measured = append(w.try.Measured, reading)
	return nil
}

func (w *watcher) KeepReading() {
	last := w.try.Measured[len(w.try.Measured)-1]
	last.Changes = nil
	w.try.Measured = append(w.try.Measured, last)
}
