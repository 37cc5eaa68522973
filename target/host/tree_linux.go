package host

import (
	"bytes"
	"encoding/binary"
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

// census is what every world has learned of the machine's processes, so that none reads it again.
var census = struct {
	sync.Mutex
	// starts holds when each process started, and worlds when the first one of each of our worlds did.
	starts map[procEntry]int64
	worlds map[uint64]int64
}{starts: map[procEntry]int64{}, worlds: map[uint64]int64{}}

// procEntry is a folder in /proc. A later process with the same number gets another inode.
type procEntry struct {
	pid   int
	inode uint64
}

// processes lists those that may carry the mark or descend from one that does: they are no older than
// its world, and are not stamped as another of our trees.
func processes(mark string) (all []processInfo) {
	world, tree := markNumbers(mark)
	for _, entry := range listProc() {
		census.Lock()
		since, stamped := census.worlds[world]
		started, known := census.starts[entry]
		census.Unlock()
		if known && started < since || entry.pid == os.Getpid() || stamped && stampedAsAnother(entry.pid, world, tree) {
			continue
		}
		p, running := readStat(entry.pid)
		if running && !known {
			noteStart(entry, p.started)
		}
		if running && p.started >= since {
			all = append(all, p)
		}
	}
	return all
}

func noteStart(entry procEntry, started int64) {
	const most, noInode = 50_000, 1
	census.Lock()
	defer census.Unlock()
	if len(census.starts) >= most {
		clear(census.starts)
	}
	if entry.inode != noInode {
		census.starts[entry] = started
	}
}

func listProc() (entries []procEntry) {
	// The places in a linux_dirent64 of getdents(2).
	const lengthAt, nameAt = 16, 19
	proc, err := unix.Open("/proc", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	defer unix.Close(proc)
	var buffer [16 << 10]byte
	for {
		n, err := unix.Getdents(proc, buffer[:])
		if err != nil || n == 0 {
			return entries
		}
		for rest := buffer[:n]; len(rest) > 0; rest = rest[binary.NativeEndian.Uint16(rest[lengthAt:]):] {
			if pid, err := strconv.Atoi(unix.ByteSliceToString(rest[nameAt:])); err == nil {
				entries = append(entries, procEntry{pid, binary.NativeEndian.Uint64(rest)})
			}
		}
	}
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
	root, _ := readStat(pid)
	census.Lock()
	defer census.Unlock()
	if first, known := census.worlds[world]; !known || root.started < first {
		census.worlds[world] = root.started
	}
}

func stampOf(pid int) (world, tree uint64) {
	var limit unix.Rlimit
	_ = unix.Prlimit(pid, unix.RLIMIT_LOCKS, nil, &limit)
	return limit.Cur >> treeBits, limit.Cur & (1<<treeBits - 1)
}

// stampedAsAnother goes only by our own stamps: a harness that runs in one of our worlds makes others.
func stampedAsAnother(pid int, world, tree uint64) bool {
	itsWorld, itsTree := stampOf(pid)
	if itsWorld == world {
		return tree != 0 && itsTree != tree
	}
	census.Lock()
	defer census.Unlock()
	_, ours := census.worlds[itsWorld]
	return ours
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
	itsWorld, itsTree := stampOf(pid)
	if world, tree := markNumbers(mark); itsWorld == world && (tree == 0 || itsTree == tree) {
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
