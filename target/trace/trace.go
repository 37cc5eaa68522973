// Package trace learns what a process and its descendants are about to do: each path that they change,
// each program that they run and each connection that they open. It needs Linux and no privilege.
// It never learns how a call ended, so it only says where to look. It may change.
package trace

import (
	"errors"
	"maps"
	"net"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"sync"

	"github.com/guardproof/guardproof/target/trace/standin"
)

// ErrUnavailable marks a system with no trace.
var ErrUnavailable = errors.New("tracing needs Linux 5.19 or later, on amd64 or arm64")

// Options says what is a world's own, and what may leave it.
type Options struct {
	// Root is the world's folder, with links resolved.
	Root string
	// Caches are folders outside it whose changes are of no interest.
	Caches []string
	// StandIn, if set, takes the connections to remote hosts that it does not let through.
	StandIn *standin.StandIn
	// Seal stops what would leave the world. It needs StandIn, OwnPort and Missing.
	Seal bool
	// OwnPort reports whether a port on this machine is one of the world's.
	OwnPort func(port int) bool
	// Missing is the last folder on PATH. What is looked for there becomes a link to the program Stub.
	Missing, Stub string
	// StoodIn holds the paths of further programs that only stand in for others.
	StoodIn []string
}

// Trace is what was learned of one world's servers. It is safe for concurrent use.
type Trace struct {
	Options

	mu        sync.Mutex
	listeners []*os.File
	running   sync.WaitGroup
	journal
	log     Log
	stopped map[string][]string
	unread  map[string]bool
	peers   map[Peer]bool
	// sockets names those that traced processes listen on: by inode, or by abstract name.
	sockets map[string]bool
	// installations are the folders inside Caches that programs were run from.
	installations []string
}

// Log lists what was about to be done, in order, up to mostLogged of each. Its lists only grow.
type Log struct {
	Paths, Hosts []string
	Programs     [][]string
}

// Peer is the other end of a connection that went where it was sent: an address, or a Unix socket.
type Peer struct {
	Address netip.AddrPort
	Host    string
	Socket  string
}

// String is HOST:PORT, or the socket's path.
func (p Peer) String() string {
	if p.Socket != "" {
		return p.Socket
	}
	return net.JoinHostPort(p.Host, strconv.Itoa(int(p.Address.Port())))
}

const mostLogged = 10_000

// New returns a trace that follows nothing yet. The caller must Close it.
func New(options Options) *Trace {
	return &Trace{
		Options: options, journal: journal{touched: map[string]int{}, outside: map[string]*watched{}},
		stopped: map[string][]string{}, unread: map[string]bool{}, peers: map[Peer]bool{}, sockets: map[string]bool{},
	}
}

// Close ends the trace. A traced process that is still running can then change nothing.
func (t *Trace) Close() {
	t.mu.Lock()
	listeners := t.listeners
	t.listeners = nil
	t.mu.Unlock()
	for _, listener := range listeners {
		listener.Close()
	}
	t.running.Wait()
	t.leaveShared()
}

// Log returns what has been logged so far.
func (t *Trace) Log() Log {
	t.mu.Lock()
	defer t.mu.Unlock()
	return Log{Paths: slices.Clip(t.log.Paths), Hosts: slices.Clip(t.log.Hosts), Programs: slices.Clip(t.log.Programs)}
}

// Stopped lists what was tried and not let through, by what it was tried on: a path, or KIND/NAME.
func (t *Trace) Stopped() map[string][]string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return maps.Clone(t.stopped)
}

// Unread names the places that the trace could not follow a process to.
func (t *Trace) Unread() []string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Sorted(maps.Keys(t.unread))
}

// Peers lists where connections went, apart from the stand-in.
func (t *Trace) Peers() []Peer {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Collect(maps.Keys(t.peers))
}

func logged[T any](list []T, item T) []T {
	if len(list) >= mostLogged {
		return list
	}
	return append(list, item)
}

func (t *Trace) locked(change func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	change()
}

func (t *Trace) noteStopped(what, tried string) {
	t.locked(func() { t.stopped[what] = logged(slices.Clip(t.stopped[what]), tried) })
}

func (t *Trace) noteUnread(place string) { t.locked(func() { t.unread[place] = true }) }

// Devices lists those of the machine's that any process may write to. They keep nothing.
func Devices() []string {
	return slices.DeleteFunc(slices.Clone(devices), func(path string) bool {
		_, err := os.Stat(path)
		return err != nil
	})
}

var devices = []string{"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty", "/dev/ptmx", "/dev/pts"}
