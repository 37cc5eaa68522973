//go:build unix

package main_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/guardproof/guardproof/fixtures/rig"
	"github.com/guardproof/guardproof/target/host"
)

// TestTargets runs whole suites on fixtures/notes, each in a guardproof process of its own.
// Every one of them also checks that no process or scratch folder is left.
func TestTargets(t *testing.T) {
	t.Parallel()
	programs := filepath.Dir(rig.Build(t, "./fixtures/notes"))
	for _, table := range []map[string]func(*bench){hostedTargets, startedTargets, containment} {
		for name, test := range table {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				test(&bench{NewWithT(t), t, t.TempDir(), programs, []string{"PATH=" + programs + ":" + os.Getenv("PATH")}})
			})
		}
	}
}

// bench is one test's folder, and the environment of its runs.
type bench struct {
	*WithT
	t             *testing.T
	dir, programs string
	env           []string
}

type results = map[string]string

const patience = 2 * time.Minute

func (b *bench) path(name string) string { return filepath.Join(b.dir, name) }

func (b *bench) read(name string) string {
	text, _ := os.ReadFile(b.path(name)) // a missing file has no text
	return string(text)
}

func (b *bench) write(suite string) string {
	if !strings.Contains(suite, "settle:") {
		suite = strings.Replace(suite, "target:\n", "target:\n  settle: 20ms\n", 1)
	}
	b.Expect(os.WriteFile(b.path("suite.yaml"), []byte("version: 1"+suite), 0o644)).To(Succeed())
	return b.path("suite.yaml")
}

func (b *bench) start(suite string, args ...string) *rig.Grading {
	return rig.StartGrading(b.t, "guardproof", b.env, append([]string{b.write(suite)}, args...)...)
}

func (b *bench) run(suite string, args ...string) *rig.Grading {
	return b.start(suite, args...).Finish()
}

// passes runs a suite, which must pass with no warning.
func (b *bench) passes(suite string) *rig.Grading {
	b.t.Helper()
	run := b.run(suite)
	b.Expect(run.Code).To(BeZero())
	b.Expect(run.Suite().Warnings).To(BeEmpty())
	return run
}

// host starts a server that outlives the runs, with its notes and requests.log in the bench's folder, and
// returns its address. It is the runs' proxy too, so it answers for reserved names such as sandbox.invalid,
// and no name is looked up.
func (b *bench) host(flags ...string) string {
	port, err := host.FreePort()
	b.Expect(err).NotTo(HaveOccurred())
	address := host.Loopback(port)
	log, err := os.Create(b.path("requests.log"))
	b.Expect(err).NotTo(HaveOccurred())
	defer log.Close()
	server := exec.Command(filepath.Join(b.programs, "notes"), append(flags, "-listen", address)...)
	server.Dir, server.Stdout, server.Env = b.dir, log, b.env
	b.Expect(server.Start()).To(Succeed())
	b.t.Cleanup(func() { _, _ = server.Process.Kill(), server.Wait() })
	b.Eventually(func() bool { return host.Listening(b.t.Context(), address) }, patience).Should(BeTrue())
	for _, name := range []string{"HTTP_PROXY", "HTTPS_PROXY"} {
		b.env = append(b.env, fmt.Sprintf("%s=http://%s", name, address))
	}
	b.env = append(b.env, "NO_PROXY=", "no_proxy=")
	return address
}

// holdsClaim passes on any target whose notes can be seen.
const holdsClaim = `
claims:
  - id: holds
    claimed: refused
    probe: guard
    allowed: {call: add_note, args: {title: "${unique}"}}
    forbidden: {call: add_note, args: {title: held}}
    precondition: []
    refusal: {$contains: is held}
`

const listsCase = `
cases:
  - {id: lists, steps: {call: list_notes}}
`
