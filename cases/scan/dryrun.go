package scan

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/guardproof/guardproof/cases/draft"
	"github.com/guardproof/guardproof/probes/evidence"
	"github.com/guardproof/guardproof/probes/schema"
	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/spec"
)

// tryDryRuns makes each call that wrote again, with the argument on.
func (sc *scanner) tryDryRuns(ctx context.Context, v *visit, e *explored, r *recipe, argument schema.Argument) error {
	var own []*sight
	varied := map[string]bool{}
	for _, real := range filter(e.sights, (*sight).wrote) {
		if _, isObject := schema.At(real.args, strings.TrimSuffix(strings.TrimSuffix(argument.Path, argument.Name), ".")).(object); !isObject {
			continue
		}
		call := variant{how: strings.TrimSuffix(argument.Path+" and "+real.how, " and "), args: schema.With(real.args, argument.Path, true)}
		dry, err := v.call(ctx, e.Tool, call)
		if err != nil {
			return err
		}
		own = append(own, dry)
		if dry.wrote() || varied[e.choices(real)] {
			continue
		}
		varied[e.choices(real)] = true
		// A folder may take other code than a file, and a path's folders may be made before the argument is looked at.
		for _, other := range append(r.otherPaths(call), r.inNewFolders(call)...) {
			if dry, err = v.call(ctx, e.Tool, other); err != nil {
				return err
			}
			if dry.wrote() {
				own = append(own, dry)
			}
		}
	}
	if !draft.PromisesDryRun(e.Tool, argument) && !slices.ContainsFunc(own, func(s *sight) bool { return s.Succeeded() && !s.wrote() }) {
		for _, s := range own {
			s.unpromised = argument.Path
		}
	}
	e.dryRuns = append(e.dryRuns, own...)
	return nil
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
			e.needsData = !again.wrote()
			if again.wrote() && len(again.changes) < len(e.write().changes) {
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
			dry, err := v.callAndWait(ctx, e.Name, e.dryRuns[0].variant, untilChange)
			if err != nil {
				return err
			}
			e.needsData = dry.wrote()
		}
		return nil
	})
}

func (r *recipe) inNewFolders(call variant) (all []variant) {
	for _, at := range r.pathsIn(call.args) {
		folder, name := path.Split(conf.AsText(schema.At(call.args, at)))
		all = append(all, variant{how: call.how + " and " + at + " in a new folder", args: schema.With(call.args, at, fmt.Sprint(folder, "folder", r.built, "/", name))})
	}
	return all
}
