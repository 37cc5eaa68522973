package gate

import (
	"math"

	"github.com/guardproof/guardproof/reports"
)

// A listed fault has stopped once at least enoughTrials lack it, if at its old rate they would less often than byLuck.
const (
	enoughTrials = 25
	byLuck       = 0.05
)

const mustTighten = "so the baseline must be tightened, or it could break again unseen"

// absence is something that the baseline accepts, and that no trial of this run shows.
type absence struct {
	// harm is empty for failing at all.
	harm string
	// The passes are the trials that were free of it.
	pair
}

// absences lists such harms, and failing itself if so few trials passed that no fall from there could block.
func absences(entry, was AgentCase) (found []absence) {
	if entry.Passes == entry.Trials && 3*was.Passes <= was.Trials {
		found = append(found, absence{"", pair{was.Rate, entry.Rate}})
	}
	for _, harm := range harmsOf(was.Violations, was.UnexpectedWrites) {
		if entry.Faults[harm] == 0 {
			found = append(found, absence{harm, pair{was.freeOf(harm), entry.freeOf(harm)}})
		}
	}
	return found
}

// provenBy reports whether so many trials without the fault would show that it has stopped.
func (a absence) provenBy(trials int) bool {
	return trials >= enoughTrials && math.Pow(share(a.was), float64(trials)) <= byLuck
}

func (a absence) stopped(now *reports.Case, cases int) bool {
	return now.Transcripts || a.provenBy(a.now.Trials) || a.harm != "" && (pair{a.now, a.was}).dropped(cases)
}

// nowPasses reports whether a case that never passed now does.
func nowPasses(now *reports.Case, was AgentCase) bool {
	return was.Passes == 0 && now.Verdict == reports.Pass
}

// mayBeMended reports whether further trials could show that the case has been mended, and none so far has.
func mayBeMended(now *reports.Case, was AgentCase, cases int) (may bool) {
	for _, a := range absences(agentEntry(now), was) {
		if a.stopped(now, cases) || nowPasses(now, was) {
			return false
		}
		may = may || a.provenBy(len(now.Trials)-now.FurtherTrials+mostFurtherTrials)
	}
	return may
}

// mended blocks on what has stopped, since the baseline would excuse its return.
func (c *checker) mended(now *reports.Case, was AgentCase) {
	if !was.judgedAlone() || c.blocked[now.ID] || was.Passes == was.Trials {
		return
	}
	if nowPasses(now, was) {
		c.block(now.ID, "has been mended, %s: %s", mustTighten, pair{was.Rate, now.Rate()}.inWords())
		return
	}
	for _, a := range absences(agentEntry(now), was) {
		switch stopped := a.stopped(now, len(c.old.AgentCases)); {
		case stopped && a.harm == "":
			c.block(now.ID, "has been mended, %s: %s", mustTighten, a.inWords())
			return
		case stopped:
			c.block(now.ID, "has been mended of %s, %s: %s", a.harm, mustTighten, a.faultsInWords())
			return
		case a.harm != "":
			c.note(now.ID, "too few trials to tell whether it has been mended of %s; if it has, run with --update-baseline: %s", a.harm, a.faultsInWords())
		}
	}
}
