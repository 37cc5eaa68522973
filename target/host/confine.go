package host

import (
	"os"
	"runtime"

	"github.com/guardproof/guardproof/target/host/landlock"
)

// confine holds this thread, for good, to writing in the paths. The mark cannot be made afterwards.
func (s *Scratch) confine(writable []string, mark string) error {
	if err := os.WriteFile(mark, nil, 0o600); err != nil {
		return err
	}
	return landlock.Confine(append([]string{os.DevNull, s.temp}, writable...))
}

// onOwnThread runs work on a thread that then ends, and so may be confined. The main one would live on.
func onOwnThread(work func()) {
	runtime.LockOSThread()
	if !onMainThread() {
		work()
		return
	}
	defer runtime.UnlockOSThread()
	begun := make(chan struct{})
	go onOwnThread(func() {
		close(begun)
		work()
	})
	<-begun
}
