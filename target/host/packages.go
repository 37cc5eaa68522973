package host

import (
	"cmp"
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// installs holds what each install printed, or "" for one that failed.
var installs memo[string]

// prepared downloads a command's package once in a run, so that "latest" is fresh, worlds do not race
// to install, and no time-out counts the download. It returns the package's own program where it can tell which that is:
// a launcher takes longer than most servers to start, and writes to its cache even to read it.
func (s *Scratch) prepared(ctx context.Context, c Command) (Command, error) {
	if project := s.npxProject(c); project != "" {
		c.Argv = slices.Insert(slices.Clone(c.Argv), 1, "--prefix="+project)
		return c.withFirstOnPath(filepath.Join(project, "node_modules", ".bin")), nil
	}
	c = s.withOwnCopy(c)
	install, programIn := npxInstall(c.Argv), npxProgram
	if install == nil {
		install, programIn = uvxInstall(c.Argv), uvxProgram
	}
	if install == nil {
		return c, nil
	}
	printed, err := installs.get(ctx, s.installKey(install, c), func(ctx context.Context) (string, error) {
		out, err := s.run(ctx, Command{Argv: install, Env: c.Env, Dir: c.Dir})
		if out.Code != 0 {
			return "", err
		}
		return out.Stdout, err
	})
	if printed == "" || err != nil { // after a failed install, the command itself shows why
		return c, err
	}
	if argv := programIn(c.Argv, printed); argv != nil && filepath.IsAbs(argv[0]) && Exists(argv[0]) {
		c.Argv = argv
		return c.withFirstOnPath(filepath.Dir(argv[0])), nil
	}
	return c.withDefault("NPM_CONFIG_PREFER_OFFLINE", "true"), nil
}

// installKey is the same for two commands only if they install the same code.
func (s *Scratch) installKey(install []string, c Command) string {
	key := slices.Concat(install, launcherVariables(c))
	folder := cmp.Or(c.Dir, s.Work)
	for _, word := range install[1:] {
		value := word[strings.LastIndexAny(word, "= :")+1:]
		path, _, _ := strings.Cut(value, "[") // Python's extras
		if path != "" && Exists(filepath.Join(folder, path)) {
			key = append(key, folder)
		}
	}
	return strings.Join(key, "\x00")
}

// launcherVariables lists, as NAME=VALUE, the command's own settings for npm and uv.
func launcherVariables(c Command) (settings []string) {
	for _, name := range slices.Sorted(maps.Keys(c.Env)) {
		if upper := strings.ToUpper(name); strings.HasPrefix(upper, "NPM_CONFIG_") || strings.HasPrefix(upper, "UV_") {
			settings = append(settings, name+"="+c.Env[name])
		}
	}
	return settings
}

func (c Command) withDefault(name, value string) Command {
	env := map[string]string{name: value}
	maps.Copy(env, c.Env)
	c.Env = env
	return c
}

func (c Command) withFirstOnPath(folder string) Command {
	c = c.withDefault("PATH", os.Getenv("PATH"))
	c.Env["PATH"] = folder + string(os.PathListSeparator) + c.Env["PATH"]
	return c
}

// offline applies Offline, and keeps a launcher from asking its registry again about what has been downloaded.
func (c Command) offline() Command {
	if c.Offline == nil {
		return c
	}
	if uvxInstall(c.Argv) != nil {
		c = c.withDefault("UV_OFFLINE", "1")
	}
	if npxInstall(c.Argv) != nil {
		c = c.withDefault("NPM_CONFIG_OFFLINE", "true")
	}
	env := map[string]string{}
	maps.Copy(env, c.Env)
	maps.Copy(env, c.Offline)
	c.Env = env
	return c
}

func isProgram(argv []string, name string) bool {
	return len(argv) > 0 && slices.Contains([]string{name, name + ".cmd", name + ".exe"}, filepath.Base(argv[0]))
}
