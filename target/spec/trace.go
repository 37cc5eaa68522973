package spec

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/host/landlock"
	"github.com/guardproof/guardproof/target/observe"
	"github.com/guardproof/guardproof/target/trace"
)

// Traced reports whether the server of a mode is traced.
func (t *Target) Traced(mode string) bool {
	reach := t.In(mode)
	return t.Trace && reach.Starts() && reach.Container == nil && trace.Available() == nil
}

// StandIn names the sink that takes the server's connections to unnamed hosts, or is "" if they go where they are sent.
func (t *Target) StandIn() string {
	if !t.AllowWrites.Local && !t.Seal || !slices.ContainsFunc(t.ModeNames(), t.Traced) {
		return ""
	}
	for name := observe.StandIn; ; name += "_" { // the suite may have an observer of another kind by that name
		if observer, taken := t.Observe[name]; !taken || observer.Source().Listens {
			return name
		}
	}
}

func (t *Target) completeTrace(d *conf.Decoder) {
	t.Trace = t.Trace || !t.Has("trace")
	t.OnlyWith(d, t.Seal, "a sealed target", "stand_in_for")
	if t.Seal {
		t.checkSeal(d)
	}
	name := t.StandIn()
	if _, written := t.Observe[name]; name != "" && !written {
		t.Observe[name] = observe.Observer{SinkKeys: observe.SinkKeys{Sink: &observe.Sink{}}}
	}
}

func (t *Target) checkSeal(d *conf.Decoder) {
	notOurs := func(mode string) bool { return !t.In(mode).Starts() || t.In(mode).Container != nil }
	switch err := CanSeal("run SUITE"); {
	case slices.ContainsFunc(t.ModeNames(), notOurs):
		d.Fail(t.At("seal"), "only a command that guardproof starts, outside a container, can be sealed", "")
	case !t.Trace:
		d.Fail(t.At("trace"), "the seal needs the trace", "remove one of the two keys")
	case err != nil:
		d.Fail(t.At("seal"), err.Error(), "")
	}
}

// CanSeal returns nil, or says why no server can be sealed here, and how to give the command to a container.
func CanSeal(command string) error {
	if err := cmp.Or(trace.Available(), landlock.Available()); err != nil {
		return fmt.Errorf(`the server cannot be sealed here: %w; run it in a Linux container: `+
			`docker build --target runner -t guardproof:runner . && docker run --rm -v "$PWD:/suite" guardproof:runner %s`, err, command)
	}
	return nil
}
