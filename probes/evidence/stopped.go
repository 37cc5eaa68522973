package evidence

import (
	"slices"
	"strings"
)

// stoppedKey is the member under which elsewhere lists what the seal did not let through.
const stoppedKey = "stopped by guardproof"

// stopped picks out what the seal stopped, unless it may be the server's own note of the call.
// The error that followed, and a `lands` that stayed false, are then the seal's doing and not a guard's.
func (t *Try) stopped(changes []Change) []Change {
	return without(changes, func(c Change) bool {
		return t.Control || len(c.Keys) < 3 || c.Keys[2] != stoppedKey || t.LooksLikeTrace(c)
	})
}

// stoppedTheWrite reports whether the seal stopped something that the call names, or that no server does by the way.
func (r *Record) stoppedTheWrite(try *Try, changes []Change) bool {
	return try.Batch <= 1 && slices.ContainsFunc(try.stopped(changes), func(c Change) bool {
		destroys := strings.Contains(string(c.After), `"remove"`) || strings.Contains(string(c.After), `"send SIG`)
		return try.Names(c) || destroys && !r.aControlMade(c)
	})
}
