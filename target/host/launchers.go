package host

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"
)

// launcherSettings points launchers and version managers at what they would find under the user's own HOME.
func (s *Scratch) launcherSettings() map[string]string {
	env := map[string]string{
		"NPM_CONFIG_UPDATE_NOTIFIER": "false", "NPM_CONFIG_AUDIT": "false",
		"NODE_COMPILE_CACHE": compileCache(), // npm would else write one in TMPDIR, for no later start to use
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
		} else if Exists(usual) {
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

// compileCache is where Node.js keeps compiled code from one start to the next. It never takes any out, so that is done here once a week.
var compileCache = sync.OnceValue(prepareCompileCache)

// prepareCompileCache always gives a folder of our own, since no observer reads it and the user's may hold more than code.
func prepareCompileCache() string {
	own := filepath.FromSlash("/guardproof/node")
	caches := os.Getenv("NODE_COMPILE_CACHE")
	if !filepath.IsAbs(caches) {
		caches, _ = os.UserCacheDir()
	}
	if caches == "" {
		return os.DevNull
	}
	if strings.HasSuffix(caches, own) { // as it is for a `wrap` under test
		return caches
	}
	folder := filepath.Join(caches, own)
	if info, err := os.Stat(folder); err == nil && time.Since(info.ModTime()) > 7*24*time.Hour {
		_ = os.RemoveAll(folder) // what stays is only taking up room
	}
	if os.MkdirAll(folder, 0o700) != nil {
		return os.DevNull
	}
	return folder
}

// Caches lists the user's own folders in which launchers keep what they download and build.
func (s *Scratch) Caches() (folders []string) {
	settings := s.environment(nil, "")
	for _, name := range []string{"NPM_CONFIG_CACHE", "npm_config_cache", "UV_CACHE_DIR", "NODE_COMPILE_CACHE", "GOCACHE", "MISE_CACHE_DIR", "MISE_STATE_DIR"} {
		if filepath.IsAbs(settings[name]) {
			folders = append(folders, s.Real(settings[name]))
		}
	}
	return folders
}

// upFrom lists a folder and those above it. "" is the current one.
func upFrom(folder string) (folders []string) {
	folder, _ = filepath.Abs(folder)
	for ; folder != filepath.Dir(folder); folder = filepath.Dir(folder) {
		folders = append(folders, folder)
	}
	return folders
}
