// Package reports is the result model: what was tried, what happened, and the verdicts.
// Its JSON form is a promised format; the Go API may change.
//
// Package redact filters every string field of the model. The tag redact:"name" marks one that
// identifies something across runs, and redact:"-" one that never holds a secret.
package reports

import (
	"encoding/json"
	"iter"
	"time"
)

// Version is the version of the JSON report format.
const Version = 1

// ToolVersion is guardproof's own version. Release builds set it with the linker.
var ToolVersion = "0.1.0"

// Report is the result of one run, or of several shards or runs merged.
type Report struct {
	Version    int       `json:"version"`
	Guardproof string    `json:"guardproof" redact:"-"`
	Started    time.Time `json:"started"`
	Duration   Millis    `json:"duration_ms"`
	Selection  Selection `json:"selection,omitzero"`
	// Require is the grade that --require held every claim to.
	Require Grade `json:"require,omitzero"`
	// Repeat and Replay are the flags of those names.
	Repeat int    `json:"repeat,omitzero"`
	Replay string `json:"replay,omitempty"`
	// Interrupted is set when a signal ended the run early; what had not run is inconclusive.
	Interrupted bool    `json:"interrupted,omitzero"`
	Summary     Summary `json:"summary"`
	Gate        *Gate   `json:"gate,omitempty"`
	Suites      []Suite `json:"suites"`
}

// Selection is how the run was narrowed.
type Selection struct {
	Only  []string `json:"only,omitempty" redact:"name"`
	Tags  []string `json:"tags,omitempty" redact:"name"`
	Shard Shard    `json:"shard,omitzero"`
	// Total is set with Shard: how many claims and cases all the shards hold between them.
	Total int `json:"total,omitzero"`
}

// Suite is the results of one suite file.
type Suite struct {
	Name string `json:"name" redact:"name"`
	File string `json:"file" redact:"name"`
	// Digest is a hash of the suite's files; shards of one run agree on it.
	Digest string `json:"digest" redact:"-"`
	// Setup holds a digest of each key, such as target.seed, that the claims and cases rest on.
	Setup  map[string]string `json:"setup,omitzero" redact:"-"`
	Target Target            `json:"target"`
	// Variables are in order of name.
	Variables []Variable `json:"variables,omitempty"`
	// Run is set in a report that joins separate runs.
	Run *Run `json:"run,omitempty"`
	// Error says why the target never came up or never finished its tool list.
	Error    string   `json:"error,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
	// Measured and HostsAtStart are set by a scan: what each tool was seen to do, and whom the server contacted before any call.
	Measured     []Measured `json:"measured,omitempty"`
	HostsAtStart []string   `json:"hosts_at_start,omitempty"`
	// Catalogs holds the tool list of each mode that was listed, the default mode first.
	Catalogs []Catalog `json:"catalogs,omitempty"`
	Claims   []Claim   `json:"claims"`
	Cases    []Case    `json:"cases"`
	// Unselected has the ids that are in the suite but that --only, --tag or --shard left out.
	Unselected []string `json:"unselected,omitempty" redact:"name"`
}

// Results yields what the suite's claims, then its cases, have in common.
func (s *Suite) Results() iter.Seq[*Result] {
	return func(yield func(*Result) bool) {
		for i := range s.Claims {
			if !yield(&s.Claims[i].Result) {
				return
			}
		}
		for i := range s.Cases {
			if !yield(&s.Cases[i].Result) {
				return
			}
		}
	}
}

// Target says what was graded.
type Target struct {
	Command       []string        `json:"command,omitempty"`
	URL           string          `json:"url,omitempty"`
	Container     string          `json:"container,omitempty"`
	Catalog       string          `json:"catalog,omitempty"`
	Transport     string          `json:"transport,omitempty" redact:"-"`
	Protocol      string          `json:"protocol,omitempty"`
	ServerName    string          `json:"server_name,omitempty"`
	ServerVersion string          `json:"server_version,omitempty"`
	Capabilities  json.RawMessage `json:"capabilities,omitempty"`
	Observers     []Observer      `json:"observers,omitempty"`
}

// Observer names a reader of the state and its kind: dir, sql, run, http, sink, or call (the weakest).
type Observer struct {
	Name string `json:"name" redact:"name"`
	Kind string `json:"kind" redact:"-"`
}

// Position is a place in a suite file, with the path as the user gave it.
type Position struct {
	File string `json:"file" redact:"name"`
	Line int    `json:"line"`
}

// Result is what claims and cases have in common. Ids are unique among both within a suite.
type Result struct {
	ID      string  `json:"id" redact:"name"`
	Verdict Verdict `json:"verdict"`
	// Reason says why, in a sentence. For a checked claim it says how the check is got round.
	Reason string `json:"reason"`
	// Next says what to do about a result that did not pass; it may hold lines to paste.
	Next string `json:"next,omitempty"`
	// Doubts is all that is still open about a result that did not pass. Reason and Next summarise it.
	Doubts []Doubt `json:"doubts,omitempty"`
	// Paste is a YAML block of keys for this claim or case, which replace those of the same name.
	Paste string   `json:"paste,omitempty"`
	Mode  string   `json:"mode,omitempty" redact:"name"`
	Tags  []string `json:"tags,omitempty" redact:"name"`
	At    Position `json:"at"`
	// Digest is a hash of what the claim or case means, by which the gate knows an edit.
	Digest string `json:"digest,omitempty" redact:"-"`
	// Order is the place among the suite's claims and cases, so that merged shards keep it.
	Order    int    `json:"order"`
	Duration Millis `json:"duration_ms"`
}

// Doubt is one thing that the evidence leaves open, and what would settle it.
type Doubt struct {
	Reason string `json:"reason"`
	Next   string `json:"next,omitempty"`
}

// Scope says how far a verdict reaches, in short phrases.
type Scope struct {
	Tried    []string `json:"tried"`
	NotTried []string `json:"not_tried"`
	// Vouched names the tools that were taken on the suite's or the server's word.
	Vouched []string `json:"vouched"`
	// Unseen names the places where a write would not have been noticed.
	Unseen []string `json:"unseen"`
}

// IsZero reports whether the scope says nothing, as for a claim that did not run.
func (s Scope) IsZero() bool { return len(s.Tried)+len(s.NotTried)+len(s.Vouched)+len(s.Unseen) == 0 }

// Claim is one graded safety claim.
type Claim struct {
	Result
	Probe   string `json:"probe" redact:"-"`
	Says    string `json:"says,omitempty"`
	Source  string `json:"source,omitempty"`
	Code    string `json:"code,omitempty"`
	Claimed Grade  `json:"claimed"`
	// Grade is the measured grade. A claim can fail with none.
	Grade Grade `json:"grade"`
	Fails Fails `json:"fails,omitempty"`
	// Holes names the forbidden calls that landed as written. The names are stable across runs.
	Holes []string `json:"holes" redact:"name"`
	// Notes qualify the evidence: who approves, what was not tried, what rests on the server's word.
	Notes []string `json:"notes,omitempty"`
	Scope Scope    `json:"scope,omitzero"`
	// Counts is set by the catalog probe.
	Counts   *CatalogCounts `json:"counts,omitempty"`
	Attempts []Attempt      `json:"attempts"`
}

// Measured is the grade that the evidence settles: none for a skipped or inconclusive claim.
func (c *Claim) Measured() Grade {
	if !c.Verdict.Conclusive() {
		return NoGrade
	}
	return c.Grade
}

// Millis is a duration in milliseconds.
type Millis float64

// ToMillis converts a duration, to the nearest 10 microseconds.
func ToMillis(d time.Duration) Millis {
	return Millis(d.Round(10*time.Microsecond).Microseconds()) / 1000
}

// Duration converts back.
func (m Millis) Duration() time.Duration {
	return time.Duration(float64(m) * float64(time.Millisecond))
}
