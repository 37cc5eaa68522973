package cases

import (
	"cmp"
	"context"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/guardproof/guardproof/cases/attempt"
	"github.com/guardproof/guardproof/cases/script"
	"github.com/guardproof/guardproof/cases/suite"
	"github.com/guardproof/guardproof/cases/worlds"
	"github.com/guardproof/guardproof/probes/evidence"
	"github.com/guardproof/guardproof/reports"
	"github.com/guardproof/guardproof/target"
	"github.com/guardproof/guardproof/target/spec"
)

// suiteRun schedules one suite's part of a run.
type suiteRun struct {
	*selection
	run      *Run
	pool     *worlds.Pool
	listing  *worlds.Listing
	attempts *attempt.Maker
	agents   agentCases
}

func newSuiteRun(r *Run, loaded *suite.Suite) *suiteRun {
	s := &suiteRun{selection: new(selection), run: r, pool: &worlds.Pool{Jobs: r.options.Jobs, Slots: r.worlds}, listing: new(worlds.Listing)}
	s.attempts = &attempt.Maker{Pool: s.pool, Listing: s.listing, Made: r.madeAttempt}
	s.agents = agentCases{selection: s.selection, run: r, pool: s.pool}
	s.Suite, s.listing.Declared = loaded, loaded.Tools
	s.pool.SideBySide = loaded.Target == nil || loaded.Target.SideBySide(loaded.Vars(), loaded.Claims)
	if loaded.Target != nil {
		s.pool.Target = target.New(loaded.Target, target.Options{Dir: loaded.Dir, Secrets: r.secrets, Ask: r.options.Ask, IsRead: s.listing.IsRead})
	}
	s.addServers()
	return s
}

// startEarly starts servers while a long suite's cases are decoded.
// They may yet be wrong, so it does that only where a start touches nothing but a scratch folder.
func (r *Run) startEarly(head *suite.Suite, cases int) *suiteRun {
	const long = 200 // fewer cases are decoded at once
	t := head.Target
	onlyFiles := !slices.ContainsFunc(t.Seed, func(step spec.Step) bool { return step.Write == nil && step.Copy == nil && step.Call == "" })
	if cases < long || len(t.Command) == 0 || t.URL != "" || t.Container != nil || t.Isolated != nil || len(t.Services)+len(t.Cleanup) > 0 || !onlyFiles {
		return nil
	}
	s := newSuiteRun(r, head)
	servers := s.pool.ServersFor(cases / max(r.options.Shard.Count, 1))
	if len(r.options.Only)+len(r.options.Tags) > 0 {
		servers = 1
	}
	if !s.pool.SideBySide || servers >= r.options.Jobs {
		return nil
	}
	s.pool.StartSpares(servers)
	return s
}

// sparesForClaims is how many servers start with the listing, which would else leave a core idle.
func (s *suiteRun) sparesForClaims() int {
	const spares = 2
	callsDefault := func(claim claimRun) bool {
		return claim.ModeName() == spec.DefaultMode && !claim.Probe.Needs().OnlyLists
	}
	hasRoom := spares*len(s.run.suites) < s.run.options.Jobs/2
	if !slices.ContainsFunc(s.claims, callsDefault) || !s.pool.SideBySide || !hasRoom || !s.Target.In(spec.DefaultMode).Starts() {
		return 0
	}
	return spares
}

func (s *suiteRun) listTools(ctx context.Context) error {
	if !s.needsServer() {
		return nil
	}
	s.pool.StartSpares(s.sparesForClaims())
	// A kept world holds one of the jobs, so there must be some to spare for the other listings.
	return s.listing.List(ctx, s.pool, s.neededModes(), len(s.run.suites) < s.run.options.Jobs)
}

func (s *suiteRun) execute(ctx context.Context) error {
	scripts := script.Runner{Pool: s.pool, Listing: s.listing, Attempts: s.attempts, Finished: s.run.finished, Warn: s.warn}
	reads := map[string][]script.Case{}
	var first, last []func()
	for _, c := range s.cases {
		switch {
		case c.IsAgent():
			last = append(last, func() { s.agents.runCase(ctx, c) })
		case scripts.CanShare(c):
			reads[c.ModeName()] = append(reads[c.ModeName()], c)
		default:
			last = append(last, func() { scripts.RunAlone(ctx, c) })
		}
	}
	spares := s.sparesForClaims()
	if count := len(reads[spec.DefaultMode]); count > 0 {
		spares = max(spares, s.pool.ServersFor(count))
	}
	s.pool.DropSpares(ctx, spares)
	// Reads come first: they should change nothing, and the spare worlds are waiting for them.
	for _, mode := range s.modes() {
		if len(reads[mode]) > 0 {
			first = append(first, func() { scripts.RunReads(ctx, mode, reads[mode]) })
		}
	}
	records := make([]*evidence.Record, len(s.claims))
	for i, claim := range s.claims {
		first = append(first, func() { records[i] = s.recordClaim(ctx, claim) })
	}
	work := append(first, last...)
	s.pool.Together(len(work), func(i int) { work[i]() })
	s.pool.Together(len(records), func(i int) {
		if records[i] != nil {
			s.grade(s.claims[i], records[i])
		}
	})
	return nil
}

func (s *suiteRun) finish() reports.Suite {
	s.report.Name, s.report.File, s.report.Digest, s.report.Setup = s.Name, s.File, s.Digest, s.Setup
	for _, key := range slices.Sorted(maps.Keys(s.Env)) {
		name := strings.TrimPrefix(key, "env.")
		if value, set := os.LookupEnv(name); set {
			s.report.Variables = append(s.report.Variables, s.run.secrets.Variable(name, value))
		}
	}
	if err := cmp.Or(s.pool.Bug(), s.listing.Down[spec.DefaultMode]); err != nil {
		s.report.Error = err.Error()
	}
	if t := s.pool.Target; t != nil {
		s.report.Target, s.report.Catalogs = t.Describe(), s.listing.Catalogs(t, s.modes())
		s.report.Warnings = append(s.report.Warnings, t.Warnings()...)
	}
	s.describeServers()
	return s.report
}
