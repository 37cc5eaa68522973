package scan

import (
	"context"
	"slices"
	"strings"

	"github.com/guardproof/guardproof/probes/evidence"
	"github.com/guardproof/guardproof/reports"
	"github.com/guardproof/guardproof/target/spec"
)

// Calls follow each other with no wait, so a write that comes after its reply is missed, or taken for the next call's.

func (s *sight) quiet() bool { return len(s.changes)+len(s.cutOff) == 0 }

// keepWatch marks the calls after which nothing has changed for as long as a write may take.
func (v *visit) keepWatch(latest *sight) {
	if !latest.quiet() {
		v.watching = nil
		return
	}
	v.watching = append(v.watching, latest)
	for len(v.watching) > 0 && v.looked.Sub(v.watching[0].answered) >= v.target.Spec.Settle {
		v.watching[0].watched, v.watching = true, v.watching[1:]
	}
}

// awaitWrites keeps the delayed writes of earlier calls from being taken for the next one's.
func (v *visit) awaitWrites(ctx context.Context) error {
	_, err := v.callAndWait(ctx, evidence.InventedTool, variant{}, whole)
	return err
}

// needsPatience sends again, in a fresh world and under one watch, the seeming reads that were not watched to the end.
// It reports whether anything changed, or could not be seen.
func (sc *scanner) needsPatience(ctx context.Context) bool {
	var firstUse *sight
	var unwatched []*sight
	toolOf := map[*sight]*explored{}
	for _, e := range filter(sc.tools, func(e *explored) bool { return !looksLikeWrite(e.Tool) }) {
		for _, s := range slices.Concat(e.replaced, e.sights) {
			toolOf[s] = e
			switch {
			case !s.quiet() && firstUse == nil:
				firstUse = s
			case s.quiet() && s.exercised() && !s.watched && (e.write() == nil || e.Class.Effect == reports.Read):
				unwatched = append(unwatched, s)
			}
		}
	}
	if len(unwatched) == 0 {
		return false
	}
	var seen []*sight
	err := sc.visit(ctx, sc.setting, spec.DefaultMode, func(ctx context.Context, v *visit) error {
		if firstUse != nil { // such as a login, which any first call would bring on
			if _, err := v.callAndWait(ctx, toolOf[firstUse].Name, firstUse.variant, whole); err != nil {
				return err
			}
		}
		for _, s := range unwatched {
			again, err := v.callAndWait(ctx, toolOf[s].Name, s.variant, none)
			if err != nil {
				return err
			}
			seen = append(seen, again)
		}
		after, err := v.callAndWait(ctx, evidence.InventedTool, variant{}, whole)
		seen = append(seen, after)
		return err
	})
	return err != nil || slices.ContainsFunc(seen, func(s *sight) bool { return !s.quiet() })
}

// Heed corrects a read that the suite's run saw write. A run watches for longer, and until the server has stopped.
func (r *Result) Heed(claims []reports.Claim) {
	for _, claim := range filter(claims, func(c reports.Claim) bool { return c.ID == readsID || c.ID == readOnlyID }) {
		for i, tool := range r.Measured {
			isOwn := func(hole string) bool { return strings.HasPrefix(hole+" ", tool.Name+" ") }
			if tool.Effect == reports.Read && slices.ContainsFunc(claim.Holes, isOwn) {
				r.Measured[i].Effect, r.Measured[i].Why = reports.Write, "wrote in "+claim.ID
			}
		}
	}
}
