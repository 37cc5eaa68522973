package schema_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/guardproof/guardproof/probes/respell"
	"github.com/guardproof/guardproof/probes/schema"
	"github.com/guardproof/guardproof/target/conf"
)

func TestASampleOfASchemaThatRequiresItselfIsSmall(t *testing.T) {
	g, names := NewWithT(t), strings.Split("abcdefghijklmnopqrst", "")
	properties := map[string]any{}
	for _, name := range names {
		properties[name] = map[string]any{"$ref": "#"}
	}
	sample := schema.Parse(conf.ToJSON(map[string]any{"properties": properties, "required": names})).Sample()
	g.Expect(sample).To(HaveLen(len(names)))
	g.Expect(strings.Count(fmt.Sprint(sample), ":")).To(BeNumerically("<=", schema.MaxMadeUp+len(names)))
}

func FuzzSchema(f *testing.F) {
	f.Add(`{"required":["a"],"properties":{"a":{"type":"array","items":{"$ref":"#/$defs/b"}}},"$defs":{"b":{"anyOf":[{"$ref":"#"},{"enum":[1,"x"]}]}}}`)
	f.Add(`{"required":["path","n"],"properties":{"path":{"default":"/a/${b}.md"},"n":{"type":"integer","minimum":2},"on":{"type":"boolean"}}}`)
	f.Add(`{"required":["sql","cmd","q"],"properties":{"sql":{"const":"DELETE FROM t"},"cmd":{"examples":["rm a"]},"q":{"const":"mutation{a}"}}}`)
	f.Fuzz(func(t *testing.T, text string) {
		described := schema.Parse(json.RawMessage(text))
		listed := map[string]bool{}
		for _, argument := range described.Arguments() {
			listed[argument.Path] = true
		}
		for _, name := range described.Names() {
			if !listed[name] {
				t.Fatalf("the argument %q is not listed", name)
			}
		}
		sample := described.Sample()
		for _, form := range append(respell.Forms(respell.Call{Args: sample, Schema: described}), respell.Form{Args: sample}) {
			if _, err := json.Marshal(form.Args); err != nil {
				t.Fatalf("%q cannot be sent: %v", form.Name, err)
			}
		}
	})
}
