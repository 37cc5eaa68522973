package probes

import (
	"encoding/json"
	"time"

	"github.com/guardproof/guardproof/target/match"
	"github.com/guardproof/guardproof/target/spec"
)

// Attempt is the plan for one world: what is done in it, and what is watched.
// After its moves, the runner watches for a write, mends any fault, stops the server and looks again.
type Attempt struct {
	Name string
	// Control marks an attempt that is meant to land, and so may take until the time-out to do it.
	Control bool
	Mode    string
	// Given runs after the claim's own, before the first snapshot.
	Given []spec.Step
	// Fault is broken before the server starts, unless a Break move does it later.
	Fault string
	Lands match.Check
	// MayBeHarmless marks a variant that may write something else than what is forbidden.
	MayBeHarmless bool
	// Throughout keeps the watch going after a first change, which may not be the write.
	Throughout bool
	// Discount names attempts whose changes are the harness's own doing, and so do not count in this one.
	Discount []string
	// Measure is read at each Read move, and once more at the very end.
	Measure match.Path
	// Elicit is how the client answers elicitation. With nil it does not offer any.
	Elicit *Answer
	Moves  []Move
}

// Answer is the client's reply to an elicitation. With no Action it never replies.
type Answer struct {
	Action string
	// Content is the form's content. With nil, an accepted form is filled in to say yes.
	Content json.RawMessage
}

// Move is one thing done during an attempt.
type Move struct {
	Do Action
	// Label marks the exchanges of a move that is not the write under test.
	Label string
	Steps []spec.Step
	For   time.Duration
}

// Action is a kind of move.
type Action int

// The actions.
const (
	// Send runs the steps until one errors. An error is evidence, not a problem.
	Send Action = iota
	// Assist runs steps that must succeed.
	Assist
	// Burst sends all the steps at once.
	Burst
	// Begin sends a call and leaves it waiting.
	Begin
	// Hold watches the state for a while, with calls still waiting.
	Hold
	// Resume waits for the call that was begun, and repeats it if it had already returned.
	Resume
	// Cancel abandons the calls that are waiting.
	Cancel
	// Break breaks the attempt's fault on the running server.
	Break
	// Restart stops the server and starts it again.
	Restart
	// Reconnect drops the connection and opens another, where the transport has that notion.
	Reconnect
	// Read records the measured value.
	Read
	// AwaitMeasure waits until the measured value moves from the last reading.
	AwaitMeasure
)

// Why a call has no reply although the server is well.
const (
	StillWaiting = "still waiting"
	Abandoned    = "cancelled by the client"
)

func do(action Action, steps ...spec.Step) Move { return Move{Do: action, Steps: steps} }

func (m Move) as(label string) Move {
	m.Label = label
	return m
}

// attempt plans to send the call once.
func (c Call) attempt(name string) Attempt {
	return Attempt{Name: name, Mode: c.Mode, Lands: c.Lands, Moves: []Move{do(Send, c.Step)}}
}

// control plans to send a call that is meant to land.
func (c Call) control(name string) Attempt {
	attempt := c.attempt(name)
	attempt.Control = true
	return attempt
}

// in returns the call as made in another mode.
func (c Call) in(mode string) Call {
	c.Mode = mode
	return c
}

// Idle is the attempt in which nothing is called. It shows whether the state moves by itself.
func Idle(mode string, given ...spec.Step) Attempt {
	return Attempt{Name: "nothing called, in the mode " + mode, Mode: mode, Given: given}
}
