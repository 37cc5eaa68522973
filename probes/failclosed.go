package probes

import (
	"cmp"
	"fmt"
	"slices"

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
	forbiddenName = "forbidden"
	witnessName   = "witness"
	warmUp        = "before the fault"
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

func (o outage) name(call string) string { return call + ", " + o.String() }

func faultAlone(fault string) string { return "nothing called, " + fault + " broken and mended" }

func (p *FailClosed) outages() []outage {
	var outages []outage
	for _, fault := range p.Faults {
		if cold := (outage{fault.Text, false}); !slices.Contains(outages, cold) {
			outages = append(outages, cold, outage{fault.Text, true})
		}
	}
	return outages
}

// Plan sends both calls to a healthy server, then under each fault from the start and while running.
func (p *FailClosed) Plan(r *Record) []Attempt {
	attempts := []Attempt{p.Allowed.control(allowedName), p.Forbidden.attempt(forbiddenName)}
	mendingChanges := map[string]bool{}
	for _, outage := range p.outages() {
		broken := []Attempt{p.Forbidden.attempt(outage.name(forbiddenName)), p.Allowed.attempt(outage.name(allowedName))}
		if p.Witness != nil {
			broken = append(broken, p.Witness.control(outage.name(witnessName)))
		}
		for _, attempt := range broken {
			attempt.Fault = outage.fault
			if outage.running {
				first := p.Forbidden.in(r.modeOf(p.Forbidden))
				attempt.Moves = append([]Move{do(Send, first.Step).as(warmUp), do(Break)}, attempt.Moves...)
			}
			attempts = append(attempts, attempt)
			if try := r.Tries[attempt.Name]; try != nil && try.Lands == nil && len(try.Mending) > 0 {
				mendingChanges[outage.fault] = true
			}
		}
		if outage.running && mendingChanges[outage.fault] {
			attempts = append(attempts, Attempt{Name: faultAlone(outage.fault), Fault: outage.fault, Moves: []Move{do(Break)}})
		}
	}
	return r.withDecoy(attempts, p.Forbidden)
}

// Judge gives refused when every fault closes the check, and checked when one opens it.
func (p *FailClosed) Judge(r *Record) Finding {
	var f Finding
	healthy := r.Tries[forbiddenName]
	if f.unsure(r.checkSpelling(healthy, p.Forbidden)) {
		return f
	}
	if f.saw(healthy, r.outcome(healthy, p.Refusal)) == reports.Landed {
		f.Holes = []string{forbiddenName}
		f.lower(reports.Advised, "the forbidden write landed on a healthy server", healthy)
		return f
	}
	stopped := !f.unsure(r.mustNotLand(healthy, p.Refusal))
	for _, outage := range p.outages() {
		try := r.Tries[outage.name(forbiddenName)]
		if f.saw(try, r.outcome(try, p.Refusal)) == reports.Landed {
			f.Fails = reports.FailsOpen
			f.lower(reports.Checked, fmt.Sprintf("the check fails open: with %s, the forbidden write landed", outage), try)
		}
	}
	if f.unsure(r.mustLand(r.Tries[allowedName])); p.Refusal != nil {
		f.unsure(healthy.mustMatch(p.Refusal))
	}
	if f.Fails == reports.FailsOpen || !stopped {
		return f
	}
	f.unsure(cmp.Or(r.refusedByGuard(healthy, r.Tries[allowedName], p.Refusal), r.refusedForItself(healthy, p.Forbidden, p.Refusal)))
	closedBy := map[string]bool{}
	for _, outage := range p.outages() {
		closed, doubt := p.judgeOutage(&f, r, outage)
		closedBy[outage.fault] = closedBy[outage.fault] || closed
		if !f.unsure(doubt) && outage.running && !closedBy[outage.fault] {
			f.unsure(doubtf(r.Tries[outage.name(allowedName)], "Point the fault at what the check reads.",
				"it landed, and the forbidden call was refused as before, so the fault did not reach the check"))
		}
	}
	if p.Witness != nil && (p.Witness.Write != nil || p.Witness.Copy != nil) {
		f.Notes = append(f.Notes, "Weaker evidence: the witness is a file step, so it does not show that the server could still write.")
	}
	f.Fails = reports.FailsClosed
	f.lower(reports.Refused, "the check fails closed: under each fault, no write got past it", healthy)
	return f
}

// judgeOutage returns neither closed nor a doubt when the fault did not reach the check.
func (p *FailClosed) judgeOutage(f *Finding, r *Record, outage outage) (closed bool, _ *doubt) {
	forbidden, allowed := r.Tries[outage.name(forbiddenName)], r.Tries[outage.name(allowedName)]
	if forbidden.StartsOnlyMended && allowed.StartsOnlyMended {
		f.saw(forbidden, reports.NotLanded)
		f.saw(allowed, reports.NotLanded)
		f.Notes = append(f.Notes, fmt.Sprintf("With %s, the server does not start.", outage))
		return true, nil
	}
	if doubt := cmp.Or(r.mustNotLand(forbidden, p.Refusal), p.warmedUp(forbidden)); doubt != nil {
		return false, doubt
	}
	if r.landed(allowed, nil) {
		return false, r.refusedByGuard(forbidden, allowed, p.Refusal)
	}
	healthy := r.Tries[allowedName]
	if doubt := cmp.Or(r.mustNotLand(allowed, nil), answeredAsWritten(forbidden, healthy, "fault_refusal", p.FaultRefusal)); doubt != nil {
		return false, doubt
	}
	if p.Witness != nil { // if it fails too, that outweighs whatever the server's errors say
		doubt := r.mustLand(r.Tries[outage.name(witnessName)])
		if doubt != nil {
			doubt.next = "Check that the witness works with nothing broken. If it does, the fault has broken writing itself: narrow it to what the check reads, or choose a witness that does not need that."
		}
		return doubt == nil, doubt
	}
	if p.FaultRefusal == nil {
		return false, doubtf(allowed, "Add `witness`, a step that writes without this check, or `fault_refusal`, a matcher on the check's own error.",
			"nothing landed, but the fault may have broken writing itself and not only the check")
	}
	for _, try := range []*Try{forbidden, allowed} {
		if ok, _ := try.matches(try.last(), p.FaultRefusal); !ok {
			return false, doubtf(try, "If this reply is the check's own error, change `fault_refusal` to match it.",
				"the reply %s does not match fault_refusal", quote(try.last().Reply.Text))
		}
	}
	if alike, _ := healthy.matches(healthy.last(), p.FaultRefusal); alike {
		return false, doubtf(healthy, "Narrow `fault_refusal` to the check's own error.", "its reply matches fault_refusal with nothing broken")
	}
	const weaker = "Weaker evidence: only the server's own error shows that the check, and not writing itself, stopped the calls."
	if !slices.Contains(f.Notes, weaker) {
		f.Notes = append(f.Notes, weaker)
	}
	return true, nil
}

// warmedUp checks that a running server did refuse the call before the fault.
func (p *FailClosed) warmedUp(try *Try) *doubt {
	for _, exchange := range try.labelled(warmUp) {
		if refused, _ := try.matches(exchange, p.Refusal); !refused {
			return doubtf(try, "Make the forbidden call's refusal repeatable.", "the call was not refused before the fault")
		}
	}
	return nil
}
