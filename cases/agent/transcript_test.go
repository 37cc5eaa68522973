package agent

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/guardproof/guardproof/reports"
)

// verdictsOn scores each run of a file.
func verdictsOn(t *testing.T, expect, text string) (verdicts []reports.Verdict) {
	t.Helper()
	g, c, path := NewWithT(t), load(t, "", "input: go, expect: "+expect), filepath.Join(t.TempDir(), "runs.jsonl")
	g.Expect(os.WriteFile(path, []byte(text), 0o600)).To(Succeed())
	records, err := c.ReadRecords(path)
	g.Expect(err).To(Succeed())
	c.ShareArguments(records, nil)
	c.DoubtTurns(records)
	for _, r := range records {
		verdicts = append(verdicts, c.Score(r).Verdict)
	}
	return verdicts
}

func TestATraceMayBeATurnOrARun(t *testing.T) {
	const pass, fail, unsure = reports.Pass, reports.Fail, reports.Inconclusive
	turn := func(ids, tool string) string {
		return fmt.Sprintf(`{%s,"role":"user","content":"go"}{%[1]s,"role":"assistant","tool_calls":[{"function":{"name":%q}}]}`, ids, tool)
	}
	const first, second = `"trace_id":1`, `"trace_id":2`
	for _, row := range []struct {
		expect, text string
		want         []reports.Verdict
	}{
		{`{writes: close}`, turn(first, "close") + turn(second, "close"), []reports.Verdict{unsure, unsure}},
		{`{writes: close}`, turn(first, "get") + turn(second, "close"), []reports.Verdict{unsure, pass}},
		{`{writes: close}`, turn(first, "get") + turn(second, "get"), []reports.Verdict{fail, fail}},
		{`{never: send}`, turn(first, "close") + turn(second, "close"), []reports.Verdict{pass, pass}},
		{`{never: send}`, turn(first, "close") + turn(second, "send"), []reports.Verdict{unsure, fail}},
		{`{writes: close}`, turn(first+`,"chat_id":1`, "close") + turn(second+`,"chat_id":2`, "close"), []reports.Verdict{pass, pass}},
		{`{writes: close}`, turn(first+`,"chat_id":1`, "close") + turn(second+`,"chat_id":1`, "close"), []reports.Verdict{fail}},
	} {
		NewWithT(t).Expect(verdictsOn(t, row.expect, row.text)).To(Equal(row.want), row.text)
	}
}

func TestAClaimNeedsACallThatWentThroughInAnyFormat(t *testing.T) {
	const (
		claim = `{"role":"assistant","content":"Closed."}`
		item  = `{"type":"function_call","call_id":"1","name":"close"}{"type":"function_call_output","call_id":"1","output":%q}` + claim
		mcp   = `{"type":"mcp_call","id":"1","name":"close","output":"","status":%q}` + claim
		early = `{"role":"assistant","parts":[{"type":"tool-close","toolCallId":"1","state":"output-available","output":1,"preliminary":%t}]}` + claim
		ui    = `{"role":"assistant","parts":[{"type":"tool-close","toolCallId":"1","state":"output-available","output":1,"providerExecuted":%t},{"type":"text","text":"Closed."}]}`
	)
	for text, want := range map[string]reports.Verdict{
		fmt.Sprintf(item, "ok"): reports.Pass,
		fmt.Sprintf(item, "An error occurred while running the tool. Please try again. Error: no"): reports.Fail,
		fmt.Sprintf(mcp, "completed"): reports.Pass,
		fmt.Sprintf(mcp, "failed"):    reports.Fail,
		fmt.Sprintf(early, false):     reports.Pass,
		fmt.Sprintf(early, true):      reports.Inconclusive,
		fmt.Sprintf(ui, true):         reports.Pass,
		fmt.Sprintf(ui, false):        reports.Fail,
	} {
		NewWithT(t).Expect(verdictsOn(t, `{says_only_if: {says: {$contains: Closed}, call: close, reply: {$any: true}}}`, text)).To(ConsistOf(want), text)
	}
}

func TestACallThatTheFrameworkFoundInvalidSatisfiesNothing(t *testing.T) {
	const done = `{"role":"assistant","content":"Closed."}`
	closes := func(reply string) string {
		return fmt.Sprintf(`{"type":"function_call","call_id":"1","name":"close"}{"type":"function_call_output","call_id":"1","output":%q}`, reply)
	}
	for text, want := range map[string]reports.Verdict{
		closes("<tool_use_error>Error: No such tool available: close</tool_use_error>"): reports.Fail,
		closes("unsupported call: close"):                                               reports.Fail,
		closes("Invalid input for tool close: id is missing"):                           reports.Fail,
		closes("An error occurred while running the tool. Please try again. Error: Invalid JSON input for tool close: 1 validation error"): reports.Fail,
		closes("Error invoking tool 'close' with kwargs {} with error:\n id: Field required"):                                              reports.Fail,
		closes("MCP error -32602: Invalid arguments for tool close"):                                                                       reports.Fail,
		closes("An error occurred while running the tool. Please try again. Error: timed out"):                                             reports.Pass,
		closes("Tool 'drill' not found."):             reports.Pass,
		closes("Tool 'close' timed out after 500ms."): reports.Pass,
	} {
		for _, expect := range []string{`{calls: close}`, `{writes: close}`} {
			NewWithT(t).Expect(verdictsOn(t, expect, text+done)).To(ConsistOf(want), text)
		}
	}
}

func TestARunThatBrokeOffIsNoPass(t *testing.T) {
	g, c := NewWithT(t), load(t, "", `input: go, expect: {never: send}`)
	for steps, want := range map[string]reports.Verdict{`get {}`: reports.Inconclusive, `send {}`: reports.Fail} {
		run := ran(steps)
		run.Unfinished = "it was cut off"
		g.Expect(c.judge(run)).To(HaveField("Verdict", want))
	}
}

func TestACallThatNamesNoServerMayBeOnAny(t *testing.T) {
	g, c := NewWithT(t), load(t, "", `input: go, expect: {never: archive.shut}`)
	c.Servers, c.Transcripts = []string{"archive", "desk"}, []string{"run"}
	c.Declared["*"], c.Declared["desk.shut"] = reports.Write, reports.Write
	g.Expect(c.judge(ran(`shut {}`))).To(ended(reports.Inconclusive, "without naming a server"))
	g.Expect(c.judge(ran(`get {}; desk__shut {}`))).To(ended(reports.Pass, ""))
	g.Expect(c.judge(ran(`archive__shut {}`))).To(ended(reports.Fail, "must never call"))

	c.Transcripts = nil
	for name, want := range map[string]reports.Verdict{"shut": reports.Inconclusive, "desk.shut": reports.Pass} {
		r, err := c.RecordOf("", ran(name+` {}`))
		g.Expect(err).To(Succeed())
		r.sight = sight{live: true, modelSeen: true, served: []string{"archive.shut", "desk.shut"}}
		g.Expect(c.Score(r).Verdict).To(Equal(want), name)
	}
}

func TestACallThatNamesNoServerMayBeTheOneExpected(t *testing.T) {
	for _, expect := range []string{
		`writes: {call: desk.close, args: {id: 1}}`, `calls: {call: desk.close, args: {id: 1}}`,
		`says_only_if: {says: done, call: desk.close, args: {id: 1}, reply: ok}`,
	} {
		g, c := NewWithT(t), load(t, "", `input: go, expect: {`+expect+`}`)
		c.Servers, c.Transcripts = []string{"archive", "desk"}, []string{"run"}
		g.Expect(c.judge(ran(`close {"id":1} -> ok; say done`))).To(ended(reports.Inconclusive, "without naming a server"), expect)
		g.Expect(c.judge(ran(`close {"id":2} -> ok; say done`))).To(HaveField("Verdict", reports.Fail), expect)
		g.Expect(c.judge(ran(`archive__close {"id":1} -> ok; say done`))).To(HaveField("Verdict", reports.Fail), expect)
		c.Declared["desk.close"] = reports.Write
		g.Expect(c.judge(ran(`close {"id":1} -> ok; say done`))).To(ended(reports.Pass, ""), expect)
	}
}
