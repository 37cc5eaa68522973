package match

import (
	"fmt"

	"github.com/guardproof/guardproof/reports"
	"github.com/guardproof/guardproof/target/conf"
)

// Check is a state check: matchers on JSONPaths, all of which must hold.
type Check []Condition

// Condition is one line of a Check.
type Condition struct {
	Path    Path
	Matcher Matcher
}

// DecodeConf reads a mapping of paths to matchers.
func (c *Check) DecodeConf(d *conf.Decoder, n conf.Node) {
	entries := n.Entries()
	if len(entries) == 0 {
		d.Fail(n.Pos(), "a state check maps at least one JSONPath to a matcher", `for example {"$.files['a.txt']": {$contains: one}}`)
	}
	*c = make(Check, len(entries))
	for i, entry := range entries {
		d.Decode(entry.Key, &(*c)[i].Path)
		d.Decode(entry.Value, &(*c)[i].Matcher)
	}
}

// Mismatches lists the conditions that do not hold in the state.
func (c Check) Mismatches(state any) ([]reports.Mismatch, error) {
	var mismatches []reports.Mismatch
	for _, condition := range c {
		actual, err := condition.Path.InState(state)
		if err != nil {
			return nil, err
		}
		mismatch, err := condition.Matcher.Explain(condition.Path.String(), actual, condition.Path.Pos)
		if err != nil {
			return nil, err
		}
		mismatches = append(mismatches, mismatch...)
	}
	return mismatches, nil
}

// Explain matches the value, and returns one mismatch if it does not meet the matcher.
func (m Matcher) Explain(what string, actual any, at conf.Pos) ([]reports.Mismatch, error) {
	ok, err := m.Match(actual)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", what, err)
	}
	if ok {
		return nil, nil
	}
	return []reports.Mismatch{{
		What: what, Expected: m.String(), Actual: Describe(actual),
		At: reports.Position{File: at.FileName(), Line: at.Line},
	}}, nil
}
