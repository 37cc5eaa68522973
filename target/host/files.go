package host

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
)

// Abs is the absolute path for one that may be relative to Work.
func (s *Scratch) Abs(path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(s.Work, path)
}

const maxLinks = 40

// Real is Abs, with links followed if they can be. The path need not exist.
func (s *Scratch) Real(path string) string {
	resolved, _ := resolve(s.Abs(path), maxLinks)
	return cmp.Or(resolved, s.Abs(path))
}

// Inside is the real, absolute path for one relative to Work, or under Work or Home. It need not exist.
// A path that leaves them, through a symlink or otherwise, is an error.
func (s *Scratch) Inside(path string) (string, error) {
	resolved, err := resolve(s.Abs(path), maxLinks)
	if err != nil {
		return "", fmt.Errorf("%s: %w", path, err)
	}
	if !Within(s.Work, resolved) && !Within(s.Home, resolved) {
		return "", fmt.Errorf("%s leads outside ${work}, to %s", path, resolved)
	}
	return resolved, nil
}

// Within reports whether the path is the folder or lies under it.
func Within(folder, path string) bool {
	relative, err := filepath.Rel(folder, path)
	return err == nil && filepath.IsLocal(relative)
}

// resolve follows symlinks, also those whose target does not exist yet.
func resolve(path string, links int) (string, error) {
	resolved, err := filepath.EvalSymlinks(path)
	if !errors.Is(err, fs.ErrNotExist) || filepath.Dir(path) == path {
		return resolved, err
	}
	folder, err := resolve(filepath.Dir(path), links)
	if err != nil {
		return "", err
	}
	path = filepath.Join(folder, filepath.Base(path))
	target, _ := os.Readlink(path)
	switch {
	case target == "":
		return path, nil
	case links == 0:
		return "", errors.New("too many symlinks")
	case !filepath.IsAbs(target):
		target = filepath.Join(folder, target)
	}
	return resolve(target, links-1)
}

// WriteFile writes a file inside Work or Home, making its folders.
func (s *Scratch) WriteFile(path string, data []byte, executable bool) error {
	path, err := s.Inside(path)
	if err != nil {
		return err
	}
	return s.write(path, bytes.NewReader(data), executable)
}

func (s *Scratch) write(path string, content io.Reader, executable bool) error {
	if err := os.MkdirAll(filepath.Dir(path), fs.ModePerm); err != nil {
		return err
	}
	if info, err := os.Lstat(path); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is there already, and is not a plain file", path)
	}
	if executable {
		return writeProgram(path, content, fs.ModePerm&^s.Umask)
	}
	return writeFrom(path, content)
}

// Install puts a program in Bin.
func (s *Scratch) Install(name string, content []byte) error {
	if !filepath.IsLocal(name) || filepath.Base(name) != name {
		return fmt.Errorf("%q is not a program's name: give it with no folder, as it is looked up on PATH", name)
	}
	s.mu.Lock()
	s.installed = append(s.installed, filepath.Join(s.Bin, name))
	s.mu.Unlock()
	return writeProgram(filepath.Join(s.Bin, name), bytes.NewReader(content), 0o755)
}

// DoesNothing is a program that succeeds.
const DoesNothing = "#!/bin/sh\n"

// MissingPrograms makes an empty folder, and beside it a program that does nothing and succeeds.
func (s *Scratch) MissingPrograms() (folder, stub string, err error) {
	folder, stub = filepath.Join(s.Private, "missing"), filepath.Join(s.Private, "nothing")
	return folder, stub, errors.Join(os.Mkdir(folder, fs.ModePerm), writeProgram(stub, bytes.NewReader([]byte(DoesNothing)), 0o755))
}

func writeProgram(path string, content io.Reader, mode fs.FileMode) error {
	defer holdForks()()
	if err := writeFrom(path, content); err != nil {
		return err
	}
	return os.Chmod(path, mode)
}

func writeFrom(path string, content io.Reader) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Close())
}

// holdForks stops another world's new child from briefly inheriting what we are about to open,
// which on Linux makes a program "text file busy" and keeps a closed port bound.
func holdForks() (release func()) {
	if runtime.GOOS != "linux" {
		return func() {}
	}
	syscall.ForkLock.RLock()
	return syscall.ForkLock.RUnlock
}
