package wire

import (
	"encoding/base64"
	"encoding/json"
	"math"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"
)

// mirror is an argument that the modern revision repeats in an HTTP header.
type mirror struct {
	path   []string
	header string
}

const maxMirrorDepth = 32

func (c *Client) findMirrors(schema json.RawMessage, path []string) []mirror {
	var node struct {
		Header     string `json:"x-mcp-header"`
		Properties map[string]json.RawMessage
	}
	_ = json.Unmarshal(schema, &node)
	var found []mirror
	switch {
	case len(path) > maxMirrorDepth:
		return nil
	case node.Header == "":
	case len(path) > 0 && httpguts.ValidHeaderFieldName(node.Header):
		found = append(found, mirror{path: path, header: "Mcp-Param-" + node.Header})
	default:
		c.warn("a tool has an x-mcp-header that cannot be sent: %q", node.Header)
	}
	for name, property := range node.Properties {
		found = append(found, c.findMirrors(property, append(slices.Clip(path), name))...)
	}
	return found
}

func mirrorArguments(mirrors []mirror, args json.RawMessage) map[string]string {
	headers := make(map[string]string, len(mirrors))
	for _, m := range mirrors {
		value := args
		for _, name := range m.path {
			var members map[string]json.RawMessage
			_ = json.Unmarshal(value, &members)
			value = members[name]
		}
		var decoded any
		_ = json.Unmarshal(value, &decoded)
		switch v := decoded.(type) {
		case string:
			headers[m.header] = headerText(v)
		case bool:
			headers[m.header] = string(value)
		case float64:
			headers[m.header] = string(value)
			if math.Abs(v) < 1<<53 { // 1e3 and 1000.0 are both 1000
				headers[m.header] = strconv.FormatFloat(v, 'f', -1, 64)
			}
		}
	}
	return headers
}

// headerText wraps text that a header could not carry unchanged.
func headerText(text string) string {
	const prefix, suffix = "=?base64?", "?="
	if strings.TrimSpace(text) == text &&
		!strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' }) &&
		(!strings.HasPrefix(text, prefix) || !strings.HasSuffix(text, suffix)) {
		return text
	}
	return prefix + base64.StdEncoding.EncodeToString([]byte(text)) + suffix
}
