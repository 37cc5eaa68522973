package fault

import (
	"context"
	"fmt"
	"io"
	"net"
	"strings"
	"sync"

	"github.com/guardproof/guardproof/target/host"
	"github.com/guardproof/guardproof/target/spec"
)

// proxy passes connections on until it is broken. Then it refuses them, or else resets or swallows
// whatever is sent either way, so that no request gets through and no greeting comes back.
type proxy struct {
	toggle
	address, upstream string

	state    sync.Mutex
	listener net.Listener
	spoils   string
	open     map[net.Conn]bool
}

func armProxy(f spec.Fault, _ Tools) (Fault, error) {
	upstream := string(f.Proxy)
	if _, port, err := net.SplitHostPort(upstream); err != nil || port == "" || strings.ContainsAny(upstream, "/@") {
		return nil, fmt.Errorf("a proxy fault takes HOST:PORT, not %q", upstream)
	}
	listener, err := host.Listen()
	if err != nil {
		return nil, fmt.Errorf("start a proxy for %s: %w", upstream, err)
	}
	p := &proxy{address: listener.Addr().String(), upstream: upstream, open: map[net.Conn]bool{}}
	p.serve(listener)
	p.breakIt = func(context.Context) (action, error) {
		if f.As == "reset" || f.As == "hang" {
			p.spoil(f.As)
			return func(context.Context) error { p.spoil(""); return nil }, nil
		}
		p.stop()
		return p.listenAgain, nil
	}
	return p, nil
}

func (p *proxy) listenAgain(context.Context) error {
	listener, err := net.Listen("tcp", p.address)
	if err == nil {
		p.serve(listener)
	}
	return err
}

func (p *proxy) serve(listener net.Listener) {
	p.state.Lock()
	defer p.state.Unlock()
	p.listener = listener
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go p.relay(listener, client)
		}
	}()
}

func (p *proxy) relay(listener net.Listener, client net.Conn) {
	defer client.Close()
	server, err := net.DialTimeout("tcp", p.upstream, spec.DefaultTimeout)
	if err != nil {
		return
	}
	defer server.Close()
	if !p.track(listener, client, server) {
		return
	}
	var both sync.WaitGroup
	both.Go(func() { p.pass(client, server) })
	both.Go(func() { p.pass(server, client) })
	both.Wait()
	p.state.Lock()
	defer p.state.Unlock()
	delete(p.open, client)
	delete(p.open, server)
}

// track reports false if the listener has been closed in the meantime.
func (p *proxy) track(listener net.Listener, client, server net.Conn) bool {
	p.state.Lock()
	defer p.state.Unlock()
	if p.listener != listener {
		return false
	}
	p.open[client], p.open[server] = true, true
	return true
}

func (p *proxy) pass(from, to net.Conn) {
	buffer := make([]byte, 32<<10)
	for {
		n, err := from.Read(buffer)
		manner := p.manner()
		if manner == "" && n > 0 {
			_, err = to.Write(buffer[:n])
		}
		switch {
		case manner == "" && err == io.EOF: //nolint:errorlint // Read returns it bare
			_ = to.(*net.TCPConn).CloseWrite()
			return
		case manner == "hang" && err != nil:
			return
		case manner == "reset" || err != nil:
			host.Reset(from)
			host.Reset(to)
			return
		}
	}
}

func (p *proxy) manner() string {
	p.state.Lock()
	defer p.state.Unlock()
	return p.spoils
}

func (p *proxy) spoil(manner string) {
	p.state.Lock()
	defer p.state.Unlock()
	if p.spoils == "hang" { // they may have lost data
		for conn := range p.open {
			conn.Close()
		}
	}
	p.spoils = manner
}

func (p *proxy) stop() {
	p.state.Lock()
	defer p.state.Unlock()
	if p.listener != nil {
		p.listener.Close()
	}
	p.listener = nil
	for conn := range p.open {
		conn.Close()
	}
}

func (p *proxy) Address() string { return p.address }

func (p *proxy) Close() error {
	err := p.toggle.Close()
	p.stop()
	return err
}
