package tools

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/guardproof/guardproof/probes/schema"
	"github.com/guardproof/guardproof/target/spec"
)

var separators = strings.NewReplacer("_", "", "-", "")

// IsSlip reports whether two names differ by one slip of the hand: a letter, a swap of two, or
// their case and separators. It is far stricter than a "did you mean", since a verdict rests on it.
func IsSlip(typed, meant string) bool {
	a, b := separators.Replace(strings.ToLower(typed)), separators.Replace(strings.ToLower(meant))
	if typed == meant || a == b {
		return typed != meant
	}
	if min(len(a), len(b)) < 3 {
		return false
	}
	for i := 1; len(a) == len(b) && i < len(a); i++ {
		if a[:i-1]+a[i:i+1]+a[i-1:i]+a[i+1:] == b {
			return true
		}
	}
	return levenshtein.ComputeDistance(a, b) == 1
}

// SlipOf finds the known name that was meant.
func SlipOf(typed string, known []string) (meant string, found bool) {
	if i := slices.IndexFunc(known, func(name string) bool { return IsSlip(typed, name) }); i >= 0 {
		return known[i], true
	}
	return "", false
}

// Misspelt says which name in a call looks mistyped, going by the tool lists, or returns "".
func Misspelt(lists map[string]List, call spec.Step) string {
	tools := All(lists)
	tool, listed := tools.Find(call.Call)
	if !listed {
		if meant, found := SlipOf(call.Call, tools.Names()); found {
			return fmt.Sprintf("no mode lists %q, but there is a tool %q", call.Call, meant)
		}
		return ""
	}
	slip := ""
	tool.Schema().EachObject(call.Args.Value, "", func(path string, given map[string]any, described schema.Schema) {
		known := described.Names()
		unused := slices.DeleteFunc(slices.Clone(known), func(name string) bool {
			_, used := given[name]
			return used
		})
		for _, key := range slices.Sorted(maps.Keys(given)) {
			if meant, found := SlipOf(key, unused); found && slip == "" && !slices.Contains(known, key) {
				slip = fmt.Sprintf("%s has no argument %q, but it has %q", tool.Name, schema.Join(path, key), schema.Join(path, meant))
			}
		}
	})
	return slip
}

// All joins the lists of all modes.
func All(lists map[string]List) (tools List) {
	for _, mode := range slices.Sorted(maps.Keys(lists)) {
		tools = append(tools, lists[mode]...)
	}
	return tools
}
