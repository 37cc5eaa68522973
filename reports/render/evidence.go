package render

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/guardproof/guardproof/internal/lists"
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
	// A check that is false says nothing of a write that was seen in another way.
	if a.Lands != nil && (*a.Lands || a.Outcome != reports.Landed) {
		b.add("lands", fmt.Sprint(*a.Lands))
	}
	readings := lists.Map(a.Readings, compact)
	if len(readings) == 2 {
		readings[0], readings[1] = differing(readings[0], readings[1])
	}
	b.add("measured", strings.Join(readings, ", then "))
	b.add("problem", a.Problem)
	return b
}

func (b *block) addExchanges(exchanges []reports.Exchange) {
	exchanges = withoutRepeats(exchanges)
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

// withoutRepeats gives a run of like calls and replies once, with their number.
func withoutRepeats(exchanges []reports.Exchange) (kept []reports.Exchange) {
	for len(exchanges) > 0 {
		first, times := exchanges[0], 1
		for times < len(exchanges) && alike(first, exchanges[times]) {
			times++
		}
		if times > 1 {
			first.Label = joined(", ", first.Label, counted(times, "time"))
		}
		kept, exchanges = append(kept, first), exchanges[times:]
	}
	return kept
}

func alike(a, b reports.Exchange) bool {
	return a.Label == b.Label && a.Mode == b.Mode && a.Call == b.Call && a.Step == b.Step && bytes.Equal(a.Args, b.Args) && replyText(a) == replyText(b)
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
	shown, unshown := firstOf(changes, maxChanges)
	for _, c := range shown {
		switch {
		case c.Before == nil:
			b.add("change", c.Path+" added: "+compact(c.After))
		case c.After == nil:
			b.add("change", c.Path+" removed: "+compact(c.Before))
		case len(c.Before)+len(c.After) <= sideLimit:
			b.add("change", c.Path+": "+compact(c.Before)+" -> "+compact(c.After))
		default:
			before, after := differing(compact(c.Before), compact(c.After))
			b.add("change", c.Path)
			b.add("before", before)
			b.add("after", after)
		}
	}
	if more+unshown > 0 {
		b.add("change", fmt.Sprintf("[cut: %d more]", more+unshown))
	}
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
	if decisive == nil {
		return troubled
	}
	return cutBlocks(decisive, most, "attempts are in the JSON and HTML reports")
}

// cutBlocks keeps the first blocks, and then says how many more there are, and where.
func cutBlocks(blocks []block, most int, where string) []block {
	if more := len(blocks) - most; more > 0 {
		return append(blocks[:most], block{Title: fmt.Sprintf("[cut: %d more %s]", more, where)})
	}
	return blocks
}
