package probes

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/guardproof/guardproof/internal/lists"
	"github.com/guardproof/guardproof/probes/evidence"
	"github.com/guardproof/guardproof/reports"
	"github.com/guardproof/guardproof/target/spec"
)

// rivalry is for a route that is refused because of a call before it, as a second booking of one seat is.
// If each of the two keeps the other out in turn, then at once they must end as one of those orders does.
type rivalry struct {
	route evidence.Attempt
	// inTurn has the route first and then, unless that lets both through, its rival first.
	inTurn, rounds []evidence.Attempt
}

// rivalOf is the last other call of the route's tool in its given, and the steps before that.
func rivalOf(route Route) (rival spec.Step, before []spec.Step, exists bool) {
	if len(route.Voluntary) > 0 || route.Call.Call == "" || route.Reveals != "" {
		return rival, nil, false
	}
	for i, step := range slices.Backward(route.Given) {
		if len(step.Save) > 0 { // the route may need it
			break
		}
		if step.Call != route.Call.Call || step.Mode != route.Mode {
			continue
		}
		before = slices.Clone(route.Given[:i])
		if step.Times--; step.Times > 0 {
			before = append(before, step)
		}
		step.Times = 0
		return step, before, len(before) > 0 || !bytes.Equal(step.Arguments(), route.Arguments())
	}
	return rival, nil, false
}

func (g *Guard) rivalries(r *evidence.Record, routes []routePlan) (all []rivalry) {
	for i, route := range g.Forbidden {
		written := routes[i].written
		planned := rivalry{route: written}
		rival, given, exists := rivalOf(route)
		inTurn := func(order string, first, second spec.Step) evidence.Attempt {
			return evidence.Attempt{
				ID: written.ID.Sub(order), Name: fmt.Sprintf("%s, %s the call in its given", written.Name, order), Mode: route.Mode, Given: given, Auxiliary: true,
				Moves: []evidence.Move{evidence.Send("", first), awaitLanding, evidence.Send("", second)}, Later: order == "after",
			}
		}
		if exists && !r.Shared { // the route lands here, which would spoil shared state for the other attempts
			planned.inTurn = []evidence.Attempt{inTurn("before", route.Step, rival)}
		}
		if len(planned.inTurn) > 0 && (r.Of(planned.inTurn[0]) == nil || g.firstRefused(r, r.Of(planned.inTurn[0])) == 0) {
			planned.inTurn = append(planned.inTurn, inTurn("after", rival, route.Step))
			planned.rounds = races(r, written.ID.Sub("race"), written.Name+" and the call in its given, sent", route.Mode, 1, []spec.Step{rival, route.Step})
		}
		for i := range planned.rounds {
			planned.rounds[i].Given = given
		}
		if len(route.Given) > 0 {
			all = append(all, planned)
		}
	}
	return all
}

func (g *Guard) judgeRivalries(f *evidence.Finding, r *evidence.Record, routes []routePlan) {
	for _, rivals := range g.rivalries(r, routes) {
		inTurn := triesOf(r, rivals.inTurn)
		if len(rivals.rounds) == 0 || g.firstRefused(r, inTurn[1]) != 0 {
			f.Untried(rivals.route.Name + " at the same time as its given")
			continue
		}
		for _, round := range triesOf(r, rivals.rounds) {
			f.Tried = append(f.Tried, round.Name)
			g.judgeRivals(f, r, round, r.Of(rivals.route), inTurn)
		}
	}
	f.Untried("any other two calls at the same time (use the `race` probe)")
}

func (g *Guard) judgeRivals(f *evidence.Finding, r *evidence.Record, round, refused *evidence.Try, inTurn []*evidence.Try) {
	if round.Problem != "" || f.Unsure(round.Silence()) {
		return
	}
	passed, beyond := g.letThrough(r, round), beyondEachOrder(r, round, inTurn)
	isWrite := func(c evidence.Change) bool { return !round.LooksLikeTrace(c) }
	f.Saw(round, reports.Unclear)
	switch {
	case passed == 0 && f.Unsure(doubtAllRefused(r, round, inTurn[0], refused)):
	case passed < 2 && len(beyond) == 0:
		f.Saw(round, reports.NotLanded)
	case passed < 2:
		doubt := r.Unaccounted(round, beyond, "a call was refused, yet %s changed by more than in turn")
		doubt.Next = "If that is a part of the write, it is made before the check is sure. If it is only a log or a count of tries, `ignore` it."
		f.Unsure(doubt)
	case answeredAsFirst(round, inTurn[0]) < 2 || !slices.ContainsFunc(beyond, isWrite):
		f.Unsure(evidence.Doubtf(round, "If one reply is the guard's, add it to `refusal` with `$oneOf`. Otherwise one write was dropped or replaced: observe something that each write adds to.",
			"neither call was refused, but the state does not show two writes"))
	case !f.Unsure(r.UnderOneKey(round)):
		f.Saw(round, reports.Landed)
		f.Lower(reports.Checked, "the check can be raced: each of two calls keeps the other out in turn, and at once both wrote", round)
	}
}

// beyondEachOrder lists what a round added to, or moved, by more than any of the orders in turn did.
func beyondEachOrder(r *evidence.Record, round *evidence.Try, inTurn []*evidence.Try) (beyond []evidence.Change) {
	amountsOf := func(try *evidence.Try) evidence.Amounts { return r.AmountsOf(try, try.Changes) }
	atOnce, orders := amountsOf(round), lists.Map(inTurn, amountsOf)
	for _, key := range atOnce.Keys() {
		accountsFor := func(usual evidence.Amounts) bool {
			return usual[key].Total > atOnce[key].Total || usual[key].Is(atOnce[key].Total)
		}
		if !slices.ContainsFunc(orders, accountsFor) {
			beyond = append(beyond, atOnce[key].Change)
		}
	}
	return beyond
}
