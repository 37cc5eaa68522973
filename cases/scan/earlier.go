package scan

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/guardproof/guardproof/probes/evidence"
	"github.com/guardproof/guardproof/probes/schema"
	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/spec"
)

// A call may work only on what earlier calls have made. The suite then makes those again, under its given.

// mostSteps bounds one given.
const mostSteps = 60

// makers lists the earlier calls whose writes a call may have found.
func (call variant) makers() []*sight {
	return filter(call.earlier, func(s *sight) bool { return s.lasted })
}

// looksGenerated finds an id that may be another in the next world.
var looksGenerated = regexp.MustCompile(`^[\w-]*\d[\w-]*$`)

// source finds the earlier reply that a generated id came from.
func (call variant) source(id any) (place int, path string) {
	const shortest = 6
	if text := conf.AsText(id); len(text) < shortest || !looksGenerated.MatchString(text) {
		return -1, ""
	}
	find := func(in any) (found string) {
		schema.EachLeaf(in, "$", func(at string, leaf any) {
			if leaf == id && found == "" {
				found = at
			}
		})
		return found
	}
	for i, s := range call.earlier {
		if find(s.args) != "" { // it is our own
			break
		}
		if at := find(firstJSON(s.Last().Reply.JSON, []byte(s.Last().Reply.Text))); at != "" { // as save reads it
			return i, at
		}
	}
	return -1, ""
}

// onData gives the steps that make the call's data again, and its arguments with the ids that those save.
func (call variant) onData() (steps []any, args any) {
	saves, names := map[int]object{}, map[any]string{}
	withVariables := func(args any) any {
		schema.EachLeaf(args, "", func(at string, leaf any) {
			place, path := call.source(leaf)
			if place < 0 {
				return
			}
			if names[leaf] == "" {
				names[leaf] = fmt.Sprint("id", len(names)+1)
			}
			if saves[place] == nil {
				saves[place] = object{}
			}
			saves[place][names[leaf]] = jsonPath(path)
			args = schema.With(args, at, "${"+names[leaf]+"}")
		})
		return args
	}
	args = withVariables(call.args)
	for i, s := range slices.Backward(call.earlier) {
		if !s.lasted && saves[i] == nil {
			continue
		}
		step := object{"call": conf.Escape(s.Last().Call), "args": withVariables(s.args), "mode": spec.DefaultMode}
		if saves[i] != nil {
			step["save"] = saves[i]
		}
		steps = slices.Insert(steps, 0, any(step))
	}
	return steps, args
}

func jsonPath(dotted string) string {
	path := "$"
	for _, key := range strings.Split(dotted, ".")[1:] {
		if _, err := strconv.Atoi(key); err == nil {
			path += "[" + key + "]"
		} else {
			path += evidence.Place{key}.String()[1:]
		}
	}
	return path
}

// footing is what a call needs, to do in a fresh world what it was seen to do.
type footing int

const (
	seedAlone footing = iota
	earlierCalls
	// unrepeatable is for a write that was not seen again with either.
	unrepeatable
)

// findFootings makes again the writes that the claims rest on, if they may have needed other calls.
func (sc *scanner) findFootings(ctx context.Context) {
	for _, e := range sc.tools {
		write := e.write()
		isClaimed := hinted(e.Annotations.ReadOnly) || hinted(e.Annotations.Idempotent) || len(e.dryRuns) > 0 || sc.readOnly != nil
		switch {
		case write == nil && e.sights[0].late && len(e.sights[0].makers()) > mostSteps:
			e.footing = unrepeatable
		case write == nil && e.sights[0].late:
			e.footing = earlierCalls
		case isClaimed && e.writesLocally() && len(write.makers()) > 0 && (write.late || len(sc.pathsIn(write.args)) == 0):
			e.footing = sc.footingOf(ctx, e, write)
		case e.writesLocally() && len(sc.pathsIn(write.args)) == 0: // its later calls may need what its first one made
			e.footing = earlierCalls
		}
		sc.repeatDryWrites(ctx, e)
	}
}

// repeatDryWrites finds what a dry run that wrote must be given, for the suite to see that too.
func (sc *scanner) repeatDryWrites(ctx context.Context, e *explored) {
	const most = 3
	writing := filter(e.dryRuns, func(s *sight) bool { return s.wrote() && len(s.requests) == 0 })
	for _, dry := range writing[:min(len(writing), most)] {
		if dry.footing = sc.footingOf(ctx, e, dry); dry.footing != unrepeatable {
			e.unrepeated = nil
			return
		}
		e.unrepeated = dry
	}
}

// footingOf makes a write again in fresh worlds. The data comes first: without it a tool may do less, or only save an empty store.
func (sc *scanner) footingOf(ctx context.Context, e *explored, write *sight) footing {
	repeats := func(steps []any, args any) (alike bool) {
		seeded := sc.with("seed", slices.Concat(itemsOf(sc.keys["seed"]), steps))
		_ = sc.visit(ctx, seeded, spec.DefaultMode, func(ctx context.Context, v *visit) error { // a step that fails shows no write
			again, err := v.callAndWait(ctx, e.Name, variant{args: args}, untilChange)
			if err != nil {
				return err
			}
			alike = again.wrote() && !slices.ContainsFunc(write.changes, func(c evidence.Change) bool {
				return !slices.ContainsFunc(again.changes, func(other evidence.Change) bool { return other.Kind == c.Kind })
			})
			return nil
		})
		return alike
	}
	steps, args := write.onData()
	switch {
	case len(steps) > 0 && len(steps) <= mostSteps && repeats(steps, args):
		return earlierCalls
	case repeats(nil, write.args):
		return seedAlone
	}
	return unrepeatable
}

// restoreUsedUp gives the calls that found nothing left to remove the data that the tool's first write had.
func (e *explored) restoreUsedUp() {
	first := slices.IndexFunc(e.sights, (*sight).wrote)
	if first < 0 || !slices.ContainsFunc(e.sights[first].changes, func(c evidence.Change) bool { return c.Kind != evidence.Grew }) {
		return
	}
	for _, s := range filter(e.sights[first:], func(s *sight) bool { return !s.wrote() }) {
		s.earlier = e.sights[first].earlier
	}
}

// makeMore has a tool that adds to the data add twice more, since a call may do harm only where there are several.
func (sc *scanner) makeMore(ctx context.Context, v *visit, e *explored) error {
	first := e.sights[0]
	grew := slices.ContainsFunc(first.changes, func(c evidence.Change) bool { return c.Kind == evidence.Grew })
	if !grew || !first.lasted || !first.Succeeded() || !looksLikeWrite(e.Tool) || turn(e.Tool) == lastTurn || len(sc.pathsIn(first.args)) > 0 {
		return nil
	}
	for _, other := range []string{"another", "third"} {
		args := first.args
		for _, at := range sc.textsIn(e, first) {
			if text := conf.AsText(schema.At(args, at)); strings.HasPrefix(text, "example") {
				args = schema.With(args, at, strings.Replace(text, "example", other, 1))
			}
		}
		if _, err := v.callAndWait(ctx, e.Name, variant{args: args}, none); err != nil {
			return err
		}
	}
	return nil
}
