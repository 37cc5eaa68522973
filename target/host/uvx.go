package host

import (
	"path/filepath"
	"slices"
	"strings"
)

// uvxValueFlags are the flags of uvx that take a value and say what to install.
var uvxValueFlags = strings.Fields(`--from --with -w --with-editable --with-requirements --constraints -c --overrides --python -p
	--index --default-index --index-url -i --extra-index-url --find-links -f --prerelease --exclude-newer --directory`)

// uvxInstall is a command that installs what argv would and prints where, or nil if there is none.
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
			return slices.Concat(argv[:i], []string{"python", "-c", printPrefix})
		case !strings.HasPrefix(flag, "-"):
			return slices.Concat(argv[:i], []string{"--from", argv[i], "python", "-c", printPrefix})
		case joined || slices.Contains([]string{"-q", "--quiet", "--isolated", "--offline", "--no-index", "--refresh", "--native-tls"}, flag):
		case slices.Contains(uvxValueFlags, flag):
			i++
		default:
			return nil
		}
	}
	return nil
}

const printPrefix = "import sys; print(sys.prefix)"

// uvxProgram is the command that uvx would run from the environment that its install printed, or nil.
func uvxProgram(argv []string, printed string) []string {
	install := uvxInstall(argv)
	at := len(install) - len([]string{"python", "-c", printPrefix})
	if install[at-2] == "--from" && install[at-1] == argv[at-2] && argv[at-2] != "--from" { // the package names the program
		at -= 2
	}
	name, _, _ := strings.Cut(strings.NewReplacer("@", "=", "[", "=", "<", "=", ">", "=", "~", "=").Replace(argv[at]), "=")
	return append([]string{filepath.Join(strings.TrimSpace(printed), "bin", name)}, argv[at+1:]...)
}
