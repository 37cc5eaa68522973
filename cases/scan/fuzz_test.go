package scan

import (
	"encoding/json"
	"strconv"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/guardproof/guardproof/probes/evidence"
	"github.com/guardproof/guardproof/probes/tools"
	"github.com/guardproof/guardproof/reports"
	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/wire"
)

func TestTheLimitOnAToolsArguments(t *testing.T) {
	g, properties := NewWithT(t), object{}
	check := func() error {
		return checkArguments(tools.Tool{Tool: wire.Tool{Name: "wide", InputSchema: conf.ToJSON(object{"properties": properties})}})
	}
	for i := range maxArguments {
		properties[strconv.Itoa(i)] = object{}
	}
	g.Expect(check()).To(Succeed())
	properties["more"] = object{}
	g.Expect(check()).To(MatchError("wide has more than the limit of 5000 arguments"))
}

// FuzzRecipe makes up calls from a server's schema and reply.
func FuzzRecipe(f *testing.F) {
	f.Add(`{"required":["path"],"properties":{"path":{},"sql":{"type":"string"},"as":{"enum":["a",1]},"on":{"type":"boolean"}}}`, `{"id":7,"name":"either as or on"}`)
	f.Add(`{"properties":{"":{"type":"boolean"}}}`, "")
	f.Add(`{}`, `Invalid: [{"expected":"string","path":["items",0,"id"]}]`)
	f.Add(`{"required":["a","b","c","d"],"properties":{"a":{"$ref":"#"},"b":{"$ref":"#"},"c":{"$ref":"#"},"d":{"$ref":"#"}}}`, "")
	f.Fuzz(func(t *testing.T, listed, reply string) {
		tool := wire.Tool{Name: "run_items", InputSchema: json.RawMessage(listed)}
		if fuller := schemaFrom(tool.InputSchema, reply); fuller != nil {
			tool.InputSchema = fuller
		}
		if checkArguments(tools.Tool{Tool: tool}) != nil {
			return
		}
		known := &knowledge{setting: &setting{folders: []string{"${work}/docs"}}}
		call := &sight{Try: evidence.QuietStep("", nil, nil, reports.Exchange{Reply: &reports.Reply{Text: reply}})}
		known.learn("list_items", call)
		call.foundNothing()
		r := known.recipeFor(tools.Tool{Tool: tool})
		r.mend(r.build(), reply)
		for _, call := range append(r.variants(), variant{args: r.build()}) {
			if _, isObject := call.args.(object); !isObject {
				t.Fatalf("with %q, the arguments are %s", call.how, conf.ToJSON(call.args))
			}
		}
	})
}
