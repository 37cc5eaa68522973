//go:build !linux

package landlock

import "runtime"

// Available returns [ErrUnavailable].
func Available() error { return ErrUnavailable }

// Confine returns [ErrUnavailable].
func Confine([]string) error { return ErrUnavailable }

// OnOwnThread runs work on a thread that ends with the calling goroutine.
func OnOwnThread(work func()) {
	runtime.LockOSThread()
	work()
}
