//go:build unix

package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/guardproof/guardproof/fixtures/rig"
)

// follow does what a guide says, block by block. YAML is the file that its first line names, and
// JSON is run.json. A command exits 0 unless its comment says otherwise. Text was printed by the
// commands before it.
func follow(t *testing.T, guide string) {
	g, dir := NewWithT(t), t.TempDir()
	page, err := os.ReadFile(filepath.Join(rig.Root(), "docs/guides", guide))
	g.Expect(err).NotTo(HaveOccurred())
	var exports, printed string
	for _, block := range regexp.MustCompile("(?s)```(\\w+)\n(.*?)```").FindAllStringSubmatch(string(page), -1) {
		switch language, text := block[1], block[2]; language {
		case "yaml":
			rig.WriteFile(t, dir, strings.Fields(text)[1], text)
		case "json":
			rig.WriteFile(t, dir, "run.json", text)
		case "text":
			g.Expect(printed).To(ContainSubstring(strings.TrimSpace(text)))
		case "sh":
			printed = ""
			for line := range strings.Lines(text) {
				if strings.HasPrefix(line, "export ") {
					exports += line
					continue
				}
				_, code, _ := strings.Cut(strings.TrimSpace(line), "# exit ")
				want, _ := strconv.Atoi(code)
				cmd := exec.Command("sh", "-c", exports+line)
				cmd.Dir = dir
				out, _ := cmd.CombinedOutput()
				g.Expect(cmd.ProcessState.ExitCode()).To(Equal(want), "%s%s", line, out)
				printed += string(out)
			}
		default:
			t.Fatalf("%s has a block of %s, which nothing runs", guide, language)
		}
	}
	g.Expect(printed).NotTo(BeEmpty())
}

func TestTheGuideToGatingAChange(t *testing.T) { follow(t, "gate-a-change.md") }

func TestTheGuideToAddingAFailure(t *testing.T) {
	startModel(t, `when only if the customer says
call get_case {"case_id":2}
say It is still broken.
when Close case 2
call get_case {"case_id":2}
call close_case {"case_id":2,"resolution":"Fixed.","key":"k1"}
say Closed.`)
	follow(t, "add-a-production-failure.md")
}
