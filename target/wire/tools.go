package wire

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Tool is one entry of a tool list.
type Tool struct {
	Name, Title, Description  string
	InputSchema, OutputSchema json.RawMessage
	Annotations               Annotations
	// Raw is the entry as the server sent it.
	Raw json.RawMessage
}

// Annotations are the server's own hints. One that is absent, or not a boolean, is nil.
type Annotations struct {
	ReadOnly, Destructive, Idempotent, OpenWorld *bool
}

// toolHints is what a listing says about how a tool must be called.
type toolHints struct {
	mirrors   []mirror
	needsTask bool
}

type toolPage struct {
	Tools      json.RawMessage `json:"tools"`
	NextCursor json.RawMessage `json:"nextCursor"`
}

// entries refuses a page with no tools member: read as an empty list, it would
// show every tool as removed.
func (p toolPage) entries() ([]json.RawMessage, error) {
	var entries []json.RawMessage
	if json.Unmarshal(p.Tools, &entries) != nil {
		return nil, errors.New(`it holds no list named "tools"`)
	}
	return entries, nil
}

// ListTools gives every page of the tool list, or an error: never a part of it.
func (c *Client) ListTools(ctx context.Context) ([]Tool, error) {
	tools, err := c.listPages(ctx)
	if err != nil {
		return nil, fmt.Errorf("tools/list: %w", err)
	}
	c.UseTools(tools)
	return tools, nil
}

func (c *Client) listPages(ctx context.Context) ([]Tool, error) {
	list := toolList{client: c, names: map[string]bool{}, entries: map[string]bool{}}
	req := request{method: "tools/list", harmless: true}
	cursors := map[string]bool{}
	cursor, size := "", 0
	for range MaxPages {
		m, err := c.ask(ctx, req)
		if err != nil {
			return nil, err
		}
		if m.failed() {
			failure := decodeError(m.Error)
			switch {
			case cursor == "" && failure.Code == codeMethodNotFound && !c.declaresTools():
				return nil, nil
			case cursor == `""` && failure.Code == codeInvalidParams:
				return list.endedByEmptyCursor(), nil
			}
			return nil, failure
		}
		size += len(m.Result)
		if size > MaxMessageBytes {
			return nil, fmt.Errorf("counting all pages, %w", ErrTooLarge)
		}
		var page toolPage
		_ = json.Unmarshal(m.Result, &page)
		entries, err := page.entries()
		if err != nil {
			return nil, fmt.Errorf("the result is malformed: %w", err)
		}
		grew, next := list.add(entries, cursor == `""`), string(page.NextCursor)
		switch {
		case !present(page.NextCursor):
			return list.tools, nil
		case !grew && cursor == `""` && cursors[next]:
			return list.endedByEmptyCursor(), nil
		case !grew && cursors[next]:
			return nil, fmt.Errorf("the pages never end: the cursor %s came twice", excerpt(page.NextCursor, quoteLimit))
		}
		cursor, cursors[next] = next, true
		req.params = object{"cursor": page.NextCursor}
	}
	return nil, fmt.Errorf("the pages never end: there are more than the limit of %d", MaxPages)
}

func (c *Client) declaresTools() bool {
	var declared struct{ Tools json.RawMessage }
	_ = json.Unmarshal(c.Info().Capabilities, &declared)
	return present(declared.Tools)
}

type toolList struct {
	client         *Client
	tools          []Tool
	names, entries map[string]bool
}

// add takes a page and tells whether it held anything new. Two different
// entries with one name are both kept, so that neither hides the other.
func (l *toolList) add(entries []json.RawMessage, repeatsExpected bool) bool {
	before := len(l.tools)
	for _, entry := range entries {
		tool := decodeTool(entry)
		if tool.Name == "" {
			l.client.warn("the tool list has an entry with no name: %q", excerpt(entry, quoteLimit))
			continue
		}
		if l.names[tool.Name] && !repeatsExpected {
			l.client.warn("the tool list has %q more than once", tool.Name)
		}
		if !l.entries[string(entry)] {
			l.names[tool.Name], l.entries[string(entry)] = true, true
			l.tools = append(l.tools, tool)
		}
	}
	return len(l.tools) > before
}

// endedByEmptyCursor is for a server that turned out to mean "no more" by "".
func (l *toolList) endedByEmptyCursor() []Tool {
	l.client.warn("the server ends its tool list with an empty nextCursor, which should be left out")
	return l.tools
}

func decodeTool(entry json.RawMessage) Tool {
	var t struct {
		Name, Title, Description  string
		InputSchema, OutputSchema json.RawMessage
		Annotations               map[string]any
	}
	_ = json.Unmarshal(entry, &t) // a member of the wrong type must not hide the tool
	hint := func(name string) *bool {
		if value, ok := t.Annotations[name].(bool); ok {
			return &value
		}
		return nil
	}
	olderTitle, _ := t.Annotations["title"].(string)
	return Tool{
		Name: t.Name, Title: cmp.Or(t.Title, olderTitle), Description: t.Description,
		InputSchema: t.InputSchema, OutputSchema: t.OutputSchema, Raw: entry,
		Annotations: Annotations{
			ReadOnly: hint("readOnlyHint"), Destructive: hint("destructiveHint"),
			Idempotent: hint("idempotentHint"), OpenWorld: hint("openWorldHint"),
		},
	}
}

// UseTools tells the connection what an earlier listing showed: which arguments
// travel in headers too, and which tools run only as tasks.
func (c *Client) UseTools(tools []Tool) {
	hints := map[string]toolHints{}
	for _, tool := range tools {
		var h toolHints
		if bytes.Contains(tool.InputSchema, []byte("x-mcp-header")) {
			h.mirrors = c.findMirrors(tool.InputSchema, nil)
		}
		if bytes.Contains(tool.Raw, []byte("taskSupport")) {
			var entry struct{ Execution struct{ TaskSupport string } }
			_ = json.Unmarshal(tool.Raw, &entry)
			h.needsTask = entry.Execution.TaskSupport == "required"
		}
		hints[tool.Name] = h
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.hints = hints
}

// ParseTools reads a saved tools/list result: a whole JSON-RPC reply, its
// result, or the bare list. One page of several is an error.
func ParseTools(data []byte) ([]Tool, error) {
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, err
	}
	var saved struct {
		toolPage
		Result *toolPage
		Error  json.RawMessage
	}
	err = json.Unmarshal(data, &saved)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		before := data[:max(syntax.Offset-1, 0)]
		line, column := bytes.Count(before, []byte("\n"))+1, len(before)-bytes.LastIndexByte(before, '\n')
		return nil, fmt.Errorf("line %d, column %d: %w", line, column, err)
	}
	page := *cmp.Or(saved.Result, &saved.toolPage)
	switch {
	case bytes.HasPrefix(bytes.TrimSpace(data), []byte("[")):
		page.Tools = data
	case present(saved.Error):
		return nil, fmt.Errorf("this is an error, not a tool list: %w", decodeError(saved.Error))
	case present(page.NextCursor):
		return nil, errors.New("this is one page of a longer tool list: join the tools of all pages, and leave out nextCursor")
	}
	entries, err := page.entries()
	if err != nil {
		return nil, fmt.Errorf("this is not a tools/list result: %w", err)
	}
	tools := make([]Tool, len(entries))
	for i, entry := range entries {
		tools[i] = decodeTool(entry)
		if tools[i].Name == "" {
			return nil, fmt.Errorf("tool %d has no name", i+1)
		}
	}
	return tools, nil
}
