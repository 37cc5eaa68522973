package target

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/fault"
	"github.com/guardproof/guardproof/target/spec"
)

// ErrFault marks a fault that could not be made or mended.
var ErrFault = errors.New("the fault")

// arm puts a fault in place, unbroken, before the server starts.
func (w *World) arm(name string) error {
	written := w.target.Spec.Faults[name]
	fixed := written
	fixed.Break, fixed.Mend = nil, nil // these are expanded when they run, like any steps
	described, err := conf.Expand(fixed, w.vars)
	if err != nil {
		return err
	}
	described.Break, described.Mend = written.Break, written.Mend
	armed, err := fault.Arm(described, fault.Tools{
		Scratch: w.scratch,
		Service: func(name string) fault.Service { return w.services[name] },
		Steps:   func(ctx context.Context, steps []spec.Step) error { return w.Run(ctx, "its", steps) },
	})
	if err != nil {
		return err
	}
	w.faults[name] = armed
	if proxy, ok := armed.(fault.Proxy); ok {
		w.vars["proxy."+name] = proxy.Address()
	}
	return nil
}

// Break makes a fault happen. Mend or Close undoes it, even if it was only half made.
func (w *World) Break(ctx context.Context, name string) error {
	w.broken = append(w.broken, name)
	if err := w.faults[name].Break(ctx); err != nil {
		return fmt.Errorf("%w %s could not be made: %w", ErrFault, name, err)
	}
	return nil
}

// FailSinks makes the world's sinks take their next request that may write to one of the paths, and then
// fail it: "timeout", "reset", or a status such as "504".
func (w *World) FailSinks(manner string, paths *regexp.Regexp) { w.outage.Set(manner, paths) }

// SteadySinks has the world's sinks skip the failures that the suite gives them for a while.
func (w *World) SteadySinks() { w.outage.Steady.Store(true) }

// Mend undoes every fault that was broken. An interruption does not cut it short.
func (w *World) Mend(ctx context.Context) error {
	var problems []error
	for _, name := range slices.Backward(w.broken) {
		if err := w.faults[name].Mend(context.WithoutCancel(ctx)); err != nil {
			problems = append(problems, fmt.Errorf("%w %s could not be mended: %w", ErrFault, name, err))
		}
	}
	w.broken = nil
	return errors.Join(problems...)
}
