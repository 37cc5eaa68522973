package host

import (
	"context"
	"maps"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"
)

// InstallLimit is how long a package may take to download, or an image to build.
const InstallLimit = 10 * time.Minute

// memo does each piece of slow work once in a run, however many worlds ask for it at a time.
type memo[T any] struct{ entries sync.Map }

type memoEntry[T any] struct {
	turn  chan struct{}
	done  bool
	value T
	err   error
}

// get keeps the work's result, unless the caller gave up on it.
func (m *memo[T]) get(ctx context.Context, key string, work func(context.Context) (T, error)) (T, error) {
	stored, _ := m.entries.LoadOrStore(key, &memoEntry[T]{turn: make(chan struct{}, 1)})
	entry := stored.(*memoEntry[T])
	select {
	case entry.turn <- struct{}{}:
		defer func() { <-entry.turn }()
	case <-ctx.Done():
		var none T
		return none, ctx.Err()
	}
	if !entry.done {
		limited, cancel := context.WithTimeout(ctx, InstallLimit)
		defer cancel()
		entry.value, entry.err = work(limited)
		entry.done = entry.err == nil || ctx.Err() == nil
	}
	return entry.value, entry.err
}

var npxInstalls memo[bool]

// prepared lets npx ask the registry once, so that "latest" is fresh and worlds do not race to
// install, and returns the command set to stay with that answer.
func (s *Scratch) prepared(ctx context.Context, c Command) (Command, error) {
	install := npxInstall(c.Argv)
	if install == nil {
		return c, nil
	}
	installed, err := npxInstalls.get(ctx, strings.Join(install, "\x00"), func(ctx context.Context) (bool, error) {
		out, err := s.run(ctx, Command{Argv: install, Env: c.Env, Dir: c.Dir})
		return out.Code == 0, err
	})
	// After a failed install, the command itself shows why.
	if installed && err == nil {
		env := map[string]string{"NPM_CONFIG_PREFER_OFFLINE": "true"}
		maps.Copy(env, c.Env)
		c.Env = env
	}
	return c, err
}

// npxInstall is a command that installs what argv would and runs nothing, or nil if there is none.
func npxInstall(argv []string) []string {
	if len(argv) == 0 || strings.TrimSuffix(filepath.Base(argv[0]), ".cmd") != "npx" {
		return nil
	}
	install, named := []string{argv[0], "--call=exit 0"}, false
	for i := 1; i < len(argv); i++ {
		switch arg := argv[i]; {
		case slices.Contains([]string{"-p", "--package"}, arg) && i+1 < len(argv):
			i++
			install, named = append(install, "--package="+argv[i]), true
		case slices.Contains([]string{"-y", "--yes", "-q", "--quiet", "--silent"}, arg) || strings.HasPrefix(arg, "--") && strings.Contains(arg, "="):
			install, named = append(install, arg), named || strings.HasPrefix(arg, "--package=")
		case arg == "--":
		case strings.HasPrefix(arg, "-"):
			return nil
		case named:
			return install
		default:
			// npx may run an installed program, and a package of that name could be anyone's.
			if _, err := exec.LookPath(arg); err == nil {
				return nil
			}
			return append(install, "--package="+arg)
		}
	}
	return nil
}
