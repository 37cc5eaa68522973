package guard

import (
	"cmp"
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/guardproof/guardproof/reports/audit"
)

// Mode decides which tools a run has, and whether its writes are real.
type Mode string

const (
	// ModeDefault offers every active tool.
	ModeDefault Mode = "default"
	// ModeReadOnly offers no tool that writes.
	ModeReadOnly Mode = "read-only"
	// ModeDryRun checks each write and lists it in the audit record, but does not make it.
	ModeDryRun Mode = "dry-run"
)

var modes = []Mode{ModeDefault, ModeReadOnly, ModeDryRun}

// State is how a run stands. A run that has ended never resumes.
type State string

// The states of a run. Only a budget leads to Stopped.
const (
	Running  State = "running"
	Finished State = "finished"
	Failed   State = "failed"
	Stopped  State = "stopped"
)

// A Run is one job of one agent. Only the operator's side creates one, and nothing that the
// agent sends can choose it.
type Run struct {
	ID        string     `json:"id"`
	Mode      Mode       `json:"mode"`
	State     State      `json:"state"`
	Reason    string     `json:"reason"`
	Budgets   Budgets    `json:"budgets"`
	Totals    Totals     `json:"totals"`
	StartedAt time.Time  `json:"started_at"`
	EndedAt   *time.Time `json:"ended_at"`
}

// RunSpec describes a new run.
type RunSpec struct {
	// ID is made up if empty.
	ID string
	// Mode is [ModeDefault] if empty.
	Mode    Mode
	Budgets Budgets
	// Report is what the host knows at the start, such as the trigger and the versions.
	Report Report
}

// A Report is what only the host that drives the model can know. Empty fields stay as they were.
type Report struct {
	Source string `json:"source,omitempty"` // what started the run
	Input  string `json:"input,omitempty"`  // what it was asked
	Prompt string `json:"prompt,omitempty"` // the prompt's version
	Model  string `json:"model,omitempty"`
	// Tokens and Dollars are the model's totals so far. They only rise.
	Tokens  *int64   `json:"tokens,omitempty"`
	Dollars *float64 `json:"dollars,omitempty"`
	// Choices are added to the record's decisions.
	Choices []Choice `json:"choices,omitempty"`
}

// A Choice is something that the agent decided, and the reason that it gave.
type Choice = audit.Choice

// TokenPrefix starts every token that [Guard.StartRun] makes.
const TokenPrefix = "run_"

const standingPrefix = "standing-"

// StartRun creates a run. The token names it over HTTP; only its hash is kept.
func (g *Guard) StartRun(spec RunSpec) (run Run, token string, err error) {
	spec.ID = cmp.Or(spec.ID, "run-"+strings.ToLower(rand.Text()[:12]))
	spec.Mode = cmp.Or(spec.Mode, ModeDefault)
	err = errors.Join(spec.Mode.Validate(), spec.Budgets.validate(),
		require(regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.-]*$`).MatchString(spec.ID) && len(spec.ID) <= 64, "a run's id is 1 to 64 letters, digits, '_', '.' or '-', and starts with a letter or digit"),
		require(!strings.HasPrefix(spec.ID, standingPrefix) || spec.ID == standingPrefix+string(spec.Mode), "the standing run of this mode is "+standingPrefix+string(spec.Mode)))
	if err != nil {
		return Run{}, "", err
	}
	token = TokenPrefix + rand.Text()
	err = g.store.durable.do(func(l *ledger) error {
		if _, err := loadRun(l.ctx, l, spec.ID); Code(err) != CodeNotFound {
			return cmp.Or(err, fmt.Errorf("run %s already exists", spec.ID))
		}
		if err := l.record(spec.ID, &runStarted{spec.Mode, spec.Budgets, new(digest([]byte(token)))}); err != nil {
			return err
		}
		run, err = g.report(l, spec.ID, spec.Report)
		return err
	})
	return run, token, err
}

// StandingRun returns the run that a mode falls back on. It is made once, with no budgets,
// unless the operator has started it by its id: "standing-" and the mode.
func (g *Guard) StandingRun(mode Mode) (run Run, err error) {
	if err := mode.Validate(); err != nil {
		return Run{}, err
	}
	id := standingPrefix + string(mode)
	err = g.store.quick.do(func(l *ledger) (err error) {
		run, err = loadRun(l.ctx, l, id)
		if Code(err) != CodeNotFound {
			return err
		}
		if err := l.record(id, &runStarted{Mode: mode}); err != nil {
			return err
		}
		run, err = loadRun(l.ctx, l, id)
		return err
	})
	return run, err
}

// Report adds the host's word to a run, and stops the run if that breaks a budget.
func (g *Guard) Report(runID string, report Report) (run Run, err error) {
	var before Run
	err = g.store.durable.do(func(l *ledger) (err error) {
		before, err = loadRun(l.ctx, l, runID)
		if err == nil {
			run, err = g.report(l, runID, report)
		}
		return err
	})
	if err == nil && before.State != run.State {
		g.announceStop(runID, run.Reason)
	}
	return run, err
}

func (g *Guard) report(l *ledger, runID string, report Report) (Run, error) {
	run, err := loadRun(l.ctx, l, runID)
	if err != nil {
		return run, err
	}
	if err := errors.Join(rises("tokens", run.Totals.Tokens, report.Tokens), rises("dollars", run.Totals.ModelDollars, report.Dollars)); err != nil {
		return run, err
	}
	if err := l.record(runID, &runReported{report}); err != nil {
		return run, err
	}
	run, err = loadRun(l.ctx, l, runID)
	if err != nil || run.State != Running {
		return run, err
	}
	if err := g.spend(l, run, run.Totals); Code(err) != CodeBudgetExceeded {
		return run, err
	}
	return loadRun(l.ctx, l, runID)
}

func rises[T int64 | float64](name string, before, now *T) error {
	if now != nil && *now < orZero(before) {
		return fmt.Errorf("%s is a running total, so it cannot fall from %v to %v", name, orZero(before), *now)
	}
	return nil
}

func orZero[T any](value *T) (zero T) {
	if value == nil {
		return zero
	}
	return *value
}

// EndRun ends a run as [Finished], or as [Failed] if failure is not empty.
func (g *Guard) EndRun(runID, failure string) error {
	ended := &runEnded{State: Finished}
	if failure != "" {
		ended = &runEnded{Failed, failure}
	}
	return g.store.durable.do(func(l *ledger) error {
		run, err := loadRun(l.ctx, l, runID)
		if err := cmp.Or(err, live(run)); err != nil {
			return err
		}
		return l.record(runID, ended)
	})
}

// Run returns one run.
func (g *Guard) Run(ctx context.Context, id string) (Run, error) {
	return readFrom(ctx, g.store.reader, func(db Reader) (Run, error) { return loadRun(ctx, db, id) })
}

// Runs lists up to limit runs, the newest first.
func (g *Guard) Runs(ctx context.Context, limit int) ([]Run, error) {
	return g.findRuns(ctx, "ORDER BY started_at DESC LIMIT $1", max(limit, 0))
}

func (g *Guard) findRuns(ctx context.Context, clause string, args ...any) ([]Run, error) {
	return readFrom(ctx, g.store.reader, func(db Reader) ([]Run, error) { return selectRuns(ctx, db, clause, args...) })
}

func loadRun(ctx context.Context, db Reader, id string) (Run, error) {
	runs, err := selectRuns(ctx, db, "WHERE id = $1", id)
	return first(runs, err, Refuse(CodeNotFound, "there is no run %q", id))
}

func selectRuns(ctx context.Context, db Reader, clause string, args ...any) ([]Run, error) {
	const query = `SELECT id, mode, state, reason, max_tokens, max_calls, max_time, max_dollars,
		calls, tool_cost, tokens, dollars, started_at, ended_at FROM runs `
	return collect(ctx, db, query+clause, args, func(rows *sql.Rows) (r Run, err error) {
		var started int64
		var ended *int64
		err = rows.Scan(&r.ID, &r.Mode, &r.State, &r.Reason, &r.Budgets.Tokens, &r.Budgets.Calls, (*int64)(&r.Budgets.Time), &r.Budgets.Dollars,
			&r.Totals.Calls, &r.Totals.ToolDollars, &r.Totals.Tokens, &r.Totals.ModelDollars, &started, &ended)
		r.StartedAt = fromMicros(started)
		until := time.Now()
		if ended != nil {
			until = fromMicros(*ended)
			r.EndedAt = &until
		}
		r.Totals.WallMS = until.Sub(r.StartedAt).Milliseconds()
		r.Totals.ToolDollars = roundDollars(r.Totals.ToolDollars)
		return r, err
	})
}

func live(run Run) error {
	if run.State == Running {
		return nil
	}
	return Refuse(CodeRunEnded, "%s", strings.TrimSuffix(fmt.Sprintf("run %s has %s: %s", run.ID, run.State, run.Reason), ": "))
}

// Validate rejects an unknown mode.
func (m Mode) Validate() error {
	return require(slices.Contains(modes, m), fmt.Sprintf("unknown mode %q: use default, read-only or dry-run", m))
}
