//go:build amd64 || arm64

package trace

import (
	"encoding/binary"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/guardproof/guardproof/target/trace/standin"
)

// lookupSockets are where the C library asks about names and users. Turned away, it reads files and asks DNS itself.
var lookupSockets = []string{"/run/nscd", "/var/run/nscd", "/run/systemd/resolve", "/run/systemd/userdb", "/run/avahi-daemon", "/var/lib/sss/pipes"}

// peer reads a socket address. That of any other family is the zero Peer.
func (c *call) peer(address, size uint64) (Peer, error) {
	raw, err := c.bytes(address, int(min(uint32(size), unix.SizeofSockaddrAny)))
	if err != nil || len(raw) < 3 {
		return Peer{}, err
	}
	var ip netip.Addr
	switch family := binary.NativeEndian.Uint16(raw); {
	case family == unix.AF_UNIX && raw[2] == 0:
		return Peer{Socket: "@" + strings.ToValidUTF8(strings.TrimRight(string(raw[3:]), "\x00"), "?")}, nil
	case family == unix.AF_UNIX:
		path, err := c.fromFolder(none, unix.ByteSliceToString(raw[2:]), true)
		return Peer{Socket: path}, err
	case family == unix.AF_INET && len(raw) >= 8:
		ip = netip.AddrFrom4([4]byte(raw[4:]))
	case family == unix.AF_INET6 && len(raw) >= 24:
		ip = netip.AddrFrom16([16]byte(raw[8:])).Unmap()
	default:
		return Peer{}, nil
	}
	return Peer{Address: netip.AddrPortFrom(ip, binary.BigEndian.Uint16(raw[2:])), Host: ip.String()}, nil
}

// protocol is that of the socket in the first argument, such as TCP, UDPv6 or UNIX-STREAM.
func (c *call) protocol() string {
	var name [32]byte
	_, _ = unix.Getxattr(c.descriptor(0), "system.sockprotoname", name[:])
	return unix.ByteSliceToString(name[:])
}

func (c *call) isUnix() bool { return strings.HasPrefix(c.protocol(), "UNIX") }

func (c *call) isStream() bool { return strings.Contains(c.protocol(), "TCP") }

func (t *Trace) connect(c *call) response {
	to, err := c.peer(c.args[1], c.args[2])
	switch {
	case err != nil:
		return t.unreadable(c, err, t.Seal || t.StandIn != nil && !c.isUnix())
	case to.Socket != "":
		return t.reachSocket(to)
	case !to.Address.IsValid():
		return proceed
	}
	stream := c.isStream()
	if t.StandIn != nil {
		to.Host = t.StandIn.NameOf(to.Address.Addr())
	}
	if stream {
		t.noteHost(to)
	}
	if t.diverts(to, stream) {
		return result(0, t.divert(c, to.Address, stream))
	}
	// Resolvers connect a datagram socket just to learn a route.
	if stream || to.Address.Port() != standin.DNSPort && to.Address.Addr().IsLoopback() {
		t.notePeer(to)
	}
	return proceed
}

func (t *Trace) noteHost(to Peer) {
	t.locked(func() { t.log.Hosts = logged(t.log.Hosts, to.String()) })
}

func (t *Trace) notePeer(to Peer) {
	if to.Socket != "" || !standin.IsLocal(to.Address.Addr()) || !t.listensOn(to.Address.Port()) {
		t.locked(func() { t.peers[to] = true })
	}
}

func (t *Trace) diverts(to Peer, stream bool) bool {
	switch port := to.Address.Port(); {
	case t.StandIn == nil:
		return false
	case port == standin.DNSPort && !stream:
		return true
	case standin.IsLocal(to.Address.Addr()) && (!t.Seal || t.OwnPort(int(port)) || t.listensOn(port)):
		return false
	}
	return !t.StandIn.LetsThrough(to.Address)
}

func (t *Trace) reachSocket(to Peer) response {
	var own bool
	t.locked(func() { own = t.sockets[to.Socket] })
	_, err := os.Lstat(to.Socket)
	switch isLookup := slices.ContainsFunc(lookupSockets, func(folder string) bool { return within(folder, to.Socket) }); {
	case own, err != nil && to.Socket[0] != '@':
		return proceed
	case isLookup && (t.Seal || t.StandIn != nil && !strings.Contains(to.Socket, "/userdb") && !strings.Contains(to.Socket, "/sss/")):
		return result(0, unix.ENOENT)
	case isLookup:
		return proceed
	case t.Seal && !within(t.Root, to.Socket):
		return t.stop("socket/"+strings.TrimPrefix(to.Socket, "/"), "connect")
	}
	t.noteHost(to)
	t.notePeer(to)
	return proceed
}

// divert connects the process's socket to the stand-in.
func (t *Trace) divert(c *call, to netip.AddrPort, stream bool) error {
	port, err := t.StandIn.PortFor(to, stream)
	if err != nil {
		t.noteStopped("address/"+to.String(), "connect")
		return err
	}
	socket, err := c.borrowSocket()
	if err != nil {
		socket, err = c.replaceSocket(stream)
	}
	if err != nil {
		t.noteStopped("address/"+to.String(), "connect")
		return err
	}
	defer unix.Close(socket)
	loopback := netip.AddrFrom4([4]byte{127, 0, 0, 1})
	if strings.HasSuffix(c.protocol(), "v6") {
		_ = unix.SetsockoptInt(socket, unix.IPPROTO_IPV6, unix.IPV6_V6ONLY, 0)
		return unix.Connect(socket, &unix.SockaddrInet6{Port: port, Addr: loopback.As16()})
	}
	return unix.Connect(socket, &unix.SockaddrInet4{Port: port, Addr: loopback.As4()})
}

// borrowSocket gives a descriptor of the very socket that the process holds.
func (c *call) borrowSocket() (int, error) {
	process, err := unix.PidfdOpen(field(proc(c.pid, "status"), "Tgid", 10), 0)
	if err != nil {
		return 0, err
	}
	defer unix.Close(process)
	return unix.PidfdGetfd(process, c.int(0), 0)
}

// replaceSocket gives the process a new socket in place of its own, for Docker's default profile forbids borrowing.
func (c *call) replaceSocket(stream bool) (int, error) {
	family, kind := unix.AF_INET, unix.SOCK_DGRAM
	if strings.HasSuffix(c.protocol(), "v6") {
		family = unix.AF_INET6
	}
	if stream {
		kind = unix.SOCK_STREAM
	}
	flags := field(strings.Replace(c.descriptor(0), "/fd/", "/fdinfo/", 1), "flags", 8)
	socket, err := unix.Socket(family, kind|flags&unix.O_NONBLOCK|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return 0, err
	}
	request := struct { // seccomp_notif_addfd
		id                           uint64
		flags, from, to, flagsOfCopy uint32
	}{c.id, unix.SECCOMP_ADDFD_FLAG_SETFD, uint32(socket), uint32(c.int(0)), uint32(flags & unix.O_CLOEXEC)}
	for err = unix.EINTR; err == unix.EINTR; { //nolint:errorlint // a bare errno
		err = ioctl(c.listener, unix.SECCOMP_IOCTL_NOTIF_ADDFD, unsafe.Pointer(&request))
	}
	if err != nil {
		unix.Close(socket)
	}
	return socket, err
}

// recvfrom gives an answer of the stand-in's the address of the name server that was asked, which some resolvers check.
func (t *Trace) recvfrom(c *call) response {
	if c.protocol() != "UDP" {
		return proceed
	}
	socket, err := c.borrowSocket()
	if err != nil {
		return proceed
	}
	defer unix.Close(socket)
	peer, _ := unix.Getpeername(socket)
	ours, connected := peer.(*unix.SockaddrInet4)
	if !connected {
		return proceed
	}
	asked := t.StandIn.NameServerAt(ours.Port)
	room, err := c.bytes(c.args[5], 4)
	if !asked.Addr().Is4() || err != nil || binary.NativeEndian.Uint32(room) < unix.SizeofSockaddrInet4 {
		return proceed
	}
	data := make([]byte, min(c.args[2], 1<<16))
	n, _, err := unix.Recvfrom(socket, data, c.int(3)|unix.MSG_DONTWAIT)
	if err != nil {
		return proceed
	}
	from := binary.BigEndian.AppendUint16(binary.NativeEndian.AppendUint16(nil, unix.AF_INET), asked.Port())
	_ = c.write(c.args[4], slices.Concat(from, asked.Addr().AsSlice(), make([]byte, 8)))
	_ = c.write(c.args[5], binary.NativeEndian.AppendUint32(nil, unix.SizeofSockaddrInet4))
	return result(n, c.write(c.args[1], data[:min(n, len(data))]))
}

func (t *Trace) sendto(c *call) response {
	data, _ := c.bytes(c.args[1], int(min(c.args[2], 1<<16)))
	return t.send(c, c.args[4], c.args[5], data)
}

func (t *Trace) sendMessages(c *call, count int) response {
	const size, most = unix.SizeofMsghdr + 8, 1024 // of an mmsghdr
	for i := range uint64(min(max(count, 0), most)) {
		header, err := c.bytes(c.args[1]+i*size, 12)
		if err != nil {
			return t.unreadable(c, err, strings.HasPrefix(c.protocol(), "UDP"))
		}
		if name := binary.NativeEndian.Uint64(header); name != 0 {
			if r := t.send(c, name, uint64(binary.NativeEndian.Uint32(header[8:])), nil); r != proceed {
				return r
			}
		}
	}
	return proceed
}

// send handles a message that carries its own address. One for a remote host is taken and dropped.
func (t *Trace) send(c *call, address, size uint64, data []byte) response {
	to, err := c.peer(address, size)
	switch {
	case err != nil:
		return t.unreadable(c, err, t.StandIn != nil && strings.HasPrefix(c.protocol(), "UDP"))
	case to.Socket != "":
		return t.reachSocket(to)
	case !to.Address.IsValid():
		return proceed
	case to.Address.Port() == standin.DNSPort && !t.Seal: // the answer would have to come from that very address
		return proceed
	case t.diverts(to, c.isStream()):
		t.StandIn.Unread("UDP", to.Address, data)
		return result(0, unix.ENETUNREACH)
	}
	t.notePeer(to)
	return proceed
}

func (t *Trace) bind(c *call) response {
	at, err := c.peer(c.args[1], c.args[2])
	if err != nil || at.Socket == "" {
		return t.listen(c)
	}
	r := t.changePath(c, at.Socket, making)
	if _, err := os.Lstat(at.Socket); err != nil && r == proceed {
		t.locked(func() { t.sockets[at.Socket] = true })
	}
	return r
}

func (t *Trace) listen(c *call) response {
	inode, _ := os.Readlink(c.descriptor(0))
	t.locked(func() { t.sockets[inode] = true })
	return proceed
}

// listensOn reports whether a traced process has bound the port.
func (t *Trace) listensOn(port uint16) (found bool) {
	const localAddress, inode = 1, 9
	t.locked(func() { found = len(t.sockets) > 0 })
	if !found || t.OwnPort != nil && t.OwnPort(int(port)) {
		return false
	}
	suffix := fmt.Sprintf(":%04X", port)
	for _, table := range []string{"tcp", "tcp6", "udp", "udp6"} {
		text, _ := os.ReadFile("/proc/thread-self/net/" + table)
		for line := range strings.Lines(string(text)) {
			if fields := strings.Fields(line); len(fields) > inode && strings.HasSuffix(fields[localAddress], suffix) {
				t.locked(func() { found = t.sockets["socket:["+fields[inode]+"]"] })
				if found {
					return true
				}
			}
		}
	}
	return false
}
