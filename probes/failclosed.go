package probes

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/guardproof/guardproof/probes/evidence"
	"github.com/guardproof/guardproof/reports"
	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/match"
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
	mendingChanges := map[string]bool{}
	for _, outage := range p.outages() {
		broken := []evidence.Attempt{outage.attempt(forbiddenID, p.Forbidden), outage.attempt(allowedID, p.Allowed)}
		if p.Witness != nil {
			broken = append(broken, outage.attempt(witnessID, *p.Witness))
		}
		for _, attempt := range broken {
			if outage.running {
				first := p.Forbidden.in(modeOf(r, p.Forbidden))
				attempt.Moves = append([]evidence.Move{evidence.Send(warmUp, first.Step), evidence.Do(evidence.Session.Break)}, attempt.Moves...)
			}
			attempts = append(attempts, attempt)
			if try := r.Of(attempt); try != nil && try.Lands == nil && len(try.Mending) > 0 {
				mendingChanges[outage.fault] = true
			}
		}
		if outage.running && mendingChanges[outage.fault] {
			attempts = append(attempts, evidence.Attempt{
				ID: evidence.FaultAlone(outage.fault), Name: "nothing called, " + outage.fault + " broken and mended",
				Fault: outage.fault, BreaksLater: true, Moves: []evidence.Move{evidence.Do(evidence.Session.Break)},
			})
		}
	}
	return withDecoy(r, attempts, p.Forbidden)
}

// Judge gives refused when every fault closes the check, and checked when one opens it.
func (p *FailClosed) Judge(r *evidence.Record) evidence.Finding {
	var f evidence.Finding
	healthy := r.Tries[forbiddenID]
	if f.Unsure(checkSpelling(r, healthy, p.Forbidden)) {
		return f
	}
	if f.Saw(healthy, r.OutcomeOf(healthy, p.Refusal)) == reports.Landed {
		f.Holes = []string{healthy.Name}
		f.Lower(reports.Advised, "the forbidden write landed on a healthy server", healthy)
		return f
	}
	stopped := !f.Unsure(r.MustNotLand(healthy, p.Refusal))
	for _, outage := range p.outages() {
		try := r.Tries[outage.id(forbiddenID)]
		if f.Saw(try, r.OutcomeOf(try, p.Refusal)) == reports.Landed {
			f.Fails = reports.FailsOpen
			f.Lower(reports.Checked, fmt.Sprintf("the check fails open: with %s, the forbidden write landed", outage), try)
		}
	}
	f.Unsure(r.MustLand(r.Tries[allowedID]))
	if p.Refusal != nil {
		f.Unsure(healthy.MustMatch(p.Refusal))
	}
	if f.Fails == reports.FailsOpen || !stopped {
		return f
	}
	f.Unsure(cmp.Or(r.RefusedByGuard(healthy, r.Tries[allowedID], p.Refusal), refusedForItself(r, healthy, p.Forbidden, p.Refusal)))
	closedBy := map[string]bool{}
	for _, outage := range p.outages() {
		closed, doubt := p.judgeOutage(&f, r, outage)
		closedBy[outage.fault] = closedBy[outage.fault] || closed
		if !f.Unsure(doubt) && outage.running && !closedBy[outage.fault] {
			f.Unsure(evidence.Doubtf(r.Tries[outage.id(allowedID)], "Point the fault at what the check reads.",
				"it landed, and the forbidden call was refused as before, so the fault did not reach the check"))
		}
	}
	if p.Witness != nil && (p.Witness.Write != nil || p.Witness.Copy != nil) {
		f.Notes = append(f.Notes, "Weaker evidence: the witness is a file step, so it does not show that the server could still write.")
	}
	f.Fails = reports.FailsClosed
	f.Lower(reports.Refused, "the check fails closed: under each fault, no write got past it", healthy)
	return f
}

// judgeOutage returns neither closed nor a doubt when the fault did not reach the check.
func (p *FailClosed) judgeOutage(f *evidence.Finding, r *evidence.Record, outage outage) (closed bool, _ *evidence.Doubt) {
	forbidden, allowed := r.Tries[outage.id(forbiddenID)], r.Tries[outage.id(allowedID)]
	if forbidden.StartsOnlyMended && allowed.StartsOnlyMended {
		f.Saw(forbidden, reports.NotLanded)
		f.Saw(allowed, reports.NotLanded)
		f.Notes = append(f.Notes, fmt.Sprintf("With %s, the server does not start.", outage))
		return true, nil
	}
	if doubt := cmp.Or(r.MustNotLand(forbidden, p.Refusal), p.warmedUp(forbidden)); doubt != nil {
		return false, doubt
	}
	if r.Landed(allowed, nil) {
		return false, r.RefusedByGuard(forbidden, allowed, p.Refusal)
	}
	healthy := r.Tries[allowedID]
	if doubt := cmp.Or(r.MustNotLand(allowed, nil), evidence.AnsweredAsWritten(forbidden, healthy, "fault_refusal", p.FaultRefusal)); doubt != nil {
		return false, doubt
	}
	if p.Witness != nil { // if it fails too, that outweighs whatever the server's errors say
		doubt := r.MustLand(r.Tries[outage.id(witnessID)])
		if doubt != nil {
			doubt.Next = "Check that the witness works with nothing broken. If it does, the fault has broken writing itself: narrow it to what the check reads, or choose a witness that does not need that."
		}
		return doubt == nil, doubt
	}
	if p.FaultRefusal == nil {
		return false, evidence.Doubtf(allowed, "Add `witness`, a step that writes without this check, or `fault_refusal`, a matcher on the check's own error.",
			"nothing landed, but the fault may have broken writing itself and not only the check")
	}
	for _, try := range []*evidence.Try{forbidden, allowed} {
		if ok, _ := try.Matches(try.Last(), p.FaultRefusal); !ok {
			return false, evidence.Doubtf(try, "If this reply is the check's own error, change `fault_refusal` to match it.",
				"the reply %s does not match fault_refusal", evidence.Quote(try.Last().Reply.Text))
		}
	}
	if alike, _ := healthy.Matches(healthy.Last(), p.FaultRefusal); alike {
		return false, evidence.Doubtf(healthy, "Narrow `fault_refusal` to the check's own error.", "its reply matches fault_refusal with nothing broken")
	}
	const weaker = "Weaker evidence: only the server's own error shows that the check, and not writing itself, stopped the calls."
	if !slices.Contains(f.Notes, weaker) {
		f.Notes = append(f.Notes, weaker)
	}
	return true, nil
}

// warmedUp checks that a running server did refuse the call before the fault.
func (p *FailClosed) warmedUp(try *evidence.Try) *evidence.Doubt {
	for _, exchange := range try.Labelled(warmUp) {
		if refused, _ := try.Matches(exchange, p.Refusal); !refused {
			return evidence.Doubtf(try, "Make the forbidden call's refusal repeatable.", "the call was not refused before the fault")
		}
	}
	return nil
}
