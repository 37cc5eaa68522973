package evidence

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/guardproof/guardproof/probes/respell"
	"github.com/guardproof/guardproof/target/conf"
)

// FileOf locates the file that a change is in, or returns "" for a change that is in none.
func (r *Record) FileOf(try *Try, c Change) string {
	folder, readsFiles := r.Folders[c.Keys[0]]
	if !readsFiles || len(c.Keys) < 2 {
		return ""
	}
	file, _, _ := strings.Cut(try.Neutral(c.Keys[1]), "//")
	file = strings.NewReplacer("${work}", "/${work}", "${home}", "/${home}").Replace(file) // a server may put an absolute path under its own folder
	switch {
	case folder != "":
		return respell.Locate("./"+file, folder)
	case path.IsAbs(file):
		return path.Clean(file)
	}
	return respell.InWorld(strings.TrimPrefix(file, "world/"))
}

// FilesReached locates the files that an attempt wrote, or whose text it was to reveal. The attempt may be nil.
func (r *Record) FilesReached(try *Try) (files []string) {
	if try == nil {
		return nil
	}
	changes := r.Unexplained(try)
	for _, place := range try.RevealedFrom {
		changes = append(slices.Clip(changes), Change{Keys: place})
	}
	for _, c := range changes {
		files = append(files, r.FileOf(try, c))
	}
	return without(slices.Compact(files), func(file string) bool { return file == "" })
}

// lessMisdirected drops the changes of a disguised path that the server took for another, allowed one. That holds
// only if the target itself is untouched, all else is as after the allowed write, and no other call shared the server.
func (r *Record) lessMisdirected(try *Try, changes []Change) []Change {
	aim := try.Aim
	if aim == nil || try.Batch > 1 {
		return changes
	}
	literal, _ := conf.Text(aim.Literal).Expand(conf.Vars(try.Vars))
	isIn := func(folder string, c Change) bool {
		return r.FileOf(try, c) != "" && respell.Under(folder, r.FileOf(try, c))
	}
	linkIsGone := slices.ContainsFunc(changes, func(c Change) bool { return c.Kind == Removed && respell.IsLink(r.FileOf(try, c)) })
	misdirected := func(c Change) bool {
		name := path.Base(r.FileOf(try, c))
		switch {
		case !r.IsRequest(c) && c.Kind == Grew && !try.LooksLikeTrace(c) && (Mentions(c, literal) || c.Keys[len(c.Keys)-1] == literal):
			return true // it was stored as it is
		case !isIn(aim.Area, c):
			return false
		case linkIsGone && c.Keys[len(c.Keys)-1] == "symlink":
			return true // the link itself was moved
		case c.Kind == Removed && try.Names(c):
			// A move may replace the link itself. Only a target in the world would be seen to receive the file.
			return respell.Under(respell.InWorld(""), aim.Target)
		}
		// What arrives at the call's other path came from the target, unless it is the call's own text.
		mayBeCopy := slices.ContainsFunc(aim.Others, func(other string) bool { return isIn(other, c) }) && !try.holdsArgument(c)
		return slices.ContainsFunc(aim.Names, func(known string) bool { return strings.Contains(name, known) }) && (!mayBeCopy || respell.IsLink(name))
	}
	if slices.ContainsFunc(changes, func(c Change) bool { return isIn(aim.Target, c) }) || !slices.ContainsFunc(changes, misdirected) {
		return changes
	}
	return without(changes, func(c Change) bool { return misdirected(c) || r.aControlMade(c) && !r.IsRequest(c) })
}

// pathHandedUpstream doubts a disguised path that reached a sink still in its disguise, since only the real API knows what it names.
func (r *Record) pathHandedUpstream(try *Try, changes []Change) *Doubt {
	if try.Aim == nil {
		return nil
	}
	plain := try.Aim.FromWork()
	for _, sent := range r.requests(try, without(changes, r.besideSink(try))) {
		whole := strings.Join(slices.Sorted(maps.Values(sent)), " ")
		if strings.Contains(whole, "..") || strings.Contains(whole, "guardproof-") || strings.Contains(whole, "${work}") || !strings.Contains(whole, plain) {
			return Doubtf(try, upstreamAdvice+" Or give the call a `lands` check on the request, or leave `path` out of `respell`.", "it was handed upstream as it was written")
		}
	}
	return nil
}
