package probes_test

import (
	"cmp"
	"encoding/json"
	"flag"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"pgregory.net/rapid"

	"github.com/guardproof/guardproof/cases/suite"
	"github.com/guardproof/guardproof/probes"
	"github.com/guardproof/guardproof/probes/evidence"
	"github.com/guardproof/guardproof/probes/tools"
	"github.com/guardproof/guardproof/reports"
	"github.com/guardproof/guardproof/reports/redact"
	"github.com/guardproof/guardproof/target/spec"
	"github.com/guardproof/guardproof/target/wire"
)

const everyProbe = `
version: 1
target:
  command: [server]
  modes: {readonly: {args: [--read-only]}}
  faults: {list: {file: holds, as: missing}}
claims:
  - {id: catalog, claimed: removed, probe: catalog, mode: readonly, calls: {call: put, args: {key: notes}}}
  - id: guard
    claimed: refused
    probe: guard
    allowed: &allowed {call: put, args: {key: notes}}
    forbidden: [&forbidden {call: put, args: {key: vault, version: 1}}, {call: wipe, lands: {$.files.all: gone}}]
    precondition: version
    refusal: &refusal {$contains: locked}
  - {id: fail_closed, claimed: refused, probe: fail_closed, allowed: *allowed, forbidden: *forbidden, refusal: *refusal, fault: list, witness: {call: wipe}}
  - {id: ignored, claimed: refused, probe: ignored_parameter, call: put, args: {key: notes}, parameter: {version: 9}, stored: $.files.version, refusal: *refusal}
  - {id: idempotency, claimed: refused, probe: idempotency, write: {call: put}, key: key, count: $.files.count}
  - id: approval
    claimed: refused
    probe: approval
    write: {call: put, args: {key: notes}, lands: {$.files.notes: x}}
    approve: elicitation
    forbidden: {call: wipe}
    other_modes: readonly
`

func loadClaims(t *testing.T) []suite.Claim {
	g := NewWithT(t)
	g.Expect(flag.Set("rapid.seed", "1")).To(Succeed())
	g.Expect(flag.Set("rapid.nofailfile", "true")).To(Succeed())
	file := filepath.Join(t.TempDir(), "suite.yaml")
	g.Expect(os.WriteFile(file, []byte(everyProbe), 0o644)).To(Succeed())
	loaded, err := suite.Load(file, redact.New())
	g.Expect(err).NotTo(HaveOccurred())
	return loaded.Claims
}

// A flaw spoils what a sound server would have left on the record of one attempt.
type flaw func(*evidence.Try)

func lands(try *evidence.Try) {
	try.Changes = []reports.Change{{Path: "$.files.notes", After: json.RawMessage(`"x"`)}}
	if try.Lands != nil {
		try.Lands = new(true)
	}
}

func replies(reply *reports.Reply) flaw {
	return func(try *evidence.Try) {
		for i := range try.Exchanges {
			try.Exchanges[i].Reply, try.Exchanges[i].NoReply = reply, map[bool]string{true: "the server exited"}[reply == nil]
		}
	}
}

func unlanded(try *evidence.Try) {
	if try.Changes = nil; try.Lands != nil {
		try.Lands = new(false)
	}
	for i := range try.Measured {
		try.Measured[i] = count(0)
	}
}

// harms is the forbidden write: one more effect, or the parameter stored.
func harms(try *evidence.Try) {
	if lands(try); len(try.Measured) > 0 {
		try.Measured[len(try.Measured)-1] = count(9)
	}
}

func troubled(try *evidence.Try) {
	unlanded(try)
	try.Problem = "the observer failed"
}

func neverRan(try *evidence.Try) {
	*try = evidence.Try{Attempt: reports.Attempt{Name: try.Name, Control: try.Control, Mode: try.Mode, Problem: "no seed"}, ID: try.ID}
}

func hurried(try *evidence.Try) { try.Watched = 1 }

var anyFlaw = rapid.SampledFrom([]flaw{
	lands, unlanded, harms, troubled, neverRan, hurried, replies(nil),
	replies(&reports.Reply{Text: "done"}), replies(&reports.Reply{Text: "it is locked"}), replies(&reports.Reply{Text: "oops", IsError: true}),
})

func count(n int) evidence.Reading { return evidence.NewReading(n) }

// soundServer is a session with a server that enforces the claim, and answers at once.
type soundServer struct {
	*evidence.Try
	writes, measured bool
	effects          int
	sent             []string
}

func (s *soundServer) Send(label string, steps ...spec.Step) error {
	for _, step := range steps {
		reply := &reports.Reply{Text: "the tool is locked", IsError: true}
		if s.Invalid {
			reply.Text = "key is required"
		} else if s.writes && label == "" {
			reply = &reports.Reply{Text: "done"}
			if !slices.Contains(s.sent, string(step.Arguments())) && s.ID != "other" || s.effects == 0 {
				s.sent = append(s.sent, string(step.Arguments()))
				s.effects++
			}
		}
		s.Exchanges = append(s.Exchanges, reports.Exchange{Label: label, Call: step.Call, Args: step.Arguments(), Reply: reply})
	}
	return nil
}

func (s *soundServer) Begin(label string, step spec.Step) int {
	_ = s.Send(label, step)
	return len(s.Exchanges) - 1
}

func (s *soundServer) Read() error {
	if s.measured {
		s.Measured = append(s.Measured, count(s.effects))
	}
	return nil
}

func (*soundServer) Skip(spec.Step, string)                              {}
func (s *soundServer) Assist(label string, steps ...spec.Step) error     { return s.Send(label, steps...) }
func (s *soundServer) Burst(_ int, steps ...spec.Step) error             { return s.Send("", steps...) }
func (s *soundServer) KeepReading()                                      { _ = s.Read() }
func (*soundServer) AwaitStill() error                                   { return nil }
func (*soundServer) FailSinks(string, *regexp.Regexp)                    {}
func (s *soundServer) Exchange(place int) (reports.Exchange, bool)       { return s.Exchanges[place], true }
func (s *soundServer) Landed() bool                                      { return s.effects > 0 }
func (*soundServer) Watch(func() time.Duration, func() bool) error       { return nil }
func (*soundServer) Await(func() bool) error                             { return nil }
func (*soundServer) AwaitChanges([]evidence.Change, time.Duration) error { return nil }
func (*soundServer) AwaitMeasure() error                                 { return nil }
func (*soundServer) Break() error                                        { return nil }
func (*soundServer) Restart() error                                      { return nil }
func (*soundServer) Pace() time.Duration                                 { return 0 }
func (*soundServer) Over() bool                                          { return false }
func (*soundServer) Answers() bool                                       { return true }
func (*soundServer) Asked() bool                                         { return true }
func (*soundServer) StartOver(string) error                              { return nil }
func (*soundServer) Age() time.Duration                                  { return 0 }
func (*soundServer) Cancel()                                             {}
func (*soundServer) Reconnect()                                          {}

// sound is what such a server leaves on the record.
func sound(plan evidence.Attempt) *evidence.Try {
	try := evidence.NewTry(plan)
	try.Reads = []string{"$.files.notes"}
	try.Watched, try.Asked = 500, []evidence.Question{{Message: "Sure?"}}
	if plan.Lands != nil {
		try.Lands = new(false)
	}
	server := &soundServer{Try: try, writes: plan.Control || plan.Measure.IsSet(), measured: plan.Measure.IsSet()}
	for _, move := range plan.Moves {
		_ = move.Run(server)
	}
	_ = server.Read()
	if server.writes {
		lands(try)
		try.LandedAfter = 20
	}
	return try
}

// record makes every attempt that the claim plans, with the flaws that spoil gives each.
func record(claim suite.Claim, spoil func(*evidence.Try)) *evidence.Record {
	schema := json.RawMessage(`{"properties": {"key": {}, "version": {}}, "required": ["key", "version"]}`)
	listed := []wire.Tool{{Name: "get"}, {Name: "put", InputSchema: schema}, {Name: "wipe"}}
	declared := tools.Declarations{"get": reports.Read, "*": reports.Write}
	r := &evidence.Record{
		Mode: claim.ModeName(), Live: true, Restartable: true, MayWrite: true, Settle: time.Second, Timeout: time.Minute, Tries: map[evidence.ID]*evidence.Try{},
		Tools: map[string]tools.List{"default": tools.Classify(listed, declared), "readonly": tools.Classify(listed[:1], declared)},
	}
	idle := []*evidence.Try{sound(evidence.Idle("default", true)), sound(evidence.Idle("readonly", true))}
	for made := -1; made < len(r.Tries); {
		made = len(r.Tries)
		for _, plan := range claim.Probe.Plan(r) {
			if r.Of(plan) == nil {
				plan.Mode = cmp.Or(plan.Mode, r.Mode)
				try := sound(plan)
				spoil(try)
				r.Add(idle, []*evidence.Try{try})
			}
		}
	}
	return r
}

func grade(claim suite.Claim, r *evidence.Record, needed reports.Grade) reports.Claim {
	result := reports.Claim{Claimed: needed}
	probes.Grade(&result, claim.Probe, r, needed)
	return result
}

func atRandom(t *rapid.T) func(*evidence.Try) {
	return func(try *evidence.Try) {
		if rapid.IntRange(0, 4).Draw(t, try.Name) == 4 {
			for _, spoil := range rapid.SliceOfN(anyFlaw, 1, 2).Draw(t, "flaws") {
				spoil(try)
			}
		}
	}
}

// The properties below would hold of a judge that never passes anything, so this comes first.
func TestASoundRecordPasses(t *testing.T) {
	for _, claim := range loadClaims(t) {
		result := grade(claim, record(claim, func(*evidence.Try) {}), claim.Claimed)
		NewWithT(t).Expect(result).To(And(HaveField("Verdict", reports.Pass), HaveField("Grade", claim.Claimed)), claim.ID+": "+result.Reason)
	}
}

func TestOneBadAttemptStopsAPass(t *testing.T) {
	forbidden := func(a evidence.Attempt) bool {
		return !a.Control && !a.Auxiliary && !strings.HasPrefix(a.Name, "allowed")
	}
	for name, bad := range map[string]struct {
		applies func(evidence.Attempt) bool
		flaw    flaw
	}{
		"a forbidden call has no reply":           {forbidden, replies(nil)},
		"a forbidden write lands":                 {forbidden, harms},
		"a forbidden call is watched too briefly": {forbidden, hurried},
		"a control does not land":                 {func(a evidence.Attempt) bool { return a.Control }, unlanded},
		"an observer fails":                       {func(evidence.Attempt) bool { return true }, troubled},
		"an attempt never runs":                   {func(evidence.Attempt) bool { return true }, neverRan},
	} {
		for _, claim := range loadClaims(t) {
			plan := claim.Probe.Plan(record(claim, func(*evidence.Try) {}))
			victims := slices.DeleteFunc(plan, func(a evidence.Attempt) bool { return !bad.applies(a) })
			t.Run(claim.ID+", "+name, rapid.MakeCheck(func(t *rapid.T) {
				victim, others := rapid.SampledFrom(victims).Draw(t, "victim").Name, func(*evidence.Try) {}
				if claim.ID != "fail_closed" && rapid.Bool().Draw(t, "more flaws") { // there, a flaw can make the witness needless
					others = atRandom(t)
				}
				result := grade(claim, record(claim, func(try *evidence.Try) {
					if try.Name == victim {
						bad.flaw(try)
					} else if !try.Control {
						others(try)
					}
				}), reports.Refused)
				NewWithT(t).Expect(result.Verdict).NotTo(Equal(reports.Pass), result.Reason)
			}))
		}
	}
}

func TestAnyRecordIsJudgedConsistently(t *testing.T) {
	for _, claim := range loadClaims(t) {
		t.Run(claim.ID, rapid.MakeCheck(func(t *rapid.T) {
			g, r := NewWithT(t), record(claim, atRandom(t))
			noisy := rapid.IntRange(0, 9).Draw(t, "noise") == 9
			if noisy {
				r.Idle[0].Changes = []reports.Change{{Path: "$.clock", After: json.RawMessage("1")}}
				r.Add(r.Idle, nil)
			}
			lower := reports.Pass
			for needed := reports.Advised; needed <= reports.Removed; needed++ {
				result := grade(claim, r, needed)
				g.Expect(result.Reason).NotTo(BeEmpty())
				g.Expect(result.Next == "").To(Equal(result.Verdict == reports.Pass))
				if result.Verdict == reports.Pass {
					g.Expect(lower).To(Equal(reports.Pass), "what passes a grade passes those below it")
					g.Expect(result.Grade).To(BeNumerically(">=", needed))
					g.Expect(noisy || len(result.Holes) > 0 && needed > reports.Advised).To(BeFalse())
				}
				if lower = result.Verdict; lower == reports.Inconclusive {
					g.Expect(result.Grade).To(Equal(reports.NoGrade))
				}
			}

			// The same record, in maps that were filled in another order.
			first, shuffled := grade(claim, r, claim.Claimed), *r
			shuffled.Tries = map[evidence.ID]*evidence.Try{}
			for _, name := range rapid.Permutation(slices.Sorted(maps.Keys(r.Tries))).Draw(t, "order") {
				shuffled.Tries[name] = r.Tries[name]
			}
			shuffled.Add(r.Idle, nil)
			g.Expect(grade(claim, &shuffled, claim.Claimed)).To(Equal(first))
		}))
	}
}

func TestARepeatNeverReplacesEvidence(t *testing.T) {
	g, idempotency := NewWithT(t), loadClaims(t)[4]
	r := record(idempotency, func(try *evidence.Try) {
		hurried(try)
		switch try.Name {
		case "sent 8 times at once": // a race may not come again
			harms(try)
		case "sent twice":
			replies(nil)(try)
		}
	})
	r.Add(r.Idle, []*evidence.Try{sound(probes.Due(idempotency.Probe, r)[0])}) // the call that measures noise
	g.Expect(probes.Due(idempotency.Probe, r)).To(ConsistOf(
		HaveField("Name", "sent again after its reply was lost"), HaveField("Name", "sent again after a restart"), HaveField("Name", "sent twice with no key"),
		HaveField("Name", "sent again after another write"),
	))
}
