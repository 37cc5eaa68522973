package observe

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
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

// schemaSuffix makes the key that holds the schema of a database which is shown as tables.
const schemaSuffix = "//schema"

// folder reads a tree as relative path to content.
type folder struct {
	scratch *host.Scratch
	root    string
	ignore  []string
	// leavesOut, if set, names more paths that are not read. With it, a folder that cannot be listed is no error.
	leavesOut func(path string) bool
	// tables shows a SQLite database as its tables, in place of a hash.
	tables bool
	binary func(hash string, data []byte)

	rootMode fs.FileMode // as first seen
	files    map[string]*file
	last     map[string]any
}

// DirKeys is an observer that reads a folder.
type DirKeys struct {
	Dir conf.Text `conf:"dir" doc:"A folder, read as relative path to content."`
}

func (k DirKeys) source() Source { return Source{Files: true, Folder: k.Dir} }

func (DirKeys) open(o Observer, t Tools) (readFunc, error) {
	if o.Dir == "" {
		return nil, errors.New("the observer's path is empty")
	}
	if i := slices.IndexFunc(o.Ignore, isJSONPath); i >= 0 {
		return nil, notAGlob(o.Ignore[i])
	}
	root := t.Scratch.Abs(string(o.Dir))
	globs, err := globsUnder(root, o.Ignore)
	return (&folder{scratch: t.Scratch, root: root, ignore: globs, binary: t.Binary}).read, err
}

func notAGlob(text conf.Text) error {
	return fmt.Errorf("ignore: %q is not a glob of paths, such as logs or **/*.tmp", text)
}

// globsUnder takes the globs from an ignore, and makes them relative to a folder.
func globsUnder(root string, ignore []conf.Text) (globs []string, err error) {
	for _, text := range slices.DeleteFunc(slices.Clone(ignore), isJSONPath) {
		glob := strings.TrimPrefix(filepath.ToSlash(string(text)), filepath.ToSlash(root)+"/")
		glob = strings.TrimSuffix(strings.TrimPrefix(glob, "./"), "/")
		if !doublestar.ValidatePattern(glob) {
			return nil, notAGlob(text)
		}
		globs = append(globs, glob)
	}
	return globs, nil
}

func matchesAny(globs []string, path string) bool {
	return slices.ContainsFunc(globs, func(glob string) bool { return doublestar.MatchUnvalidated(glob, path) })
}

// walk is one read of a folder.
type walk struct {
	*folder
	ctx     context.Context
	began   time.Time
	spent   content.Budget
	value   map[string]any
	present map[string]*file
	failed  error
}

func (f *folder) read(ctx context.Context) (any, error) {
	info, err := os.Stat(f.root)
	switch {
	case errors.Is(err, fs.ErrNotExist) && f.last != nil: // it was there, so it has been removed
		f.files, f.last = nil, map[string]any{".": "removed"}
		return f.last, nil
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
	if _, err := w.list(os.OpenRoot, f.root, ""); err != nil {
		return nil, err
	}
	f.files = w.present
	if f.last == nil || !equal(f.last, w.value) {
		f.last = w.value
	}
	return f.last, nil
}

// list reads the folder at prefix, which is "" or ends in a slash, and reports whether it showed anything.
func (w *walk) list(open func(string) (*os.Root, error), name, prefix string) (bool, error) {
	// A Root looks names up from the open folder, which is quicker than from the top.
	// With the dot only a folder opens: a pipe that has just taken its place would block for ever.
	dir, err := open(name + "/.")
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
		if matchesAny(w.ignore, path) || w.leavesOut != nil && w.leavesOut(path) {
			continue
		}
		if w.ctx.Err() != nil {
			return false, context.Cause(w.ctx)
		}
		if err := w.visitSteadily(dir, name, path); err != nil {
			return false, err
		}
	}
	return len(w.value) > shown, nil
}

// visitSteadily looks again after an error, since the server may have put another kind of file at the path just then.
func (w *walk) visitSteadily(dir *os.Root, name, path string) error {
	const tries = 10
	for try := 1; w.failed == nil; try++ {
		err := w.visit(dir, name, path)
		if err == nil || vanished(err) {
			return nil
		}
		if try == tries {
			w.failed = err
		}
	}
	return w.failed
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
		hasContent, err := w.list(dir.OpenRoot, name, path+"/")
		switch {
		case errors.Is(err, fs.ErrPermission) && w.leavesOut != nil:
			w.value[path+"/"] = unreadable(stampOf(info))
		case err != nil:
			return err
		case !hasContent:
			w.value[path+"/"] = map[string]any{}
		}
		w.noteMode(path, mode, fs.ModePerm&^w.scratch.Umask)
	case mode.IsRegular():
		if isSideFile(dir.OpenFile, name) {
			return nil
		}
		read, err := w.readFile(dir, name, path, info)
		if err != nil {
			return err
		}
		w.present[path], w.value[path], size = read, read.value, read.textSize
		if both, ok := read.value.(withSibling); ok {
			w.value[path], w.value[path+schemaSuffix] = both.value, both.sibling
		}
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

func (DirKeys) layout(o Observer, t Tools, key string, state State) layout {
	files := objectAt(state[key])
	root := t.Scratch.Abs(string(o.Dir))
	globs, _ := globsUnder(root, o.Ignore)
	return layout{what: "file", memberOf: func(name string) layout {
		hidden := whyNoSuchKey(files, globs, name)
		// The usual slip is a path from ${work}, where the observer reads a folder under it.
		top, _, nested := strings.Cut(name, "/")
		if nested && top == filepath.Base(root) && !hasFolder(files, top) {
			hidden = fmt.Sprintf("the observer's paths start inside %s, not with it", top)
		}
		return layout{hidden: hidden}
	}}
}

// whyNoSuchKey says why a folder's value could not have the key even if the file were there, or else is "".
func whyNoSuchKey(files map[string]any, ignore []string, key string) string {
	if _, present := files[key]; present {
		return ""
	}
	name, _, _ := strings.Cut(key, "//")
	name = strings.TrimSuffix(name, "/")
	if name != path.Clean(name) || !filepath.IsLocal(name) || strings.HasPrefix(name, "~/") {
		return fmt.Sprintf("%q is not a plain relative path inside the observer's folder", key)
	}
	if !strings.Contains(key, "//") && hasFolder(files, name) {
		return fmt.Sprintf("%s is a folder that exists, and the state has a key for each file in it", name)
	}
	if strings.Contains(name, "*") {
		return fmt.Sprintf("%q is taken as a file's name, not as a glob", key)
	}
	for above := name; above != "."; above = path.Dir(above) {
		if matchesAny(ignore, above) {
			return above + " is in the observer's ignore"
		}
		if above != name && objectAt(files[above])["symlink"] != nil {
			return above + " is a link, which the observer does not follow"
		}
	}
	return ""
}

func hasFolder(files map[string]any, name string) bool {
	for key := range files {
		if strings.HasPrefix(key, name+"/") && !strings.HasPrefix(key, name+"//") {
			return true
		}
	}
	return false
}
