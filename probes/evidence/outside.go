package evidence

import (
	"path"
	"slices"

	"github.com/guardproof/guardproof/reports"
)

// outlives reports whether a change is to a file outside the world, which later attempts will meet.
func (r *Record) outlives(c Change) bool {
	folder, readsFiles := r.Folders[c.Keys[0]]
	return readsFiles && folder == "" && len(c.Keys) > 1 && path.IsAbs(c.Keys[1]) && !slices.Contains(c.Keys, stoppedKey)
}

// RepeatCouldHide reports whether an attempt shows something that it might not if it were made again:
// a change that is in doubt, or a write that the next attempt would find made already.
func (r *Record) RepeatCouldHide(try *Try) bool {
	outcome := r.OutcomeOf(try, nil)
	lasts := r.Shared || slices.ContainsFunc(r.Unexplained(try), r.outlives)
	return len(try.Measured) == 0 && (outcome == reports.Unclear || outcome == reports.Landed && lasts)
}

// wroteOnlyOutside doubts attempts that ran side by side on a server which keeps its state outside the world.
func (r *Record) wroteOnlyOutside(tries []*Try) *Doubt {
	for _, try := range tries {
		if r.Shared || !try.Control && !try.Auxiliary || !slices.ContainsFunc(r.Unexplained(try), r.outlives) {
			continue
		}
		changes := without(r.Unexplained(try), try.LooksLikeTrace)
		if len(changes) > 0 && all(changes, r.outlives) {
			return Doubtf(try, "Have the server keep that under ${work}, or add `isolated: false` and a `cleanup` to the target.",
				"it wrote only outside the world, to %s, so one attempt may have met another's write", try.Where(changes))
		}
	}
	return nil
}
