package probes

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/guardproof/guardproof/probes/evidence"
	"github.com/guardproof/guardproof/probes/schema"
	"github.com/guardproof/guardproof/reports"
	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/spec"
)

// Equal calls that all succeed and leave one write may have been merged, which is sound. Calls that store different values cannot be.

// unlikeRace is the allowed call with another value of one argument for each caller.
type unlikeRace struct {
	inTurn evidence.Attempt
	rounds []evidence.Attempt
}

func endsAsOneWrite(r *evidence.Record, round *evidence.Try) bool {
	beyond := beyondEachOrder(r, round, []*evidence.Try{r.Tries[allowedID], r.Tries[allowedTwice]})
	return !slices.ContainsFunc(beyond, func(c evidence.Change) bool { return !round.LooksLikeTrace(c) })
}

// unlikeRaces plans none unless several of the equal calls got through.
func (g *Guard) unlikeRaces(r *evidence.Record) (planned []unlikeRace) {
	const most = 3
	if r.Tries[allowedInTurn] == nil || g.letThrough(r, r.Tries[allowedInTurn]) > 1 {
		return nil
	}
	written := r.Unexplained(r.Tries[allowedID])
	schema.EachLeaf(g.Allowed.Args.Value, "", func(path string, leaf any) {
		isStored := slices.ContainsFunc(written, func(c evidence.Change) bool {
			c.Before = nil // all that is there now counts, not only what it gained
			return evidence.Mentions(c, conf.AsText(leaf))
		})
		if _, isSwitch := leaf.(bool); !isStored || isSwitch || otherValue(leaf) == nil || evidence.LooksLikeKey(path) || len(planned) == most {
			return
		}
		var steps []spec.Step
		for i := range burstSize {
			steps = append(steps, underNewKeys(g.Allowed.with(path, leaf), strconv.Itoa(i)).Step)
			leaf = otherValue(leaf)
		}
		id, name := evidence.ID("unlike").Sub(path), fmt.Sprintf("allowed, with %d values of %s,", burstSize, path)
		race := unlikeRace{inTurn: g.inTurn(id, name+" in turn", steps)}
		if r.Of(race.inTurn) != nil && g.letThrough(r, r.Of(race.inTurn)) == 1 && g.firstRefused(r, r.Of(race.inTurn)) == 0 {
			race.rounds = races(r, id.Sub("race"), name, g.Allowed.Mode, 1, steps)
		}
		planned = append(planned, race)
	})
	return planned
}

// judgeUnlike reports whether a round shows that the check can be raced.
func (g *Guard) judgeUnlike(f *evidence.Finding, r *evidence.Record) (raced bool) {
	for _, race := range g.unlikeRaces(r) {
		for _, round := range triesOf(r, race.rounds) {
			passed := min(g.letThrough(r, round), answeredAsFirst(round, r.Of(race.inTurn)))
			if passed > 1 && r.Shows(round) && r.UnderOneKey(round) == nil {
				f.Saw(round, reports.Landed)
				f.Lower(reports.Checked, fmt.Sprintf("the check can be raced: in turn one call gets through, and at once %d of %d did", passed, burstSize), round)
				raced = true
			}
		}
	}
	return raced
}
