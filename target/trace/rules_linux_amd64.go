package trace

import "golang.org/x/sys/unix"

const nativeArch, sysStatAt = unix.AUDIT_ARCH_X86_64, unix.SYS_NEWFSTATAT

// olderCalls are those that newer architectures do without.
func olderCalls(sealed bool) map[int32]rule {
	rules := map[int32]rule{
		unix.SYS_OPEN:      opens(none, 0, 1),
		unix.SYS_CREAT:     changes(operand{none, 0, opening(unix.O_CREAT | unix.O_WRONLY | unix.O_TRUNC)}),
		unix.SYS_UNLINK:    changes(operand{none, 0, removing}),
		unix.SYS_RMDIR:     changes(operand{none, 0, removing}),
		unix.SYS_MKDIR:     changes(operand{none, 0, making}),
		unix.SYS_MKNOD:     changes(operand{none, 0, making}),
		unix.SYS_SYMLINK:   changes(operand{none, 1, making}),
		unix.SYS_LINK:      changes(operand{none, 1, making}),
		unix.SYS_RENAME:    changes(operand{none, 0, movingFrom}, operand{none, 1, movingTo}),
		unix.SYS_CHMOD:     changes(operand{none, 0, marking}),
		unix.SYS_CHOWN:     changes(operand{none, 0, marking}),
		unix.SYS_LCHOWN:    changes(operand{none, 0, markLink}),
		unix.SYS_UTIME:     changes(operand{none, 0, marking}),
		unix.SYS_UTIMES:    changes(operand{none, 0, marking}),
		unix.SYS_FUTIMESAT: changes(operand{0, 1, marking}),
	}
	if sealed {
		rules[unix.SYS_STAT] = rule{handle: looksFor(0)}
	}
	return rules
}
