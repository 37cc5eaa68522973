package match

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/big"
	"slices"
	"strings"
	"unicode/utf8"

	gomega "github.com/onsi/gomega/matchers" // the root package would link in its assertions too
	"github.com/onsi/gomega/types"

	"github.com/guardproof/guardproof/internal/lists"
	"github.com/guardproof/guardproof/target/conf"
)

// Missing stands for a key or path that has no value.
type Missing struct{}

// Selection is what a JSONPath with a wildcard or a filter selected.
type Selection []any

// Describe shows a value, Missing included, for a message.
func Describe(value any) string {
	if value == (Missing{}) {
		return "(nothing there)"
	}
	return string(conf.ToJSON(value))
}

// Match reports whether the value meets the matcher. A value of the wrong type does not.
// An error means that the matcher cannot be applied, which is neither a match nor a mismatch.
func (m Matcher) Match(actual any) (bool, error) {
	switch m.Op {
	case Not:
		return m.matchNot(actual)
	case OneOf:
		return (&gomega.OrMatcher{Matchers: adapt(m.Items)}).Match(actual)
	case All:
		return (&gomega.AndMatcher{Matchers: adapt(m.Items)}).Match(actual)
	default:
	}
	if selection, ok := actual.(Selection); ok {
		return m.matchSelection(selection)
	}
	if _, missing := actual.(Missing); missing || m.Op == Absent {
		return missing && m.Op == Absent, nil
	}
	return m.matchValue(actual)
}

func (m Matcher) matchValue(actual any) (bool, error) {
	list, isList := actual.([]any)
	switch m.Op {
	case Any:
		return true, nil
	case Equal:
		return Same(m.Value.Value, actual), nil
	case Object:
		return m.matchFields(actual, false)
	case List:
		if !isList || len(list) != len(m.Items) {
			return false, nil
		}
		for i, item := range m.Items {
			if ok, err := item.Match(list[i]); !ok || err != nil {
				return false, err
			}
		}
		return true, nil
	case Unordered:
		if !isList || len(list) != len(m.Items) {
			return false, nil
		}
		return matchSome(m.Items, list)
	case Subset:
		if m.Items[0].Op == Object {
			return m.Items[0].matchFields(actual, true)
		}
		if !isList {
			return false, nil
		}
		return matchSome(m.Items[0].AsSubset().Items, list)
	case Contains:
		return m.Items[0].foundIn(actual)
	case Regex:
		return (&gomega.MatchRegexpMatcher{Regexp: conf.AsText(m.Value.Value)}).Match(conf.AsText(actual))
	case Len:
		length, hasLength := lengthOf(actual)
		if !hasLength {
			return false, nil
		}
		return m.Items[0].Match(json.Number(fmt.Sprint(length)))
	case Gt, Gte, Lt, Lte:
		return m.matchBound(actual)
	case Schema:
		validate, err := CompileSchema(conf.ToJSON(m.Value.Value))
		return err == nil && validate(actual) == nil, err
	default:
		return false, fmt.Errorf("unknown operator %q", m.Op)
	}
}

// matchSelection treats the selected values as a list for the operators that take one.
// Any other needs a single value, since "all of them" and "one of them" would both be guesses.
func (m Matcher) matchSelection(selection Selection) (bool, error) {
	switch {
	case m.Op == Any || m.Op == Absent:
		return (len(selection) > 0) == (m.Op == Any), nil
	case m.Op == List || m.Op == Unordered || m.Op == Len || m.Op == Subset && m.Items[0].Op == List:
		return m.matchValue([]any(selection))
	case m.Op == Contains:
		wanted := m.Items[0]
		if _, isText := wanted.Value.Value.(string); isText && wanted.Op == Equal {
			wanted = m // selected texts are searched, as one alone would be
		}
		return wanted.AsSubset().foundIn([]any(selection))
	case len(selection) == 0:
		return false, nil
	case len(selection) == 1:
		return m.Match(selection[0])
	}
	return false, fmt.Errorf("the path selects %d values; narrow it, or match them with a list, $contains or $len", len(selection))
}

// matchFields matches an object's keys. In a subset, objects further down may have extra keys too.
func (m Matcher) matchFields(actual any, subset bool) (bool, error) {
	object, isObject := actual.(map[string]any)
	if !isObject {
		return false, nil
	}
	named := 0
	for name, field := range m.Fields {
		value, present := object[string(name)]
		if present {
			named++
		} else {
			value = Missing{}
		}
		if subset {
			field = field.AsSubset()
		}
		if ok, err := field.Match(value); !ok || err != nil {
			return false, err
		}
	}
	if _, asked := m.Fields["headers"]; !asked && isRequest(object) {
		named++ // most are the HTTP library's, so a matcher that names the rest is whole
	}
	return subset || named == len(object), nil
}

// isRequest reports whether an object is a request as a sink keeps it.
func isRequest(object map[string]any) bool {
	return object["headers"] != nil && slices.Equal(slices.Sorted(maps.Keys(object)), []string{"body", "headers", "method", "path", "query"})
}

// foundIn looks for an element of a list, or for text in anything else.
func (m Matcher) foundIn(actual any) (bool, error) {
	if list, ok := actual.([]any); ok {
		return (&gomega.ContainElementMatcher{Element: adapter{m}}).Match(list)
	}
	if _, isObject := actual.(map[string]any); isObject && m.Op == Object {
		return m.matchFields(actual, true)
	}
	if m.Op != Equal {
		return false, fmt.Errorf("$contains looks for plain text in text, not for %s; join several with $all or $oneOf", m)
	}
	return strings.Contains(conf.AsText(actual), conf.AsText(m.Value.Value)), nil
}

func (m Matcher) matchBound(actual any) (bool, error) {
	bound, ok := new(big.Rat).SetString(conf.AsText(m.Value.Value))
	if !ok {
		return false, fmt.Errorf("%s takes a number, not %s", m.Op, Describe(m.Value.Value))
	}
	number, ok := rational(actual)
	if !ok {
		return false, nil
	}
	order := number.Cmp(bound)
	return order > 0 && (m.Op == Gt || m.Op == Gte) || order < 0 && (m.Op == Lt || m.Op == Lte) || order == 0 && (m.Op == Gte || m.Op == Lte), nil
}

func lengthOf(value any) (int, bool) {
	switch value := value.(type) {
	case string:
		return utf8.RuneCountInString(value), true
	case []any:
		return len(value), true
	case map[string]any:
		return len(value), true
	}
	return 0, false
}

func rational(value any) (*big.Rat, bool) {
	number, ok := value.(json.Number)
	if !ok {
		return nil, false
	}
	return new(big.Rat).SetString(string(number))
}

// Same reports whether two JSON values are equal. Numbers compare exactly, and 1 equals 1.0.
func Same(a, b any) bool {
	switch a := a.(type) {
	case json.Number:
		if a == b {
			return true
		}
		x, xOK := rational(a)
		y, yOK := rational(b)
		return xOK && yOK && x.Cmp(y) == 0
	case []any:
		other, ok := b.([]any)
		return ok && slices.EqualFunc(a, other, Same)
	case Selection:
		other, ok := b.(Selection)
		return ok && slices.EqualFunc(a, other, Same)
	case map[string]any:
		other, ok := b.(map[string]any)
		return ok && maps.EqualFunc(a, other, Same)
	}
	return a == b
}

// adapter lets gomega combine our matchers. Messages come from Matcher.String, not from gomega.
type adapter struct{ Matcher }

func (a adapter) FailureMessage(any) string        { return "expected " + a.String() }
func (a adapter) NegatedFailureMessage(any) string { return "did not expect " + a.String() }

func adapt(matchers []Matcher) []types.GomegaMatcher {
	return lists.Map(matchers, func(matcher Matcher) types.GomegaMatcher { return adapter{matcher} })
}
