package draft

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/joho/godotenv"
	"github.com/pelletier/go-toml/v2"
	"github.com/tailscale/hujson"

	"github.com/guardproof/guardproof/internal/lazy"
	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/host"
	"github.com/guardproof/guardproof/target/spec"
	"github.com/guardproof/guardproof/target/wire"
)

// clientFile is where a client keeps its servers. Entries stay raw, so that
// one which is broken does not stand in the way of another.
type clientFile struct {
	MCPServers map[string]json.RawMessage `json:"mcpServers"`
	Servers    map[string]json.RawMessage `json:"servers"`
	Zed        map[string]json.RawMessage `json:"context_servers"`
	Codex      map[string]json.RawMessage `json:"mcp_servers"`
	// MCP is the same inside VS Code's settings, and Projects in Claude Code's, by folder.
	MCP      *clientFile           `json:"mcp"`
	Projects map[string]clientFile `json:"projects"`
}

type clientEntry struct {
	Type      string          `json:"type"`
	Command   any             `json:"command"`
	Args      []any           `json:"args"`
	Env       map[string]any  `json:"env"`
	EnvFile   string          `json:"envFile"`
	Cwd       string          `json:"cwd"`
	URL       string          `json:"url"`
	ServerURL string          `json:"serverUrl"`
	HTTPURL   string          `json:"httpUrl"`
	Headers   map[string]any  `json:"headers"`
	OAuth     json.RawMessage `json:"oauth"`
	Auth      json.RawMessage `json:"auth"`

	// Codex names variables in keys of their own.
	EnvVars        []any             `json:"env_vars"`
	BearerVariable string            `json:"bearer_token_env_var"`
	HTTPHeaders    map[string]any    `json:"http_headers"`
	EnvHeaders     map[string]string `json:"env_http_headers"`
	// Path is the program, in the object that older versions of Zed have as the command.
	Path string `json:"path"`
}

func (f clientFile) entries() map[string]json.RawMessage {
	all := map[string]json.RawMessage{}
	if f.MCP != nil {
		all = f.MCP.entries()
	}
	maps.Copy(all, f.Zed)
	maps.Copy(all, f.Codex)
	maps.Copy(all, f.Servers)
	maps.Copy(all, f.MCPServers)
	return all
}

// readClientFile takes the server from a client's file, and returns the folder that its paths are relative to.
func (s *Server) readClientFile(path, name string) (base string, err error) {
	text, err := conf.ReadFile(path, conf.MaxFileSize)
	if err != nil {
		return "", err
	}
	if !utf8.Valid(text) {
		return "", fmt.Errorf("%s is not UTF-8 or UTF-16 with a byte-order mark: save it as UTF-8", path)
	}
	var file clientFile
	isTOML := strings.EqualFold(filepath.Ext(path), ".toml")
	if isTOML {
		text, err = tomlToJSON(text)
	} else {
		text, err = hujson.Standardize(append(text, '\n'))
	}
	if err == nil {
		err = decodeExactly(text, &file)
	}
	if err != nil {
		// The parser quotes a word that it does not know, which may be a secret that lacks its quotes.
		problem, _, _ := strings.Cut(strings.TrimPrefix(err.Error(), "hujson: "), "invalid literal: ")
		if strings.HasSuffix(problem, ": ") {
			problem += "not a JSON value"
		}
		return "", fmt.Errorf("%s: %s", path, problem)
	}
	workspace := realPath(filepath.Dir(path))
	if strings.HasPrefix(filepath.Base(workspace), ".") { // .vscode, .cursor
		workspace = filepath.Dir(workspace)
	}
	entries, here := file.entries(), realPath(".")
	local := file.Projects[filepath.ToSlash(here)].entries()
	maps.Copy(entries, local)
	s.name, err = chooseEntry(slices.Sorted(maps.Keys(entries)), name)
	if err != nil {
		return "", fmt.Errorf("%s %w", path, err)
	}
	if local[s.name] != nil {
		workspace = here
	}
	base, err = s.takeEntry(entries[s.name], clientVariables{
		server: s, workspace: workspace, literal: isTOML, bare: isGemini(path, file),
	})
	if err != nil {
		return "", fmt.Errorf("%s: the server %q: %w", path, s.name, err)
	}
	return base, nil
}

func tomlToJSON(text []byte) ([]byte, error) {
	var file struct {
		Servers map[string]any `toml:"mcp_servers" json:"mcp_servers"`
	}
	err := toml.Unmarshal(text, &file)
	if wrong, ok := errors.AsType[*toml.DecodeError](err); ok { // its message may quote a secret
		line, column := wrong.Position()
		return nil, fmt.Errorf("line %d, column %d: not valid TOML", line, column)
	} else if err != nil {
		return nil, err
	}
	return json.Marshal(file)
}

// isGemini reports whether the file is Gemini CLI's. No other client has mcpServers in a settings.json.
func isGemini(path string, file clientFile) bool {
	folder, name := filepath.Split(realPath(path))
	return strings.Contains(filepath.Base(folder)+name, "gemini") || name == "settings.json" && file.MCPServers != nil
}

// decodeExactly keeps numbers digit for digit, and tells of a wrong type in the file's own terms.
func decodeExactly(text []byte, into any) error {
	decoder := json.NewDecoder(strings.NewReader(string(text)))
	decoder.UseNumber()
	err := decoder.Decode(into)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Errorf("%s cannot be a JSON %s", cmp.Or(wrong.Field, "it"), wrong.Value)
	}
	return err
}

func chooseEntry(names []string, name string) (string, error) {
	switch {
	case len(names) == 0:
		return "", errors.New(`has no server under "mcpServers" or "servers", nor "context_servers" or "mcp_servers"`)
	case name == "" && len(names) == 1:
		return names[0], nil
	case name == "":
		return "", fmt.Errorf("has several servers; choose one with --server: %s", strings.Join(names, ", "))
	case !slices.Contains(names, name):
		return "", errors.New(strings.TrimSuffix(fmt.Sprintf("has no server %q; %s", name, conf.Suggest(name, names)), "; "))
	}
	return name, nil
}

func (s *Server) takeEntry(raw json.RawMessage, c clientVariables) (base string, err error) {
	var entry clientEntry
	if err := decodeExactly(raw, &entry); err != nil {
		return "", err
	}
	if nested, ok := entry.Command.(map[string]any); ok {
		if err := decodeExactly(conf.ToJSON(nested), &entry); err != nil {
			return "", err
		}
		entry.Command = entry.Path
	}
	program, _ := entry.Command.(string)
	if address := cmp.Or(entry.URL, entry.ServerURL, entry.HTTPURL); address != "" {
		s.reach.URL, s.reach.Headers = c.text(address), c.texts(entry.Headers)
		for name, value := range c.texts(entry.HTTPHeaders) {
			s.reach.Headers = withEntry(s.reach.Headers, name, value)
		}
		for name, variable := range entry.EnvHeaders {
			s.reach.Headers = withEntry(s.reach.Headers, name, conf.Text("${env."+variable+"}"))
		}
		if entry.BearerVariable != "" {
			s.reach.Headers = withEntry(s.reach.Headers, "Authorization", conf.Text("Bearer ${env."+entry.BearerVariable+"}"))
		}
		if entry.Type == "sse" {
			s.reach.Transport = string(wire.SSE)
		}
		if entry.OAuth != nil || entry.Auth != nil {
			s.reach.OAuth = &spec.OAuth{}
		}
		return c.workspace, c.err
	}
	words := []string{program}
	if entry.Args == nil && !host.Exists(program) { // Cursor takes a whole command line
		words = strings.Fields(program)
	}
	if strings.TrimSpace(program) == "" {
		return "", errors.New(`it has neither "command" nor "url"`)
	}
	for _, word := range words {
		s.reach.Command = append(s.reach.Command, c.text(word))
	}
	for _, arg := range entry.Args {
		s.reach.Command = append(s.reach.Command, c.text(conf.AsText(arg)))
	}
	s.reach.Env = c.texts(entry.Env)
	for _, variable := range entry.EnvVars {
		if described, ok := variable.(map[string]any); ok {
			variable = described["name"]
		}
		if name := conf.AsText(variable); entry.Env[name] == nil && os.Getenv(name) != "" { // Codex passes over one that is not set
			s.reach.Env = withEntry(s.reach.Env, name, conf.Text("${env."+name+"}"))
		}
	}
	if entry.EnvFile != "" {
		c.err = errors.Join(c.err, s.addEnvFile(c.path(entry.EnvFile)))
	}
	base = c.path(entry.Cwd)
	return base, c.err
}

func (s *Server) addEnvFile(path string) error {
	text, err := conf.ReadFile(path, conf.MaxFileSize)
	if err != nil {
		return err
	}
	settings, err := godotenv.UnmarshalBytes(text)
	if err != nil { // its message quotes the file
		return fmt.Errorf("%s is not lines of NAME=VALUE", path)
	}
	for name, value := range settings {
		if _, set := s.reach.Env[name]; !set {
			s.reach.Env = withEntry(s.reach.Env, name, conf.Escape(value))
		}
	}
	return nil
}

// clientVariables turns the clients' variables into a suite's, and keeps the first that it cannot.
type clientVariables struct {
	server    *Server
	workspace string
	// literal is for a client that has no variables, and bare for one that also takes $NAME.
	literal, bare bool
	err           error
}

var clientVariable = lazy.Regexp(`\$\{[^}]*\}?`)

var bareVariable = lazy.Regexp(`\$([A-Za-z_]\w*)`)

func (c *clientVariables) text(written string) conf.Text {
	if c.literal {
		return conf.Escape(written)
	}
	if c.bare {
		written = bareVariable().ReplaceAllString(written, "$${$1}")
	}
	return conf.Text(clientVariable().ReplaceAllStringFunc(written, func(match string) string {
		body, closed := strings.CutSuffix(match[2:], "}")
		if !closed {
			return string(conf.Escape(match))
		}
		switch body {
		case "workspaceFolder", "workspaceRoot", "cwd":
			return string(c.server.fromSuite(c.workspace))
		case "workspaceFolderBasename":
			return string(conf.Escape(filepath.Base(c.workspace)))
		case "userHome":
			return "${env." + homeVariable() + "}"
		case "/", "pathSeparator":
			return "/"
		}
		if id, asked := strings.CutPrefix(body, "input:"); asked {
			return "${env." + asVariable(id) + "}"
		}
		body = strings.TrimPrefix(body, "env:")
		if name, _, _ := strings.Cut(body, ":-"); !variableName().MatchString(name) {
			c.err = cmp.Or(c.err, fmt.Errorf("only its client knows the value of ${%s}; give the command or --url in place of --config", name))
		}
		return "${env." + body + "}"
	}))
}

func homeVariable() string {
	if filepath.Separator == '\\' {
		return "USERPROFILE"
	}
	return "HOME"
}

func (c *clientVariables) texts(written map[string]any) (texts map[string]conf.Text) {
	for _, name := range slices.Sorted(maps.Keys(written)) {
		if written[name] != nil {
			texts = withEntry(texts, name, c.text(conf.AsText(written[name])))
		}
	}
	return texts
}

// path is a path that is needed now, made absolute.
func (c *clientVariables) path(written string) string {
	path, err := c.text(written).Expand(conf.Vars{"suite": c.server.suiteDir})
	c.err = cmp.Or(c.err, err)
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(c.workspace, path)
}
