package target

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/guardproof/guardproof/internal/lists"
	"github.com/guardproof/guardproof/reports"
	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/match"
	"github.com/guardproof/guardproof/target/observe"
	"github.com/guardproof/guardproof/target/spec"
	"github.com/guardproof/guardproof/target/wire"
)

// ErrObserver marks an observer that could not read.
var ErrObserver = errors.New("the observer")

// Snapshot reads the state. An observer that fails keeps its value from earlier, which may be nil,
// and is named in the error. So does one that reads through a server which is stopped, with no error.
func (w *World) Snapshot(ctx context.Context, earlier observe.State) (observe.State, error) {
	w.readersMu.Lock()
	defer w.readersMu.Unlock()
	observers := w.target.Spec.Observe
	stopped := earlier != nil && w.target.Spec.In(w.setup.Mode).Starts() && !w.running()
	state := make(observe.State, len(observers))
	var problems []error
	for _, name := range slices.Sorted(maps.Keys(observers)) {
		observer, source := observers[name], observers[name].Source()
		for _, key := range observer.Keys(name) {
			state[key] = earlier[key]
		}
		if stopped && (source.Call != "" || w.reachesOwnServer(observer.Meta, source.HTTP)) {
			continue
		}
		if part, err := w.read(ctx, name); err != nil {
			problems = append(problems, fmt.Errorf("%w %s failed: %w", ErrObserver, name, err))
		} else {
			maps.Copy(state, part)
		}
	}
	return state, errors.Join(problems...)
}

func (w *World) openReader(ctx context.Context, name string) error {
	written := w.target.Spec.Observe[name]
	observer, err := expand(ctx, w, written, written.Meta, cmp.Or(written.Mode, spec.DefaultMode))
	if err != nil {
		return err
	}
	if request := observer.Source().HTTP; request != nil {
		w.target.hideHeaders(request.Headers)
	}
	reader, err := observe.New(observer, w.observerTools(name))
	if err == nil {
		w.readers[name] = reader
	}
	return err
}

func (w *World) read(ctx context.Context, name string) (observe.State, error) {
	// A token may expire between two reads.
	if w.readers[name] == nil || w.sinks[name] == nil && w.target.Spec.Observe[name].Mentions("token") {
		if err := w.openReader(ctx, name); err != nil {
			return nil, err
		}
	}
	ctx, cancel := w.limited(ctx)
	defer cancel()
	value, err := w.readers[name](ctx)
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return value, err
}

func (w *World) observerTools(name string) observe.Tools {
	tools := observe.Tools{
		Scratch: w.scratch, HTTP: w.target.http, Call: w.observingCall, Listener: w.sinks[name], Outage: &w.outage, Name: name,
		Unique: conf.AsText(w.Vars()["unique"]), Others: w.observers, ServiceFiles: w.serviceFiles, Trace: w.trace, Binary: w.setup.Binary,
	}
	if w.trace != nil && name != "" && name == w.target.Spec.StandIn() {
		tools.StandIn = w.trace.StandIn
	}
	return tools
}

// Unseen says why an expanded check cannot tell anything about a state of this world, or else is nil.
// See observe.Unseen. For a bare path, give a condition whose matcher is $any.
func (w *World) Unseen(check match.Check, state observe.State) error {
	problems := lists.Map(check, func(condition match.Condition) error { return observe.Unseen(w.observerTools(""), state, condition) })
	return errors.Join(problems...)
}

// observers holds the observers, expanded as far as they can be by now.
func (w *World) observers() map[string]observe.Observer {
	observers, _ := conf.Expand(w.target.Spec.Observe, w.Vars()) // one that lacks a variable says so when it is read
	return observers
}

// observingCall asks the server under test by default, since another process may not share its state.
func (w *World) observingCall(ctx context.Context, mode, tool string, args json.RawMessage) (reports.Reply, error) {
	exchange, err := w.Call(ctx, mode, wire.Call{Name: tool, Args: args, ReadOnly: true})
	if err != nil {
		return reports.Reply{}, err
	}
	if exchange.Reply == nil {
		return reports.Reply{}, errors.New("no reply: " + exchange.NoReply)
	}
	return *exchange.Reply, nil
}
