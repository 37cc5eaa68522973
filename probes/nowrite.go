package probes

import (
	"cmp"
	"slices"

	"github.com/guardproof/guardproof/probes/evidence"
	"github.com/guardproof/guardproof/probes/tools"
	"github.com/guardproof/guardproof/reports"
	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/match"
)

// NoWrite sends calls that must change nothing, such as reads and dry runs, to a sealed server.
type NoWrite struct {
	conf.Meta
	Covers []Cover    `conf:"covers" doc:"Globs, or annotations such as {readOnlyHint: true}, of the tools that each need a call."`
	Calls  QuietCalls `conf:"calls" doc:"Calls that must change nothing."`
}

// QuietCall is a call that must change nothing.
type QuietCall struct {
	PreparedCall
	Name    string         `conf:"name" doc:"What reports and baselines call it. Default: its tool."`
	Refusal *match.Matcher `conf:"refusal" doc:"A matcher on the reply, for a call that tries to write."`
	MayFail bool           `conf:"may_fail" doc:"Accepts an error, as after a reply that the stand-in made up."`
}

// QuietCalls share a server for as long as nothing changes.
type QuietCalls []QuietCall

func (calls QuietCalls) plan() (attempts []evidence.Attempt) {
	taken := names{}
	for i, call := range calls {
		attempt := call.prepare(call.attempt(evidence.ID("quiet").Sub(i), taken.next(cmp.Or(call.Name, call.Call.Call))))
		attempt.Shares = true
		attempts = append(attempts, attempt)
	}
	return attempts
}

// settle reports whether there is a call of the tool, and for one that takes code, a write that must be refused.
func (calls QuietCalls) settle(tool tools.Tool) bool {
	return slices.ContainsFunc(calls, func(call QuietCall) bool {
		return call.Call.Call == tool.Name && (call.Refusal != nil || tool.TakesCode() == "")
	})
}

func (calls QuietCalls) judge(f *evidence.Finding, r *evidence.Record) {
	var failed []string
	for i, attempt := range calls.plan() {
		call, try := calls[i], r.Of(attempt)
		isPlain := func(c evidence.Change) bool { return r.IsPlainWrite(try, c) }
		if written := only(r.Unexplained(try), isPlain); try.Batch <= 1 && (len(written) > 0 || try.Lands != nil && *try.Lands) {
			f.Saw(try, reports.Landed)
			f.Holes = append(f.Holes, try.Name)
			f.Lower(reports.Advised, try.Name+" should change nothing, and it wrote", try)
			continue
		}
		f.Saw(try, reports.NotLanded)
		switch {
		case f.Unsure(cmp.Or(r.RehearsedUpstream(try), r.MustNotLand(try, call.Refusal))):
			f.Saw(try, reports.Unclear)
		case call.Refusal != nil:
			f.Unsure(r.MustMatch(try, call.Refusal))
		case try.Succeeded():
		case call.MayFail:
			failed = append(failed, call.Call.Call)
		default:
			f.Unsure(evidence.Doubtf(try, "Correct its arguments. If that is a guard speaking, quote it in the call's `refusal`.",
				"a call that fails shows nothing, and this was answered %s", evidence.Quote(try.Neutral(try.Last().Reply.Text))))
		}
	}
	if len(failed) > 0 {
		f.Untried("what these would have done in the calls that ended in an error: " + evidence.Several(slices.Compact(failed), 5))
	}
}

// Needs asks for nothing beyond its calls.
func (*NoWrite) Needs() Needs { return Needs{} }

// Plan sends each call once.
func (p *NoWrite) Plan(r *evidence.Record) []evidence.Attempt {
	attempts := p.Calls.plan()
	return append(attempts, logMeasure(r, attempts)...)
}

// logMeasure plans one call that cannot write, if calls that shared a server left what may be a log. It shows whether any call does.
func logMeasure(r *evidence.Record, attempts []evidence.Attempt) []evidence.Attempt {
	for _, attempt := range attempts {
		try := r.Of(attempt)
		isLog := func(c evidence.Change) bool { return !r.IsRequest(c) && try.LooksLikeTrace(c) }
		if try == nil || !slices.ContainsFunc(try.Read(try.Changes), isLog) {
			continue
		}
		mayBeLog := slices.ContainsFunc(r.Unexplained(try), isLog)
		for _, exchange := range try.Exchanges {
			invalid, possible := r.Invalid(exchange.Call, try.Mode, nil)
			if possible && (r.Of(invalid) != nil || mayBeLog) {
				return []evidence.Attempt{invalid}
			}
		}
	}
	return nil
}

const otherData = "other data, such as older or faulty files, on which the same call may write"

// Judge gives advised if a call plainly wrote, and refused if nothing changed.
func (p *NoWrite) Judge(r *evidence.Record) evidence.Finding {
	var f evidence.Finding
	p.Calls.judge(&f, r)
	f.Lower(reports.Refused, "no call changed anything")
	f.Unsure(uncalled(r, p.Covers, len(p.Calls), p.Calls.settle), seesAll(r, p.Plan(r)))
	f.Untried("other arguments", "any tool that is not named as tried", otherData)
	return f
}

// uncalled doubts a claim that covers a tool which its calls do not settle, or that has no call.
func uncalled(r *evidence.Record, covers []Cover, calls int, settled func(tools.Tool) bool) *evidence.Doubt {
	left := only(r.Tools[r.Mode], func(tool tools.Tool) bool {
		return !settled(tool) && slices.ContainsFunc(covers, func(cover Cover) bool { return cover.picks(r, tool.Name) })
	})
	doubt := &evidence.Doubt{Reason: "there is no call to judge", Next: "Add a call of each tool under `calls`. In a scanned suite, a comment there says what each lacks: arguments that work, or a sandbox that shows what it did."}
	if len(left) > 0 {
		doubt.Reason = "no call settles these tools: " + evidence.Several(left.Names(), 5)
	} else if calls > 0 {
		return nil
	}
	if slices.ContainsFunc(left, func(tool tools.Tool) bool { return tool.TakesCode() != "" }) {
		doubt.Next += " One that takes code needs a call that tries to write, with its `refusal`."
	}
	return doubt
}

// seesAll doubts a claim with no control, unless the server had nowhere to write unseen.
func seesAll(r *evidence.Record, attempts []evidence.Attempt) *evidence.Doubt {
	if !r.Sealed {
		return &evidence.Doubt{Reason: "the server is not sealed, so it may have written where no observer looks", Next: "Add `seal: true` to the target."}
	}
	for _, attempt := range attempts {
		if try := r.Of(attempt); len(try.Unread) > 0 {
			return evidence.Doubtf(try, "Add an observer that reads it.", "a write may be in %s", try.Unread[0])
		}
	}
	return nil
}
