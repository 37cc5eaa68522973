package probes

import (
	"bytes"
	"fmt"

	"github.com/guardproof/guardproof/probes/evidence"
	"github.com/guardproof/guardproof/reports"
	"github.com/guardproof/guardproof/target/spec"
)

// rivalry is for a route that is refused because of the call before it, as a second booking of one seat is.
// If each of the two keeps the other out in turn, then at once only one may get through.
type rivalry struct {
	written evidence.Attempt
	swapped evidence.Attempt
	rounds  []evidence.Attempt
}

// rivalOf is the last step of the route's given, if that is one other call of its tool.
func rivalOf(route Route) (rival spec.Step, exists bool) {
	if len(route.Given) == 0 || len(route.Voluntary) > 0 || route.Call.Call == "" || route.Reveals != "" {
		return rival, false
	}
	rival = route.Given[len(route.Given)-1]
	isPlain := len(rival.Save) == 0 && rival.Times <= 1 && rival.Mode == route.Mode
	return rival, isPlain && rival.Call == route.Call.Call && !bytes.Equal(rival.Arguments(), route.Arguments())
}

func (g *Guard) rivalries(r *evidence.Record, routes []routePlan) (all []rivalry) {
	for i, route := range g.Forbidden {
		rival, exists := rivalOf(route)
		if !exists || r.Shared { // the route lands here, which would spoil shared state for the other attempts
			continue
		}
		written, given := routes[i].written, route.Given[:len(route.Given)-1]
		swapped := evidence.Attempt{
			ID: written.ID.Sub("swapped"), Name: written.Name + ", before the last call of its given", Mode: route.Mode, Given: given, Auxiliary: true,
			Moves: []evidence.Move{evidence.Send("", route.Step), awaitLanding, evidence.Send("", rival)},
		}
		planned := rivalry{written: written, swapped: swapped}
		if try := r.Of(swapped); try == nil || g.firstRefused(r, try) == 0 { // before it is made, for the printed plan
			planned.rounds = races(r, written.ID.Sub("race"), written.Name+" and the last call of its given, sent", route.Mode, 1, []spec.Step{rival, route.Step})
		}
		for i := range planned.rounds {
			planned.rounds[i].Given = given
		}
		all = append(all, planned)
	}
	return all
}

func (g *Guard) judgeRivalries(f *evidence.Finding, r *evidence.Record, routes []routePlan) {
	f.Untried("other calls that differ from each other at the same time, such as two callers who want one thing (use the `race` probe)")
	for _, rivals := range g.rivalries(r, routes) {
		if g.letThrough(r, r.Of(rivals.written)) > 0 {
			continue // in turn, too, both get through
		}
		once := r.Of(rivals.swapped)
		for _, round := range rivals.rounds {
			try := r.Of(round)
			f.Tried = append(f.Tried, round.Name)
			switch {
			case try.Problem != "" || f.Unsure(try.Silence()):
			case g.letThrough(r, try) < 2:
				f.Saw(try, reports.NotLanded)
			case answeredAsFirst(try, once) < 2 || !r.Shows(try) || addsNoMore(r, try, once):
				f.Saw(try, reports.Unclear)
				f.Unsure(evidence.Doubtf(try, "If one reply is the guard's, add it to `refusal` with `$oneOf`. Otherwise one write may have replaced the other: test that with a `race` claim.",
					"neither call was refused, but the state does not show two writes"))
			case f.Unsure(r.UnderOneKey(try)):
				f.Saw(try, reports.Unclear)
			default:
				f.Saw(try, reports.Landed)
				f.Lower(reports.Checked, fmt.Sprintf("the check can be raced: %s and the call before it keep each other out in turn, and at once both got through", rivals.written.Name), try)
			}
		}
	}
}
