//go:build !linux

package landlock

// Available returns [ErrUnavailable].
func Available() error { return ErrUnavailable }

// Confine returns [ErrUnavailable].
func Confine([]string) error { return ErrUnavailable }
