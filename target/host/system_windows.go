package host

import (
	"math"
	"os"
)

// claim makes a file that cannot be removed until this process closes it or ends.
func claim(path string) (*os.File, error) { return os.Create(path) }

func isAbandoned(_, claim string) bool { return os.Remove(claim) == nil }

// MaxWorlds is how many worlds fit in the limit on open files, which Windows does not have.
func MaxWorlds() int { return math.MaxInt }
