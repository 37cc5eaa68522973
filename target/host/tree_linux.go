package host

import (
	"bytes"
	"fmt"
	"hash/maphash"
	"os"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

func dieWithUs(attributes *syscall.SysProcAttr) { attributes.Pdeathsig = syscall.SIGKILL }

var ourStart = sync.OnceValue(func() int64 {
	self, _ := readStat(os.Getpid())
	return self.started
})

// processes lists those that started after we did, and so may descend from us.
func processes() []processInfo {
	proc, err := os.Open("/proc")
	if err != nil {
		return nil
	}
	defer proc.Close()
	names, _ := proc.Readdirnames(-1)
	var all []processInfo
	for _, name := range names {
		if pid, err := strconv.Atoi(name); err == nil && pid != os.Getpid() {
			if p, ok := readStat(pid); ok && p.started >= ourStart() {
				all = append(all, p)
			}
		}
	}
	return all
}

// readStat reports false for a process that is gone, or is a zombie with no thread left.
func readStat(pid int) (processInfo, bool) {
	// The fields of proc_pid_stat(5), counted from the one after the name.
	const state, parent, group, threads, started = 0, 1, 2, 17, 19
	fd, err := syscall.Open("/proc/"+strconv.Itoa(pid)+"/stat", syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
	if err != nil {
		return processInfo{}, false
	}
	var buffer [1024]byte
	n, _ := syscall.Read(fd, buffer[:])
	syscall.Close(fd)
	line := buffer[:max(n, 0)]
	fields := strings.Fields(string(line[bytes.LastIndexByte(line, ')')+1:]))
	if len(fields) <= started {
		return processInfo{}, false
	}
	number := func(field int) int64 {
		n, _ := strconv.ParseInt(fields[field], 10, 64)
		return n
	}
	p := processInfo{identity{pid, number(started)}, int(number(parent)), int(number(group)), fields[state] == "T"}
	return p, fields[state] != "Z" && fields[state] != "X" || number(threads) > 1
}

// stamp puts the mark, as a number, in a resource limit that Linux no longer enforces. Descendants
// inherit it, and no runtime clears it.
func stamp(pid int, mark string) {
	world, tree := markNumbers(mark)
	_ = unix.Prlimit(pid, unix.RLIMIT_LOCKS, &unix.Rlimit{Cur: world<<treeBits | tree, Max: unix.RLIM_INFINITY}, nil)
}

const treeBits = 20

var markSeed = maphash.MakeSeed()

// markNumbers gives the tree 0 for the start that all of a world's marks share.
func markNumbers(mark string) (world, tree uint64) {
	at := strings.LastIndexByte(mark, '-') + 1
	tree, _ = strconv.ParseUint(strings.TrimSuffix(mark[at:], ".mark"), 10, treeBits)
	return maphash.String(markSeed, mark[:at])>>(treeBits+2) | 1<<(62-treeBits), tree
}

func carries(pid int, mark string) bool {
	var limit unix.Rlimit
	_ = unix.Prlimit(pid, unix.RLIMIT_LOCKS, nil, &limit)
	if world, tree := markNumbers(mark); limit.Cur>>treeBits == world && (tree == 0 || limit.Cur == world<<treeBits|tree) {
		return true
	}
	// A child that we have just forked for another world holds all our descriptors, but closes them on exec.
	if held, _ := os.Readlink(fmt.Sprintf("/proc/%d/fd/%d", pid, markDescriptor)); strings.HasPrefix(held, mark) {
		info, _ := os.ReadFile(fmt.Sprintf("/proc/%d/fdinfo/%d", pid, markDescriptor))
		var position, flags int
		if _, err := fmt.Sscanf(string(info), "pos: %d\nflags: %o", &position, &flags); err == nil && flags&syscall.O_CLOEXEC == 0 {
			return true
		}
	}
	environment, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", pid))
	return bytes.Contains(environment, []byte(mark))
}
