package conf

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"strings"
)

const envPrefix = "env."

// Vars maps variable names to JSON values. Names that start with "env." come from the environment.
type Vars map[string]any

// With returns a copy that also has the other variables.
func (v Vars) With(other Vars) Vars { return Merged(v, other) }

// Merged is a new mapping with the keys of both, and over's values where they share one.
func Merged[M ~map[string]V, V any](base, over M) M {
	merged := make(M, len(base)+len(over))
	maps.Copy(merged, base)
	maps.Copy(merged, over)
	return merged
}

// Use is a mention of a variable whose value is known only at run time.
type Use struct {
	Name       string
	Pos        Pos
	HasDefault bool
}

// reference is ${name} or ${name:-fallback}.
type reference struct {
	name, fallback string
	hasFallback    bool
}

func (v Vars) lookup(ref reference) (any, error) {
	value, set := v[ref.name]
	if name, isEnv := strings.CutPrefix(ref.name, envPrefix); isEnv {
		value, set = os.LookupEnv(name)
	}
	switch {
	case ref.hasFallback && (!set || value == ""):
		return ref.fallback, nil
	case !set:
		return nil, fmt.Errorf("${%s} is not set", ref.name)
	}
	return value, nil
}

var errUnclosed = errors.New("${ has no closing }")

// cutReference splits text at its first variable. With none, all of it is returned as before.
func cutReference(text string) (before string, ref *reference, after string, err error) {
	for {
		head, rest, found := strings.Cut(text, "${")
		if !found {
			return before + text, nil, "", nil
		}
		if strings.HasSuffix(head, "$") {
			before, text = before+head+"{", rest
			continue
		}
		body, after, closed := strings.Cut(rest, "}")
		if !closed {
			return "", nil, "", errUnclosed
		}
		ref = new(reference)
		ref.name, ref.fallback, ref.hasFallback = strings.Cut(body, ":-")
		return before + head, ref, after, nil
	}
}

// expandText replaces the variables in text. One that stands alone keeps its type.
// Values are never scanned again, so what a server returned cannot name a variable.
func expandText(text string, vars Vars) (any, error) {
	if !strings.Contains(text, "${") {
		return text, nil
	}
	var out strings.Builder
	for first := true; text != ""; first = false {
		before, ref, after, err := cutReference(text)
		if err != nil {
			return nil, err
		}
		out.WriteString(before)
		text = after
		if ref == nil {
			break
		}
		value, err := vars.lookup(*ref)
		if err != nil {
			return nil, err
		}
		if first && before == "" && after == "" {
			return value, nil
		}
		out.WriteString(AsText(value))
	}
	return out.String(), nil
}

// scanVariables checks the static variables in text, and notes the others as uses.
func (d *Decoder) scanVariables(text string, at Pos) {
	for strings.Contains(text, "${") {
		_, ref, after, err := cutReference(text)
		if err != nil {
			d.Fail(at, err.Error(), "write $${ for the characters ${")
		}
		text = after
		if ref == nil {
			return
		}
		name, isEnv := strings.CutPrefix(ref.name, envPrefix)
		if _, static := d.Static[ref.name]; !isEnv && !static {
			d.uses = append(d.uses, Use{ref.name, at, ref.hasFallback})
		} else if _, err := d.Static.lookup(*ref); err != nil && !d.Draft {
			d.Fail(at, fmt.Sprintf("the environment variable %s is not set", name), unsetHint(name))
		} else if isEnv && d.OnEnv != nil {
			d.OnEnv(name, os.Getenv(name))
		}
	}
}

func unsetHint(name string) string {
	var names []string
	for _, pair := range os.Environ() {
		other, _, _ := strings.Cut(pair, "=")
		names = append(names, other)
	}
	hint := fmt.Sprintf("set it, or give a default: ${env.%s:-value}", name)
	if closest := Closest(name, names); closest != "" {
		return fmt.Sprintf("did you mean %q? If not, %s", closest, hint)
	}
	return hint
}
