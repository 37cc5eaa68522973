package host

import (
	"context"
	"maps"
	"os"
	"path/filepath"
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

// withoutNpmCache lets a confined npx find its package. It writes to its cache even to read it, and
// whoever can write there chooses the code of the next start. So it is told where the package is.
func (s *Scratch) withoutNpmCache(ctx context.Context, c Command) (Command, error) {
	find := npxInstall(c.Argv)
	if find == nil {
		return c, nil
	}
	find[1] = `--call=echo "$PATH"`
	ctx, cancel := context.WithTimeout(ctx, InstallLimit)
	defer cancel()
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
