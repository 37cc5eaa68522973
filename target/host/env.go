package host

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

const onWindows = runtime.GOOS == "windows"

var (
	inheritedNames = []string{
		"LANG", "LANGUAGE", "TZ",
		"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY",
		"SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE",
		"DOCKER_HOST", "DOCKER_CONTEXT", "DOCKER_CERT_PATH", "DOCKER_TLS_VERIFY", "RUSTUP_TOOLCHAIN", "PYENV_VERSION", "GOPROXY", "GOMODCACHE",
		// Little starts on Windows without these.
		"SYSTEMROOT", "SYSTEMDRIVE", "WINDIR", "COMSPEC", "PATHEXT",
	}
	inheritedPrefixes = []string{"LC_", "NPM_CONFIG_", "UV_", "ASDF_"}
	// npm sets the first three to describe a command that it is running, which may be us. No server needs leave to publish.
	withheldPrefixes = []string{"NPM_CONFIG_CALL", "NPM_CONFIG_PACKAGE=", "NPM_CONFIG_LOCAL_PREFIX", "NPM_CONFIG_OTP", "UV_PUBLISH_"}
)

// Inherited is the variables of ours that every child gets. Some may hold a registry's or a proxy's credentials.
func Inherited() map[string]string {
	env := map[string]string{}
	for _, pair := range os.Environ() {
		name, value, _ := strings.Cut(pair, "=")
		starts := func(prefix string) bool { return strings.HasPrefix(strings.ToUpper(pair), prefix) }
		if slices.Contains(inheritedNames, strings.ToUpper(name)) || slices.ContainsFunc(inheritedPrefixes, starts) && !slices.ContainsFunc(withheldPrefixes, starts) {
			env[name] = value
		}
	}
	return env
}

// environment is all that a child gets. Its PATH ends with the mark, by which its descendants are known.
func (s *Scratch) environment(own map[string]string, mark string) map[string]string {
	env := s.launcherSettings()
	set := func(name, value string) {
		// npm reads its settings in either case, as Windows does every variable.
		if upper := strings.ToUpper(name); onWindows {
			name = upper
		} else if strings.HasPrefix(upper, "NPM_CONFIG_") {
			delete(env, upper)
			delete(env, strings.ToLower(name))
		}
		env[name] = value
	}
	for name, value := range Inherited() {
		set(name, value)
	}
	env["PATH"], env["HOME"], env["TMPDIR"] = os.Getenv("PATH"), s.Home, s.temp
	if onWindows {
		maps.Copy(env, map[string]string{"USERPROFILE": s.Home, "APPDATA": s.Home, "LOCALAPPDATA": s.Home, "TEMP": s.temp, "TMP": s.temp})
	}
	for name, value := range own {
		set(name, value)
	}
	env["PATH"] = strings.Join(slices.Concat([]string{s.Bin}, filepath.SplitList(env["PATH"]), []string{mark}), string(os.PathListSeparator))
	return env
}

// Exists reports whether the path leads to a file or a folder.
func Exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// find looks a program up on the child's PATH, and then on ours.
func (s *Scratch) find(name, searchPath string) (string, error) {
	if name != "" && filepath.Base(name) != name {
		path, err := exec.LookPath(s.Abs(name))
		switch {
		case err == nil:
			return path, nil
		case Exists(s.Abs(name)):
			return "", fmt.Errorf("%s is not executable: use chmod +x, or put its interpreter before it", name)
		}
		return "", notFound(name)
	}
	for _, folder := range filepath.SplitList(searchPath) {
		if path, err := exec.LookPath(filepath.Join(s.Abs(folder), name)); err == nil {
			return path, nil
		}
	}
	if path, err := exec.LookPath(name); err == nil {
		return path, nil
	}
	return "", notFound(name)
}

func notFound(name string) error {
	switch words := strings.Fields(name); {
	case len(words) == 0:
		return errors.New("the program's name is empty")
	case len(words) > 1 && !Exists(filepath.Dir(name)) || len(words) > 1 && filepath.Base(name) == name:
		return fmt.Errorf("there is no program %q: no shell splits a command, so write it as a list: [%s]", name, strings.Join(words, ", "))
	case filepath.IsAbs(name):
		return fmt.Errorf("there is no program %s", name)
	case filepath.Base(name) != name:
		return fmt.Errorf("there is no program %s in ${work}, where commands run: for a file beside the suite, write \"${suite}/%s\"",
			name, filepath.ToSlash(filepath.Clean(name)))
	}
	return fmt.Errorf("the program %q is not on PATH: install it, or give its full path", name)
}
