package probes

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/guardproof/guardproof/probes/evidence"
	"github.com/guardproof/guardproof/reports"
	"github.com/guardproof/guardproof/target/match"
	"github.com/guardproof/guardproof/target/spec"
)

const (
	allowedTwice  evidence.ID = "allowed twice"
	allowedInTurn evidence.ID = "allowed in turn"
)

var awaitLanding = evidence.Do(func(s evidence.Session) error { return s.Await(s.Landed) })

// racing plans to see whether the guard refuses the allowed write a second time and, if so, to send it many times at once.
func (g *Guard) racing(r *evidence.Record) []evidence.Attempt {
	// A write that may have been lost is not sent again to state that the attempts share.
	control := r.Tries[allowedID]
	if g.Allowed.Call == "" || g.Allowed.Reveals != "" || r.Shared && control != nil && !r.Landed(control, nil) {
		return nil
	}
	twice := evidence.Attempt{ID: allowedTwice, Name: "allowed, twice in turn", Mode: g.Allowed.Mode, Auxiliary: true, Later: r.Shared}
	twice.Moves = []evidence.Move{evidence.Send("", g.Allowed.Step), awaitLanding, evidence.Send("", g.Allowed.Step)}
	// A repeat under one key may only be answered from memory, so it is also sent as a new intention.
	if renewed := underNewKeys(g.Allowed, "2"); string(renewed.Arguments()) != string(g.Allowed.Arguments()) {
		twice.Moves = append(twice.Moves, evidence.Send("", renewed.Step))
	}
	name, steps := fmt.Sprintf("allowed, sent %d times", burstSize), slices.Repeat([]spec.Step{g.Allowed.Step}, burstSize)
	if control == nil { // for the printed plan alone
		return append([]evidence.Attempt{twice}, races(r, raceID, "if that is refused, "+name, g.Allowed.Mode, 1, steps)...)
	}
	refusedAt := g.firstRefused(r, r.Of(twice))
	if refusedAt < 0 {
		return []evidence.Attempt{twice}
	}
	for i := 1; refusedAt > 0 && i < burstSize; i++ {
		steps[i] = underNewKeys(g.Allowed, strconv.Itoa(i)).Step
	}
	attempts := append([]evidence.Attempt{twice}, races(r, raceID, name, g.Allowed.Mode, 1, steps)...)
	if !slices.ContainsFunc(triesOf(r, attempts[1:]), func(round *evidence.Try) bool { return round != nil && g.letThrough(r, round) > 1 }) {
		return attempts
	}
	// A guard that goes by the clock lets more of so many calls through in turn as well.
	return append(attempts, g.inTurn(allowedInTurn, fmt.Sprintf("allowed, %d times in turn", burstSize), steps))
}

func (g *Guard) inTurn(id evidence.ID, name string, steps []spec.Step) evidence.Attempt {
	attempt := evidence.Attempt{ID: id, Name: name, Mode: g.Allowed.Mode, Auxiliary: true}
	for _, step := range steps {
		attempt.Moves = append(attempt.Moves, evidence.Send("", step))
	}
	return attempt
}

// firstRefused is the place of the first refusal among the calls that follow one which got through, or -1.
func (g *Guard) firstRefused(r *evidence.Record, try *evidence.Try) int {
	if try == nil || len(try.Tested()) < 2 || try.Tested()[0].Reply == nil || try.Tested()[0].Reply.IsError {
		return -1
	}
	return slices.IndexFunc(try.Tested()[1:], func(exchange reports.Exchange) bool { return g.isRefusal(r, try, exchange) })
}

func (g *Guard) letThrough(r *evidence.Record, try *evidence.Try) int {
	return len(only(try.Tested(), func(e reports.Exchange) bool { return e.Reply != nil && !e.Reply.IsError && !g.isRefusal(r, try, e) }))
}

func (g *Guard) refusals() []*match.Matcher {
	refusals := []*match.Matcher{g.Refusal}
	for _, route := range g.Forbidden {
		refusals = append(refusals, route.Refusal)
	}
	return only(refusals, func(refusal *match.Matcher) bool { return refusal != nil })
}

// isRefusal reports whether a reply is this guard's, if with other numbers in it. Where the claim quotes none, any error is.
func (g *Guard) isRefusal(r *evidence.Record, try *evidence.Try, exchange reports.Exchange) bool {
	if len(g.refusals()) == 0 || exchange.Reply == nil {
		return exchange.Reply != nil && exchange.Reply.IsError
	}
	for i := range g.Forbidden {
		written := r.Tries[routeID(i)]
		if written != nil && exchange.Reply.IsError && written.Last().Reply != nil && written.Shape(written.Last().Reply.Text) == try.Shape(exchange.Reply.Text) {
			return true
		}
	}
	return slices.ContainsFunc(g.refusals(), func(refusal *match.Matcher) bool {
		refused, _ := try.Matches(exchange, refusal)
		return refused
	})
}

func (g *Guard) judgeRacing(f *evidence.Finding, r *evidence.Record) {
	attempts := g.racing(r)
	if len(attempts) <= 1 {
		f.Untried("the allowed call several times at once, since it was not seen to get this refusal a second time (for a higher cap, use the `race` probe)")
		return
	}
	f.Untried("calls at the same time to several copies of the server")
	if g.judgeUnlike(f, r) {
		return
	}
	for _, round := range only(attempts[1:], func(a evidence.Attempt) bool { return a.ID != allowedInTurn }) {
		try := r.Of(round)
		passed := g.letThrough(r, try)
		f.Tried = append(f.Tried, round.Name)
		switch {
		case passed > 1 && f.Unsure(g.doubtRace(r, try, passed)):
			f.Saw(try, reports.Unclear)
		case passed > 1 && r.Shows(try):
			f.Saw(try, reports.Landed)
			f.Lower(reports.Checked, fmt.Sprintf("the check can be raced: in turn one call gets through, and at once %d of %d did", passed, burstSize), try)
		case try.Problem != "" || f.Unsure(try.Silence()):
		case passed == 0 && f.Unsure(doubtAllRefused(r, try, r.Tries[allowedID], r.Tries[routeID(0)])):
			f.Saw(try, reports.Unclear)
		case passed == 1 && judgeAmounts(f, r, try, beyondOneWrite(r, try)):
		default:
			f.Saw(try, reports.NotLanded)
		}
	}
}

// doubtAllRefused is for a round in which no call got through. It returns nil unless that changed what a write does, and a refusal does not.
func doubtAllRefused(r *evidence.Record, round, written, refused *evidence.Try) *evidence.Doubt {
	changes := only(r.Unexplained(round), func(c evidence.Change) bool {
		return evidence.AnyLike(r.Unexplained(written), c) && !evidence.AnyLike(r.Unexplained(refused), c)
	})
	if len(changes) == 0 {
		return nil
	}
	return r.Unaccounted(round, changes, "every call was refused, yet %s changed")
}

// beyondOneWrite finds what the refused calls of a round added to the one that got through.
func beyondOneWrite(r *evidence.Record, round *evidence.Try) []unevenAmount {
	once := func(try *evidence.Try) batchOfWrites { return batchOfWrites{r.AmountsOf(try, try.Changes), []int{1}} }
	return unevenAmounts(once(r.Tries[allowedID]).amounts, once(r.Tries[allowedTwice]), once(round))
}

// doubtRace returns nil if a round in which several calls were not refused shows that several wrote.
func (g *Guard) doubtRace(r *evidence.Record, try *evidence.Try, passed int) *evidence.Doubt {
	once := r.Tries[allowedTwice]
	noMore := r.ItemsAdded(try) <= r.ItemsAdded(once)
	switch {
	case g.letThrough(r, r.Tries[allowedInTurn]) > 1:
		return evidence.Doubtf(try, "The guard seems to go by the clock. Give the server a longer interval than these calls take.",
			"more than one call got through, but so it did in turn")
	case noMore && answeredAsFirst(try, once) <= 1:
		return evidence.Doubtf(try, "If those replies are the guard's too, add them to `refusal` with `$oneOf`.",
			"some calls were answered neither as the write is, nor with the refusal")
	case noMore && (r.ItemsAdded(once) > 0 || r.MovedAsFar(try, once)), endsAsOneWrite(r, try):
		return evidence.Doubtf(try, "It may merge calls that are alike. Add a `race` claim whose calls differ by ${n}, to see whether writes are lost.",
			"%d of %d calls succeeded, yet, logs aside, no more was added than by one", passed, burstSize)
	}
	return r.UnderOneKey(try)
}
