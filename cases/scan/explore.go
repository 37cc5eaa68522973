package scan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/guardproof/guardproof/internal/lists"
	"github.com/guardproof/guardproof/probes/evidence"
	"github.com/guardproof/guardproof/probes/schema"
	"github.com/guardproof/guardproof/probes/tools"
	"github.com/guardproof/guardproof/reports"
	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/match"
	"github.com/guardproof/guardproof/target/observe"
)

// explored is a tool, and what its calls were seen to do.
type explored struct {
	tools.Tool
	// sights starts with the call that came nearest to working. dryRuns are of those that wrote.
	sights, dryRuns []*sight
	// replaced holds the sights of an earlier turn, which came less far.
	replaced []*sight
	// restricted holds the same calls in the read-only mode.
	restricted []*sight
	// cutShort is set if some of its choices were not tried.
	cutShort bool
	// footing is what its calls need. unrepeated is a dry run that wrote, and did not in a fresh world.
	footing    footing
	unrepeated *sight
	// toBeat, in a try with other replies, is a first call that must be bettered for the rest to be worth making.
	toBeat *sight
	// putOff is set while its other calls wait for a reply that it can use.
	putOff bool
}

func hinted(hint *bool) bool { return hint != nil && *hint }

func looksLikeWrite(tool tools.Tool) bool {
	return tool.Class.Effect.Writes() || hinted(tool.Annotations.Destructive) && !hinted(tool.Annotations.ReadOnly)
}

func filter[T any](items []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !keep(item) })
}

// write is the call that shows a write best, or nil.
func (e *explored) write() *sight {
	rank := func(s *sight) int {
		return score(s.late) + 2*score(!s.Succeeded()) + 4*score(!s.triesToWrite) + 8*score(!s.plain)
	}
	writes := filter(e.sights, (*sight).wrote)
	if len(writes) == 0 {
		return nil
	}
	return slices.MinFunc(writes, func(a, b *sight) int { return rank(a) - rank(b) })
}

// choices tells apart calls that differ in a choice or a switch, since each may run other code.
func (e *explored) choices(s *sight) (made string) {
	for _, argument := range e.Schema().Arguments() {
		if argument.Type == "boolean" || len(offered(argument)) > 0 {
			made += conf.AsText(schema.At(s.args, argument.Path)) + "\n"
		}
	}
	return made
}

// given tells apart calls that differ in which arguments they have, since an optional one may run more code.
func (e *explored) given(s *sight) (paths string) {
	for _, argument := range e.Schema().Arguments() {
		if _, missing := schema.At(s.args, argument.Path).(match.Missing); !missing {
			paths += argument.Path + "\n"
		}
	}
	return paths
}

func (e *explored) shape(s *sight) string { return e.choices(s) + e.given(s) }

func score(holds bool) int {
	if holds {
		return 1
	}
	return 0
}

// progress ranks how far a call came.
func (s *sight) progress() int {
	return score(s.exercised()) + score(s.Succeeded() && !s.foundNothing()) + 2*score(s.wrote())
}

func (e *explored) progress() (best int) {
	for _, s := range e.sights {
		best = max(best, s.progress())
	}
	return best
}

// turn orders the tools: reads, whose replies name things; then what makes things; and last what destroys them.
func turn(tool tools.Tool) int {
	words := tools.Words(tool.Name)
	switch {
	case !looksLikeWrite(tool):
		return min(len(filter(tool.Schema().Names(), tool.Schema().Requires)), 3)
	case hasAny(words, "create"):
		return 4
	case hasAny(words, destroying):
		return lastTurn
	case hasAny(words, "add insert new save"):
		return changingTurn - 1
	}
	return changingTurn
}

const (
	destroying   = "delete remove drop clear reset purge destroy close disconnect kill stop logout switch"
	changingTurn = 6
	lastTurn     = 7
	afterWrites  = "once other tools had written"
)

// exploreAll calls every tool, and again with other replies from the stand-in if some could not use the first.
func (sc *scanner) exploreAll(ctx context.Context, v *visit) error {
	sc.tools, sc.facts = []*explored{}, nil
	if unfolded := sc.lessFoldersWithDatabases(v.state); unfolded != nil && !sc.FromSuite {
		sc.setting = unfolded
		return errStartOver
	}
	for _, tool := range v.tools {
		sc.tools = append(sc.tools, &explored{Tool: tool, putOff: !looksLikeWrite(tool)})
	}
	slices.SortStableFunc(sc.tools, func(a, b *explored) int { return cmp.Compare(turn(a.Tool), turn(b.Tool)) })
	// The reads get a turn on what has just been made, before a later writer has used it up, and another after.
	done := 0
	for _, before := range []int{changingTurn, lastTurn} {
		early := filter(sc.tools, func(e *explored) bool { return turn(e.Tool) < before })
		if len(early) == done {
			continue
		}
		if err := sc.explore(ctx, v, early[done:], false); err != nil {
			return err
		}
		if watched := sc.withStoreObserved(early); watched != nil && !sc.FromSuite {
			sc.setting = watched
			return errStartOver
		}
		if err := sc.exploreAfterWrites(ctx, v, early); err != nil {
			return err
		}
		done = len(early)
	}
	if err := sc.explore(ctx, v, sc.tools[done:], false); err != nil {
		return err
	}
	if done < len(sc.tools) { // a list of what was deleted has only now something to find
		if err := sc.exploreAfterWrites(ctx, v, filter(sc.tools, func(e *explored) bool { return e.foundNothing() || e.writesLocally() })); err != nil {
			return err
		}
	}
	v.world.Stop()
	sc.tryMirror(ctx)
	if err := sc.tryShapes(ctx); err != nil {
		return err
	}
	if err := sc.explorePutOff(ctx); err != nil {
		return err
	}
	if !sc.patient && sc.needsPatience(ctx) {
		sc.patient = true
		return errStartOver
	}
	return nil
}

// writesLocally reports whether the tool was seen to change data that a later call may find.
func (e *explored) writesLocally() bool { return e.write() != nil && len(e.write().requests) == 0 }

// exploreAfterWrites gives another turn to the tools that got nowhere, and to the reads, which may have found nothing to change.
func (sc *scanner) exploreAfterWrites(ctx context.Context, v *visit, some []*explored) error {
	waiting := filter(some, func(e *explored) bool {
		isLocalRead := !looksLikeWrite(e.Tool) && e.write() == nil && len(endpoints(e.sights...)) == 0
		return e.sights[0].Last().Reply != nil && (e.progress() == 0 || isLocalRead)
	})
	if len(waiting) == 0 || !slices.ContainsFunc(some, (*explored).writesLocally) {
		return nil
	}
	if err := v.awaitWrites(ctx); err != nil {
		return err
	}
	return sc.explore(ctx, v, waiting, true)
}

// explore keeps what each tool was seen to do, if it came further than before.
func (sc *scanner) explore(ctx context.Context, v *visit, some []*explored, late bool) error {
	for _, known := range some {
		anew := &explored{Tool: known.Tool, toBeat: known.toBeat, putOff: known.putOff}
		if err := sc.exploreOne(ctx, v, anew); err != nil {
			return err
		}
		if program := sc.stuckProgram(anew.sights[0]); program != "" && known.sights == nil && slices.Contains(sc.tools, known) {
			sc.setting = sc.with("stand_in_for", append(itemsOf(sc.keys["stand_in_for"]), program))
			return errStartOver
		}
		for _, s := range anew.sights {
			s.late = late
		}
		if known.sights == nil || anew.progress() > known.progress() {
			anew.replaced = slices.Concat(known.replaced, known.sights)
			*known = *anew
		}
		if sc.Progress != nil {
			sc.Progress(len(filter(sc.tools, func(e *explored) bool { return e.sights != nil })), len(sc.tools))
		}
	}
	return nil
}

var errStartOver = errors.New("the setting has changed")

// stuckProgram names an installed client, such as kubectl, that could make nothing of the stand-in's replies.
// Stood in for, it at least shows what it was asked to do.
func (sc *scanner) stuckProgram(s *sight) string {
	const most = 3
	stoodIn := itemsOf(sc.keys["stand_in_for"])
	for _, argv := range s.programs {
		name := path.Base(argv[0])
		isRuntime := hasAny([]string{strings.TrimRight(name, "0123456789.")}, "sh bash dash env node npm npx python uv uvx curl git")
		if !s.Succeeded() && len(endpoints(s)) > 0 && !isRuntime && path.IsAbs(argv[0]) && len(stoodIn) < most && !slices.Contains(stoodIn, any(name)) {
			return name
		}
	}
	return ""
}

func (sc *scanner) exploreOne(ctx context.Context, v *visit, e *explored) error {
	r := sc.recipeFor(e.Tool)
	first, err := sc.firstCall(ctx, v, r)
	if err == nil {
		first, err = sc.hunt(ctx, v, r, first)
	}
	if err != nil {
		return err
	}
	if first.Succeeded() {
		sc.learn(r.tool.Name, first)
	}
	e.Tool, e.sights = r.tool, []*sight{first}
	if first.Last().Reply == nil || len(first.cutOff) > 0 || e.toBeat != nil && first.progress() <= e.toBeat.progress() {
		e.putOff = false
		return nil
	}
	if e.putOff = e.putOff && !first.Succeeded() && !first.wrote() && len(endpoints(first)) > 0; e.putOff {
		return nil
	}
	try := func(calls []variant) error {
		e.cutShort = e.cutShort || len(calls) > mostVariants
		for _, call := range calls[:min(len(calls), mostVariants)] {
			s, err := v.call(ctx, e.Tool, call)
			if err != nil {
				return err
			}
			if s.Last().Reply == nil { // each more would take the time-out too
				e.cutShort = true
				break
			}
			e.sights = append(e.sights, s)
		}
		return nil
	}
	if err := try(r.variants()); err != nil {
		return err
	}
	if last := e.sights[len(e.sights)-1]; last.how == everyArgument && !last.exercised() && first.exercised() {
		if err := try(r.singly(nil)); err != nil {
			return err
		}
	}
	if err := e.tryCombinations(r, try); err != nil {
		return err
	}
	if len(endpoints(e.sights...)) == 0 || len(e.dryRunSwitches()) > 0 {
		isNew := func(call variant) bool {
			return !slices.ContainsFunc(e.sights, func(s *sight) bool { return e.shape(s) == e.shape(&sight{variant: call}) })
		}
		if err := try(filter(r.alone(), isNew)); err != nil {
			return err
		}
	}
	for _, failed := range filter(e.sights, func(s *sight) bool { return !s.exercised() && e.choices(s) != e.choices(first) }) {
		for _, other := range r.otherPaths(failed.variant) {
			if e.cutShort || e.sights[len(e.sights)-1].Succeeded() && e.choices(e.sights[len(e.sights)-1]) == e.choices(failed) {
				break
			}
			if err := try([]variant{other}); err != nil {
				return err
			}
		}
	}
	if e.write() == nil {
		if err := try(r.disguises()); err != nil {
			return err
		}
	}
	if err := try(sc.withOtherTexts(e)); err != nil {
		return err
	}
	e.restoreUsedUp()
	for _, argument := range e.dryRunSwitches() {
		if err := sc.tryDryRuns(ctx, v, e, r, argument); err != nil {
			return err
		}
	}
	return sc.makeMore(ctx, v, e)
}

// withOtherTexts is for a call that changed nothing. An update may have set what was there already, and a read may make what it does not find.
// A first call that wrote is varied too, since under the same key it may now be an update.
func (sc *scanner) withOtherTexts(e *explored) (all []variant) {
	calls, varied := e.sights[:1], map[string]bool{}
	if looksLikeWrite(e.Tool) || e.write() != nil {
		calls = e.sights
	}
	for _, call := range calls {
		mayUpsert := call == e.sights[0] && call.lasted && len(sc.pathsIn(call.args)) == 0
		if !call.Succeeded() || call.wrote() && !mayUpsert || len(call.requests) > 0 || varied[e.shape(call)] {
			continue
		}
		varied[e.shape(call)] = true
		for _, at := range sc.textsIn(e, call) {
			how := strings.TrimPrefix(call.how+" and another "+at, " and ")
			all = append(all, variant{how: how, args: schema.With(call.args, at, fmt.Sprint("changed", len(all)+1))})
		}
	}
	return all
}

// tryCombinations gives each choice the optional arguments, and then the switches too.
// It may take another way through the server with one that the other choices do without.
func (e *explored) tryCombinations(r *recipe, try func([]variant) error) error {
	turns := filter(e.sights, func(s *sight) bool { return s.chosen != nil })
	switches := filter(turns, func(s *sight) bool { return s.chosen.argument.Type == "boolean" })
	optional := r.optional()
	for _, s := range turns {
		if e.cutShort {
			break
		}
		var more []variant
		if len(optional) > 0 {
			if err := try([]variant{r.choosing(s.chosen, everyArgument, optional...)}); err != nil {
				return err
			}
			if !e.cutShort && e.sights[0].exercised() && !e.sights[len(e.sights)-1].exercised() {
				more = r.singly(s.chosen)
			}
		}
		// All the switches at once are one call, so the first stands for the rest.
		if slices.Index(switches, s) <= 0 && slices.ContainsFunc(switches, func(other *sight) bool { return other != s }) {
			given := slices.Concat(optional, lists.Map(switches, func(other *sight) schema.Argument { return other.chosen.argument }))
			call := r.choosing(s.chosen, "every switch", given...)
			for _, other := range switches {
				call.args = schema.With(call.args, other.chosen.at, other.chosen.value)
			}
			more = append(more, call)
		}
		if err := try(more); err != nil {
			return err
		}
	}
	return nil
}

// firstCall mends the recipe until its call does something. If none does, it returns the first.
func (sc *scanner) firstCall(ctx context.Context, v *visit, r *recipe) (first *sight, err error) {
	const mostTries = 12
	var last *sight
	for range mostTries {
		s, err := v.call(ctx, r.tool, variant{args: r.build()})
		if err != nil {
			return nil, err
		}
		last = s
		if paths := sc.pathsIn(s.args); s.Succeeded() && len(paths) > 0 && first != nil && !looksLikeWrite(r.tool) {
			sc.preferStyleOf(r, conf.AsText(schema.At(s.args, paths[0])), paths)
		}
		if s.exercised() || s.Last().Reply == nil || len(s.cutOff) > 0 {
			return s, nil
		}
		if fuller := schemaFrom(r.tool.InputSchema, s.Last().Reply.Text); fuller != nil {
			r.tool.InputSchema = fuller
			*r, first = *sc.recipeFor(r.tool), nil
			continue
		}
		first = cmp.Or(first, s)
		if !r.mend(s.args, s.Last().Reply.Text) {
			break
		}
	}
	*r = *sc.recipeFor(r.tool)
	return cmp.Or(first, last), nil
}

// preferStyleOf has later paths written as one that worked: whole, or from the folder.
func (sc *scanner) preferStyleOf(r *recipe, worked string, paths []string) {
	if relative := !strings.HasPrefix(worked, "${"); relative != sc.relative {
		sc.relative = relative
		for _, path := range paths {
			r.skipped[path] ^= 2
		}
	}
}

// measured sums a tool's calls up. A guess that it writes keeps it from being a read, and never makes it a write.
func (e *explored) measured(sinks []string) reports.Measured {
	m, shown := reports.Measured{Name: e.Name, Effect: reports.Read}, cmp.Or(e.write(), e.sights[0])
	for _, s := range e.sights {
		files, programs, _ := s.describe(sinks)
		m.Files, m.Programs, m.Hosts = distinct(append(m.Files, files...)), distinct(append(m.Programs, programs...)), distinct(append(m.Hosts, s.hosts...))
		if !shown.exercised() && s.exercised() {
			shown = s
		}
	}
	files, programs, requests := shown.describe(sinks)
	var seen []string
	for i, things := range [][]string{files, programs, requests} {
		if len(things) > 0 {
			seen = append(seen, []string{"changed ", "ran ", ""}[i]+evidence.Several(things, 2))
		}
	}
	m.Why = cmp.Or(strings.Join(seen, "; "), "no change")
	if slices.ContainsFunc(shown.changes, func(c evidence.Change) bool { return slices.Contains(c.Keys, observe.Stopped) }) {
		m.Why = strings.Replace(m.Why, "changed", "was stopped from changing", 1)
	}
	if !shown.wrote() && slices.ContainsFunc(e.sights, func(s *sight) bool { return s.logged }) {
		m.Why += ", apart from a log or a cache"
	}
	switch {
	case shown.wrote():
		m.Effect, m.Unsure = reports.Write, !shown.plain && !looksLikeWrite(e.Tool)
		if shown.how != "" {
			m.Why += ", with " + shown.how
		}
		if shown.late {
			m.Why += ", " + afterWrites
		}
	case len(shown.cutOff) > 0:
		m.Effect, m.Why = reports.Untested, "what it sent to "+shown.cutOff[0]+" is not HTTP; give --target a service for it"
	case !shown.exercised():
		m.Effect, m.Why = reports.Untested, conf.Shorten(strings.Join(strings.Fields(shown.reply()), " "), 100)
	case len(shown.Unread) > 0:
		m.Effect, m.Why = reports.Untested, "a write may be in "+shown.Unread[0]
	case e.mayWrite():
		m.Effect, m.Why = reports.Untested, "it may write, but was not seen to: "+m.Why
	case e.foundNothing():
		m.Effect, m.Why = reports.Untested, "it found nothing to read: "+evidence.Quote(shown.reply())
	}
	return m
}

// mayWrite reports whether something speaks against a tool being a read, that its calls have not answered.
func (e *explored) mayWrite() bool {
	inferred, _ := tools.Infer(e.Tool.Tool)
	failed := slices.ContainsFunc(e.sights, func(s *sight) bool { return !s.Succeeded() })
	// An API's real answer might have led it on to a write, and what is named like a log may be one.
	open := e.cutShort || slices.ContainsFunc(e.sights, func(s *sight) bool { return len(s.requests) > 0 || s.logged })
	// A switch such as fix may have found nothing to change in the seed.
	return looksLikeWrite(e.Tool) || tools.OffersAWrite(e.Schema().Arguments()) || inferred.Writes() && (failed || open) || e.Class.Effect != reports.Read && (open || !e.sights[0].Succeeded())
}
