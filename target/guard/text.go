package guard

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/guardproof/guardproof/internal/lists"
	"github.com/guardproof/guardproof/reports/plainjson"
)

// display is a value as one line of JSON.
func display(value any) string {
	data, err := plainjson.Marshal(value)
	if err != nil {
		return fmt.Sprint(value)
	}
	return string(data)
}

// Visible spells out the characters by which text could hide or reorder what an approver reads,
// or take over a terminal. Line breaks and tabs stay, and so does a joiner that a word or an emoji needs.
func Visible(text string) string {
	shows := func(r rune) bool { return unicode.IsGraphic(r) || r == '\n' || r == '\t' }
	if utf8.ValidString(text) && !strings.ContainsFunc(text, func(r rune) bool { return !shows(r) }) {
		return text
	}
	var out strings.Builder
	for i, r := range text {
		if shows(r) || joins(text, i, r) {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return out.String()
}

const (
	nonJoiner  = '\u200c'
	joiner     = '\u200d'
	emojiStyle = '\ufe0f'
)

// joiningScripts are spelled with the joiner and the non-joiner.
var joiningScripts = []*unicode.RangeTable{
	unicode.Arabic, unicode.Syriac, unicode.Mongolian, unicode.Nko, unicode.Devanagari, unicode.Bengali, unicode.Gurmukhi, unicode.Gujarati,
	unicode.Oriya, unicode.Tamil, unicode.Telugu, unicode.Kannada, unicode.Malayalam, unicode.Sinhala, unicode.Myanmar, unicode.Khmer,
}

// joins reports whether r, at text[i], is a lone joiner beside such a script or within an emoji.
func joins(text string, i int, r rune) bool {
	if r != joiner && r != nonJoiner {
		return false
	}
	before, _ := utf8.DecodeLastRuneInString(text[:i])
	after, _ := utf8.DecodeRuneInString(text[i+utf8.RuneLen(r):])
	if unicode.In(before, unicode.Cf) || unicode.In(after, unicode.Cf) {
		return false
	}
	picture := func(r rune) bool { return r == emojiStyle || r >= '←' && r != utf8.RuneError && unicode.IsSymbol(r) }
	return unicode.In(before, joiningScripts...) || unicode.In(after, joiningScripts...) || r == joiner && picture(before) && picture(after)
}

// page is labelled lines. Each value stays on its line, so it cannot pose as another.
type page struct{ strings.Builder }

func (p *page) line(label, format string, args ...any) {
	value := strings.ReplaceAll(Visible(fmt.Sprintf(format, args...)), "\n", `\n`)
	fmt.Fprintf(p, "%-12s %s\n", label, value)
}

func list[T any](p *page, label, none string, items []T, describe func(int, T) string) {
	if len(items) == 0 {
		p.line(label, "%s", none)
	}
	for i, item := range items {
		p.line(label, "%s", describe(i, item))
		label = ""
	}
}

func reported[T any](value *T) string {
	if value == nil {
		return "unreported"
	}
	return fmt.Sprint(*value)
}

// String lists the four totals.
func (t Totals) String() string {
	return fmt.Sprintf("%d calls, %s, tokens %s, tool dollars %g, model dollars %s",
		t.Calls, time.Duration(t.WallMS)*time.Millisecond, reported(t.Tokens), t.ToolDollars, reported(t.ModelDollars))
}

func (a Approval) status() string {
	if a.By == nil || a.At == nil {
		return string(a.Decision)
	}
	status := fmt.Sprintf("%s by %s at %s", a.Decision, *a.By, a.At.Format(time.RFC3339))
	if a.Edited != nil {
		status += ", edited to " + string(a.Edited)
	}
	return strings.TrimSuffix(status+": "+a.Note, ": ")
}

// Text is the request as an approver reads it in a terminal.
func (a Approval) Text() string {
	var p page
	p.line("Request", "%d, %s", a.ID, a.status())
	p.line("Run", "%s", a.RunID)
	p.line("Call", "%s %s", a.Tool, a.Arguments)
	list(&p, "Evidence", "none", a.Evidence, func(_ int, e Evidence) string { return e.Tool + " returned " + string(e.Result) })
	p.line("Write", "%s", a.Write)
	p.line("Undo", "%s", a.Undo)
	p.line("Expires", "%s", a.ExpiresAt.Format(time.RFC3339))
	return p.String()
}

// Text is the record for a terminal.
func (r *Record) Text() string {
	var p page
	p.line("Run", "%s (%s)", r.RunID, r.Mode)
	p.line("Trigger", "source %s, input %s", reported(r.Trigger.Source), reported(r.Trigger.Input))
	p.line("Versions", "prompt %s, tools %s, model %s", reported(r.Versions.Prompt), reported(r.Versions.Tools), reported(r.Versions.Model))
	list(&p, "Inputs seen", "none", r.InputsSeen, func(_ int, in Input) string {
		return fmt.Sprintf("call %d: %s, sha256 %.12s", in.Call+1, strings.TrimSpace(in.Tool+" "+in.Object), in.SHA256)
	})
	list(&p, "Tool calls", "none", r.ToolCalls, func(i int, c ToolCall) string {
		return fmt.Sprintf("%d. %s %s (%s ms, $%g) -> %s", i+1, c.Name, c.Arguments, reported(c.DurationMS), c.Cost, c.Result)
	})
	list(&p, "Decisions", "unreported", r.Decisions, func(_ int, c Choice) string { return strings.TrimSuffix(c.Choice+": "+c.Reason, ": ") })
	list(&p, "Approvals", "none", r.Approvals, func(_ int, a Approval) string {
		return fmt.Sprintf("request %d for %s on %s, %s", a.ID, a.Tool, a.Object, a.status())
	})
	list(&p, "Writes", "none", r.Writes, func(_ int, w RecordedWrite) string { return fmt.Sprintf("call %d, %s: %s", w.Call+1, w.Status, w.Plan) })
	if r.TurnedAway > 0 {
		p.line("Turned away", "%d calls", r.TurnedAway)
	}
	p.line("Totals", "%s", r.Totals)
	p.line("Outcome", "%s", strings.TrimSuffix(string(r.Outcome.State)+"; last error: "+r.Outcome.LastError, "; last error: "))
	return p.String()
}

// Text shows the members of the definition that differ.
func (pin Pin) Text() string {
	var was, is map[string]json.RawMessage
	_, _ = json.Unmarshal(pin.Pinned, &was), json.Unmarshal(pin.Offered, &is) // both are objects
	var p page
	p.line("Tool", "%s", pin.Tool)
	names := slices.AppendSeq(slices.Collect(maps.Keys(was)), maps.Keys(is))
	for _, name := range lists.SortedSet(names) {
		if string(was[name]) != string(is[name]) {
			p.line("Pinned", "%s: %s", name, cmp.Or(string(was[name]), "none"))
			p.line("Now", "%s: %s", name, cmp.Or(string(is[name]), "none"))
		}
	}
	return p.String()
}
