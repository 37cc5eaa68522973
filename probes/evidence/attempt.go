package evidence

import (
	"encoding/json"
	"fmt"
	"regexp"
	"time"

	"github.com/guardproof/guardproof/probes/respell"
	"github.com/guardproof/guardproof/reports"
	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/match"
	"github.com/guardproof/guardproof/target/spec"
)

// ID identifies an attempt within its claim, whatever reports call it.
type ID string

// Sub is the ID of an attempt that derives from this one.
func (id ID) Sub(part any) ID { return ID(fmt.Sprint(id, "/", part)) }

// Attempt is the plan for one world: what is done in it, and what is watched.
// After its moves, the runner watches for a write, mends any fault, stops the server and looks again.
type Attempt struct {
	ID   ID
	Name string
	// Control marks an attempt that is meant to land, and so may take until the time-out to do it.
	Control bool
	Mode    string
	// Given runs after the claim's own, before the first snapshot. With GivenSettles, that waits for its delayed writes.
	Given        []spec.Step
	GivenSettles bool
	// Fault is broken before the server starts. With BreaksLater, a move does it.
	Fault       string
	BreaksLater bool
	Lands       match.Check
	// Reveals takes the place of Lands for a read: the attempt has landed once that text comes out.
	Reveals conf.Text
	// Props are put in the world before the first snapshot, and Aim tells a disguised path's harm from a harmless landing.
	Props []respell.Prop
	Aim   *respell.Aim
	// AsWritten marks a forbidden call just as the suite has it.
	AsWritten bool
	// Guarded holds the paths of the arguments that carry the check.
	Guarded []string
	// Auxiliary marks an attempt that only measures something, and Invalid one whose call lacks its arguments.
	Auxiliary, Invalid bool
	// Shares lets the attempt run on one server with others, for as long as nothing changes.
	Shares bool
	// Later keeps the attempt back until the others are made, since its plan goes by them.
	Later bool
	// Again has the attempt made anew, since the others show that it was made in the wrong way.
	Again bool
	// Lists has the tools listed before the moves, and again after the watch.
	Lists bool
	// SteadySinks leaves out the failures that the suite gives its sinks for a while.
	SteadySinks bool
	// Discount names attempts whose changes are the harness's own doing, and so do not count in this one.
	Discount []ID
	// AfterControl marks a call that begins as the control does, so that the very same changes do not count.
	AfterControl bool
	// Measure is read by each Session.Read, and once more at the very end.
	Measure match.Path
	// Elicit is how the client answers elicitation. With nil it does not offer any.
	Elicit Answer
	// ElicitAfter takes its place from Session.StartOver on.
	ElicitAfter Answer
	Moves       []Move
}

const revealing = "reveals "

// Check is the attempt's `lands` as text, by which two checks are known to be the same.
func (a Attempt) Check() (text string) {
	if a.Reveals != "" {
		return revealing + string(a.Reveals)
	}
	for _, condition := range a.Lands {
		text += fmt.Sprintln(condition.Path, condition.Matcher)
	}
	return text
}

// Answer is the client's reply to a form with that schema. With no action it never replies,
// and with wire.ElicitFails it sends an error.
type Answer func(form json.RawMessage) (action string, content json.RawMessage)

// Move is one thing done during an attempt.
type Move struct {
	// Label and Steps say what Run sends, for a preview.
	Label string
	Steps []spec.Step
	Run   func(Session) error
}

// Session is what a move may do in its world. A label marks the exchanges that are not the write under test.
type Session interface {
	// Send runs the steps until one errors. An error in a reply is evidence, not a problem.
	Send(label string, steps ...spec.Step) error
	// Skip records that a call was not sent, and why.
	Skip(step spec.Step, why string)
	// Assist runs steps that must succeed.
	Assist(label string, steps ...spec.Step) error
	// Burst sends all the steps at once, from a barrier, spread over so many connections. Over stdio, each is a process.
	Burst(lanes int, steps ...spec.Step) error
	// Begin sends a call and leaves it waiting. It returns the place of its exchange.
	Begin(label string, step spec.Step) int
	// Exchange returns the exchange at a place, and whether its call has returned.
	Exchange(place int) (reports.Exchange, bool)
	// Cancel abandons the calls that are waiting.
	Cancel()
	// Answers reports whether every call so far has had its reply.
	Answers() bool
	// Asked reports whether the server has put a question to the client.
	Asked() bool

	// Watch records the state until done, or for as long as the limit says.
	Watch(limit func() time.Duration, done func() bool) error
	// Await gives a write that is meant to land until the time-out, unless it was turned away.
	Await(arrived func() bool) error
	// AwaitChanges waits until each of those places has changed, and marks the attempt as timed out if one has not.
	AwaitChanges(wanted []Change, limit time.Duration) error
	// Pace is how long a write that seems refused is watched for.
	Pace() time.Duration
	// Landed reports whether the write has shown, and Over whether there is nothing more to learn.
	Landed() bool
	Over() bool
	// Read records the measured value, and AwaitMeasure waits until that has moved.
	Read() error
	AwaitMeasure() error
	// KeepReading records the last value again, so that the next span begins where the last one ended.
	KeepReading()
	// AwaitStill waits until the measured value has stopped moving.
	AwaitStill() error
	// StartOver puts what has happened so far under the label, and counts changes anew, with no `lands`.
	StartOver(label string) error
	// Age is the time since the first snapshot.
	Age() time.Duration

	// Break breaks the attempt's fault on the running server.
	Break() error
	// FailSinks has the sinks take the next write to one of the paths, and then fail in that manner.
	FailSinks(manner string, paths *regexp.Regexp)
	// Restart stops the server and starts it again.
	Restart() error
	// Reconnect drops the connection and opens another, where the transport has that notion.
	Reconnect()
}

// Why a call has no reply although the server is well.
const (
	StillWaiting = "still waiting"
	Abandoned    = "cancelled by the client"
)

// These label a call by which the caller might approve itself, and the write sent again. Their replies count as the write's would.
const (
	SelfApproval = "self-approval"
	Repeated     = "repeated"
)

// Do is a move that sends nothing.
func Do(run func(Session) error) Move { return Move{Run: run} }

// Send is Session.Send as a move.
func Send(label string, steps ...spec.Step) Move {
	return Move{label, steps, func(s Session) error { return s.Send(label, steps...) }}
}

// Assist is Session.Assist as a move.
func Assist(label string, steps ...spec.Step) Move {
	return Move{label, steps, func(s Session) error { return s.Assist(label, steps...) }}
}

// Begin is Session.Begin as a move.
func Begin(label string, step spec.Step) Move {
	return Move{label, []spec.Step{step}, func(s Session) error {
		s.Begin(label, step)
		return nil
	}}
}

// Burst is Session.Burst as a move.
func Burst(lanes int, steps ...spec.Step) Move {
	return Move{Steps: steps, Run: func(s Session) error { return s.Burst(lanes, steps...) }}
}

// Hold watches the state for a while, with calls still waiting.
func Hold(length time.Duration) Move {
	return Do(func(s Session) error { return s.Watch(For(length), s.Over) })
}

// NotBefore waits until the world is so old. Of attempts that share a server, only the first waits.
func NotBefore(age time.Duration) Move {
	return Do(func(s Session) error { return s.Watch(For(age-s.Age()), s.Over) })
}

// For is a limit that does not move.
func For(length time.Duration) func() time.Duration { return func() time.Duration { return length } }

// FaultAlone is the ID of the attempt in which a fault is broken and mended with no call.
func FaultAlone(fault string) ID { return ID("fault").Sub(fault) }
