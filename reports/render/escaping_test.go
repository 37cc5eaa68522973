package render

import (
	"encoding/json"
	"encoding/xml"
	"io"
	"reflect"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"
	markup "github.com/yuin/goldmark/renderer/html"
	"golang.org/x/net/html"

	"github.com/guardproof/guardproof/reports"
)

const awkward = "<script>a()</script> <img src=x> \"'> a|b \\| ``` `x` [a](b) *b* @team #1 www.example.com ]]> &amp; {0}" +
	" \x1b[2J\x00\uffff\u202e\xff\r\n::error::forged\n\n# Heading\n```\n ##[group] %0A, ::add-mask::x "

// saying is a gated report in which every string has text added.
func saying(t testing.TB, text string) *reports.Report {
	var add func(v reflect.Value)
	add = func(v reflect.Value) {
		switch v.Kind() {
		case reflect.String:
			if v.Len() > 0 && v.Type() != reflect.TypeFor[reports.CaseKind]() {
				v.SetString(text + v.String())
			}
		case reflect.Pointer:
			add(v.Elem())
		case reflect.Struct:
			for _, field := range v.Fields() {
				if field.CanSet() {
					add(field)
				}
			}
		case reflect.Slice:
			for i := range v.Len() {
				add(v.Index(i))
			}
		default:
		}
	}
	report := gated(t)
	report.Suites[0].Error, report.Suites[0].Warnings = "broken", []string{"careful"}
	add(reflect.ValueOf(report))
	return report
}

func compared(as func(*Comparison, io.Writer) error) format {
	return func(w io.Writer, report *reports.Report) error {
		column := Column{report.Suites[0].Name, report}
		return as(Compare(column, column), w)
	}
}

func TestNoFormatHoldsAnEscapeOrAWorkflowCommand(t *testing.T) {
	all := map[string]format{"comparison": compared((*Comparison).Table)}
	for name, render := range formats {
		all[name] = render
	}
	for name, render := range all {
		g := NewWithT(t)
		for _, text := range []string{awkward, "::error::forged", strings.Repeat("a ::error::forged ", 20)} {
			for line := range strings.Lines(rendered(t, render, saying(t, text))) {
				g.Expect(line).NotTo(Or(ContainSubstring("\x1b"), ContainSubstring("\r"), ContainSubstring("##[")), name)
				if name == "annotations" {
					g.Expect(line).To(MatchRegexp(`^::(error|warning) file=[^,:]+,line=\d+,title=[^,:]+::.`))
				} else {
					g.Expect(strings.TrimSpace(line)).NotTo(HavePrefix("::"), name)
				}
			}
		}
	}
}

func TestMachineFormatsStayWellFormed(t *testing.T) {
	g := NewWithT(t)
	report := saying(t, awkward)
	var junit junitReport
	g.Expect(xml.Unmarshal([]byte(rendered(t, JUnit, report)), &junit)).To(Succeed())
	g.Expect(junit.Suites[0].Cases[0].Error.Text).To(And(ContainSubstring("]]> &amp;"), ContainSubstring(`\x1b[2J\x00\uffff`)))
	var parsed reports.Report
	g.Expect(json.Unmarshal([]byte(rendered(t, JSON, report)), &parsed)).To(Succeed())
	g.Expect(parsed.Suites[0].Error).To(Equal(strings.ToValidUTF8(awkward, "\ufffd") + "broken"))
}

// elements is the page's elements and attribute names, and the text that is not code.
func elements(t *testing.T, page string) (shape []string, prose string) {
	root, err := html.Parse(strings.NewReader(page))
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	for node := range root.Descendants() {
		if node.Type == html.TextNode && node.Parent.Data != "code" {
			prose += node.Data
		}
		if node.Type == html.ElementNode && node.Data != "code" {
			shape = append(shape, node.Data)
			for _, attribute := range node.Attr {
				shape = append(shape, "@"+attribute.Key)
			}
		}
	}
	return shape, prose
}

func TestTextCannotChangeAPagesShape(t *testing.T) {
	g := NewWithT(t)
	for _, render := range []format{HTML, compared((*Comparison).HTML)} {
		want, _ := elements(t, rendered(t, render, saying(t, "x")))
		got, text := elements(t, rendered(t, render, saying(t, awkward)))
		g.Expect(got).To(Equal(want))
		g.Expect(text).To(ContainSubstring("<script>a()</script>"))
	}
	for _, render := range []format{Markdown, compared((*Comparison).Markdown)} {
		asPage := func(text string) string {
			var page strings.Builder
			parser := goldmark.New(goldmark.WithExtensions(extension.GFM), goldmark.WithRendererOptions(markup.WithUnsafe()))
			g.Expect(parser.Convert([]byte(rendered(t, render, saying(t, text))), &page)).To(Succeed())
			return page.String()
		}
		want, _ := elements(t, asPage("x"))
		got, text := elements(t, asPage(awkward))
		g.Expect(got).To(And(Equal(want), ContainElement("table")))
		g.Expect(text).NotTo(Or(ContainSubstring("@team"), ContainSubstring("#1")))
	}
}
