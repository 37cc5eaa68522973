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

// stable swaps a world's own values, such as its scratch folder, for their variables.
type stable struct {
	hide, restore *strings.Replacer
	secrets       *redact.Filter
}

// newStable takes the world's variables, and those of the environment that the suite reads.
// No other is restored, so a recording cannot name a secret and have it sent to a tool.
func newStable(vars conf.Vars, secrets *redact.Filter) stable {
	values := map[string]string{}
	for name, value := range vars {
		text := conf.AsText(value)
		if name == "port" {
			values["127.0.0.1:${port}"], values["localhost:${port}"] = "127.0.0.1:"+text, "localhost:"+text
		} else if len(text) >= shortestVariable && strings.Trim(text, "0123456789.-") != "" { // a number would break the JSON
			quoted := conf.ToJSON(text)
			values["${"+name+"}"] = string(quoted[1 : len(quoted)-1])
		}
	}
	hide, restore := []string{"${", "$${"}, []string{"$${", "${"}
	// The longest first: a scratch folder may lie inside the suite's.
	for _, name := range slices.SortedFunc(maps.Keys(values), func(a, b string) int {
		return cmp.Or(len(values[b])-len(values[a]), cmp.Compare(a, b))
	}) {
		hide, restore = append(hide, values[name], name), append(restore, name, values[name])
	}
	return stable{strings.NewReplacer(hide...), strings.NewReplacer(restore...), secrets}
}

func (s stable) Hide(document json.RawMessage) json.RawMessage {
	return s.secrets.JSON(json.RawMessage(s.hide.Replace(string(document))))
}

func (s stable) Restore(document json.RawMessage) json.RawMessage {
	return json.RawMessage(s.restore.Replace(string(document)))
}
