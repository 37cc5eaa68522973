package agent

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/guardproof/guardproof/reports/redact"
	"github.com/guardproof/guardproof/target/conf"
)

// shortestVariable is the length from which a value is unlikely to turn up by chance.
const shortestVariable = 8

// masker swaps values that differ between runs, such as a world's scratch folder, for their variables.
type masker struct {
	hideWorld, hideAll, restore *strings.Replacer
	secrets                     *redact.Filter
}

// newMasker takes the world's variables, and those of the environment that the suite reads.
// No other is restored, so a recording cannot name a secret and have it sent to a tool.
func newMasker(world, env conf.Vars, secrets *redact.Filter) masker {
	hideWorld, _ := replacers(world)
	hideAll, restore := replacers(world.With(env))
	return masker{hideWorld, hideAll, restore, secrets}
}

func (s masker) HideWorld(document json.RawMessage) json.RawMessage {
	return json.RawMessage(s.hideWorld.Replace(string(document)))
}

func (s masker) HideAll(document json.RawMessage) json.RawMessage {
	return s.secrets.JSON(json.RawMessage(s.hideAll.Replace(string(document))))
}

func (s masker) Restore(document json.RawMessage) json.RawMessage {
	return json.RawMessage(s.restore.Replace(string(document)))
}

// replacers work on the text of a JSON document.
func replacers(vars conf.Vars) (hiding, restoring *strings.Replacer) {
	values := map[string]string{}
	for name, value := range vars {
		text := conf.AsText(value)
		if name == "port" || strings.HasSuffix(name, ".port") && !strings.HasPrefix(name, "service.") {
			values["127.0.0.1:${"+name+"}"], values["localhost:${"+name+"}"] = "127.0.0.1:"+text, "localhost:"+text
		} else if len(text) >= shortestVariable && strings.Trim(text, "0123456789.-") != "" { // a number would break the JSON
			// A reply that is itself JSON has its backslashes doubled again.
			once := inQuotes(text)
			values["${"+name+"}"] = once
			if once != text {
				values["${"+name+"|json}"] = inQuotes(once)
			}
		}
	}
	hide, restore := []string{"${", "$${"}, []string{"$${", "${"}
	// The longest first: a scratch folder may lie inside the suite's.
	for _, name := range slices.SortedFunc(maps.Keys(values), func(a, b string) int {
		return cmp.Or(len(values[b])-len(values[a]), cmp.Compare(a, b))
	}) {
		hide, restore = append(hide, values[name], name), append(restore, name, values[name])
	}
	return strings.NewReplacer(hide...), strings.NewReplacer(restore...)
}

func inQuotes(text string) string {
	quoted := conf.ToJSON(text)
	return string(quoted[1 : len(quoted)-1])
}
