package host

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// npxCommand is an npx command line, taken apart.
type npxCommand struct {
	// flags say what to install. program is "" where the package picks it.
	flags   []string
	program string
	args    []string
}

func parseNpx(argv []string) (command npxCommand, understood bool) {
	if !isProgram(argv, "npx") {
		return command, false
	}
	named := false
	for i := 1; i < len(argv); i++ {
		switch arg := argv[i]; {
		case slices.Contains([]string{"-p", "--package"}, arg) && i+1 < len(argv):
			i++
			command.flags, named = append(command.flags, "--package="+argv[i]), true
		case slices.Contains([]string{"-y", "--yes", "-q", "--quiet", "--silent"}, arg) || strings.HasPrefix(arg, "--") && strings.Contains(arg, "="):
			command.flags, named = append(command.flags, arg), named || strings.HasPrefix(arg, "--package=")
		case arg == "--":
		case strings.HasPrefix(arg, "-"):
			return command, false
		case named:
			command.program, command.args = arg, argv[i+1:]
			return command, true
		default:
			// npx may run an installed program, and a package of that name could be anyone's.
			_, err := exec.LookPath(arg)
			command.flags, command.args = append(command.flags, "--package="+arg), argv[i+1:]
			return command, err != nil
		}
	}
	return command, false
}

// npxInstall is a command that installs what argv would and prints where, or nil if there is none.
func npxInstall(argv []string) []string {
	command, understood := parseNpx(argv)
	if !understood {
		return nil
	}
	return append([]string{argv[0], `--call=echo "$PATH"`}, command.flags...)
}

// npxProgram is the command that npx would run from the folder that its install printed, or nil.
func npxProgram(argv []string, printed string) []string {
	command, _ := parseNpx(argv)
	programs, _, _ := strings.Cut(printed, string(os.PathListSeparator))
	folder, found := strings.CutSuffix(programs, "/node_modules/.bin")
	altersNode := slices.ContainsFunc(command.flags, func(flag string) bool { return strings.HasPrefix(flag, "--node-options") })
	if !found || filepath.Base(filepath.Dir(folder)) != "_npx" || altersNode {
		return nil
	}
	for name := range readManifest(folder).Dependencies { // one, unless the command names its program
		command.program = cmp.Or(command.program, readManifest(filepath.Join(folder, "node_modules", name)).mainProgram())
	}
	if command.program == "" {
		return nil
	}
	return append([]string{filepath.Join(programs, command.program)}, command.args...)
}

// manifest is a package.json.
type manifest struct {
	Name         string
	Bin          any
	Dependencies map[string]any
}

func readManifest(folder string) (m manifest) {
	text, _ := os.ReadFile(filepath.Join(folder, "package.json"))
	_ = json.Unmarshal(bytes.TrimPrefix(text, []byte("\uFEFF")), &m) // a folder with none has no programs
	return m
}

// programs gives the file of each.
func (m manifest) programs() map[string]any {
	if file, isOne := m.Bin.(string); isOne {
		return map[string]any{path.Base(m.Name): file}
	}
	programs, _ := m.Bin.(map[string]any)
	return programs
}

// mainProgram is npm's choice: the only program, or else the one that is named like the package.
func (m manifest) mainProgram() string {
	names := slices.Sorted(maps.Keys(m.programs()))
	if len(names) > 0 && !slices.ContainsFunc(names, func(name string) bool { return fmt.Sprint(m.programs()[name]) != fmt.Sprint(m.programs()[names[0]]) }) {
		return path.Base(names[0])
	}
	if slices.Contains(names, path.Base(m.Name)) {
		return path.Base(m.Name)
	}
	return ""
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
	modules := filepath.Join(project, "node_modules")
	return readManifest(project).programs()[name] != nil || Exists(filepath.Join(modules, ".bin", name)) || Exists(filepath.Join(modules, name, "package.json"))
}
