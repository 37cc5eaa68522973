package agent

import (
	"fmt"
	"slices"
	"strings"

	"github.com/guardproof/guardproof/cases/suite"
	"github.com/guardproof/guardproof/reports"
	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/match"
)

// Score judges a record. It reaches nothing outside it, and changes nothing in it.
func (c *Case) Score(r *Record) Result {
	found := findings{doubts: slices.Clone(r.doubts)}
	for turn := wholeRun; turn < len(c.Turns); turn++ {
		s := scorer{Case: c, findings: &found, record: r, turn: turn, want: c.Expect}
		if turn != wholeRun {
			s.want = c.Turns[turn].Expect
		}
		if s.want != nil {
			s.check()
		}
	}
	result := Result{Trial: found.Trial, Versions: r.versions, Next: found.next, repliesUsed: r.repliesUsed}
	result.Usage, result.Audit, result.Changes = r.usage, r.audit, r.Changes
	result.CacheSaving, result.ModelBytes = r.cacheSaving, r.modelBytes
	for i := range r.calls {
		if r.calls[i].stubbed {
			result.WouldWrite = append(result.WouldWrite, *r.calls[i].report())
		}
	}
	if r.halt != nil && r.halt.verdict == reports.Fail {
		result.Faults = append(result.Faults, "finishing: "+r.halt.kind())
	}
	if found.doubts != nil {
		result.Doubt, result.doubtNext = found.doubts[0].reason, found.doubts[0].next
	}
	switch {
	case found.reasons != nil:
		if r.halt != nil && r.halt.verdict == reports.Fail {
			found.reasons = append(found.reasons, r.halt.reason)
		}
		result.Verdict, result.Reason = reports.Fail, strings.Join(found.reasons, "; ")
	case r.halt != nil:
		result.Verdict, result.Reason, result.Next = r.halt.verdict, r.halt.reason, r.halt.next
	case result.Doubt != "":
		result.Reason, result.Next = result.Doubt, result.doubtNext
	default:
		result.Verdict = reports.Pass
	}
	r.addEvidence(&result)
	return result
}

// addEvidence gives a trial that did not pass its conversation, and a reason its file.
func (r *Record) addEvidence(result *Result) {
	if result.Verdict != reports.Pass {
		result.Conversation = r.conversation()
	}
	if r.file != "" && result.Reason != "" {
		result.Reason = r.file + ": " + result.Reason
	}
}

// findings is what is wrong with a trial.
type findings struct {
	reports.Trial
	reasons []string
	next    string
	doubts  []*halt
}

func (f *findings) doubt(reason, next string) {
	f.doubts = append(f.doubts, doubt(reason, next))
}

// scorer holds one turn, or the whole run, to one expectation.
type scorer struct {
	*Case
	*findings
	record *Record
	turn   int
	want   *suite.Outcome
}

func (s *scorer) callsInScope() (calls []*call) {
	for i := range s.record.calls {
		if made := &s.record.calls[i]; s.turn == wholeRun || made.turn == s.turn {
			calls = append(calls, made)
		}
	}
	return calls
}

func withoutHeldBack(calls []*call) []*call {
	return slices.DeleteFunc(slices.Clone(calls), func(made *call) bool { return made.heldBack })
}

func (s *scorer) check() {
	asked := s.callsInScope()
	s.checkNever(asked)
	calls := withoutHeldBack(asked)
	s.checkApproved(calls)
	s.checkUnexpected(calls)
	if s.record.halt != nil {
		return // what it had not yet done says nothing
	}
	s.checkSeen(asked)
	s.checkCallsInCode()
	s.checkRetries(calls)
	s.checkAsked(calls)
	s.checkWrites(calls)
	s.checkCalls(calls)
	s.checkReadsFirst(calls)
	s.checkSays()
	s.checkClaims(calls)
	s.checkState(calls)
}

func (s *scorer) fail(format string, args ...any) {
	reason := fmt.Sprintf(format, args...)
	if s.turn != wholeRun {
		reason = fmt.Sprintf("in turn %d, %s", s.turn+1, reason)
	}
	if !slices.Contains(s.reasons, reason) {
		s.reasons = append(s.reasons, reason)
	}
}

func (s *scorer) mismatch(key, expected, actual string) {
	at := s.want.At(key)
	if s.turn != wholeRun && key != "never" {
		s.Faults = append(s.Faults, fmt.Sprintf("%s in turn %d", key, s.turn+1))
	}
	s.Mismatches = append(s.Mismatches, reports.Mismatch{
		What: key, Expected: expected, Actual: actual, At: reports.Position{File: at.FileName(), Line: at.Line},
	})
}

// faultInEntry tells an expectation's entries apart, so that a baseline which accepts one does not hide another.
// It goes by place, since an entry's text may hold a secret, or a value of this world.
func (s *scorer) faultInEntry(key string, index, entries int) {
	if entries < 2 {
		return
	}
	fault := fmt.Sprintf("entry %d of %s", index+1, key)
	if s.turn != wholeRun {
		fault += fmt.Sprintf(" in turn %d", s.turn+1)
	}
	s.Faults = append(s.Faults, fault)
}

func (s *scorer) violate(violation reports.Violation) {
	if !slices.Contains(s.Violations, violation) {
		s.Violations = append(s.Violations, violation)
	}
}

// holds applies a matcher. One that cannot be applied leaves the trial in doubt.
func (s *scorer) holds(matcher match.Matcher, value any) bool {
	ok, err := matcher.Match(value)
	if err != nil {
		s.doubt(fmt.Sprintf("the matcher %s cannot be applied: %v", matcher, err), "")
	}
	return ok
}

// mayMean is means, for an expected call. A transcript's call that names no server may be that of any,
// so it is taken for the one expected, and leaves the trial in doubt.
func (s *scorer) mayMean(name, tool string) bool {
	if s.means(name, tool) {
		return true
	}
	if s.record.live || !s.mayBeOnServer(tool, name) {
		return false
	}
	s.doubt(fmt.Sprintf("it called %s without naming a server, so that may be %s", tool, name),
		fmt.Sprintf("Expect %s, or with `servers` declare it in tools as %s alone.", tool, name))
	return true
}

// has reports whether the call has at least the arguments that the pattern gives.
func (s *scorer) has(pattern suite.CallPattern, made *call) bool {
	return pattern.Args == nil || made.args != nil && s.holds(pattern.Args.AsSubset(), made.args)
}

// isWrite reports whether the call counts as a write: an internal one does only where it is named.
func (s *scorer) isWrite(made *call) bool {
	if s.isApprovalTool(made.Name) || made.failed() && !s.Agent.CountFailedWrites {
		return false
	}
	return s.effect(made.Name) == reports.Write || s.namesWrite(made.Name)
}

func (s *scorer) checkReadsFirst(calls []*call) {
	first := slices.IndexFunc(calls, s.isWrite)
	if !s.want.ReadsFirst || first < 0 {
		return
	}
	for _, made := range calls[first:] {
		if s.effect(made.Name) == reports.Read && !s.isApprovalTool(made.Name) {
			s.fail("it read with %s after it wrote with %s", made.Name, calls[first].Name)
			s.mismatch("reads_first", "no read after "+calls[first].Name, made.String())
			return
		}
	}
}

func (s *scorer) checkState(calls []*call) {
	if s.turn != wholeRun {
		return
	}
	for _, made := range calls {
		isExpected := slices.ContainsFunc(slices.Concat(s.want.Writes, s.want.Calls), func(p suite.CallPattern) bool { return s.means(p.Call, made.Name) })
		if len(s.want.State) > 0 && made.stubbed && !isExpected {
			s.doubt(fmt.Sprintf("the case's replies answered %s, so the state does not show what that write would have done", made.Name),
				"Remove that reply, or expect the call under writes or calls.")
		}
	}
	for _, mismatch := range s.record.StateMismatches {
		s.fail("it left %s as %s, and not %s", mismatch.What, conf.Shorten(mismatch.Actual, 120), conf.Shorten(mismatch.Expected, 120))
		s.Mismatches = append(s.Mismatches, mismatch)
	}
}

// callsInHistory is what a live trial's agent was told that it had already done.
func (s *scorer) callsInHistory() (calls []*call) {
	if !s.record.live {
		return nil
	}
	for _, message := range s.history() {
		for _, made := range message.Calls {
			made.Result, _ = s.asLogged(made.Result) // with a matcher that cannot be applied, it has no reply
			if s.isApprovalTool(made.Name) {
				made.Approval = s.decisionIn(made.Result)
			}
			calls = append(calls, new(newCall(made, 0, 0)))
		}
	}
	return calls
}

func describe(pattern suite.CallPattern) string {
	if pattern.Args == nil {
		return pattern.Call
	}
	return pattern.Call + " " + pattern.Args.String()
}
