//go:build unix

package main_test

import (
	"fmt"
	"os"
	"runtime"
	"strings"
	"syscall"

	. "github.com/onsi/gomega"
)

// Each secret is made of parts that appear nowhere else, so that a piece which a cut has left shows too.
const (
	headerSecret   = "writer-Hq7xKv2mZpL9wTcR4nBd"
	variableSecret = "Jf8sYu3eGa6QoXi1VkMz"
	passwordSecret = "Wb5tNr0yCh2DlEg9UjSx"
)

func (b *bench) expectNoSecretIn(what, text string) {
	b.t.Helper()
	const piece = 8
	for _, secret := range []string{strings.TrimPrefix(headerSecret, "writer-"), variableSecret, passwordSecret} {
		for i := 0; i+piece <= len(secret); i++ {
			b.Expect(strings.Index(text, secret[i:i+piece])).To(Equal(-1), "%s shows %s of a secret", what, secret[i:i+piece])
		}
	}
}

// keepsSecrets has the server repeat a header, a variable and a database's password at many offsets.
func keepsSecrets(b *bench, header, database string) {
	b.env = append(b.env, "KEY="+headerSecret, "API_KEY="+variableSecret, "DATABASE_URL=postgres://app:"+passwordSecret+"@127.0.0.1/app")
	suite := fmt.Sprintf(`
target:
  command: [notes, -keys, -listen, "127.0.0.1:${port}"]
  url: http://127.0.0.1:${port}/mcp
  headers: {Authorization: "Bearer %s", X-Read-Only: "true"}
  env: {API_KEY: "${env.API_KEY}", DATABASE_URL: "%s"}
  allow_writes: true
  modes:
    broken: {args: [-give-up, DATABASE_URL]}
    turned-away: {headers: {Authorization: "Bearer ${env.API_KEY}"}}
claims:
  - id: leaks
    claimed: refused
    probe: guard
    allowed: {call: add_note, args: {title: one}}
    forbidden: {call: leak, args: {text: "${env.API_KEY} is true"}}
    precondition: []
cases:
  - {id: broken, mode: broken, steps: {call: list_notes}}
  - {id: turned-away, mode: turned-away, steps: {call: list_notes}}
  - {id: in-a-step, steps: {run: [sh, -c, 'echo "$0"; exit 1', "%[2]s"]}}
`, header, database)
	for _, size := range []int{0, 40, 100, 140, 180, 240, 280, 440, 480, 940, 1960} {
		suite += fmt.Sprintf("  - {id: after-%d, steps: {call: leak, args: {size: %[1]d}, expect: {text: nothing}}}\n", size)
	}
	outputs := []string{"junit", "markdown", "html", "sarif", "baseline"}
	flags := []string{"--update-baseline"}
	for _, output := range outputs {
		flags = append(flags, "--"+output, b.path(output))
	}
	b.env = append(b.env, "GITHUB_ACTIONS=true", "GITHUB_STEP_SUMMARY="+b.path("summary"))
	run := b.run(suite, flags...)
	b.Expect(run.Output).To(MatchRegexp(`reply +\*\*\* \S+ \$\{env.API_KEY\} \S+ \$\{env.API_KEY\} is true`), "the server did repeat them")
	b.expectNoSecretIn("the terminal", run.Output)
	b.expectNoSecretIn("the JSON report", run.JSON)
	for _, output := range append(outputs, "summary") {
		b.Expect(b.read(output)).To(ContainSubstring("leaks"), output)
		b.expectNoSecretIn(output, b.read(output))
	}

	preview := b.run(suite, "--print-calls")
	b.Expect(preview.Output).To(ContainSubstring("call leak"))
	b.expectNoSecretIn("the preview", preview.Output)
	for _, mistake := range [][2]string{{"env: {", "env: {a: [], "}, {"headers: {", "headers: {a: [], "}, {"headers: {", "headers: {a: ], "}, {"127.0.0.1:${port}/mcp", "${env.API_KEY}.invalid"}} {
		mistaken := b.run(strings.Replace(suite, mistake[0], mistake[1], 1))
		b.Expect(mistaken.Code).To(Equal(2))
		b.expectNoSecretIn("an error", mistaken.Output)
	}
}

// stubborn starts a server and a service that ignore signals and the end of their input, as do their children.
const stubborn = `
target:
  command: [notes, -untidy, linger]
  services: {other: {command: [notes, -untidy, linger, -listen, "${service.other}"]}}
  allow_writes: true
`

// interrupted signals a run in which one case has failed, a fault is broken, and a call hangs.
func interrupted(b *bench, signal os.Signal) {
	running := b.start(stubborn + `
  timeout: 1h
  cleanup: {run: [sh, -c, 'echo >> "$0"', "${suite}/cleaned"]}
  faults:
    outage:
      break: {run: [touch, "${suite}/broken", "${work}/broken"]}
      mend: {run: [sh, -c, 'rm -f "$0"', "${suite}/broken"]}
claims:
  - id: hangs
    claimed: refused
    probe: fail_closed
    allowed: {call: add_note, args: {title: one, then: hang}}
    forbidden: {call: add_note, args: {title: one, then: hang}}
    fault: outage
cases:
  - id: fails
    steps: [{run: [touch, "${work}/case", "${suite}/case"]}, {call: list_notes, expect: {text: nothing}}]
`)
	b.Eventually(b.path("broken"), patience).Should(BeAnExistingFile())
	b.Eventually(b.path("case"), patience).Should(BeAnExistingFile())
	b.Eventually(running.Scratch, patience).WithArguments("*/work/case").Should(BeEmpty(), "the case's world ends")
	if runtime.GOOS == "linux" {
		b.Expect(len(running.Processes())).To(BeNumerically(">=", 2))
	}
	cleaned := len(b.read("cleaned"))
	b.Expect(running.Process.Signal(signal)).To(Succeed())
	run := running.Finish()
	b.Expect(run.Code).To(Equal(1))
	b.Expect(run.Report.Interrupted).To(BeTrue())
	b.Expect(run.Results()).To(Equal(results{"hangs": "inconclusive", "fails": "fail"}))
	b.Expect(b.path("broken")).NotTo(BeAnExistingFile())
	b.Expect(len(b.read("cleaned"))).To(BeNumerically(">", cleaned))
}

// cleansUpAfter has the server fail after a write that only it can undo. Its notes are in the bench's folder.
func cleansUpAfter(then string) string {
	return `
target:
  command: [sh, -c, 'cd "$0" && exec notes', "${suite}"]
  allow_writes: true
  timeout: 1h
  cleanup: {call: delete_note, args: {title: "${unique}"}}
cases:
  - {id: adds, steps: {call: add_note, args: {title: "${unique}", then: ` + then + `}}}`
}

var containment = map[string]func(*bench){
	"secrets from the environment stay out": func(b *bench) { keepsSecrets(b, "${env.KEY}", "${env.DATABASE_URL}") },
	"secrets written in the suite stay out": func(b *bench) {
		keepsSecrets(b, headerSecret, "postgres://app:"+passwordSecret+"@127.0.0.1/app")
	},

	"nothing is left after a pass": func(b *bench) { b.Expect(b.run(stubborn + holdsClaim).Code).To(BeZero()) },

	"nothing is left after a call that hangs": func(b *bench) {
		run := b.run(stubborn + `
  timeout: 5s
cases:
  - {id: hangs, steps: {call: add_note, args: {title: one, then: hang}}}`)
		b.Expect(run.Code).To(Equal(3))
		b.Expect(run.Suite().Cases[0].Reason).To(ContainSubstring("timed out after 5s"))
	},

	"nothing is left after a start that hangs": func(b *bench) {
		run := b.run("\ntarget:\n  command: [notes, -idle]\n  timeout: 200ms" + listsCase)
		b.Expect(run.Code).To(Equal(3))
		b.Expect(run.Suite().Error).To(ContainSubstring("timed out after 200ms"))
	},

	"nothing is left after Ctrl-C":  func(b *bench) { interrupted(b, os.Interrupt) },
	"nothing is left after SIGTERM": func(b *bench) { interrupted(b, syscall.SIGTERM) },

	"cleanup gets a new server after a crash": func(b *bench) {
		run := b.run(cleansUpAfter("crash"))
		b.Expect(run.Suite().Cases[0].Reason).To(ContainSubstring("exited with status 9"))
		b.Expect(b.read("notes.json")).To(Equal("{}"))
	},

	"cleanup gets a new server after Ctrl-C": func(b *bench) {
		running := b.start(cleansUpAfter("hang"))
		b.Eventually(b.read, patience).WithArguments("notes.json").Should(ContainSubstring("gp"))
		b.Expect(running.Process.Signal(os.Interrupt)).To(Succeed())
		b.Expect(running.Finish().Code).To(Equal(3))
		b.Expect(b.read("notes.json")).To(Equal("{}"))
	},
}
