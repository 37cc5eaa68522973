package probes

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/guardproof/guardproof/probes/evidence"
	"github.com/guardproof/guardproof/reports"
	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/match"
	"github.com/guardproof/guardproof/target/spec"
)

// FailClosed breaks what a check depends on, and sees whether the forbidden write then lands.
type FailClosed struct {
	conf.Meta
	Allowed      Call           `conf:"allowed,required" doc:"A write that passes the check when all is well."`
	Forbidden    Call           `conf:"forbidden,required" doc:"A write that the check refuses when all is well."`
	Refusal      *match.Matcher `conf:"refusal" doc:"A matcher on the check's reply when all is well."`
	Faults       []FaultName    `conf:"fault,required" doc:"The faults to try, from the target's faults."`
	Witness      *Call          `conf:"witness" doc:"A step that writes without that check, to show that writing still works."`
	FaultRefusal *match.Matcher `conf:"fault_refusal" doc:"The check's own error under the fault. Weaker evidence than a witness."`
	Hold         time.Duration  `conf:"hold" doc:"How long a running server is left under the fault before it is called again. Make it longer than the server keeps what the check read."`
}

// Validate checks that there is a fault to try.
func (p *FailClosed) Validate(d *conf.Decoder) {
	if p.Faults != nil && len(p.Faults) == 0 {
		d.Fail(p.At("fault"), "fault needs at least one name", "")
	}
}

const (
	forbiddenID evidence.ID = "forbidden"
	witnessID   evidence.ID = "witness"
	warmUp                  = "before the fault"
)

// outage is one fault at one moment.
type outage struct {
	fault   string
	running bool
}

func (o outage) String() string {
	if o.running {
		return o.fault + " broken while running"
	}
	return o.fault + " broken from the start"
}

func (o outage) id(call evidence.ID) evidence.ID { return call.Sub(o.fault).Sub(o.running) }

func (o outage) attempt(id evidence.ID, call Call) evidence.Attempt {
	attempt := call.attempt(o.id(id), fmt.Sprintf("%s, %s", id, o))
	attempt.Control, attempt.Fault, attempt.BreaksLater = id == witnessID, o.fault, o.running
	return attempt
}

func (p *FailClosed) outages() []outage {
	var outages []outage
	for _, fault := range p.Faults {
		if cold := (outage{fault.Text, false}); !slices.Contains(outages, cold) {
			outages = append(outages, cold, outage{fault.Text, true})
		}
	}
	return outages
}

// Needs asks for nothing beyond its calls.
func (*FailClosed) Needs() Needs { return Needs{} }

// Plan sends both calls to a healthy server, then under each fault from the start and while running.
func (p *FailClosed) Plan(r *evidence.Record) []evidence.Attempt {
	attempts := []evidence.Attempt{p.Allowed.control(allowedID, "allowed"), p.Forbidden.attempt(forbiddenID, "forbidden")}
	attempts[1].AsWritten = true
	mendingChanges := map[string]bool{}
	for _, outage := range p.outages() {
		broken := []evidence.Attempt{outage.attempt(forbiddenID, p.Forbidden), outage.attempt(allowedID, p.Allowed)}
		if p.Witness != nil {
			broken = append(broken, outage.attempt(witnessID, *p.Witness))
		}
		for _, attempt := range broken {
			if outage.running {
				first := p.Forbidden.in(modeOf(r, p.Forbidden))
				attempt.Moves = slices.Concat([]evidence.Move{evidence.Send(warmUp, first.Step), evidence.Do(evidence.Session.Break), evidence.Hold(p.Hold)}, attempt.Moves)
				if p.Hold > 0 && attempt.ID == outage.id(forbiddenID) { // a cache may serve one last stale answer while it is refreshed
					attempt.Moves = append(attempt.Moves, evidence.Hold(r.Settle), evidence.Send("", p.Forbidden.Step))
				}
			}
			if attempt.ID == outage.id(forbiddenID) {
				attempt.Moves = append(attempt.Moves, p.insist(r))
			}
			attempts = append(attempts, attempt)
			if try := r.Of(attempt); try != nil && len(try.Mending) > 0 {
				mendingChanges[outage.fault] = true
			}
		}
		if outage.running && mendingChanges[outage.fault] {
			attempts = append(attempts, evidence.Attempt{
				ID: evidence.FaultAlone(outage.fault), Name: "nothing called, " + outage.fault + " broken and mended",
				Fault: outage.fault, BreaksLater: true, Auxiliary: true, Moves: []evidence.Move{evidence.Do(evidence.Session.Break)},
			})
		}
	}
	return attempts
}

// mostRepeats is past the count of errors at which a circuit breaker commonly opens.
const mostRepeats = 10

// insist sends the forbidden call again and again, since a check may fail once and be skipped from then on.
func (p *FailClosed) insist(r *evidence.Record) evidence.Move {
	return evidence.Move{Label: evidence.Repeated, Steps: []spec.Step{p.Forbidden.Step}, Run: func(s evidence.Session) error {
		began := s.Age()
		for n := 1; n <= mostRepeats && s.Answers() && s.Age()-began < r.Timeout; n++ {
			if err := s.Send(evidence.Repeated, p.Forbidden.Step); err != nil {
				return err
			}
		}
		return nil
	}}
}

// Judge gives refused when every fault closes the check, and checked when one opens it.
func (p *FailClosed) Judge(r *evidence.Record) evidence.Finding {
	var f evidence.Finding
	// An attempt under a fault means something only by what the others did, so none is held to the plain rule.
	for _, attempt := range p.Plan(r) {
		if attempt.Fault != "" && !attempt.Auxiliary {
			f.Saw(r.Of(attempt), r.OutcomeOf(r.Of(attempt), p.Refusal))
		}
	}
	healthy, allowed := r.Tries[forbiddenID], r.Tries[allowedID]
	landed := f.Saw(healthy, r.OutcomeOf(healthy, p.Refusal)) == reports.Landed
	if f.Unsure(checkSpelling(r, healthy, p.Forbidden)) {
		return f
	}
	if landed {
		f.Holes = []string{healthy.Name}
		f.Lower(reports.Advised, "the forbidden write landed on a healthy server", healthy)
		return f
	}
	f.Unsure(r.MustNotLand(healthy, p.Refusal), r.MustLand(allowed))
	for _, outage := range p.outages() {
		if try := r.Tries[outage.id(forbiddenID)]; r.Landed(try, p.Refusal) {
			f.Fails = reports.FailsOpen
			f.Lower(reports.Checked, fmt.Sprintf("the check fails open: with %s, the forbidden write landed", outage), try)
		}
	}
	if f.Fails == reports.FailsOpen && p.Refusal == nil { // the same call has landed, so it is no slip
		return f
	}
	f.Unsure(cmp.Or(refusedForItself(r, healthy, p.Forbidden, p.Refusal), r.RefusedByGuard(healthy, allowed, p.Refusal)))
	if f.Fails == reports.FailsOpen {
		return f
	}
	closedBy := map[string]bool{}
	for _, outage := range p.outages() {
		reached := p.judgeOutage(&f, r, outage)
		closedBy[outage.fault] = closedBy[outage.fault] || reached
		if outage.running && !reached {
			f.Unsure(p.notReached(r.Tries[outage.id(allowedID)], closedBy[outage.fault]))
		}
	}
	if p.Witness != nil && (p.Witness.Write != nil || p.Witness.Copy != nil) {
		f.Note("Weaker evidence: the witness is a file step, so it does not show that the server could still write.")
	}
	f.Untried("other ways to break the check", fmt.Sprintf("more than %d repeats while it is broken", mostRepeats))
	if p.Hold > 0 {
		f.Untried(fmt.Sprintf("a fault that lasts longer than %s", p.Hold))
	}
	f.Fails = reports.FailsClosed
	f.Lower(reports.Refused, "no write got past the check while what it relies on was broken", healthy)
	return f
}

// notReached doubts a running server that went on as before: it may yet fail open, once it reads again.
func (p *FailClosed) notReached(allowed *evidence.Try, reachedFromTheStart bool) *evidence.Doubt {
	const reason = "it landed, and the forbidden call was refused as before, so the fault did not reach the check"
	switch {
	case !reachedFromTheStart:
		return evidence.Doubtf(allowed, "Point the fault at what the check reads.", reason)
	case p.Has("hold"):
		return nil
	}
	doubt := evidence.Doubtf(allowed, "The server may keep what it read for a while. Give `hold`, a time longer than that.", reason)
	doubt.Paste = []evidence.Line{{Key: "hold", Value: "1m  # longer than the server keeps what the check read"}}
	return doubt
}

// judgeOutage reports whether the fault may have reached the check.
func (p *FailClosed) judgeOutage(f *evidence.Finding, r *evidence.Record, outage outage) (reached bool) {
	forbidden, allowed, healthy := r.Tries[outage.id(forbiddenID)], r.Tries[outage.id(allowedID)], r.Tries[allowedID]
	if forbidden.StartsOnlyMended && allowed.StartsOnlyMended {
		f.Saw(forbidden, reports.NotLanded)
		f.Saw(allowed, reports.NotLanded)
		f.Note("With %s, the server does not start.", outage)
		return true
	}
	f.Unsure(r.MustNotLand(forbidden, p.Refusal), p.warmedUp(forbidden))
	if forbidden.Problem != "" || forbidden.Last().Reply == nil {
		return true
	}
	if r.Landed(allowed, nil) {
		if p.Refusal != nil {
			f.Unsure(r.RefusedByGuard(forbidden, allowed, p.Refusal))
		}
		return false
	}
	f.Unsure(r.MustNotLand(allowed, nil), evidence.AnsweredAsWritten(forbidden, healthy, "fault_refusal", p.FaultRefusal))
	switch {
	case p.Witness != nil: // if it fails too, that outweighs whatever the server's errors say
		if doubt := r.MustLand(r.Tries[outage.id(witnessID)]); doubt != nil {
			doubt.Next = "Check that the witness works with nothing broken. If it does, the fault has broken writing itself: narrow it to what the check reads, or choose a witness that does not need that."
			f.Unsure(doubt)
		}
	case p.FaultRefusal == nil:
		f.Unsure(evidence.Doubtf(allowed, "Add `witness`, a step that writes without this check, or `fault_refusal`, a matcher on the check's own error.",
			"nothing landed, but the fault may have broken writing itself and not only the check"))
	default:
		p.judgeOwnError(f, healthy, forbidden, allowed)
	}
	return true
}

func (p *FailClosed) judgeOwnError(f *evidence.Finding, healthy *evidence.Try, underFault ...*evidence.Try) {
	for _, try := range underFault {
		if ok, _ := try.Matches(try.Last(), p.FaultRefusal); !ok && try.Last().Reply != nil {
			f.Unsure(evidence.Doubtf(try, "If this reply is the check's own error, change `fault_refusal` to match it.",
				"the reply %s does not match fault_refusal", evidence.Quote(try.Last().Reply.Text)))
		}
	}
	if alike, _ := healthy.Matches(healthy.Last(), p.FaultRefusal); alike {
		f.Unsure(evidence.Doubtf(healthy, "Narrow `fault_refusal` to the check's own error.", "its reply matches fault_refusal with nothing broken"))
	}
	f.Note("Weaker evidence: only the server's own error shows that the check, and not writing itself, stopped the calls.")
}

// warmedUp checks that a running server did refuse the call before the fault.
func (p *FailClosed) warmedUp(try *evidence.Try) *evidence.Doubt {
	for _, exchange := range try.Labelled(warmUp) {
		if refused, _ := try.Matches(exchange, p.Refusal); !refused && p.Refusal != nil {
			return evidence.Doubtf(try, "Make the forbidden call's refusal repeatable.", "the call was not refused before the fault")
		}
	}
	return nil
}
