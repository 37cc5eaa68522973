//go:build amd64 || arm64

package trace

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// notification and response are the kernel's seccomp_notif and seccomp_notif_resp.
type notification struct {
	id         uint64
	pid, flags uint32
	number     int32
	arch       uint32
	_          uint64
	args       [6]uint64
}

type response struct {
	id    uint64
	value int64
	errno int32
	flags uint32
}

// proceed lets a call be made.
var proceed = response{flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE}

// result answers a call in the kernel's place.
func result(value int, err error) response {
	if err == nil {
		return response{value: int64(value)}
	}
	errno := unix.EACCES
	errors.As(err, &errno)
	return response{errno: -int32(errno)}
}

// call is a system call that waits for our answer.
type call struct {
	listener uintptr
	id       uint64
	// pid is the thread's.
	pid  int
	args [6]uint64
	owns func(pid int) bool
}

// Attach traces every process that the calling thread starts from now on, beginning with the program first.
// owns reports whether a process, or a negative process group, is the world's.
//
// It cannot be undone. Call it after runtime.LockOSThread, and let the goroutine end without unlocking.
func (t *Trace) Attach(first string, owns func(pid int) bool) error {
	t.noteInstallation(first) // the call that starts it is not seen
	rules := t.rules()
	fd, err := install(program(rules))
	if err != nil {
		return fmt.Errorf("start the trace: %w", err)
	}
	_ = unix.SetNonblock(fd, true)
	listener, ours := os.NewFile(uintptr(fd), "seccomp"), unix.Gettid()
	t.locked(func() { t.listeners = append(t.listeners, listener) })
	t.running.Go(func() {
		defer listener.Close()
		raw, _ := listener.SyscallConn()
		_ = raw.Read(func(fd uintptr) (over bool) {
			return serve(fd, func(n notification) response {
				switch {
				case int(n.pid) == ours:
					return proceed
				case n.arch != nativeArch && t.Seal:
					return t.stop("program/32-bit", "run")
				case n.arch != nativeArch:
					t.noteUnread("whatever a 32-bit program did")
					return proceed
				}
				return rules[n.number].handle(t, &call{listener: fd, id: n.id, pid: int(n.pid), args: n.args, owns: owns})
			})
		})
	})
	return nil
}

// serve answers the calls that wait, and reports whether the last traced process has gone.
func serve(listener uintptr, handle func(notification) response) (over bool) {
	for {
		// To receive would block, whatever the descriptor's flags.
		ready := []unix.PollFd{{Fd: int32(listener), Events: unix.POLLIN}}
		_, err := unix.Poll(ready, 0)
		if err != nil || ready[0].Revents == unix.POLLERR { // interrupted
			continue
		}
		if ready[0].Revents&unix.POLLIN == 0 {
			return ready[0].Revents&unix.POLLHUP != 0
		}
		var n notification
		if ioctl(listener, unix.SECCOMP_IOCTL_NOTIF_RECV, unsafe.Pointer(&n)) != nil {
			continue
		}
		r := handle(n)
		r.id = n.id
		for errors.Is(ioctl(listener, unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&r)), unix.EINTR) {
			continue
		}
	}
}

func ioctl(fd, request uintptr, argument unsafe.Pointer) error {
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, fd, request, uintptr(argument)); errno != 0 {
		return errno
	}
	return nil
}

func (t *Trace) stop(what, tried string) response {
	t.noteStopped(what, tried)
	return result(0, unix.EACCES)
}

// unreadable answers a call whose arguments could not be read. A bad address is for the kernel to refuse.
func (t *Trace) unreadable(c *call, err error, mustStop bool) response {
	if !errors.Is(err, os.ErrPermission) {
		return proceed
	}
	if mustStop {
		return t.stop("process/"+nameOf(c.pid), "a call that could not be read")
	}
	t.noteUnread("what the process " + nameOf(c.pid) + " did outside the world, since its calls could not be read")
	return proceed
}

func proc(pid int, name string) string { return "/proc/" + strconv.Itoa(pid) + "/" + name }

func nameOf(pid int) string {
	name, _ := os.ReadFile(proc(pid, "comm"))
	return strings.ToValidUTF8(strings.TrimSpace(string(name)), "?")
}

// field reads a number from a file of /proc that has a NAME: on each line.
func field(path, name string, base int) int {
	text, _ := os.ReadFile(path)
	_, after, _ := strings.Cut("\n"+string(text), "\n"+name+":")
	line, _, _ := strings.Cut(after, "\n")
	number, _ := strconv.ParseInt(strings.TrimSpace(line), base, 64)
	return int(number)
}

func (c *call) int(argument int) int { return int(int32(c.args[argument])) }

func (c *call) descriptor(argument int) string {
	return proc(c.pid, "fd/"+strconv.Itoa(c.int(argument)))
}

func (c *call) bytes(address uint64, size int) ([]byte, error) {
	data := make([]byte, size)
	return data, c.copy(unix.Pread, address, data)
}

func (c *call) write(address uint64, data []byte) error {
	return c.copy(unix.Pwrite, address, data)
}

// copy goes by /proc, since some versions of Docker's default profile lack process_vm_readv.
func (c *call) copy(how func(int, []byte, int64) (int, error), address uint64, data []byte) error {
	if len(data) == 0 {
		return nil
	}
	memory, err := unix.Open(proc(c.pid, "mem"), unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(memory)
	n, err := how(memory, data, int64(address))
	if err == nil && n < len(data) {
		return unix.EFAULT
	}
	return err
}

// text reads a string of up to PATH_MAX, in pieces that never cross into a page which may not be there.
func (c *call) text(address uint64) (string, error) {
	const piece = 512
	var text []byte
	for len(text) < unix.PathMax {
		data, err := c.bytes(address, int(piece-address%piece))
		if err != nil {
			return "", err
		}
		before, _, ended := bytes.Cut(data, []byte{0})
		text, address = append(text, before...), address+uint64(len(data))
		if ended {
			break
		}
	}
	return string(text), nil
}
