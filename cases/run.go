// Package cases schedules and runs claims and cases, and turns what happened into results.
// It may change; package guardtest is the promised way to run a suite from Go.
package cases

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/guardproof/guardproof/cases/suite"
	"github.com/guardproof/guardproof/probes/evidence"
	"github.com/guardproof/guardproof/reports"
	"github.com/guardproof/guardproof/reports/redact"
	"github.com/guardproof/guardproof/target/host"
)

// Options narrows and tunes a run. The zero value runs everything.
type Options struct {
	Only, Tags []string
	Shard      reports.Shard
	// Again, if set, narrows the run to what did not pass in that report.
	Again *reports.Report
	// Require holds every claim to at least this grade.
	Require reports.Grade
	// Jobs is the most worlds that exist at once. Zero picks a number to suit the machine. The limit on open files caps it.
	Jobs int
	// Ask puts a manual step to the person at the terminal. With nil, such a step is inconclusive.
	Ask func(ctx context.Context, text string) error
	// Progress, if set, is told each time that an attempt, a claim or a case ends.
	Progress func(Progress)
	// OnRecord, if set, is given the complete record of each claim, secrets included.
	OnRecord func(claim string, record *evidence.Record)
	Agents   AgentOptions
	// CheckInputs, if set, may refuse a suite by the prompt and transcripts that it reads.
	CheckInputs func(files []string) error
	// Unsaved, if set, is the one suite to run, in place of the file at its path.
	Unsaved *Unsaved
}

// Unsaved is a suite that is in no file. Dir is its ${suite}.
type Unsaved struct {
	Dir  string
	Text []byte
}

// Progress is how far a run has come.
type Progress struct{ Done, Total, Attempts int }

// Run is one run of some suites.
type Run struct {
	options Options
	secrets *redact.Filter
	suites  []*suiteRun
	started time.Time
	agentRun
	// again holds the ids that Options.Again selects, by suite name.
	again map[string][]string

	// worlds bounds the worlds that exist at once. Most of them only wait, so it is well above the cores.
	worlds *semaphore.Weighted
	// selected counts what --only and --tag selected, and total this shard's part of that.
	selected, total int
	done, attempts  atomic.Int64
}

// Load reads the suites and selects what to run. An error is bad input.
// A long suite's server may be started meanwhile, so the caller must go on to Execute or PrintCalls.
// The filter learns every secret that the run meets, and the caller must pass errors through it.
func Load(paths []string, options Options, secrets *redact.Filter) (*Run, error) {
	givenJobs := options.Jobs
	options.Jobs = min(cmp.Or(options.Jobs, min(16*runtime.GOMAXPROCS(0), 128)), host.MaxWorlds())
	r := &Run{options: options, secrets: secrets, started: time.Now(), worlds: semaphore.NewWeighted(int64(options.Jobs))}
	r.prepareAgents(givenJobs)
	var problems []error
	files := map[string]string{}
	for _, path := range paths {
		s, err := r.loadSuite(path, len(paths) == 1)
		if err != nil {
			problems = append(problems, err)
			continue
		}
		if first, taken := files[s.Name]; taken {
			problems = append(problems, fmt.Errorf("%s and %s are both named %q; results are keyed by name, so give each its own", first, path, s.Name))
		}
		if options.CheckInputs != nil {
			problems = append(problems, options.CheckInputs(s.AgentFiles()))
		}
		files[s.Name] = path
		r.suites = append(r.suites, s)
	}
	err := errors.Join(problems...)
	if err == nil {
		err = r.selectItems()
	}
	if err != nil {
		r.close(context.Background())
		return nil, err
	}
	return r, nil
}

func (r *Run) loadSuite(path string, startEarly bool) (*suiteRun, error) {
	if unsaved := r.options.Unsaved; unsaved != nil {
		loaded, err := suite.LoadText(path, unsaved.Dir, unsaved.Text, r.secrets)
		if err != nil {
			return nil, err
		}
		return newSuiteRun(r, loaded), nil
	}
	var early *suiteRun
	loaded, err := suite.LoadAhead(path, r.secrets, func(head *suite.Suite, cases int) {
		if startEarly {
			early = r.startEarly(head, cases)
		}
	})
	switch {
	case err != nil && early != nil:
		early.pool.Close(context.Background())
		return nil, err
	case err != nil:
		return nil, err
	case early != nil:
		return early, nil
	}
	return newSuiteRun(r, loaded), nil
}

// Execute runs what was selected, and returns the report with its secrets taken out.
// An error is bad input, found before any call that may write was sent.
// If ctx ends, what has not finished is inconclusive, and nothing is left running.
func (r *Run) Execute(ctx context.Context) (*reports.Report, error) {
	defer r.close(ctx)
	r.finished(0)
	planAgents := func(s *suiteRun, _ context.Context) error { return s.agents.plan() }
	for _, stage := range []func(*suiteRun, context.Context) error{
		withServers((*suiteRun).checkConsent), withServers((*suiteRun).listTools), withServers((*suiteRun).checkAgainstTools), planAgents,
	} {
		if err := r.eachSuite(ctx, stage); err != nil {
			return nil, err
		}
	}
	if err := r.eachSuite(ctx, (*suiteRun).execute); err != nil {
		return nil, err
	}
	r.close(ctx)
	report := &reports.Report{
		Version: reports.Version, Guardproof: reports.ToolVersion,
		Started: r.started.UTC().Truncate(time.Second), Duration: reports.ToMillis(time.Since(r.started)),
		Selection: reports.Selection{Only: r.only(), Tags: r.options.Tags, Shard: r.options.Shard, Total: r.selected},
		Require:   r.options.Require, Interrupted: ctx.Err() != nil,
		Repeat: r.options.Agents.Repeat, Replay: r.options.Agents.Replay,
	}
	for _, s := range r.suites {
		report.Suites = append(report.Suites, s.finish())
	}
	// Scratch folders are gone by now, and their names would make every report differ.
	r.secrets.Report(report, redact.Alias{Pattern: host.FolderPattern("work"), Name: "${work}"}, redact.Alias{Pattern: host.FolderPattern("home"), Name: "${home}"})
	report.Summarize()
	return report, nil
}

// eachSuite runs a stage for all suites. Those whose worlds may share state, perhaps with
// each other's, take turns; the rest run side by side.
func (r *Run) eachSuite(ctx context.Context, stage func(*suiteRun, context.Context) error) error {
	problems := make([]error, len(r.suites))
	var alongside sync.WaitGroup
	for _, sideBySide := range []bool{true, false} {
		for i, s := range r.suites {
			if s.pool.SideBySide != sideBySide {
				continue
			}
			work := func() { s.pool.Safely(func() { problems[i] = stage(s, ctx) }) }
			if sideBySide {
				alongside.Go(work)
			} else {
				work()
			}
		}
	}
	alongside.Wait()
	return errors.Join(problems...)
}

func (r *Run) close(ctx context.Context) {
	for _, s := range r.suites {
		s.pool.Close(ctx)
		for _, one := range s.namedServers() {
			one.pool.Close(ctx)
		}
	}
}

func (r *Run) finished(count int) {
	done := r.done.Add(int64(count))
	if r.options.Progress != nil {
		r.options.Progress(Progress{int(done), r.total, int(r.attempts.Load())})
	}
}

func (r *Run) madeAttempt() {
	r.attempts.Add(1)
	r.finished(0)
}
