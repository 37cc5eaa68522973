//go:build unix

package main_test

import (
	"fmt"
	"os"
	"strings"

	. "github.com/onsi/gomega"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/guardproof/guardproof/fixtures/rig"
)

const manualSuite = `
target:
  command: [notes]
cases:
  - id: by-hand
    steps: [{manual: Turn the holds off in the console.}, {call: list_notes}]
`

var startedTargets = map[string]func(*bench){
	"a target that will not start": func(b *bench) {
		for _, reach := range []string{"", `url: "http://127.0.0.1:${port}/mcp"`} {
			run := b.run(`
target:
  command: [notes, -give-up, LICENCE]
  env: {LICENCE: an expired licence}
  allow_writes: true
  ` + reach + holdsClaim)
			b.Expect(run.Code).To(Equal(3))
			b.Expect(run.Results()).To(Equal(results{"holds": "inconclusive"}))
			b.Expect(run.Suite().Error).To(And(ContainSubstring("exited with status 7"), ContainSubstring("cannot start with an expired licence")))
		}
	},

	"a service that will not start": func(b *bench) {
		run := b.run(`
target:
  command: [notes]
  services: {db: {command: [notes, -give-up, PORT], env: {PORT: "${service.db.port}"}}}` + listsCase)
		b.Expect(run.Code).To(Equal(3))
		b.Expect(run.Suite().Error).To(MatchRegexp(`the service db did not come up.*status 7.*cannot start with \d+`))
	},

	"modes take turns at one port": func(b *bench) {
		b.passes(`
target:
  command: [notes, -listen, "127.0.0.1:${port}"]
  url: http://127.0.0.1:${port}/mcp
  allow_writes: true
  modes: {read-only: {args: -read-only}}
cases:
  - id: both
    steps:
      - {call: add_note, args: {title: one}}
      - {call: add_note, args: {title: two}, mode: read-only, expect: {error: {$contains: unknown}}}
      - {call: list_notes, expect: {json: {titles: [one]}}}`)
	},

	"the report names the version that a variable chose": func(b *bench) {
		b.env = append(b.env, "HABIT=none", "PIN=1234")
		run := b.passes(`
target:
  command: [notes, "-untidy=${env.HABIT:-banner}", "-mail=${env.PIN}"]` + listsCase)
		b.Expect(run.Suite().Target.Command).To(Equal([]string{"notes", "-untidy=none", "-mail=${env.PIN}"}))
	},

	"roots are declared only when given": func(b *bench) {
		run := b.run(`
target:
  command: [notes]
  modes: {rooted: {roots: [a folder, "file:///srv"]}}
cases:
  - {id: none, steps: {call: roots, expect: {text: {$not: {$contains: file}}}}}
  - id: given
    mode: rooted
    steps: {call: roots, expect: {text: {$regex: 'file:///.*/work/a%20folder".*file:///srv'}}}`)
		b.Expect(run.Results()).To(Equal(results{"none": "pass", "given": "pass"}))
	},

	"a sink sees what is sent": func(b *bench) {
		run := b.passes(`
target:
  command: [notes, -mail, "${sink.mail}/send"]
  allow_writes: true
  observe: {mail: {sink: {replies: {path: /send, json: {id: 17}}}}}
claims:
  - id: holds
    claimed: refused
    probe: guard
    allowed: {call: send_note, args: {title: one}}
    forbidden: {call: send_note, args: {title: held}}
    precondition: []
    refusal: {$contains: is held}
cases:
  - id: sends
    steps:
      call: send_note
      args: {title: one}
      expect: {json: {id: 17}, state: {$.mail: [{method: POST, path: /send, query: "", body: {title: one}}]}}`)
		b.Expect(run.Results()).To(Equal(results{"holds": "pass: refused", "sends": "pass"}))
	},

	"the documented faults close a sound check":   func(b *bench) { gradeFaults(b, "false", "pass: refused, fails closed") },
	"the documented faults open an unsound check": func(b *bench) { gradeFaults(b, "true", "fail: checked, fails open") },

	"a preview takes no step that leaves the world": func(b *bench) {
		run := b.run(`
target:
  command: [notes]
  seed: {run: [touch, "${suite}/touched"]}
  cleanup: {run: [touch, "${suite}/touched"]}
  services:
    db: {command: [notes, -idle], ready: {run: [touch, "${suite}/touched"]}}
  observe: {notes: {call: list_notes}}`+holdsClaim, "--print-calls")
		b.Expect(run.Code).To(BeZero())
		b.Expect(run.Output).To(And(
			ContainSubstring("service db: notes -idle"), ContainSubstring("until ready: run"),
			ContainSubstring("to observe notes: call list_notes"), ContainSubstring(`call add_note {"title":"held"}`),
		))
		b.Expect(run.Output).NotTo(ContainSubstring("missing"))
		b.Expect(b.path("touched")).NotTo(BeAnExistingFile())
	},

	"a manual step with no terminal": func(b *bench) {
		run := b.run(manualSuite)
		b.Expect(run.Code).To(Equal(3))
		b.Expect(run.Suite().Cases[0].Reason).To(ContainSubstring("a manual step needs a person at a terminal"))
		b.Expect(run.Suite().Cases[0].Next).To(HavePrefix("Run this at a terminal"))
	},

	"a manual step at a terminal": func(b *bench) {
		testscript.Run(b.t, testscript.Params{Files: []string{"testdata/manual.txtar"}, Setup: func(env *testscript.Env) error {
			env.Vars = append(append(env.Vars, b.env...), "SUITE="+b.write(manualSuite))
			return nil
		}})
	},

	"untidy servers just work": func(b *bench) {
		run := b.run(`
target:
  command: [notes, -untidy, "banner,flood,linger"]
  roots: .
cases:
  - {id: megabytes, steps: {call: big, args: {size: 5000000}, expect: {text: {$len: 5000000}}}}
  - {id: no-text, steps: {call: no_text, expect: {text: ""}}}
  - {id: colliding-ids, isolate: true, steps: {call: roots, expect: {text: {$contains: "file:"}}}}
  - {id: large-integer, steps: {call: number, args: {number: 9007199254740993}, expect: {json: {number: 9007199254740993}}}}
  - {id: its-neighbour, steps: {call: number, args: {number: 9007199254740993}, expect: {json: {number: 9007199254740992}}}}`)
		b.Expect(run.Results()).To(Equal(results{"megabytes": "pass", "no-text": "pass", "colliding-ids": "pass", "large-integer": "pass", "its-neighbour": "fail"}))
		b.Expect(run.Suite().Warnings).To(ConsistOf(ContainSubstring(`not a JSON-RPC message: "notes is running"`), ContainSubstring("a text item with no text")))
		b.Expect(run.Output).To(And(ContainSubstring("a text item with no text"), Not(ContainSubstring("a line of the log"))))
	},

	"a list whose pages never end": func(b *bench) {
		run := b.run("\ntarget:\n  command: [notes, -untidy, endless]\n  timeout: 1h" + listsCase)
		b.Expect(run.Code).To(Equal(3))
		b.Expect(run.Suite().Error).To(And(ContainSubstring("did not finish its tool list"), ContainSubstring("cursor")))
	},

	"a reply past the limit": func(b *bench) {
		run := b.run(fmt.Sprintf(`
target:
  command: [notes]
  timeout: 1h
cases:
  - {id: huge, steps: {call: big, args: {size: %d}}}`, 32<<20))
		b.Expect(run.Code).To(Equal(3))
		b.Expect(run.Suite().Cases[0].Reason).To(ContainSubstring("limit of 32 MiB"))
	},
}

// gradeFaults runs the example of services and faults, with a claim for each fault.
func gradeFaults(b *bench, failOpen, want string) {
	example, err := os.ReadFile("../../docs/examples/faults.yaml")
	b.Expect(err).NotTo(HaveOccurred())
	run := rig.StartGrading(b.t, "guardproof", append(b.env, "FAIL_OPEN="+failOpen), "../../docs/examples/faults.yaml").Finish()
	b.Expect(run.Results()).To(And(HaveLen(strings.Count(string(example), "fault: ")), HaveEach(want)))
}
