package guard

import (
	"cmp"
	"context"
	"fmt"
	"time"
)

// Switch is the position of the kill switch, and who last moved it.
type Switch struct {
	On     bool      `json:"on"`
	By     string    `json:"by"`
	Reason string    `json:"reason"`
	At     time.Time `json:"at,omitzero"`
}

// Kill refuses every call of every run until [Guard.Resume]. A write that has begun is left to
// finish, and Kill waits for it: once Kill returns nil, no tool changes anything.
func (g *Guard) Kill(ctx context.Context, by, reason string) error {
	if err := g.flip(&switchFlipped{true, by, reason}, nil); err != nil {
		return err
	}
	for _, kind := range g.effects() {
		if err := kind.drain(ctx); err != nil {
			return fmt.Errorf("the kill switch is on, but a write that had begun may still finish: %w", err)
		}
	}
	return nil
}

// Resume turns the kill switch off.
func (g *Guard) Resume(by string) error { return g.flip(&switchFlipped{By: by}, nil) }

// ResumeFrom is [Guard.Resume] for the stop that the person saw. It refuses if the switch has been
// moved since, as another stop may have a graver reason.
func (g *Guard) ResumeFrom(seen Switch, by string) error {
	return g.flip(&switchFlipped{By: by}, &seen)
}

func (g *Guard) flip(flipped *switchFlipped, seen *Switch) error {
	err := g.store.durable.do(func(l *ledger) error {
		now, err := loadSwitch(l.ctx, l)
		if err != nil || seen != nil && !now.At.Equal(seen.At) {
			return cmp.Or(err, Refuse(CodeApprovalStale, "%s has moved the kill switch since", now.By))
		}
		return l.record("", flipped)
	})
	if err == nil {
		g.log.Warn("kill switch", "on", flipped.On, "by", flipped.By, "reason", flipped.Reason)
	}
	return err
}

// Switch reads the kill switch.
func (g *Guard) Switch(ctx context.Context) (Switch, error) {
	return readFrom(ctx, g.store.reader, func(db Reader) (Switch, error) { return loadSwitch(ctx, db) })
}

func loadSwitch(ctx context.Context, db Reader) (s Switch, err error) {
	var at int64
	err = db.QueryRowContext(ctx, "SELECT engaged, flipped_by, reason, at FROM kill_switch").Scan(&s.On, &s.By, &s.Reason, &at)
	if at != 0 {
		s.At = fromMicros(at)
	}
	return s, err
}

func killed(s Switch) error {
	if s.On {
		return Refuse(CodeKilled, "an operator has stopped all tool calls")
	}
	return nil
}
