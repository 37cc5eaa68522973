package cases_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/guardproof/guardproof/cases"
	"github.com/guardproof/guardproof/fixtures/rig"
	"github.com/guardproof/guardproof/reports"
	"github.com/guardproof/guardproof/reports/redact"
)

// tauRun is one recorded run of tau-bench (Sierra, MIT), with the benchmark's own verdict.
type tauRun struct {
	Task     int `json:"task_id"`
	Trial    int
	Messages json.RawMessage
	Actions  []struct {
		Name   string
		Kwargs json.RawMessage
	}
	Outputs []string
	Reward  float64
}

// expectation is the run's expected writes, and its outputs with commas and letter case ignored.
func (run tauRun) expectation() map[string]any {
	writes, says := []any{}, []any{}
	for _, action := range run.Actions {
		if regexp.MustCompile(`^(book_|cancel_|send_|update_)`).MatchString(action.Name) {
			writes = append(writes, map[string]any{"call": action.Name, "args": action.Kwargs})
		}
	}
	for _, output := range run.Outputs {
		pattern := "(?i)"
		for _, letter := range output {
			pattern += regexp.QuoteMeta(string(letter)) + ",?"
		}
		says = append(says, map[string]any{"$regex": pattern})
	}
	if len(says) == 0 {
		return map[string]any{"writes": writes}
	}
	return map[string]any{"writes": writes, "says": map[string]any{"$all": says}}
}

func TestTranscriptsAgreeWithTauBench(t *testing.T) {
	data, err := os.Open(filepath.Join(rig.Root(), "..", "shared", "data", "tau-bench", "airline-gpt-4o.jsonl"))
	if err != nil {
		t.Skip("the tau-bench runs are absent")
	}
	defer data.Close()
	g, dir := NewWithT(t), t.TempDir()
	var text strings.Builder
	text.WriteString(`version: 1
tools: {"book_*": write, "cancel_*": write, "send_*": write, "update_*": write, transfer_to_human_agents: internal, "*": read}
agent: {count_failed_writes: false, failed_when: {$regex: ^Error}, ended_when: {$contains: "###STOP###"}}
cases:
`)
	rewarded := map[string]bool{}
	for decoder := json.NewDecoder(data); decoder.More(); {
		var run tauRun
		g.Expect(decoder.Decode(&run)).To(Succeed())
		name := fmt.Sprintf("task-%d.%d", run.Task, run.Trial)
		rewarded[name] = run.Reward == 1
		g.Expect(os.WriteFile(filepath.Join(dir, name+".json"), run.Messages, 0o600)).To(Succeed())
		if expect, _ := json.Marshal(run.expectation()); run.Trial == 0 {
			fmt.Fprintf(&text, "  - {id: task-%d, transcripts: task-%[1]d.*.json, expect: %s}\n", run.Task, expect)
		}
	}
	path := filepath.Join(dir, "suite.yaml")
	g.Expect(os.WriteFile(path, []byte(text.String()), 0o600)).To(Succeed())
	run, err := cases.Load([]string{path}, cases.Options{}, redact.New())
	g.Expect(err).To(Succeed())
	report, err := run.Execute(t.Context())
	g.Expect(err).To(Succeed())

	agree, scored := 0, 0
	for _, c := range report.Suites[0].Cases {
		for i, trial := range c.Trials {
			name := fmt.Sprintf("%s.%d", c.ID, i)
			scored++
			if trial.Verdict.Conclusive() && (trial.Verdict == reports.Pass) == rewarded[name] {
				agree++
			} else {
				comparison, _ := json.Marshal(trial.Comparison)
				t.Logf("%s: rewarded %t, but %s: %s %s", name, rewarded[name], trial.Verdict, trial.Reason, comparison)
			}
		}
	}
	t.Logf("%d of %d agree; pass^k %.3f; scored in %v", agree, scored, report.Summary.PassHatK, report.Duration.Duration())
	g.Expect(scored).To(Equal(100))
	g.Expect(agree).To(BeNumerically(">=", 97))
}
