package model

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/guardproof/guardproof/reports/plainjson"
)

// MaxRequestBytes bounds what a program may send to its model at once.
const MaxRequestBytes = 64 << 20

// Exchange is one request that a program made of its model's provider, with the answer.
type Exchange struct {
	// Path comes after the base URL.
	Method, Path string
	Request      []byte

	Status      int
	ContentType string
	Answer      []byte
	// RetryAfter is how long a provider that refused the request said to wait.
	RetryAfter time.Duration
}

// Sent is what a program's request showed the model.
type Sent struct {
	Model, Prompt string
	// Input is the last that the user said.
	Input string
	Tools []Tool
	// Results holds the tools' replies, by the id of the call.
	Results map[string]Result
}

// hopHeaders belong to one connection, or to an encoding that the transport undoes.
var hopHeaders = []string{"Connection", "Keep-Alive", "Proxy-Authorization", "Proxy-Connection", "Te", "Upgrade", "Accept-Encoding", "Content-Length"}

func withoutHops(header http.Header) http.Header {
	header = header.Clone()
	for _, name := range hopHeaders {
		header.Del(name)
	}
	return header
}

// Forward sends the request to the URL once, and passes the answer on as it comes. It reads the
// answer to its end even if the program stops listening, since the provider charges for all of it.
func (e *Exchange) Forward(ctx context.Context, url string, header http.Header, w http.ResponseWriter) error {
	request, err := http.NewRequestWithContext(ctx, e.Method, url, bytes.NewReader(e.Request))
	if err != nil {
		return fmt.Errorf("%w: %w", ErrUnreachable, err)
	}
	request.Header = withoutHops(header)
	if exposesKey(request) {
		return fmt.Errorf("%w; if the program only sends a placeholder, set agent.model_proxy to false", keyRefusal(request))
	}
	response, err := httpClient.Do(request)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrUnreachable, errors.Unwrap(err)) // without the URL, whose query may hold a key
	}
	defer response.Body.Close()
	e.Status, e.ContentType = response.StatusCode, response.Header.Get("Content-Type")
	if e.Refused() {
		e.RetryAfter = backoff(0, 0, 0, response)
	}
	maps.Copy(w.Header(), withoutHops(response.Header))
	w.Header().Del("Location") // the program would follow it, and leave the proxy
	w.WriteHeader(e.Status)
	e.Answer, err = io.ReadAll(io.TeeReader(http.MaxBytesReader(nil, response.Body, maxAnswerBytes), flusher{w}))
	if err != nil {
		return fmt.Errorf("%w: %w", ErrUnreachable, err)
	}
	return nil
}

// flusher passes on each piece at once, and never fails.
type flusher struct{ w http.ResponseWriter }

func (f flusher) Write(piece []byte) (int, error) {
	_, _ = f.w.Write(piece)
	_ = http.NewResponseController(f.w).Flush()
	return len(piece), nil
}

// Refused reports whether the provider answered with anything but a success.
func (e *Exchange) Refused() bool { return e.Status >= http.StatusMultipleChoices }

func (e *Exchange) isStream() bool { return strings.HasPrefix(e.ContentType, "text/event-stream") }

func (e *Exchange) api() (api, bool) {
	for _, a := range apis {
		if e.Method == http.MethodPost && strings.HasSuffix(e.Path, strings.TrimPrefix(a.path, "/v1")) {
			return a, true
		}
	}
	return api{}, false
}

// IsConversation reports whether the request asks a model for a reply, and not for embeddings or the like.
func (e *Exchange) IsConversation() bool {
	_, known := e.api()
	return known
}

// Sent reads a conversation's request.
func (e *Exchange) Sent() (Sent, error) {
	a, known := e.api()
	if !known {
		return Sent{}, nil
	}
	type definition struct {
		Type, Name, Description string
		Parameters              json.RawMessage
		InputSchema             json.RawMessage `json:"input_schema"`
	}
	var request struct {
		Model string
		N     int
		Tools []struct {
			definition
			Function *definition
		}
	}
	sent, err := a.sent(e.Request)
	if err := errors.Join(err, json.Unmarshal(e.Request, &request)); err != nil {
		return sent, fmt.Errorf("its request is not one that guardproof reads: %w", err)
	}
	sent.Model = request.Model
	for _, entry := range request.Tools {
		tool := cmp.Or(entry.Function, &entry.definition)
		sent.Tools = append(sent.Tools, Tool{cmp.Or(tool.Name, tool.Type), tool.Description, slices.Concat(tool.Parameters, tool.InputSchema)})
	}
	if request.N > 1 {
		return sent, errors.New("it asks for several replies at once")
	}
	return sent, nil
}

// Reply reads a conversation's answer, streamed or whole.
func (e *Exchange) Reply() (Reply, error) {
	if e.Refused() {
		return Reply{}, fmt.Errorf("%w: HTTP %d: %s", ErrUnreachable, e.Status, excerpt(e.Answer))
	}
	a, _ := e.api()
	body := e.Answer
	if e.isStream() {
		body = plainjson.Must(a.assemble(joinFragments(eventsIn(body))))
	}
	return a.read(body)
}
