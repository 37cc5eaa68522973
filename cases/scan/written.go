package scan

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/guardproof/guardproof/cases/draft"
	"github.com/guardproof/guardproof/target/conf"
)

// written is a call as the suite has it. given is a list of steps, or "".
type written struct{ keys, given string }

// callOf writes a call, with the earlier ones that it needs.
func callOf(e *explored, call *sight, more ...string) written {
	if e.footing != earlierCalls && call.footing != earlierCalls {
		return callAlone(e, call.args, more...)
	}
	steps, args := call.onData()
	w := callAlone(e, args, more...)
	if len(steps) > 0 {
		w.given = draft.Written(steps)
	}
	return w
}

// withoutData is for a call that must change nothing, and has a given. Without that it may take another way, as an upsert does.
func withoutData(e *explored, call *sight) []written {
	if callOf(e, call).given == "" {
		return nil
	}
	bare := *call
	bare.how = strings.TrimPrefix(call.how+" and no data", " and ")
	return []written{callAlone(e, call.args, append(named(e, &bare), "may_fail: true")...)}
}

func callAlone(e *explored, args any, more ...string) written {
	keys := []string{"call: " + draft.Written(conf.Escape(e.Name)), "args: " + draft.Written(cmp.Or[any](args, object{}))}
	return written{keys: strings.Join(append(keys, more...), ", ")}
}

func (w written) String() string {
	if w.given == "" {
		return "- {" + w.keys + "}"
	}
	return "- {" + w.keys + ", given: " + w.given + "}"
}

// list writes a key of calls, and after them the comments. Calls with the same steps name them once, and so share a server.
func (sc *scanner) list(key string, calls []written, comments []string) (lines []string) {
	if len(calls)+len(comments) == 0 {
		return nil
	}
	for _, call := range calls {
		if anchor, known := sc.anchors[call.given]; known {
			call.given = "*" + anchor
		} else if call.given != "" {
			sc.anchors[call.given] = fmt.Sprint("data", len(sc.anchors)+1)
			call.given = "&" + sc.anchors[call.given] + " " + call.given
		}
		lines = append(lines, "  "+call.String())
	}
	for _, comment := range comments {
		for line := range strings.SplitSeq(comment, "\n") {
			lines = append(lines, "  "+line)
		}
	}
	if len(calls) == 0 {
		key = "# " + key
	}
	return append([]string{key + ":"}, lines...)
}

// toFillIn says why a tool has no call, and gives the nearest one, both as comments.
func (sc *scanner) toFillIn(e *explored, more ...string) string {
	m := e.measured(sc.sinks)
	why := fmt.Sprintf("%s: %s", m.Effect, m.Why)
	if m.Unsure {
		why = "may write: " + m.Why + "; a read may do that too, so it takes a sandbox that you observe, or an `ignore`"
	}
	return unsettled(e, why, e.sights[0], more...)
}

func unsettled(e *explored, why string, call *sight, more ...string) string {
	return draft.Comment(fmt.Sprintf("%s is not settled (%s)", e.Name, why)) + "\n" + draft.Comment(callAlone(e, call.args, more...).String())
}

// named gives the key by which a report says how a call differs, and whether it was answered by the stand-in.
func named(e *explored, call *sight) []string {
	name := e.Name
	if call.how != "" {
		name += " with " + call.how
	}
	if len(call.requests) > 0 {
		name += " on a made-up reply"
	}
	if name == e.Name {
		return nil
	}
	return []string{"name: " + draft.Written(conf.Escape(name))}
}
