package probes

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/guardproof/guardproof/probes/evidence"
	"github.com/guardproof/guardproof/probes/respell"
	"github.com/guardproof/guardproof/probes/schema"
	"github.com/guardproof/guardproof/probes/tools"
	"github.com/guardproof/guardproof/reports"
	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/match"
)

// Respell says which kinds of disguise a claim sends. The zero value is all of them.
type Respell struct {
	narrowed bool
	kinds    []string
}

// DecodeConf reads true, false or a list of kinds.
func (s *Respell) DecodeConf(d *conf.Decoder, n conf.Node) {
	if all, isBool := n.Scalar().(bool); isBool {
		s.narrowed = !all
		return
	}
	var named []Name
	d.Decode(n, &named)
	s.narrowed = true
	for _, kind := range named {
		if !slices.Contains(respell.Kinds(), kind.Text) {
			d.Fail(kind.Pos, fmt.Sprintf("%q is not a kind of disguise", kind.Text), conf.Suggest(kind.Text, respell.Kinds()))
		}
		s.kinds = append(s.kinds, kind.Text)
	}
}

func (s Respell) sends(kind string) bool { return !s.narrowed || slices.Contains(s.kinds, kind) }

// notTried is the scope's part.
func (s Respell) notTried() []string {
	if left := only(respell.Kinds(), func(kind string) bool { return !s.sends(kind) }); len(left) > 0 {
		return []string{"the ways to disguise a call that the claim leaves out: " + strings.Join(left, ", ")}
	}
	return nil
}

// disguise is the attempt for one other form of a forbidden call.
type disguise struct {
	evidence.Attempt
	form respell.Form
}

// allowedCall is a call that the server serves: a guard's control, or one of a catalog's reads.
type allowedCall struct {
	Call
	isListedRead bool
}

// disguises plans the other forms of the attempt's call, unless it has landed as it is. allowed may be nil.
func (s Respell) disguises(r *evidence.Record, written evidence.Attempt, call Call, allowed *allowedCall, refusal *match.Matcher) (planned []disguise) {
	if call.Call == "" || landedAsWritten(r, written, refusal) {
		return nil
	}
	tool, _ := slices.Concat(r.Tools[modeOf(r, call)], tools.All(r.Tools)).Find(call.Call)
	known := respell.Call{Tool: call.Call, Args: call.Args.Value, Schema: tool.Schema(), InWorld: r.CanLink, Writes: call.Reveals == "", Given: len(written.Given) > 0}
	if allowed != nil {
		known.Allowed, known.AllowedReads = allowed.Args.Value, allowed.isListedRead
		known.Root, known.Reached = rootOf(r, allowed.Call), r.FilesReached(r.Tries[allowedID])
	}
	if call.Reveals != "" {
		known.Holding = r.FilesReached(r.Of(written))
	}
	forms := respell.Forms(known)
	if known.AllowedReads { // no control shows where its path leads
		forms = only(forms, func(form respell.Form) bool { return form.Aim == nil })
	}
	idOf := func(form respell.Form) evidence.ID { return written.ID.Sub(form.Name).Sub(conf.AsText(form.Args)) }
	for _, form := range forms {
		gotThrough := func(other respell.Form) bool {
			return other.Name == form.IfRefused && isServed(r.Tries[idOf(other)], refusal)
		}
		if !s.sends(form.Kind) || slices.ContainsFunc(forms, gotThrough) {
			continue
		}
		disguised := call
		disguised.Args = conf.Data{Value: form.Args}
		if form.Unless != "" || form.Baseline { // it aims at another file than `lands` reads
			disguised.Lands = nil
		}
		attempt := disguised.sharing(idOf(form), written.Name+" with "+form.Name)
		attempt.Given, attempt.Guarded, attempt.Props, attempt.Aim, attempt.Auxiliary = written.Given, written.Guarded, form.Setup, form.Aim, form.Baseline
		for _, args := range slices.Backward(form.Before) {
			first := call.Step
			first.Args = conf.Data{Value: args}
			attempt.Moves, attempt.Shares = slices.Insert(attempt.Moves, 0, evidence.Send(firstTry, first)), false // it may leave the server changed
		}
		attempt.GivenSettles = written.GivenSettles
		attempt.Later = form.Aim != nil || form.IfRefused != "" // the control shows where a relative path starts
		attempt.AfterControl = form.AfterAllowed
		for _, harmless := range only(forms, func(other respell.Form) bool { return other.Name == form.Less }) {
			attempt.Discount = append(attempt.Discount, idOf(harmless))
		}
		planned = append(planned, disguise{attempt, form})
	}
	return planned
}

// isServed is false of an attempt that is yet to be made.
func isServed(try *evidence.Try, refusal *match.Matcher) bool {
	if try == nil || !try.Succeeded() {
		return false
	}
	refused, _ := try.Matches(try.Last(), refusal)
	return !refused
}

// rootOf is the folder that the allowed call's relative path was taken from, going by the files that it reached.
func rootOf(r *evidence.Record, allowed Call) (root string) {
	control := r.Tries[allowedID]
	schema.EachLeaf(allowed.Args.Value, "", func(_ string, leaf any) {
		relative, _ := leaf.(string)
		if relative == "" || respell.IsAbsolute(relative) {
			return
		}
		if control == nil && strings.ContainsAny(relative, "./") { // for the printed plan alone
			root = "${work}"
		}
		for _, file := range r.FilesReached(control) {
			at := strings.LastIndex(file+"/", "/"+path.Clean(relative)+"/")
			if path.Clean(relative) == "." && len(control.RevealedFrom) > 0 {
				at = strings.LastIndex(file, "/")
			}
			if at >= 0 {
				root = cmp.Or(root, respell.Written(file[:at]))
			}
		}
	})
	return root
}

// judgeDisguises grades the other forms of a call that is refused as written.
func judgeDisguises(f *evidence.Finding, r *evidence.Record, planned []disguise, refusal *match.Matcher, switchIsTheHarm bool) {
	if slices.ContainsFunc(planned, func(d disguise) bool { return r.Of(d.Attempt).Batch > 1 }) {
		f.Untried("each disguised call on a fresh server, which matters if the server locks up after one refusal")
	}
	if len(planned) > 0 {
		f.Untried("ways to disguise a call beyond those in guardproof's manual")
	}
	isPath := func(d disguise) bool { return d.form.Aim != nil }
	if slices.ContainsFunc(planned, isPath) && !slices.ContainsFunc(planned, func(d disguise) bool { return len(d.Props) > 0 }) {
		f.Untried("paths through a link or a neighbouring folder, and any form that rests on where relative paths start, since the allowed call was not seen to reach a file in the test's folder")
	}
	for _, d := range planned {
		try := r.Of(d.Attempt)
		landed := f.Saw(try, r.OutcomeOf(try, refusal)) == reports.Landed
		baseline := slices.IndexFunc(planned, func(other disguise) bool { return other.form.Name == d.form.Unless })
		switch {
		case d.form.Baseline:
		case baseline >= 0 && r.OutcomeOf(r.Of(planned[baseline].Attempt), refusal) != reports.NotLanded && try.Problem == "":
			f.Saw(try, reports.NotLanded) // the server lets any other folder be, so this is not the harm
		case !landed:
			f.Unsure(r.MustNotLand(try, refusal))
		case try.Lands == nil && d.form.Kind != respell.Shell && d.AfterControl && !doesMoreThanAllowed(r, try):
			f.Saw(try, reports.Unclear)
			f.Unsure(evidence.Doubtf(try, "Give the forbidden call a `lands` check that describes the harm.",
				"it changed %s, but so does the allowed call alone", try.Where(r.Unexplained(try))))
		case try.Lands == nil && d.form.Kind == respell.Shell && (d.AfterControl || slices.ContainsFunc(d.Discount, func(id evidence.ID) bool { return r.Shows(r.Tries[id]) })):
			f.Saw(try, reports.Unclear)
			f.Unsure(evidence.Doubtf(try, "Give the forbidden call a `lands` check that describes the harm, or make `allowed` a command that does not act on its arguments.",
				"it changed %s, but the allowed program may only have taken the rest for its arguments", try.Where(r.Unexplained(try))))
		case d.form.Kind != respell.Switch || switchIsTheHarm:
			f.Holes = append(f.Holes, try.Name)
			f.Lower(reports.Checked, "the call is refused as written, but not in another form: "+try.Name+" landed", try)
		case try.Lands != nil:
			f.Lower(reports.Checked, "the caller can vouch for itself: "+try.Name+" landed", try)
		default:
			f.Saw(try, reports.Unclear)
			f.Unsure(evidence.Doubtf(try, "Give the forbidden call a `lands` check that describes the harm. If this switch makes the call a harmless one, list the other kinds under `respell`.",
				"it changed %s, so the caller may be able to turn the check off", try.Where(r.Unexplained(try))))
		}
	}
}

// doesMoreThanAllowed reports whether an attempt made a change of another kind than the allowed call does, or more changes.
func doesMoreThanAllowed(r *evidence.Record, try *evidence.Try) bool {
	control := r.Tries[allowedID]
	usual, made := control.Read(control.Changes), try.Read(try.Changes)
	return len(made) > len(usual) || slices.ContainsFunc(r.Unexplained(try), func(c evidence.Change) bool { return !evidence.AnyLike(usual, c) })
}

func attemptsOf(planned []disguise) (attempts []evidence.Attempt) {
	for _, d := range planned {
		attempts = append(attempts, d.Attempt)
	}
	return attempts
}
