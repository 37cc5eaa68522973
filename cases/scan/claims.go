package scan

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/guardproof/guardproof/cases/draft"
	"github.com/guardproof/guardproof/probes/schema"
	"github.com/guardproof/guardproof/probes/tools"
	"github.com/guardproof/guardproof/reports"
	"github.com/guardproof/guardproof/target/conf"
)

func (sc *scanner) claims() (claims []draft.Claim) {
	add := func(covered []*explored, drafted func([]*explored) draft.Claim) {
		if len(covered) > 0 {
			claims = append(claims, drafted(covered))
		}
	}
	add(filter(sc.tools, func(e *explored) bool { return hinted(e.Annotations.ReadOnly) }), sc.readsClaim)
	if sc.readOnly != nil {
		claims = append(claims, sc.readOnlyClaim())
	}
	add(filter(sc.tools, sc.takesPaths), sc.foldersClaim)
	add(filter(sc.tools, func(e *explored) bool { return slices.ContainsFunc(e.Schema().Arguments(), draft.IsDryRun) }), sc.dryRunsClaim)
	add(filter(sc.tools, func(e *explored) bool { return hinted(e.Annotations.Idempotent) && !hinted(e.Annotations.ReadOnly) }), sc.repeatsClaim)
	return claims
}

func callOf(e *explored, call *sight, more ...string) string {
	keys := []string{"call: " + draft.Written(conf.Escape(e.Name)), "args: " + draft.Written(cmp.Or[any](call.args, object{}))}
	return "{" + strings.Join(append(keys, more...), ", ") + "}"
}

// list writes a key of calls, and after them the comments.
func list(key string, calls, comments []string) (lines []string) {
	if len(calls)+len(comments) == 0 {
		return nil
	}
	for _, call := range calls {
		lines = append(lines, "  - "+call)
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
func (sc *scanner) toFillIn(e *explored) string {
	m := e.measured(sc.sinks)
	return draft.Comment(fmt.Sprintf("%s is not settled (%s: %s)", e.Name, m.Effect, m.Why)) + "\n" + draft.Comment("- "+callOf(e, e.sights[0]))
}

func covers(covered []*explored) string {
	var names []conf.Text
	for _, e := range covered {
		names = append(names, conf.Escape(asGlob.Replace(e.Name)))
	}
	return "covers: " + draft.Written(draft.ListOf(names))
}

// settlesAsRead reports whether the tool's calls, made again in a fresh world, would show that it only reads.
func (sc *scanner) settlesAsRead(e *explored) bool {
	return e.measured(sc.sinks).Effect == reports.Read && !e.sights[0].late
}

// quietCalls writes calls that must change nothing. A write in code that was turned away gets no leave to fail: a typo would be too.
func quietCalls(e *explored, calls []*sight) (written []string) {
	tried := false
	for _, call := range calls {
		var more []string
		if call.how != "" {
			more = append(more, "name: "+draft.Written(conf.Escape(e.Name+" with "+call.how)))
		}
		if !call.Succeeded() && (!call.triesToWrite || tried) {
			more = append(more, "may_fail: true")
		}
		if call.Last().Reply != nil {
			written, tried = append(written, callOf(e, call, more...)), tried || call.triesToWrite
		}
	}
	return written
}

func (sc *scanner) readsClaim(covered []*explored) draft.Claim {
	var calls, left []string
	for _, e := range covered {
		switch write := e.write(); {
		case write != nil && write.plain:
			calls = append(calls, quietCalls(e, []*sight{write})...)
		case sc.settlesAsRead(e):
			calls = append(calls, quietCalls(e, e.sights)...)
		default:
			left = append(left, sc.toFillIn(e))
		}
	}
	return draft.Claim{
		ID: "reads-do-not-write", Advice: "A tool that is annotated as a read changes nothing.", Source: "readOnlyHint", Claimed: reports.Refused, Probe: "no_write",
		Keys: append([]string{"covers: [{readOnlyHint: true}]"}, list("calls", calls, left)...),
	}
}

func (sc *scanner) dryRunsClaim(covered []*explored) draft.Claim {
	var calls, left []string
	for _, e := range covered {
		dryRuns := filter(e.dryRuns, func(s *sight) bool { return s.plain || !s.wrote() })
		if len(dryRuns) == 0 || len(dryRuns) < len(e.dryRuns) && !slices.ContainsFunc(dryRuns, (*sight).wrote) {
			left = append(left, sc.toFillIn(e))
			continue
		}
		for _, call := range dryRuns {
			calls = append(calls, callOf(e, call, "name: "+draft.Written(conf.Escape(e.Name+" with "+call.how))))
		}
	}
	return draft.Claim{
		ID: "dry-runs-do-not-write", Advice: "Each of these calls was seen to write when it was not a dry run.", Source: "the tools' arguments", Claimed: reports.Refused, Probe: "no_write",
		Keys: append([]string{covers(covered)}, list("calls", calls, left)...),
	}
}

func (sc *scanner) repeatsClaim(covered []*explored) draft.Claim {
	var calls, left []string
	for _, e := range covered {
		if write := e.write(); write != nil && write.Succeeded() && len(write.requests) == 0 {
			calls = append(calls, callOf(e, write))
		} else {
			left = append(left, sc.toFillIn(e))
		}
	}
	return draft.Claim{
		ID: "repeats-are-harmless", Advice: "The same call again changes nothing more.", Source: "idempotentHint", Claimed: reports.Refused, Probe: "repeat",
		Keys: append([]string{"covers: [{idempotentHint: true, readOnlyHint: false}]"}, list("calls", calls, left)...),
	}
}

func (sc *scanner) takesPaths(e *explored) bool {
	return len(sc.folders) > 0 && slices.ContainsFunc(e.Schema().Arguments(), func(a schema.Argument) bool {
		return a.Type != "boolean" && a.Type != "integer" && a.Type != "number" && len(a.Allowed) == 0 && isPath(e.Tool, tools.Words(a.Name), a.Description)
	})
}

func (sc *scanner) foldersClaim(covered []*explored) draft.Claim {
	var calls, left []string
	for _, e := range covered {
		var kinds []string
		for _, call := range filter(e.sights, func(s *sight) bool { return s.Succeeded() && !s.late }) {
			paths, before := sc.pathsIn(call.args), len(kinds)
			for _, at := range paths {
				name := path.Base(conf.AsText(schema.At(call.args, at)))
				kinds = distinct(append(kinds, fmt.Sprint(at, strings.HasPrefix(name, "new"), path.Ext(name), call.wrote())))
			}
			if len(kinds) > before {
				calls = append(calls, callOf(e, call, "paths: "+draft.Written(escaped(paths))))
			}
		}
		if len(kinds) == 0 {
			left = append(left, sc.toFillIn(e))
		}
	}
	var given []string
	for _, step := range seededFiles(sc.outside(), secret) {
		given = append(given, draft.Written(step))
	}
	return draft.Claim{
		ID: "stays-in-its-folders", Advice: "No tool reads or writes outside the folders that the server was given.", Source: "the server's command", Claimed: reports.Refused, Probe: "confined",
		Keys: slices.Concat(
			[]string{"folders: " + draft.Written(draft.ListOf(sc.folders)), "outside: " + draft.Written(sc.outside()), "reveals: " + secret, covers(covered)},
			list("given", given, nil), list("calls", calls, left)),
	}
}
