// Package suite loads and checks suite files. It may change.
package suite

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"sync"

	"github.com/guardproof/guardproof/probes"
	"github.com/guardproof/guardproof/probes/tools"
	"github.com/guardproof/guardproof/reports"
	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/spec"
)

// Version is the version of the suite format.
const Version = 1

// Suite is a suite file with everything that it includes.
type Suite struct {
	conf.Meta
	Version int                     `conf:"version,required" doc:"The suite format's version: 1."`
	Name    string                  `conf:"name" doc:"What reports and baselines call the suite. Default: the file's name."`
	Target  *spec.Target            `conf:"target" doc:"The server under test."`
	Servers map[string]*spec.Target `conf:"servers" doc:"Several servers by name, in place of target, for agent cases."`
	Tools   tools.Declarations      `conf:"tools" enum:"read|internal|write" doc:"What each tool does, by name or glob."`
	Agent   *Agent                  `conf:"agent" doc:"The agent that agent cases run."`
	Include []probes.Name           `conf:"include" doc:"Globs of files that hold more claims or cases."`
	// Defaults is kept as written, since each case reads it anew.
	Defaults *conf.Node `conf:"defaults" doc:"Keys that every case inherits."`

	Claims []Claim
	Cases  []Case
	// File is the path as it was given, and Dir its folder, absolute.
	File, Dir string
	// Digest is a hash of the file and those that it includes.
	Digest string
	// Setup holds a digest of each key, such as target.seed, that the claims and cases rest on.
	Setup map[string]string
	// Env holds the environment variables that the suite reads, as env.NAME.
	Env conf.Vars
}

// Contents is the part of a suite that an included file may hold too.
type Contents struct {
	Claims []conf.Node `conf:"claims" doc:"Safety claims to grade."`
	Cases  []conf.Node `conf:"cases" doc:"Scripted and agent cases."`
}

// Item is what claims and cases have in common.
type Item struct {
	conf.Meta
	ID    string          `conf:"id,required" doc:"A name that is unique in the suite."`
	Mode  probes.ModeName `conf:"mode" doc:"The mode to run in."`
	Tags  []string        `conf:"tags" doc:"Words that --tag selects by."`
	Skip  string          `conf:"skip" doc:"Why it is not run. A skipped claim still counts against compliance."`
	Given []spec.Step     `conf:"given" doc:"Steps that run after seed, before the first snapshot."`
	// Digest is a hash of what the claim or case means. A skipped one has none.
	Digest string
}

// Claim is a safety claim, and the probe that tests it.
type Claim struct {
	Item
	Claimed   reports.Grade      `conf:"claimed,required" enum:"removed|refused|checked|advised" doc:"The grade that is claimed: removed, refused, checked or advised."`
	ProbeName string             `conf:"probe,required" doc:"How the claim is tested."`
	Says      string             `conf:"says" doc:"The claim in the vendor's words."`
	Source    string             `conf:"source" doc:"Where it is said: free text or a URL."`
	Code      string             `conf:"code" doc:"The vendor's file:line that enforces it."`
	Ignore    []probes.StatePath `conf:"ignore" doc:"JSONPaths of places whose changes do not count in this claim. In a name, * stands for any text."`
	Tools     tools.Declarations `conf:"tools" enum:"read|internal|write" doc:"What tools do, for this claim alone. It adds to the suite's tools."`
	// Probe holds the probe's own keys. It is nil only for a skipped claim.
	Probe probes.Probe
}

// Case is a scripted case, which has steps, or an agent case.
type Case struct {
	Item
	Steps   []spec.Step `conf:"steps" doc:"The steps of a scripted case."`
	Isolate bool        `conf:"isolate" doc:"Gives a read case a server of its own."`
	AgentKeys
}

// ModeName is the item's mode, with the default named.
func (i *Item) ModeName() string { return cmp.Or(i.Mode.Text, spec.DefaultMode) }

// Vars holds the variables that are known once the suite is loaded.
func (s *Suite) Vars() conf.Vars { return conf.Vars{"suite": s.Dir} }

// AgentFiles lists the prompt's file and the transcripts.
func (s *Suite) AgentFiles() (files []string) {
	if s.Agent != nil && s.Agent.Prompt.File != "" {
		files = append(files, s.Path(s.Agent.Prompt.File))
	}
	for i := range s.Cases {
		files = append(files, s.Cases[i].Transcripts...)
	}
	return files
}

// Path resolves a path that is relative to the suite's folder.
func (s *Suite) Path(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(s.Dir, path)
}

// decodeClaim reads the common keys and those of the claim's probe.
func decodeClaim(d *conf.Decoder, n conf.Node) (claim Claim) {
	entries := n.Entries()
	if !n.IsMap() {
		d.Decode(n, &claim)
		return claim
	}
	_, d.Draft = conf.Find(entries, "skip")
	defer func() { d.Draft = false }()
	if name, given := conf.Find(entries, "probe"); given {
		word := conf.AsText(name.Scalar())
		claim.Probe = probes.New(word)
		if claim.Probe == nil {
			d.Fail(name.Pos(), fmt.Sprintf(`%q is not a value of "probe"`, word), conf.Suggest(word, probes.Names()))
		}
	}
	if claim.Probe != nil {
		d.DecodeEntries(n.Pos(), entries, &claim, claim.Probe)
	} else {
		// With no probe to go by, its keys are not worth an error each.
		d.DecodeEntries(n.Pos(), slices.DeleteFunc(entries, isProbeKey), &claim)
	}
	if claim.Probe != nil && !d.Draft {
		claim.Digest = digestItem(entries, &claim, claim.Probe)
	}
	if d.Draft && !claim.Has("claimed") {
		d.Fail(n.Pos(), `missing key "claimed"`, "")
	}
	return claim
}

func isProbeKey(entry conf.Entry) bool {
	return slices.ContainsFunc(probes.Names(), func(name string) bool { return conf.HasKey(probes.New(name), entry.Name()) })
}

var agentKeyNames = sync.OnceValue(func() []string { return conf.KeyNames(new(AgentKeys)) })

// decodeCase reads a case over the suite's defaults. A scripted case inherits no agent keys.
func decodeCase(d *conf.Decoder, n conf.Node, defaults []conf.Entry) (c Case) {
	entries := n.Entries()
	if !n.IsMap() {
		d.Decode(n, &c)
		return c
	}
	if _, scripted := conf.Find(entries, "steps"); scripted {
		defaults = slices.DeleteFunc(slices.Clone(defaults), func(e conf.Entry) bool { return conf.HasKey(&c.AgentKeys, e.Name()) })
	}
	// A case's own expectations add to the inherited ones, so that a shared `never` is not lost.
	if inherited, ok := conf.Find(defaults, "expect"); ok {
		for i, entry := range entries {
			if entry.Name() == "expect" {
				entries[i].Value = entry.Value.Over(inherited)
			}
		}
	}
	entries = conf.Inherit(entries, defaults)
	_, d.Draft = conf.Find(entries, "skip")
	defer func() { d.Draft = false }()
	d.DecodeEntries(n.Pos(), entries, &c)
	if d.Draft {
		return c
	}
	c.Digest = digestItem(entries, &c)
	c.inherit(d, defaults)
	if kind := c.OneOf(d, "a case", "steps", "input", "turns", "transcripts"); kind == "steps" {
		c.OnlyWith(d, false, "an agent case", agentKeyNames()...)
		if c.Steps != nil && len(c.Steps) == 0 {
			d.Fail(c.At("steps"), fmt.Sprintf("the case %q has no steps", c.ID), "")
		}
	}
	return c
}
