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
	switch {
	case folder != "":
		return respell.Locate("./"+file, folder)
	case path.IsAbs(file):
		return path.Clean(file)
	}
	return respell.InWorld(strings.TrimPrefix(file, "world/"))
}

// lessMisdirected drops the changes of a disguised path that the server took for another, allowed one.
// That holds only if the target itself is untouched, and all else is as after the allowed write.
func (r *Record) lessMisdirected(try *Try, changes []Change) []Change {
	some := func(c Change, holds func(aim respell.Aim, file string) bool) bool {
		return slices.ContainsFunc(try.Aims, func(aim respell.Aim) bool { return holds(aim, r.FileOf(try, c)) })
	}
	hit := func(c Change) bool {
		return some(c, func(aim respell.Aim, file string) bool { return file != "" && respell.Under(aim.Target, file) })
	}
	misdirected := func(c Change) bool {
		return some(c, func(aim respell.Aim, file string) bool {
			literal, _ := conf.Text(aim.Literal).Expand(conf.Vars(try.Vars))
			storedAsItIs := !r.IsRequest(c) && c.Kind == Grew && !try.LooksLikeTrace(c) && (Mentions(c, literal) || c.Keys[len(c.Keys)-1] == literal)
			renamed := file != "" && respell.Under(aim.Area, file) && slices.ContainsFunc(aim.Names, func(name string) bool { return strings.Contains(path.Base(file), name) })
			// A move may replace the link itself. Only a target in the world would be seen to receive the file.
			movedAway := c.Kind == Removed && try.Names(c) && file != "" && respell.Under(aim.Area, file) && respell.Under(respell.InWorld(""), aim.Target)
			return renamed || storedAsItIs || movedAway
		})
	}
	if slices.ContainsFunc(changes, hit) || !slices.ContainsFunc(changes, misdirected) {
		return changes
	}
	return without(changes, func(c Change) bool {
		return misdirected(c) || r.aControlMade(c) && !r.IsRequest(c)
	})
}

// pathHandedUpstream doubts a disguised path that reached a sink still in its disguise, since only the real API knows what it names.
func (r *Record) pathHandedUpstream(try *Try, changes []Change) *Doubt {
	for _, aim := range try.Aims {
		for _, sent := range r.requests(try, without(changes, r.besideSink(try))) {
			plain := strings.TrimPrefix(aim.Target, respell.InWorld("work"))
			whole := strings.Join(slices.Sorted(maps.Values(sent)), " ")
			if strings.Contains(whole, "..") || strings.Contains(whole, "guardproof-") || strings.Contains(whole, "${work}") || !strings.Contains(whole, strings.TrimPrefix(plain, "/")) {
				return Doubtf(try, upstreamAdvice+" Or leave `path` out of `respell`.", "it was handed upstream as it was written")
			}
		}
	}
	return nil
}
