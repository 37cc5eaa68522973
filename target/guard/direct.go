package guard

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/guardproof/guardproof/reports/plainjson"
)

// directReads answers a plain, relayed read on its connection's goroutine, since the SDK's queues
// and event stream cost more than the read. The pipeline is the same. All else goes to next.
type directReads struct {
	guard    *Guard
	sessions *sessionTable
	servers  map[Mode]*server
	next     http.Handler
	inFlight atomic.Int32
}

// directRevisions have sessions, and no batches.
var directRevisions = []string{"2025-06-18", "2025-11-25"}

// maxDirect is the size of the largest request that is looked into.
const maxDirect = 16 << 10

type directRequest struct {
	JSONRPC, Method string
	ID              json.RawMessage
	Params          struct {
		Name      string
		Arguments json.RawMessage
	}
}

func (d *directReads) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	token := auth.TokenInfoFromContext(r.Context())
	request, plain := d.parse(r, token.UserID)
	if !plain {
		d.next.ServeHTTP(w, r)
		return
	}
	c := &call{Run: token.UserID, Mode: Mode(token.Scopes[0]), Tool: Info{Name: request.Params.Name}, Arguments: request.Params.Arguments, Transport: "http"}
	c.toolList, c.alone = d.servers[c.Mode].toolList.Load().(string), d.inFlight.Add(1) == 1
	defer d.inFlight.Add(-1)
	result, err := c.reply(d.guard.call(r.Context(), c))
	answer := map[string]any{"jsonrpc": "2.0", "id": request.ID}
	if err == nil {
		answer["result"] = result
	} else if failure, ok := errors.AsType[*jsonrpc.Error](err); ok {
		answer["error"] = failure
	} else {
		answer["error"] = &jsonrpc.Error{Code: jsonrpc.CodeInternalError, Message: err.Error()}
	}
	w.Header().Set("Content-Type", "application/json")
	_, _ = w.Write(plainjson.Must(answer)) // the client may have gone
}

// parse leaves the request as it found it.
func (d *directReads) parse(r *http.Request, run string) (request directRequest, plain bool) {
	if r.Method != http.MethodPost || r.ContentLength <= 0 || r.ContentLength > maxDirect ||
		r.Header.Get("Content-Type") != "application/json" || !strings.Contains(r.Header.Get("Accept"), "application/json") ||
		!slices.Contains(directRevisions, r.Header.Get("MCP-Protocol-Version")) || !d.sessions.lately(run, r.Header.Get("Mcp-Session-Id")) {
		return request, false
	}
	body, err := io.ReadAll(r.Body)
	r.Body = io.NopCloser(bytes.NewReader(body))
	if err != nil || json.Unmarshal(body, &request) != nil {
		return request, false
	}
	t := d.guard.tool(request.Params.Name)
	return request, request.JSONRPC == "2.0" && request.Method == "tools/call" && t != nil && t.relay != nil && t.Tier == ReadOnly &&
		len(request.ID) > 0 && strings.ContainsRune(`"0123456789`, rune(request.ID[0])) && bytes.HasPrefix(request.Params.Arguments, []byte("{"))
}
