// Package fault breaks what a server's check depends on, and mends it again. It may change.
package fault

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/guardproof/guardproof/target/host"
	"github.com/guardproof/guardproof/target/spec"
)

// Tools is what faults need of their world.
type Tools struct {
	Scratch *host.Scratch
	// Service finds a service when the fault is broken. It returns nil for an unknown name.
	Service func(name string) Service
	// Steps expands and runs steps.
	Steps func(context.Context, []spec.Step) error
}

// Service is something that the server needs.
type Service interface {
	Stop(context.Context) error
	Start(context.Context) error
	Pause() error
	Resume() error
}

// Fault is armed in one world. It can be broken and mended any number of times.
type Fault interface {
	Break(context.Context) error
	// Mend undoes Break, even one that failed half way. It does nothing unless the fault is broken.
	Mend(context.Context) error
	// Close mends the fault if need be, and frees it.
	Close() error
}

// Proxy is a Fault that the target must connect through.
type Proxy interface {
	Fault
	Address() string
}

var kinds = []struct {
	is  func(spec.Fault) bool
	arm func(spec.Fault, Tools) (Fault, error)
}{
	{func(f spec.Fault) bool { return f.File != "" }, armFile},
	{func(f spec.Fault) bool { return f.Stub != "" }, armStub},
	{func(f spec.Fault) bool { return f.Proxy != "" }, armProxy},
	{func(f spec.Fault) bool { return f.Service != "" }, armService},
	{func(f spec.Fault) bool { return len(f.Break) > 0 }, armSteps},
}

// Arm sets a fault up before the world's server starts. Until Break, it changes nothing.
func Arm(f spec.Fault, t Tools) (Fault, error) {
	for _, kind := range kinds {
		if kind.is(f) {
			return kind.arm(f, t)
		}
	}
	return nil, errors.New("the fault names nothing to break")
}

type action = func(context.Context) error

// toggle is a Fault made of one function, which breaks something and returns what mends it.
// If it fails after doing harm, it returns both.
type toggle struct {
	breakIt func(context.Context) (mend action, err error)

	mu   sync.Mutex
	mend action
}

func (t *toggle) Break(ctx context.Context) (err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.mend != nil {
		return errors.New("the fault is broken already")
	}
	t.mend, err = t.breakIt(ctx)
	return err
}

func (t *toggle) Mend(ctx context.Context) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.mend == nil {
		return nil
	}
	if err := t.mend(ctx); err != nil {
		return err
	}
	t.mend = nil
	return nil
}

func (t *toggle) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), spec.DefaultTimeout)
	defer cancel()
	return t.Mend(ctx)
}

func armSteps(f spec.Fault, t Tools) (Fault, error) {
	return &toggle{breakIt: func(ctx context.Context) (action, error) {
		return func(ctx context.Context) error { return t.Steps(ctx, f.Mend) }, t.Steps(ctx, f.Break)
	}}, nil
}

func armService(f spec.Fault, t Tools) (Fault, error) {
	return &toggle{breakIt: func(ctx context.Context) (action, error) {
		service := t.Service(f.Service)
		switch {
		case service == nil:
			return nil, fmt.Errorf("there is no service %q", f.Service)
		case f.As == "pause":
			return func(context.Context) error { return service.Resume() }, service.Pause()
		}
		return service.Start, service.Stop(ctx)
	}}, nil
}
