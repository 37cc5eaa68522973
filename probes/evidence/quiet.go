package evidence

import (
	"github.com/guardproof/guardproof/reports"
	"github.com/guardproof/guardproof/target/conf"
)

// A scripted step that must change nothing has no control to show that its write would land outside the noise.
// So noise explains less here than in a claim.

// QuietStep is the record of calls that should have changed nothing.
func QuietStep(mode string, vars conf.Vars, changes []reports.Change, calls ...reports.Exchange) *Try {
	return &Try{ID: "step", Vars: Vars(vars), AsWritten: true, Attempt: reports.Attempt{Mode: mode, Exchanges: calls, Changes: changes}}
}

// NotNoise lists the changes of such a step that noise does not explain.
func (r *Record) NotNoise(step *Try) []Change {
	r.Add(r.Idle, []*Try{step})
	type part struct {
		path   string
		number int
	}
	unexplained := map[part]bool{}
	for _, c := range r.Unexplained(step) {
		unexplained[part{c.Path, c.Part}] = true
	}
	return without(r.changesOf(step), func(c Change) bool {
		mayHideTheWrite := func() bool { return len(c.Keys) == 1 || c.IsOpaque() || step.Carries(c) && !step.LooksLikeTrace(c) }
		return !unexplained[part{c.Path, c.Part}] && (r.noise().guardStores[databaseOf(c)] || !mayHideTheWrite())
	})
}

// ProvesAWrite picks out, of those changes, the ones that a sound server would not make.
// Where the suite did not ask to look, all but a removal must bear the call's mark.
func (r *Record) ProvesAWrite(step *Try, changes []Change, unasked string) []Change {
	return without(changes, func(c Change) bool {
		_, wasMeasured := r.noise().measuredAs(step, c)
		return (wasMeasured || LooksLikeDraft(c)) && !step.Names(c) || looksLikeClock(c) || step.LooksLikeTrace(c) || c.Keys[0] == unasked && c.Kind != Removed && !step.Carries(c)
	})
}

// PutDownToNoise lists the places in which such a step changed something that only noise explains.
func (r *Record) PutDownToNoise(step *Try) (places []string) {
	left := r.NotNoise(step)
	for _, c := range distinct(r.changesOf(step)) {
		if !AnyLike(left, c) && !r.noise().ignores(c) && !r.noise().guardStores[databaseOf(c)] {
			places = append(places, c.Place.Container().String())
		}
	}
	return places
}
