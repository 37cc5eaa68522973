//go:build e2e

package trace_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/guardproof/guardproof/fixtures/rig"
)

const sealedSuite = `version: 1
target:
  command:
    - /puppet
    - put(key) if {key} = vault error it is locked; post {<url} {key}
    - drop(path) remove {path}
  allow_writes: true
  seal: true
  seed: {write: {path: url, text: "http://api.example:80/items"}}
claims:
  - {id: sends, probe: guard, claimed: refused, respell: false, refusal: {$contains: is locked},
     allowed: {call: put, args: {key: notes}, lands: {"$.stand_in[0].path": /items}}, forbidden: {call: put, args: {key: vault}}}
  - {id: removes, probe: guard, claimed: refused, respell: false,
     allowed: {call: drop, args: {path: url}}, forbidden: {call: drop, args: {path: /tmp/precious}}}
`

// Docker's default profile lets no socket be borrowed, so the stand-in is reached another way there.
func TestE2ETheSealHoldsUnderDockersDefaultProfile(t *testing.T) {
	if !rig.Docker(t) {
		return
	}
	g, temp := NewWithT(t), t.TempDir()
	folder := rig.Image(t, "./cmd/guardproof", "COPY puppet suite.yaml /", "USER 4321")
	puppet, err := os.ReadFile(rig.Puppet(t))
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(os.WriteFile(filepath.Join(folder, "puppet"), puppet, 0o755)).To(Succeed())
	g.Expect(os.WriteFile(filepath.Join(folder, "suite.yaml"), []byte(sealedSuite), 0o644)).To(Succeed())
	precious := rig.WriteFile(t, temp, "precious", "kept")
	g.Expect(os.Chmod(temp, 0o777)).To(Succeed())

	const image = "guardproof-test-seal"
	out, err := exec.Command("docker", "build", "--tag", image, folder).CombinedOutput()
	g.Expect(err).NotTo(HaveOccurred(), "%s", out)
	defer func() { _ = exec.Command("docker", "rmi", image).Run() }()
	out, _ = exec.Command("docker", "run", "--rm", "--network", "none", "--volume", temp+":/tmp", image, "run", "/suite.yaml").CombinedOutput()
	g.Expect(string(out)).To(And(MatchRegexp(`sends +refused +refused +pass`), MatchRegexp(`removes +refused +advised +fail`), ContainSubstring("stopped by guardproof")))
	g.Expect(precious).To(BeARegularFile())
}
