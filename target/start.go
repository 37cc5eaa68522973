package target

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/guardproof/guardproof/reports"
	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/host"
	"github.com/guardproof/guardproof/target/spec"
	"github.com/guardproof/guardproof/target/wire"
)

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
		w.freeAddress(reach.URL)
		var err error
		server, err = w.startServer(ctx, reach)
		if err != nil {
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
			told += "; once stopped, the server " + server.Status()
		}
	}
	return nil, startError{told, err}
}

// freeAddress stops another mode's server that listens where this one is about to.
func (w *World) freeAddress(address conf.Text) {
	key := w.listeners[hostAndPort(address)]
	server := w.servers[key]
	if server == nil {
		return
	}
	w.disconnect(func(client *connection) bool { return client.process == server })
	w.stopInOrder(server)
	delete(w.servers, key)
}

func (w *World) startServer(ctx context.Context, reach spec.Reach) (*host.Process, error) {
	if reach.URL != "" && host.Listening(ctx, hostAndPort(reach.URL)) {
		return nil, fmt.Errorf("%s answers before its server was started, so something else would be graded; stop that, or use ${port}", reach.URL)
	}
	command := host.Command{Argv: conf.Strings(reach.Command), Env: conf.StringMap(reach.Env)}
	if reach.Container == nil && w.trace != nil {
		command, err := w.traced(command)
		if err != nil {
			return nil, err
		}
		return w.scratch.Start(ctx, command)
	}
	if reach.Container == nil {
		return w.scratch.Start(ctx, command)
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
		Restartable: server != nil, Protocol: reach.Protocol, Elicit: w.setup.Elicit, Notified: w.setup.Notified, Warn: w.target.Warn,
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
