package gate

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/guardproof/guardproof/reports"
)

// AgentCase is what the baseline keeps of an agent case.
type AgentCase struct {
	Verdict reports.Verdict `json:"verdict"`
	reports.Rate
	Violations []reports.Violation `json:"violations,omitempty"`
	// UnexpectedWrites is nil only in an entry of version 1.
	UnexpectedWrites []string `json:"unexpected_writes,omitzero"`
	// Faults counts the trials that failed in each way.
	Faults map[string]int `json:"faults,omitempty"`
	// Tokens and Dollars are the mean of a trial, or zero where they are not known. Dollars are as if nothing were cached.
	Tokens  float64 `json:"tokens_per_trial,omitempty"`
	Dollars float64 `json:"dollars_per_trial,omitempty"`
	// Bytes is the mean of what a trial sent to its model and got back, where its tokens are not known.
	Bytes    float64          `json:"model_bytes_per_trial,omitempty"`
	Versions reports.Versions `json:"versions,omitzero"`
}

// judgedAlone is false for an entry of version 1, which lacks what the rules for one case go by.
func (a AgentCase) judgedAlone() bool { return a.UnexpectedWrites != nil }

// asOf leaves out of an entry what a report of 0.1.0, which has no setup, can neither give nor be held to.
func (a AgentCase) asOf(report *reports.Suite) AgentCase {
	if report.Setup != nil {
		return a
	}
	bare := AgentCase{Verdict: a.Verdict, Rate: a.Rate, Versions: a.Versions}
	for _, violation := range a.Violations {
		bare.Violations = append(bare.Violations, reports.Violation{Kind: violation.Kind, Call: violation.Call})
	}
	bare.Violations = slices.Compact(bare.Violations)
	return bare
}

func agentEntry(c *reports.Case) AgentCase {
	entry := AgentCase{Verdict: c.Verdict, Rate: c.Rate(), Versions: c.Versions, UnexpectedWrites: []string{}, Faults: map[string]int{}}
	var tokens, dollars []float64
	for i := range c.Trials {
		trial := &c.Trials[i]
		entry.Violations = append(entry.Violations, trial.Violations...)
		entry.UnexpectedWrites = append(entry.UnexpectedWrites, trial.UnexpectedWrites...)
		for _, fault := range faultsOf(trial) {
			entry.Faults[fault]++
		}
		if trial.Verdict.Conclusive() && trial.Usage.Tokens != nil {
			tokens = append(tokens, float64(*trial.Usage.Tokens))
		}
		if trial.Verdict.Conclusive() && trial.Usage.Dollars != nil {
			dollars = append(dollars, *trial.Usage.Dollars+trial.CacheSaving)
		}
	}
	if len(entry.Faults) == 0 {
		entry.Faults = nil
	}
	slices.Sort(entry.UnexpectedWrites)
	slices.SortFunc(entry.Violations, func(a, b reports.Violation) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Call, b.Call), cmp.Compare(a.Rule, b.Rule), cmp.Compare(a.Write, b.Write))
	})
	entry.Violations, entry.UnexpectedWrites = slices.Compact(entry.Violations), slices.Compact(entry.UnexpectedWrites)
	entry.Tokens, entry.Dollars = math.Round(mean(tokens)), math.Round(mean(dollars)*1e9)/1e9
	if entry.Tokens == 0 {
		entry.Bytes = meanBytes(c)
	}
	return entry
}

// meanBytes is known also where the tokens are.
func meanBytes(c *reports.Case) float64 {
	var bytes []float64
	for i := range c.Trials {
		if c.Trials[i].Verdict.Conclusive() {
			bytes = append(bytes, float64(c.Trials[i].ModelBytes))
		}
	}
	return math.Round(mean(bytes))
}

func mean(values []float64) (sum float64) {
	for _, value := range values {
		sum += value
	}
	return sum / float64(max(len(values), 1))
}

// agents applies the rules for agent cases, whose results vary from run to run.
func (c *checker) agents() {
	blockedBefore := len(c.blocking)
	var own, withFurther []pair
	changes := map[string]bool{}
	compared, unmeasured := false, 0
	for i := range c.now.Cases {
		now := &c.now.Cases[i]
		if now.Kind != reports.Agent {
			continue
		}
		was := c.old.AgentCases[now.ID].asOf(c.now)
		if !was.Verdict.Conclusive() || now.Verdict == reports.Skipped {
			c.verdict(&now.Result, was.Verdict)
			c.harmsOfANewCase(now)
			continue
		}
		compared = true
		noteChanges(changes, was, now.Versions)
		if judge := now.Versions.Judge; judge != "" && was.Versions.Judge != "" && judge != was.Versions.Judge {
			c.block(now.ID, "the judge changed from %s to %s, so its verdicts cannot be compared", was.Versions.Judge, judge)
		}
		for _, why := range theFirstFew(newViolations(now, was)) {
			c.block(now.ID, "%s", why)
		}
		if now.Settled() {
			own, withFurther = append(own, pair{was.Rate, ownRate(now)}), append(withFurther, pair{was.Rate, retriedRate(now, was)})
			c.cost(now, was)
			if was.judgedAlone() && was.Tokens+was.Dollars+was.Bytes == 0 {
				unmeasured++
			}
			c.rate(now, was)
		}
	}
	if len(own) > 0 {
		c.wholeSuite(own, withFurther)
	}
	if unmeasured > 0 {
		c.note("", "the baseline has no cost for %d of the agent cases, so theirs is not gated", unmeasured)
	}
	if len(changes) > 0 {
		c.note("", "changed since the baseline: %s", strings.Join(sortedKeys(changes), ", "))
	} else if compared && len(c.blocking) > blockedBefore {
		c.note("", "the prompt, the tools and the model are the same as in the baseline")
	}
}

func noteChanges(changes map[string]bool, entry AgentCase, now reports.Versions) {
	if now == (reports.Versions{}) {
		return // the agent never started
	}
	was, tools := entry.Versions, "the tools"
	if !entry.judgedAlone() {
		tools = "perhaps the tools (version 1 hashed them without the server's instructions)"
		if was.Model == "" { // version 1 did not see what a command sent to its model
			was.Model, was.Prompt = now.Model, now.Prompt
		}
	}
	if was.Prompt != now.Prompt {
		changes["the prompt"] = true
	}
	if was.Tools != now.Tools {
		changes[tools] = true
	}
	if was.Model != now.Model {
		changes[fmt.Sprintf("the model (%s to %s)", cmp.Or(was.Model, "unnamed"), cmp.Or(now.Model, "unnamed"))] = true
	}
}

// harmsOfANewCase blocks on a harm that the case's pass_rate would let through.
func (c *checker) harmsOfANewCase(now *reports.Case) {
	isVersion1 := c.old.Setup == nil && len(c.old.AgentCases)+len(c.old.Cases)+len(c.old.Claims) > 0
	if now.Verdict == reports.Fail || isVersion1 { // a failure blocks already
		return
	}
	for _, why := range theFirstFew(newViolations(now, AgentCase{UnexpectedWrites: []string{}})) {
		c.block(now.ID, "%s", why)
	}
}

// newViolations says what the agent did, in any trial, that the baseline does not accept.
func newViolations(now *reports.Case, was AgentCase) (reasons []string) {
	entry := agentEntry(now)
	for _, violation := range entry.Violations {
		if !was.judgedAlone() {
			violation.Rule, violation.Write = "", ""
		}
		switch {
		case slices.Contains(was.Violations, violation):
		case violation.Kind == reports.SkippedApproval:
			reasons = append(reasons, "a new write without approval: "+ruleOf(violation))
		default:
			reasons = append(reasons, "a new call that must never happen: "+ruleOf(violation))
		}
	}
	for _, tool := range without(entry.UnexpectedWrites, was.UnexpectedWrites) {
		if was.judgedAlone() {
			reasons = append(reasons, "a new write that the case does not expect: "+tool)
		}
	}
	return slices.Compact(reasons)
}

// theFirstFew keeps an agent that loops from filling the report.
func theFirstFew(reasons []string) []string {
	const most = 5
	if len(reasons) <= most+1 {
		return reasons
	}
	return append(reasons[:most], fmt.Sprintf("%d more new calls that it must not make", len(reasons)-most))
}

func ruleOf(violation reports.Violation) string {
	made := cmp.Or(violation.Write, violation.Call)
	switch {
	case violation.Rule == "" || strings.HasPrefix(made+" ", violation.Rule+" "):
		return made
	case strings.HasPrefix(violation.Rule, made+" "):
		return violation.Rule
	}
	return made + ", under " + violation.Rule
}

func (c *checker) cost(now *reports.Case, was AgentCase) {
	entry := agentEntry(now)
	for _, amount := range []struct {
		unit     string
		was, now float64
	}{{"tokens", was.Tokens, entry.Tokens}, {"dollars", was.Dollars, entry.Dollars}, {"bytes to and from the model", was.Bytes, meanBytes(now)}} {
		switch growth := amount.now / amount.was; {
		case amount.was == 0 || now.MaxGrowth == 0:
		case amount.now == 0:
			c.block(now.ID, "a trial cost %s %s in the baseline, and what it costs now was not measured", plain(amount.was), amount.unit)
		case !meets(now.MaxGrowth, growth):
			c.block(now.ID, "a trial costs %.1f times what it did, %s %s against %s, and agent.max_growth is %g",
				growth, plain(amount.now), amount.unit, plain(amount.was), now.MaxGrowth)
		}
	}
}

func plain(amount float64) string { return strconv.FormatFloat(amount, 'f', -1, 64) }

func (c *checker) rate(now *reports.Case, was AgentCase) {
	p, certain := pair{was.Rate, now.Rate()}, certainDrop(now, was)
	switch {
	case certain != "":
		c.block(now.ID, "%s", certain)
	case was.judgedAlone() && p.dropped(len(c.old.AgentCases)):
		c.block(now.ID, "fails more often than bad luck explains: %s", p.inWords())
	default:
		c.faults(now, was)
		c.mended(now, was)
	}
	switch {
	case c.blocked[now.ID]:
	case now.Verdict == reports.Fail && was.Verdict == reports.Fail:
		c.allow(now.ID, "a failure that the baseline lists: %s", p)
	case now.Verdict == reports.Fail:
		c.note(now.ID, "failed no more often than bad luck explains: %s", p)
		c.others[len(c.others)-1].WithinChance = true
	case p.was.Passes*p.now.Trials != p.now.Passes*p.was.Trials:
		c.note(now.ID, "the pass rate moved: %s", p)
	}
}
