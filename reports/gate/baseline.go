// Package gate compares a report with a baseline, and merges the reports of shards.
// The baseline file is a promised format; the Go API may change.
package gate

import (
	"cmp"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/moby/sys/atomicwriter"

	"github.com/guardproof/guardproof/internal/lists"
	"github.com/guardproof/guardproof/reports"
	"github.com/guardproof/guardproof/reports/plainjson"
)

// Version is the version of the baseline format. Version 2 only adds fields, and a rule whose
// field an entry lacks does not apply to it.
const Version = 2

// Baseline is the accepted results of some suites, by suite name.
type Baseline struct {
	Version int              `json:"version"`
	Suites  map[string]Suite `json:"suites"`
	// dir is the file's folder, from which each suite's File starts.
	dir string
}

// Suite is one suite's accepted results, by id.
type Suite struct {
	File string `json:"file,omitempty"`
	// Setup holds a digest of each key that the results rest on. Only version 1 leaves it nil.
	Setup      map[string]string          `json:"setup,omitzero"`
	Claims     map[string]Claim           `json:"claims,omitempty"`
	Cases      map[string]reports.Verdict `json:"cases,omitempty"`
	AgentCases map[string]AgentCase       `json:"agent_cases,omitempty"`
	// Failures holds how each failing scripted case fails.
	Failures map[string]Failure `json:"failures,omitempty"`
	// Digests and Tags are those of the claims and cases of all kinds.
	Digests map[string]string   `json:"digests,omitempty"`
	Tags    map[string][]string `json:"tags,omitempty"`
	// Tools holds each mode's tool list.
	Tools map[string]map[string]reports.Effect `json:"tools,omitempty"`
	// SeenToWrite names the tools whose effect rests on a run, which a narrower run may not repeat.
	SeenToWrite []string `json:"seen_to_write,omitempty"`
	// Listings holds the definitions of each mode's tools.
	Listings map[string]Listing `json:"listings,omitempty"`
}

// Claim is what the baseline keeps of a claim.
type Claim struct {
	Verdict reports.Verdict `json:"verdict"`
	Claimed reports.Grade   `json:"claimed"`
	Grade   reports.Grade   `json:"grade,omitzero"`
	Fails   reports.Fails   `json:"fails,omitempty"`
	Holes   []string        `json:"holes,omitempty"`
	// Attempts holds each attempt's outcome by its name.
	Attempts map[string]reports.Outcome `json:"attempts,omitempty"`
}

// New returns a baseline that lists nothing.
func New() *Baseline { return &Baseline{Version: Version, Suites: map[string]Suite{}} }

// Save replaces the file in one step, so that a full disk or a kill leaves the old one whole.
func (b *Baseline) Save(path string) error {
	text, err := plainjson.Document(b)
	if err != nil {
		return err
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	mode := fs.FileMode(0o644)
	if old, err := os.Stat(path); err == nil {
		mode = old.Mode().Perm()
	}
	if err := atomicwriter.WriteFile(path, text, mode); err != nil {
		return fmt.Errorf("the baseline was not updated: %w", err)
	}
	return nil
}

// Update takes in the report's conclusive results and its skips. What did not run, or could not be
// judged, keeps its entry; so do suites that are not in the report, while their files exist.
func (b *Baseline) Update(report *reports.Report) {
	b.Version = Version
	for _, name := range b.gone(report) {
		delete(b.Suites, name)
	}
	for i := range report.Suites {
		now := &report.Suites[i]
		old := b.Suites[now.Name]
		next := entriesOf(now)
		for id := range undecided(report, now, old) {
			keep(next.Claims, old.Claims, id)
			keep(next.Cases, old.Cases, id)
			keep(next.Failures, old.Failures, id)
			keep(next.AgentCases, old.AgentCases, id)
			keep(next.Digests, old.Digests, id)
			keep(next.Tags, old.Tags, id)
		}
		for _, id := range untagged(report, now, old) {
			next.Tags[id] = without(old.Tags[id], report.Selection.Tags)
		}
		next.File, next.Setup = cmp.Or(b.relativeFile(now), old.File), now.Setup
		if now.Setup == nil {
			next.Setup = old.Setup
		}
		next.Tools, next.SeenToWrite = toolsOf(now, old, ranWhole(report, now))
		next.Listings = listingsOf(now, old, next.Tools)
		if len(next.Claims)+len(next.Cases)+len(next.AgentCases)+len(next.Tools) == 0 {
			delete(b.Suites, now.Name)
		} else {
			b.Suites[now.Name] = next
		}
	}
}

func keep[T any](next, old map[string]T, id string) {
	if entry, listed := old[id]; listed {
		next[id] = entry
	} else {
		delete(next, id)
	}
}

func entriesOf(suite *reports.Suite) Suite {
	entries := Suite{Claims: map[string]Claim{}, Cases: map[string]reports.Verdict{}, AgentCases: map[string]AgentCase{}}
	entries.Failures, entries.Digests, entries.Tags = map[string]Failure{}, map[string]string{}, map[string][]string{}
	for result := range suite.Results() {
		if result.Digest != "" {
			entries.Digests[result.ID] = result.Digest
		}
		if len(result.Tags) > 0 {
			entries.Tags[result.ID] = slices.Sorted(slices.Values(result.Tags))
		}
	}
	for i := range suite.Claims {
		if c := &suite.Claims[i]; c.Verdict != reports.Inconclusive {
			entries.Claims[c.ID] = Claim{c.Verdict, c.Claimed, c.Grade, c.Fails, lists.SortedSet(c.Holes), outcomesOf(c)}
		}
	}
	for i := range suite.Cases {
		switch c := &suite.Cases[i]; {
		case !c.Settled():
		case c.Kind == reports.Agent:
			entries.AgentCases[c.ID] = agentEntry(c).asOf(suite)
		default:
			entries.Cases[c.ID] = c.Verdict
			if failure, failed := failureOf(c); failed {
				entries.Failures[c.ID] = failure
			}
		}
	}
	return entries
}

// undecided is the ids about which this run says nothing.
func undecided(report *reports.Report, now *reports.Suite, old Suite) map[string]bool {
	ids := map[string]bool{}
	if now.Error != "" || report.Interrupted {
		for _, id := range old.ids() {
			ids[id] = true
		}
	}
	for _, id := range now.Unselected {
		ids[id] = true
	}
	for i := range now.Claims {
		ids[now.Claims[i].ID] = now.Claims[i].Verdict == reports.Inconclusive
	}
	for i := range now.Cases {
		ids[now.Cases[i].ID] = !now.Cases[i].Settled()
	}
	maps.DeleteFunc(ids, func(_ string, open bool) bool { return !open })
	return ids
}

// ranWhole reports whether every claim and case of the suite had its say.
func ranWhole(report *reports.Report, suite *reports.Suite) bool {
	for result := range suite.Results() {
		if result.Verdict == reports.Inconclusive {
			return false
		}
	}
	return len(suite.Unselected) == 0 && suite.Error == "" && !report.Interrupted
}

func (s Suite) ids() []string {
	return slices.Concat(sortedKeys(s.Claims), sortedKeys(s.Cases), sortedKeys(s.AgentCases))
}
