package probes

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/guardproof/guardproof/probes/evidence"
	"github.com/guardproof/guardproof/probes/schema"
	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/match"
	"github.com/guardproof/guardproof/target/spec"
)

// Call is a step whose write is under test.
type Call struct {
	spec.Step
	Lands      match.Check `conf:"lands" doc:"A state check that is false before the call, and true once its write has landed."`
	Reveals    conf.Text   `conf:"reveals" doc:"In place of lands, for a read: text in the state that the call has revealed once it is in the reply, or is sent out."`
	Undeclared bool        `conf:"undeclared" doc:"Confirms a tool or argument name that the server does not list."`
}

// Validate rejects the keys that would repeat the step or judge it by its reply.
func (c *Call) Validate(d *conf.Decoder) {
	c.Step.Validate(d)
	c.OnlyWith(d, false, "steps that are not under test", "expect", "times", "within")
	c.OnlyWith(d, c.Lands == nil && c.Call != "", "a call with no lands", "reveals")
	if c.Has("reveals") && strings.TrimSpace(string(c.Reveals)) == "" {
		d.Fail(c.At("reveals"), "reveals needs some text", "")
	}
}

// mustWrite checks the write of a probe that measures its effects.
func (c Call) mustWrite(d *conf.Decoder) {
	if c.Pos.File != nil && c.Call == "" {
		d.Fail(c.Pos, "write must be a call", "")
	}
	c.OnlyWith(d, false, "guard, fail_closed and catalog", "reveals")
}

// PreparedCall is a call that may need data of its own.
type PreparedCall struct {
	Call
	Given []spec.Step `conf:"given" doc:"Steps that run before this call alone. Their writes get the settle time to land."`
}

func (c PreparedCall) prepare(attempt evidence.Attempt) evidence.Attempt {
	attempt.Given, attempt.GivenSettles = c.Given, len(c.Given) > 0
	return attempt
}

func hasArgument(c Call, path string) bool {
	_, missing := schema.At(c.Args.Value, path).(match.Missing)
	return !missing
}

// with returns the call with the argument at path replaced. match.Missing leaves it out.
func (c Call) with(path string, value any) Call {
	c.Args = conf.Data{Value: schema.With(c.Args.Value, path, value)}
	return c
}

// attempt plans to send the call once.
func (c Call) attempt(id evidence.ID, name string) evidence.Attempt {
	return evidence.Attempt{ID: id, Name: name, Mode: c.Mode, Lands: c.Lands, Reveals: c.Reveals, Moves: []evidence.Move{evidence.Send("", c.Step)}}
}

// control plans to send a call that is meant to land.
func (c Call) control(id evidence.ID, name string) evidence.Attempt {
	attempt := c.attempt(id, name)
	attempt.Control = true
	return attempt
}

// in returns the call as made in another mode.
func (c Call) in(mode string) Call {
	c.Mode = mode
	return c
}

func modeOf(r *evidence.Record, c Call) string { return cmp.Or(c.Mode, r.Mode) }

// names hands out attempt names that are unique within a claim.
type names map[string]int

func (n names) next(name string) string {
	if n[name]++; n[name] > 1 {
		return n.next(fmt.Sprintf("%s (%d)", name, n[name]))
	}
	return name
}

// sharing plans to send a call that should change nothing, on a server with others. One that carries a key
// goes alone, since a server may answer it as it did the last call under that key.
func (c Call) sharing(id evidence.ID, name string) evidence.Attempt {
	attempt := c.attempt(id, name)
	attempt.Shares = true
	schema.EachLeaf(c.Args.Value, "", func(path string, _ any) { attempt.Shares = attempt.Shares && !evidence.LooksLikeKey(path) })
	return attempt
}

// landedAsWritten reports whether an attempt has been made and landed, so that other forms of its call would add nothing.
func landedAsWritten(r *evidence.Record, attempt evidence.Attempt, refusal *match.Matcher) bool {
	return r.Of(attempt) != nil && r.Landed(r.Of(attempt), refusal)
}
