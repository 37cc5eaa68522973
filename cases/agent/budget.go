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

// measure counts a model's reply. size is the bytes of the request and of what the model wrote.
func (s *session) measure(used *model.Usage, prices *suite.Prices, size int) {
	s.mu.Lock()
	s.record.modelBytes += size
	s.partlyMeasured = s.partlyMeasured || used == nil
	if used != nil && prices != nil {
		uncached := model.Usage{Input: used.Input + used.Cached + used.Written, Output: used.Output}
		s.record.cacheSaving += *cost(&uncached, prices).Dollars - *cost(used, prices).Dollars
	}
	s.mu.Unlock()
	s.spend(&s.measured, cost(used, prices))
}

// spent takes the larger of the two counts, as a command may report what was also measured.
func (s *session) spent() reports.Usage {
	return reports.Usage{Tokens: larger(s.measured.Tokens, s.reported.Tokens), Dollars: larger(s.measured.Dollars, s.reported.Dollars)}
}

// known is what was spent, without an amount that is known only in part.
func (s *session) known() reports.Usage {
	usage := s.spent()
	if s.partlyMeasured && s.reported.Tokens == nil {
		usage.Tokens = nil
	}
	if s.partlyMeasured && s.reported.Dollars == nil {
		usage.Dollars = nil
	}
	return usage
}

func larger[T int | float64](a, b *T) *T {
	if a == nil || b != nil && *b > *a {
		return b
	}
	return a
}

// spend adds to one of the two counts, and stops the trial if that passes its budgets.
func (s *session) spend(count *reports.Usage, usage reports.Usage) {
	s.mu.Lock()
	tokensBefore, dollarsBefore := amounts(s.spent())
	count.Add(usage)
	tokens, dollars := amounts(s.spent())
	s.mu.Unlock()
	for _, limit := range s.Caps {
		limit.add(reports.Usage{Tokens: new(tokens - tokensBefore), Dollars: new(dollars - dollarsBefore)})
	}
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
		if lacking := limit.unmeasuredUnit(usage); lacking != "" {
			unit, name = lacking, limit.Name
		}
	}
	return unit, name
}

// unmeasuredUnit names what the cap limits and the usage does not give, and then closes the cap.
func (c *Cap) unmeasuredUnit(usage reports.Usage) (unit string) {
	switch {
	case c.Limit.Tokens > 0 && usage.Tokens == nil:
		unit = "tokens"
	case c.Limit.Dollars > 0 && usage.Dollars == nil:
		unit = "dollars"
	default:
		return ""
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.unmeasured = true
	return unit
}

func cost(used *model.Usage, prices *suite.Prices) reports.Usage {
	if used == nil {
		return reports.Usage{}
	}
	usage := reports.Usage{Tokens: new(used.Total())}
	if prices != nil {
		const perMillion = 1e-6
		cached, written := *cmp.Or(prices.Cached, &prices.Input), *cmp.Or(prices.CacheWrite, new(suite.CacheWriteFactor*prices.Input))
		usage.Dollars = new(perMillion * (float64(used.Input)*prices.Input + float64(used.Cached)*cached + float64(used.Written)*written + float64(used.Output)*prices.Output))
	}
	return usage
}
