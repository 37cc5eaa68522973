package model

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/guardproof/guardproof/internal/lazy"
)

// invalidSentence is what a framework tells the model of a call with an unknown tool or bad arguments. A group is the tool's name.
var invalidSentence = lazy.Regexp(`^(?:` + strings.Join([]string{
	// The OpenAI Agents SDK
	`An error occurred while parsing tool arguments\.`,
	`Tool '([^']+)' not found\.`,
	`An error occurred while running the tool\. Please try again\. Error: (?:\w+: )?Invalid JSON input for tool`,
	// The AI SDK
	`Invalid input for tool (\S+): `,
	`Model tried to call unavailable tool '([^']+)'`,
	// LangGraph
	`Error: (\S+) is not a valid tool, `,
	`Error invoking tool '([^']+)' with kwargs `,
	`Error: Received tool input did not match expected schema`,
	// MCP's SDKs
	`MCP error -32602: `,
	`Input validation error: `,
	// Claude Code
	`<tool_use_error>(?:Error: No such tool available: ([\w.-]*\w)|InputValidationError: )`,
	// Codex
	`unsupported call: (\S+)$`,
}, "|") + `)`)

// failureSentence is what a framework tells the model of another call that it did not complete. OpenAI's APIs have no other mark for one.
var failureSentence = lazy.Regexp(`^(?:` + strings.Join([]string{
	// The OpenAI Agents SDK
	`An error occurred while running the tool\.`,
	`Tool execution was not approved\.`,
	`Tool '[^']+' timed out after \d`,
	// The AI SDK
	`Tool (?:call )?execution denied\.`,
	// LangGraph
	`(?s:Error.*[Pp]lease fix (?:your mistakes|the error and try again)\.$)`,
	// LangChain's middleware
	"User rejected the tool call for `",
	"The tool call `[^`]+` was blocked because ",
	`Tool call limit exceeded\. Do not `,
	`Tool '[^']+' failed after \d+ attempt`,
	// MCP's SDKs, whose isError a framework may drop
	`Error executing tool \S+: `,
	`MCP error -?\d+: `,
}, "|") + `)`)

// FoundInvalid reports whether the framework answered that the call could never have worked.
// A sentence about another tool is the tool's own reply.
func (c Call) FoundInvalid() bool {
	if c.Result == nil {
		return false
	}
	found := invalidSentence().FindStringSubmatch(c.Result.Text)
	return found != nil && slices.Contains([]string{"", c.Name}, strings.Join(found[1:], ""))
}

// Unwrapped takes the text out of a reply that a program kept as a whole MCP result, or as its content.
// Programs that pass a reply on may have wrapped it more than once.
func (r Result) Unwrapped() Result {
	const mostLayers = 4
	for range mostLayers {
		inner := r.unwrappedOnce()
		if inner == r {
			break
		}
		r = inner
	}
	r.IsError = r.IsError || invalidSentence().MatchString(r.Text) || failureSentence().MatchString(r.Text) || isOnlyAnError(InJSONSpelling(r.Text))
	return r
}

// isOnlyAnError reports whether the text is an object with nothing but an error, as the AI SDK sends for a tool that threw.
func isOnlyAnError(text string) bool {
	if !strings.Contains(text, `"error"`) {
		return false
	}
	reply := membersOf(json.RawMessage(text))
	return len(reply) == 1 && NamesError(reply["error"])
}

// NamesError reports whether the value of a member called error says that there was one.
func NamesError(value json.RawMessage) bool {
	return !slices.Contains([]string{"", "null", "false", "0", `""`, "[]", "{}"}, string(value))
}

func (r Result) unwrappedOnce() Result {
	spelled := InJSONSpelling(strings.TrimSpace(r.Text))
	if !strings.Contains(spelled, `"text"`) && !strings.Contains(spelled, `"content"`) {
		return r
	}
	text := json.RawMessage(spelled)
	if inner, isContent := textOfContent(text); isContent {
		return Result{inner, r.IsError}
	}
	result := membersOf(text)
	rest := maps.Clone(result)
	for _, name := range []string{"content", "structuredContent", "structured_content", "isError", "is_error", "_meta", "meta", "resultType"} {
		delete(rest, name)
	}
	inner, isContent := textOfContent(result["content"])
	r.IsError = r.IsError || result["content"] != nil && (string(result["isError"]) == "true" || string(result["is_error"]) == "true")
	if len(rest) > 0 || !isContent && string(result["content"]) != "[]" {
		return r
	}
	structured := string(result["structuredContent"]) + string(result["structured_content"])
	if disagree(membersOf(json.RawMessage(inner)), membersOf(json.RawMessage(structured))) {
		return r
	}
	return Result{cmp.Or(inner, structured), r.IsError}
}

// disagree reports whether a result's text and its structured content give one member two values.
func disagree(text, structured members) bool {
	for name, value := range structured {
		if other, isShared := text[name]; isShared && string(Canonical(value)) != string(Canonical(other)) {
			return true
		}
	}
	return false
}

// textOfContent reads one block of text, or a list of nothing else.
func textOfContent(value json.RawMessage) (string, bool) {
	var blocks []members
	if json.Unmarshal(value, &blocks) != nil {
		blocks = []members{membersOf(value)}
	}
	texts := make([]string, len(blocks))
	for i, block := range blocks {
		for name := range block {
			if !slices.Contains([]string{"type", "text", "annotations", "_meta", "meta"}, name) {
				return "", false
			}
		}
		if string(block["type"]) != `"text"` || json.Unmarshal(block["text"], &texts[i]) != nil {
			return "", false
		}
	}
	return strings.Join(texts, "\n"), len(blocks) > 0
}
