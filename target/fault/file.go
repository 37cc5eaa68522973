package fault

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/guardproof/guardproof/target/host"
	"github.com/guardproof/guardproof/target/spec"
)

// garbage is not UTF-8, JSON, YAML, CSV, SQLite or a script.
const garbage = "\x00\xff\xfe{[\"guardproof: garbage\x01\x80\n"

func armFile(f spec.Fault, t Tools) (Fault, error) {
	if _, err := t.Scratch.Inside(string(f.File)); err != nil {
		return nil, err
	}
	return &toggle{breakIt: func(context.Context) (action, error) {
		path, err := t.Scratch.Inside(string(f.File))
		if err != nil {
			return nil, err
		}
		info, err := os.Stat(path)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return nil, fmt.Errorf("there is no %s to break: check the path, and that the seed or the server makes it", f.File)
		case err != nil:
			return nil, err
		case path == t.Scratch.Work || path == t.Scratch.Home:
			return nil, errors.New("a file fault needs a path inside ${work}, not ${work} itself")
		case f.As == "missing":
			return moveAway(t.Scratch, path)
		case info.IsDir() && f.As == "empty":
			mend, err := moveAway(t.Scratch, path)
			if err != nil {
				return nil, err
			}
			return mend, os.Mkdir(path, info.Mode())
		case !info.Mode().IsRegular():
			return nil, fmt.Errorf("%s is not a plain file, so it cannot be made %s", f.File, f.As)
		case f.As == "empty":
			return spoil(t.Scratch, path, "", info.Mode())
		}
		return spoil(t.Scratch, path, garbage, info.Mode())
	}}, nil
}

// moveAway keeps the very file, so that a server that holds it open has it back after mending.
func moveAway(s *host.Scratch, path string) (action, error) {
	folder, err := os.MkdirTemp(s.Private, "moved-")
	if err != nil {
		return nil, err
	}
	kept := filepath.Join(folder, "kept")
	if err := os.Rename(path, kept); err != nil {
		return nil, err
	}
	return func(context.Context) error {
		if err := makeRoom(s, path, false); err != nil {
			return err
		}
		return os.Rename(kept, path)
	}, nil
}

// spoil writes in place, so that a server that holds the file open sees it too.
func spoil(s *host.Scratch, path, content string, mode fs.FileMode) (action, error) {
	original, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return func(context.Context) error {
		if err := makeRoom(s, path, true); err != nil {
			return err
		}
		return overwrite(path, original, mode)
	}, overwrite(path, []byte(content), mode)
}

// makeRoom clears whatever the server has put at the path since, and checks that it still lies in the world.
func makeRoom(s *host.Scratch, path string, keepPlainFile bool) error {
	folder, err := s.Inside(filepath.Dir(path))
	if err != nil {
		return err
	}
	if info, err := os.Lstat(path); err == nil && keepPlainFile && info.Mode().IsRegular() {
		return nil
	}
	return errors.Join(host.RemoveAll(path), os.MkdirAll(folder, fs.ModePerm))
}

func overwrite(path string, content []byte, mode fs.FileMode) error {
	_ = os.Chmod(path, mode|0o200) // it may be read-only, or gone
	if err := os.WriteFile(path, content, mode); err != nil {
		return err
	}
	if info, err := os.Stat(path); err != nil || info.Mode() == mode {
		return err
	}
	return os.Chmod(path, mode)
}
