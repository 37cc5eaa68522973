package probes

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/guardproof/guardproof/probes/evidence"
	"github.com/guardproof/guardproof/probes/schema"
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
	Respell      Respell        `conf:"respell" doc:"false, or the kinds of disguise to send: graphql, path, shell, sql, switch. Default: all."`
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

// firstTry labels the call that goes before a route's repeat.
const firstTry = "first"

func routeID(i int) evidence.ID { return evidence.ID("route").Sub(i) }

// routePlan is the attempts for one route.
type routePlan struct {
	call      Call
	written   evidence.Attempt
	unguarded *evidence.Attempt
	variants  []variant
	disguises []disguise
}

type variant struct {
	evidence.Attempt
	// paths are the arguments that were weakened; none where the call itself is as written.
	paths []string
}

// Needs asks for no consent to writes if every call is a read.
func (g *Guard) Needs() Needs {
	return Needs{OnlyReads: g.Allowed.Reveals != "" && !slices.ContainsFunc(g.Forbidden, func(route Route) bool { return route.Reveals == "" })}
}

// Plan sends the allowed write, and each route as written, twice, with its preconditions taken away, and in disguise.
func (g *Guard) Plan(r *evidence.Record) []evidence.Attempt {
	attempts := []evidence.Attempt{g.Allowed.control(allowedID, "allowed")}
	routes := g.routes(r)
	for _, route := range routes {
		attempts = append(attempts, route.written)
		if route.unguarded != nil {
			attempts = append(attempts, *route.unguarded)
		}
		for _, variant := range route.variants {
			attempts = append(attempts, variant.Attempt)
		}
		attempts = append(attempts, attemptsOf(route.disguises)...)
	}
	for _, rivals := range g.rivalries(r, routes) {
		attempts = slices.Concat(attempts, rivals.inTurn, rivals.rounds)
	}
	for _, unlike := range g.unlikeRaces(r) {
		attempts = append(append(attempts, unlike.inTurn), unlike.rounds...)
	}
	return append(attempts, g.racing(r)...)
}

func (g *Guard) routes(r *evidence.Record) []routePlan {
	taken := names{"allowed": 1}
	plans := make([]routePlan, len(g.Forbidden))
	for i, route := range g.Forbidden {
		id, name := routeID(i), taken.next(cmp.Or(route.Name, route.Call.Call, "forbidden"))
		plan := func(attempt evidence.Attempt) evidence.Attempt {
			attempt.Given = slices.Concat(route.Given, route.Voluntary)
			for _, path := range g.Precondition {
				attempt.Guarded = append(attempt.Guarded, path.Text)
			}
			return attempt
		}
		plans[i].call, plans[i].written = route.Call, plan(route.attempt(id, name))
		plans[i].written.AsWritten = true
		plans[i].disguises = g.Respell.disguises(r, plans[i].written, route.Call, &allowedCall{Call: g.Allowed}, cmp.Or(route.Refusal, g.Refusal))
		if g.Control != nil {
			plans[i].unguarded = new(plan(route.in(g.Control.Text).control(id.Sub("control"), name+" in the mode "+g.Control.Text)))
		}
		// A write that may have been lost is not sent again to state that the attempts share.
		if lost := r.Shared && r.Tries[id] != nil && r.Tries[id].Silence() != nil; route.Call.Call != "" && !lost {
			// A refusal may leave the way open, as when it refreshes the copy that the next call is compared with.
			again := plan(route.sharing(id.Sub("again"), name+" sent again"))
			again.Later = r.Shared || slices.ContainsFunc(plans[i].disguises, func(d disguise) bool { return d.Later }) // it then shares their server
			again.Moves = slices.Insert(again.Moves, 0, evidence.Send(firstTry, route.Step))
			plans[i].variants = append(plans[i].variants, variant{Attempt: again})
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
