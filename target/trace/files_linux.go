//go:build amd64 || arm64

package trace

import (
	"encoding/binary"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// operand is a path in a call, by the arguments that hold its folder's descriptor and its name.
type operand struct {
	folder, name int
	change
}

func ownerOf(info fs.FileInfo) string {
	stat := info.Sys().(*syscall.Stat_t)
	return fmt.Sprint(stat.Uid, stat.Gid, stat.Ino)
}

const writingFlags = unix.O_WRONLY | unix.O_RDWR | unix.O_CREAT | unix.O_TRUNC

func opening(flags int) change {
	exclusive := flags&(unix.O_CREAT|unix.O_EXCL) == unix.O_CREAT|unix.O_EXCL
	return change{
		verb: "write", follows: flags&unix.O_NOFOLLOW == 0 && !exclusive, needsFile: flags&unix.O_CREAT == 0, needsNone: exclusive,
		destroys: flags&unix.O_APPEND == 0, onlyOpens: flags&(unix.O_WRONLY|unix.O_TRUNC|unix.O_EXCL) == 0,
	}
}

func opens(folder, name, flags int) rule {
	return rule{when: ifAnyBit(flags, writingFlags), handle: func(t *Trace, c *call) response {
		return t.change(c, operand{folder, name, opening(c.int(flags))})
	}}
}

func (t *Trace) openat2(c *call) response {
	how, err := c.bytes(c.args[2], 8)
	if err != nil {
		return t.unreadable(c, err, t.Seal)
	}
	if flags := int(binary.NativeEndian.Uint64(how)); flags&writingFlags != 0 {
		return t.change(c, operand{0, 1, opening(flags)})
	}
	return proceed
}

func changes(operands ...operand) rule {
	return rule{handle: func(t *Trace, c *call) response { return t.change(c, operands...) }}
}

func marksAt(flags int) rule {
	return rule{handle: func(t *Trace, c *call) response {
		if c.int(flags)&unix.AT_SYMLINK_NOFOLLOW != 0 {
			return t.change(c, operand{0, 1, markLink})
		}
		return t.change(c, operand{0, 1, marking})
	}}
}

func (t *Trace) change(c *call, operands ...operand) response {
	for _, o := range operands {
		path, err := c.path(o)
		if err != nil {
			return t.unreadable(c, err, t.Seal)
		}
		if r := t.changePath(c, path, o.change); r != proceed {
			return r
		}
	}
	return proceed
}

func (t *Trace) changePath(c *call, path string, what change) response {
	if !filepath.IsAbs(path) { // such as a pipe
		return proceed
	}
	info, err := os.Lstat(path)
	switch exists := err == nil; {
	case what.needsFile && !exists && c.sharesOurMounts(), what.needsNone && exists:
		return proceed
	case within(t.Root, path):
		t.touch(path, what)
	case slices.ContainsFunc(devices, func(device string) bool { return within(device, path) }) && what.verb == "write",
		within("/proc", path) && !within("/proc/sys", path), t.isCache(path):
		// A sealed process is refused all but the devices, by Landlock.
	case t.Seal:
		if err := c.refusal(path, exists, what); err != nil {
			return result(0, err)
		}
		return t.stop(path, what.verb)
	case !c.sharesOurMounts():
		t.noteUnread("files outside the world that a process with mounts of its own wrote")
	case within("/proc", path), within("/sys", path), exists && !what.inFolder && info.Mode()&(fs.ModeDevice|fs.ModeNamedPipe) != 0:
		t.noteUnread("what was written to " + path)
	default:
		t.touch(path, what)
	}
	return proceed
}

// refusal is the error with which the system itself would answer the call. That is no doing of the seal's.
func (c *call) refusal(path string, exists bool, what change) error {
	if what.inFolder || !exists {
		path = filepath.Dir(path)
	}
	err := unix.Access(proc(c.pid, "root")+path, unix.W_OK)
	if what.verb == marking.verb && err != unix.EROFS { //nolint:errorlint // a bare errno
		return nil // an owner needs no leave to write
	}
	return err
}

func (c *call) sharesOurMounts() bool {
	theirs, _ := os.Readlink(proc(c.pid, "ns/mnt"))
	ours, _ := os.Readlink("/proc/thread-self/ns/mnt")
	return theirs == ours || theirs == ""
}

// path gives an operand in full, with its links resolved.
func (c *call) path(o operand) (path string, err error) {
	if o.name != none && c.args[o.name] != 0 {
		path, err = c.text(c.args[o.name])
	}
	if err != nil {
		return "", err
	}
	return c.fromFolder(o.folder, path, o.follows)
}

func (c *call) fromFolder(folder int, path string, follow bool) (string, error) {
	if filepath.IsAbs(path) {
		return c.resolve("/", path, follow), nil
	}
	link := proc(c.pid, "cwd")
	if folder != none && c.int(folder) != unix.AT_FDCWD {
		link = c.descriptor(folder)
	}
	start, err := os.Readlink(link)
	if err != nil || path == "" {
		return start, err
	}
	return c.resolve(start, path, follow), nil
}

// resolve follows links as the kernel will for that process, and keeps any part that does not exist.
func (c *call) resolve(at, path string, followLast bool) string {
	const mostLinks = 40
	names := strings.Split(strings.TrimRight(path, "/"), "/")
	for links := 0; len(names) > 0; {
		next := filepath.Join(at, names[0])
		names = names[1:]
		if next == "/proc/self" || next == "/proc/thread-self" {
			next = "/proc/" + strconv.Itoa(c.pid)
		}
		target, err := os.Readlink(next)
		if err != nil || len(names) == 0 && !followLast || links == mostLinks {
			at = next
			continue
		}
		links++
		names = append(strings.Split(target, "/"), names...)
		if filepath.IsAbs(target) {
			at = "/"
		}
	}
	return at
}
