package model

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
)

// agentsSDKError is the OpenAI Agents SDK's only mark on a tool that threw.
const agentsSDKError = "An error occurred while running the tool."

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
	r.IsError = r.IsError || strings.HasPrefix(r.Text, agentsSDKError)
	return r
}

func (r Result) unwrappedOnce() Result {
	text := json.RawMessage(strings.TrimSpace(r.Text))
	if !strings.Contains(r.Text, `"text"`) && !strings.Contains(r.Text, `"content"`) {
		return r
	}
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
	if inner == "" {
		inner = string(result["structuredContent"]) + string(result["structured_content"])
	}
	return Result{inner, r.IsError}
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
