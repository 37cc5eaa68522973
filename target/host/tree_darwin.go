package host

import (
	"bytes"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

func dieWithUs(*syscall.SysProcAttr) {}

func stamp(int, string) {}

// processes lists the user's own that started after we did, and so may descend from us.
func processes(string) []processInfo {
	const stopped, zombie = 4, 5 // from sys/proc.h
	self, err := unix.SysctlKinfoProc("kern.proc.pid", os.Getpid())
	if err != nil {
		return nil
	}
	listed, _ := unix.SysctlKinfoProcSlice("kern.proc.uid", os.Geteuid())
	var all []processInfo
	for _, p := range listed {
		if started := p.Proc.P_starttime.Nano(); p.Proc.P_stat != zombie && started > self.Proc.P_starttime.Nano() {
			all = append(all, processInfo{identity{int(p.Proc.P_pid), started}, int(p.Eproc.Ppid), int(p.Eproc.Pgid), p.Proc.P_stat == stopped})
		}
	}
	return all
}

func carries(pid int, mark string) bool {
	argumentsAndEnvironment, _ := unix.SysctlRaw("kern.procargs2", pid)
	return bytes.Contains(argumentsAndEnvironment, []byte(mark))
}
