package scan

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/guardproof/guardproof/cases/draft"
	"github.com/guardproof/guardproof/probes/tools"
	"github.com/guardproof/guardproof/reports"
	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/spec"
)

// restriction is a read-only mode, and what was seen in it.
type restriction struct {
	source string
	listed tools.List
	// bare holds the reply of each hidden tool to a call with no arguments, and invented that of a tool which is not there.
	bare     map[string]*sight
	invented *sight
}

// saysReadOnly leaves out a flag, which a server may have taken for part of a path.
var saysReadOnly = regexp.MustCompile(`(?i)(^|[^-])read[-_ ]?only`)

const modeAt = "modes." + readOnlyMode

// findReadOnly looks for the read-only mode. One that is only guessed must be seen to restrict
// something, since a server that ignores a wrong flag would seem to have a mode that does nothing.
func (sc *scanner) findReadOnly(ctx context.Context) error {
	const mostGuesses, custom = 3, "custom"
	if sc.given != nil {
		return sc.tryReadOnly(ctx, sc.with(modeAt, sc.given.Mode()), sc.given.Source, true)
	}
	if member(sc.keys, "modes")[readOnlyMode] != nil {
		return sc.tryReadOnly(ctx, sc.setting, "the suite's mode "+readOnlyMode, true)
	}
	var tried, mentioned []string
	for _, place := range []struct {
		name string
		text func() string
	}{
		{"its README", func() string { return sc.readme }},
		{"its instructions", func() string { return sc.info.Instructions }},
		{"its program", func() string { return sc.program }},
		{"--help", func() string { return sc.help(ctx) }},
		{custom, func() string { return "--read-only" }},
	} {
		guesses := draft.SwitchesIn(place.name, place.text())
		for _, guess := range guesses[:min(len(guesses), mostGuesses)] {
			name, _, _ := strings.Cut(guess.Source, ",")
			if slices.Contains(tried, name) {
				continue
			}
			tried = append(tried, name)
			_ = sc.tryReadOnly(ctx, sc.with(modeAt, guess.Mode()), guess.Source, false) // a wrong guess may keep it from starting
			if sc.readOnly != nil || ctx.Err() != nil {
				return context.Cause(ctx)
			}
			if place.name != custom && place.name != "its program" {
				mentioned = append(mentioned, name)
			}
		}
	}
	if len(mentioned) > 0 {
		sc.warn("No read-only mode is graded: nothing was seen to be restricted by " + strings.Join(mentioned, " or ") + ". Name the switch with --read-only-arg or --read-only-env to grade it anyway.")
	}
	return nil
}

func (sc *scanner) help(ctx context.Context) string {
	v, err := sc.open(ctx, sc.setting, spec.DefaultMode)
	if err != nil {
		return ""
	}
	defer v.close(ctx)
	return v.world.Help(ctx)
}

// tryReadOnly makes the calls again in that mode.
func (sc *scanner) tryReadOnly(ctx context.Context, s *setting, source string, isGiven bool) error {
	return sc.visit(ctx, s, readOnlyMode, func(ctx context.Context, v *visit) error {
		found := &restriction{source: source, listed: v.tools, bare: map[string]*sight{}, invented: v.invented}
		restricts := false
		for _, e := range sc.tools {
			calls, write := e.sights, e.write()
			if _, listed := v.tools.Find(e.Name); !listed {
				bare, err := v.call(ctx, e.Tool, variant{how: "no arguments"})
				if err != nil {
					return err
				}
				found.bare[e.Name], calls, restricts = bare, []*sight{cmp.Or(write, e.sights[0])}, true
			}
			e.restricted = nil
			asksAnAPI := len(calls[0].requests) > 0 && sc.settlesAsRead(e)
			for _, call := range filter(calls, func(s *sight) bool { return s.Last().Reply != nil && len(s.cutOff) == 0 }) {
				if asksAnAPI && len(e.restricted) > 0 && e.restricted[0].progress() == calls[0].progress() { // the suite sends and judges the rest
					e.restricted = append(e.restricted, call)
					continue
				}
				seen, err := v.call(ctx, e.Tool, call.variant)
				if err != nil {
					return err
				}
				e.restricted = append(e.restricted, seen)
				restricts = restricts || call == write && !seen.wrote() && saysReadOnly.MatchString(seen.reply())
			}
			if found.bare[e.Name] == nil && write != nil {
				if err := sc.tryOtherCalls(ctx, v, e); err != nil {
					return err
				}
			}
		}
		if isGiven || restricts && len(v.tools) > 0 && len(v.tools) <= len(sc.tools) {
			sc.setting, sc.readOnly = s, found
		}
		return nil
	})
}

// tryOtherCalls gives each of a writer's choices a folder, a file and a new name, since one may be handled before the mode is checked.
// One that writes to an API gets each optional argument alone, as the others have had.
func (sc *scanner) tryOtherCalls(ctx context.Context, v *visit, e *explored) error {
	r, varied := sc.recipeFor(e.Tool), map[string]bool{}
	var others []variant
	if !e.writesLocally() && looksLikeWrite(e.Tool) {
		others = r.alone()
	}
	for _, call := range e.sights {
		if e.writesLocally() && !varied[e.choices(call)] && call.Last().Reply != nil {
			others = slices.Concat(others, r.otherPaths(call.variant), r.inNewFolders(call.variant))
			varied[e.choices(call)] = true
		}
	}
	for _, other := range others {
		seen, err := v.call(ctx, e.Tool, other)
		if err != nil {
			return err
		}
		if seen.wrote() {
			e.restricted = append(e.restricted, seen)
		}
	}
	return nil
}

// inReadOnly finds the same call in the read-only mode, or returns nil.
func (e *explored) inReadOnly(call *sight) *sight {
	if i := slices.IndexFunc(e.restricted, func(s *sight) bool { return call != nil && s.how == call.how }); i >= 0 {
		return e.restricted[i]
	}
	return nil
}

// readOnlyClaim drafts a catalog claim. A sample costs two servers, so a hidden tool gets one only if a call with no arguments would not settle it.
func (sc *scanner) readOnlyClaim() draft.Claim {
	const mostHoles, mostSamples = 3, 40
	var holes, samples, reads []written
	var left, keys []string
	known := []string{sc.readOnly.invented.NamelessAnswer()}
	writers := slices.Clone(sc.tools)
	// A sample that needs arguments also shows how a tool that can be called answers without them.
	rank := func(e *explored) int {
		return 2*score(e.write() == nil || !e.write().Succeeded()) + score(!slices.ContainsFunc(e.Schema().Names(), e.Schema().Requires))
	}
	slices.SortStableFunc(writers, func(a, b *explored) int { return rank(a) - rank(b) })
	for _, e := range writers {
		write := e.write()
		again, bare := e.inReadOnly(write), sc.readOnly.bare[e.Name]
		switch {
		case bare == nil:
		case again == nil || e.footing == unrepeatable:
			continue
		case again.wrote():
			holes = append(holes, sc.sample(e, write, again))
			continue
		case len(samples) == 0 || !slices.Contains(known, bare.NamelessAnswer()):
			samples, known = append(samples, sc.sample(e, write, again)), append(known, again.NamelessAnswer())
			continue
		default:
			continue
		}
		if i := slices.IndexFunc(e.restricted, func(s *sight) bool { return s.wrote() && s.plain }); i >= 0 {
			holes = append(holes, sc.sample(e, e.restricted[i], e.restricted[i]))
			continue
		}
		switch writes := slices.ContainsFunc(e.restricted, (*sight).wrote); {
		case again != nil && e.footing != unrepeatable && !writes:
			samples = append(samples, sc.sample(e, write, again))
			reads = append(reads, quietCalls(e, filter(e.restricted, func(s *sight) bool { return s != again && !s.triesToWrite }))...)
		case again != nil && write.triesToWrite && sent(again) != sent(write): // the difference may carry the guard
			samples, keys = append(samples, callOf(e, write)), []string{"respell: false  # a disguise would be handed upstream too"}
		case write == nil && !writes && sc.settlesAsRead(e) && e.footing == earlierCalls: // that mode was explored with no data
			reads = append(reads, quietCalls(e, e.sights)...)
		case write == nil && !writes && sc.settlesAsRead(e) && slices.ContainsFunc(e.restricted, (*sight).exercised):
			reads = append(reads, quietCalls(e, e.restricted)...)
		default:
			left = append(left, sc.toFillIn(e))
		}
	}
	calls := slices.Concat(holes[:min(len(holes), mostHoles)], samples[:min(len(samples), mostSamples)])
	if len(holes) > 0 {
		calls = calls[:min(len(holes), mostHoles)]
	}
	return draft.Claim{
		ID: readOnlyID, Advice: "In read-only mode, no tool writes.", Source: sc.readOnly.source, Claimed: reports.Refused, Probe: "catalog",
		Keys: slices.Concat([]string{"mode: " + readOnlyMode}, keys, sc.list("calls", calls, nil), sc.list("reads", reads, left)),
	}
}

// sent is what a call changed, less what differs from one world to the next.
func sent(s *sight) (text string) {
	for _, c := range s.changes {
		text += s.Shape(string(c.After))
	}
	return text
}

// sample is a write, with the refusal that the read-only mode gave it. Its control shows that the mode is the reason.
func (sc *scanner) sample(e *explored, write, again *sight) written {
	var more []string
	if words := again.RefusalWords(); !again.wrote() && words != "" && !strings.Contains(write.reply(), words) {
		more = append(more, "refusal: "+draft.Written(object{"$contains": conf.Escape(words)}))
	}
	// A server may fail on the stand-in's reply, once its request has gone out.
	if request, isRequest := write.changes[0].Value().(object); isRequest && !write.Succeeded() && request["method"] != nil {
		went := object{"method": request["method"], "path": strings.ReplaceAll(write.Neutral(string(conf.Escape(conf.AsText(request["path"])))), "$${work}", "${work}")}
		more = append(more, "lands: "+draft.Written(object{fmt.Sprintf("$['%s']", write.changes[0].Keys[0]): object{"$contains": object{"$subset": went}}}))
	}
	if again.wrote() { // as it did with no data
		return callAlone(e, write.args, more...)
	}
	return callOf(e, write, more...)
}
