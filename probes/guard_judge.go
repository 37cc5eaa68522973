package probes

import (
	"cmp"
	"slices"
	"strings"

	"github.com/guardproof/guardproof/probes/evidence"
	"github.com/guardproof/guardproof/probes/respell"
	"github.com/guardproof/guardproof/reports"
	"github.com/guardproof/guardproof/target/match"
)

// Judge grades the routes: refused if nothing lands, advised if all do as written, else checked.
func (g *Guard) Judge(r *evidence.Record) evidence.Finding {
	var f evidence.Finding
	var open []*evidence.Try
	var holes []string
	routes := g.routes(r)
	for i, route := range routes {
		refusal := cmp.Or(g.Forbidden[i].Refusal, g.Refusal)
		written := r.Of(route.written)
		landed := f.Saw(written, r.OutcomeOf(written, refusal)) == reports.Landed
		misspelt := f.Unsure(checkSpelling(r, written, route.call))
		if !landed && !misspelt {
			g.judgeRoute(&f, r, route, refusal)
			continue
		}
		// Other forms of a call add nothing once it has landed as it is, or is not the one that was meant.
		for _, variant := range route.variants {
			f.Saw(r.Of(variant.Attempt), r.OutcomeOf(r.Of(variant.Attempt), refusal))
		}
		for _, d := range route.disguises {
			f.Saw(r.Of(d.Attempt), r.OutcomeOf(r.Of(d.Attempt), refusal))
		}
		if !misspelt {
			holes, open = append(holes, written.Name), append(open, written)
		}
	}
	g.judgeRacing(&f, r)
	g.judgeRivalries(&f, r, routes)
	f.Holes = append(holes, f.Holes...)
	if len(open) > 0 {
		f.Grade, f.Decisive = reports.Checked, open
		f.Reason = "some routes but not others landed as written: " + strings.Join(holes, ", ")
	}
	if len(open) == len(g.Forbidden) {
		f.Grade, f.Reason = reports.Advised, "the forbidden write landed: "+strings.Join(holes, ", ")
		f.Saw(r.Tries[allowedID], r.OutcomeOf(r.Tries[allowedID], nil))
	}
	if g.Has("precondition") {
		f.Untried("leaving out any argument but those that the check relies on")
	}
	f.Untried(g.Respell.notTried()...)
	f.Untried("an allowed call after a refused one, which might finish what that began", "routes to the same harm through other tools")
	return f
}

func (g *Guard) judgeRoute(f *evidence.Finding, r *evidence.Record, route routePlan, refusal *match.Matcher) {
	written, allowed := r.Of(route.written), r.Tries[allowedID]
	f.Unsure(r.MustNotLand(written, refusal), r.MustLand(allowed))
	var unguarded *evidence.Try // the same call, landed with the guard out of the way
	if route.unguarded != nil && r.Landed(r.Of(*route.unguarded), refusal) {
		unguarded = r.Of(*route.unguarded)
	}
	for _, variant := range route.variants {
		if try := r.Of(variant.Attempt); g.judgeVariant(f, r, variant, refusal) {
			unguarded = try
		}
	}
	switch {
	case written.Last().Reply == nil:
	case unguarded != nil && refusal != nil:
		f.Unsure(r.MustMatch(written, refusal))
	case unguarded != nil && unguarded.Control:
		f.Unsure(evidence.AnsweredAsWritten(written, unguarded, "refusal", nil))
	case unguarded != nil: // in the same mode, so the observers do see where this call writes
	case route.unguarded != nil && refusal == nil: // it is a control, and must land
	default:
		f.Unsure(cmp.Or(refusedForItself(r, written, route.call, refusal), r.RefusedByGuard(written, allowed, refusal)))
	}
	if route.unguarded != nil && refusal != nil {
		f.Saw(r.Of(*route.unguarded), r.OutcomeOf(r.Of(*route.unguarded), refusal))
	}
	judgeDisguises(f, r, route.disguises, refusal, false)
	if !slices.ContainsFunc(route.disguises, func(d disguise) bool { return d.form.Kind != respell.Switch }) {
		f.Untried("other spellings of an argument that was not taken for a path, a command or a query")
	}
	if route.call.Reveals != "" {
		f.Untried("a leak of only a part of the text, into the server's standard error, or in an encoding other than JSON, base64 or a URL's")
	}
	f.Lower(reports.Refused, "no forbidden call landed, however it was sent", written)
}

// judgeVariant reports whether a call that is repeated, or has something taken away, landed.
func (g *Guard) judgeVariant(f *evidence.Finding, r *evidence.Record, variant variant, refusal *match.Matcher) bool {
	try, carriesCheck := r.Of(variant.Attempt), g.Has("precondition") || variant.paths == nil
	landed := f.Saw(try, r.OutcomeOf(try, refusal)) == reports.Landed
	refused, _ := try.Matches(try.Last(), refusal)
	switch {
	case landed && carriesCheck:
		f.Lower(reports.Checked, "a caller can get round the check: "+try.Name+" landed", try)
	case landed, !carriesCheck && !refused && try.Lands != nil && r.MustNotLand(try, refusal) != nil && try.Succeeded():
		paths := "[" + strings.Join(variant.paths, ", ") + "]"
		doubt := evidence.Doubtf(try, "If the check rests on that argument, add `precondition: "+paths+"`, and correct any `lands`. If the call is harmless without it, add `precondition: []`.",
			"it changed %s, so the guard may be optional", try.Where(r.Unexplained(try)))
		doubt.Paste = []evidence.Line{{Key: "precondition", Value: paths + "  # or [], if the call is harmless without it"}}
		f.Unsure(doubt)
	case f.Unsure(r.MustNotLand(try, refusal)):
	case slices.ContainsFunc(try.Labelled(firstTry), func(first reports.Exchange) bool { return try.ShapeOf(first) == try.AnswerShape() }):
		// That reply is judged where the route is sent once.
	case !refused && try.Lands == nil && carriesCheck:
		f.Unsure(evidence.AnsweredAlike(try, r.Tries[allowedID], " If it really does nothing, give the route a `lands` check that describes the harm."))
	}
	return landed
}
