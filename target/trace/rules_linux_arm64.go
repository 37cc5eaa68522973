package trace

import "golang.org/x/sys/unix"

const nativeArch, sysStatAt = unix.AUDIT_ARCH_AARCH64, unix.SYS_FSTATAT

func olderCalls(bool) map[int32]rule { return nil }
