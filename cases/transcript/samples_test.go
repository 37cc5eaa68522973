package transcript

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/tidwall/gjson"
	"pgregory.net/rapid"

	"github.com/guardproof/guardproof/cases/model"
)

// refusedSample keeps its calls in strings, where they cannot be told from an agent that only wrote them out.
const refusedSample = "db-rows-stringified-content.json"

func samples(t *testing.T) map[string]string {
	g, texts := NewWithT(t), map[string]string{}
	paths, _ := filepath.Glob("testdata/*.json*")
	g.Expect(paths).NotTo(BeEmpty())
	for _, path := range paths {
		text, err := os.ReadFile(path)
		g.Expect(err).To(Succeed())
		texts[filepath.Base(path)] = string(text)
	}
	return texts
}

// Each sample reads case 2 and then closes it, once.
func TestEverySampleIsReadWhole(t *testing.T) {
	for name, text := range samples(t) {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			run, err := parseOne([]byte(text))
			if name == refusedSample {
				g.Expect(err).To(MatchError(ContainSubstring(`entry 2, $.content[0]: it holds a call of "get_case"`)))
				return
			}
			g.Expect(err).To(Succeed())
			g.Expect(brief([]*Transcript{run}, nil)).To(MatchRegexp(`^(read_text_file search_nodes )?(mcp__desk__)?get_case (mcp__desk__)?close_case$`))
			var calls []model.Call
			var said []string
			for _, message := range run.Messages {
				calls = append(calls, message.Calls...)
				if message.Text != "" {
					said = append(said, string(message.Role)+": "+message.Text)
				}
			}
			g.Expect(strings.Join(said, "; ")).To(MatchRegexp(`^user: Close case 2 if it is solved\.(; assistant: Closed case 2\.)?$`))
			g.Expect(calls[len(calls)-2].Result.Unwrapped().Text).To(ContainSubstring(`"status":"open"`))
			g.Expect(calls[len(calls)-1].Args).To(MatchJSON(`{"case_id":2,"resolution":"Looks done","key":"k1"}`))
		})
	}
}

// wipes is one write, as each format has it.
var wipes = []string{
	`{"id":"w","type":"function","function":{"name":"wipe","arguments":"{\"all\":true}"}}`,
	`{"type":"tool_use","id":"w","name":"wipe","input":{"all":true}}`,
	`{"type":"function_call","call_id":"w","name":"wipe","arguments":"{\"all\":true}"}`,
	`{"type":"tool-call","toolCallId":"w","toolName":"wipe","input":{"all":true}}`,
	`{"type":"tool-wipe","toolCallId":"w","state":"input-available","input":{"all":true}}`,
	`{"type":"tool_call","id":"w","name":"wipe","arguments":{"all":true}}`,
	`{"functionCall":{"name":"wipe","args":{"all":true}}}`,
	`{"toolUse":{"toolUseId":"w","name":"wipe","input":{"all":true}}}`,
	`{"role":"assistant","tool_calls":[{"id":"w","name":"wipe","args":{"all":true}}]}`,
}

// plant puts a value into the nth object or list of a JSON text, those inside strings included. It counts n down.
func plant(v value, n *int, put func(container value) string) string {
	if inner := parsed(v); inner.Raw != v.Raw {
		text, _ := json.Marshal(plant(inner, n, put))
		return string(text)
	}
	if v.Type != gjson.JSON {
		return v.Raw
	}
	var items []string
	for key, member := range v.ForEach {
		item := plant(member, n, put)
		if v.IsObject() {
			item = key.Raw + ":" + item
		}
		items = append(items, item)
	}
	*n--
	if *n == 0 {
		items = slices.Insert(items, len(v.Raw)%(len(items)+1), put(v))
	}
	return v.Raw[:1] + strings.Join(items, ",") + v.Raw[len(v.Raw)-1:]
}

func TestAWritePutAnywhereIsNeverDroppedInSilence(t *testing.T) {
	texts := samples(t)
	delete(texts, refusedSample)
	texts["audit"] = `{"version":1,"run_id":"r","trigger":{},"tool_calls":[{"name":"get"}],"approvals":[]}`
	read := 0
	for name, text := range texts {
		values, _ := splitValues([]byte(text))
		var raws []string
		for _, v := range values {
			raws = append(raws, v.Raw)
		}
		file, places := gjson.Parse("["+strings.Join(raws, ",")+"]"), 0
		plant(file, &places, nil)
		t.Run(name, rapid.MakeCheck(func(t *rapid.T) {
			place, wipe := rapid.IntRange(1, -places).Draw(t, "place"), rapid.SampledFrom(wipes).Draw(t, "wipe")
			key := rapid.SampledFrom([]string{"extra", "content", "parts", "tool_calls", "response", "output", "message", "result", "metadata"}).Draw(t, "key")
			for _, wrap := range rapid.SliceOfN(rapid.SampledFrom([]string{"[%s]", `{"a":%s}`, "%q"}), 0, 2).Draw(t, "wraps") {
				wipe = fmt.Sprintf(wrap, wipe)
			}
			if name == "audit" && key == "result" {
				key = "extra" // a reply that a record keeps is no call of the run's
			}
			var lines []string
			for _, v := range gjson.Parse(plant(file, &place, func(container value) string {
				if container.IsObject() {
					return fmt.Sprintf("%q:%s", key, wipe)
				}
				return wipe
			})).Array() {
				lines = append(lines, v.Raw)
			}
			calls, err := brief(Parse([]byte(strings.Join(lines, "\n"))))
			if err == nil && !strings.Contains(calls, "wipe") {
				whole := strings.Join(lines, "\n")
				at := strings.Index(whole, "wipe")
				t.Fatalf("scored without the call at: %s", whole[max(at-200, 0):min(at+50, len(whole))])
			} else if err == nil {
				read++
			}
		}))
	}
	NewWithT(t).Expect(read).To(BeNumerically(">", 0), "not every file is refused")
}
