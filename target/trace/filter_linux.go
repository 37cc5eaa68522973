//go:build amd64 || arm64

package trace

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/guardproof/guardproof/target/host/landlock"
)

// Available returns nil if this process can trace another.
var Available = sync.OnceValue(func() error {
	scope, _ := os.ReadFile("/proc/sys/kernel/yama/ptrace_scope")
	if level := strings.TrimSpace(string(scope)); level == "3" || level == "2" && os.Geteuid() != 0 {
		return fmt.Errorf("%w, and kernel.yama.ptrace_scope below 2", ErrUnavailable)
	}
	tried := make(chan error)
	go landlock.OnOwnThread(func() { tried <- tryFilter() })
	if err := <-tried; err != nil {
		return fmt.Errorf("%w, with seccomp notifications that nothing else has taken (%w)", ErrUnavailable, err)
	}
	return nil
})

// tryFilter spends its thread on it.
func tryFilter() error {
	listener, err := install([]unix.SockFilter{answer(unix.SECCOMP_RET_ALLOW)})
	if err == nil {
		unix.Close(listener)
		_, err = (&call{pid: os.Getpid()}).bytes(uint64(uintptr(unsafe.Pointer(&readable))), 1)
	}
	return err
}

var readable byte

func install(program []unix.SockFilter) (listener int, err error) {
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return 0, err
	}
	// Without SPEC_ALLOW, some kernels slow a filtered process down against Spectre.
	const flags = unix.SECCOMP_FILTER_FLAG_NEW_LISTENER | unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV | unix.SECCOMP_FILTER_FLAG_SPEC_ALLOW
	filter := unix.SockFprog{Len: uint16(len(program)), Filter: &program[0]}
	fd, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(&filter)))
	if errno != 0 {
		return 0, errno
	}
	return int(fd), nil
}

// The places in a seccomp_data. An argument has its low half first.
const numberAt, archAt, argumentsAt = 0, 4, 16

func load(offset int) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: uint32(offset)}
}

func jump(test uint16, value uint32, ifSo, ifNot int) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_JMP | test | unix.BPF_K, K: value, Jt: uint8(ifSo), Jf: uint8(ifNot)}
}

func answer(action uint32) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: action}
}

var allow, notify = answer(unix.SECCOMP_RET_ALLOW), answer(unix.SECCOMP_RET_USER_NOTIF)

// test is the part of a filter that decides one call.
type test = []unix.SockFilter

func ifAnyBit(argument int, bits uint32) test {
	return test{load(argumentsAt + 8*argument), jump(unix.BPF_JSET, bits, 0, 1), notify, allow}
}

func unlessAnyBit(argument int, bits uint32) test {
	return test{load(argumentsAt + 8*argument), jump(unix.BPF_JSET, bits, 1, 0), notify, allow}
}

func ifNotNull(argument int) test {
	at := argumentsAt + 8*argument
	return test{load(at), jump(unix.BPF_JEQ, 0, 0, 2), load(at + 4), jump(unix.BPF_JEQ, 0, 1, 0), notify, allow}
}

// onHeap keeps its value off the stack.
var onHeap = new([64]byte)

// unlessOurs lets through the execve that starts the server. Until that call is made, Go holds the thread
// that forked, and a garbage collection would wait for it while it waited for us. The call is known by
// its path, which is in our heap: Go puts that at a random place, where another process has next to no chance to point.
func unlessOurs() test {
	const around = 2 // times 4 GiB
	heap := uint32(uintptr(unsafe.Pointer(onHeap)) >> 32)
	return test{load(argumentsAt + 4), jump(unix.BPF_JGE, max(heap, around)-around, 0, 1), jump(unix.BPF_JGT, heap+around, 0, 1), notify, allow}
}

func program(rules map[int32]rule) []unix.SockFilter {
	const x32 = 0x40000000
	filter := test{
		load(archAt), jump(unix.BPF_JEQ, nativeArch, 1, 0), notify,
		load(numberAt), jump(unix.BPF_JGE, x32, 0, 1), answer(unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS)),
		// Its operations would go round the filter. Told that there is none, runtimes use plain calls.
		jump(unix.BPF_JEQ, unix.SYS_IO_URING_SETUP, 0, 1), answer(unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS)),
	}
	for number, rule := range rules {
		decide := rule.when
		if decide == nil {
			decide = test{notify}
		}
		filter = append(filter, jump(unix.BPF_JEQ, uint32(number), 0, len(decide)))
		filter = append(filter, decide...)
	}
	return append(filter, allow)
}
