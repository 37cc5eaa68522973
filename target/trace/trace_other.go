//go:build !linux || !(amd64 || arm64)

package trace

import "io/fs"

// Available returns [ErrUnavailable].
func Available() error { return ErrUnavailable }

// Attach returns [ErrUnavailable].
func (t *Trace) Attach(string, func(int) bool) error { return ErrUnavailable }

func ownerOf(fs.FileInfo) string { return "" }
