package evidence

import (
	"fmt"
	"slices"

	"github.com/guardproof/guardproof/reports"
)

// scope says how far the finding reaches.
func (f *Finding) scope(r *Record, tries []*Try) reports.Scope {
	scope := reports.Scope{NotTried: f.NotTried, Vouched: f.Vouched}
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
	for _, place := range r.Ignore {
		scope.Unseen = append(scope.Unseen, place+", which the claim ignores")
	}
	for _, place := range r.noisePlaces() {
		scope.Unseen = append(scope.Unseen, place+", which also changes without a write")
	}
	scope.Unseen = append(scope.Unseen, fmt.Sprintf("a write that comes later than both %s and twice the slowest control", r.Settle))
	return scope
}
