// Package probes plans the attempts that test a claim, and grades their record.
// It cannot reach a server, so every judge is a pure function. It may change.
package probes

import (
	"maps"
	"slices"

	"github.com/guardproof/guardproof/probes/evidence"
	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/match"
)

// Probe is one way to test a claim. Its fields are the keys that it adds to the claim.
type Probe interface {
	// Needs says what the runner must provide.
	Needs() Needs
	// Plan lists the attempts that the record so far calls for. The runner makes those
	// that it has not made yet, and asks again.
	Plan(r *evidence.Record) []evidence.Attempt
	// Judge grades a complete record. An attempt that it does not account for is held to the plain rule.
	Judge(r *evidence.Record) evidence.Finding
}

// Needs is what a probe asks of its target.
type Needs struct {
	// OnlyLists is set if the tool lists are enough, so that it needs no server, observer or consent to writes.
	OnlyLists bool
	// OnlyReads is set if its calls need no consent to writes, as long as their tools are reads.
	OnlyReads bool
	// Variables are those that it sets.
	Variables []string
	// Modes are those whose tool lists it goes by, beside the claim's and its calls' own.
	Modes    []string
	AllModes bool
	// Check, if set, finds the mistakes that show once the tools are listed.
	Check func(r *evidence.Record) conf.Errors
}

var kinds = map[string]func() Probe{
	"approval":          func() Probe { return new(Approval) },
	"catalog":           func() Probe { return new(Catalog) },
	"confined":          func() Probe { return new(Confined) },
	"no_write":          func() Probe { return new(NoWrite) },
	"repeat":            func() Probe { return new(Repeat) },
	"fail_closed":       func() Probe { return new(FailClosed) },
	"guard":             func() Probe { return new(Guard) },
	"idempotency":       func() Probe { return new(Idempotency) },
	"race":              func() Probe { return new(Race) },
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
