package host

import (
	"errors"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"unsafe"

	"golang.org/x/sys/windows"
)

// tree is a process and its descendants, held in a job object that ends with us.
type tree struct {
	mark string

	mu  sync.Mutex
	job windows.Handle // 0 once closed
}

// strays are the trees whose root has exited while others may run on.
var strays sync.Map

func (t *tree) start(cmd *exec.Cmd) (err error) {
	t.job, err = windows.CreateJobObject(nil, nil)
	if err != nil {
		return err
	}
	defer func() {
		if err != nil {
			_ = t.kill()
		}
	}()
	var limits windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
	limits.BasicLimitInformation.LimitFlags = windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
	if _, err := windows.SetInformationJobObject(t.job, windows.JobObjectExtendedLimitInformation,
		uintptr(unsafe.Pointer(&limits)), uint32(unsafe.Sizeof(limits))); err != nil {
		return err
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{CreationFlags: windows.CREATE_NEW_PROCESS_GROUP}
	if err := cmd.Start(); err != nil {
		return err
	}
	// Assigning fails for a process that has exited already, which is as good.
	return cmd.Process.WithHandle(func(process uintptr) {
		if windows.AssignProcessToJobObject(t.job, windows.Handle(process)) != nil {
			_ = windows.TerminateProcess(windows.Handle(process), 1)
		}
	})
}

func (s *Scratch) owns(int) bool { return false }

func (t *tree) reaped() {}

// leave lets what is left of the tree run on until killStrays.
func (t *tree) leave() {
	if t.alive() {
		strays.Store(t, nil)
	} else {
		_ = t.kill()
	}
}

func killStrays(marks string) (err error) {
	for key := range strays.Range {
		if t := key.(*tree); strings.HasPrefix(t.mark, marks) {
			strays.Delete(t)
			err = errors.Join(err, t.kill())
		}
	}
	return err
}

func (t *tree) alive() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	var accounting struct { // JOBOBJECT_BASIC_ACCOUNTING_INFORMATION
		_                               [4]int64
		pageFaults, total, active, dead uint32
	}
	return t.job != 0 && windows.QueryInformationJobObject(t.job, windows.JobObjectBasicAccountingInformation,
		uintptr(unsafe.Pointer(&accounting)), uint32(unsafe.Sizeof(accounting)), nil) == nil && accounting.active > 0
}

// terminate cannot ask politely: Windows has no SIGTERM.
func (t *tree) terminate() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.job != 0 {
		_ = windows.TerminateJobObject(t.job, 1)
	}
}

func (t *tree) kill() error {
	t.terminate()
	if !poll(systemLimit, func() bool { return !t.alive() }) {
		return errors.New("some processes could not be killed")
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.job != 0 {
		_ = windows.CloseHandle(t.job)
		t.job = 0
	}
	return nil
}

func (t *tree) pause() error {
	return errors.New("a process cannot be paused on Windows: run it in a container")
}

func (t *tree) resume() error { return nil }
