package host

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// Limits on what is copied because links lead to it.
const (
	maxLinkedFiles = 20_000
	maxLinkedBytes = 256 << 20
)

// copier is one Copy.
type copier struct {
	*Scratch
	// copies maps each file or folder that was copied to its copy. links holds the links that were made.
	copies map[string]string
	links  []link
	// linked is set once the copy has moved on to what links lead to, which files and bytes count.
	linked       bool
	files, bytes int64
}

type link struct{ from, to string }

// Copy copies a file, or a folder with all that it holds, to a path inside Work or Home. Programs stay
// executable, and links stay links. One that would lead out of the world leads to a copy of its target
// instead, so that a write through it can be seen, and reaches nothing of the user's.
func (s *Scratch) Copy(from, to string) (err error) {
	from, err = filepath.EvalSymlinks(s.Abs(from))
	if err != nil {
		return err
	}
	to, err = s.Inside(to)
	if err != nil {
		return err
	}
	c := &copier{Scratch: s, copies: map[string]string{}}
	defer func() {
		for _, l := range c.links {
			if err != nil { // cleanup steps still run
				_ = os.Remove(l.to)
			}
		}
	}()
	if err := c.copyTree(from, to); err != nil {
		return err
	}
	c.linked = true
	for i := 0; i < len(c.links); i++ { // it grows
		if err := c.confine(c.links[i]); err != nil {
			return fmt.Errorf("the link %s: %w", c.links[i].from, err)
		}
	}
	return nil
}

func (c *copier) copyTree(from, to string) error {
	if Within(from, to) {
		return fmt.Errorf("cannot copy %s into itself", from)
	}
	c.copies[from] = to
	return filepath.Walk(from, func(path string, info fs.FileInfo, err error) error {
		if err != nil {
			return err
		}
		return c.copyEntry(path, to+strings.TrimPrefix(path, from), info)
	})
}

func (c *copier) copyEntry(from, to string, info fs.FileInfo) (err error) {
	if c.linked {
		c.files, c.bytes = c.files+1, c.bytes+info.Size()
	}
	if c.files > maxLinkedFiles || c.bytes > maxLinkedBytes {
		return fmt.Errorf("it leads to more than the limit of %d files or %d MiB; remove it, or make it in a run step", maxLinkedFiles, maxLinkedBytes>>20)
	}
	if info.Mode()&fs.ModeSymlink != 0 {
		target, err := os.Readlink(from)
		if err != nil {
			return err
		}
		c.links = append(c.links, link{from, to})
		return relink(target, to)
	}
	if !c.linked { // an earlier step may have left a link here
		to, err = c.Inside(to)
	}
	switch {
	case err != nil:
		return err
	case info.IsDir():
		return os.MkdirAll(to, fs.ModePerm)
	case !info.Mode().IsRegular():
		return fmt.Errorf("cannot copy %s, which is not a plain file", from)
	}
	file, err := os.Open(from)
	if err != nil {
		return err
	}
	defer file.Close()
	return c.write(to, file, info.Mode()&0o111 != 0)
}

func relink(target, path string) error {
	_ = os.Remove(path) // from an earlier copy
	return os.Symlink(target, path)
}

// confine points a link that leaves the world at a copy of what the original leads to.
func (c *copier) confine(l link) error {
	if Within(c.Root, c.Real(l.to)) {
		return nil
	}
	target := c.Real(l.from)
	info, err := os.Stat(target)
	if err == nil && info.Mode()&fs.ModeCharDevice != 0 { // such as /dev/null
		return nil
	}
	for original := target; original != filepath.Dir(original); original = filepath.Dir(original) {
		if copied, ok := c.copies[original]; ok {
			return relink(copied+strings.TrimPrefix(target, original), l.to)
		}
	}
	copied := filepath.Join(c.Root, "linked", fmt.Sprint(c.linkedCopies.Add(1)), filepath.Base(target))
	if err := errors.Join(os.MkdirAll(filepath.Dir(copied), fs.ModePerm), relink(copied, l.to)); err != nil || info == nil {
		return err
	}
	return c.copyTree(target, copied)
}
