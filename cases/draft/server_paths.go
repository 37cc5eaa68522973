package draft

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/guardproof/guardproof/internal/lazy"
	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/host"
)

// launchers take a subcommand or a package as their first word, even where a folder has that name.
var launchers = []string{"bun", "bunx", "cargo", "deno", "docker", "dotnet", "go", "guardproof", "npm", "npx", "pipx", "pnpm", "podman", "poetry", "uv", "uvx", "yarn"}

// anchorPaths writes each path that is relative to base from ${suite}, since the server will run in a scratch folder.
func (s *Server) anchorPaths(base string) {
	command := s.reach.Command
	awaitsName := len(command) > 0 && slices.Contains(launchers, strings.TrimSuffix(filepath.Base(string(command[0])), ".exe"))
	for i, arg := range command {
		word := string(arg)
		isName := i == 0 || command[i-1] == "-m"
		if i > 0 && awaitsName && !strings.HasPrefix(word, "-") {
			isName, awaitsName = filepath.Ext(word) == "", word == "run"
		}
		if flag, value, joined := strings.Cut(word, "="); joined && !strings.ContainsAny(flag, `/\`) {
			command[i] = conf.Text(flag+"=") + s.anchored(base, conf.Text(value), true)
		} else if !isName || strings.HasPrefix(word, ".") || i == 0 && strings.ContainsAny(word, `/\`) {
			command[i] = s.anchored(base, arg, i > 0)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(s.reach.Env)) {
		// NODE_ENV=test names no folder, though there may be one.
		if value := s.reach.Env[name]; strings.ContainsAny(string(value), `./\`) || namesPlace().MatchString(name) {
			s.reach.Env[name] = s.anchored(base, value, true)
		}
	}
}

var (
	namesPlace = lazy.Regexp(`(?i)(dir|directory|folder|path|root|file)s?$`)
	// pathInside finds the path in "./data:/data" and in "sqlite:///app.db".
	pathInside = lazy.Regexp(`^(sqlite:///|sqlite:|file:)?([^:]+)(:/.*)?$`)
)

// anchored returns the text from ${suite} if it is a relative path, and otherwise as it is.
func (s *Server) anchored(base string, text conf.Text, mayBeData bool) conf.Text {
	literal, err := text.Expand(conf.Vars{"suite": s.suiteDir})
	if err != nil || literal == "" {
		return text
	}
	before, path, after := "", literal, ""
	if parts := pathInside().FindStringSubmatch(literal); parts != nil && !filepath.IsAbs(literal) && (parts[3] == "" || strings.ContainsAny(parts[2][:1], "./")) {
		before, path, after = parts[1], parts[2], parts[3]
	}
	full := path
	if !filepath.IsAbs(path) {
		full = filepath.Join(realPath(base), path)
	}
	// A file that is still to be made may as well be made in the scratch folder, unless its own folder is here.
	newFile := strings.HasPrefix(path, ".") && filepath.Dir(filepath.Clean(path)) != "." && host.Exists(filepath.Dir(full))
	if !host.Exists(full) && !newFile {
		return text
	}
	if !filepath.IsAbs(path) && !hasVariable(text) {
		text = conf.Escape(before) + s.fromSuite(full) + conf.Escape(after)
	}
	if mayBeData && !isProgram().MatchString(full) && !slices.Contains(s.Outside, string(text)) {
		s.Outside = append(s.Outside, string(text))
	}
	return text
}

var (
	isProgram = lazy.Regexp(`\.([cm]?[jt]s|py|rb|php|sh|jar|dll|exe)$`)
	reference = lazy.Regexp(`(^|[^$])\$\{`)
)

func hasVariable(text conf.Text) bool { return reference().MatchString(string(text)) }

// fromSuite writes an absolute path so that it moves with the suite.
func (s *Server) fromSuite(path string) conf.Text {
	relative, err := filepath.Rel(s.suiteDir, path)
	switch {
	case err != nil: // on another drive
		return conf.Escape(path)
	case relative == ".":
		return "${suite}"
	}
	return "${suite}/" + conf.Escape(filepath.ToSlash(relative))
}
