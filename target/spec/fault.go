package spec

import (
	"fmt"
	"slices"

	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/match"
)

// Fault is a way to break what a check depends on.
type Fault struct {
	conf.Meta
	File    conf.Text      `conf:"file" doc:"A file inside ${work} or ${home} to spoil."`
	Stub    string         `conf:"stub" doc:"A program on PATH to make fail."`
	Args    *match.Matcher `conf:"args" doc:"With stub: fail only when the joined arguments match."`
	Proxy   conf.Text      `conf:"proxy" doc:"HOST:PORT to stand in front of; the target connects to ${proxy.NAME}."`
	Service string         `conf:"service" doc:"A service to stop or pause."`
	As      string         `conf:"as" enum:"missing|empty|garbage|refuse|reset|hang|stop|pause" doc:"How the file, proxy or service breaks."`
	Break   []Step         `conf:"break" doc:"Steps that break it."`
	Mend    []Step         `conf:"mend" doc:"Steps that undo break."`
}

var faultWays = map[string][]string{
	"file":    {"missing", "empty", "garbage"},
	"proxy":   {"refuse", "reset", "hang"},
	"service": {"stop", "pause"},
}

// Validate checks that the fault is of exactly one kind, with the keys of that kind.
func (f *Fault) Validate(d *conf.Decoder) {
	kind := f.OneOf(d, "a fault", "file", "stub", "proxy", "service", "break")
	ways, hasWays := faultWays[kind]
	f.OnlyWith(d, hasWays, "a file, proxy or service fault", "as")
	f.OnlyWith(d, kind == "stub", "a stub fault", "args")
	f.OnlyWith(d, kind == "break", "a fault with break", "mend")
	if hasWays && !slices.Contains(ways, f.As) && (f.As != "" || !f.Has("as")) {
		d.Fail(f.At("as"), fmt.Sprintf("a %s fault needs \"as\"", kind), conf.Suggest("", ways))
	}
	if kind == "break" && !f.Has("mend") {
		d.Fail(f.Pos, `a fault with "break" needs "mend"`, "give the steps that undo it, or [] if it ends with the world")
	}
}
