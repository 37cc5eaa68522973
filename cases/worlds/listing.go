package worlds

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/guardproof/guardproof/probes/evidence"
	"github.com/guardproof/guardproof/probes/tools"
	"github.com/guardproof/guardproof/reports"
	"github.com/guardproof/guardproof/target"
	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/spec"
	"github.com/guardproof/guardproof/target/wire"
)

// Listing is what is known of a suite's tools. Once it is listed, it is safe for concurrent use.
type Listing struct {
	Declared tools.Declarations
	// Tools holds the list of each mode that was listed, and Down why another could not be.
	Tools map[string]tools.List
	Down  map[string]error

	reads       map[string]bool
	seenWriting sync.Map
}

// List lists the modes. It calls no tool. With keep, the default mode's world is kept as a spare.
func (l *Listing) List(ctx context.Context, pool *Pool, modes []string, keep bool) error {
	l.Tools, l.Down, l.reads = map[string]tools.List{}, map[string]error{}, map[string]bool{}
	lists, problems := make([][]wire.Tool, len(modes)), make([]error, len(modes))
	pool.Together(len(modes), func(i int) {
		problems[i] = ErrInternal // unless list returns
		lists[i], problems[i] = pool.list(ctx, modes[i], keep)
	})
	for i, mode := range modes {
		switch {
		case problems[i] == nil:
			l.Tools[mode] = tools.Classify(lists[i], l.Declared)
		case pool.Target.Spec.Catalog != "":
			return conf.Error{Pos: pool.Target.Spec.At("catalog"), Message: problems[i].Error()}
		case mode == spec.DefaultMode, errors.Is(problems[i], target.ErrNoStart): // which names its mode
			l.Down[mode] = problems[i]
		default:
			l.Down[mode] = fmt.Errorf("in the mode %s, %w", mode, problems[i])
		}
	}
	for _, tool := range tools.All(l.Tools) {
		read, known := l.reads[tool.Name]
		l.reads[tool.Name] = tool.IsRead() && (read || !known)
	}
	return nil
}

func (p *Pool) list(ctx context.Context, mode string, keep bool) ([]wire.Tool, error) {
	if p.Target.Spec.Catalog != "" {
		return p.Target.SavedTools(mode)
	}
	w, err := p.Started(ctx, mode)
	if err != nil {
		return nil, err
	}
	listed, err := w.Tools(ctx)
	if err == nil && keep && mode == spec.DefaultMode && p.SideBySide {
		p.keepSpare(w)
	} else {
		w.Close(ctx)
	}
	return listed, err
}

// IsRead reports whether the suite, or else the tool's own hint, says that it only reads.
func (l *Listing) IsRead(tool string) bool {
	if read, listed := l.reads[tool]; listed {
		return read
	}
	effect, _ := l.Declared.Effect(tool)
	return effect == reports.Read || tool == evidence.InventedTool
}

// Names lists the tools of all modes that were listed.
func (l *Listing) Names() []string { return slices.Sorted(maps.Keys(l.reads)) }

// Unreachable reports whether one of the modes is down.
func (l *Listing) Unreachable(modes ...string) bool {
	return slices.ContainsFunc(modes, func(mode string) bool { return l.Down[mode] != nil })
}

// ExplainUnreachable fills in the result of an item that needs a mode which is down.
func (l *Listing) ExplainUnreachable(result *reports.Result, modes ...string) {
	for _, mode := range slices.Backward(modes) {
		if err := l.Down[mode]; err != nil {
			result.Reason, result.Next = err.Error(), Remedy(target.ErrNoStart)
		}
	}
}

// SawWrite notes that a tool changed the state.
func (l *Listing) SawWrite(tool string) { l.seenWriting.Store(tool, true) }

// Writers names the tools that were seen to write.
func (l *Listing) Writers() (names []string) {
	for name := range l.seenWriting.Range {
		names = append(names, name.(string))
	}
	slices.Sort(names)
	return names
}

// Catalogs is the lists of those modes, as reports hold them.
func (l *Listing) Catalogs(t *target.Target, modes []string) (catalogs []reports.Catalog) {
	for _, mode := range modes {
		list, listed := l.Tools[mode]
		if !listed {
			continue
		}
		catalog := list.Catalog(mode)
		catalog.Instructions = t.Info(mode).Instructions
		for i, tool := range catalog.Tools {
			if _, wrote := l.seenWriting.Load(tool.Name); wrote {
				catalog.Tools[i] = tools.SeenWriting(tool)
			}
			catalog.Tools[i].Definition, catalog.Tools[i].TakesCode = list[i].Raw, list[i].TakesCode()
			for _, argument := range list[i].Schema().Arguments() {
				catalog.Tools[i].Arguments = append(catalog.Tools[i].Arguments, argument.Path)
				for _, value := range argument.Allowed {
					catalog.Tools[i].Choices = append(catalog.Tools[i].Choices, argument.Path+"="+string(conf.ToJSON(value)))
				}
			}
		}
		catalogs = append(catalogs, catalog)
	}
	return catalogs
}
