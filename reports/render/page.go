package render

import (
	"fmt"
	"io"
	"strings"

	"github.com/guardproof/guardproof/reports"
)

const (
	// textLimit is how much of one recorded value the text formats show; proseLimit is for our own.
	textLimit  = 600
	proseLimit = 4000
	// adviceLimit is generous, since advice may hold a block to paste.
	adviceLimit = 20000
)

// page collects text for a terminal, a log, or a text field of another format.
type page struct {
	screen
	strings.Builder
}

func (p *page) flush(w io.Writer) error {
	_, err := io.WriteString(w, p.String())
	return err
}

// say writes any text after a lead of our own, with further lines indented to match.
func (p *page) say(lead string, leadInk ink, text string) {
	indent := strings.Repeat(" ", len(lead))
	lead = p.paint(leadInk, lead)
	for line := range strings.SplitSeq(strings.TrimRight(visible(text), "\n"), "\n") {
		parts := []string{line}
		// An indented line is one to paste, which wrapping would break.
		if p.width > 0 && !strings.HasPrefix(line, " ") {
			parts = wrap(line, p.width-len(indent))
		}
		for _, part := range parts {
			p.WriteString(strings.TrimRight(lead+escapeCICommands(part), " "))
			p.WriteByte('\n')
			lead = indent
		}
	}
}

func (p *page) heading(style ink, text, aside string) {
	p.WriteString(joined("  ", p.paint(style, Plain(oneLine(cut(text, textLimit)))), p.paint(faint, Plain(oneLine(aside)))) + "\n")
}

func (p *page) fact(indent, label, text string) {
	if text != "" {
		p.say(fmt.Sprintf("%s%-9s", indent, label), faint, text)
	}
}

// detail explains one result: why, on what evidence, and what to do.
func (p *page) detail(it item) {
	if it.Reason != "" {
		p.say("  ", noInk, cut(it.Reason, proseLimit))
	}
	for _, reason := range it.Blocks {
		p.fact("  ", "blocks", cut(reason, proseLimit))
	}
	p.fact("  ", "was", oneLine(cut(it.Was, textLimit)))
	if it.Claim != nil {
		p.fact("  ", "holes", oneLine(cut(strings.Join(it.Claim.Holes, "; "), textLimit)))
		for _, note := range it.Claim.Notes {
			p.fact("  ", "note", cut(note, proseLimit))
		}
	}
	for _, b := range it.Evidence() {
		if b.Title != "" {
			p.say("  ", noInk, oneLine(cut(joined(": ", b.Title, b.Outcome), textLimit)))
		}
		for _, f := range b.Facts {
			p.fact("    ", f.Label, oneLine(cut(f.Text, textLimit)))
		}
	}
	for _, f := range it.Scope() {
		p.fact("  ", f.Label, oneLine(cut(f.Text, proseLimit)))
	}
	for _, doubt := range it.OtherDoubts() {
		p.fact("  ", "doubt", cut(doubt.Reason, proseLimit))
		p.fact("    ", "next", cut(doubt.Next, adviceLimit))
	}
	p.fact("  ", "next", cut(it.Advice(), adviceLimit))
	if rerun := it.Rerun(); rerun != "" {
		p.WriteString(p.paint(faint, "  rerun    ") + Plain(oneLine(rerun)) + "\n")
	}
}

// pasteText is the block to paste with the line that introduces it, or "". It is never wrapped or cut.
func pasteText(it item) string { return labelled(it.PasteWhere()+":\n", it.PasteBlock()) }

// fullText is all that is said of a result, for a text field with no limit.
func fullText(it item) string { return joined("\n", detailText(it), pasteText(it)) }

// detailText is detail for a text field of another format.
func detailText(it item) string {
	var p page
	p.detail(it)
	unindented := strings.ReplaceAll(strings.TrimPrefix(p.String(), "  "), "\n  ", "\n")
	return strings.TrimRight(unindented, "\n")
}

func inkOf(verdict reports.Verdict) ink {
	return [...]ink{reports.Pass: green, reports.Fail: red, reports.Inconclusive: yellow, reports.Skipped: faint}[verdict]
}
