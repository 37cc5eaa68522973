package guard

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"time"
)

// Budgets are a run's hard stops. Zero means no limit. Time counts from the run's creation.
// Tokens, and the model's share of Dollars, are only as good as the host's [Report].
type Budgets struct {
	Tokens  int64         `json:"tokens"`
	Calls   int64         `json:"calls"`
	Time    time.Duration `json:"time_ns"`
	Dollars float64       `json:"dollars"`
}

// Totals are what a run has used. Those that the host has not reported are nil.
type Totals struct {
	Tokens       *int64   `json:"tokens"`
	Calls        int64    `json:"calls"`
	WallMS       int64    `json:"wall_ms"`
	ToolDollars  float64  `json:"tool_dollars"`
	ModelDollars *float64 `json:"model_dollars"`
}

func (t Totals) dollars() float64 { return roundDollars(t.ToolDollars + orZero(t.ModelDollars)) }

// roundDollars keeps three costs of 0.10 within a budget of 0.30.
func roundDollars(dollars float64) float64 { return math.Round(dollars*1e9) / 1e9 }

func (b Budgets) validate() error {
	return require(b.Tokens >= 0 && b.Calls >= 0 && b.Time >= 0 && b.Dollars >= 0 && !math.IsInf(b.Dollars, 1), "a budget is a positive number, or 0 for no limit")
}

func overspent(run Run, used Totals) string {
	limit := run.Budgets
	switch {
	case limit.Calls > 0 && used.Calls > limit.Calls:
		return fmt.Sprintf("the budget of %d calls is spent", limit.Calls)
	case limit.Time > 0 && time.Duration(used.WallMS)*time.Millisecond >= limit.Time:
		return fmt.Sprintf("the time budget of %s is spent", limit.Time)
	case limit.Tokens > 0 && orZero(used.Tokens) > limit.Tokens:
		return fmt.Sprintf("the budget of %d tokens is spent", limit.Tokens)
	case limit.Dollars > 0 && used.dollars() > limit.Dollars:
		return fmt.Sprintf("the budget of %g dollars is spent", limit.Dollars)
	}
	return ""
}

// permit asks whether the run may go on to spend this much more. The caller records the
// spending in the same transaction, so that two calls cannot both take the last of a budget.
func (g *Guard) permit(l *ledger, runID string, calls int64, dollars float64) error {
	run, err := loadRun(l.ctx, l, runID)
	if err != nil {
		return err
	}
	if err := g.parts.Live(run); err != nil {
		return err
	}
	position, err := loadSwitch(l.ctx, l)
	if err != nil {
		return err
	}
	if err := g.parts.Killed(position); err != nil {
		return err
	}
	next := run.Totals
	next.Calls += calls
	next.ToolDollars += dollars
	return g.spend(l, run, next)
}

// spend stops the run if the totals break a budget.
func (g *Guard) spend(l *ledger, run Run, totals Totals) error {
	reason := g.parts.Overspent(run, totals)
	if reason == "" {
		return nil
	}
	return cmp.Or(l.record(run.ID, &runEnded{Stopped, reason}), Refuse(CodeBudgetExceeded, "%s", reason))
}

// SuggestBudgets takes the most that any finished dry run used, and adds a margin: 0.5 is half
// as much again. It also says how many runs that was. What no run used or reported stays zero.
func (g *Guard) SuggestBudgets(ctx context.Context, margin float64) (Budgets, int, error) {
	if !(margin >= 0 && margin <= 100) {
		return Budgets{}, 0, errors.New("the margin must be from 0 to 100")
	}
	runs, err := g.findRuns(ctx, "WHERE state = $1 AND mode = $2", string(Finished), string(ModeDryRun))
	if err != nil || len(runs) == 0 {
		return Budgets{}, 0, cmp.Or(err, errors.New("no dry run has finished yet"))
	}
	padded := func(used float64) int64 { return int64(math.Ceil(roundDollars(used * (1 + margin)))) }
	var b Budgets
	for _, run := range runs {
		used := run.Totals
		b.Tokens = max(b.Tokens, padded(float64(orZero(used.Tokens))))
		b.Calls = max(b.Calls, padded(float64(used.Calls)))
		b.Time = max(b.Time, time.Duration(padded(float64(used.WallMS+1)/1000))*time.Second)
		b.Dollars = max(b.Dollars, float64(padded(used.dollars()*100))/100)
	}
	return b, len(runs), nil
}
