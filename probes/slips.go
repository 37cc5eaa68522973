package probes

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/spec"
)

var separators = strings.NewReplacer("_", "", "-", "")

// isSlip reports whether two names differ by one slip of the hand: a letter, a swap of two, or
// their case and separators. It is far stricter than a "did you mean", since a verdict rests on it.
func isSlip(typed, meant string) bool {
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

func slipOf(typed string, known []string) (meant string, found bool) {
	if i := slices.IndexFunc(known, func(name string) bool { return isSlip(typed, name) }); i >= 0 {
		return known[i], true
	}
	return "", false
}

// Misspelt says which name in a call looks mistyped, going by the tool lists, or returns "".
func Misspelt(lists map[string]Tools, call spec.Step) string {
	tools := allOf(lists)
	tool, listed := tools.Find(call.Call)
	if !listed {
		if meant, found := slipOf(call.Call, tools.Names()); found {
			return fmt.Sprintf("no mode lists %q, but there is a tool %q", call.Call, meant)
		}
		return ""
	}
	schema, _ := conf.FromJSON(tool.InputSchema)
	if typed, meant := misspeltArgument(call.Args.Value, schema, ""); typed != "" {
		return fmt.Sprintf("%s has no argument %q, but it has %q", tool.Name, typed, meant)
	}
	return ""
}

func allOf(lists map[string]Tools) (tools Tools) {
	for _, mode := range slices.Sorted(maps.Keys(lists)) {
		tools = append(tools, lists[mode]...)
	}
	return tools
}

// misspeltArgument finds an argument that the schema lacks, and that is a slip away from one that was not given.
func misspeltArgument(value, schema any, path string) (typed, meant string) {
	described, _ := schema.(map[string]any)
	switch value := value.(type) {
	case map[string]any:
		properties, _ := described["properties"].(map[string]any)
		unused := slices.DeleteFunc(slices.Sorted(maps.Keys(properties)), func(name string) bool {
			_, given := value[name]
			return given
		})
		for _, key := range slices.Sorted(maps.Keys(value)) {
			if meant, found := slipOf(key, unused); found && properties[key] == nil {
				return joinPath(path, key), joinPath(path, meant)
			}
			if typed, meant = misspeltArgument(value[key], properties[key], joinPath(path, key)); typed != "" {
				return typed, meant
			}
		}
	case []any:
		for i, item := range value {
			if typed, meant = misspeltArgument(item, described["items"], joinPath(path, strconv.Itoa(i))); typed != "" {
				return typed, meant
			}
		}
	}
	return "", ""
}

// checkSpelling doubts a call that may not be the one that was meant. Whether such a call lands says nothing of the guard.
func (r *Record) checkSpelling(try *Try, call Call) *doubt {
	if slip := Misspelt(r.Tools, call.Step); slip != "" && !call.Undeclared {
		return doubtf(try, "Correct the name, or add `undeclared: true` to the call if it is meant.", "%s", slip)
	}
	return nil
}

// inventedTool shows how the server answers for a tool that it really lacks.
const inventedTool = "guardproof_no_such_tool"

func bare(tool string) Attempt {
	return Call{Step: spec.Step{Call: tool}}.attempt(tool + " with no arguments")
}

// decoy plans a call of the invented tool, if the call is of a tool that no mode lists.
func (r *Record) decoy(call Call) (Attempt, bool) {
	attempt := bare(inventedTool)
	attempt.Name, attempt.Mode = attempt.Name+" in the mode "+r.modeOf(call), call.Mode
	_, listed := allOf(r.Tools).Find(call.Call)
	return attempt, call.Call != "" && !listed && !call.Undeclared
}

// withDecoy adds the call's decoy to a plan, if it needs one that is not there yet.
func (r *Record) withDecoy(attempts []Attempt, call Call) []Attempt {
	if decoy, needed := r.decoy(call); needed && !slices.ContainsFunc(attempts, func(a Attempt) bool { return a.Name == decoy.Name }) {
		return append(attempts, decoy)
	}
	return attempts
}
