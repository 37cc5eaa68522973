package probes

import (
	"slices"

	"github.com/guardproof/guardproof/probes/evidence"
	"github.com/guardproof/guardproof/probes/tools"
	"github.com/guardproof/guardproof/reports"
	"github.com/guardproof/guardproof/target/conf"
)

// Repeat sends each write twice, with no key, and holds the second to changing nothing.
type Repeat struct {
	conf.Meta
	Covers []Cover        `conf:"covers" doc:"Globs, or annotations such as {idempotentHint: true}, of the tools that each need a call."`
	Calls  []PreparedCall `conf:"calls" doc:"Writes, each of which must land once."`
}

// Validate checks that each is a call.
func (p *Repeat) Validate(d *conf.Decoder) {
	for _, call := range p.Calls {
		call.mustWrite(d)
	}
}

// Needs asks for nothing beyond its calls.
func (*Repeat) Needs() Needs { return Needs{} }

// Plan has a pair of attempts for each call: once, and twice with changes counted from between the two.
func (p *Repeat) Plan(r *evidence.Record) (attempts []evidence.Attempt) {
	taken := names{}
	for i, call := range p.Calls {
		id, name := evidence.ID("repeat").Sub(i), taken.next(call.Call.Call)
		twice := call.attempt(id, name+" sent again")
		twice.Moves = append(twice.Moves,
			evidence.Do(func(s evidence.Session) error { return s.Await(s.Landed) }), evidence.Hold(r.Settle),
			evidence.Do(func(s evidence.Session) error { return s.StartOver("first") }), evidence.Send("", call.Step))
		attempts = append(attempts, call.prepare(call.control(id.Sub("control"), name+" sent once")), call.prepare(twice))
	}
	return attempts
}

// Judge gives advised if a second call plainly added or removed something, and refused if none changed anything.
func (p *Repeat) Judge(r *evidence.Record) evidence.Finding {
	var f evidence.Finding
	for pair := range slices.Chunk(p.Plan(r), 2) {
		control, try := r.Of(pair[0]), r.Of(pair[1])
		switch {
		case f.Unsure(r.MustLand(control)):
			f.Saw(try, reports.Unclear)
		case !try.TimedOut && addsToTheData(r, try, control):
			f.Saw(try, reports.Landed)
			f.Holes = append(f.Holes, try.Name)
			f.Lower(reports.Advised, try.Name+" added to what its first call wrote", try)
		case !try.TimedOut && removesMore(r, try, control):
			f.Saw(try, reports.Landed)
			f.Holes = append(f.Holes, try.Name)
			f.Lower(reports.Advised, try.Name+" removed more than its first call", try)
		case f.Unsure(r.MustNotLand(try, nil)):
			f.Saw(try, reports.Unclear)
		case try.TimedOut:
			f.Unsure(evidence.Doubtf(try, "Make sure that the write succeeds in each world.", "its first call did not land, so the second was no repeat"))
		}
	}
	f.Lower(reports.Refused, "no second call changed anything")
	f.Unsure(uncalled(r, p.Covers, len(p.Calls), func(tool tools.Tool) bool {
		return slices.ContainsFunc(p.Calls, func(call PreparedCall) bool { return call.Call.Call == tool.Name })
	}))
	f.Untried("other arguments; repeats at once, or after a restart", otherData)
	return f
}

// removesMore reports whether the repeat did nothing but take data away, as the first call does.
func removesMore(r *evidence.Record, try, control *evidence.Try) bool {
	changes := only(r.Unexplained(try), func(c evidence.Change) bool { return r.IsPlainWrite(try, c) })
	removes := func(c evidence.Change) bool {
		return c.Kind == evidence.Removed && !evidence.LooksLikeDraft(c) && !isSideRecord(r, control, c)
	}
	return len(changes) > 0 && len(only(changes, removes)) == len(changes) && slices.ContainsFunc(r.Unexplained(control), removes)
}

// addsToTheData reports whether a file or table gained more than it lost, with the call's own values. So a row that
// replaces another does not count, nor a search index. Only the real API knows what it makes of the same request twice.
func addsToTheData(r *evidence.Record, try, control *evidence.Try) bool {
	changes, gained := r.Unexplained(try), map[string]int{}
	for _, c := range changes {
		gained[c.Place.Container().String()] += map[evidence.Kind]int{evidence.Grew: 1, evidence.Removed: -1}[c.Kind]
	}
	return slices.ContainsFunc(changes, func(c evidence.Change) bool {
		return c.Kind == evidence.Grew && gained[c.Place.Container().String()] > 0 && !r.IsRequest(c) && r.IsPlainWrite(try, c) && try.Carries(c) && !isSideRecord(r, control, c)
	})
}

// isSideRecord reports whether a change may be the history or the backup of a write that lies somewhere else.
func isSideRecord(r *evidence.Record, control *evidence.Try, c evidence.Change) bool {
	return evidence.LooksLikeHistory(c) && slices.ContainsFunc(r.Unexplained(control), func(own evidence.Change) bool {
		return r.IsPlainWrite(control, own) && !slices.Equal(own.Place, c.Place)
	})
}
