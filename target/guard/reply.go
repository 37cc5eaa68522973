package guard

import (
	"encoding/json"
	"maps"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/guardproof/guardproof/reports/plainjson"
)

func (c *call) reply(result json.RawMessage, refusal *Refusal) (mcp.Result, error) {
	switch {
	case refusal == nil && c.relayed != nil:
		return c.relayed.whole()
	case refusal == nil:
		answer := &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: string(result)}}}
		if result[0] == '{' { // older revisions allow nothing else
			answer.StructuredContent = result
		}
		return answer, nil
	case refusal.Code == CodeUnknownTool:
		return nil, &jsonrpc.Error{Code: jsonrpc.CodeInvalidParams, Message: refusal.Message}
	}
	answer := &mcp.CallToolResult{IsError: true, Content: []mcp.Content{&mcp.TextContent{Text: refusal.Error()}}}
	// Clients hold even an error's structured content to the output schema that a relayed read may have.
	if c.tool == nil || c.tool.relay == nil || c.Tool.Tier != ReadOnly {
		answer.StructuredContent = refusal
	}
	return answer, nil
}

// wholeResult is another server's result, with members that the SDK would drop or round.
type wholeResult struct {
	mcp.ResultBase
	members map[string]json.RawMessage
}

func (r *Reply) whole() (mcp.Result, error) {
	if r.Error != nil {
		failure := &jsonrpc.Error{Code: jsonrpc.CodeInternalError}
		_ = json.Unmarshal(r.Error, failure) // a member of the wrong type is left out
		return nil, failure
	}
	result := &wholeResult{members: map[string]json.RawMessage{}}
	return result, json.Unmarshal(r.Result, &result.members)
}

// MarshalJSON puts the result in the client's revision. Only for the stateless one does the SDK set Meta.
func (r *wholeResult) MarshalJSON() ([]byte, error) {
	delete(r.members, "resultType")
	if r.Meta != nil {
		meta := map[string]json.RawMessage{}
		_ = json.Unmarshal(r.members["_meta"], &meta) // there may be none
		all := map[string]any{}
		for name, value := range meta {
			all[name] = value
		}
		maps.Copy(all, r.Meta)
		r.members["_meta"], r.members["resultType"] = plainjson.Must(all), json.RawMessage(`"complete"`)
	}
	return plainjson.Marshal(r.members)
}
