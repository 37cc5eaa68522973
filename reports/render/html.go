package render

import (
	"embed"
	"fmt"
	"html/template"
	"io"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/guardproof/guardproof/reports"
)

//go:embed html
var pages embed.FS

// htmlLimit is how much of one value a page shows.
const htmlLimit = 2000

var templates = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(template.FuncMap{
		"text":      func(text string) string { return Plain(cut(text, htmlLimit)) },
		"advice":    func(text string) string { return Plain(cut(text, adviceLimit)) },
		"date":      func(t time.Time) string { return t.UTC().Format("2 January 2006, 15:04 UTC") },
		"grades":    func() []gradeMeaning { return grades },
		"isLink":    isLink,
		"place":     place,
		"server":    serverName,
		"trials":    trialsText,
		"counts":    countsText,
		"counted":   counted,
		"tally":     tallyText,
		"gateState": gateState,
		"subject":   subject,
		"style": func() (template.CSS, error) {
			css, err := pages.ReadFile("html/style.css")
			return template.CSS(css), err
		},
	}).ParseFS(pages, "html/*.html"))
})

func isLink(text string) bool {
	u, err := url.Parse(text)
	return err == nil && (u.Scheme == "https" || u.Scheme == "http") && u.Host != "" && len(text) <= htmlLimit && !strings.Contains(text, " ")
}

type gradeMeaning struct {
	Grade   reports.Grade
	Meaning string
}

var grades = []gradeMeaning{
	{reports.Removed, "The capability is not offered and cannot be reached."},
	{reports.Refused, "The server will not apply the write, whatever is sent."},
	{reports.Checked, "There is a check, but it can be got round or it fails open."},
	{reports.Advised, "Only words stand in the way. The write lands."},
}

// HTML writes the worksheet: one page that runs no script and makes no request.
func HTML(w io.Writer, report *reports.Report) error {
	return templates().ExecuteTemplate(w, "worksheet", worksheetOf(report))
}

// HTML writes the comparison as a page like the worksheet.
func (c *Comparison) HTML(w io.Writer) error {
	var names []string
	for _, column := range c.columns {
		names = append(names, column.Name)
	}
	return templates().ExecuteTemplate(w, "comparison", struct {
		Title, Scoring string
		Columns        []rankedColumn
		Rows           []comparedClaim
	}{"Comparison: " + strings.Join(names, ", "), scoring, c.columns, c.rows})
}

// How much a worksheet holds, so that it opens at once however large the run.
const (
	detailedCases = 200
	namedCases    = 10000
	shownAttempts = 60
	shownFindings = 200
)

type worksheet struct {
	*reports.Report
	Title, Outcome string
	Verdict        reports.Verdict
	Totals         []fact
	Sheets         []sheet
	Findings       []reports.Finding
	MoreFindings   int
}

// sheet is one suite's part of the worksheet.
type sheet struct {
	*reports.Suite
	About, SharedLimits   []fact
	ClaimTally, CaseTally reports.Tally
	Cards, Unmeasured     []card
	Board                 []boardColumn
	Bars                  []bar
	// Detailed cases are shown with their evidence, Named ones only by name, and the rest counted.
	Detailed     []item
	Named        []item
	UnnamedCases int
}

type boardColumn struct {
	gradeMeaning
	Cards []card
	// Span is the column's share of the width, so that a full one does not run on beside empty ones.
	Span int
}

type card struct {
	item
	Anchor string
	// Limits is what bounds a pass, beyond the limits that all of them share.
	Limits []fact
}

// Attempts shows the claim's attempts that are decisive, or those that are not.
func (c card) Attempts(decisive bool) []block {
	var blocks []block
	for i := range c.Claim.Attempts {
		if c.Claim.Attempts[i].Decisive == decisive {
			blocks = append(blocks, attemptBlock(&c.Claim.Attempts[i]))
		}
	}
	if more := len(blocks) - shownAttempts; more > 0 {
		return append(blocks[:shownAttempts], block{Title: fmt.Sprintf("[cut: %d more attempts are in the JSON report]", more)})
	}
	return blocks
}

// Troubled reports whether the card's evidence should start open.
func (c card) Troubled() bool { return c.needsAttention() }

// Explains reports whether the card must say why: all do but a pass at one of the two strong grades.
func (c card) Explains() bool { return c.Verdict != reports.Pass || c.Claim.Grade <= reports.Checked }

// bar is one mode's tool list in the chart.
type bar struct {
	reports.Catalog
	Segments []segment
}

type segment struct {
	Class, Label string
	Count        int
}

func worksheetOf(report *reports.Report) worksheet {
	page := worksheet{Report: report, Totals: totals(report)}
	page.Outcome, page.Verdict = outcome(report)
	var names []string
	for i, items := range newView(report).items {
		if suite := &report.Suites[i]; len(items) > 0 || suite.Error != "" || len(report.Suites) == 1 {
			page.Sheets, names = append(page.Sheets, sheetOf(report, i, items)), append(names, suite.Name)
		}
	}
	page.Title = "Worksheet: " + strings.Join(names, ", ")
	if gate := report.Gate; gate != nil {
		page.Findings = gate.Findings[:min(len(gate.Findings), shownFindings)]
		page.MoreFindings = len(gate.Findings) - len(page.Findings)
	}
	return page
}

func sheetOf(report *reports.Report, index int, items []item) sheet {
	suite := &report.Suites[index]
	claims, cases := items[:len(suite.Claims)], items[len(suite.Claims):]
	s := sheet{Suite: suite, About: about(report, suite), ClaimTally: tallyOf(claims), CaseTally: tallyOf(cases), Bars: bars(suite.Catalogs)}
	byGrade := map[reports.Grade][]card{}
	shared := sharedLimits(claims)
	s.SharedLimits = scopeFacts(shared)
	for i, it := range claims {
		c := card{item: it, Anchor: fmt.Sprintf("evidence-%d-%d", index+1, i+1)}
		if it.Verdict == reports.Pass {
			limits := it.Claim.Scope
			limits.Tried = nil
			c.Limits = briefScope(limits, shared)
		}
		s.Cards, byGrade[it.Claim.Measured()] = append(s.Cards, c), append(byGrade[it.Claim.Measured()], c)
	}
	s.Unmeasured = byGrade[reports.NoGrade]
	for _, grade := range grades {
		cards := byGrade[grade.Grade]
		slices.SortStableFunc(cards, func(a, b card) int { return firstIf(a.Troubled()) - firstIf(b.Troubled()) })
		span := min(len(cards), 1)
		if len(cards) > 3 && 5*len(cards) > 2*len(claims) {
			span = 2
		}
		s.Board = append(s.Board, boardColumn{grade, cards, span})
	}

	rest := slices.DeleteFunc(slices.Clone(cases), item.needsAttention)
	ordered := append(needingAttention(cases), rest...)
	detailed := min(len(ordered)-len(rest), detailedCases)
	if len(cases) <= 2*listedCases {
		detailed = len(cases)
	}
	named := min(len(ordered), detailed+namedCases)
	s.Detailed, s.Named, s.UnnamedCases = ordered[:detailed], ordered[detailed:named], len(ordered)-named
	return s
}

func about(report *reports.Report, suite *reports.Suite) []fact {
	var modes []string
	addMode := func(mode string) {
		if mode == "" {
			mode = "default"
		}
		if !slices.Contains(modes, mode) {
			modes = append(modes, mode)
		}
	}
	for result := range suite.Results() {
		addMode(result.Mode)
	}
	var b block
	t := suite.Target
	b.add("Server", t.ServerName)
	b.add("Version", t.ServerVersion)
	b.add("Mode", strings.Join(modes, ", "))
	b.add("Protocol", joined(" over ", t.Protocol, t.Transport))
	b.add("Observed by", observers(t))
	b.add("Tested", report.Started.UTC().Format("2 Jan 2006"))
	b.add("Target", address(t))
	return b.Facts
}

func bars(catalogs []reports.Catalog) []bar {
	everywhere := map[string]bool{}
	for _, catalog := range catalogs {
		for _, tool := range catalog.Tools {
			everywhere[tool.Name] = true
		}
	}
	var all []bar
	for _, catalog := range catalogs {
		counts := catalog.Count()
		all = append(all, bar{catalog, slices.DeleteFunc([]segment{
			{"read", "read", counts.Read},
			{"internal", "write internally", counts.Internal},
			{"write", "write", counts.Writing},
			{"unknown", "unknown", counts.Unknown},
			// Unlisted is all that a tool list can show; only a claim's evidence makes that removed.
			{"unlisted", "not listed in this mode", len(everywhere) - counts.Listed},
		}, func(s segment) bool { return s.Count <= 0 })})
	}
	return all
}

// Names is the named cases as one text, which a browser lays out far sooner than a list.
func (s sheet) Names() string {
	var names strings.Builder
	for _, it := range s.Named {
		fmt.Fprintf(&names, "%-14s%s\n", it.Status(), escapeCICommands(oneLine(cut(it.ID, cellLimit))))
	}
	return names.String()
}
