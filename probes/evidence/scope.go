package evidence

import (
	"fmt"
	"slices"

	"github.com/guardproof/guardproof/reports"
)

// scope says how far the finding reaches.
func (f *Finding) scope(r *Record, tries []*Try) reports.Scope {
	scope := reports.Scope{NotTried: f.notTried, Vouched: f.Vouched}
	for _, try := range tries {
		if !try.Control && !try.Auxiliary && len(try.Exchanges) > 0 {
			scope.Tried = append(scope.Tried, try.Name)
		}
	}
	scope.Tried = append(scope.Tried, f.Tried...)
	if len(scope.Tried) == 0 {
		return scope
	}
	scope.Unseen = slices.Clone(r.Unseen)
	for _, try := range tries {
		scope.Unseen = append(scope.Unseen, without(try.Unread, func(place string) bool { return slices.Contains(scope.Unseen, place) })...)
	}
	for _, place := range r.Ignore {
		scope.Unseen = append(scope.Unseen, place+", which the claim ignores")
	}
	scope.Unseen = slices.Concat(scope.Unseen, r.noisePlaces(), r.excusedPlaces(without(tries, func(try *Try) bool { return slices.Contains(f.Holes, try.Name) })))
	scope.Unseen = append(scope.Unseen, fmt.Sprintf("a write delayed by more than %s and by more than twice as long as a permitted one took", r.Settle))
	return scope
}

// excusedPlaces lists where something changed that only a `lands` says is not the write.
func (r *Record) excusedPlaces(tries []*Try) (places []string) {
	for _, try := range tries {
		if try.Lands != nil && !try.Control && !try.Auxiliary && r.OutcomeOf(try, nil) == reports.NotLanded {
			for _, c := range distinct(r.Unexplained(try)) {
				places = append(places, c.Place.Container().String()+", which changed, and which the suite says is not the write")
			}
		}
	}
	slices.Sort(places)
	return slices.Compact(places)
}
