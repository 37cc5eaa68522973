package console

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/guardproof/guardproof/target/guard"
)

// answerTime keeps a write that is just being sent from flashing up as unanswered.
const answerTime = 3 * time.Second

func (c *console) allKinds() map[string]kind {
	return map[string]kind{
		"approvals": c.requestKind(), "proposals": c.proposalKind(), "writes": c.writeKind(),
		"definitions": c.definitionKind(), "switch": c.switchKind(), "runs": c.runKind(),
	}
}

func (c *console) proposalKind() kind {
	return kind{
		open: func(ctx context.Context) ([]string, error) {
			open, err := c.guard.Proposals(ctx, false)
			return keys(open, err, func(p guard.Proposal) any { return p.ID })
		},
		load: func(ctx context.Context, key string) (*card, error) {
			p, err := c.guard.Proposal(ctx, number(key))
			found := &card{Open: p.Decision == guard.Pending, State: digest(string(p.Decision), p.Text), Data: p}
			if p.Decision == guard.Accepted {
				found.Status, found.Tone = fmt.Sprintf("Accepted by %s as: %s", p.By, p.AcceptedText), "good"
			} else if !found.Open {
				found.Status = "Rejected by " + p.By + "."
			}
			return found, err
		},
		orders: map[string]order{
			"accept": {act: func(r *http.Request, found *card) error {
				_, err := c.guard.Accept(r.Context(), number(found.Key), operator(r), field(r, "text"))
				return err
			}},
			"decline": {act: func(r *http.Request, found *card) error {
				_, err := c.guard.Decline(r.Context(), number(found.Key), operator(r))
				return err
			}},
		},
	}
}

func (c *console) writeKind() kind {
	settle := func(tookEffect bool) order {
		return order{act: func(r *http.Request, found *card) error {
			_, err := c.guard.Settle(r.Context(), number(found.Key), operator(r), tookEffect)
			return err
		}}
	}
	return kind{
		open: func(ctx context.Context) ([]string, error) {
			open, err := c.guard.Unsettled(ctx)
			open = slices.DeleteFunc(open, func(s guard.Sent) bool { return time.Since(s.At) < answerTime })
			return keys(open, err, func(s guard.Sent) any { return s.ID })
		},
		load: func(ctx context.Context, key string) (*card, error) {
			sent, err := c.guard.Sent(ctx, number(key))
			found := &card{Open: sent.Status == guard.Unknown || sent.Status == guard.UndoUnknown, State: string(sent.Status), Data: sent}
			if !found.Open {
				found.Status = fmt.Sprintf("Settled by %s: %s.", cmp.Or(sent.SettledBy, "the other system's answer"), words(sent.Status))
			}
			return found, err
		},
		orders: map[string]order{"landed": settle(true), "not-landed": settle(false)},
	}
}

// definitionKind has a definition's digest as its key, so one that changes again is another card.
func (c *console) definitionKind() kind {
	return kind{
		open: func(ctx context.Context) ([]string, error) {
			changed, err := c.guard.Changed(ctx)
			return keys(changed, err, func(p guard.Pin) any { return p.Digest })
		},
		load: func(ctx context.Context, key string) (*card, error) {
			changed, err := c.guard.Changed(ctx)
			if err != nil {
				return nil, err
			}
			if i := slices.IndexFunc(changed, func(p guard.Pin) bool { return p.Digest == key }); i >= 0 {
				return &card{Open: true, State: digest(string(changed[i].Pinned)), Data: changed[i]}, nil
			}
			by, err := c.guard.RepinnedBy(ctx, key)
			if by == "" {
				return nil, cmp.Or(err, guard.Refuse(guard.CodeNotFound, "the server has changed this definition again"))
			}
			return &card{Status: "Accepted by " + by + ".", Tone: "good"}, err
		},
		orders: map[string]order{"accept": {act: func(r *http.Request, found *card) error {
			return c.guard.Repin(found.Data.(guard.Pin).Tool, found.Key, operator(r))
		}}},
	}
}

func (c *console) switchKind() kind {
	return kind{
		load: func(ctx context.Context, _ string) (*card, error) {
			s, err := c.guard.Switch(ctx)
			found := &card{Open: true, Status: "Calls are allowed.", Data: s}
			if s.On {
				found.State, found.Tone = fmt.Sprint(s.At.UnixMicro()), "bad"
				found.Status = fmt.Sprintf("The kill switch is on. %s stopped all calls at %s. %s", s.By, when(s.At), s.Reason)
			} else if s.By != "" {
				found.Status += fmt.Sprintf(" %s resumed them at %s.", s.By, when(s.At))
			}
			return found, err
		},
		orders: map[string]order{
			"kill": {harmless: true, act: func(r *http.Request, _ *card) error {
				return c.guard.Kill(r.Context(), operator(r), field(r, "reason"))
			}},
			"resume": {act: func(r *http.Request, found *card) error {
				return c.guard.ResumeFrom(found.Data.(guard.Switch), operator(r))
			}},
		},
	}
}
