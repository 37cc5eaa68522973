package trace

import (
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"
)

// Limits on what is kept of files.
const (
	MaxOutside = 20_000
	maxData    = 1 << 20
	maxKept    = 64 << 20
	maxTouched = 200_000
	// maxPassing is how many states of one path are kept between two looks.
	maxPassing = 256
)

// File is what was at a path at one moment. The zero value is nothing.
type File struct {
	Exists bool
	Mode   fs.FileMode
	// Data is a plain file's content, if Whole is set, or a link's target.
	Data  []byte
	Whole bool
	// Stamp differs after a write, even of the same bytes.
	Stamp string
	// settled is set when any later write must change the stamp.
	settled bool
}

// Same reports whether nothing has happened to the file.
func (f File) Same(other File) bool {
	return f.Exists == other.Exists && f.Mode == other.Mode && f.Stamp == other.Stamp && (!f.Whole || !other.Whole || bytes.Equal(f.Data, other.Data))
}

// Passing is a state that a file was in just before it was overwritten, moved or removed.
type Passing struct {
	Path string
	File
	// First is the file before the first call on it, if it is outside the world.
	First File
	Moved bool
}

// Outside is a file outside the world, before the first call that could change it, and now.
type Outside struct{ First, Now File }

type journal struct {
	// touched counts the passing states of each path that a call could have changed.
	touched map[string]int
	passing []Passing
	outside map[string]*watched
	// kept and keptPassing count bytes.
	kept, keptPassing int
	overflow          bool
}

type watched struct {
	Outside
	// written is set by a call that is a write in itself, unlike opening a file for later.
	written bool
}

// shared says which worlds have had each outside path at once. It is locked after any Trace.
var shared = struct {
	sync.Mutex
	by map[string]*sharers
}{by: map[string]*sharers{}}

type sharers struct{ now, ever int }

func look(path string, known File, withData bool) File {
	info, err := os.Lstat(path)
	if err != nil {
		return File{}
	}
	f := File{Exists: true, Mode: info.Mode(), Stamp: ownerOf(info)}
	if f.Mode&fs.ModeSymlink != 0 {
		target, _ := os.Readlink(path)
		f.Data, f.Whole = []byte(target), true
	}
	if !f.Mode.IsRegular() {
		return f
	}
	f.Stamp += fmt.Sprint(" ", info.Size(), info.ModTime().UnixNano())
	if known.settled && known.Stamp == f.Stamp && known.Mode == f.Mode {
		return known
	}
	f.settled = time.Since(info.ModTime()) > 100*time.Millisecond
	if !withData || info.Size() > maxData {
		return f
	}
	// O_NONBLOCK, in case it has just become a FIFO.
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return f
	}
	defer file.Close()
	f.Data = make([]byte, info.Size())
	n, _ := io.ReadFull(file, f.Data)
	f.Data, f.Whole = f.Data[:n], true
	return f
}

func within(folder, path string) bool {
	return strings.HasPrefix(path, folder) && (len(path) == len(folder) || path[len(folder)] == '/')
}

// isCache reports whether a path is in a launcher's cache, or is bytecode that Python keeps of what it imports.
// A package that was run from there is no cache: a server may keep its data beside its code.
func (t *Trace) isCache(path string) bool {
	holdsIt := func(folder string) bool { return within(folder, path) }
	t.mu.Lock()
	defer t.mu.Unlock()
	return strings.Contains(path+"/", "/__pycache__/") || slices.ContainsFunc(t.Caches, holdsIt) && !slices.ContainsFunc(t.installations, holdsIt)
}

// touch notes a call that is about to be made on a path.
func (t *Trace) touch(path string, c change) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.log.Paths = logged(t.log.Paths, path)
	var first File
	if !within(t.Root, path) {
		w := t.watch(path)
		if w == nil {
			return
		}
		w.written, first = w.written || !c.onlyOpens, w.First
	}
	count, again := t.touched[path]
	switch {
	case !again && len(t.touched) < maxTouched:
		t.touched[path] = 0
	case !again || !c.destroys:
	case count >= maxPassing || t.keptPassing > maxKept:
		t.unread["a write that was taken back among very many"] = true
	default:
		file := look(path, File{}, true)
		t.touched[path]++
		t.keptPassing += len(file.Data) + len(path)
		t.passing = append(t.passing, Passing{Path: path, File: file, First: first, Moved: c.moves})
	}
}

func (t *Trace) watch(path string) *watched {
	if w := t.outside[path]; w != nil {
		return w
	}
	if len(t.outside) >= MaxOutside {
		t.overflow = true
		return nil
	}
	first := look(path, File{}, t.kept < maxKept)
	t.kept += len(first.Data)
	t.outside[path] = &watched{Outside: Outside{first, first}}
	shared.Lock()
	defer shared.Unlock()
	if shared.by[path] == nil {
		shared.by[path] = &sharers{}
	}
	shared.by[path].now++
	shared.by[path].ever++
	return t.outside[path]
}

func isShared(path string) bool {
	shared.Lock()
	defer shared.Unlock()
	return shared.by[path].ever > 1
}

func (t *Trace) leaveShared() {
	t.mu.Lock()
	defer t.mu.Unlock()
	shared.Lock()
	defer shared.Unlock()
	for path := range t.outside {
		shared.by[path].now--
		if shared.by[path].now == 0 {
			delete(shared.by, path)
		}
	}
	clear(t.outside)
}

// Outside looks at each path outside the world that a call could have changed, and lists those that have.
// One that another world has too is looked at only after this world has written it, since the change may be the other's.
func (t *Trace) Outside() (map[string]Outside, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.overflow {
		return nil, fmt.Errorf("the server has changed more than the limit of %d paths outside the world", MaxOutside)
	}
	changed := map[string]Outside{}
	for path, w := range t.outside {
		now := look(path, w.Now, w.Now.Whole || t.kept < maxKept)
		if w.written || !isShared(path) {
			t.kept += len(now.Data) - len(w.Now.Data)
			w.Now = now
		} else if !now.Same(w.Now) {
			t.unread[path+", which other worlds had open at the same time (`isolated: false` reads it)"] = true
		}
		if !w.Now.Same(w.First) {
			changed[path] = w.Outside
		}
	}
	return changed, nil
}

// TakePassing returns the passing states since it was last called, in order.
func (t *Trace) TakePassing() []Passing {
	t.mu.Lock()
	defer t.mu.Unlock()
	passing := t.passing
	for _, p := range passing {
		t.touched[p.Path] = 0
	}
	t.passing, t.keptPassing = nil, 0
	return passing
}

// StartOver forgets the passing states, and which files this world has written.
func (t *Trace) StartOver() {
	t.TakePassing()
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, w := range t.outside {
		w.written = false
	}
}

// change is what a call is about to do to a path.
type change struct {
	verb string
	// follows is set if it acts on what a link leads to.
	follows bool
	// needsFile and needsNone say when it can succeed.
	needsFile, needsNone bool
	// inFolder is set if it needs leave to write the folder, and not the file.
	inFolder bool
	// destroys is set if what is there now may be lost, and moves if it goes to another path.
	destroys, moves bool
	onlyOpens       bool
}
