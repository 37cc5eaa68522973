package host

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"sync"
	"time"
)

// Ports come from below the range that systems hand out, so that no outgoing connection takes one
// before its server has bound it. The count is prime, so that any stride visits them all.
const firstPort, portCount = 10_100, 19_889

var ports struct {
	sync.Mutex
	at, stride int
	given      [portCount]bool
}

// FreePort is a loopback port that nothing listens on. None comes twice until all 19,889 have been tried.
func FreePort() (int, error) {
	defer holdForks()()
	listener, err := Listen()
	if err != nil {
		return 0, err
	}
	return listener.Addr().(*net.TCPAddr).Port, listener.Close()
}

// Listen listens on the port that FreePort would give.
func Listen() (listener net.Listener, err error) {
	ports.Lock()
	defer ports.Unlock()
	if ports.stride == 0 {
		ports.at, ports.stride = rand.N(portCount), 1+rand.N(portCount-1)
	}
	for range portCount {
		ports.at = (ports.at + ports.stride) % portCount
		listener, err = net.Listen("tcp", Loopback(firstPort+ports.at))
		if err == nil {
			ports.given[ports.at] = true
			return listener, nil
		}
	}
	return nil, fmt.Errorf("no port is free: %w", err)
}

func handedOut(port int) bool {
	ports.Lock()
	defer ports.Unlock()
	return port >= firstPort && port < firstPort+portCount && ports.given[port-firstPort]
}

// Loopback is the address of a port on this machine.
func Loopback(port int) string { return fmt.Sprintf("127.0.0.1:%d", port) }

// Reset closes a connection so that its other end gets an error, not an end of file.
func Reset(conn net.Conn) {
	if tcp, ok := conn.(*net.TCPConn); ok {
		_ = tcp.SetLinger(0)
	}
	conn.Close()
}

// Listening reports whether something accepts connections at HOST:PORT.
func Listening(ctx context.Context, address string) bool { return accepts(ctx, address, false) }

func accepts(ctx context.Context, address string, proxied bool) bool {
	conn, err := (&net.Dialer{Timeout: 2 * time.Second}).DialContext(ctx, "tcp", address)
	if err != nil {
		return false
	}
	defer conn.Close()
	if !proxied {
		return true
	}
	// Docker's proxy accepts at once, and hangs up when it finds nothing behind it.
	_ = conn.SetReadDeadline(time.Now().Add(300 * time.Millisecond))
	_, err = conn.Read(make([]byte, 1))
	return err == nil || errors.Is(err, os.ErrDeadlineExceeded)
}

// WaitForPort returns when the process accepts connections at HOST:PORT, or has exited, or ctx ends.
func (p *Process) WaitForPort(ctx context.Context, address string) error {
	for pause := 2 * time.Millisecond; !accepts(ctx, address, p.proxied); pause = min(pause+pause/2, 25*time.Millisecond) {
		select {
		case <-p.done:
			return fmt.Errorf("nothing listens on %s: the process %s", address, p.Status())
		case <-ctx.Done():
			hint := ""
			if p.proxied {
				hint = " (in a container it must listen on 0.0.0.0)"
			}
			return fmt.Errorf("nothing listens on %s%s: %w; the process %s", address, hint, context.Cause(ctx), p.Status())
		case <-time.After(pause):
		}
	}
	return nil
}
