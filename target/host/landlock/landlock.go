// Package landlock has the Linux kernel hold a process to writing in some folders. It may change.
package landlock

import "errors"

// ErrUnavailable marks a system that cannot enforce the rules.
var ErrUnavailable = errors.New("this needs Linux 6.2 or later, with Landlock turned on")
