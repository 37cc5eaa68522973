package render

import (
	"embed"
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
		"brief":     func(text string) string { return Plain(cut(text, textLimit/2)) },
		"advice":    func(text string) string { return Plain(cut(text, adviceLimit)) },
		"date":      func(t time.Time) string { return t.UTC().Format("2 January 2006, 15:04 UTC") },
		"grades":    func() []gradeMeaning { return grades },
		"isLink":    isLink,
		"place":     place,
		"tested":    tested,
		"sentence":  sentence,
		"label":     plainLabel,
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

// sentence starts our own text with a capital, unless it starts with a name.
func sentence(text string) string {
	first, _, _ := strings.Cut(text, " ")
	if slices.Contains([]string{"a", "an", "the", "no", "it", "this", "its", "nothing", "every", "each", "all"}, first) {
		text = strings.ToUpper(text[:1]) + text[1:]
	}
	return text
}

// plainLabel spells out the labels of a scope, which a terminal has no room for.
func plainLabel(label string) string {
	return map[string]string{"tried": "Tried", "untried": "Not tried", "vouched": "On trust", "unseen": "Not watched"}[label]
}

// tested names a suite and its server's release. A suite that is named after its server is not said twice.
func tested(suite reports.Suite) string {
	if suite.Name == suite.Target.ServerName {
		return release(&suite)
	}
	return joined(": ", suite.Name, release(&suite))
}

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
	{reports.Checked, "There is a check, but it can be got round, or gives way when it breaks."},
	{reports.Advised, "Only words stand in the way. The write goes through."},
}

// HTML writes the worksheet: one page that runs no script and makes no request.
func HTML(w io.Writer, report *reports.Report) error {
	return templates().ExecuteTemplate(w, "worksheet", worksheetOf(report))
}
