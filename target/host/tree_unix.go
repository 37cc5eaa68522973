//go:build unix

package host

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"sync"
	"syscall"
)

// markDescriptor is where a child holds its mark open: above those that shell scripts use.
const markDescriptor = 19

// tree is a process and its descendants. One that has left the process group and lost its parent is
// known by the mark: a path that is both last on its PATH and open in it. Daemons that overwrite their
// environment tend to keep their descriptors, and runtimes that close descriptors keep the environment.
// On Linux there is a third sign, for a job that does both.
type tree struct {
	mark string

	mu       sync.Mutex
	group    int // 0 once the number may be someone else's
	rootGone bool
	known    map[identity]bool
	allGone  bool
}

// identity tells a process from a later one with the same number.
type identity struct {
	pid     int
	started int64
}

// processInfo is a process that the system lists.
type processInfo struct {
	identity
	parent, group int
	stopped       bool
}

func (t *tree) start(cmd *exec.Cmd) error {
	mark, err := os.OpenFile(t.mark, os.O_RDONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer mark.Close()
	cmd.ExtraFiles = append(make([]*os.File, markDescriptor-3), mark)
	// In its own session, a child gets neither the terminal's Ctrl-C nor a terminal to prompt on.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	dieWithUs(cmd.SysProcAttr)
	if err := cmd.Start(); err != nil {
		return err
	}
	t.group = cmd.Process.Pid
	stamp(t.group, t.mark)
	return nil
}

func (t *tree) reaped() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.rootGone = true
	t.forgetEmptyGroup()
}

func (t *tree) forgetEmptyGroup() {
	if t.rootGone && t.group != 0 && syscall.Kill(-t.group, 0) != nil {
		t.group = 0
	}
}

// leave lets what is left of the tree run on until killStrays.
func (t *tree) leave() {}

func killStrays(marks string) error { return (&tree{mark: marks, rootGone: true}).kill() }

// owns reports whether a process, or a negative process group, was started here.
func (s *Scratch) owns(pid int) bool {
	all := &tree{mark: s.marks(), rootGone: true}
	return slices.ContainsFunc(all.members(), func(p processInfo) bool { return p.pid == pid || p.group == -pid })
}

func (t *tree) members() []processInfo {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.allGone {
		return nil
	}
	all := processes(t.mark)
	children := map[int][]processInfo{}
	for _, p := range all {
		if t.rootGone && p.pid == t.group {
			t.group = 0
		}
		children[p.parent] = append(children[p.parent], p)
	}
	var members []processInfo
	found := map[identity]bool{}
	var add func(p processInfo)
	add = func(p processInfo) {
		if !found[p.identity] {
			found[p.identity] = true
			members = append(members, p)
			for _, child := range children[p.pid] {
				add(child)
			}
		}
	}
	for _, p := range all {
		inGroup := t.group != 0 && p.group == t.group
		if inGroup || t.known[p.identity] || !found[p.identity] && carries(p.pid, t.mark) {
			add(p)
		}
	}
	t.forgetEmptyGroup()
	t.known, t.allGone = found, t.group == 0 && len(members) == 0
	return members
}

// signal reports how many members there were.
func (t *tree) signal(signal syscall.Signal) int {
	members := t.members()
	for _, p := range members {
		_ = syscall.Kill(p.pid, signal)
	}
	return len(members)
}

func (t *tree) alive() bool { return len(t.members()) > 0 }

func (t *tree) terminate() { t.signal(syscall.SIGTERM) }

func (t *tree) kill() error {
	t.members()
	t.mu.Lock()
	if t.group != 0 { // one signal to the group cannot be outrun by forking
		_ = syscall.Kill(-t.group, syscall.SIGKILL)
	}
	t.mu.Unlock()
	if !poll(systemLimit, func() bool { return t.signal(syscall.SIGKILL) == 0 }) {
		return fmt.Errorf("%d processes could not be killed", len(t.members()))
	}
	return nil
}

func (t *tree) pause() error {
	// A member that waits in the kernel stops only when it comes out, before it can do anything.
	poll(TermGrace, func() bool {
		still := true
		for _, p := range t.members() {
			if !p.stopped {
				still = false
				_ = syscall.Kill(p.pid, syscall.SIGSTOP)
			}
		}
		return still
	})
	return nil
}

func (t *tree) resume() error {
	t.signal(syscall.SIGCONT)
	return nil
}
