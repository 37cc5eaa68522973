//go:build e2e && unix

package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"gopkg.in/yaml.v3"

	"github.com/guardproof/guardproof/fixtures/rig"
)

const (
	ciExamples = "../../docs/examples/ci/"
	actionPath = ".github/actions/guardproof"
)

// checkout is a user's repository in which CI scripts run: a suite for the filesystem server, with
// a baseline from the version that keeps move_file from overwriting.
type checkout struct {
	*WithT
	dir, fixed, flawed string
}

// newCheckout reports false as [rig.Published] does.
func newCheckout(t *testing.T) (checkout, bool) {
	c := checkout{NewWithT(t), t.TempDir(), "SERVER=" + filesystemEntry(t, "2026.8.31"), "SERVER=" + filesystemEntry(t, "2026.7.10")}
	if !rig.Published(t) {
		return c, false
	}
	c.Expect(os.CopyFS(filepath.Join(c.dir, "suites"), os.DirFS("testdata/ci"))).To(Succeed())
	c.exits(0, "guardproof run suites/*.yaml --baseline suites/baseline.json --update-baseline", c.fixed)
	return c, true
}

// shell runs a script as GitHub runs a bash step. TestMain has put guardproof on PATH.
func (c checkout) shell(script string, env ...string) (code int, output string) {
	cmd := exec.Command("bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", script)
	cmd.Dir, cmd.Env = c.dir, append(append(os.Environ(), "GITHUB_ACTIONS="), env...)
	out, _ := cmd.CombinedOutput()
	return cmd.ProcessState.ExitCode(), string(out)
}

func (c checkout) exits(want int, script string, env ...string) string {
	code, output := c.shell(script, env...)
	c.Expect(code).To(Equal(want), "%s\n%s", script, output)
	return output
}

func readYAML[T any](g *WithT, path string) (value T) {
	text, err := os.ReadFile(path)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(yaml.Unmarshal(text, &value)).To(Succeed())
	return value
}

// action runs the Action's steps, with just enough of GitHub's expressions for them.
func (c checkout) action(with map[string]string, env ...string) (code int, log string) {
	home := filepath.Join(rig.Root(), actionPath)
	action := readYAML[struct {
		Inputs map[string]struct{ Default string }
		Runs   struct {
			Steps []struct {
				ID, If, Run, Uses string
				Env               map[string]string
			}
		}
	}](c.WithT, filepath.Join(home, "action.yml"))
	values := map[string]string{}
	for name, input := range action.Inputs {
		values["inputs."+name] = input.Default
	}
	for name, value := range with {
		c.Expect(action.Inputs).To(HaveKey(name))
		values["inputs."+name] = value
	}
	outputs := filepath.Join(c.dir, "outputs")
	env = append(env, "GITHUB_ACTIONS=true", "GITHUB_ACTION_PATH="+home, "GITHUB_WORKSPACE="+c.dir,
		"RUNNER_TEMP="+c.dir, "GITHUB_OUTPUT="+outputs, "GITHUB_STEP_SUMMARY="+filepath.Join(c.dir, "summary.md"))
	expression := regexp.MustCompile(`\$\{\{ (.*?) }}`)
	for _, step := range action.Runs.Steps {
		if name, want, _ := strings.Cut(step.If, " == "); step.If != "" && "'"+values[name]+"'" != want {
			continue
		}
		c.Expect(step.Uses).To(BeEmpty(), "this machine has Go")
		c.Expect(step.Run).NotTo(ContainSubstring("${{"), "an input must never become script text")
		stepEnv := env
		for name, value := range step.Env {
			stepEnv = append(stepEnv, name+"="+expression.ReplaceAllStringFunc(value, func(e string) string { return values[e[4:len(e)-3]] }))
		}
		c.Expect(os.WriteFile(outputs, nil, 0o600)).To(Succeed())
		code, log = c.shell(step.Run, stepEnv...)
		if code != 0 {
			break
		}
		written, _ := os.ReadFile(outputs)
		for output := range strings.FieldsSeq(string(written)) {
			name, value, _ := strings.Cut(output, "=")
			values["steps."+step.ID+".outputs."+name] = value
		}
	}
	c.Expect(os.ReadFile(outputs)).To(BeEquivalentTo(fmt.Sprintf("exit-code=%d\n", code)), log)
	return code, log
}

func TestE2EAction(t *testing.T) {
	c, offline := newCheckout(t)
	if !offline {
		return
	}
	code, log := c.action(map[string]string{"files": "suites/*.yaml\n", "baseline": "suites/baseline.json", "args": "--only\nmove-*\n"}, c.fixed)
	c.Expect(code).To(Equal(0), log)
	c.Expect(log).To(ContainSubstring("only move-*"))
	c.Expect(os.ReadDir(filepath.Join(c.dir, "guardproof-reports"))).To(HaveLen(5))

	for shard := 1; shard <= 3; shard++ {
		c.action(map[string]string{
			"binary": "guardproof", "files": "suites/*.yaml", "shard": fmt.Sprint(shard, "/3"), "reports": fmt.Sprint("my shards/", shard),
		}, c.flawed)
	}
	code, log = c.action(map[string]string{
		"binary": "guardproof", "command": "merge", "files": "my shards/*/report.json", "baseline": "suites/baseline.json",
	})
	c.Expect(code).To(Equal(1), log)
	c.Expect(log).To(MatchRegexp(`(?m)^::error file=suites/files.yaml,line=10,title=move-never-overwrites`))
	c.Expect(os.ReadFile(filepath.Join(c.dir, "summary.md"))).To(ContainSubstring("the measured grade fell from refused to advised"))
}

func TestE2EGitLabRecipe(t *testing.T) {
	c, offline := newCheckout(t)
	if !offline {
		return
	}
	jobs := readYAML[struct {
		Shard, Gate struct {
			Parallel int
			Script   []string
		}
	}](c.WithT, ciExamples+"gitlab-ci.yml")
	for index := 1; index <= jobs.Shard.Parallel; index++ {
		c.exits(2, jobs.Gate.Script[0])
		c.exits(0, jobs.Shard.Script[0], c.fixed, fmt.Sprint("CI_NODE_INDEX=", index), fmt.Sprint("CI_NODE_TOTAL=", jobs.Shard.Parallel))
	}
	c.Expect(c.exits(0, jobs.Gate.Script[0])).To(ContainSubstring("Compliance: 100%"))
	c.Expect(filepath.Join(c.dir, "junit.xml")).To(BeARegularFile())
}

func TestE2EKubernetesRecipe(t *testing.T) {
	c, offline := newCheckout(t)
	if !offline {
		return
	}
	runJob := func(file string, want int) (log string) {
		job := readYAML[struct {
			Spec struct {
				Completions int
				Template    struct {
					Spec struct {
						Containers []struct {
							Command, Args []string
							Env           []struct{ Name, Value string }
						}
					}
				}
			}
		}](c.WithT, ciExamples+file).Spec
		container := job.Template.Spec.Containers[0]
		env := []string{c.flawed, "SCRIPT=" + container.Args[0]}
		for _, variable := range container.Env {
			env = append(env, variable.Name+"="+strings.Replace(variable.Value, "/reports", c.dir, 1))
		}
		for index := range max(1, job.Completions) {
			log = c.exits(want, strings.Join(container.Command, " ")+` "$SCRIPT"`, append(env, fmt.Sprint("JOB_COMPLETION_INDEX=", index))...)
		}
		return log
	}
	runJob("kubernetes-shards.yaml", 0)
	c.Expect(runJob("kubernetes-merge.yaml", 1)).To(ContainSubstring("blocked by the gate"))
}

func TestE2ETheSARIFUploadCannotFailTheGate(t *testing.T) {
	g := NewWithT(t)
	job := readYAML[struct {
		Jobs map[string]struct {
			Permissions map[string]string
			Steps       []struct {
				Uses     string
				Optional bool `yaml:"continue-on-error"`
			}
		}
	}](g, ciExamples+"github.yml").Jobs["gate"]
	g.Expect(job.Permissions).To(Equal(map[string]string{"contents": "read", "actions": "read", "security-events": "write"}))
	for _, step := range job.Steps {
		g.Expect(step.Optional).To(Equal(strings.Contains(step.Uses, "upload-sarif")), step.Uses)
	}
}

func TestE2EWorkflowsPassActionlint(t *testing.T) {
	actionlint := rig.Program(t, "actionlint")
	c := checkout{WithT: NewWithT(t), dir: t.TempDir()}
	// With the Action where the workflows expect it, actionlint checks it and their inputs too.
	c.Expect(os.CopyFS(filepath.Join(c.dir, "tools/guardproof", actionPath), os.DirFS(filepath.Join(rig.Root(), actionPath)))).To(Succeed())
	c.Expect(os.CopyFS(filepath.Join(c.dir, "examples"), os.DirFS(ciExamples))).To(Succeed())
	c.exits(0, `mkdir -p .git .github/workflows; cp examples/github*.yml .github/workflows; "$LINT"`, "LINT="+actionlint)
	mistyped := c.exits(1, `sed s/baseline:/baselin:/ examples/github.yml > .github/workflows/github.yml; "$LINT"`, "LINT="+actionlint)
	c.Expect(mistyped).To(ContainSubstring(`input "baselin" is not defined`))
}
