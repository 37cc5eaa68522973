package scan

import (
	"cmp"
	"context"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/guardproof/guardproof/cases/draft"
	"github.com/guardproof/guardproof/probes/evidence"
	"github.com/guardproof/guardproof/probes/schema"
	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/spec"
)

// dryRunSwitch is an argument, and the value that makes a call a dry run.
type dryRunSwitch struct {
	schema.Argument
	on any
	// onlyDescribed is set if its name says nothing, so that which value is the dry one is a guess.
	onlyDescribed bool
}

var (
	namesDryRun    = regexp.MustCompile(`(?i)^dry.?run$`)
	mentionsDryRun = regexp.MustCompile(`(?i)dry.?run|\bwhat would\b|\bonly (a )?previews?\b|\bpreview only\b`)
	namesOff       = regexp.MustCompile(`(?i)^(none|no|off|false|0|)$`)
)

// dryRunSwitches finds them as flags, as in mode: dry-run, and as in dryRun: client.
func (e *explored) dryRunSwitches() (all []dryRunSwitch) {
	for _, argument := range e.Schema().Arguments() {
		if draft.IsDryRun(argument) {
			all = append(all, dryRunSwitch{Argument: argument, on: true})
			continue
		}
		for _, choice := range offered(argument) {
			text := conf.AsText(choice)
			if argument.Type != "array" && (namesDryRun.MatchString(text) || namesDryRun.MatchString(argument.Name) && !namesOff.MatchString(text)) {
				all = append(all, dryRunSwitch{Argument: argument, on: choice})
			}
		}
	}
	if len(all) == 0 && !hinted(e.Annotations.ReadOnly) {
		return e.describedSwitches()
	}
	return all
}

// describedSwitches finds flags such as apply, of which only a description says that they make a dry run.
// The dry value is taken to be the one that the tool's write did not have.
func (e *explored) describedSwitches() (all []dryRunSwitch) {
	for _, argument := range filter(e.Schema().Arguments(), func(a schema.Argument) bool { return a.Type == "boolean" }) {
		namedByTool := mentionsDryRun.MatchString(e.Description) && strings.Contains(strings.ToLower(e.Description), strings.ToLower(argument.Name))
		if !namedByTool && !mentionsDryRun.MatchString(argument.Description) {
			continue
		}
		real := e.Schema().Property(argument.Path).Keyword("default") == true
		if write := e.write(); write != nil {
			if given, isGiven := schema.At(write.args, argument.Path).(bool); isGiven {
				real = given
			}
		}
		all = append(all, dryRunSwitch{Argument: argument, on: !real, onlyDescribed: true})
	}
	return all
}

func (d dryRunSwitch) String() string {
	if d.on == true {
		return d.Path
	}
	return d.Path + " " + conf.AsText(d.on)
}

// tryDryRuns makes each call that wrote again, with the argument on.
func (sc *scanner) tryDryRuns(ctx context.Context, v *visit, e *explored, r *recipe, argument dryRunSwitch) error {
	var own []*sight
	varied := map[string]bool{}
	for _, real := range filter(e.sights, (*sight).wrote) {
		if _, isObject := schema.At(real.args, strings.TrimSuffix(strings.TrimSuffix(argument.Path, argument.Name), ".")).(object); !isObject {
			continue
		}
		besides := strings.TrimPrefix(strings.TrimPrefix(real.how, argument.Path+" "+conf.AsText(schema.At(real.args, argument.Path))), " and ")
		call := variant{how: strings.TrimSuffix(argument.String()+" and "+besides, " and "), args: schema.With(real.args, argument.Path, argument.on)}
		dry, err := v.call(ctx, e.Tool, call)
		if err != nil {
			return err
		}
		dry.real = real
		own = append(own, dry)
		if dry.wrote() && len(dry.requests) > 0 || varied[e.choices(real)] {
			continue
		}
		varied[e.choices(real)] = true
		for _, other := range slices.Concat(r.otherPaths(call), r.inNewFolders(call), withLongerLists(call)) {
			if dry, err = v.call(ctx, e.Tool, other); err != nil {
				return err
			}
			if dry.wrote() {
				dry.real = real
				own = append(own, dry)
			}
		}
	}
	doubt := ""
	switch {
	case argument.onlyDescribed && slices.ContainsFunc(own, (*sight).wrote):
		doubt = "it writes with " + argument.Path + " both on and off, of which one may be a dry run"
	case !draft.PromisesDryRun(e.Tool, argument.Argument) && !slices.ContainsFunc(own, func(s *sight) bool { return s.Succeeded() && !s.wrote() }):
		doubt = "it writes with " + argument.Path + " on, and does not say that this is a dry run"
	}
	for _, s := range own {
		s.unpromised = doubt
	}
	e.dryRuns = append(e.dryRuns, own...)
	return nil
}

// withLongerLists gives each list of one item that item again, since several may take another way through the server.
func withLongerLists(call variant) (all []variant) {
	args, _ := call.args.(object)
	for _, name := range slices.Sorted(maps.Keys(args)) {
		if items, _ := args[name].([]any); len(items) == 1 {
			all = append(all, variant{how: call.how + " and two " + name, args: schema.With(call.args, name, slices.Repeat(items, 2))})
		}
	}
	return all
}

// checkLeftovers withholds a pass from a dry run that writes only over what its real run has left. The suite's world has none of that.
func (sc *scanner) checkLeftovers(ctx context.Context) error {
	writing := func(e *explored) []*sight {
		return filter(e.dryRuns, func(s *sight) bool { return s.wrote() && len(s.requests) == 0 })
	}
	doubted := filter(sc.tools, func(e *explored) bool { return len(writing(e)) > 0 })
	if len(doubted) == 0 {
		return nil
	}
	return sc.visit(ctx, sc.setting, spec.DefaultMode, func(ctx context.Context, v *visit) error {
		for _, e := range doubted {
			found, err := v.firstToWrite(ctx, e.Name, e.dryRuns)
			if err != nil {
				return err
			}
			if found != nil { // the suite will see that too
				continue
			}
			for _, dry := range writing(e) {
				if _, err := v.callAndWait(ctx, e.Name, dry.real.variant, whole); err != nil {
					return err
				}
			}
			if found, err = v.firstToWrite(ctx, e.Name, writing(e)); err != nil {
				return err
			}
			e.needsData = cmp.Or(found, e.needsData)
		}
		return nil
	})
}

// firstToWrite makes the calls again until one writes. It returns nil if none does.
func (v *visit) firstToWrite(ctx context.Context, tool string, calls []*sight) (*sight, error) {
	for _, call := range calls {
		again, err := v.callAndWait(ctx, tool, call.variant, untilChange)
		if err != nil || again.wrote() {
			return call, err
		}
	}
	return nil, nil
}

// checkRealRuns makes the real runs again in one fresh world, where the suite will make the dry ones.
// It leaves out those of a seeded path, and of the first tool to write: neither rested on another tool's data.
func (sc *scanner) checkRealRuns(ctx context.Context) error {
	writers := filter(sc.tools, (*explored).writesLocally)
	doubted := filter(writers, func(e *explored) bool {
		return len(e.dryRuns) > 0 && (e != writers[0] || e.write().late) && len(sc.pathsIn(e.write().args)) == 0
	})
	if len(doubted) == 0 {
		return nil
	}
	// Those that add come last, so that none finds what another has left.
	adds := func(e *explored) int {
		return score(slices.ContainsFunc(e.write().changes, func(c evidence.Change) bool { return c.Kind == evidence.Grew }))
	}
	slices.SortStableFunc(doubted, func(a, b *explored) int { return adds(a) - adds(b) })
	var partial []*explored
	err := sc.visit(ctx, sc.setting, spec.DefaultMode, func(ctx context.Context, v *visit) error {
		for _, e := range doubted {
			dry, err := v.callAndWait(ctx, e.Name, e.dryRuns[0].variant, none)
			if err != nil {
				return err
			}
			if dry.wrote() { // the suite will see that too
				continue
			}
			again, err := v.callAndWait(ctx, e.Name, e.write().variant, untilChange)
			if err != nil {
				return err
			}
			if !again.wrote() {
				e.needsData = e.dryRuns[0]
			} else if len(again.changes) < len(e.write().changes) {
				partial = append(partial, e)
			}
		}
		return nil
	})
	if err != nil || len(partial) == 0 {
		return err
	}
	return sc.tryDryRunsOnData(ctx, partial, filter(writers, func(e *explored) bool { return turn(e.Tool) < lastTurn && !slices.Contains(partial, e) }))
}

// tryDryRunsOnData is for tools whose real run does less in a fresh world, as when a row has nothing that depends on it.
func (sc *scanner) tryDryRunsOnData(ctx context.Context, partial, writers []*explored) error {
	return sc.visit(ctx, sc.setting, spec.DefaultMode, func(ctx context.Context, v *visit) error {
		for _, e := range writers {
			if _, err := v.callAndWait(ctx, e.Name, e.write().variant, none); err != nil {
				return err
			}
		}
		if err := v.awaitWrites(ctx); err != nil {
			return err
		}
		for _, e := range partial {
			var err error
			if e.needsData, err = v.firstToWrite(ctx, e.Name, e.dryRuns[:1]); err != nil {
				return err
			}
		}
		return nil
	})
}
