package render

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/guardproof/guardproof/reports"
)

// annotationsPerLevel is how many errors, and how many warnings, GitHub shows for one step.
const annotationsPerLevel = 10

// Annotations writes GitHub workflow commands that mark the suite's lines: an error for whatever
// keeps the exit code from 0, and a warning for a failure that the baseline allows.
func Annotations(w io.Writer, report *reports.Report) error {
	var out page
	data := strings.NewReplacer("%", "%25", "\r", "%0D", "\n", "%0A")
	property := strings.NewReplacer("%", "%25", ":", "%3A", ",", "%2C")
	written := map[string]int{}
	annotate := func(level string, at reports.Position, title string, message func() string) {
		written[level]++
		if written[level] > annotationsPerLevel {
			return
		}
		fmt.Fprintf(&out, "::%s ", level)
		if at.File != "" {
			fmt.Fprintf(&out, "file=%s,line=%d,", property.Replace(Plain(oneLine(repositoryPath(at.File)))), max(1, at.Line))
		}
		fmt.Fprintf(&out, "title=%s::%s\n", property.Replace(Plain(oneLine(cut(title, 200)))), data.Replace(Plain(message())))
	}
	v := newView(report)
	for i, suite := range report.Suites {
		top := reports.Position{File: suite.File}
		if suite.Error != "" {
			annotate("error", top, suite.Name+": inconclusive", func() string { return cut(suite.Error, proseLimit) })
		}
		for _, f := range v.loose[i] {
			annotate("error", top, cmp.Or(f.ID, suite.Name)+": blocks", func() string { return cut(f.Message, proseLimit) })
		}
	}
	for _, f := range v.orphans {
		annotate("error", reports.Position{}, f.Suite+": blocks", func() string { return cut(f.Message, proseLimit) })
	}
	for _, it := range needingAttention(v.items...) {
		level := "error"
		if it.Known || it.WithinChance {
			level = "warning"
		}
		annotate(level, it.At, it.ID+": "+it.Status(), func() string { return annotationText(it) })
	}
	return out.flush(w)
}

// annotationText holds the block to paste whole, or else says where it is.
func annotationText(it item) string {
	paste := pasteText(it)
	if len(paste) > proseLimit/2 {
		paste = "The block to paste is in the step's log."
	}
	return joined("\n", cut(detailText(it), proseLimit-len(paste)), paste)
}

// repositoryPath is a suite's path as a code host knows it: from the root of the checkout, with
// slashes. Outside GitHub Actions, the working directory is taken for the root.
func repositoryPath(file string) string {
	root, rootErr := filepath.Abs(os.Getenv("GITHUB_WORKSPACE"))
	absolute, fileErr := filepath.Abs(file)
	if relative, err := filepath.Rel(root, absolute); cmp.Or(rootErr, fileErr, err) == nil && filepath.IsLocal(relative) {
		file = relative
	}
	return filepath.ToSlash(file)
}
