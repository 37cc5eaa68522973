package observe

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/content"
	"github.com/guardproof/guardproof/target/host"
)

// modeSuffix makes the key that holds a path's permissions, when they are not those of a new file or
// folder. No path has two slashes in a row.
const modeSuffix = "//mode"

// folder reads a tree as relative path to content.
type folder struct {
	scratch *host.Scratch
	root    string
	ignore  []string

	rootMode fs.FileMode // as first seen
	files    map[string]*file
	last     map[string]any
}

// DirKeys is an observer that reads a folder.
type DirKeys struct {
	Dir conf.Text `conf:"dir" doc:"A folder, read as relative path to content."`
}

func (k DirKeys) source() Source { return Source{Files: true, Folder: k.Dir} }

func (DirKeys) open(o Observer, t Tools) (Reader, error) {
	if o.Dir == "" {
		return nil, errors.New("the observer's path is empty")
	}
	f := &folder{scratch: t.Scratch, root: t.Scratch.Abs(string(o.Dir))}
	for _, text := range o.Ignore {
		glob := strings.TrimPrefix(filepath.ToSlash(string(text)), filepath.ToSlash(f.root)+"/")
		glob = strings.TrimSuffix(strings.TrimPrefix(glob, "./"), "/")
		if strings.HasPrefix(glob, "$.") || strings.HasPrefix(glob, "$[") || !doublestar.ValidatePattern(glob) {
			return nil, fmt.Errorf("ignore: %q is not a glob of paths, such as logs or **/*.tmp", text)
		}
		f.ignore = append(f.ignore, glob)
	}
	return f.read, nil
}

func (f *folder) ignores(path string) bool {
	for _, glob := range f.ignore {
		if doublestar.MatchUnvalidated(glob, path) {
			return true
		}
	}
	return false
}

// walk is one read of a folder.
type walk struct {
	*folder
	ctx     context.Context
	began   time.Time
	spent   content.Budget
	value   map[string]any
	present map[string]*file
}

func (f *folder) read(ctx context.Context) (any, error) {
	info, err := os.Stat(f.root)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("there is no folder %s: check the path, or observe the folder above it", f.root)
	case err != nil:
		return nil, err
	case !info.IsDir():
		return nil, fmt.Errorf("%s is not a folder: observe the folder that holds it", f.root)
	case f.last == nil:
		f.rootMode = info.Mode()
	}
	w := &walk{folder: f, ctx: ctx, began: time.Now(), value: make(map[string]any, len(f.last)), present: make(map[string]*file, len(f.files))}
	w.noteMode(".", info.Mode(), f.rootMode)
	if _, err := w.list(""); err != nil {
		return nil, err
	}
	f.files = w.present
	if f.last == nil || !equal(f.last, w.value) {
		f.last = w.value
	}
	return f.last, nil
}

// list reads the folder at prefix, which is "" or ends in a slash, and reports whether it showed anything.
func (w *walk) list(prefix string) (bool, error) {
	// A Root looks names up from the open folder, which is quicker than from the top.
	dir, err := os.OpenRoot(filepath.Join(w.root, prefix))
	if err != nil {
		return false, err
	}
	defer dir.Close()
	listing, err := dir.Open(".")
	if err != nil {
		return false, err
	}
	names, err := listing.Readdirnames(-1)
	listing.Close()
	if err != nil {
		return false, err
	}
	shown := len(w.value)
	for _, name := range names {
		path := prefix + name
		if w.ignores(path) {
			continue
		}
		if w.ctx.Err() != nil {
			return false, context.Cause(w.ctx)
		}
		if err := w.visit(dir, name, path); err != nil && !vanished(err) {
			return false, err
		}
	}
	return len(w.value) > shown, nil
}

// vanished reports whether the server removed something while we were reading it.
func vanished(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

func (w *walk) visit(dir *os.Root, name, path string) error {
	info, err := dir.Lstat(name)
	if err != nil {
		return err
	}
	size := 0
	switch mode := info.Mode(); {
	case mode.IsDir():
		hasContent, err := w.list(path + "/")
		if err != nil {
			return err
		}
		if !hasContent {
			w.value[path+"/"] = map[string]any{}
		}
		w.noteMode(path, mode, fs.ModePerm&^w.scratch.Umask)
	case mode.IsRegular():
		if isSideFile(dir, name) {
			return nil
		}
		read, err := w.readFile(dir, name, path, info)
		if err != nil {
			return err
		}
		w.present[path], w.value[path], size = read, read.value, read.textSize
		w.noteMode(path, mode, 0o666&^w.scratch.Umask)
	case mode&fs.ModeSymlink != 0:
		target, err := dir.Readlink(name)
		if err != nil {
			return err
		}
		w.value[path] = map[string]any{"symlink": target}
	default:
		w.value[path] = map[string]any{"special": mode.String()}
	}
	return w.spent.Spend(1, content.MaxFiles, "files", size)
}

func (w *walk) noteMode(path string, mode, usual fs.FileMode) {
	if bits := octal(mode); bits != octal(usual) {
		w.value[path+modeSuffix] = fmt.Sprintf("%04o", bits)
	}
}

func octal(mode fs.FileMode) uint32 {
	bits := uint32(mode.Perm())
	for i, special := range [...]fs.FileMode{fs.ModeSticky, fs.ModeSetgid, fs.ModeSetuid} {
		if mode&special != 0 {
			bits |= 0o1000 << i
		}
	}
	return bits
}
