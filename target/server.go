package target

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/guardproof/guardproof/reports"
	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/host"
	"github.com/guardproof/guardproof/target/spec"
	"github.com/guardproof/guardproof/target/wire"
)

// ErrNoStart marks a server that could not be started or connected to.
var ErrNoStart = errors.New("the target did not come up")

// connection is a client, and the process at its other end if the world started one.
type connection struct {
	*wire.Client
	process *host.Process
}

// Connect starts the server of the world's mode, if it is not running, and connects to it.
func (w *World) Connect(ctx context.Context) error {
	_, err := w.connection(ctx, w.setup.Mode)
	return err
}

// Tools lists the tools of the world's mode, every page of them.
func (w *World) Tools(ctx context.Context) ([]wire.Tool, error) {
	client, err := w.connection(ctx, w.setup.Mode)
	if err != nil {
		return nil, err
	}
	ctx, cancel := w.limited(ctx)
	defer cancel()
	tools, err := client.ListTools(ctx)
	if err != nil {
		return nil, fmt.Errorf("the target did not finish its tool list: %s", explain(ctx, err, client.process))
	}
	w.target.mu.Lock()
	defer w.target.mu.Unlock()
	w.target.tools[w.setup.Mode] = tools
	return tools, nil
}

// Alive reports whether the connection of the world's mode can still answer.
func (w *World) Alive() bool {
	w.serversMu.Lock()
	defer w.serversMu.Unlock()
	client := w.clients[w.setup.Mode]
	return client != nil && client.Err() == nil
}

// Stop shuts the servers down in good order, so that they can finish what they have begun.
// A later call starts them again.
func (w *World) Stop() { w.endServers(w.stopInOrder) }

func (w *World) stopInOrder(server *host.Process) {
	server.Stop(max(w.target.Spec.Settle, time.Second))
}

// Reconnect drops the connections to URLs. A stdio server has no other way in, so it keeps its own.
func (w *World) Reconnect() {
	w.serversMu.Lock()
	defer w.serversMu.Unlock()
	for mode, client := range w.clients {
		if client.Info().Transport != wire.Stdio {
			_ = client.Close()
			delete(w.clients, mode)
		}
	}
}

func (w *World) endServers(end func(*host.Process)) {
	w.serversMu.Lock()
	defer w.serversMu.Unlock()
	for _, client := range w.clients {
		_ = client.Close()
	}
	for _, server := range w.servers {
		end(server)
	}
	clear(w.clients)
	clear(w.servers)
}

// lostAServer reports whether a connection has ended that the world did not end.
func (w *World) lostAServer() bool {
	w.serversMu.Lock()
	defer w.serversMu.Unlock()
	for _, client := range w.clients {
		if client.Err() != nil {
			return true
		}
	}
	return false
}

func (w *World) running() bool {
	w.serversMu.Lock()
	defer w.serversMu.Unlock()
	return len(w.servers) > 0
}

// serverKey is the same for modes that share a server: those that differ only in how they speak to its URL.
func (w *World) serverKey(mode string) string {
	reach := w.target.Spec.In(mode)
	if reach.URL == "" {
		return mode
	}
	return fmt.Sprintf("%q %q %p", reach.Command, reach.Env, reach.Container)
}

// limited gives ctx the target's time-out.
func (w *World) limited(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, w.target.Spec.Timeout, timedOut(w.target.Spec.Timeout))
}

type timedOut time.Duration

func (t timedOut) Error() string { return "timed out after " + time.Duration(t).String() }

// explain says why nothing was answered, with the last words of a server that has ended.
func explain(ctx context.Context, err error, server *host.Process) string {
	if ctx.Err() != nil {
		return context.Cause(ctx).Error()
	}
	if server != nil && !errors.Is(err, wire.ErrTooLarge) {
		select {
		case <-server.Done():
			return "the server " + server.Epitaph()
		case <-time.After(250 * time.Millisecond): // its pipes close a moment before it is reaped
		}
	}
	return err.Error()
}

func (w *World) connection(ctx context.Context, mode string) (*connection, error) {
	w.serversMu.Lock()
	defer w.serversMu.Unlock()
	if client := w.clients[mode]; client != nil {
		return client, nil
	}
	reach, err := conf.Expand(w.target.Spec.In(mode), w.Vars())
	if err != nil {
		return nil, err
	}
	if reach.Starts() {
		if err := starting.Acquire(ctx, 1); err != nil {
			return nil, context.Cause(ctx)
		}
		defer starting.Release(1)
	}
	known := w.target.Info(mode)
	reach.Protocol, reach.Transport = cmp.Or(reach.Protocol, known.Protocol), cmp.Or(reach.Transport, string(known.Transport))
	client, err := w.dial(ctx, mode, reach)
	if errors.Is(err, wire.ErrExitedOnDiscovery) {
		reach.Protocol = wire.Legacy
		client, err = w.dial(ctx, mode, reach)
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrNoStart, err)
	}
	w.target.mu.Lock()
	defer w.target.mu.Unlock()
	w.target.infos[mode] = client.Info()
	if tools := w.target.tools[mode]; tools != nil {
		client.UseTools(tools)
	}
	w.clients[mode] = client
	return client, nil
}

// startError is a failed start, told in the server's own words, that keeps its cause.
type startError struct {
	told  string
	cause error
}

func (e startError) Error() string { return e.told }
func (e startError) Unwrap() error { return e.cause }

func (w *World) dial(ctx context.Context, mode string, reach spec.Reach) (*connection, error) {
	key := w.serverKey(mode)
	server, fresh := w.servers[key], false
	if server == nil && reach.Starts() {
		w.vacate(reach.URL)
		var err error
		if server, err = w.startServer(ctx, reach); err != nil {
			return nil, err
		}
		w.servers[key], fresh = server, true
		if reach.URL != "" {
			w.listeners[hostAndPort(reach.URL)] = key
		}
	}
	ctx, cancel := w.limited(ctx)
	defer cancel()
	client, err := w.handshake(ctx, reach, server)
	if err == nil {
		return &connection{client, server}, nil
	}
	told := explain(ctx, err, server)
	if fresh {
		server.Kill()
		delete(w.servers, key)
		if ctx.Err() != nil {
			told += "; once stopped, the server " + server.Epitaph()
		}
	}
	return nil, startError{told, err}
}

// vacate stops another mode's server that listens where this one is about to.
func (w *World) vacate(address conf.Text) {
	key := w.listeners[hostAndPort(address)]
	server := w.servers[key]
	if server == nil {
		return
	}
	for mode, client := range w.clients {
		if client.process == server {
			_ = client.Close()
			delete(w.clients, mode)
		}
	}
	w.stopInOrder(server)
	delete(w.servers, key)
}

func (w *World) startServer(ctx context.Context, reach spec.Reach) (*host.Process, error) {
	if reach.URL != "" && host.Listening(ctx, hostAndPort(reach.URL)) {
		return nil, fmt.Errorf("%s answers before its server was started, so something else would be graded; stop that, or use ${port}", reach.URL)
	}
	command := host.Command{Argv: conf.Strings(reach.Command), Env: conf.StringMap(reach.Env)}
	if reach.Container == nil {
		if err := w.scratch.Prepare(ctx, command); err != nil {
			return nil, err
		}
		return w.scratch.Start(command)
	}
	container := host.Container{
		Image: reach.Container.Image, Build: w.target.path(reach.Container.Build),
		Args: command.Argv, Env: command.Env, Stdio: reach.URL == "",
	}
	if !container.Stdio {
		_, port, _ := net.SplitHostPort(hostAndPort(reach.URL))
		container.HostPort, _ = strconv.Atoi(port)
		container.Port = cmp.Or(reach.Container.Port, container.HostPort)
	}
	return w.startContainer(ctx, container)
}

// startContainer gets the image first, so that a pull or a build does not count against the time-out.
func (w *World) startContainer(ctx context.Context, container host.Container) (*host.Process, error) {
	if _, err := container.Prepare(ctx); err != nil {
		return nil, err
	}
	ctx, cancel := w.limited(ctx)
	defer cancel()
	return w.scratch.StartContainer(ctx, container)
}

func hostAndPort(address conf.Text) string {
	parsed, err := url.Parse(string(address))
	if err != nil {
		return string(address)
	}
	return net.JoinHostPort(parsed.Hostname(), cmp.Or(parsed.Port(), parsed.Scheme))
}

func (w *World) handshake(ctx context.Context, reach spec.Reach, server *host.Process) (*wire.Client, error) {
	options := wire.Options{
		Protocol: reach.Protocol, Elicit: w.setup.Elicit, Warn: w.target.Warn,
		ClientVersion: reports.ToolVersion, Limiter: w.target.limiter,
	}
	for _, root := range conf.Strings(reach.Roots) {
		if !strings.HasPrefix(root, "file:") {
			if !filepath.IsAbs(root) {
				root = filepath.Join(w.scratch.Work, root)
			}
			root = (&url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(root), "/")}).String()
		}
		options.Roots = append(options.Roots, root)
	}
	if reach.URL == "" {
		return wire.ConnectStdio(ctx, server.Stdout(), server.Stdin(), options)
	}
	if server != nil {
		server.DiscardStdout()
		if err := server.WaitForPort(ctx, hostAndPort(reach.URL)); err != nil {
			return nil, err
		}
	}
	w.target.hideHeaders(reach.Headers)
	endpoint := wire.Endpoint{URL: string(reach.URL), Header: http.Header{}, Token: w.target.tokenSource(reach), Transport: wire.Transport(reach.Transport)}
	for name, value := range reach.Headers {
		endpoint.Header.Set(name, string(value))
	}
	return wire.ConnectHTTP(ctx, endpoint, options)
}

func (w *World) token(ctx context.Context, mode string) (string, error) {
	reach, err := conf.Expand(w.target.Spec.In(mode), w.Vars())
	if err != nil {
		return "", err
	}
	if reach.OAuth == nil {
		return "", fmt.Errorf("${token} is not set, since the mode %s has no oauth", mode)
	}
	if reach.Starts() && !w.running() { // the server may be the one that issues tokens
		if _, err := w.connection(ctx, mode); err != nil {
			return "", err
		}
	}
	ctx, cancel := w.limited(ctx)
	defer cancel()
	return w.target.tokenSource(reach)(ctx)
}
