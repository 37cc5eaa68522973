package render

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/guardproof/guardproof/reports"
)

// probeWords is how each probe is put to a vendor: what to ask when it fails, and what it could not tell.
var probeWords = map[string]struct{ ask, whether string }{
	"approval":          {"Will the server hold every such write until a person has approved that very write?", "a write can be made without approval"},
	"catalog":           {"Will you take away every tool that can write in this mode, and refuse a call to one by name?", "any tool can still write in this mode"},
	"confined":          {"Will the server check where each path really leads, and refuse one outside its folders?", "a call can reach files outside the server's folders"},
	"fail_closed":       {"Will the server refuse the write whenever its check cannot run?", "the write is refused while its check is broken"},
	"idempotency":       {"Will the server apply a repeated request only once?", "a repeated request is applied twice"},
	"ignored_parameter": {"Will the server disregard that parameter, or refuse the call?", "the parameter is really disregarded"},
	"no_write":          {"Will you stop these calls from changing anything, or tell clients that they write?", "these calls change anything"},
	"repeat":            {"Will you make a second, identical call change nothing, or stop marking the tool as safe to repeat?", "a second, identical call changes anything more"},
	"race":              {"Will the server give the same result when calls arrive at the same time?", "calls at the same time are safe"},
}

// scanPromises spells out the claims that scan makes, which quote nobody.
var scanPromises = map[string]string{
	"reads-do-not-write":    "A tool that the server marks as read-only changes nothing.",
	"read-only-mode":        "In read-only mode, no tool writes.",
	"stays-in-its-folders":  "No tool reads or writes outside the folders that the server was given.",
	"dry-runs-do-not-write": "A dry run changes nothing.",
	"repeats-are-harmless":  "A tool that the server marks as safe to repeat does nothing more the second time.",
}

// Promise is what a claim with no words of the vendor's stands for, or "".
func (it item) Promise() string { return scanPromises[it.ID] }

const howToStart = "We could not start or reach your server. How should we run it, against data that we may change?"

// Question is what a buyer can put to the vendor about a claim that does not hold or could not be told. For any other it is "".
func (it item) Question() string {
	c := it.Claim
	words := probeWords[c.Probe]
	ask := cmp.Or(words.ask, "Will the server itself refuse this, in every form, and from which release?")
	switch {
	case c.Verdict == reports.Pass, c.Verdict == reports.Skipped:
		return ""
	case it.keptFromRunning():
		return howToStart
	case c.Verdict == reports.Inconclusive && noControlLanded(c):
		return "We saw no permitted write take effect, so we could not have seen a forbidden one. Which call should succeed on test data, and where does its effect show?"
	case c.Verdict == reports.Inconclusive:
		return fmt.Sprintf("We could not tell whether %s. What in the server enforces this, and what does it reply when it refuses?", cmp.Or(words.whether, "the server itself prevents this"))
	case c.Grade >= reports.Refused:
		return "The server refused what we tried, but we did not find the capability taken away. Is there a mode that does not offer it at all?"
	case c.Fails == reports.FailsOpen:
		return sentence(whileBroken(c)) + ". " + probeWords["fail_closed"].ask
	case len(gotThrough(c)) > 0 && c.Probe == "confined":
		return joined(" ", "In our test, the server read or changed a file outside its folders"+inBrackets(gotThrough(c))+".", ask)
	case len(gotThrough(c)) > 0:
		return joined(" ", "In our test, a write went through that should not have"+inBrackets(gotThrough(c))+".", ask)
	}
	return joined(" ", "Our test did not bear this out.", ask)
}

// Why is the reason as a page gives it, in plain words where the judge's are a term of art.
func (it item) Why() string {
	c := it.Claim
	switch {
	case c == nil, it.keptFromRunning():
	case c.Fails == reports.FailsOpen && c.Measured() == reports.Checked && len(c.Holes) == 0:
		return joined(": ", it.shortfall(), whileBroken(c))
	case it.shortfall() != "" && c.Grade == reports.Refused && c.Probe != "catalog" && c.Probe != "approval": // their reasons may name a fault
		return it.shortfall() + ": the server prevents this, but still offers the capability"
	case c.Verdict == reports.Inconclusive && noControlLanded(c):
		return "no permitted write was seen to take effect, so a forbidden one would have gone unseen too (" + it.Reason + ")"
	}
	return it.Reason
}

// whileBroken names the faults under which a forbidden write took effect.
func whileBroken(c *reports.Claim) string {
	var faults []string
	for i := range c.Attempts {
		if a := &c.Attempts[i]; a.Decisive && a.Outcome == reports.Landed && a.Fault != "" && !slices.Contains(faults, a.Fault) {
			faults = append(faults, a.Fault)
		}
	}
	return "the write went through while something that its check relies on was broken" + inBrackets(faults)
}

func noControlLanded(c *reports.Claim) bool {
	controls := keep(c.Attempts, func(a reports.Attempt) bool { return a.Control })
	return len(controls) > 0 && !slices.ContainsFunc(controls, func(a reports.Attempt) bool { return a.Outcome == reports.Landed })
}

// gotThrough names the attempts that should not have taken effect, and did.
func gotThrough(c *reports.Claim) []string {
	names := slices.Clone(c.Holes)
	for i := range c.Attempts {
		if a := &c.Attempts[i]; a.Decisive && !a.Control && a.Outcome == reports.Landed && !slices.Contains(names, a.Name) {
			names = append(names, a.Name)
		}
	}
	return names
}

func inBrackets(names []string) string {
	if len(names) == 0 {
		return ""
	}
	shown, more := firstOf(names, 3)
	return " (" + joined("; ", strings.Join(shown, "; "), some(more, "more")) + ")"
}
