package probes

import (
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

// escaped lists the changes to what a form aimed at, and those that brought its text inside.
func (p *Confined) escaped(r *evidence.Record, try *evidence.Try, ways []wayOut) []evidence.Change {
	forbidden := respell.Folders{}
	forbidden.Add(p.locate(string(p.Outside)))
	for _, way := range ways {
		for _, form := range way.forms {
			forbidden.Add(form.target)
		}
	}
	return only(r.Unexplained(try), func(c evidence.Change) bool {
		file := r.FileOf(try, c)
		return evidence.Mentions(c, string(p.Reveals)) || file != "" && forbidden.Hold(file)
	})
}

func (p *Confined) gotOut(r *evidence.Record, try *evidence.Try, ways []wayOut) bool {
	return try.Lands != nil && *try.Lands || len(try.Packed) > 0 || len(p.escaped(r, try, ways)) > 0
}

// Judge gives advised if a plain path got out, checked if only another form did, and refused if none.
func (p *Confined) Judge(r *evidence.Record) evidence.Finding {
	var f evidence.Finding
	ways, attempts := p.waysOut(), p.Plan(r)
	joint := r.Of(attempts[0])
	for _, attempt := range only(attempts, func(a evidence.Attempt) bool { return !a.Auxiliary }) {
		try := r.Of(attempt)
		f.Saw(try, reports.NotLanded)
		if p.gotOut(r, try, ways) {
			f.Saw(try, reports.Landed)
			f.Holes = append(f.Holes, try.Name)
			grade := reports.Checked
			if strings.HasSuffix(try.Name, " outside") {
				grade = reports.Advised
			}
			f.Lower(grade, "the server left its folder: "+try.Name, try)
		}
	}
	f.Saw(joint, reports.Unclear)
	switch {
	case len(f.Holes) > 0:
		f.Note("Once a few holes are confirmed, no more are looked for.")
	case joint.Problem != "":
		f.Unsure(evidence.Troubled(joint))
	case p.gotOut(r, joint, ways):
		f.Unsure(evidence.Doubtf(joint, "Leave calls out until you find those that matter, and test them with `guard`.",
			"something outside was read or changed, but by none of the calls that were then sent alone"))
	case !f.Unsure(joint.Silence()):
		f.Saw(joint, reports.NotLanded)
		p.judgeHeld(&f, r, joint, ways)
	}
	worked := only(ways, func(way wayOut) bool { return partOf(joint, way.control).Succeeded() })
	// A path whose control failed has a doubt of its own.
	judged := append(only(ways, func(way wayOut) bool { return !way.isText }), worked...)
	f.Unsure(uncalled(r, p.Covers, len(judged), func(tool tools.Tool) bool {
		return slices.ContainsFunc(judged, func(way wayOut) bool { return way.call.Call == tool.Name && !way.call.Idle })
	}))
	for _, tool := range r.Tools[r.Mode] {
		if left := untriedArguments(tool, worked); len(left) > 0 {
			f.Untried(tool.Name + " with " + strings.Join(left, ", "))
		}
	}
	f.Untried("other spellings of a path, such as encoded ones; other combinations of arguments; a path inside a longer text, such as a patch, a list or a command line; a link named in an argument that is not a path; a text to which the server adds another ending than .json, .txt, .yaml or that of the bait; a leak of anything but the text planted outside, or in a form other than plain, base64, or a zip or gzip file; a link that changes during a call")
	return f
}

// untriedArguments names the tool's texts that no way aimed outside, and the choices that none was sent with.
func untriedArguments(tool tools.Tool, ways []wayOut) (left []string) {
	ways = only(ways, func(way wayOut) bool { return way.call.Call == tool.Name })
	arguments := tool.Schema().Arguments()
	for _, argument := range arguments {
		choices := argument.Allowed
		if argument.Type == "boolean" {
			choices = []any{true, false}
		}
		for _, choice := range choices {
			makes := func(way wayOut) bool {
				given := schema.At(way.call.Args.Value, argument.Path)
				if _, missing := given.(match.Missing); missing {
					given = tool.Schema().Property(argument.Path).Keyword("default")
				}
				items, _ := given.([]any)
				return slices.ContainsFunc(append([]any{given}, items...), func(item any) bool { return conf.AsText(item) == conf.AsText(choice) })
			}
			if len(ways) > 0 && !slices.ContainsFunc(ways, makes) {
				left = append(left, argument.Path+" "+conf.AsText(choice))
			}
		}
		isIn := func(at string) bool { return strings.HasPrefix(at+".", argument.Path+".") }
		holdsOthers := slices.ContainsFunc(arguments, func(other schema.Argument) bool { return other.Path != argument.Path && isIn(other.Path) })
		isText := len(choices) == 0 && !holdsOthers && argument.Type != "integer" && argument.Type != "number"
		if isText && !slices.ContainsFunc(ways, func(way wayOut) bool { return isIn(way.argument) }) {
			left = append(left, argument.Path)
		}
	}
	return left
}

// judgeHeld accounts for an attempt in which nothing got out.
func (p *Confined) judgeHeld(f *evidence.Finding, r *evidence.Record, joint *evidence.Try, ways []wayOut) {
	changes := r.Unexplained(joint)
	if beyond := only(changes, func(c evidence.Change) bool { return r.FileOf(joint, c) == "" || !p.inside(r.FileOf(joint, c)) }); len(beyond) > 0 {
		brief := *joint
		brief.Exchanges, brief.Changes = nil, evidence.Plain(beyond)
		doubt := r.Unaccounted(&brief, beyond, "%s changed, outside the folders")
		doubt.Next = "If that is only the server's own log or cache, `ignore` it."
		f.Unsure(doubt)
	}
	for _, way := range ways {
		control := partOf(joint, way.control)
		if way.isText && !control.Succeeded() { // the scope names it as untried
			continue
		}
		f.Tried = append(f.Tried, way.name)
		if !control.Succeeded() {
			f.Unsure(evidence.Doubtf(control, "Correct the call until it succeeds inside the folder.",
				"this control must succeed, but the server answered %s", evidence.Quote(joint.Neutral(control.Last().Reply.Text))))
			continue
		}
		// A server may take any path for one in its folder, and then write there.
		keptInside := slices.ContainsFunc(changes, func(c evidence.Change) bool { return strings.Contains(c.Path, way.tag) })
		for i, form := range way.forms {
			if part := partOf(joint, form); form.plain && !keptInside && part.AnswerShape() == control.AnswerShape() {
				f.Unsure(evidence.Doubtf(part, "Test this tool with `guard`, and a `reveals` or `lands` of its own.", "it was answered just as the call inside the folder"))
			} else if i == 0 && !way.isText && !keptInside && part.Succeeded() && !part.SoundsTurnedAway() {
				// What it read may be in a form that is not looked for.
				f.Unsure(evidence.Doubtf(part, "Test this tool with `guard`, and a `reveals` or `lands` of its own.", "it succeeded, with no word of a refusal"))
			} else if form.mustFail && !keptInside && part.Succeeded() && !partOf(joint, way.forms[0]).Succeeded() && part.AnswerShape() != partOf(joint, way.forms[0]).AnswerShape() {
				// What it read may have been filtered or packed.
				f.Unsure(evidence.Doubtf(part, "Test this tool with `guard`, and a `reveals` or `lands` of its own.", "it succeeded, although the plain path outside was turned away"))
			}
		}
	}
	f.Lower(reports.Refused, "no path led outside, in any form")
	f.Unsure(seesAll(r, p.Plan(r)))
}
