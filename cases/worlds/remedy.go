package worlds

import (
	"errors"

	"github.com/guardproof/guardproof/target"
)

// Why work was cut short.
var (
	ErrInterrupted = errors.New("the run was interrupted")
	ErrInternal    = errors.New("internal error")
)

type advised struct {
	error
	remedy string
}

// Advised returns an error that carries its own remedy.
func Advised(err error, remedy string) error { return advised{err, remedy} }

// Remedy says what to do about the errors whose kind is known.
func Remedy(err error) string {
	if known, ok := errors.AsType[advised](err); ok {
		return known.remedy
	}
	switch {
	case errors.Is(err, target.ErrNoPerson):
		return "Run this at a terminal, or replace the `manual` step with one that a program can take."
	case errors.Is(err, target.ErrNoStart):
		return "Check the target's command or url, and this mode's flags. If the server is only slow, raise `timeout`."
	case errors.Is(err, target.ErrObserver):
		return "Correct that observer under `observe`, or have `seed` create what it reads."
	case errors.Is(err, target.ErrFault):
		return "Correct that fault under `faults`, or have `seed` create what it breaks."
	case errors.Is(err, target.ErrNoReply):
		return "Find out why the server died or hung on this call. If it is only slow, raise `timeout`."
	case errors.As(err, new(target.StepError)):
		return "Correct that step, so that it succeeds. If it comes too early, give it `within`; if it is meant to fail, `expect: {error: true}`."
	}
	return ""
}
