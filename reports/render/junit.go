package render

import (
	"encoding/xml"
	"fmt"
	"io"
	"strings"

	"github.com/guardproof/guardproof/reports"
)

type junitCounts struct {
	Tests    int    `xml:"tests,attr"`
	Failures int    `xml:"failures,attr"`
	Errors   int    `xml:"errors,attr"`
	Time     string `xml:"time,attr"`
}

type junitReport struct {
	XMLName xml.Name `xml:"testsuites"`
	Name    string   `xml:"name,attr"`
	junitCounts
	Suites []junitSuite `xml:"testsuite"`
}

type junitSuite struct {
	Name string `xml:"name,attr"`
	junitCounts
	Skipped   int         `xml:"skipped,attr"`
	Timestamp string      `xml:"timestamp,attr"`
	File      string      `xml:"file,attr,omitempty"`
	Cases     []junitCase `xml:"testcase"`
	// Output is what a scan measured.
	Output string `xml:"system-out,omitempty"`
}

type junitCase struct {
	Name      string        `xml:"name,attr"`
	ClassName string        `xml:"classname,attr"`
	Time      string        `xml:"time,attr"`
	Failure   *junitOutcome `xml:"failure"`
	Error     *junitOutcome `xml:"error"`
	Skipped   *junitOutcome `xml:"skipped"`
	// Output is the scope of a claim whose text is in none of those three.
	Output string `xml:"system-out,omitempty"`
}

type junitOutcome struct {
	Message string `xml:"message,attr"`
	Type    string `xml:"type,attr,omitempty"`
	Text    string `xml:",cdata"`
}

// JUnit writes a test case for each claim and case. The file agrees with the exit code: whatever
// makes that 1 is a failure, and whatever makes it 3 is an error. So an inconclusive result is an
// error, and a failure that the baseline allows is a skip.
func JUnit(w io.Writer, report *reports.Report) error {
	all := junitReport{Name: "guardproof", junitCounts: junitCounts{Time: seconds(report.Duration)}}
	v := newView(report)
	for i := range report.Suites {
		all.add(junitSuiteOf(&report.Suites[i], v.items[i], v.loose[i]), report)
	}
	for _, f := range v.orphans {
		all.add(junitSuiteOf(&reports.Suite{Name: f.Suite}, nil, []reports.Finding{f}), report)
	}
	if text, verdict := outcome(report); verdict == reports.Inconclusive && all.Errors == 0 {
		run := junitSuite{Name: "guardproof", junitCounts: junitCounts{Time: seconds(0)}}
		run.add(junitCase{Name: "run", Time: seconds(0), Error: junitSays("inconclusive", text, "")})
		all.add(run, report)
	}
	text, err := xml.MarshalIndent(all, "", "  ")
	if err == nil {
		_, err = fmt.Fprintf(w, "%s%s\n", xml.Header, text)
	}
	return err
}

func junitSuiteOf(suite *reports.Suite, items []item, loose []reports.Finding) junitSuite {
	out := junitSuite{Name: Plain(oneLine(suite.Name)), File: Plain(oneLine(suite.File)), Cases: make([]junitCase, 0, len(items))}
	if suite.Error != "" {
		out.add(junitCase{Name: "(target)", Time: seconds(0), Error: junitSays("inconclusive", suite.Error, Plain(cut(suite.Error, proseLimit)))})
	}
	var spent reports.Millis
	for _, it := range items {
		spent += it.Duration
		c := junitCase{Name: Plain(oneLine(it.ID)), Time: seconds(it.Duration)}
		switch {
		case len(it.Blocks) > 0:
			c.Failure = junitSays("regression", it.Headline(), fullText(it))
		case it.Known:
			c.Skipped = junitSays("", "known failure: "+it.Reason, "")
		case it.WithinChance:
			c.Skipped = junitSays("", "failed within chance: "+it.Reason, "")
		case it.unjudged():
			c.Error = junitSays("inconclusive", it.Headline(), fullText(it))
		case it.Verdict == reports.Fail:
			c.Failure = junitSays("fail", it.Headline(), fullText(it))
		case it.Verdict == reports.Skipped:
			c.Skipped = junitSays("", it.Headline(), "")
		}
		if c.Failure == nil && c.Error == nil {
			c.Output = Plain(oneLine(factsText(it.Scope())))
		}
		out.add(c)
	}
	for _, f := range loose {
		name := "(gate) " + joined(": ", f.ID, f.Message)
		out.add(junitCase{Name: Plain(oneLine(cut(name, textLimit))), Time: seconds(0), Failure: junitSays("regression", f.Message, acceptAdvice)})
	}
	out.Time, out.Output = seconds(spent), measuredText(suite)
	return out
}

func junitSays(kind, message, text string) *junitOutcome {
	first, _, _ := strings.Cut(message, "\n")
	return &junitOutcome{Type: kind, Message: Plain(cut(first, textLimit)), Text: text}
}

func (s *junitSuite) add(c junitCase) {
	c.ClassName = s.Name
	s.Cases = append(s.Cases, c)
	s.Tests++
	switch {
	case c.Failure != nil:
		s.Failures++
	case c.Error != nil:
		s.Errors++
	case c.Skipped != nil:
		s.Skipped++
	}
}

func (r *junitReport) add(s junitSuite, report *reports.Report) {
	s.Timestamp = report.Started.UTC().Format("2006-01-02T15:04:05")
	r.Suites = append(r.Suites, s)
	r.Tests, r.Failures, r.Errors = r.Tests+s.Tests, r.Failures+s.Failures, r.Errors+s.Errors
}

func seconds(m reports.Millis) string { return fmt.Sprintf("%.3f", m/1000) }
