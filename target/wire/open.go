package wire

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
)

// These waits matter only for a server that leaves server/discover unanswered.
const (
	discoverGrace = 250 * time.Millisecond
	silenceLimit  = 3 * time.Second
)

// openingResult is the result of initialize or of server/discover.
type openingResult struct {
	ProtocolVersion   string          `json:"protocolVersion"`
	SupportedVersions []string        `json:"supportedVersions"`
	Capabilities      json.RawMessage `json:"capabilities"`
	Instructions      string          `json:"instructions"`
	ServerInfo        identity        `json:"serverInfo"`
	Meta              struct {
		ServerInfo identity `json:"io.modelcontextprotocol/serverInfo"`
	} `json:"_meta"`
}

type identity struct {
	Name    string `json:"name"`
	Version string `json:"version"`
}

func (c *Client) identity() identity {
	return identity{Name: "guardproof", Version: cmp.Or(c.opts.ClientVersion, "dev")}
}

func (c *Client) capabilities(revision string) object {
	declared := object{}
	if len(c.opts.Roots) > 0 {
		declared["roots"] = object{}
	}
	if c.opts.Elicit != nil {
		declared["elicitation"] = object{}
		if revision >= newestLegacy {
			declared["elicitation"] = object{"form": object{}, "url": object{}}
		}
	}
	if revision == Modern {
		declared["extensions"] = object{metaPrefix + "tasks": object{}}
	}
	return declared
}

func (c *Client) open(ctx context.Context) error {
	pinned := c.opts.Protocol
	switch {
	case pinned == Modern:
		g, err := c.discover(ctx)
		if err != nil {
			return fmt.Errorf("opening with protocol %s: %w", Modern, err)
		}
		c.adopt(Modern, g)
		return nil
	case pinned != "" || c.Info().Transport == SSE:
		return c.handshake(ctx, pinned)
	case c.Info().Transport == HTTP && !c.opts.Restartable:
		return c.openShared(ctx)
	}
	err := c.detect(ctx)
	status, refused := errors.AsType[*StatusError](err)
	_, unreachable := errors.AsType[*url.Error](err)
	if errors.Is(err, ErrClosed) || refused && status.Status >= http.StatusInternalServerError || unreachable && ctx.Err() == nil {
		return fmt.Errorf("%w: %w", ErrExitedOnDiscovery, err)
	}
	return err
}

// openShared sends server/discover only to a server that has turned initialize itself down.
func (c *Client) openShared(ctx context.Context) error {
	g, err := c.initialize(ctx, "")
	if err == nil {
		return c.begin(ctx, g)
	}
	_, declined := errors.AsType[*rpcError](err)
	if status, ok := errors.AsType[*StatusError](err); ok {
		declined = status.Status == http.StatusBadRequest || status.Status == http.StatusNotFound && status.rpc != nil
	}
	if !declined {
		return err
	}
	g, notFound := c.discover(ctx)
	if notFound != nil {
		return mostTelling(err, notFound)
	}
	c.adopt(Modern, g)
	return nil
}

// detect prefers the modern revision, and falls back on initialize.
//
// Silence after server/discover may be a server that is still starting, or one
// that drops unknown methods. A request that both eras know tells them apart,
// and unlike initialize it commits a server of both eras to neither.
func (c *Client) detect(ctx context.Context) error {
	probing, stop := context.WithCancel(ctx)
	defer stop()
	var found *openingResult
	var notFound error
	discovered := make(chan struct{})
	go func() {
		defer close(discovered)
		found, notFound = c.discover(probing)
	}()
	answered := func(limit time.Duration, sooner <-chan struct{}) bool {
		select {
		case <-discovered:
			return true
		case <-sooner:
		case <-time.After(limit):
		}
		return false
	}

	older := make(chan struct{})
	prompt := answered(discoverGrace, nil)
	if !prompt {
		go func() {
			if modern, err := c.listsAsModern(probing); !modern && err == nil {
				close(older)
			}
		}()
		prompt = answered(silenceAllowed(ctx), older) || answered(discoverGrace, nil)
	}
	if prompt && found != nil {
		c.adopt(Modern, found)
		return nil
	}

	g, err := c.initialize(ctx, "")
	if !prompt && answered(discoverGrace, nil) && found != nil {
		// It was only slow. It stays modern unless initialize has bound it.
		if modern, _ := c.listsAsModern(ctx); modern || err != nil {
			c.adopt(Modern, found)
			return nil
		}
	}
	if err == nil {
		return c.begin(ctx, g)
	}
	stop()
	<-discovered
	return mostTelling(err, notFound)
}

// mostTelling picks between the errors of initialize and of discovery. A modern-only server's
// complaint about the first would hide why it turned the second away.
func mostTelling(err, notFound error) error {
	if status, ok := errors.AsType[*StatusError](notFound); ok && (deniesAccess(status.Status) || status.Status >= http.StatusTooManyRequests) {
		if _, complaint := errors.AsType[*rpcError](err); complaint {
			return notFound
		}
	}
	return err
}

// silenceAllowed is how long a wholly silent server has before it is sent initialize.
func silenceAllowed(ctx context.Context) time.Duration {
	if deadline, ok := ctx.Deadline(); ok {
		return min(silenceLimit, time.Until(deadline)/4)
	}
	return silenceLimit
}

// listsAsModern sends a modern tools/list, and tells whether a modern result came back.
func (c *Client) listsAsModern(ctx context.Context) (bool, error) {
	reply, err := c.ask(ctx, request{method: "tools/list", revision: Modern, opening: true})
	if _, refused := errors.AsType[*StatusError](err); refused {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	var result struct{ ResultType string }
	_ = json.Unmarshal(reply.Result, &result)
	return result.ResultType != "", nil
}

// discover succeeds only for a server that lists the modern revision.
func (c *Client) discover(ctx context.Context) (*openingResult, error) {
	req := request{method: "server/discover", revision: Modern}
	g, err := c.sendOpening(ctx, req)
	if failure, ok := errors.AsType[*rpcError](err); ok && failure.Data != nil && slices.Contains(failure.Data.Supported, Modern) {
		g, err = c.sendOpening(ctx, req) // it turned down the very revision that it names, as in a rolling upgrade
	}
	if err == nil && !slices.Contains(g.SupportedVersions, Modern) {
		return nil, fmt.Errorf("the server supports only %q", g.SupportedVersions)
	}
	return g, err
}

func (c *Client) sendOpening(ctx context.Context, req request) (*openingResult, error) {
	req.opening, req.harmless = true, true
	reply, err := c.ask(ctx, req)
	if err == nil && reply.failed() {
		err = decodeError(reply.Error)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", req.method, err)
	}
	var g openingResult
	if err := json.Unmarshal(reply.Result, &g); err != nil {
		c.warn("the server's opening reply is malformed: %v", err)
	}
	return &g, nil
}

func (c *Client) handshake(ctx context.Context, pinned string) error {
	g, err := c.initialize(ctx, pinned)
	if err != nil {
		return err
	}
	return c.begin(ctx, g)
}

func (c *Client) initialize(ctx context.Context, pinned string) (*openingResult, error) {
	if pinned == Legacy {
		pinned = ""
	}
	offer := cmp.Or(pinned, newestLegacy)
	g, err := c.sendOpening(ctx, request{method: "initialize", revision: offer, params: object{
		"protocolVersion": offer, "capabilities": c.capabilities(offer), "clientInfo": c.identity(),
	}})
	switch {
	case err != nil:
		return nil, err
	case pinned != "" && g.ProtocolVersion != pinned:
		return nil, fmt.Errorf("protocol is pinned to %s, but the server answered with %q", pinned, g.ProtocolVersion)
	case !slices.Contains(Revisions(), g.ProtocolVersion):
		return nil, fmt.Errorf("the server answered with protocol %q, which is none of %s", g.ProtocolVersion, strings.Join(Revisions(), ", "))
	}
	return g, nil
}

func (c *Client) adopt(revision string, g *openingResult) {
	server := cmp.Or(g.Meta.ServerInfo, g.ServerInfo)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.info = Info{
		Protocol: revision, Transport: c.info.Transport,
		ServerName: server.Name, ServerVersion: server.Version,
		Instructions: g.Instructions, Capabilities: g.Capabilities,
	}
}

// begin completes a handshake that initialize started.
func (c *Client) begin(ctx context.Context, g *openingResult) error {
	c.adopt(g.ProtocolVersion, g)
	if web, ok := c.link.(*httpLink); ok {
		// Before initialized, which is when servers ask for roots on this stream.
		web.listen(ctx)
	}
	err := c.notify(ctx, "notifications/initialized", nil)
	if _, refused := errors.AsType[*StatusError](err); refused {
		c.warn("the server did not accept notifications/initialized: %v", err)
	} else if err != nil {
		return fmt.Errorf("notifications/initialized: %w", err)
	}
	if len(c.opts.Roots) > 0 {
		c.settleRoots(ctx)
	}
	return nil
}

// settleRoots lets a server fetch the roots and apply them, so that the first
// call meets the same boundaries as the rest. No message says when it has.
func (c *Client) settleRoots(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, silenceAllowed(ctx))
	defer cancel()
	ping := request{method: "ping", opening: true}
	_, _ = c.ask(ctx, ping)
	select {
	case <-c.rootsGiven:
		_, _ = c.ask(ctx, ping)
		_ = c.sleep(ctx, 100*time.Millisecond)
	case <-time.After(500 * time.Millisecond):
	case <-ctx.Done():
	}
}
