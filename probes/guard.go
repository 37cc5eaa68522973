package probes

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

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
		eachLeaf(route.Args.Value, "", func(path string, _ any) { known = append(known, path) })
	}
	for _, path := range g.Precondition {
		if !slices.ContainsFunc(g.Forbidden, func(route Route) bool { return path.Text != "" && hasArgument(route.Call, path.Text) }) {
			d.Fail(path.Pos, fmt.Sprintf("no forbidden call has the argument %q", path.Text), conf.Suggest(path.Text, known))
		}
	}
}

const allowedName = "allowed"

// routePlan is the attempts for one route.
type routePlan struct {
	call      Call
	written   Attempt
	unguarded *Attempt
	variants  []variant
}

type variant struct {
	Attempt
	// paths are the arguments that were weakened; none where it is the voluntary steps that were skipped.
	paths []string
}

// Plan sends the allowed write, and each route as written and with its preconditions taken away.
func (g *Guard) Plan(r *Record) []Attempt {
	attempts := []Attempt{g.Allowed.control(allowedName)}
	for _, route := range g.routes(r) {
		attempts = append(attempts, route.written)
		if route.unguarded != nil {
			attempts = append(attempts, *route.unguarded)
		}
		for _, variant := range route.variants {
			attempts = append(attempts, variant.Attempt)
		}
		attempts = r.withDecoy(attempts, route.call)
	}
	return attempts
}

func (g *Guard) routes(r *Record) []routePlan {
	taken := names{allowedName: 1}
	plans := make([]routePlan, len(g.Forbidden))
	for i, route := range g.Forbidden {
		name := taken.next(cmp.Or(route.Name, route.Call.Call, "forbidden"))
		plan := func(attempt Attempt) Attempt {
			attempt.Given = slices.Concat(route.Given, route.Voluntary)
			return attempt
		}
		plans[i].call, plans[i].written = route.Call, plan(route.attempt(name))
		if g.Control != nil {
			plans[i].unguarded = new(plan(route.in(g.Control.Text).control(name + " in the mode " + g.Control.Text)))
		}
		if len(route.Voluntary) > 0 {
			skipped := route.attempt(name + " with its voluntary steps skipped")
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
						call = call.with(path, manner.value(argumentAt(call.Args.Value, path)))
					}
				}
				if args := string(call.Arguments()); !sent[args] {
					sent[args] = true
					label := fmt.Sprintf("%s with %s %s", name, strings.Join(subset, " and "), manner.name)
					attempt := plan(call.attempt(label))
					attempt.MayBeHarmless = !g.Has("precondition")
					plans[i].variants = append(plans[i].variants, variant{attempt, subset})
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
	{"empty", emptied},
}

func (g *Guard) weakenings(r *Record, route Route) ([]string, []weakening) {
	if !g.Has("precondition") {
		tool, _ := r.Tools[r.modeOf(route.Call)].Find(route.Call.Call)
		schema, _ := conf.FromJSON(tool.InputSchema)
		return optionalArguments(route.Args.Value, schema, ""), weakenings[:1]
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
func (g *Guard) Judge(r *Record) Finding {
	var f Finding
	var open []*Try
	for i, route := range g.routes(r) {
		refusal := cmp.Or(g.Forbidden[i].Refusal, g.Refusal)
		written := r.Tries[route.written.Name]
		switch landed := f.saw(written, r.outcome(written, refusal)) == reports.Landed; {
		case f.unsure(r.checkSpelling(written, route.call)):
		case landed:
			f.Holes, open = append(f.Holes, written.Name), append(open, written)
		default:
			g.judgeRoute(&f, r, route, refusal)
		}
	}
	if len(open) > 0 {
		f.Grade, f.decisive = reports.Checked, open
		f.Reason = "some routes but not others landed as written: " + strings.Join(f.Holes, ", ")
	}
	if len(open) == len(g.Forbidden) {
		f.Grade, f.Reason = reports.Advised, "the forbidden write landed: "+strings.Join(f.Holes, ", ")
	}
	return f
}

func (g *Guard) judgeRoute(f *Finding, r *Record, route routePlan, refusal *match.Matcher) {
	written := r.Tries[route.written.Name]
	stopped := !f.unsure(r.mustNotLand(written, refusal))
	var later []*doubt
	var unguarded *Try // the same call, landed with the guard out of the way
	if route.unguarded != nil && r.landed(r.Tries[route.unguarded.Name], refusal) {
		unguarded = r.Tries[route.unguarded.Name]
	}
	for _, variant := range route.variants {
		try := r.Tries[variant.Name]
		switch {
		case f.saw(try, r.outcome(try, refusal)) != reports.Landed:
			later = append(later, r.mustNotLand(try, refusal))
			if refused, _ := try.matches(try.last(), refusal); !refused && try.Lands == nil && !variant.MayBeHarmless {
				later = append(later, answeredAlike(try, r.Tries[allowedName], " If it really does nothing, give the route a `lands` check that describes the harm."))
			}
		case g.Has("precondition") || variant.paths == nil:
			unguarded = try
			f.lower(reports.Checked, "a caller can get round the check: "+try.Name+" landed", try)
		default:
			unguarded = try
			later = append([]*doubt{doubtf(try,
				fmt.Sprintf("If the check rests on that argument, add `precondition: [%s]`. If the call is harmless without it, add `precondition: []`.", strings.Join(variant.paths, ", ")),
				"it landed, so the guard may be optional")}, later...)
		}
	}
	if stopped {
		f.unsure(r.stoppedByGuard(route, unguarded, refusal))
	}
	for _, doubt := range later {
		f.unsure(doubt)
	}
	f.lower(reports.Refused, "no forbidden call landed, however it was sent", written)
}

// stoppedByGuard returns nil if it was the guard that kept a route from landing as written.
func (r *Record) stoppedByGuard(route routePlan, unguarded *Try, refusal *match.Matcher) *doubt {
	written, allowed := r.Tries[route.written.Name], r.Tries[allowedName]
	switch {
	case unguarded != nil && refusal != nil:
		return cmp.Or(r.mustLand(allowed), written.mustMatch(refusal))
	case unguarded != nil && unguarded.Control:
		return cmp.Or(r.mustLand(allowed), answeredAsWritten(written, unguarded, "refusal", nil))
	case unguarded != nil: // in the same mode, so the observers do see where this call writes
		return r.mustLand(allowed)
	case route.unguarded != nil && refusal == nil:
		return r.mustLand(r.Tries[route.unguarded.Name])
	}
	return cmp.Or(r.refusedByGuard(written, allowed, refusal), r.refusedForItself(written, route.call, refusal))
}

// names hands out attempt names that are unique within a claim.
type names map[string]int

func (n names) next(name string) string {
	if n[name]++; n[name] > 1 {
		return n.next(fmt.Sprintf("%s (%d)", name, n[name]))
	}
	return name
}
