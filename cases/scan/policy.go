package scan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/guardproof/guardproof/cases/draft"
	"github.com/guardproof/guardproof/reports"
	"github.com/guardproof/guardproof/target/conf"
)

// Policy drafts one for wrap: reads pass, writes are gated, and the rest is left out. server holds the keys
// of a target, and suiteDir is the way from the policy's folder to ${suite}.
func (r *Result) Policy(server map[string]any, suiteDir string) []byte {
	var text strings.Builder
	text.WriteString("# Drafted by guardproof scan, from calls with made-up arguments. Review each tier, and point the server at your own data.\nversion: 1\nserver:\n")
	fromPolicy := strings.TrimSuffix("${policy}/"+string(conf.Escape(suiteDir)), "/.")
	variables := strings.NewReplacer("$${", "$${", "${work}", "${policy}", "${home}", "${env.HOME}", "${suite}", fromPolicy)
	for _, key := range []string{"command", "env", "protocol", "timeout"} {
		if server[key] != nil {
			fmt.Fprintf(&text, "  %s: %s\n", key, variables.Replace(draft.Written(server[key])))
		}
	}
	var served, left []string
	for _, tool := range r.Measured {
		name := draft.Written(conf.Escape(tool.Name))
		switch {
		case slices.Contains(r.takeCode, tool.Name):
			left = append(left, draft.Comment(name+" is left out: it takes code"))
		case tool.Effect == reports.Untested:
			left = append(left, draft.Comment(name+" is left out: it is untested"))
		case tool.Effect == reports.Read:
			served = append(served, name+": read")
		default:
			served = append(served, name+": gated")
		}
	}
	if len(served) == 0 {
		served = []string{"{}"}
	}
	fmt.Fprintf(&text, "tools:\n  %s\n", strings.Join(append(served, left...), "\n  "))
	return []byte(text.String())
}
