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

// launcherSettings points launchers and version managers at what they would find under the user's own HOME.
func (s *Scratch) launcherSettings() map[string]string {
	env := map[string]string{
		"NPM_CONFIG_UPDATE_NOTIFIER": "false", "NPM_CONFIG_AUDIT": "false",
		"NODE_DISABLE_COMPILE_CACHE": "1", // npm would write one in TMPDIR as it ends, for no later run to use
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return env
	}
	xdg := func(name, fallback string) string { return cmp.Or(os.Getenv("XDG_"+name+"_HOME"), home+fallback) }
	cache, config, data, state := xdg("CACHE", "/.cache"), xdg("CONFIG", "/.config"), xdg("DATA", "/.local/share"), xdg("STATE", "/.local/state")
	npmCache, uvCache, python := home+"/.npm", cache+"/uv", home+"/.local"
	if onWindows {
		cache, config, data = os.Getenv("LOCALAPPDATA"), os.Getenv("APPDATA"), os.Getenv("APPDATA")
		npmCache, uvCache, python = cache+"/npm-cache", cache+"/uv/cache", data+"/Python"
	}
	nativeCache, _ := os.UserCacheDir()
	nativeConfig, _ := os.UserConfigDir()
	for name, path := range map[string]string{
		"NPM_CONFIG_CACHE": npmCache, "NPM_CONFIG_USERCONFIG": home + "/.npmrc", "UV_CACHE_DIR": uvCache, "UV_PYTHON_INSTALL_DIR": data + "/uv/python",
	} {
		env[name] = filepath.Clean(path)
	}
	// These are set only for what is installed.
	for name, usual := range map[string]string{
		"UV_CONFIG_FILE": config + "/uv/uv.toml", "UV_TOOL_DIR": data + "/uv/tools", "PYTHONUSERBASE": python, "PYENV_ROOT": home + "/.pyenv",
		"MISE_DATA_DIR": data + "/mise", "MISE_CONFIG_DIR": config + "/mise", "MISE_STATE_DIR": state + "/mise", "MISE_CACHE_DIR": nativeCache + "/mise",
		"ASDF_DATA_DIR": home + "/.asdf", "ASDF_CONFIG_FILE": home + "/.asdfrc", "VOLTA_HOME": home + "/.volta",
		"CARGO_HOME": home + "/.cargo", "RUSTUP_HOME": home + "/.rustup", "DOCKER_CONFIG": home + "/.docker",
		"GOPATH": home + "/go", "GOCACHE": nativeCache + "/go-build", "GOENV": nativeConfig + "/go/env",
	} {
		if chosen := os.Getenv(name); chosen != "" {
			env[name] = chosen
		} else if exists(usual) {
			env[name] = filepath.Clean(usual)
		}
	}
	// asdf looks for versions in the folders above the one where it runs, and in HOME. The nearest wins.
	for _, folder := range slices.Backward(append(upFrom(s.Project), home)) {
		versions, _ := os.ReadFile(filepath.Join(folder, ".tool-versions"))
		for line := range strings.Lines(string(versions)) {
			line, _, _ := strings.Cut(line, "#")
			if words := strings.Fields(line); len(words) > 1 {
				env["ASDF_"+strings.ToUpper(strings.ReplaceAll(words[0], "-", "_"))+"_VERSION"] = strings.Join(words[1:], " ")
			}
		}
	}
	return env
}

// Caches lists the user's own folders in which launchers keep what they download and build.
func (s *Scratch) Caches() (folders []string) {
	settings := s.environment(nil, "")
	for _, name := range []string{"NPM_CONFIG_CACHE", "npm_config_cache", "UV_CACHE_DIR", "GOCACHE", "MISE_CACHE_DIR", "MISE_STATE_DIR"} {
		if filepath.IsAbs(settings[name]) {
			folders = append(folders, s.Real(settings[name]))
		}
	}
	return folders
}

// offline applies Offline, and keeps a launcher from asking its registry again about what has been downloaded.
func (c Command) offline() Command {
	if c.Offline == nil {
		return c
	}
	env := map[string]string{}
	if uvxInstall(c.Argv) != nil {
		env["UV_OFFLINE"] = "1"
	}
	if npxInstall(c.Argv) != nil {
		env["NPM_CONFIG_OFFLINE"] = "true"
	}
	maps.Copy(env, c.Env)
	maps.Copy(env, c.Offline)
	c.Env = env
	return c
}

// upFrom lists a folder and those above it. "" is the current one.
func upFrom(folder string) (folders []string) {
	folder, _ = filepath.Abs(folder)
	for ; folder != filepath.Dir(folder); folder = filepath.Dir(folder) {
		folders = append(folders, folder)
	}
	return folders
}

var installs memo[bool]

// prepared downloads a command's package once in a run, so that "latest" is fresh, worlds do not race
// to install, and no time-out counts the download. It returns the command set to stay with that answer.
func (s *Scratch) prepared(ctx context.Context, c Command) (Command, error) {
	if project := s.npxProject(c); project != "" {
		c.Argv = slices.Insert(slices.Clone(c.Argv), 1, "--prefix="+project)
		env := map[string]string{"PATH": os.Getenv("PATH")}
		maps.Copy(env, c.Env)
		env["PATH"] = filepath.Join(project, "node_modules", ".bin") + string(os.PathListSeparator) + env["PATH"]
		c.Env = env
		return c, nil
	}
	install := npxInstall(c.Argv)
	if install == nil {
		install = uvxInstall(c.Argv)
	}
	if install == nil {
		return c, nil
	}
	installed, err := installs.get(ctx, strings.Join(install, "\x00"), func(ctx context.Context) (bool, error) {
		out, err := s.run(ctx, Command{Argv: install, Env: c.Env, Dir: c.Dir})
		return out.Code == 0, err
	})
	// After a failed install, the command itself shows why.
	if installed && err == nil && isProgram(c.Argv, "npx") {
		env := map[string]string{"NPM_CONFIG_PREFER_OFFLINE": "true"}
		maps.Copy(env, c.Env)
		c.Env = env
	}
	return c, err
}

func isProgram(argv []string, name string) bool {
	return len(argv) > 0 && slices.Contains([]string{name, name + ".cmd", name + ".exe"}, filepath.Base(argv[0]))
}

// uvxValueFlags are the flags of uvx that take a value and say what to install.
var uvxValueFlags = strings.Fields(`--from --with -w --with-editable --with-requirements --constraints -c --overrides --python -p
	--index --default-index --index-url -i --extra-index-url --find-links -f --prerelease --exclude-newer --directory`)

// uvxInstall is a command that installs what argv would and runs nothing of it, or nil if there is none.
func uvxInstall(argv []string) []string {
	first := 1
	if isProgram(argv, "uv") && slices.Equal(argv[1:min(len(argv), 3)], []string{"tool", "run"}) {
		first = 3
	} else if !isProgram(argv, "uvx") {
		return nil
	}
	named := false
	for i := first; i < len(argv); i++ {
		flag, _, joined := strings.Cut(argv[i], "=")
		named = named || flag == "--from"
		switch {
		case !strings.HasPrefix(flag, "-") && named:
			return slices.Concat(argv[:i], []string{"python", "-c", ""})
		case !strings.HasPrefix(flag, "-"):
			return slices.Concat(argv[:i], []string{"--from", argv[i], "python", "-c", ""})
		case joined || slices.Contains([]string{"-q", "--quiet", "--isolated", "--offline", "--no-index", "--refresh", "--native-tls"}, flag):
		case slices.Contains(uvxValueFlags, flag):
			i++
		default:
			return nil
		}
	}
	return nil
}
