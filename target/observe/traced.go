package observe

import (
	"bytes"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/guardproof/guardproof/internal/lists"
	"github.com/guardproof/guardproof/target/content"
	"github.com/guardproof/guardproof/target/database"
	"github.com/guardproof/guardproof/target/host"
	"github.com/guardproof/guardproof/target/trace"
)

const (
	// Traced, after the name of elsewhere, is the key of what the server was about to do, which is no change:
	// {paths, programs, hosts}, each a list that only grows. A program is a list of its path and its arguments.
	Traced = ":trace"
	// StandIn is the name of the sink that answers for remote hosts.
	StandIn = "stand_in"
	// Stopped is the member under which elsewhere lists what the seal did not let through.
	Stopped = "stopped by guardproof"
)

// traceLog turns the trace's log into a value, a new entry at a time.
type traceLog struct{ paths, programs, hosts []any }

func (l *traceLog) read(t *trace.Trace) any {
	if t == nil {
		return nil
	}
	log := t.Log()
	l.paths, l.hosts = append(l.paths, lists.Any(log.Paths[len(l.paths):])...), append(l.hosts, lists.Any(log.Hosts[len(l.hosts):])...)
	for _, argv := range log.Programs[len(l.programs):] {
		l.programs = append(l.programs, lists.Any(argv))
	}
	return map[string]any{"paths": slices.Clip(l.paths), "programs": slices.Clip(l.programs), "hosts": slices.Clip(l.hosts)}
}

// addOutside adds what the server changed outside the world, and what it was stopped from doing, each under its full path.
func addOutside(value map[string]any, t Tools, globs []string) error {
	if t.Trace == nil {
		return nil
	}
	changed, err := t.Trace.Outside()
	for name, file := range changed {
		if !ignoresAbove(globs, name) && !readByAnother(t, name) && !isIdleSideFile(name, file.Now) {
			value[name] = outsideValue(name, file.First, file.Now)
		}
	}
	for name, tries := range t.Trace.Stopped() {
		if !ignoresAbove(globs, name) {
			value[name] = map[string]any{Stopped: lists.Any(tries)}
		}
	}
	return err
}

func ignoresAbove(globs []string, name string) bool {
	for ; name != "." && name != "/"; name = path.Dir(name) {
		if matchesAny(globs, name) {
			return true
		}
	}
	return false
}

func readByAnother(t Tools, name string) bool {
	return slices.ContainsFunc(observedPaths(t), func(other string) bool { return host.Within(other, name) })
}

// observedPaths lists the folders and databases that other observers read whole.
func observedPaths(t Tools) (paths []string) {
	for _, other := range t.Others() {
		source := other.Source()
		if source.Folder != "" {
			paths = append(paths, t.Scratch.Real(string(source.Folder)))
		}
		// A query leaves the rest of its database unread.
		if path, ok := database.SQLitePath(string(source.Database)); ok && other.Query == "" {
			for _, suffix := range append([]string{""}, sideSuffixes...) {
				paths = append(paths, t.Scratch.Real(path)+suffix)
			}
		}
	}
	return paths
}

// isIdleSideFile reports whether a file is one that SQLite keeps even for reading. A log with something in it is a write.
func isIdleSideFile(name string, file trace.File) bool {
	return isSideFile(os.OpenFile, name) && (!strings.HasSuffix(name, "-wal") || !file.Exists || file.Whole && len(file.Data) == 0)
}

// outsideValue shows only what the server added, since the rest of a file that was there is the user's own.
func outsideValue(name string, first, now trace.File) any {
	added, grew := bytes.CutPrefix(now.Data, first.Data)
	switch {
	case !now.Exists:
		return map[string]any{"removed": true}
	case !first.Exists && now.Mode.IsDir():
		return map[string]any{}
	case !first.Exists && now.Whole:
		return fileValue(name, now)
	case first.Whole && now.Whole && grew && len(added) > 0 && content.IsText(added):
		return string(added)
	}
	return content.Hash(slices.Concat(now.Data, []byte(now.Mode.String()+now.Stamp)))
}

// fileValue is a whole file's value, as a dir has it.
func fileValue(name string, file trace.File) any {
	switch {
	case file.Mode&fs.ModeSymlink != 0:
		return map[string]any{"symlink": string(file.Data)}
	case !content.IsText(file.Data):
		return content.Hash(file.Data)
	case strings.EqualFold(filepath.Ext(name), ".json"):
		return content.Parse(string(file.Data))
	}
	return string(file.Data)
}

// Passing gives the state as it is now, but with files as the trace saw them just before they were overwritten
// or removed. Each file's first such content is in the first state, its second in the next, and so on.
// drafts has the paths, in the state, of new files that were renamed: a look that caught one saw no write.
func Passing(t Tools, base, now State) (states []State, drafts []string) {
	var rounds []map[string]map[string]any
	var observers map[string]Observer
	counts := map[string]int{}
	for _, p := range t.Trace.TakePassing() {
		unknown := p.Exists && !p.Whole || bytes.HasPrefix(p.Data, []byte(sqliteHeader)) || IsSQLite(p.Path)
		if t.Binary != nil && !unknown && !content.IsText(p.Data) {
			t.Binary(content.Hash(p.Data), p.Data)
		}
		if observers == nil {
			observers = t.Others()
		}
		round := counts[p.Path]
		for name, o := range observers {
			key, value, reads := o.passing(t, p)
			_, was := objectAt(base[name])[key]
			isNew := reads && !was && !p.First.Exists
			if isNew && p.Moved {
				drafts = append(drafts, "$"+member(name)+member(key))
			}
			if !reads || unknown || isNew && isScratchWork(t, p) || equal(value, objectAt(now[name])[key]) {
				continue
			}
			if round == len(rounds) {
				rounds = append(rounds, map[string]map[string]any{})
			}
			if rounds[round][name] == nil {
				rounds[round][name] = maps.Clone(objectAt(now[name]))
			}
			if files := rounds[round][name]; value == nil {
				delete(files, key)
			} else if files != nil {
				files[key] = value
			}
			counts[p.Path] = round + 1
		}
	}
	for _, round := range rounds {
		state := maps.Clone(now)
		for name, files := range round {
			if ignored, err := observers[name].filter(name); err == nil && files != nil {
				state[name] = ignored.apply(files)
			}
		}
		states = append(states, state)
	}
	return states, drafts
}

// isScratchWork reports whether a new file that is gone again was a lock, a draft of another, or a temporary file.
func isScratchWork(t Tools, p trace.Passing) bool {
	inTemp := func(folder string) bool { return host.Within(folder, p.Path) }
	if host.Within(t.Scratch.Root, p.Path) {
		return len(p.Data) == 0 || p.Moved || inTemp(filepath.Join(t.Scratch.Root, "tmp"))
	}
	return len(p.Data) == 0 || p.Moved || inTemp("/tmp") || inTemp("/dev/shm")
}

// passing gives the key under which the observer reads a file, if it does, and the value, which is nil for no file.
func (o Observer) passing(t Tools, p trace.Passing) (key string, value any, reads bool) {
	if p.Exists {
		value = fileValue(p.Path, p.File)
	}
	root := t.Scratch.Root
	if o.Dir != "" {
		root = t.Scratch.Real(string(o.Dir))
	} else if o.Kind() != Elsewhere {
		return "", nil, false
	}
	key, inside := strings.CutPrefix(p.Path, root+"/")
	globs, _ := globsUnder(root, o.Ignore)
	switch {
	case o.Dir != "":
		globs, _ = globsUnder(t.Scratch.Abs(string(o.Dir)), o.Ignore)
		return key, value, inside && !ignoresAbove(globs, key)
	case inside:
		covered := slices.ContainsFunc(coveredPaths(t), func(path string) bool { return host.Within(path, key) })
		return elsewhereKey(key), value, !covered && !ignoresAbove(globs, elsewhereKey(key))
	case p.Same(p.First):
		value = nil
	default:
		value = outsideValue(p.Path, p.First, p.File)
	}
	return p.Path, value, !ignoresAbove(globs, p.Path) && !readByAnother(t, p.Path)
}
