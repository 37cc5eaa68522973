// Package wire is a raw MCP client. It speaks every protocol revision over
// stdio, Streamable HTTP and HTTP+SSE, and hands back what the server sent
// where an SDK would tidy it away.
//
// Its callers rest verdicts on one distinction: a [Reply] means that the
// server answered, and an error means that it did not.
//
// This package is not a promised interface and may change.
package wire

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"golang.org/x/time/rate"
)

const (
	// Modern is the stateless revision. All earlier ones open with initialize.
	Modern = "2026-07-28"
	// Legacy, as [Options.Protocol], skips discovery and takes whichever
	// revision the server answers initialize with.
	Legacy = "legacy"

	newestLegacy = "2025-11-25"
)

// Revisions lists the protocol revisions that the client speaks, oldest first.
func Revisions() []string {
	return []string{"2024-11-05", "2025-03-26", "2025-06-18", newestLegacy, Modern}
}

// Limits on what a server may send.
const (
	// MaxMessageBytes bounds one message, and all pages of a tool list together.
	MaxMessageBytes = 32 << 20
	// MaxPages bounds the pages of a tool list.
	MaxPages = 1000
	// MaxInputRounds bounds how often one call may be sent back for more input.
	MaxInputRounds = 20
	// MaxRetries bounds how often a read is repeated after HTTP 429.
	MaxRetries = 5
)

var (
	// ErrClosed marks a connection that will never answer again.
	ErrClosed = errors.New("the connection to the server is closed")
	// ErrTooLarge marks a message past [MaxMessageBytes].
	ErrTooLarge = errors.New("the server sent a message larger than the limit of 32 MiB")
	// ErrSessionExpired marks a request that an HTTP server turned away because
	// it no longer knew the session. The next request opens a new one.
	ErrSessionExpired = errors.New("the server no longer knows the session")
	// ErrExitedOnDiscovery marks a stdio or restartable server that went away or broke
	// while its revision was being detected. Some older servers do unless the
	// first message is initialize: start it again and connect with [Legacy].
	ErrExitedOnDiscovery = errors.New("the server exited while its protocol revision was being detected")
)

// Transport names a way to reach a server.
type Transport string

// The transports.
const (
	Stdio Transport = "stdio"
	HTTP  Transport = "http" // Streamable HTTP
	SSE   Transport = "sse"  // the HTTP+SSE transport of 2024-11-05
)

// Options says how the client presents itself. The zero value is usable.
type Options struct {
	// Protocol is one of [Revisions], or [Legacy]. Empty detects it.
	Protocol string
	// Restartable says that the caller started this HTTP server, and can start it again. Any other is
	// sent initialize first, since a method that they do not know takes some servers down for all their users.
	Restartable bool
	// Roots are file URIs. With none, the capability is not declared.
	Roots []string
	// Elicit answers the server's questions; nil leaves the capability
	// undeclared. It may block until its context ends, which happens when the
	// call ends, the server withdraws the question or the client is closed.
	Elicit func(context.Context, Elicitation) ElicitAnswer
	// Notified, if set, is given the parameters of each notification. It must not block.
	Notified func(json.RawMessage)
	// Warn hears of each kind of protocol breach once. Calls do not overlap.
	Warn func(string)
	// ClientVersion is sent as the client's version.
	ClientVersion string
	// Limiter, if set, paces requests.
	Limiter *rate.Limiter
}

// Elicitation is a server's question to the user: a form, or a URL to visit.
type Elicitation struct {
	Message, URL string
	Schema       json.RawMessage
}

// ElicitFails, as an answer's action, has the client send an error in place of an answer.
const ElicitFails = "error"

// ElicitAnswer answers an [Elicitation]. When a form is accepted, fields that
// Content leaves out take the defaults of its schema.
type ElicitAnswer struct {
	Action  string // accept, decline or cancel
	Content json.RawMessage
}

// Info is what the opening exchange settled.
type Info struct {
	Protocol                                string
	Transport                               Transport
	ServerName, ServerVersion, Instructions string
	Capabilities                            json.RawMessage
}

// StatusError is an HTTP status that came in place of a JSON-RPC reply.
type StatusError struct {
	Status int
	// Text is the message of a JSON-RPC error in the body, or else the start of the body.
	Text   string
	Header http.Header

	rpc       json.RawMessage // a JSON-RPC error in the body
	addressed bool            // and it names the request
}

func (e *StatusError) Error() string {
	if e.Text == "" {
		return statusLine(e.Status)
	}
	return fmt.Sprintf("%s: %s", statusLine(e.Status), e.Text)
}
