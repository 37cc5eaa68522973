package match

import (
	"fmt"
	"slices"
	"strings"

	"github.com/guardproof/guardproof/target/conf"
)

// matchNot refuses to make a pass of a mismatch that may only be a slip in the matcher.
func (m Matcher) matchNot(actual any) (bool, error) {
	matched, err := m.Items[0].Match(actual)
	if err == nil && !matched {
		err = m.Items[0].missedBySlip(actual)
	}
	return err == nil && !matched, err
}

func (m Matcher) missedBySlip(actual any) error {
	switch m.Op {
	case OneOf:
		for _, choice := range m.Items {
			if err := choice.missedBySlip(actual); err != nil {
				return err
			}
		}
	case Contains:
		if text, isText := m.Items[0].Value.Value.(string); isText && holdsText(actual, text) {
			return fmt.Errorf("%q is there, but not as a whole item or as JSON spells it; under $not, use $regex to forbid it, or $subset to forbid a whole item", text)
		}
	case Object:
		members, _ := actual.(map[string]any)
		for name := range m.Fields {
			if _, isMember := members[string(name)]; !isMember && len(m.Fields) == 1 && slices.Contains(Operators, Op("$"+name)) {
				return fmt.Errorf("under $not, %s is taken for a key, which the value lacks; write $%[1]s for the operator", name)
			}
		}
	default:
	}
	return nil
}

// holdsText looks in every key and value, at any depth.
func holdsText(value any, text string) bool {
	switch value := value.(type) {
	case []any:
		return slices.ContainsFunc(value, func(item any) bool { return holdsText(item, text) })
	case map[string]any:
		for name, member := range value {
			if strings.Contains(name, text) || holdsText(member, text) {
				return true
			}
		}
		return false
	case Missing, Selection: // a selection is searched already
		return false
	}
	return strings.Contains(conf.AsText(value), text)
}
