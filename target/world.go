package target

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/google/uuid"

	"github.com/guardproof/guardproof/reports"
	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/fault"
	"github.com/guardproof/guardproof/target/host"
	"github.com/guardproof/guardproof/target/observe"
	"github.com/guardproof/guardproof/target/spec"
	"github.com/guardproof/guardproof/target/trace"
	"github.com/guardproof/guardproof/target/web"
	"github.com/guardproof/guardproof/target/wire"
)

// Setup is what sets one world apart.
type Setup struct {
	// Mode is where a call goes that names none. "" is the default mode.
	Mode string
	// Elicit answers the server's questions. With nil, the client does not offer elicitation.
	Elicit func(context.Context, wire.Elicitation) wire.ElicitAnswer
	// Notified, if set, hears the server's notifications.
	Notified func(json.RawMessage)
	// Binary, if set, sees into the files that the state holds as hashes.
	Binary func(hash string, data []byte)
	// NotNoise picks out the changes that count against `changes: none`. With nil, all do.
	NotNoise func(conf.Vars, reports.Exchange, Seen) []reports.Change
}

// World is one copy of the target. Servers start when a call first needs them.
// Steps and snapshots may run concurrently; the other methods may not.
type World struct {
	target  *Target
	setup   Setup
	scratch *host.Scratch

	// trace is nil unless some mode is traced.
	trace  *trace.Trace
	drafts sync.Map
	// refused is set from a step that expects an error, until the next call that may write.
	refused atomic.Bool

	services map[string]*service
	// serviceFiles is where the services that an observer reads keep their data.
	serviceFiles []string
	faults       map[string]fault.Fault
	broken       []string
	// unseeded holds the seed steps that have yet to run, and seeded how far seeding has come.
	unseeded []spec.Step
	seeded   seedStage

	varsMu sync.Mutex
	vars   conf.Vars

	serversMu sync.Mutex
	servers   map[string]*host.Process
	clients   map[string]*connection
	// listeners holds the key of the server that was last started at each address.
	listeners map[string]string

	readersMu sync.Mutex
	readers   map[string]observe.Reader
	// sinks holds the listener of each observer that has one.
	sinks  map[string]net.Listener
	outage observe.Outage
}

type seedStage int

const (
	notSeeded seedStage = iota
	prepared
	fullySeeded
)

// NewWorld makes a scratch folder and starts the services. The caller must Close the world.
func (t *Target) NewWorld(ctx context.Context, setup Setup) (*World, error) {
	scratch, err := host.NewScratch()
	if err != nil {
		return nil, err
	}
	scratch.Project = t.options.Dir
	setup.Mode = cmp.Or(setup.Mode, spec.DefaultMode)
	w := &World{
		target: t, setup: setup, scratch: scratch, unseeded: t.Spec.Seed,
		vars:     conf.Vars{"suite": t.options.Dir, "work": scratch.Work, "home": scratch.Home, "unique": "gp" + strings.ReplaceAll(uuid.NewString(), "-", "")[:12]},
		services: map[string]*service{}, faults: map[string]fault.Fault{},
		servers: map[string]*host.Process{}, clients: map[string]*connection{}, listeners: map[string]string{},
		readers: map[string]observe.Reader{}, sinks: map[string]net.Listener{},
	}
	if err := w.setUp(ctx); err != nil {
		w.Close(ctx)
		return nil, err
	}
	return w, nil
}

// setUp gives every variable its value first, since services, sinks and faults may name each other.
func (w *World) setUp(ctx context.Context) error {
	described := w.target.Spec
	if _, err := w.reservePort("port"); err != nil {
		return err
	}
	for name := range described.Services {
		port, err := w.reservePort("service." + name + ".port")
		if err != nil {
			return err
		}
		w.services[name] = &service{world: w, name: name, port: port}
		w.vars["service."+name] = w.services[name].address()
	}
	for name, observer := range described.Observe {
		if observer.Source().Listens {
			listener, err := host.Listen()
			if err != nil {
				return err
			}
			w.sinks[name], w.vars[observer.Kind()+"."+name] = listener, "http://"+listener.Addr().String()
		}
	}
	for _, name := range slices.Sorted(maps.Keys(described.Faults)) {
		if err := w.arm(name); err != nil {
			return fmt.Errorf("the fault %s: %w", name, err)
		}
	}
	if err := w.openTrace(); err != nil {
		return err
	}
	for name := range w.sinks {
		if err := w.openReader(ctx, name); err != nil {
			return fmt.Errorf("the observer %s: %w", name, err)
		}
	}
	observed := w.observedServices()
	for _, name := range w.serviceOrder() {
		before := w.scratch.Paths()
		if err := w.services[name].Start(ctx); err != nil {
			return err
		}
		if observed[name] {
			w.serviceFiles = append(w.serviceFiles, madeSince(before, w.scratch.Paths())...)
		}
	}
	return nil
}

func (w *World) reservePort(variable string) (int, error) {
	port, err := host.FreePort()
	w.vars[variable] = json.Number(strconv.Itoa(port))
	return port, err
}

// Vars returns the world's variables as they are now. The caller must not change them.
func (w *World) Vars() conf.Vars {
	w.varsMu.Lock()
	defer w.varsMu.Unlock()
	return w.vars
}

func (w *World) set(name string, value any) {
	w.varsMu.Lock()
	defer w.varsMu.Unlock()
	w.vars = w.vars.With(conf.Vars{name: value})
}

// expand fills in a part of the suite, with the mode's token if it asks for one.
func expand[T any](ctx context.Context, w *World, part T, written conf.Meta, mode string) (T, error) {
	vars := w.Vars()
	if written.Mentions("token") {
		token, err := w.token(ctx, mode)
		if err != nil {
			return part, err
		}
		vars = vars.With(conf.Vars{"token": token})
	}
	return conf.Expand(part, vars)
}

// Prepare runs the seed steps that come before the server starts: all but the calls, and those that need one.
func (w *World) Prepare(ctx context.Context) error {
	if w.seeded >= prepared {
		return nil
	}
	w.seeded = prepared
	var early, late []spec.Step
	savedLate := map[string]bool{}
	for _, step := range w.unseeded {
		if !w.needsServer(step) && !slices.ContainsFunc(step.Uses, func(use conf.Use) bool { return savedLate[use.Name] }) {
			early = append(early, step)
			continue
		}
		late = append(late, step)
		for name := range step.Save {
			savedLate[name] = true
		}
	}
	w.unseeded = late
	return w.RunAs(ctx, "seed", spec.DefaultMode, early)
}

func (w *World) needsServer(step spec.Step) bool {
	return step.Call != "" || w.reachesOwnServer(step.Meta, step.HTTP)
}

// reachesOwnServer reports whether a step or observer speaks HTTP to the server that the world starts.
func (w *World) reachesOwnServer(written conf.Meta, request *web.Request) bool {
	reach := w.target.Spec.In(w.setup.Mode)
	if !reach.Starts() || reach.URL == "" {
		return false
	}
	return written.Mentions("port") || written.Mentions("token") || request != nil && origin(request.URL) == origin(reach.URL)
}

func origin(address conf.Text) string {
	parts := strings.SplitN(string(address), "/", 4)
	return strings.Join(parts[:min(len(parts), 3)], "/")
}

// Seed runs all of the seed, and connects in the world's mode.
// The seed belongs to the target, so its calls go to the default mode unless they name another.
func (w *World) Seed(ctx context.Context) error {
	if err := w.Prepare(ctx); err != nil {
		return err
	}
	w.seeded = fullySeeded
	if late := w.unseeded; len(late) > 0 {
		w.unseeded = nil
		if err := w.RunAs(ctx, "seed", spec.DefaultMode, late); err != nil {
			return err
		}
		if w.setup.Mode != spec.DefaultMode && w.serverKey(w.setup.Mode) != w.serverKey(spec.DefaultMode) {
			w.Stop()
		}
	}
	return w.Connect(ctx)
}

// Close mends what is broken, runs the cleanup, and leaves no process, container or folder behind.
// It does all that even if ctx has ended.
func (w *World) Close(ctx context.Context) {
	// Mending and cleanup may need a server, and one that has died, or was left in mid-call, may never answer.
	if ctx.Err() != nil || w.serverDied() {
		w.endServers((*host.Process).Kill)
	}
	ctx = context.WithoutCancel(ctx)
	if err := w.Mend(ctx); err != nil {
		w.target.Warn(err.Error())
	}
	w.cleanUp(ctx)
	w.endServers((*host.Process).Kill)
	var problems []error
	for _, sink := range w.sinks {
		problems = append(problems, sink.Close())
	}
	for _, armed := range w.faults {
		problems = append(problems, armed.Close())
	}
	for _, service := range w.services {
		if service.process != nil {
			service.process.Kill()
		}
	}
	if err := errors.Join(append(problems, w.scratch.Remove())...); err != nil {
		w.target.Warn("clearing up: " + err.Error())
	}
	w.closeTrace()
}

// cleanUp runs every cleanup step that it can, since each may undo something of its own.
func (w *World) cleanUp(ctx context.Context) {
	for _, step := range w.target.Spec.Cleanup {
		nothingToUndo := slices.ContainsFunc(step.Uses, func(use conf.Use) bool {
			_, set := w.Vars()[use.Name]
			return !set && !use.HasDefault && use.Name != "token"
		})
		if w.seeded == notSeeded || w.seeded == prepared && w.needsServer(step) || nothingToUndo {
			continue
		}
		if step.Call != "" && w.serverKey(cmp.Or(step.Mode, spec.DefaultMode)) != w.serverKey(w.setup.Mode) {
			w.Stop() // the two may want the same port
		}
		if err := w.RunAs(ctx, "cleanup", spec.DefaultMode, []spec.Step{step}); err != nil {
			w.target.Warn(strings.ReplaceAll(err.Error(), conf.AsText(w.Vars()["unique"]), "${unique}"))
		}
	}
}
