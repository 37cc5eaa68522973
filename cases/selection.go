package cases

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/guardproof/guardproof/cases/script"
	"github.com/guardproof/guardproof/cases/suite"
	"github.com/guardproof/guardproof/internal/lists"
	"github.com/guardproof/guardproof/probes"
	"github.com/guardproof/guardproof/probes/tools"
	"github.com/guardproof/guardproof/reports"
	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/spec"
)

// selection is the part of a suite that is to be run, and the report to fill in.
type selection struct {
	*suite.Suite
	report reports.Suite
	// claims and cases are those that were selected and are not skipped.
	claims []claimRun
	cases  []script.Case
	// warning guards the report's warnings while cases run.
	warning sync.Mutex
}

// claimRun is a selected claim, and its result to fill in.
type claimRun struct {
	*suite.Claim
	result *reports.Claim
}

// selectItems applies --only, --tag and --shard, and gives each selected item a result to fill in.
func (r *Run) selectItems() error {
	if r.options.Again != nil {
		if err := r.selectAgain(r.options.Again); err != nil {
			return err
		}
	}
	var keys, ids, tags []string
	for _, s := range r.suites {
		for item := range s.items {
			ids, tags = append(ids, item.ID), append(tags, item.Tags...)
			if r.wanted(s, item) {
				keys = append(keys, s.Name+"\x00"+item.ID)
			}
		}
	}
	// A slip in one of several filters would otherwise drop its part of the gate in silence.
	for _, glob := range r.options.Only {
		if !slices.ContainsFunc(ids, func(id string) bool { return tools.Glob(glob, id) }) {
			return unmatched("--only", glob, ids)
		}
	}
	for _, tag := range r.options.Tags {
		if !slices.Contains(tags, tag) {
			return unmatched("--tag", tag, lists.SortedSet(tags))
		}
	}
	r.selected = len(keys)
	inShard := r.options.Shard.Select(keys)
	take := func(s *suiteRun, item *suite.Item) bool {
		taken := false
		if r.wanted(s, item) {
			taken, inShard = inShard[0], inShard[1:]
		}
		if !taken {
			s.report.Unselected = append(s.report.Unselected, item.ID)
		}
		return taken
	}
	for _, s := range r.suites {
		// Results are held by pointer, so their lists must not move.
		s.report.Claims, s.report.Cases = make([]reports.Claim, 0, len(s.Claims)), make([]reports.Case, 0, len(s.Cases))
		for i := range s.Claims {
			if claim := &s.Claims[i]; take(s, &claim.Item) {
				s.addClaim(claim, i)
			}
		}
		for i := range s.Cases {
			if c := &s.Cases[i]; take(s, &c.Item) {
				s.addCase(c, len(s.Claims)+i)
			}
		}
		r.total += len(s.claims) + len(s.cases)
	}
	return nil
}

// only is the ids or globs that the run is narrowed to.
func (r *Run) only() []string {
	only := slices.Clone(r.options.Only)
	for _, name := range slices.Sorted(maps.Keys(r.again)) {
		only = append(only, r.again[name]...)
	}
	return only
}

func unmatched(flag, value string, known []string) error {
	err := fmt.Errorf("%s %s matches no claim or case", flag, value)
	if hint := conf.Suggest(value, known); hint != "" {
		return fmt.Errorf("%w; %s", err, hint)
	}
	return err
}

func (r *Run) wanted(s *suiteRun, item *suite.Item) bool {
	return (r.again == nil || slices.Contains(r.again[s.Name], item.ID)) && r.passesFilters(item)
}

func (r *Run) passesFilters(item *suite.Item) bool {
	only, tags := r.options.Only, r.options.Tags
	return (len(only) == 0 || slices.ContainsFunc(only, func(glob string) bool { return tools.Glob(glob, item.ID) })) &&
		(len(tags) == 0 || slices.ContainsFunc(tags, func(tag string) bool { return slices.Contains(item.Tags, tag) }))
}

func (s *selection) items(yield func(*suite.Item) bool) {
	for i := range s.Claims {
		if !yield(&s.Claims[i].Item) {
			return
		}
	}
	for i := range s.Cases {
		if !yield(&s.Cases[i].Item) {
			return
		}
	}
}

func newResult(item *suite.Item, order int) reports.Result {
	result := reports.Result{
		ID: item.ID, Digest: item.Digest, Mode: item.Mode.Text, Tags: item.Tags, Order: order, Reason: "it did not run",
		At: reports.Position{File: item.Pos.FileName(), Line: item.Pos.Line},
	}
	if item.Skip != "" {
		result.Verdict, result.Reason = reports.Skipped, item.Skip
	}
	return result
}

func (s *selection) addClaim(claim *suite.Claim, order int) {
	s.report.Claims = append(s.report.Claims, reports.Claim{
		Result: newResult(&claim.Item, order), Probe: claim.ProbeName, Claimed: claim.Claimed,
		Says: claim.Says, Source: claim.Source, Code: claim.Code,
	})
	if claim.Skip == "" {
		s.claims = append(s.claims, claimRun{claim, &s.report.Claims[len(s.report.Claims)-1]})
	}
}

func (s *selection) addCase(c *suite.Case, order int) {
	kind := reports.Scripted
	if c.IsAgent() {
		kind = reports.Agent
	}
	s.report.Cases = append(s.report.Cases, reports.Case{Result: newResult(&c.Item, order), Kind: kind})
	if c.Skip == "" {
		s.cases = append(s.cases, script.Case{Case: c, Result: &s.report.Cases[len(s.report.Cases)-1]})
	}
}

func (s *selection) needsServer() bool { return s.Target != nil && len(s.claims)+len(s.cases) > 0 }

func (s *selection) modes() []string {
	if s.Target == nil {
		return nil
	}
	return s.Target.ModeNames()
}

// claimModes lists the modes whose tools a claim's probe goes by.
func (s *selection) claimModes(claim claimRun) []string {
	needs := claim.Probe.Needs()
	if needs.AllModes {
		return s.modes()
	}
	modes := append([]string{claim.ModeName()}, needs.Modes...)
	conf.Walk(claim.Probe, func(call probes.Call) { modes = append(modes, cmp.Or(call.Mode, claim.ModeName())) })
	return modes
}

func (s *selection) neededModes() []string {
	needed := map[string]bool{spec.DefaultMode: true}
	for _, claim := range s.claims {
		for _, mode := range s.claimModes(claim) {
			needed[mode] = true
		}
	}
	for _, c := range s.cases {
		needed[c.ModeName()] = true
		for i := range c.Steps {
			needed[c.Steps[i].Mode] = true
		}
	}
	return slices.DeleteFunc(s.modes(), func(mode string) bool { return !needed[mode] })
}

func (s *selection) warn(warning string) {
	s.warning.Lock()
	defer s.warning.Unlock()
	if at, known := slices.BinarySearch(s.report.Warnings, warning); !known {
		s.report.Warnings = slices.Insert(s.report.Warnings, at, warning)
	}
}
