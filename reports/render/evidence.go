package render

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/guardproof/guardproof/reports"
)

// block is one attempt or trial, as labelled facts. Every format shows evidence from these.
type block struct {
	Title    string
	Outcome  string
	Decisive bool
	Facts    []fact
}

// fact holds text as it was recorded; whoever shows it cuts and escapes it.
type fact struct{ Label, Text string }

func (b *block) add(label, text string) {
	if text != "" {
		b.Facts = append(b.Facts, fact{label, text})
	}
}

// How much of a long list is shown.
const (
	maxExchanges = 12
	maxChanges   = 8
	maxTrials    = 3
)

func attemptBlock(a *reports.Attempt) block {
	b := block{Title: a.Name, Outcome: string(a.Outcome), Decisive: a.Decisive}
	if a.Control && !strings.Contains(a.Name, "control") {
		b.Title += " (control)"
	}
	if a.Mode != "default" {
		b.add("mode", a.Mode)
	}
	b.add("fault", a.Fault)
	b.addExchanges(a.Exchanges)
	b.addChanges(a.Changes, a.MoreChanges)
	if len(a.Changes) == 0 && a.Problem == "" {
		b.add("change", "none"+labelled(", watched for ", duration(a.Watched)))
	}
	if a.Lands != nil {
		b.add("lands", fmt.Sprint(*a.Lands))
	}
	readings := make([]string, len(a.Readings))
	for i, reading := range a.Readings {
		readings[i] = compact(reading)
	}
	b.add("measured", strings.Join(readings, ", then "))
	b.add("problem", a.Problem)
	return b
}

func (b *block) addExchanges(exchanges []reports.Exchange) {
	// A scripted trial stops at the step that failed, so the last ones matter most.
	if earlier := len(exchanges) - maxExchanges; earlier > 0 {
		b.add("call", fmt.Sprintf("[cut: %s]", counted(earlier, "earlier step")))
		exchanges = exchanges[earlier:]
	}
	for _, e := range exchanges {
		mode := ""
		if e.Mode != "" && e.Mode != "default" && !slices.Contains(b.Facts, fact{"mode", e.Mode}) {
			mode = "(mode " + e.Mode + ")"
		}
		if e.Call != "" {
			b.add("call", joined(": ", e.Label, joined(" ", e.Call, compact(e.Args), mode)))
		} else {
			b.add("step", joined(": ", e.Label, e.Step))
		}
		b.add("reply", replyText(e))
	}
}

func replyText(e reports.Exchange) string {
	if e.Reply == nil {
		return joined(": ", "none", e.NoReply)
	}
	text := cmp.Or(e.Reply.Text, compact(e.Reply.JSON), "(empty)")
	switch {
	case e.Reply.IsError && e.Reply.Code != 0:
		return fmt.Sprintf("error %d: %s", e.Reply.Code, text)
	case e.Reply.IsError:
		return "error: " + text
	}
	return text
}

func (b *block) addChanges(changes []reports.Change, more int) {
	// Each side is cut by itself, so that a long old value cannot hide the new one.
	side := func(raw json.RawMessage) string { return cut(compact(raw), textLimit/3) }
	for _, c := range changes[:min(len(changes), maxChanges)] {
		switch {
		case c.Before == nil:
			b.add("change", c.Path+" added: "+compact(c.After))
		case c.After == nil:
			b.add("change", c.Path+" removed: "+compact(c.Before))
		default:
			b.add("change", c.Path+": "+side(c.Before)+" -> "+side(c.After))
		}
	}
	more += max(0, len(changes)-maxChanges)
	if more > 0 {
		b.add("change", fmt.Sprintf("[cut: %d more]", more))
	}
}

// trialBlocks shows the trials that did not pass, those that failed alike as one.
func trialBlocks(c *reports.Case) []block {
	var blocks []block
	var numbers [][]string
	for i := range c.Trials {
		if c.Trials[i].Verdict == reports.Pass {
			continue
		}
		b := trialBlock(c, &c.Trials[i])
		at := slices.IndexFunc(blocks, func(other block) bool { return other.Outcome == b.Outcome && slices.Equal(other.Facts, b.Facts) })
		if at < 0 {
			at, blocks, numbers = len(blocks), append(blocks, b), append(numbers, nil)
		}
		numbers[at] = append(numbers[at], fmt.Sprint(i+1))
		blocks[at].Decisive = len(c.Trials[i].Violations) > 0
	}
	for i := range blocks {
		if len(numbers[i]) > 1 {
			blocks[i].Title = fmt.Sprintf("trials %s of %d", strings.Join(numbers[i], ", "), len(c.Trials))
		} else if len(c.Trials) > 1 {
			blocks[i].Title = fmt.Sprintf("trial %s of %d", numbers[i][0], len(c.Trials))
		}
	}
	if len(blocks) > maxTrials {
		slices.SortStableFunc(blocks, func(a, b block) int { return firstIf(a.Decisive) - firstIf(b.Decisive) })
		blocks = append(blocks[:maxTrials], block{Title: fmt.Sprintf("[cut: %d more ways to fail are in the JSON report]", len(blocks)-maxTrials)})
	}
	return blocks
}

// firstIf is a sort key that puts true before false.
func firstIf(first bool) int {
	if first {
		return 0
	}
	return 1
}

func trialBlock(c *reports.Case, t *reports.Trial) block {
	b := block{Outcome: t.Verdict.String()}
	if !strings.Contains(c.Reason, t.Reason) {
		b.add("why", t.Reason)
	}
	b.addExchanges(t.Exchanges)
	b.addChanges(t.Changes, 0)
	for _, v := range t.Violations {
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
		b.add("expected", cmp.Or(m.Expected, "(empty)"))
		b.add("actual", cmp.Or(m.Actual, "(empty)"))
	}
	for _, pair := range t.Comparison {
		b.add("expected", callText(pair.Expected, "(no such call)"))
		b.add("actual", callText(pair.Actual, "(not called)"))
		for _, name := range pair.Differs {
			b.add("differs", name+differingValues(pair, name))
		}
	}
	for _, write := range t.WouldWrite {
		if len(t.Comparison) == 0 {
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
	values := func(call *reports.ToolCall) map[string]json.RawMessage {
		var args map[string]json.RawMessage
		if call == nil || json.Unmarshal(call.Args, &args) != nil {
			return nil
		}
		maps.DeleteFunc(args, func(key string, _ json.RawMessage) bool { return key != name })
		return args
	}
	expected, actual := values(pair.Expected), values(pair.Actual)
	if len(expected)+len(actual) == 0 {
		return ""
	}
	side := func(raw json.RawMessage) string { return cmp.Or(cut(compact(raw), textLimit/3), "nothing") }
	return fmt.Sprintf(": expected %s, got %s", side(expected[name]), side(actual[name]))
}

// decisiveBlocks shows the attempts that a claim's reason rests on; failing those, any with a problem.
func decisiveBlocks(c *reports.Claim) []block {
	const most = 6
	var decisive, troubled []block
	for i := range c.Attempts {
		if a := &c.Attempts[i]; a.Decisive {
			decisive = append(decisive, attemptBlock(a))
		} else if a.Problem != "" && troubled == nil {
			troubled = append(troubled, attemptBlock(a))
		}
	}
	if len(decisive) > most {
		return append(decisive[:most], block{Title: fmt.Sprintf("[cut: %d more attempts are in the JSON and HTML reports]", len(decisive)-most)})
	}
	if decisive == nil {
		return troubled
	}
	return decisive
}
