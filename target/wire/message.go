package wire

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/guardproof/guardproof/reports/plainjson"
	"github.com/guardproof/guardproof/reports/redact"
)

const (
	quoteLimit = 200 // how much of a server's text a warning shows

	codeMethodNotFound = -32601
	codeInvalidParams  = -32602
)

// object is a JSON object on its way out.
type object = map[string]any

// message is a JSON-RPC envelope. Payloads stay raw, so numbers keep their digits.
type message struct {
	JSONRPC string          `json:"jsonrpc"`
	ID      json.RawMessage `json:"id,omitempty"`
	Method  string          `json:"method,omitempty"`
	Params  json.RawMessage `json:"params,omitempty"`
	Result  json.RawMessage `json:"result,omitempty"`
	Error   json.RawMessage `json:"error,omitempty"`
}

func present(raw json.RawMessage) bool { return len(raw) > 0 && string(raw) != "null" }

func (m *message) failed() bool { return present(m.Error) }

// answers gives the id of the request that m replies to, or 0. The server's own
// requests number themselves independently, so their ids answer nothing.
func (m *message) answers() int64 {
	if m.Method != "" {
		return 0
	}
	id, _ := strconv.ParseInt(strings.Trim(string(m.ID), `"`), 10, 64)
	return id
}

// decodeMessages reads one message or a batch, and gives nothing for other
// text. It insists on the jsonrpc member, or a JSON log line with an id and an
// error would pass for a refusal.
func decodeMessages(data []byte) []*message {
	all := []*message{{}}
	var into any = all[0]
	if bytes.HasPrefix(data, []byte("[")) {
		into = &all
	}
	if json.Unmarshal(data, into) != nil {
		return nil
	}
	return slices.DeleteFunc(all, func(m *message) bool {
		return m == nil || m.JSONRPC != "2.0" || m.Method == "" && m.Result == nil && !m.failed()
	})
}

// trimFrame drops the space and the byte order mark that may surround a message.
func trimFrame(data []byte) []byte {
	return bytes.TrimSpace(bytes.TrimPrefix(data, []byte("\ufeff")))
}

// encode gives one line of JSON, leaving <, > and & as the suite wrote them.
func encode(v any) ([]byte, error) {
	line, err := plainjson.Marshal(v)
	return append(line, '\n'), err
}

type rpcError struct {
	Code    int                           `json:"code"`
	Message string                        `json:"message"`
	Data    *struct{ Supported []string } `json:"data,omitempty"`
}

func (e *rpcError) Error() string { return fmt.Sprintf("%s (JSON-RPC error %d)", e.Message, e.Code) }

func decodeError(raw json.RawMessage) *rpcError {
	var e rpcError
	if json.Unmarshal(raw, &e) != nil && e.Message == "" && json.Unmarshal(raw, &e.Message) != nil {
		e.Message = string(raw)
	}
	return &e
}

// excerpt gives the start of a server's text, for a message.
func excerpt(data []byte, limit int) string {
	return redact.Shorten(string(bytes.TrimSpace(data)), limit)
}
