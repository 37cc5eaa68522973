//go:build amd64 || arm64

package trace

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// run notes a program, whose arguments are in the argument after its name.
func (t *Trace) run(c *call, folder, name int) response {
	path, err := c.path(operand{folder: folder, name: name})
	if err != nil {
		return t.unreadable(c, err, false)
	}
	stoodIn := t.standInFor(path) || slices.Contains(t.StoodIn, path)
	if unix.Access(path, unix.X_OK) != nil { // a step in the search of PATH
		return proceed
	}
	t.noteInstallation(path)
	argv := []string{strings.ToValidUTF8(path, "?")}
	const mostArguments = 256
	for i := uint64(1); i <= mostArguments; i++ {
		pointer, err := c.bytes(c.args[name+1]+8*i, 8)
		if err != nil || binary.NativeEndian.Uint64(pointer) == 0 {
			break
		}
		argument, _ := c.text(binary.NativeEndian.Uint64(pointer))
		argv = append(argv, strings.ToValidUTF8(argument, "?"))
	}
	if stoodIn {
		argv[0] = filepath.Base(argv[0])
		t.StandIn.Ran(argv)
	}
	t.locked(func() { t.log.Programs = logged(t.log.Programs, argv) })
	return proceed
}

// noteInstallation keeps the node_modules, or Python environment, of a program that is run from a cache.
func (t *Trace) noteInstallation(program string) {
	folder := filepath.Dir(program)
	if !slices.Contains([]string{".bin", "bin"}, filepath.Base(folder)) || !t.isCache(folder) {
		return
	}
	// For a project's own program the cache holds only links, which npx may make again at each start.
	if code, err := filepath.EvalSymlinks(program); err == nil && t.isCache(code) {
		t.locked(func() { t.installations = append(t.installations, filepath.Dir(folder)) })
	}
}

// standInFor puts a program at the path, if a search of PATH has come as far as that.
func (t *Trace) standInFor(path string) bool {
	if !t.Seal || filepath.Dir(path) != t.Missing {
		return false
	}
	_ = os.Symlink(t.Stub, path)
	return true
}

// looksFor handles the call by which shells search PATH.
func looksFor(name int) func(*Trace, *call) response {
	return func(t *Trace, c *call) response {
		path, _ := c.text(c.args[name])
		t.standInFor(path)
		return proceed
	}
}

func signals(pid, signal int) rule {
	return rule{handle: func(t *Trace, c *call) response { return t.signal(c, c.int(pid), c.int(signal)) }}
}

func (t *Trace) signalByDescriptor(c *call) response {
	info := strings.Replace(c.descriptor(0), "/fd/", "/fdinfo/", 1)
	return t.signal(c, max(field(info, "Pid", 10), 0), c.int(1))
}

func (t *Trace) signal(c *call, pid, signal int) response {
	const everyone = -1
	name := "all"
	if pid != everyone {
		name = nameOf(max(pid, -pid))
	}
	// 0 is the caller's own group, and signal 0 only asks.
	if signal == 0 || pid == 0 || pid != everyone && c.owns(pid) {
		return proceed
	}
	if err := unix.Kill(pid, 0); err != nil {
		return result(0, err)
	}
	if status, _ := os.ReadFile(proc(max(pid, -pid), "status")); strings.Contains(string(status), "\nState:\tZ") {
		return result(0, nil)
	}
	t.noteStopped("process/"+name, "send "+unix.SignalName(unix.Signal(signal)))
	return result(0, unix.EPERM)
}
