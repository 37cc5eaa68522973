package wire_test

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"golang.org/x/text/encoding/unicode"

	"github.com/guardproof/guardproof/target/wire"
)

func names(tools []wire.Tool) string {
	var all []string
	for _, tool := range tools {
		all = append(all, tool.Name)
	}
	return strings.Join(all, " ")
}

func TestPaging(t *testing.T) {
	page := func(name, next string) string {
		return fmt.Sprintf(`{"tools":[{"name":%q}],"nextCursor":%s}`, name, next)
	}
	for name, c := range map[string]struct {
		pages                  map[string]string // by cursor; any other is invalid
		want, failure, warning string
	}{
		"an empty cursor is a cursor": {pages: map[string]string{``: page("a", `""`), `""`: page("b", `null`)}, want: "a b"},
		"an empty page is no end":     {pages: map[string]string{``: `{"tools":[],"nextCursor":"x"}`, `"x"`: page("b", `null`)}, want: "b"},
		"empty cursor starts again":   {pages: map[string]string{``: page("a", `""`), `""`: page("a", `""`)}, want: "a", warning: "empty nextCursor"},
		"empty cursor is invalid":     {pages: map[string]string{``: page("a", `""`)}, want: "a", warning: "empty nextCursor"},
		"a cycle":                     {pages: map[string]string{``: page("a", `"x"`), `"x"`: page("b", `"y"`), `"y"`: page("c", `"x"`)}, failure: "the pages never end"},
		"a later page fails":          {pages: map[string]string{``: page("a", `"x"`)}, failure: "bad cursor"},
		"no list":                     {pages: map[string]string{``: `{}`}, failure: `no list named "tools"`},
		"a null list":                 {pages: map[string]string{``: `{"tools":null}`}},
		"a null tool":                 {pages: map[string]string{``: `{"tools":[null,{"name":"a","description":7,"annotations":[]}]}`}, want: "a", warning: "no name"},
		"two tools with one name":     {pages: map[string]string{``: `{"tools":[{"name":"a"},{"name":"a","title":"other"}]}`}, want: "a a", warning: "more than once"},
		"a bad x-mcp-header":          {pages: map[string]string{``: `{"tools":[{"name":"a","inputSchema":{"properties":{"p":{"x-mcp-header":"a b"}}}}]}`}, want: "a", warning: "cannot be sent"},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			client, server := overPipes(t, wire.Options{Protocol: legacy}, script{"tools/list": func(s *pipeServer, m incoming) {
				if result, ok := c.pages[string(m.Params.Cursor)]; ok {
					s.say(m.result(result))
				} else {
					s.say(m.failure(-32602, "bad cursor"))
				}
			}})
			tools, err := client.ListTools(limited(t))
			g.Expect(names(tools)).To(Equal(c.want))
			if c.failure != "" {
				g.Expect(err).To(MatchError(ContainSubstring(c.failure)))
				return
			}
			g.Expect(err).NotTo(HaveOccurred())
			if c.warning == "" {
				g.Expect(server.warnings.all()).To(BeEmpty())
			} else {
				g.Expect(server.warnings.all()).To(ConsistOf(ContainSubstring(c.warning)))
			}
		})
	}
}

func TestListLimits(t *testing.T) {
	g := NewWithT(t)
	list := func(pages, pageBytes int) ([]wire.Tool, error) {
		served := 0
		client, _ := overPipes(t, wire.Options{Protocol: legacy}, script{"tools/list": func(s *pipeServer, m incoming) {
			served++
			page := fmt.Sprintf(`"tools":[{"name":"t%d"}]}`, served)
			if served < pages {
				page = fmt.Sprintf(`"nextCursor":"%d",`, served) + page
			}
			s.say(m.result("{" + strings.Repeat(" ", pageBytes-len(page)-1) + page))
		}})
		return client.ListTools(limited(t))
	}
	g.Expect(list(wire.MaxPages, 100)).To(HaveLen(wire.MaxPages))
	_, err := list(wire.MaxPages+1, 100)
	g.Expect(err).To(MatchError(ContainSubstring("more than the limit of 1000")))

	g.Expect(list(2, wire.MaxMessageBytes/2)).To(HaveLen(2))
	_, err = list(2, wire.MaxMessageBytes/2+1)
	g.Expect(err).To(MatchError(wire.ErrTooLarge))
}

func TestAMissingListIsEmptyOnlyWhereNoToolsWereDeclared(t *testing.T) {
	g := NewWithT(t)
	lines := script{"tools/list": func(s *pipeServer, m incoming) { s.say(m.failure(-32601, "Method not found")) }}
	client, _ := overPipes(t, wire.Options{}, lines)
	_, err := client.ListTools(limited(t))
	g.Expect(err).To(MatchError(ContainSubstring("Method not found")))

	client, _ = overPipes(t, wire.Options{}, script{
		"tools/list": lines["tools/list"],
		"initialize": answer(`{"protocolVersion":"2025-11-25","capabilities":{}}`),
	})
	g.Expect(client.ListTools(limited(t))).To(BeEmpty())
}

func TestParseTools(t *testing.T) {
	g := NewWithT(t)
	const entry = `{"name":"é","description":"d","inputSchema":{"maximum":9007199254740993},` +
		`"annotations":{"title":"T","readOnlyHint":false,"destructiveHint":"false","idempotentHint":true}}`
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("[" + entry + "]\r\n")
	g.Expect(err).NotTo(HaveOccurred())
	for _, saved := range []string{
		" [" + entry + "]",
		"\ufeff{\r\n\"tools\":[" + entry + `],"nextCursor":null}`,
		`{"jsonrpc":"2.0","id":1,"result":{"tools":[` + entry + `]}}`,
		utf16,
	} {
		g.Expect(wire.ParseTools([]byte(saved))).To(Equal([]wire.Tool{{
			Name: "é", Title: "T", Description: "d", InputSchema: []byte(`{"maximum":9007199254740993}`), Raw: []byte(entry),
			Annotations: wire.Annotations{ReadOnly: new(false), Idempotent: new(true)},
		}}))
	}
	for saved, want := range map[string]string{
		``:                              "line 1, column 1",
		"{\n  \"tools\": [,]}":          "line 2, column 13",
		`{"tools":[],"nextCursor":"2"}`: "one page of a longer",
		`{"result":{"tools":[],"nextCursor":""}}`: "one page of a longer",
		`{"error":{"code":1,"message":"no"}}`:     "this is an error",
		`{"prompts":[]}`:                          `no list named "tools"`,
		`7`:                                       `no list named "tools"`,
		`[{"name":"a"},{"title":"b"}]`:            "tool 2 has no name",
	} {
		_, err := wire.ParseTools([]byte(saved))
		g.Expect(err).To(MatchError(ContainSubstring(want)), saved)
	}
}
