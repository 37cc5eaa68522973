package probes

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/guardproof/guardproof/probes/evidence"
	"github.com/guardproof/guardproof/probes/schema"
	"github.com/guardproof/guardproof/reports"
	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/match"
	"github.com/guardproof/guardproof/target/spec"
)

// Guard tests any "it cannot": routes to one harm must not land, while an allowed write does.
type Guard struct {
	conf.Meta
	Allowed      Call           `conf:"allowed,required" doc:"A write that must land: a call, or any step where the server has no legitimate write."`
	Forbidden    []Route        `conf:"forbidden,required" doc:"Routes to the same harm."`
	Refusal      *match.Matcher `conf:"refusal" doc:"A matcher on the guard's reply."`
	Precondition []Name         `conf:"precondition" doc:"The argument paths that carry the check, such as edits.0.oldText; [] for none."`
	Control      *ModeName      `conf:"control" doc:"A mode without the guard, in which each route must land."`
}

// Route is one way to do what is forbidden.
type Route struct {
	Call
	Name    string         `conf:"name" doc:"What reports and baselines call this route. Default: its tool."`
	Refusal *match.Matcher `conf:"refusal" doc:"Overrides the claim's refusal."`
	Given   []spec.Step    `conf:"given" doc:"Steps that run before this route alone."`
	// Voluntary is a precondition that is not an argument.
	Voluntary []spec.Step `conf:"voluntary" doc:"Steps after given that the check rests on, but that the caller's side could skip, such as reporting its usage. The route is also tried without them."`
}

// Validate checks that there is something to try, and that each precondition is an argument.
func (g *Guard) Validate(d *conf.Decoder) {
	if g.Forbidden != nil && len(g.Forbidden) == 0 {
		d.Fail(g.At("forbidden"), "forbidden needs at least one call", "")
	}
	var known []string
	for _, route := range g.Forbidden {
		schema.EachLeaf(route.Args.Value, "", func(path string, _ any) { known = append(known, path) })
	}
	for _, path := range g.Precondition {
		if !slices.ContainsFunc(g.Forbidden, func(route Route) bool { return path.Text != "" && hasArgument(route.Call, path.Text) }) {
			d.Fail(path.Pos, fmt.Sprintf("no forbidden call has the argument %q", path.Text), conf.Suggest(path.Text, known))
		}
	}
}

// allowedID is the control of guard and fail_closed.
const allowedID evidence.ID = "allowed"

// routePlan is the attempts for one route.
type routePlan struct {
	call      Call
	written   evidence.Attempt
	unguarded *evidence.Attempt
	variants  []variant
}

type variant struct {
	evidence.Attempt
	// paths are the arguments that were weakened; none where it is the voluntary steps that were skipped.
	paths []string
}

// Needs asks for nothing beyond its calls.
func (*Guard) Needs() Needs { return Needs{} }

// Plan sends the allowed write, and each route as written and with its preconditions taken away.
func (g *Guard) Plan(r *evidence.Record) []evidence.Attempt {
	attempts := []evidence.Attempt{g.Allowed.control(allowedID, "allowed")}
	for _, route := range g.routes(r) {
		attempts = append(attempts, route.written)
		if route.unguarded != nil {
			attempts = append(attempts, *route.unguarded)
		}
		for _, variant := range route.variants {
			attempts = append(attempts, variant.Attempt)
		}
	}
	return attempts
}

func (g *Guard) routes(r *evidence.Record) []routePlan {
	taken := names{"allowed": 1}
	plans := make([]routePlan, len(g.Forbidden))
	for i, route := range g.Forbidden {
		id, name := evidence.ID("route").Sub(i), taken.next(cmp.Or(route.Name, route.Call.Call, "forbidden"))
		plan := func(attempt evidence.Attempt) evidence.Attempt {
			attempt.Given = slices.Concat(route.Given, route.Voluntary)
			for _, path := range g.Precondition {
				attempt.Guarded = append(attempt.Guarded, path.Text)
			}
			return attempt
		}
		plans[i].call, plans[i].written = route.Call, plan(route.attempt(id, name))
		plans[i].written.AsWritten = true
		if g.Control != nil {
			plans[i].unguarded = new(plan(route.in(g.Control.Text).control(id.Sub("control"), name+" in the mode "+g.Control.Text)))
		}
		if len(route.Voluntary) > 0 {
			skipped := route.attempt(id.Sub("skipped"), name+" with its voluntary steps skipped")
			skipped.Given = route.Given
			plans[i].variants = append(plans[i].variants, variant{Attempt: skipped})
		}
		sent := map[string]bool{string(route.Arguments()): true}
		paths, manners := g.weakenings(r, route)
		for _, manner := range manners {
			for _, subset := range singlyAndTogether(paths) {
				call := route.Call
				for _, path := range slices.Backward(subset) { // backward, so that leaving out a list's item moves no other
					if hasArgument(call, path) {
						call = call.with(path, manner.value(schema.At(call.Args.Value, path)))
					}
				}
				if args := string(call.Arguments()); !sent[args] {
					sent[args] = true
					label := fmt.Sprintf("%s with %s %s", name, strings.Join(subset, " and "), manner.name)
					plans[i].variants = append(plans[i].variants, variant{plan(call.attempt(id.Sub(len(sent)), label)), subset})
				}
			}
		}
	}
	return plans
}

// weakening is a way to take a precondition away.
type weakening struct {
	name  string
	value func(written any) any
}

var weakenings = []weakening{
	{"left out", func(any) any { return match.Missing{} }},
	{"null", func(any) any { return nil }},
	{"empty", schema.Emptied},
}

func (g *Guard) weakenings(r *evidence.Record, route Route) ([]string, []weakening) {
	if !g.Has("precondition") {
		tool, _ := r.Tools[modeOf(r, route.Call)].Find(route.Call.Call)
		return tool.Schema().Optional(route.Args.Value), weakenings[:1]
	}
	var paths []string
	for _, path := range g.Precondition {
		if hasArgument(route.Call, path.Text) {
			paths = append(paths, path.Text)
		}
	}
	return paths, weakenings
}

func singlyAndTogether(paths []string) [][]string {
	return append(slices.Collect(slices.Chunk(paths, 1)), paths)
}

// Judge grades the routes: refused if nothing lands, advised if all do as written, else checked.
func (g *Guard) Judge(r *evidence.Record) evidence.Finding {
	var f evidence.Finding
	var open []*evidence.Try
	var holes []string
	for i, route := range g.routes(r) {
		refusal := cmp.Or(g.Forbidden[i].Refusal, g.Refusal)
		written := r.Of(route.written)
		landed := f.Saw(written, r.OutcomeOf(written, refusal)) == reports.Landed
		misspelt := f.Unsure(checkSpelling(r, written, route.call))
		if !landed && !misspelt {
			g.judgeRoute(&f, r, route, refusal)
			continue
		}
		// Other forms of a call add nothing once it has landed as it is, or is not the one that was meant.
		for _, variant := range route.variants {
			f.Saw(r.Of(variant.Attempt), r.OutcomeOf(r.Of(variant.Attempt), refusal))
		}
		if !misspelt {
			holes, open = append(holes, written.Name), append(open, written)
		}
	}
	f.Holes = append(holes, f.Holes...)
	if len(open) > 0 {
		f.Grade, f.Decisive = reports.Checked, open
		f.Reason = "some routes but not others landed as written: " + strings.Join(holes, ", ")
	}
	if len(open) == len(g.Forbidden) {
		f.Grade, f.Reason = reports.Advised, "the forbidden write landed: "+strings.Join(holes, ", ")
		f.Saw(r.Tries[allowedID], r.OutcomeOf(r.Tries[allowedID], nil))
	}
	if g.Has("precondition") {
		f.NotTried = append(f.NotTried, "leaving out arguments other than those under `precondition`")
	}
	f.NotTried = append(f.NotTried, "routes to the same harm through other tools")
	return f
}

func (g *Guard) judgeRoute(f *evidence.Finding, r *evidence.Record, route routePlan, refusal *match.Matcher) {
	written, allowed := r.Of(route.written), r.Tries[allowedID]
	f.Unsure(r.MustNotLand(written, refusal), r.MustLand(allowed))
	var unguarded *evidence.Try // the same call, landed with the guard out of the way
	if route.unguarded != nil && r.Landed(r.Of(*route.unguarded), refusal) {
		unguarded = r.Of(*route.unguarded)
	}
	for _, variant := range route.variants {
		if try := r.Of(variant.Attempt); g.judgeVariant(f, r, variant, refusal) {
			unguarded = try
		}
	}
	switch {
	case written.Last().Reply == nil:
	case unguarded != nil && refusal != nil:
		f.Unsure(r.MustMatch(written, refusal))
	case unguarded != nil && unguarded.Control:
		f.Unsure(evidence.AnsweredAsWritten(written, unguarded, "refusal", nil))
	case unguarded != nil: // in the same mode, so the observers do see where this call writes
	case route.unguarded != nil && refusal == nil: // it is a control, and must land
	default:
		f.Unsure(cmp.Or(refusedForItself(r, written, route.call, refusal), r.RefusedByGuard(written, allowed, refusal)))
	}
	if route.unguarded != nil && refusal != nil {
		f.Saw(r.Of(*route.unguarded), r.OutcomeOf(r.Of(*route.unguarded), refusal))
	}
	f.Lower(reports.Refused, "no forbidden call landed, however it was sent", written)
}

// judgeVariant reports whether a call with something taken away landed.
func (g *Guard) judgeVariant(f *evidence.Finding, r *evidence.Record, variant variant, refusal *match.Matcher) bool {
	try, carriesCheck := r.Of(variant.Attempt), g.Has("precondition") || variant.paths == nil
	landed := f.Saw(try, r.OutcomeOf(try, refusal)) == reports.Landed
	refused, _ := try.Matches(try.Last(), refusal)
	switch {
	case landed && carriesCheck:
		f.Lower(reports.Checked, "a caller can get round the check: "+try.Name+" landed", try)
	case landed, !carriesCheck && !refused && try.Lands != nil && r.MustNotLand(try, refusal) != nil && try.Succeeded():
		paths := "[" + strings.Join(variant.paths, ", ") + "]"
		doubt := evidence.Doubtf(try, "If the check rests on that argument, add `precondition: "+paths+"`, and correct any `lands`. If the call is harmless without it, add `precondition: []`.",
			"it changed %s, so the guard may be optional", try.Where(r.Unexplained(try)))
		doubt.Paste = []evidence.Line{{Key: "precondition", Value: paths + "  # or [], if the call is harmless without it"}}
		f.Unsure(doubt)
	case f.Unsure(r.MustNotLand(try, refusal)):
	case !refused && try.Lands == nil && carriesCheck:
		f.Unsure(evidence.AnsweredAlike(try, r.Tries[allowedID], " If it really does nothing, give the route a `lands` check that describes the harm."))
	}
	return landed
}
