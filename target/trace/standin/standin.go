// Package standin answers for any remote host, on any port, so that what was meant for one can be read
// and goes no further. It may change.
package standin

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/guardproof/guardproof/internal/lazy"
	"github.com/guardproof/guardproof/internal/lists"
)

// StandIn is a listener whose connections speak plain HTTP, whatever host they were meant for.
type StandIn struct {
	// Record is given whatever else arrives, as a request whose method names its kind. Set it before any does.
	Record func(*http.Request)

	named    []string
	ctx      context.Context
	cancel   func()
	accepted chan net.Conn
	lookUp   sync.Once
	// trusted holds the addresses for which a request has come inside TLS.
	trusted sync.Map

	mu    sync.Mutex
	ports map[destination]int
	// names holds the host that each address was given out for, and through those that may be reached.
	names   map[netip.Addr]string
	given   map[string]netip.Addr
	through map[netip.Addr]bool
	// nameServers may be asked again over TCP, for an answer about a named host that was too long.
	nameServers map[netip.AddrPort]bool
}

type destination struct {
	netip.AddrPort
	stream bool
}

const mostDestinations = 256

// New returns a stand-in for every host but those named. The caller must Close it.
func New(named []string) *StandIn {
	ctx, cancel := context.WithCancel(context.Background())
	return &StandIn{
		named: named, ctx: ctx, cancel: cancel, accepted: make(chan net.Conn), ports: map[destination]int{},
		names: map[netip.Addr]string{}, given: map[string]netip.Addr{}, through: map[netip.Addr]bool{}, nameServers: map[netip.AddrPort]bool{},
	}
}

// Accept returns the next connection that has begun a request.
func (s *StandIn) Accept() (net.Conn, error) {
	select {
	case conn := <-s.accepted:
		return conn, nil
	case <-s.ctx.Done():
		return nil, net.ErrClosed
	}
}

// Close ends every listener and connection.
func (s *StandIn) Close() error {
	s.cancel()
	return nil
}

// Addr is of no use: each destination has a port of its own.
func (s *StandIn) Addr() net.Addr { return &net.TCPAddr{} }

// PortFor gives the port of 127.0.0.1 that stands in for an address.
func (s *StandIn) PortFor(to netip.AddrPort, stream bool) (port int, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if port, open := s.ports[destination{to, stream}]; open {
		return port, nil
	}
	if len(s.ports) >= mostDestinations {
		return 0, errors.New("too many destinations")
	}
	if stream {
		port, err = s.listen(to)
	} else {
		port, err = s.listenForDatagrams(to)
	}
	if err == nil {
		s.ports[destination{to, stream}] = port
	}
	return port, err
}

// Answered lists the hosts that the stand-in has taken a connection for.
func (s *StandIn) Answered() (hosts []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for to := range s.ports {
		if to.stream {
			hosts = append(hosts, cmp.Or(s.names[to.Addr()], to.Addr().String()))
		}
	}
	return lists.SortedSet(hosts)
}

func (s *StandIn) closeAtEnd(c io.Closer) (stop func() bool) {
	return context.AfterFunc(s.ctx, func() { c.Close() })
}

func (s *StandIn) listen(to netip.AddrPort) (int, error) {
	listener, err := net.Listen("tcp4", "127.0.0.1:0")
	if err != nil {
		return 0, err
	}
	s.closeAtEnd(listener)
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go s.greet(conn, to)
		}
	}()
	return listener.Addr().(*net.TCPAddr).Port, nil
}

func (s *StandIn) listenForDatagrams(to netip.AddrPort) (int, error) {
	conn, err := net.ListenPacket("udp4", "127.0.0.1:0")
	if err != nil {
		return 0, err
	}
	s.closeAtEnd(conn)
	go func() {
		buffer := make([]byte, 1<<16)
		for {
			n, from, err := conn.ReadFrom(buffer)
			if err != nil {
				return
			}
			data := slices.Clone(buffer[:n])
			if to.Port() == DNSPort {
				go func() { _, _ = conn.WriteTo(s.resolve(data, to), from) }()
			} else {
				s.Unread("UDP", to, data)
			}
		}
	}()
	return conn.LocalAddr().(*net.UDPAddr).Port, nil
}

// peeked is a connection whose first bytes have been looked at.
type peeked struct {
	net.Conn
	reader *bufio.Reader
}

func (p peeked) Read(into []byte) (int, error) { return p.reader.Read(into) }

// peek waits for the first bytes. A client on a port that is not the web's may be waiting for a greeting.
func peek(conn net.Conn, port uint16) (_ net.Conn, first []byte, err error) {
	if !slices.Contains([]uint16{80, 443}, port) {
		_ = conn.SetReadDeadline(time.Now().Add(3 * time.Second))
		defer func() { _ = conn.SetReadDeadline(time.Time{}) }()
	}
	reader := bufio.NewReader(conn)
	_, err = reader.Peek(1)
	first, _ = reader.Peek(reader.Buffered())
	return peeked{conn, reader}, first, err
}

var requestLine = lazy.Regexp(`^[A-Z]{3,10} (/|https?://)`)

// greet hands on a connection that speaks HTTP, inside TLS or not. Any other is cut off, and recorded:
// it might have carried a write.
func (s *StandIn) greet(raw net.Conn, to netip.AddrPort) {
	const handshake = 0x16
	defer s.closeAtEnd(raw)()
	conn, first, err := peek(raw, to.Port())
	kind := "TCP"
	if err == nil && first[0] == handshake {
		secure := tls.Server(conn, &tls.Config{NextProtos: []string{"http/1.1"}, GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
			return certificate(cmp.Or(hello.ServerName, s.NameOf(to.Addr())))
		}})
		conn, first, kind = secure, nil, "TLS"
		if secure.Handshake() == nil {
			conn, first, err = peek(secure, to.Port())
		}
	}
	switch {
	case requestLine().Match(first):
		s.trusted.Store(to, kind == "TLS")
		select {
		case s.accepted <- conn:
			return
		case <-s.ctx.Done():
		}
	// A client that does not trust us may finish its handshake and hang up.
	case err == nil || errors.Is(err, os.ErrDeadlineExceeded) || kind == "TLS" && !s.isTrusted(to):
		s.Unread(kind, to, nil)
	}
	raw.Close()
}

func (s *StandIn) isTrusted(to netip.AddrPort) bool {
	trusted, _ := s.trusted.Load(to)
	return trusted == true
}

// Unread records traffic that is not HTTP.
func (s *StandIn) Unread(kind string, to netip.AddrPort, data []byte) {
	s.record(kind, net.JoinHostPort(s.NameOf(to.Addr()), strconv.Itoa(int(to.Port()))), "", data)
}

// Ran records a run of a program that is stood in for.
func (s *StandIn) Ran(argv []string) {
	arguments, _ := json.Marshal(argv[1:])
	s.record("RUN", "", argv[0], arguments)
}

func (s *StandIn) record(method, host, path string, body []byte) {
	s.Record(&http.Request{Method: method, Host: host, URL: &url.URL{Path: path}, Body: io.NopCloser(bytes.NewReader(body))})
}
