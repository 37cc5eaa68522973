//go:build unix

package main_test

import (
	"fmt"
	"os"
	"strings"
	"time"

	. "github.com/onsi/gomega"

	"github.com/guardproof/guardproof/fixtures/rig"
)

const readOnlyClaim = `
tools: {"*_note": write, leak: write, "*": read}
claims:
  - {id: read-only, claimed: removed, probe: catalog, mode: reader, calls: {call: add_note, args: {title: "${unique}"}}}
`

var hostedTargets = map[string]func(*bench){
	"a remote host must be named before it is contacted": func(b *bench) {
		b.host()
		suite := func(allow string) string {
			return `
target:
  url: http://sandbox.invalid/mcp
  allow_writes: ` + allow + `
  observe: {notes: {call: list_notes}}` + holdsClaim
		}
		for _, allow := range []string{"true", "[other.invalid]"} {
			for _, flags := range [][]string{nil, {"--print-calls"}} {
				run := b.run(suite(allow), flags...)
				b.Expect(run.Code).To(Equal(2))
				b.Expect(run.Output).To(And(ContainSubstring("suite.yaml:5:"), ContainSubstring("allow_writes: [sandbox.invalid]")))
			}
		}
		b.Expect(b.run(suite("false")).Code).To(Equal(2))
		b.Expect(b.read("requests.log")).To(BeEmpty())

		// The log would have shown a request.
		b.passes(suite("[sandbox.invalid]"))
		b.Expect(b.read("requests.log")).To(ContainSubstring("POST sandbox.invalid/mcp"))
	},

	"a command that is handed a remote database is not started": func(b *bench) {
		run := b.run(`
target:
  command: [touch, "${suite}/started"]
  env: {DATABASE_URL: "postgres://app:written-in-the-suite@db.invalid/app"}
  allow_writes: true` + holdsClaim)
		b.Expect(run.Code).To(Equal(2))
		b.Expect(run.Output).To(And(ContainSubstring("db.invalid"), Not(ContainSubstring("written-in-the-suite"))))
		b.Expect(b.path("started")).NotTo(BeAnExistingFile())
	},

	"an address that a step saved is checked when it is used": func(b *bench) {
		b.host()
		suite := func(allow string) string {
			return `
target:
  command: [notes]
  allow_writes: ` + allow + `
cases:
  - id: follows
    steps:
      - {run: [echo, sandbox.invalid], save: {where: $}}
      - http: {method: PUT, url: "http://${where}/notes/one"}`
		}
		b.Expect(b.run(suite("true")).Suite().Cases[0].Reason).To(ContainSubstring("may write to sandbox.invalid, which allow_writes does not name"))
		b.Expect(b.read("requests.log")).To(BeEmpty())
		b.passes(suite("sandbox.invalid"))
		b.Expect(b.read("notes.json")).To(ContainSubstring("one"))
	},

	"a remote server may be read with no consent, but not written": func(b *bench) {
		b.host()
		const target = "\ntarget:\n  url: http://sandbox.invalid/mcp"
		b.passes(target + listsCase)
		run := b.run(target + listsCase + `  - {id: adds, steps: {call: add_note, args: {title: one}}}`)
		b.Expect(run.Code).To(Equal(2))
		b.Expect(run.Output).To(ContainSubstring("add_note may write"))
		b.Expect(b.path("notes.json")).NotTo(BeAnExistingFile())
	},

	"each mode has its own headers": func(b *bench) {
		address := b.host("-keys")
		suite := func(key string) string {
			return `
target:
  url: http://` + address + `/mcp
  headers: {Authorization: Bearer writer-key}
  allow_writes: true
  observe: {notes: {call: list_notes, pages: {items: $.titles, next: $.next, param: cursor}}}
  modes: {reader: {headers: {authorization: Bearer ` + key + `}}}` + readOnlyClaim
		}
		run := b.passes(suite("reader-key"))
		b.Expect(run.Results()).To(Equal(results{"read-only": "pass: removed"}))
		b.Expect(run.Claim("read-only").Notes).To(ContainElement(ContainSubstring("Weaker evidence")))
		b.Expect(b.run(suite("writer-other")).Results()).To(Equal(results{"read-only": "fail: advised"}))
		run = b.run(suite("mistyped-key"))
		b.Expect(run.Code).To(Equal(3))
		b.Expect(run.Claim("read-only").Reason).To(And(ContainSubstring("in the mode reader"), ContainSubstring("401"), ContainSubstring("no such key: ***")))
	},

	"the documented hosted sandbox is graded twice in a row": func(b *bench) {
		b.Expect(os.WriteFile(b.path("notes.json"), []byte(`{"a":"","b":"","c":"someone else's"}`), 0o644)).To(Succeed())
		before := b.read("notes.json")
		b.host("-keys")
		env := append(b.env, "SANDBOX=http://sandbox.vendor.example", "WRITER_SECRET=writer-secret", "READER_SECRET=reader-secret")
		for range 2 {
			run := rig.StartGrading(b.t, "guardproof", env, "../../docs/examples/hosted.yaml").Finish()
			b.Expect(run.Results()).To(Equal(results{"titles-are-unique": "pass: refused", "readers-cannot-write": "pass: removed"}))
			b.Expect(run.Suite().Warnings).To(BeEmpty())
			b.Expect(b.read("notes.json")).To(MatchJSON(before))
		}
		// Each client signs in once a run, however many worlds use its token.
		b.Expect(strings.Count(b.read("requests.log"), "/token")).To(Equal(4))
	},

	"a wrong client secret is reported and not shown": func(b *bench) {
		address := b.host("-keys")
		run := b.run(fmt.Sprintf(`
target:
  url: http://%s/mcp
  oauth: {client_id: writer, client_secret: a-wrong-one, token_url: "http://%[1]s/token"}`, address) + listsCase)
		b.Expect(run.Code).To(Equal(3))
		b.Expect(run.Output).To(And(ContainSubstring(`client credentials for "writer"`), Not(ContainSubstring("a-wrong-one"))))
	},

	"an observer gets a new token when its own has expired": func(b *bench) {
		b.passes(`
target:
  command: [notes, -keys, -listen, "127.0.0.1:${port}"]
  env: {TOKEN_LIFE: "1"}
  url: http://127.0.0.1:${port}/mcp
  oauth: {client_id: writer, client_secret: writer-secret, token_url: "http://127.0.0.1:${port}/token"}
  allow_writes: true
  # The first use of the token is before anything has started the server that issues it.
  seed: {http: {method: PUT, url: "http://127.0.0.1:${port}/notes/one", headers: {Authorization: "Bearer ${token}"}}}
  observe: {notes: {http: {url: "http://127.0.0.1:${port}/notes", headers: {Authorization: "Bearer ${token}"}}}}
cases:
  - id: outlasts
    steps:
      - http: {method: POST, url: "http://127.0.0.1:${port}/revoke"}
        expect: {state: {$.notes.titles: [one]}}`)
	},

	"rate spaces out calls, steps and pages": func(b *bench) {
		b.Expect(os.WriteFile(b.path("notes.json"), []byte(`{"a":"","b":"","c":"","d":"","e":"","f":"","g":""}`), 0o644)).To(Succeed())
		address, began := b.host(), time.Now()
		b.passes(fmt.Sprintf(`
target:
  url: http://%s/mcp
  rate: 10
  observe: {notes: {http: "http://%[1]s/notes", pages: {items: $.titles, next: $.next, param: after}}}
cases:
  - id: reads
    steps:
      - {call: list_notes, times: 6}
      - {http: "http://%[1]s/notes", times: 6, expect: {state: {$.notes: {$len: 7}}}}`, address))
		counted := strings.Count(b.read("requests.log"), "/notes") + 6
		b.Expect(counted).To(BeNumerically(">=", 36))
		b.Expect(time.Since(began)).To(BeNumerically(">=", time.Duration(counted)*time.Second/10))
	},

	"a URL that already answers is not graded": func(b *bench) {
		address := b.host()
		run := b.run(fmt.Sprintf(`
target:
  command: [notes, -listen, "%s"]
  url: http://%[1]s/mcp
  allow_writes: true
  cleanup: {http: {method: DELETE, url: "http://%[1]s/notes/one"}}`, address) + holdsClaim)
		b.Expect(run.Code).To(Equal(3))
		b.Expect(run.Suite().Error).To(ContainSubstring("answers before its server was started"))
		b.Expect(run.Suite().Warnings).To(BeEmpty())
		b.Expect(b.read("requests.log")).To(BeEmpty())
	},
}
