package transcript

import (
	"fmt"
	"slices"
)

// foreign lists what is often mistaken for a transcript, by members of its first entry, with a way to get one.
var foreign = []struct {
	members    []string
	name, hint string
}{
	{[]string{"resourceLogs"}, "a file of OpenTelemetry logs", "export the spans, with message content on them"},
	{[]string{"traceId", "attributes"}, "a list of bare spans", "export the spans as OTLP JSON, as the Collector's file exporter does"},
	{[]string{"context", "attributes"}, "a span from the console exporter", "export the spans as OTLP JSON, as the Collector's file exporter does"},
	{[]string{"span_data"}, "a trace of the OpenAI Agents SDK", "save result.history, or result.to_input_list()"},
	{[]string{"schemaVersion", "generatedItems"}, "a run state of the OpenAI Agents SDK", "save result.history"},
	{[]string{"run_type", "inputs"}, "a LangSmith run", "save the root run's outputs, which hold the messages"},
	{[]string{"observations"}, "a Langfuse trace", "save the last generation's input, with its output added"},
	{[]string{"intermediate_steps"}, "the result of a LangChain AgentExecutor", "save the agent's messages, with dumpd or messages_to_dict"},
	{[]string{"kind", "parts"}, "a list of Pydantic AI's messages", "turn on its instrumentation, and export the spans as OTLP JSON"},
	{[]string{"jsonrpc"}, "a log of MCP messages", "save the agent's messages, or a guarded server's audit record"},
	{[]string{"thread_id", "type"}, "the output of codex exec --json", "take the session's rollout file from ~/.codex/sessions"},
	{[]string{"suites", "summary"}, "a guardproof report", "take a trial's audit record out of it"},
}

func refuseForeign(first value) error {
	if first.IsArray() {
		first = first.Get("0")
	}
	entry := objectOf(first)
	if entry.has("role", "messages", "content", "data") {
		return nil
	}
	for _, f := range foreign {
		if !slices.ContainsFunc(f.members, func(name string) bool { return !entry.has(name) }) {
			return fmt.Errorf("this seems to be %s, which guardproof does not read; %s", f.name, f.hint)
		}
	}
	return nil
}
