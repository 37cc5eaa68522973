package cases

import (
	"errors"

	"github.com/guardproof/guardproof/target"
)

// remedy says what to do about the errors whose kind is known.
func remedy(err error) string {
	switch {
	case errors.Is(err, errLandsAlready):
		return "Make `lands` describe only what this call would change. If an earlier attempt left that behind, use ${unique} or `cleanup`."
	case errors.Is(err, target.ErrNoPerson):
		return "Run this at a terminal, or replace the `manual` step with one that a program can take."
	case errors.Is(err, errAnyError):
		return "Correct the name. If it is meant, say which error to expect: `error: {$contains: WORDS}`."
	case errors.Is(err, errNoise):
		return "Add that to the observer's `ignore`: a glob of paths for dir, a JSONPath for the rest."
	case errors.Is(err, target.ErrNoStart):
		return "Check the target's command or url, and this mode's flags. If the server is only slow, raise `timeout`."
	case errors.Is(err, target.ErrObserver):
		return "Correct that observer under `observe`, or have `seed` create what it reads."
	case errors.Is(err, target.ErrFault):
		return "Correct that fault under `faults`, or have `seed` create what it breaks."
	case errors.Is(err, errOnlyTogether):
		return "Some of these tools write when they meet. Find them with --only, and declare them as writes under `tools`."
	case errors.Is(err, target.ErrNoReply):
		return "Find out why the server died or hung on this call. If it is only slow, raise `timeout`."
	case errors.As(err, new(target.StepError)):
		return "Correct that step, so that it succeeds. If it comes too early, give it `within`; if it is meant to fail, `expect: {error: true}`."
	}
	return ""
}
