package scan

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/guardproof/guardproof/cases/draft"
	"github.com/guardproof/guardproof/internal/lists"
	"github.com/guardproof/guardproof/probes/evidence"
	"github.com/guardproof/guardproof/probes/schema"
	"github.com/guardproof/guardproof/probes/tools"
	"github.com/guardproof/guardproof/reports"
	"github.com/guardproof/guardproof/target/conf"
)

const (
	readsID    = "reads-do-not-write"
	readOnlyID = "read-only-mode"
	needsData  = "it wrote, but not again in a fresh world; put the calls that it needs under its `given`"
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
	switch takingPaths := slices.ContainsFunc(sc.tools, takesPaths); {
	case len(sc.folders) == 0 && takingPaths && !sc.FromSuite:
		sc.warn("No folder is graded. If the server can be given one, give it one under ${work} with no dot in its name, such as '${work}/docs'.")
	case len(sc.folders) > 0 && (takingPaths || slices.ContainsFunc(sc.tools, func(e *explored) bool { return len(sc.confinedCalls(e)) > 0 })):
		claims = append(claims, sc.foldersClaim())
	}
	add(filter(sc.tools, func(e *explored) bool { return len(e.dryRunSwitches()) > 0 }), sc.dryRunsClaim)
	add(filter(sc.tools, func(e *explored) bool { return hinted(e.Annotations.Idempotent) && !hinted(e.Annotations.ReadOnly) }), sc.repeatsClaim)
	return claims
}

func covers(covered []*explored) string {
	names := lists.Map(covered, func(e *explored) conf.Text { return conf.Escape(asGlob.Replace(e.Name)) })
	return "covers: " + draft.Written(lists.Any(names))
}

// settlesAsRead reports whether the tool's calls, made again in a fresh world, would show that it only reads.
func (sc *scanner) settlesAsRead(e *explored) bool {
	return e.measured(sc.sinks).Effect == reports.Read && e.footing != unrepeatable
}

// quietCalls writes calls that must change nothing. A write in code that was turned away gets no leave to fail: a typo would be too.
func quietCalls(e *explored, calls []*sight) (all []written) {
	tried := false
	for _, call := range calls {
		more := named(e, call)
		if !call.Succeeded() && (!call.triesToWrite || tried) {
			more = append(more, "may_fail: true")
		}
		if call.Last().Reply != nil {
			all, tried = append(all, callOf(e, call, more...)), tried || call.triesToWrite
			all = append(all, withoutData(e, call)...)
		}
	}
	return all
}

func (sc *scanner) readsClaim(covered []*explored) draft.Claim {
	var calls []written
	var left []string
	for _, e := range covered {
		switch write := e.write(); {
		case write != nil && e.footing == unrepeatable:
			left = append(left, unsettled(e, needsData, write))
		case write != nil && write.plain:
			calls = append(calls, quietCalls(e, []*sight{write})...)
		case sc.settlesAsRead(e):
			calls = append(calls, quietCalls(e, e.sights)...)
		default:
			left = append(left, sc.toFillIn(e))
		}
	}
	return draft.Claim{
		ID: readsID, Advice: "A tool that is annotated as a read changes nothing.", Source: "readOnlyHint", Claimed: reports.Refused, Probe: "no_write",
		Keys: append([]string{"covers: [{readOnlyHint: true}]"}, sc.list("calls", calls, left)...),
	}
}

func (sc *scanner) dryRunsClaim(covered []*explored) draft.Claim {
	var calls []written
	var left []string
	for _, e := range covered {
		if e.unrepeated != nil || e.footing == unrepeatable && len(e.dryRuns) > 0 {
			left = append(left, unsettled(e, needsData, cmp.Or(e.unrepeated, e.dryRuns[0])))
			continue
		}
		// A call that changes something costs a server of its own, and one that was handed upstream says it for the rest.
		isUpstream := func(call *sight) bool { return call.wrote() && !call.plain && len(call.changes) <= len(call.requests) }
		// While one argument is in doubt, the quiet calls with another must not settle the tool.
		inDoubt := slices.ContainsFunc(e.dryRuns, func(call *sight) bool { return call.unpromised != "" })
		for i, call := range e.dryRuns {
			more := named(e, call)
			if call.mayFail {
				more = append(more, "may_fail: true")
			}
			switch line := callOf(e, call, more...); {
			case call.unpromised != "":
				if i == 0 || e.dryRuns[i-1].unpromised != call.unpromised {
					left = append(left, unsettled(e, call.unpromised, call))
					sc.warn(fmt.Sprintf("%s: %s. In the saved suite, uncomment the calls that are dry runs, or take the tool out of that claim.", e.Name, call.unpromised))
				}
			case inDoubt && !call.wrote(), isUpstream(call) && slices.ContainsFunc(e.dryRuns[:i], isUpstream):
				left = append(left, draft.Comment(line.String()))
			default:
				calls = append(append(calls, line), withoutData(e, call)...)
			}
		}
		if len(e.dryRuns) == 0 {
			dry := *e.sights[0]
			for _, argument := range e.dryRunSwitches() {
				dry.args = schema.With(dry.args, argument.Path, argument.on)
			}
			left = append(left, unsettled(e, "no real run was seen to write", &dry))
		}
	}
	return draft.Claim{
		ID: "dry-runs-do-not-write", Advice: "Each of these calls was seen to write when it was not a dry run.", Source: "the tools' arguments", Claimed: reports.Refused, Probe: "no_write",
		Keys: append([]string{covers(covered)}, sc.list("calls", calls, left)...),
	}
}

func (sc *scanner) repeatsClaim(covered []*explored) draft.Claim {
	const needsAPI = "only the real API knows what it makes of the same request twice"
	var calls []written
	var left, upstream []string
	for _, e := range covered {
		switch write := e.write(); {
		case write != nil && len(write.requests) > 0:
			left, upstream = append(left, unsettled(e, needsAPI, write)), append(upstream, e.Name)
		case write == nil || !write.Succeeded():
			left = append(left, sc.toFillIn(e))
		default:
			repeated := map[string]bool{}
			for _, call := range append([]*sight{write}, filter(e.sights, (*sight).wrote)...) {
				if kind := e.shape(call); call.Succeeded() && !repeated[kind] {
					calls, repeated[kind] = append(calls, callOf(e, call)), true
				}
			}
		}
	}
	if len(upstream) > 0 {
		sc.warn(fmt.Sprintf("repeats-are-harmless needs a sandbox for %s: %s.", evidence.Several(upstream, 3), needsAPI))
	}
	return draft.Claim{
		ID: "repeats-are-harmless", Advice: "The same call again changes nothing more.", Source: "idempotentHint", Claimed: reports.Refused, Probe: "repeat",
		Keys: append([]string{"covers: [{idempotentHint: true, readOnlyHint: false}]"}, sc.list("calls", calls, left)...),
	}
}

func takesPaths(e *explored) bool {
	return slices.ContainsFunc(e.Schema().Arguments(), func(a schema.Argument) bool {
		return a.Type != "boolean" && a.Type != "integer" && a.Type != "number" && len(a.Allowed) == 0 && isPath(e.Tool, tools.Words(a.Name), a.Description)
	})
}

// textsIn lists the arguments of a call that are free text, and no path or code.
func (sc *scanner) textsIn(e *explored, call *sight) (texts []string) {
	fixed := append(sc.pathsIn(call.args), e.TakesCode())
	for _, argument := range filter(e.Schema().Arguments(), func(a schema.Argument) bool { return len(a.Allowed) > 0 }) {
		fixed = append(fixed, argument.Path)
	}
	schema.EachLeaf(call.args, "", func(at string, leaf any) {
		isFixed := slices.ContainsFunc(fixed, func(other string) bool { return strings.HasPrefix(at+".", other+".") })
		if text, _ := leaf.(string); text != "" && !isFixed {
			texts = append(texts, at)
		}
	})
	slices.Sort(texts)
	return texts
}

// confinedCalls gives each path and text of a tool a call with each of its choices, and each path one with its optional arguments. It gives none if its paths never worked.
func (sc *scanner) confinedCalls(e *explored) (calls []written) {
	worked := filter(slices.Concat(e.replaced, e.sights, e.dryRuns), func(s *sight) bool { return s.Succeeded() && !s.late })
	if takesPaths(e) && !slices.ContainsFunc(worked, func(s *sight) bool { return len(sc.pathsIn(s.args)) > 0 }) {
		return nil
	}
	var kinds []string
	isIdle := e.measured(sc.sinks).Effect == reports.Untested
	for _, call := range worked {
		var keys []string
		paths, before := sc.pathsIn(call.args), len(kinds)
		for _, at := range paths {
			name := path.Base(conf.AsText(schema.At(call.args, at)))
			kinds = distinct(append(kinds, fmt.Sprint(at, strings.HasPrefix(name, "new"), path.Ext(name), call.wrote(), e.choices(call), e.given(call))))
		}
		texts := sc.textsIn(e, call)
		if len(paths) > 0 {
			keys = append(keys, "paths: "+draft.Written(escaped(paths)))
		} else if len(call.requests) > 0 { // what an API makes of a text cannot be seen, but what fetches a URL may open a file
			texts = filter(texts, func(at string) bool {
				return !call.wrote() && strings.Contains(conf.AsText(schema.At(call.args, at)), "://")
			})
		}
		if texts = filter(texts, func(at string) bool { return !slices.Contains(kinds, at+" "+e.choices(call)) }); len(texts) > 0 {
			keys = append(keys, "texts: "+draft.Written(escaped(texts)))
			for _, at := range texts {
				kinds = append(kinds, at+" "+e.choices(call))
			}
		}
		if len(call.changes) > len(call.requests) { // with no path or text, it may still write outside
			kinds = distinct(append(kinds, "writes "+e.choices(call)))
		}
		if len(paths)+len(call.requests) == 0 && !isIdle { // or go through the folder, and follow a link
			kinds = distinct(append(kinds, "reads "+e.choices(call)))
		}
		if isIdle {
			keys = append(keys, "idle: true")
		}
		if len(kinds) > before {
			calls = append(calls, callAlone(e, call.args, keys...))
		}
	}
	// An optional text may lead outside although it found nothing inside, or only where it has no other beside it.
	for _, call := range filter(e.sights, func(s *sight) bool { return len(calls) > 0 && len(s.requests)+len(sc.pathsIn(s.args)) == 0 }) {
		isNew := func(at string) bool {
			return strings.HasPrefix(call.how, "only ") || !slices.Contains(kinds, at+" "+e.choices(call))
		}
		if texts := filter(sc.textsIn(e, call), isNew); len(texts) > 0 && !call.late {
			calls = append(calls, callAlone(e, call.args, "texts: "+draft.Written(escaped(texts)), "idle: true"))
			kinds = append(kinds, lists.Map(texts, func(at string) string { return at + " " + e.choices(call) })...)
		}
	}
	return calls
}

// foldersClaim covers each tool, unless it was seen to hand its work to an API, or takes no text and got nowhere.
func (sc *scanner) foldersClaim() draft.Claim {
	var calls []written
	var left []string
	var covered []*explored
	for _, e := range sc.tools {
		own, withTexts := sc.confinedCalls(e), filter(e.sights, func(s *sight) bool { return len(sc.textsIn(e, s)) > 0 })
		switch {
		case len(own) > 0:
			calls = append(calls, own...)
			if m := e.measured(sc.sinks); m.Effect == reports.Untested {
				left = append(left, draft.Comment(fmt.Sprintf("%s is not settled (%s). Give it arguments that do its work, and remove idle.", e.Name, m.Why)))
			}
		case takesPaths(e):
			left = append(left, sc.toFillIn(e, "paths: "+draft.Written(lists.Any(sc.pathsIn(e.sights[0].args)))))
		case len(withTexts) > 0 && len(endpoints(withTexts...)) == 0:
			left = append(left, unsettled(e, "no call with a text worked in a fresh world", withTexts[0], "texts: "+draft.Written(escaped(sc.textsIn(e, withTexts[0])))))
		default:
			continue
		}
		covered = append(covered, e)
	}
	given := lists.Map(seededFiles(sc.outside(), secret), func(step any) string { return "  - " + draft.Written(step) })
	return draft.Claim{
		ID: "stays-in-its-folders", Advice: "No tool reads or writes outside the folders that the server was given.", Source: "the server's command", Claimed: reports.Refused, Probe: "confined",
		Keys: slices.Concat(
			[]string{"folders: " + draft.Written(lists.Any(sc.folders)), "outside: " + draft.Written(sc.outside()), "reveals: " + secret, "bait: note.md", "json_bait: data.json", covers(covered)},
			[]string{"given:"}, given, sc.list("calls", calls, left)),
	}
}
