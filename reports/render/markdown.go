package render

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"

	"github.com/guardproof/guardproof/internal/lists"
	"github.com/guardproof/guardproof/reports"
)

// MarkdownLimit is the most bytes of a Markdown report. GitHub allows a comment 65,536 characters.
const MarkdownLimit = 65000

// comment is Markdown that is kept under the limit by dropping whole pieces, never half of one.
type comment struct{ page }

// section writes a title and then as many of n pieces as fit in budget bytes and in the limit.
func (c *comment) section(title string, n, budget int, piece func(i int) string) {
	const reserve = 1000 // for the marks of this cut and of those after it
	if n == 0 {
		return
	}
	end := min(c.Len()+budget, MarkdownLimit-reserve)
	for i := range n {
		text := piece(i)
		if i == 0 {
			text = title + text
		}
		if c.Len()+len(text) > end {
			fmt.Fprintf(c, "\n*Cut: %d more are in the JSON report.*\n", n-i)
			break
		}
		c.WriteString(text)
	}
	c.WriteByte('\n')
}

// Markdown writes a comment for a pull request: regressions first, and within MarkdownLimit.
func Markdown(w io.Writer, report *reports.Report) error {
	var c comment
	text, verdict := outcome(report)
	fmt.Fprintf(&c, "## %s guardproof: %s\n\n", verdictIcon(verdict), text)
	figures := totals(report)
	for i := range report.Suites {
		if tested := release(&report.Suites[i]); tested != "" {
			figures = append(figures, fact{"Tested", joined(": ", subject(report, reports.Finding{Suite: report.Suites[i].Name}), tested)})
		}
		figures = append(figures, scanFacts(&report.Suites[i])...)
	}
	c.section("", len(figures), 3000, func(i int) string { return "- **" + figures[i].Label + ":** " + prose(figures[i].Text) + "\n" })

	var blocking, notes []string
	for _, f := range findingsOf(report) {
		if f.Blocks {
			blocking = append(blocking, markdownFinding(report, f))
		} else if !f.Known {
			notes = append(notes, markdownFinding(report, f))
		}
	}
	c.section("### Regressions\n\n", len(blocking), 15000, func(i int) string { return blocking[i] })
	if len(blocking) > 0 {
		c.WriteString(prose(acceptAdvice) + "\n\n")
	}
	c.section("### Also since the baseline\n\n", len(notes), 4000, func(i int) string { return notes[i] })

	broken := keep(report.Suites, func(s reports.Suite) bool { return s.Error != "" })
	c.section("### Suites that could not run\n\n", len(broken), 6000, func(i int) string {
		return code(broken[i].Name) + "\n\n" + fence("text", Plain(cut(broken[i].Error, textLimit)))
	})

	v := newView(report)
	var claims []item
	var scopes []string
	for i, items := range v.items {
		suite := &report.Suites[i]
		claims = append(claims, items[:len(suite.Claims)]...)
		for _, pass := range reachOf(items[:len(suite.Claims)]) {
			scopes = append(scopes, markdownReach(report, suite.Name, pass))
		}
	}
	name := func(it item) string { return code(subject(report, reports.Finding{Suite: it.Suite.Name, ID: it.ID})) }
	slices.SortStableFunc(claims, func(a, b item) int { return firstIf(a.NeedsAttention()) - firstIf(b.NeedsAttention()) })
	c.section("### Claims\n\n"+markdownHeader("Claim", "Claimed", "Measured", "Verdict"), len(claims), 12000, func(i int) string {
		it := claims[i]
		return markdownRow(name(it), it.Claim.Claimed.String(), prose(measured(it.Claim)), verdictIcon(it.Verdict)+" "+it.Status())
	})

	found := needingAttention(v.items...)
	c.section("### Evidence\n\n", len(found), MarkdownLimit, func(i int) string {
		it := found[i]
		trials := ""
		if it.Case != nil {
			trials = labelled("passed ", trialsText(it.Case))
		}
		title := joined(", ", "**"+it.Status()+"** "+name(it), trials, code(place(it.At)))
		text := title + "\n\n" + fence("text", cut(detailText(it), 2*proseLimit))
		if it.Paste != "" {
			text += it.PasteWhere() + ":\n\n" + fence("yaml", it.PasteBlock())
		}
		return text
	})
	c.section("### How far the passes reach\n\n", len(scopes), MarkdownLimit, func(i int) string { return scopes[i] })
	for i := range report.Suites {
		c.measured(&report.Suites[i])
	}
	return c.flush(w)
}

func markdownFinding(report *reports.Report, f reports.Finding) string {
	return "- " + code(cmp.Or(subject(report, f), f.Suite)) + ": " + prose(f.Message) + "\n"
}

func markdownReach(report *reports.Report, suite string, pass reach) string {
	name := code(subject(report, reports.Finding{Suite: suite, ID: pass.id}))
	if pass.id == "" {
		name = joined(" of ", everyPass, name)
	}
	facts := lists.Map(pass.facts, func(f fact) fact { return fact{"*" + f.Label + "*", prose(f.Text)} })
	return "- " + name + ": " + factsText(facts) + "\n"
}

func verdictIcon(verdict reports.Verdict) string {
	return [...]string{reports.Pass: "✅", reports.Fail: "❌", reports.Inconclusive: "❓", reports.Skipped: "➖"}[verdict]
}

func markdownHeader(cells ...string) string {
	return markdownRow(cells...) + strings.Repeat("|---", len(cells)) + "|\n"
}

func markdownRow(cells ...string) string {
	escaped := lists.Map(cells, func(cell string) string { return strings.ReplaceAll(cell, "|", `\|`) })
	return "| " + strings.Join(escaped, " | ") + " |\n"
}

// prose leaves plain words as they are and puts every other in a code span. Backslashes would stop
// markup, but not the mentions, issue links and bare URLs that a code host adds afterwards.
func prose(text string) string {
	words := strings.Fields(oneLine(cut(text, textLimit)))
	for i, word := range words {
		bare := strings.TrimRight(word, ".,:;")
		if strings.Contains(strings.ToLower(bare), "www.") || strings.ContainsFunc(bare, func(r rune) bool {
			return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune(`.,;()'"%=-/^`, r)
		}) {
			words[i] = code(bare) + word[len(bare):]
		}
	}
	return strings.Join(words, " ")
}

// code is a code span that no text can end early.
func code(text string) string {
	text = escapeCICommands(oneLine(cut(text, textLimit)))
	if text == "" {
		return ""
	}
	marks := backticks(text, 1)
	if len(marks) > 1 {
		text = " " + text + " "
	}
	return marks + text + marks
}

// fence is a code block that no text can end early.
func fence(language, text string) string {
	marks := backticks(text, 3)
	return marks + language + "\n" + text + "\n" + marks + "\n\n"
}

// backticks is a run of them that is longer than any in text.
func backticks(text string, least int) string {
	for run := range strings.FieldsFuncSeq(text, func(r rune) bool { return r != '`' }) {
		least = max(least, len(run)+1)
	}
	return strings.Repeat("`", least)
}
