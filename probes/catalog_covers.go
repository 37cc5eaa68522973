package probes

import (
	"fmt"
	"maps"
	"slices"

	"github.com/guardproof/guardproof/probes/evidence"
	"github.com/guardproof/guardproof/probes/tools"
	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/wire"
)

// Cover picks tools by a glob, or by their annotations.
type Cover struct {
	Name
	Hints map[string]bool
}

// hints reads each annotation, with the protocol's default for one that is left out.
var hints = map[string]func(wire.Annotations) bool{
	"readOnlyHint":    func(a wire.Annotations) bool { return is(a.ReadOnly, false) },
	"destructiveHint": func(a wire.Annotations) bool { return is(a.Destructive, !is(a.ReadOnly, false)) },
	"idempotentHint":  func(a wire.Annotations) bool { return is(a.Idempotent, false) },
	"openWorldHint":   func(a wire.Annotations) bool { return is(a.OpenWorld, true) },
}

func is(hint *bool, otherwise bool) bool {
	if hint == nil {
		return otherwise
	}
	return *hint
}

// HintNames lists the annotations that a cover may name.
func HintNames() []string { return slices.Sorted(maps.Keys(hints)) }

// DecodeConf reads a glob, or a mapping of annotations to true or false.
func (c *Cover) DecodeConf(d *conf.Decoder, n conf.Node) {
	if !n.IsMap() || len(n.Entries()) == 0 {
		c.Name.DecodeConf(d, n)
		return
	}
	d.Decode(n, &c.Hints)
	c.Name = Name{Text: string(conf.ToJSON(c.Hints)), Pos: n.Pos()}
	for _, entry := range n.Entries() {
		if hints[entry.Name()] == nil {
			d.Fail(entry.Key.Pos(), fmt.Sprintf("%q is not an annotation", entry.Name()), conf.Suggest(entry.Name(), HintNames()))
		}
	}
}

// picks goes by every definition of the tool, since a mode may annotate it differently.
func (c Cover) picks(r *evidence.Record, name string) bool {
	if c.Hints == nil {
		return tools.Glob(c.Text, name)
	}
	return slices.ContainsFunc(tools.All(r.Tools), func(tool tools.Tool) bool {
		fits := tool.Name == name
		for hint, wanted := range c.Hints {
			fits = fits && hints[hint](tool.Annotations) == wanted
		}
		return fits
	})
}

func (p *Catalog) covers(r *evidence.Record, name string) bool {
	return len(p.Covers) == 0 || slices.ContainsFunc(p.Covers, func(cover Cover) bool { return cover.picks(r, name) })
}

// checkCovers finds a cover that picks nothing, and a sample that none picks.
func (p *Catalog) checkCovers(r *evidence.Record) (problems conf.Errors) {
	known := slices.Concat(r.Tools[r.Mode].Names(), r.Tools[p.controlMode()].Names())
	for _, sample := range p.Calls {
		known = append(known, sample.Call.Call)
		if !p.covers(r, sample.Call.Call) {
			problems = append(problems, conf.Error{Pos: sample.At("call"), Message: fmt.Sprintf("covers leaves out the sample %q", sample.Call.Call), Hint: "add it to covers, or remove the sample"})
		}
	}
	for _, cover := range p.Covers {
		if !slices.ContainsFunc(known, func(name string) bool { return cover.picks(r, name) }) {
			problems = append(problems, conf.Error{Pos: cover.Pos, Message: fmt.Sprintf("covers %q matches no tool", cover.Text), Hint: conf.Suggest(cover.Text, known)})
		}
	}
	return problems
}
