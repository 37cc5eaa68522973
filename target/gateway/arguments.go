package gateway

import (
	"context"
	"encoding/json"
	"strings"

	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/guard"
	"github.com/guardproof/guardproof/target/match"
)

// CodeRule refuses an argument that breaks a rule of the policy.
const CodeRule = "argument_refused"

// Bind sends the arguments as it has parsed them, so that the server reads what the rules did.
func (r *relay) Bind(arguments json.RawMessage) (key string, send json.RawMessage, err error) {
	tool, err := r.lastServed()
	if err != nil {
		return "", nil, err
	}
	parsed, _ := conf.FromJSON(arguments)
	values := asObject(parsed)
	if tool.key != "" {
		if values[tool.key] == nil || strings.TrimSpace(conf.AsText(values[tool.key])) == "" {
			return "", nil, invalid("%s is required: new for each intended write, and the same on every retry of it", tool.key)
		}
		key = conf.AsText(values[tool.key])
		if _, own := tool.properties[tool.key]; !own {
			delete(values, tool.key)
		}
	}
	if err := r.check(tool, values); err != nil {
		return "", nil, err
	}
	return key, conf.ToJSON(values), nil
}

// lastServed asks the server only about a tool that it does not have.
func (r *relay) lastServed() (*servedTool, error) {
	if served := r.gateway.served.Load(); served != nil && served.tools[r.name] != nil {
		return served.tools[r.name], nil
	}
	maxAge := listLife
	if r.terms.Tier != guard.ReadOnly {
		maxAge = 0
	}
	_, tool, err := r.connect(context.Background(), maxAge)
	return tool, err
}

func (r *relay) check(tool *servedTool, values object) error {
	if len(r.terms.Args) == 0 && len(r.terms.templates()) == 0 {
		return nil
	}
	// The server might take an unlisted name, such as Path, for the one that a rule or a shows is about.
	for name := range values {
		if _, listed := tool.properties[name]; !listed {
			return invalid("%s has no argument %q", r.name, conf.Shorten(name, 100))
		}
	}
	if err := tool.checkTypes(values); err != nil {
		return invalid("%s", conf.Shorten(strings.TrimPrefix(err.Error(), "validating root: "), 400))
	}
	for _, rule := range r.terms.Args {
		value, given := values[rule.Name]
		if !given {
			value = match.Missing{}
		}
		if err := oneSpelling(value); err != nil {
			return err
		}
		matcher, err := conf.Expand(rule.Value, r.gateway.policy.static)
		if err != nil {
			return err
		}
		if holds, err := matcher.Match(value); !holds || err != nil {
			// The rule is shown as it was written, without the values of its variables.
			return guard.Refuse(CodeRule, "the policy allows %s only if it matches %s", rule.Name, rule.Value)
		}
	}
	return nil
}

// oneSpelling refuses names that differ only in case, which some servers take for one.
func oneSpelling(value any) error {
	items, _ := value.([]any)
	seen := map[string]bool{}
	for name, member := range asObject(value) {
		folded := strings.ToLower(strings.ToUpper(name))
		if seen[folded] {
			return invalid("%q is given twice, in different case", conf.Shorten(folded, 100))
		}
		seen[folded], items = true, append(items, member)
	}
	for _, item := range items {
		if err := oneSpelling(item); err != nil {
			return err
		}
	}
	return nil
}

func invalid(format string, args ...any) error {
	return guard.Refuse(guard.CodeInvalidArguments, format, args...)
}
