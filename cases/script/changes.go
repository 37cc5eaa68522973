package script

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/guardproof/guardproof/cases/worlds"
	"github.com/guardproof/guardproof/probes/evidence"
	"github.com/guardproof/guardproof/reports"
	"github.com/guardproof/guardproof/target"
	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/observe"
)

// noiseFilter measures the noise that the case's steps may meet, and leaves it out of their changes.
type noiseFilter struct {
	mode    string
	records map[string]*evidence.Record
	// last is the latest step that had changes, and left those that were not noise.
	last *evidence.Try
	left []evidence.Change
	// excused holds the places in which any step's change was put down to noise.
	excused []string
}

func (s Runner) newFilter(ctx context.Context, c Case, tools ...string) *noiseFilter {
	filter := &noiseFilter{mode: c.ModeName(), records: map[string]*evidence.Record{}}
	for _, step := range c.Steps {
		if mode := cmp.Or(step.Mode, c.ModeName()); expectsNoChange(step) && filter.records[mode] == nil {
			filter.records[mode] = s.Attempts.Noise(ctx, mode, tools...)
		}
	}
	return filter
}

func (f *noiseFilter) notNoise(vars conf.Vars, exchange reports.Exchange, seen target.Seen) []reports.Change {
	mode := cmp.Or(exchange.Mode, f.mode)
	record := f.records[mode]
	if record == nil { // a seed or given step
		return seen.Changes
	}
	f.last = evidence.QuietStep(mode, vars, seen.Changes, exchange)
	f.last.Undone = seen.Undone
	f.left = record.NotNoise(f.last)
	for _, place := range record.PutDownToNoise(f.last) {
		if !slices.Contains(f.excused, place) {
			f.excused = append(f.excused, place)
		}
	}
	return evidence.Plain(f.left)
}

// unproven returns nil if some of the changes show a write, and otherwise why they settle nothing.
func (s Runner) unproven(record *evidence.Record, step *evidence.Try, changes []evidence.Change) error {
	unasked := ""
	for name, observer := range s.Pool.Target.Spec.Observe {
		if observer.Kind() == observe.Elsewhere {
			unasked = name
		}
	}
	if len(record.ProvesAWrite(step, changes, unasked)) > 0 {
		return nil
	}
	var places []string
	for _, change := range changes {
		if place := string(conf.ToJSON(change.Place.String())); !slices.Contains(places, place) {
			places = append(places, place)
		}
	}
	advice := fmt.Sprintf("If that is only a log or a cache, add it to the observer's `ignore`: %s. If it holds data too, observe that with `sql` or a filter.",
		strings.Join(places[:min(len(places), 10)], ", "))
	return worlds.Advised(fmt.Errorf("%s changed, which may be a write, or only the server's own trace or set-up", step.Where(changes)), advice)
}
