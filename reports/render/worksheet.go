package render

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/guardproof/guardproof/internal/lists"
	"github.com/guardproof/guardproof/reports"
)

// How much a worksheet holds, so that it opens at once however large the run.
const (
	detailedCases = 200
	namedCases    = 10000
	shownAttempts = 60
	shownFindings = 200
)

type worksheet struct {
	*reports.Report
	Title        string
	Verdict      reports.Verdict
	Totals       []fact
	Overview     overview
	Sheets       []sheet
	Findings     []reports.Finding
	MoreFindings int
}

// sheet is one suite's part of the worksheet.
type sheet struct {
	*reports.Suite
	Anchor              string
	About, SharedLimits []fact
	Questions           []card
	BlockingTools       []blockingTool
	CaseTally           reports.Tally
	Cards, Unmeasured   []card
	Board               []boardColumn
	Bars                []bar
	// Detailed cases are shown with their evidence, Named ones only by name, and the rest counted.
	Detailed     []item
	Named        []item
	UnnamedCases int
}

type blockingTool struct{ Name, Finding, Definition string }

func definitionOf(suite *reports.Suite, name string) string {
	for _, catalog := range suite.Catalogs {
		if i := slices.IndexFunc(catalog.Tools, func(t reports.Tool) bool { return t.Name == name }); i >= 0 {
			return compact(catalog.Tools[i].Definition)
		}
	}
	return ""
}

type boardColumn struct {
	gradeMeaning
	Cards []card
	// Span is the column's share of the width, so that a full one does not run on beside empty ones.
	Span int
}

type card struct {
	item
	// Limits is how far a pass reaches, but for the limits that all of them share.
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
	return cutBlocks(blocks, shownAttempts, "attempts are in the JSON report")
}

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
	_, page.Verdict = outcome(report)
	var names []string
	v := newView(report)
	for i, items := range v.items {
		if suite := &report.Suites[i]; len(items)+len(v.loose[i]) > 0 || suite.Error != "" || len(report.Suites) == 1 {
			page.Sheets, names = append(page.Sheets, sheetOf(v, i)), append(names, suite.Name)
		}
	}
	page.Overview = overviewOf(v)
	page.Title = "Worksheet: " + strings.Join(names, ", ")
	if gate := report.Gate; gate != nil {
		page.Findings, page.MoreFindings = firstOf(gate.Findings, shownFindings)
	}
	return page
}

func suiteAnchor(index int) string { return fmt.Sprint("suite-", index+1) }

func sheetOf(v *view, index int) sheet {
	suite, items := &v.Suites[index], v.items[index]
	claims, cases := items[:len(suite.Claims)], items[len(suite.Claims):]
	s := sheet{Suite: suite, Anchor: suiteAnchor(index), About: about(v.RunOf(suite), suite), CaseTally: tallyOf(cases), Bars: bars(suite.Catalogs)}
	for _, finding := range v.loose[index] {
		if finding.Tool != "" && len(s.BlockingTools) < shownFindings {
			s.BlockingTools = append(s.BlockingTools, blockingTool{finding.Tool, finding.Message, definitionOf(suite, finding.Tool)})
		}
	}
	byGrade := map[reports.Grade][]card{}
	shared := sharedLimits(claims)
	s.SharedLimits = scopeFacts(shared)
	for _, it := range urgentFirst(claims) {
		c := card{item: it}
		if it.Verdict == reports.Pass {
			c.Limits = briefScope(scopeOf(it.Claim), shared)
		}
		if it.Question() != "" && !it.keptFromRunning() {
			s.Questions = append(s.Questions, c)
		}
		s.Cards, byGrade[it.Claim.Measured()] = append(s.Cards, c), append(byGrade[it.Claim.Measured()], c)
	}
	s.Unmeasured = byGrade[reports.NoGrade]
	for _, grade := range grades {
		cards := byGrade[grade.Grade]
		span := min(len(cards), 1)
		if len(cards) > 3 && 5*len(cards) > 2*len(claims) {
			span = 2
		}
		s.Board = append(s.Board, boardColumn{grade, cards, span})
	}

	ordered := urgentFirst(cases)
	detailed := min(len(needingAttention(cases)), detailedCases)
	if len(cases) <= 2*listedCases {
		detailed = len(cases)
	}
	s.Detailed = ordered[:detailed]
	s.Named, s.UnnamedCases = firstOf(ordered[detailed:], namedCases)
	return s
}

// HowToStart is the one question for all the claims that the suite's error kept from running, or "".
func (s sheet) HowToStart() string {
	if s.Error == "" {
		return ""
	}
	return howToStart
}

func urgentFirst(items []item) []item {
	return append(needingAttention(items), slices.DeleteFunc(slices.Clone(items), item.NeedsAttention)...)
}

func about(run reports.Run, suite *reports.Suite) []fact {
	var modes []string
	for result := range suite.Results() {
		if mode := cmp.Or(result.Mode, "default"); !slices.Contains(modes, mode) {
			modes = append(modes, mode)
		}
	}
	var b block
	t := suite.Target
	b.add("Server", t.ServerName)
	b.add("Version", t.ServerVersion)
	b.add("Mode", strings.Join(modes, ", "))
	b.add("Protocol", joined(" over ", t.Protocol, t.Transport))
	b.add("Data watched", observers(t))
	b.add("Tested", run.Started.UTC().Format("2 Jan 2006"))
	b.add("Variables", variables(suite))
	b.add("Target", address(suite))
	return b.Facts
}

func bars(catalogs []reports.Catalog) []bar {
	everywhere := map[string]bool{}
	for _, catalog := range catalogs {
		for _, tool := range catalog.Tools {
			everywhere[tool.Name] = true
		}
	}
	return lists.Map(catalogs, func(catalog reports.Catalog) bar {
		counts := catalog.Count()
		return bar{catalog, keep([]segment{
			{"read", "read", counts.Read},
			{"internal", "write internally", counts.Internal},
			{"write", "write", counts.Writing},
			{"unknown", "unknown", counts.Unknown},
			// Unlisted is all that a tool list can show; only a claim's evidence makes that removed.
			{"unlisted", "not listed in this mode", len(everywhere) - counts.Listed},
		}, func(s segment) bool { return s.Count > 0 })}
	})
}

// Names is the named cases as one text, which a browser lays out far sooner than a list.
func (s sheet) Names() string {
	var names strings.Builder
	for _, it := range s.Named {
		fmt.Fprintf(&names, "%-14s%s\n", it.Status(), escapeCICommands(oneLine(cut(it.ID, cellLimit))))
	}
	return names.String()
}
