package host

import (
	"os"

	"github.com/guardproof/guardproof/target/host/landlock"
)

// confine holds this thread, for good, to writing in the paths. The mark cannot be made afterwards.
func (s *Scratch) confine(writable []string, mark string) error {
	if err := os.WriteFile(mark, nil, 0o600); err != nil {
		return err
	}
	return landlock.Confine(append([]string{os.DevNull, s.temp}, writable...))
}
