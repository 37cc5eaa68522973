//go:build e2e

package desk_test

import (
	"context"
	"encoding/json"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/guardproof/guardproof/fixtures/rig"
	"github.com/guardproof/guardproof/target/guard"
)

// conformanceTools adds the tools that the scenarios call by name, where a guard can have them.
func conformanceTools(c *guard.Config) {
	for name, err := range map[string]error{"test_simple_text": nil, "test_error_handling": guard.Refuse("intended", "This tool always fails.")} {
		c.Tools = append(c.Tools, &guard.Read[struct{}]{Name: name, Description: "For the conformance scenarios.",
			Handle: func(context.Context, guard.Reader, struct{}) (any, error) { return "Some text.", err }})
	}
}

// TestE2EConformance holds the docs to the results: what passes, and the list of the rest.
func TestE2EConformance(t *testing.T) {
	node, w := rig.Program(t, "node"), newWorld(t, "", conformanceTools)
	// The scenarios send no token. This adds one, and leaves Host and Origin as they came.
	proxy := httputil.NewSingleHostReverseProxy(must(url.Parse(strings.TrimSuffix(w.address, "/mcp"))))
	proxy.Transport = bearer(w.token)
	front := httptest.NewServer(proxy)
	defer front.Close()

	_, section, _ := strings.Cut(string(must(os.ReadFile(filepath.Join(rig.Root(), "docs", "guard-library.md")))), "## Conformance")
	excuses := map[string]bool{} // a glob of scenarios, or one check of a scenario, to whether it was needed
	for _, quoted := range regexp.MustCompile("`([^`]+)`").FindAllStringSubmatch(section[strings.Index(section, "| Not applicable"):], -1) {
		excuses[quoted[1]] = false
	}
	excused := func(name string) bool {
		for glob := range excuses {
			if must(path.Match(glob, name)) {
				excuses[glob] = true
				return true
			}
		}
		return false
	}
	for _, version := range []string{"0.1.16", "0.2.0-alpha.12"} {
		folder := t.TempDir()
		entry := filepath.Join(rig.NPM(t, "@modelcontextprotocol/conformance@"+version), "@modelcontextprotocol/conformance/dist/index.js")
		cmd := exec.Command(node, entry, "server", "--url", front.URL+"/mcp", "--suite", "all", "-o", folder)
		cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + folder}
		_ = cmd.Run() // it fails on what does not apply
		files, passed := must(filepath.Glob(filepath.Join(folder, "server-*", "checks.json"))), []string{}
		for _, file := range files {
			name := regexp.MustCompile(`^server-(.*)-\d{4}-\d\d-\d\dT`).FindStringSubmatch(filepath.Base(filepath.Dir(file)))[1]
			if excused(name) {
				continue
			}
			var checks []struct{ ID, Status, ErrorMessage string }
			w.Expect(json.Unmarshal(must(os.ReadFile(file)), &checks)).To(Succeed())
			w.Expect(checks).To(ContainElement(HaveField("Status", "SUCCESS")), name)
			for _, check := range checks {
				if check.Status == "FAILURE" || check.Status == "WARNING" {
					w.Expect(excused(check.ID)).To(BeTrue(), "%s: %+v", name, check)
				}
			}
			passed = append(passed, name)
		}
		w.Expect(section).To(ContainSubstring("| %s | %d | %d: %s |", version, len(files), len(passed), strings.Join(passed, ", ")))
	}
	w.Expect(excuses).To(HaveEach(BeTrue()), "each exception is still needed")
}
