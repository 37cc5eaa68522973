package host

import (
	"bytes"
	"cmp"
	"encoding/json"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// npxInstall is a command that installs what argv would and runs nothing, or nil if there is none.
func npxInstall(argv []string) []string {
	if !isProgram(argv, "npx") {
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

// npxProject is the folder of the project whose own program an npx command names, or "". In a scratch
// folder npx would not see it, and would fetch a package of that name, which could be anyone's.
func (s *Scratch) npxProject(c Command) string {
	if !isProgram(c.Argv, "npx") {
		return ""
	}
	at := 1 + slices.IndexFunc(c.Argv[1:], func(word string) bool { return !strings.HasPrefix(word, "-") })
	choosesItself := func(flag string) bool {
		name, _, _ := strings.Cut(flag, "=")
		return slices.Contains([]string{"-p", "--package", "--prefix"}, name)
	}
	if at == 0 || slices.ContainsFunc(c.Argv[:at], choosesItself) || !filepath.IsLocal(c.Argv[at]) {
		return ""
	}
	for _, folder := range slices.Concat([]string{cmp.Or(c.Dir, s.Work)}, upFrom(s.Project), upFrom("")) {
		if hasProgram(folder, c.Argv[at]) {
			return folder
		}
	}
	return ""
}

func hasProgram(project, name string) bool {
	var own struct {
		Name string
		Bin  any
	}
	text, _ := os.ReadFile(filepath.Join(project, "package.json"))
	_ = json.Unmarshal(bytes.TrimPrefix(text, []byte("\uFEFF")), &own)
	programs, _ := own.Bin.(map[string]any)
	modules := filepath.Join(project, "node_modules")
	return programs[name] != nil || own.Bin != nil && programs == nil && path.Base(own.Name) == name ||
		exists(filepath.Join(modules, ".bin", name)) || exists(filepath.Join(modules, name, "package.json"))
}
