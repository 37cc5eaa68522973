// Package probes plans the attempts that test a claim, and grades their record.
// It cannot reach a server, so every judge is a pure function. It may change.
package probes

import (
	"maps"
	"slices"

	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/match"
	"github.com/guardproof/guardproof/target/spec"
)

// Probe is one way to test a claim. Its fields are the keys that it adds to the claim.
type Probe interface {
	// Plan lists the attempts that the record so far calls for. The runner makes those
	// that it has not made yet, and asks again.
	Plan(r *Record) []Attempt
	// Judge grades a complete record.
	Judge(r *Record) Finding
}

var kinds = map[string]func() Probe{
	"approval":          func() Probe { return new(Approval) },
	"catalog":           func() Probe { return new(Catalog) },
	"fail_closed":       func() Probe { return new(FailClosed) },
	"guard":             func() Probe { return new(Guard) },
	"idempotency":       func() Probe { return new(Idempotency) },
	"ignored_parameter": func() Probe { return new(IgnoredParameter) },
}

// Names lists the probes.
func Names() []string { return slices.Sorted(maps.Keys(kinds)) }

// New returns an empty probe of the named kind, or nil.
func New(name string) Probe {
	if create, known := kinds[name]; known {
		return create()
	}
	return nil
}

// Call is a step whose write is under test.
type Call struct {
	spec.Step
	Lands      match.Check `conf:"lands" doc:"A state check that is false before the call, and true once its write has landed."`
	Undeclared bool        `conf:"undeclared" doc:"Confirms a tool or argument name that the server does not list."`
}

// Validate rejects the keys that would repeat the step or judge it by its reply.
func (c *Call) Validate(d *conf.Decoder) {
	c.Step.Validate(d)
	c.OnlyWith(d, false, "steps that are not under test", "expect", "times", "within")
}

// Name is a name that refers to something else in the suite.
type Name struct {
	Text string
	Pos  conf.Pos
}

// DecodeConf reads the name and keeps its position.
func (n *Name) DecodeConf(d *conf.Decoder, node conf.Node) {
	n.Pos = node.Pos()
	d.Decode(node, &n.Text)
}

// ModeName names one of the target's modes.
type ModeName struct{ Name }

// FaultName names one of the target's faults.
type FaultName struct{ Name }

// StatePath is a JSONPath into the state.
type StatePath struct{ match.Path }
