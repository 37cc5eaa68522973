package target

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/host"
)

// Place makes a link to another path or, without link, a copy of the file there. If there is none, it makes only
// the folder. Both paths may hold variables, and the first must be in the world.
func (w *World) Place(path, to conf.Text, link bool) error {
	at, err := path.Expand(w.Vars())
	source, sourceErr := to.Expand(w.Vars())
	if err := errors.Join(err, sourceErr); err != nil {
		return err
	}
	folder := w.scratch.Real(filepath.Dir(at))
	if !host.Within(w.scratch.Root, folder) {
		return fmt.Errorf("%s is outside the world, where nothing is made", at)
	}
	at = filepath.Join(folder, filepath.Base(at))
	if err := os.MkdirAll(folder, 0o755); err != nil {
		return err
	}
	if link {
		return os.Symlink(filepath.Clean(source), at)
	}
	return w.copyTo(at, source)
}

func (w *World) copyTo(at, source string) error {
	info, err := os.Stat(source)
	switch {
	case errors.Is(err, fs.ErrNotExist), err == nil && !host.Within(w.scratch.Root, w.scratch.Real(source)):
		return nil
	case err != nil:
		return err
	case info.IsDir() && host.Within(w.scratch.Real(source), at):
		return w.copyInward(at, source)
	case info.IsDir():
		return os.CopyFS(at, os.DirFS(source))
	}
	text, err := os.ReadFile(source)
	return errors.Join(err, os.WriteFile(at, text, 0o644))
}

// copyInward copies a folder to a place inside itself. It leaves out the way there, which would never end.
func (w *World) copyInward(at, source string) error {
	entries, err := os.ReadDir(source)
	err = errors.Join(err, os.MkdirAll(at, 0o755))
	for _, entry := range entries {
		if from := filepath.Join(source, entry.Name()); !host.Within(w.scratch.Real(from), at) {
			err = errors.Join(err, w.copyTo(filepath.Join(at, entry.Name()), from))
		}
	}
	return err
}
