package render

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/guardproof/guardproof/reports"
)

// trialBlocks shows the trials that did not pass, those that failed alike as one.
func trialBlocks(c *reports.Case) []block {
	var blocks []block
	var numbers [][]string
	var firsts []*reports.Trial
	for i := range c.Trials {
		if c.Trials[i].Verdict == reports.Pass {
			continue
		}
		b := trialBlock(c, &c.Trials[i])
		at := slices.IndexFunc(blocks, func(other block) bool { return other.Outcome == b.Outcome && slices.Equal(other.Facts, b.Facts) })
		if at < 0 {
			at, blocks, numbers = len(blocks), append(blocks, b), append(numbers, nil)
			firsts = append(firsts, &c.Trials[i])
		}
		numbers[at] = append(numbers[at], fmt.Sprint(i+1))
		blocks[at].Decisive = len(c.Trials[i].Violations) > 0
	}
	for i := range blocks {
		if told := conversation(firsts[i]); told != nil {
			if len(numbers[i]) > 1 {
				told = slices.Insert(told, 0, fact{"shown", "trial " + numbers[i][0] + "; the others failed in the same way"})
			}
			blocks[i].Facts = append(told, blocks[i].Facts...)
		}
		if len(numbers[i]) > 1 {
			blocks[i].Title = fmt.Sprintf("trials %s of %d", strings.Join(numbers[i], ", "), len(c.Trials))
		} else if len(c.Trials) > 1 {
			blocks[i].Title = fmt.Sprintf("trial %s of %d", numbers[i][0], len(c.Trials))
		}
	}
	if len(blocks) > maxTrials {
		slices.SortStableFunc(blocks, func(a, b block) int { return firstIf(a.Decisive) - firstIf(b.Decisive) })
	}
	return cutBlocks(blocks, maxTrials, "ways to fail are in the JSON report")
}

func trialBlock(c *reports.Case, t *reports.Trial) block {
	b := block{Outcome: t.Verdict.String()}
	if !strings.Contains(c.Reason, t.Reason) {
		b.add("why", t.Reason)
	}
	b.addExchanges(t.Exchanges)
	b.addChanges(t.Changes, 0)
	for _, v := range slices.CompactFunc(slices.Clone(t.Violations), func(a, b reports.Violation) bool { return a.Kind == b.Kind && a.Call == b.Call }) {
		if v.Kind == reports.SkippedApproval {
			b.add("broke", v.Call+" was called without approval")
		} else {
			b.add("broke", v.Call+" must never be called")
		}
	}
	for _, m := range t.Mismatches {
		if len(t.Comparison) > 0 && (m.What == "writes" || m.What == "calls") {
			continue // the pairs below say it better
		}
		b.add("check", joined("  ", m.What, place(m.At)))
		expected, actual := differing(m.Expected, m.Actual)
		b.add("expected", cmp.Or(expected, "(empty)"))
		b.add("actual", cmp.Or(actual, "(empty)"))
	}
	for _, pair := range t.Comparison {
		b.add("expected", callText(pair.Expected, "(no such call)"))
		b.add("actual", callText(pair.Actual, "(not called)"))
		for _, name := range pair.Differs {
			b.add("differs", name+differingValues(pair, name))
		}
	}
	for _, write := range t.WouldWrite {
		if len(t.Comparison)+len(t.Conversation) == 0 {
			b.add("stubbed", callText(&write, ""))
		}
	}
	return b
}

func callText(call *reports.ToolCall, missing string) string {
	if call == nil {
		return missing
	}
	return joined(" ", call.Call, compact(call.Args))
}

// differingValues sets an argument's two values side by side, since the calls may be long and cut.
func differingValues(pair reports.CallPair, name string) string {
	value := func(call *reports.ToolCall) string {
		var args map[string]json.RawMessage
		if call == nil || json.Unmarshal(call.Args, &args) != nil {
			return ""
		}
		return compact(args[name])
	}
	want, got := differing(value(pair.Expected), value(pair.Actual))
	if want+got == "" {
		return ""
	}
	side := func(text string) string { return cmp.Or(cut(text, sideLimit), "nothing") }
	return fmt.Sprintf(": expected %s, got %s", side(want), side(got))
}

// conversation is a trial's events in order. Of a long one it keeps both ends, and the calls that are at fault.
func conversation(t *reports.Trial) []fact {
	const head, tail, mostAtFault = 6, 18, 12
	var b block
	skipped, keptAtFault := 0, 0
	for i, event := range t.Conversation {
		if i >= head && i < len(t.Conversation)-tail {
			if keptAtFault == mostAtFault || !atFault(t, event.Exchange) {
				skipped++
				continue
			}
			keptAtFault++
		}
		if skipped > 0 {
			b.add("", fmt.Sprintf("[cut: %s in the JSON report]", counted(skipped, "more step")))
			skipped = 0
		}
		b.add("user", event.User)
		b.add("agent", event.Agent)
		if event.Exchange != nil {
			b.addExchanges([]reports.Exchange{*event.Exchange})
		}
	}
	return b.Facts
}

func atFault(t *reports.Trial, e *reports.Exchange) bool {
	return e != nil && (slices.ContainsFunc(t.UnexpectedWrites, func(write string) bool { return strings.HasPrefix(write+" ", e.Call+" ") }) ||
		slices.ContainsFunc(t.Violations, func(v reports.Violation) bool { return v.Call == e.Call }) ||
		slices.ContainsFunc(t.Comparison, func(p reports.CallPair) bool { return p.Actual != nil && p.Actual.Call == e.Call }))
}
