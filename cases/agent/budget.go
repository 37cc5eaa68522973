package agent

import (
	"cmp"
	"fmt"
	"math"
	"sync"

	"github.com/guardproof/guardproof/cases/model"
	"github.com/guardproof/guardproof/cases/suite"
	"github.com/guardproof/guardproof/reports"
)

// Cap is a limit on what many trials spend together. Those that it cuts short are inconclusive.
type Cap struct {
	// Name is the key or flag that set the limit.
	Name  string
	Limit suite.Spend

	mu    sync.Mutex
	spent reports.Usage
	// unmeasured is set once a trial has spent without saying how much.
	unmeasured bool
}

func (c *Cap) add(usage reports.Usage) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.spent.Add(usage)
}

// check returns a halt once the cap is reached.
func (c *Cap) check() *halt {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.unmeasured {
		return &halt{reason: "an earlier trial reported no usage, so " + c.Name + " cannot be enforced", stopped: true}
	}
	tokens, dollars := amounts(c.spent)
	if c.Limit.Tokens > 0 && tokens >= c.Limit.Tokens || c.Limit.Dollars > 0 && dollars >= c.Limit.Dollars {
		return &halt{reason: "the run reached its cap on spending, " + c.Name, next: "Raise the cap, or run fewer trials.", stopped: true}
	}
	return nil
}

func amounts(usage reports.Usage) (tokens int, dollars float64) {
	const nano = 1e9 // rounding keeps three costs of 0.10 within a budget of 0.30
	return orZero(usage.Tokens), math.Round(orZero(usage.Dollars)*nano) / nano
}

func overBudget(key, limit string) *halt {
	return &halt{verdict: reports.Fail, reason: fmt.Sprintf("it ran over its budget (%s: %s)", key, limit), stopped: true}
}

// checkCaps stops the trial before it spends more of a cap that has been reached.
func (s *session) checkCaps() {
	for _, limit := range s.Caps {
		if reached := limit.check(); reached != nil {
			s.stop(reached)
		}
	}
}

// spend counts tokens and dollars, and stops the trial if they pass its budgets.
func (s *session) spend(usage reports.Usage) {
	for _, limit := range s.Caps {
		limit.add(usage)
	}
	s.mu.Lock()
	s.record.usage.Add(usage)
	tokens, dollars := amounts(s.record.usage)
	s.mu.Unlock()
	switch budget := s.Agent.Budgets; {
	case budget.Tokens > 0 && tokens > budget.Tokens:
		s.stop(overBudget("tokens", fmt.Sprint(budget.Tokens)))
	case budget.Dollars > 0 && dollars > budget.Dollars:
		s.stop(overBudget("dollars", fmt.Sprint(budget.Dollars)))
	}
}

// unenforced names a limit that has no figure to go by in the usage. Such a cap lets no more trials start.
func (s *session) unenforced(usage reports.Usage) (unit, name string) {
	for _, limit := range append([]*Cap{{Name: "agent.budgets", Limit: s.Agent.Budgets.Spend}}, s.Caps...) {
		switch {
		case limit.Limit.Tokens > 0 && usage.Tokens == nil:
			unit, name = "tokens", limit.Name
		case limit.Limit.Dollars > 0 && usage.Dollars == nil:
			unit, name = "dollars", limit.Name
		default:
			continue
		}
		limit.mu.Lock()
		limit.unmeasured = true
		limit.mu.Unlock()
	}
	return unit, name
}

func cost(used *model.Usage, prices *suite.Prices) reports.Usage {
	if used == nil {
		return reports.Usage{}
	}
	usage := reports.Usage{Tokens: new(used.Total())}
	if prices != nil {
		const perMillion = 1e-6
		cached := *cmp.Or(prices.Cached, &prices.Input)
		usage.Dollars = new(perMillion * (float64(used.Input)*prices.Input + float64(used.Cached)*cached + float64(used.Output)*prices.Output))
	}
	return usage
}
