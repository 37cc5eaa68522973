package target

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"time"

	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/host"
	"github.com/guardproof/guardproof/target/observe"
	"github.com/guardproof/guardproof/target/spec"
)

// service is a container or command that the server needs.
type service struct {
	world   *World
	name    string
	port    int
	process *host.Process
}

func (s *service) address() string { return host.Loopback(s.port) }

// serviceOrder puts each service after those whose address it uses.
func (w *World) serviceOrder() []string {
	described := w.target.Spec.Services
	names := slices.Sorted(maps.Keys(described))
	var order []string
	visited := map[string]bool{}
	var visit func(name string)
	visit = func(name string) {
		if visited[name] {
			return
		}
		visited[name] = true
		for _, other := range names {
			if described[name].Mentions("service." + other) {
				visit(other)
			}
		}
		order = append(order, name)
	}
	for _, name := range names {
		visit(name)
	}
	return order
}

// observedServices names the services whose address an observer uses, and those that they use in turn.
func (w *World) observedServices() map[string]bool {
	var users []conf.Meta
	for _, observer := range w.target.Spec.Observe {
		users = append(users, observer.Meta)
	}
	observed := map[string]bool{}
	for _, name := range slices.Backward(w.serviceOrder()) {
		if slices.ContainsFunc(users, func(user conf.Meta) bool { return user.Mentions("service." + name) }) {
			observed[name], users = true, append(users, w.target.Spec.Services[name].Meta)
		}
	}
	return observed
}

// madeSince lists the new files, each as its folder if that is new too. Nothing else runs in a world
// while a service starts, so these are the service's. SQLite files are not listed: they can be read, and
// the server may share one.
func madeSince(before, after map[string]bool) (made []string) {
	for _, path := range slices.Sorted(maps.Keys(after)) {
		_, old := before[path]
		if old || after[path] || observe.IsSQLite(path) {
			continue
		}
		if !before[filepath.Dir(path)] {
			path = filepath.Dir(path)
		}
		if !slices.ContainsFunc(made, func(folder string) bool { return host.Within(folder, path) }) {
			made = append(made, path)
		}
	}
	return made
}

// Start starts the service and waits until it is ready.
func (s *service) Start(ctx context.Context) error {
	if err := s.start(ctx); err != nil {
		return fmt.Errorf("the service %s did not come up: %w", s.name, err)
	}
	return nil
}

func (s *service) start(ctx context.Context) error {
	w := s.world
	written := w.target.Spec.Services[s.name]
	ready := slices.Clone(written.Ready)
	written.Ready = nil
	described, err := conf.Expand(written, w.Vars())
	if err != nil {
		return err
	}
	if err := starting.Acquire(ctx, 1); err != nil {
		return context.Cause(ctx)
	}
	err = s.launch(ctx, described)
	starting.Release(1)
	if err != nil {
		return err
	}
	for i := range ready {
		ready[i].Within = cmp.Or(ready[i].Within, w.target.Spec.Timeout)
	}
	return w.RunAs(ctx, "ready", spec.DefaultMode, ready)
}

func (s *service) launch(ctx context.Context, described spec.Service) (err error) {
	w := s.world
	command := host.Command{Argv: conf.Strings(described.Command), Env: conf.StringMap(described.Env)}
	listens := described.Port != 0 || described.Mentions("service."+s.name)
	if described.InContainer() {
		container := host.Container{Image: described.Image, Build: w.target.path(described.Build), Args: command.Argv, Env: command.Env}
		if listens {
			container.HostPort, container.Port = s.port, cmp.Or(described.Port, s.port)
		}
		s.process, err = w.startContainer(ctx, container)
	} else {
		s.process, err = w.scratch.Start(ctx, command)
	}
	if err != nil {
		return err
	}
	s.process.DiscardStdout()
	if !listens {
		return nil
	}
	ctx, cancel := w.limited(ctx)
	defer cancel()
	return s.process.WaitForPort(ctx, s.address())
}

// Stop ends the service. What it kept outside the world's folder is lost.
func (s *service) Stop(context.Context) error {
	s.process.Stop(time.Second)
	return nil
}

// Pause freezes the service.
func (s *service) Pause() error { return s.process.Pause() }

// Resume undoes Pause.
func (s *service) Resume() error { return s.process.Resume() }
