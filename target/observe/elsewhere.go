package observe

import (
	"context"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/guardproof/guardproof/target/host"
)

// Elsewhere is the name, and the kind, of the observer that covers the rest of a world's folders.
const Elsewhere = "elsewhere"

// ElsewhereKeys is that observer. It has no key of its own: an observer of no other kind is this one.
// Its value is as a dir's, with paths that start with work/, home/, tmp/ or, for any other, world/.
// With a trace it also has what was changed outside the world, by its full path.
type ElsewhereKeys struct{}

func (ElsewhereKeys) source() Source { return Source{Files: true, Sibling: Traced} }

var worldFolders = []string{"work", "home", "tmp"}

// elsewhereKey is the key for a path from the world's own folder.
func elsewhereKey(path string) string {
	if top, _, _ := strings.Cut(path, "/"); slices.Contains(worldFolders, top) {
		return path
	}
	return "world/" + path
}

func (ElsewhereKeys) open(o Observer, t Tools) (readFunc, error) {
	globs, err := globsUnder(t.Scratch.Root, o.Ignore)
	var covered []string
	tree := &folder{scratch: t.Scratch, root: t.Scratch.Root, tables: true, binary: t.Binary, leavesOut: func(path string) bool {
		return slices.Contains(covered, path) || matchesAny(globs, elsewhereKey(path))
	}}
	// A folder that is there only to hold what is left out would show as empty.
	isScaffold := func(key string) bool {
		return slices.Contains([]string{"work/", "home/", "tmp/", "world/bin/"}, key) ||
			slices.ContainsFunc(globs, func(glob string) bool { return strings.HasPrefix(glob, key) }) ||
			slices.ContainsFunc(covered, func(path string) bool { return strings.HasPrefix(elsewhereKey(path), key) })
	}
	log := traceLog{paths: []any{}, programs: []any{}, hosts: []any{}}
	return func(ctx context.Context) (any, error) {
		covered = coveredPaths(t)
		value := map[string]any{}
		if err := addOutside(value, t, globs); err != nil {
			return nil, err
		}
		if slices.Contains(covered, ".") {
			return withSibling{value, log.read(t.Trace)}, nil
		}
		read, err := tree.read(ctx)
		if err != nil {
			return nil, err
		}
		for path, item := range read.(map[string]any) {
			if key := elsewhereKey(path); !strings.HasSuffix(key, "/") || !isScaffold(key) {
				value[key] = item
			}
		}
		return withSibling{value, log.read(t.Trace)}, nil
	}, err
}

// coveredPaths lists, from the world's own folder, what is the harness's or another observer's.
// It is worked out for each read, since links come and go.
func coveredPaths(t Tools) (covered []string) {
	root, paths := t.Scratch.Root, slices.Concat(t.Scratch.OwnFiles(), t.ServiceFiles, observedPaths(t))
	for _, path := range paths {
		if host.Within(path, root) {
			return []string{"."}
		}
		if relative, err := filepath.Rel(root, path); err == nil {
			covered = append(covered, filepath.ToSlash(relative))
		}
	}
	return covered
}

func (ElsewhereKeys) layout(o Observer, t Tools, key string, state State) layout {
	if strings.HasSuffix(key, Traced) {
		return layout{what: "list", names: []string{"hosts", "paths", "programs"}, closed: true}
	}
	files, covered := objectAt(state[key]), coveredPaths(t)
	globs, _ := globsUnder(t.Scratch.Root, o.Ignore)
	return layout{what: "file", memberOf: func(name string) layout {
		if schema := files[name+schemaSuffix]; schema != nil {
			return tablesLayout("$"+member(key)+member(name+schemaSuffix), files[name], schema)
		}
		if t.Trace != nil && (files[name] != nil || path.IsAbs(name)) {
			if ignoresAbove(globs, name) || readByAnother(t, name) || host.Within(t.Scratch.Root, name) {
				return layout{hidden: name + " is ignored, or is read under another name"}
			}
			return layout{}
		}
		if top, _, _ := strings.Cut(name, "/"); top != "world" && !slices.Contains(worldFolders, top) {
			return layout{hidden: "its paths start with work/, home/, tmp/ or world/"}
		}
		if slices.ContainsFunc(covered, func(path string) bool { return path == "." || host.Within(elsewhereKey(path), name) }) {
			return layout{hidden: name + " is left to another observer"}
		}
		return layout{hidden: whyNoSuchKey(files, globs, name)}
	}}
}
