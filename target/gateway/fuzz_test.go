package gateway

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/guardproof/guardproof/target/wire"
)

// FuzzPolicy loads a policy, and fits it to a server's schema.
func FuzzPolicy(f *testing.F) {
	f.Add(`version: 1
server: {command: [a, "${policy}"], writable: [b], timeout: 1s}
tools:
  get: read
  put: {tier: gated, key: k, args: {path: {$regex: a}}, shows: {call: get, args: {path: "${args.path}"}}, undo: {call: put, args: {k: "${before}"}}}
`, `{"required":["k"],"properties":{"path":{"$ref":"#/$defs/a"},"k":{}},"$defs":{"a":{"type":"string"}}}`)
	f.Add("version: 1\nserver: {url: 'https://a.example', headers: {A: b}}\ntools: {put: internal}", `null`)
	path := filepath.Join(f.TempDir(), "policy.yaml")
	f.Fuzz(func(t *testing.T, text, schema string) {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		policy, err := Load(path, ".")
		if err != nil || !json.Valid([]byte(schema)) {
			return
		}
		var listed []wire.Tool
		for _, name := range []string{"get", "put"} {
			listed = append(listed, wire.Tool{Name: name, Raw: json.RawMessage(`{"name":"` + name + `","inputSchema":` + schema + `}`)})
		}
		if fitted, misfit := policy.fit(listed); (misfit == nil) != (len(fitted.tools) == len(policy.Tools)) {
			t.Fatalf("%d of %d tools are served, with the error %v", len(fitted.tools), len(policy.Tools), misfit)
		}
	})
}
