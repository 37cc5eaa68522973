package gate

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/guardproof/guardproof/reports"
)

// The rules here catch a suite that asks less than it did. A baseline or a report of 0.1.0 has no
// digests, and then there is nothing to compare.

func (c *checker) edited(kind string, now *reports.Result) {
	was := c.old.Digests[now.ID]
	if was != "" && now.Digest != "" && was != now.Digest && now.Verdict != reports.Skipped && !c.undecided[now.ID] {
		c.block(now.ID, "this %s was edited", kind)
	}
}

func (c *checker) setup() {
	was, now := c.old.Setup, c.now.Setup
	switch {
	case now == nil && was != nil:
		c.note("", "the report is of an older guardproof, so edits to the suite are not checked")
	case now != nil && was == nil:
		c.note("", "edits to the suite are not checked until the baseline is updated")
	default:
		keys := maps.Clone(was)
		maps.Copy(keys, now)
		for _, key := range sortedKeys(keys) {
			if was[key] != now[key] {
				c.block("", "the suite's %s was edited, which its results rest on", key)
			}
		}
	}
}

// untagged is the results that --tag would have selected in the baseline's suite, and now leaves
// out. With --only or --shard, one may be left out for another reason.
func untagged(report *reports.Report, now *reports.Suite, old Suite) []string {
	selection := report.Selection
	if len(selection.Tags) == 0 || len(selection.Only) > 0 || selection.Shard.Partial() {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(now.Unselected), func(id string) bool {
		return len(without(old.Tags[id], selection.Tags)) == len(old.Tags[id])
	})
}

// relativeFile is a suite's path from the baseline's folder. It is "" if the file is not on this
// machine, as when saved reports are merged with no checkout.
func (b *Baseline) relativeFile(suite *reports.Suite) string {
	_, statErr := os.Stat(suite.File)
	file, fileErr := filepath.Abs(suite.File)
	dir, dirErr := filepath.Abs(b.dir)
	relative, err := filepath.Rel(dir, file)
	if errors.Join(statErr, fileErr, dirErr, err) != nil {
		return ""
	}
	return filepath.ToSlash(relative)
}

// gone is the names of the suites that were not run, and whose files are no longer there.
func (b *Baseline) gone(report *reports.Report) (names []string) {
	if !slices.ContainsFunc(report.Suites, func(s reports.Suite) bool { return b.relativeFile(&s) != "" }) {
		return nil
	}
	for _, name := range b.notRun(report) {
		file := b.Suites[name].File
		if _, err := os.Stat(filepath.Join(b.dir, filepath.FromSlash(file))); file != "" && errors.Is(err, fs.ErrNotExist) {
			names = append(names, name)
		}
	}
	return names
}

func (b *Baseline) notRun(report *reports.Report) []string {
	return slices.DeleteFunc(sortedKeys(b.Suites), func(name string) bool {
		return slices.ContainsFunc(report.Suites, func(s reports.Suite) bool { return s.Name == name })
	})
}
