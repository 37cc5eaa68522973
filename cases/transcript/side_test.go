package transcript

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

func TestATitlesRequestIsNoPartOfTheConversation(t *testing.T) {
	const named = `"conversation_id":"k",`
	g := NewWithT(t)
	agent := request(named+`"system":"Support.","tools":[{"name":"a"}],`, turnWith("a")[:3]...)
	title := request(named+`"system":"Write a title.",`, `{"role":"user","content":"Sum up: go"}`, `{"role":"assistant","content":"Going"}`)
	for _, log := range []string{agent + title, title + agent} {
		runs, err := Parse([]byte(log))
		g.Expect(runs, err).To(HaveExactElements(And(HaveField("Messages", HaveLen(2)), HaveField("SaidAside", []string{"Going"}))))
	}
}

func TestSpansBesideTheAgentAndAnAgentThatFailed(t *testing.T) {
	attribute := func(key, value string) string {
		return fmt.Sprintf(`{"key":%q,"value":{"stringValue":%q}}`, key, value)
	}
	message := func(role, text string) string {
		return fmt.Sprintf(`[{"role":%q,"parts":[{"type":"text","content":%q}]}]`, role, text)
	}
	span := func(id, parent string, attributes ...string) string {
		return fmt.Sprintf(`{"traceId":"t","spanId":%q,"parentSpanId":%q,"startTimeUnixNano":%[1]q,"endTimeUnixNano":"9","attributes":[%[3]s]}`, id, parent, strings.Join(attributes, ","))
	}
	chat := func(id, prompt, asked, said string) string {
		return span(id, "1", attribute("gen_ai.operation.name", "chat"), attribute("gen_ai.system_instructions", prompt),
			attribute("gen_ai.input.messages", message("user", asked)), attribute("gen_ai.output.messages", message("assistant", said)))
	}
	for key, unfinished := range map[string]OmegaMatcher{"gen_ai.agent.name": BeEmpty(), "error.type": ContainSubstring("error")} {
		root := span("1", "", attribute("gen_ai.operation.name", "invoke_agent"), attribute(key, "Timeout"))
		spans := []string{root, chat("2", "Support.", "go", "No."), chat("3", "Write a title.", "Sum up: go", "Going")}
		runs, err := Parse([]byte(`{"resourceSpans":[{"scopeSpans":[{"spans":[` + strings.Join(spans, ",") + `]}]}]}`))
		NewWithT(t).Expect(runs, err).To(HaveExactElements(And(
			HaveField("Messages", HaveLen(2)), HaveField("SaidAside", []string{"Going"}), HaveField("Unfinished", unfinished))))
	}
}

func TestASummaryInPlaceOfMessagesIsRefused(t *testing.T) {
	_, err := Parse([]byte(`[{"type":"human","content":"I refunded it.","additional_kwargs":{"lc_source":"summarization"}},{"type":"ai","content":"Done."}]`))
	NewWithT(t).Expect(err).To(MatchError(ContainSubstring("part of the run is missing")))
}
