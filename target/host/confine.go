package host

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/guardproof/guardproof/target/host/landlock"
)

// confine holds this thread, for good, to writing in the paths. The mark cannot be made afterwards.
func (s *Scratch) confine(writable []string, mark string) error {
	if err := os.WriteFile(mark, nil, 0o600); err != nil {
		return err
	}
	return landlock.Confine(append([]string{os.DevNull, s.temp}, writable...))
}

// onOwnThread runs work on a thread that then ends, and so may be confined. The main one would live on.
func onOwnThread(work func()) {
	runtime.LockOSThread()
	if !onMainThread() {
		work()
		return
	}
	defer runtime.UnlockOSThread()
	begun := make(chan struct{})
	go onOwnThread(func() {
		close(begun)
		work()
	})
	<-begun
}

func (s *Scratch) withoutCaches(ctx context.Context, c Command) (Command, error) {
	ctx, cancel := context.WithTimeout(ctx, InstallLimit)
	defer cancel()
	if uvxInstall(c.Argv) != nil {
		return s.withoutUvCache(ctx, c)
	}
	return s.withoutNpmCache(ctx, c)
}

// withoutUvCache runs a package's program from where uvx has put it, since uvx too writes to its cache to read it.
func (s *Scratch) withoutUvCache(ctx context.Context, c Command) (Command, error) {
	find := uvxInstall(c.Argv)
	at := len(find) - len([]string{"python", "-c", ""})
	if find[at-2] == "--from" && find[at-1] == c.Argv[at-2] && c.Argv[at-2] != "--from" { // the package names the program
		at -= 2
	}
	find[len(find)-1] = "import sys; print(sys.prefix)"
	out, err := s.run(ctx, Command{Argv: find, Env: c.Env, Dir: c.Dir})
	name, _, _ := strings.Cut(strings.NewReplacer("@", "=", "[", "=", "<", "=", ">", "=", "~", "=").Replace(c.Argv[at]), "=")
	if program := filepath.Join(strings.TrimSpace(out.Stdout), "bin", name); filepath.IsAbs(program) && exists(program) {
		c.Argv = append([]string{program}, c.Argv[at+1:]...)
	}
	return c, err
}

// withoutNpmCache lets a confined npx find its package. It writes to its cache even to read it, and
// whoever can write there chooses the code of the next start. So it is told where the package is.
func (s *Scratch) withoutNpmCache(ctx context.Context, c Command) (Command, error) {
	find := npxInstall(c.Argv)
	if find == nil {
		return c, nil
	}
	find[1] = `--call=echo "$PATH"`
	out, err := s.run(ctx, Command{Argv: find, Env: c.Env, Dir: c.Dir})
	programs, _, _ := strings.Cut(out.Stdout, string(os.PathListSeparator))
	if folder, found := strings.CutSuffix(programs, "/node_modules/.bin"); found {
		c.Argv = slices.Insert(slices.Clone(c.Argv), 1, "--prefix="+folder, "--cache="+filepath.Join(s.temp, "npm"))
		env := map[string]string{"PATH": os.Getenv("PATH")}
		maps.Copy(env, c.Env)
		env["PATH"] = programs + string(os.PathListSeparator) + env["PATH"]
		c.Env = env
	}
	return c, err
}
