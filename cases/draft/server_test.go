package draft

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"golang.org/x/text/encoding/unicode"

	"github.com/guardproof/guardproof/reports/redact"
	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/spec"
)

// inFolderWith moves into a new folder that has the files, and those folders whose names end in a slash.
func inFolderWith(t *testing.T, files map[string]string) {
	t.Chdir(t.TempDir())
	for name, text := range files {
		NewWithT(t).Expect(os.MkdirAll(filepath.Dir(name), 0o755)).To(Succeed())
		if !strings.HasSuffix(name, "/") {
			NewWithT(t).Expect(os.WriteFile(name, []byte(text), 0o644)).To(Succeed())
		}
	}
}

func serverOf(t testing.TB, from Source) *Server {
	t.Helper()
	from.Timeout = spec.DefaultTimeout
	server, err := from.Server(".", redact.New())
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return server
}

func TestRelativePathsAreWrittenFromTheSuite(t *testing.T) {
	inFolderWith(t, map[string]string{"bin/server": "", "server.js": "", "app.db": "", "data/": "", "run/": "", "serve/": "", "test/": "", "mcp/git/": ""})
	for typed, want := range map[string]string{
		"bin/server data":               "${suite}/bin/server ${suite}/data",
		"node server.js --root=data .":  "node ${suite}/server.js --root=${suite}/data ${suite}",
		"data ./data/new.db new.db":     "data ${suite}/data/new.db new.db",
		"x sqlite:///app.db ..":         "x sqlite:///${suite}/app.db ${suite}/..",
		"npx -y data data":              "npx -y data ${suite}/data",
		"uv run server.js":              "uv run ${suite}/server.js",
		"python -m serve":               "python -m serve",
		"guardproof serve --state data": "guardproof serve --state ${suite}/data",
		"docker run -i mcp/git":         "docker run -i mcp/git",
		"docker run -v ./data:/data x":  "docker run -v ${suite}/data:/data x",
		"x ${work}/a ${other} $HOME":    "x ${work}/a $${other} $HOME",
	} {
		server := serverOf(t, Source{Command: strings.Fields(typed)})
		NewWithT(t).Expect(strings.Join(conf.Strings(server.written.Command), " ")).To(Equal(want))
	}
	server := serverOf(t, Source{Command: []string{"node", "server.js", realPath("app.db")}, Env: []string{"NODE_ENV=test", "DATA_DIR=data"}})
	NewWithT(t).Expect(server.written.Env).To(Equal(map[string]conf.Text{"NODE_ENV": "test", "DATA_DIR": "${suite}/data"}))
	NewWithT(t).Expect(server.Outside).To(Equal([]string{realPath("app.db"), "${suite}/data"}))
}

func TestSecretsBecomeVariables(t *testing.T) {
	inFolderWith(t, nil)
	command := func(args ...string) Source { return Source{Command: append([]string{"server"}, args...)} }
	env := func(setting string) Source { return Source{Command: []string{"server"}, Env: []string{setting}} }
	for _, test := range []struct {
		secret string
		from   Source
	}{
		{"hunter", command("--password", "hunter")},
		{"hunter", command("--api-key=hunter")},
		{"hunter", command("--accessToken", "hunter=a")},
		{"hunter", command("--token", "-hunter")},
		{"hunter", command("-e", "DB_PASS=hunter")},
		{"hunter", command("--header", "X-Tenant:hunter")},
		{"hunter", command("Authorization: Bearer hunter")},
		{"hunter", command("--config", `{"apiKey": "hunter"}`)},
		{"hunter", command("Server=db;User Id=sa;Password=hunter")},
		{"hunter", command("sh", "-c", "API_KEY=hunter server")},
		{"hunter", command("sh", "-c", "server --token hunter")},
		{"hunter", command("postgres://app:hunter@127.0.0.1:${port}/db")},
		{"pw1", command("postgres://app:pw1@127.0.0.1/db")},
		{"hunter", command("https://hunter@127.0.0.1/repo")},
		{"ghp_abcdefghijkl", command("-t", "ghp_abcdefghijkl")},
		{"Zx81kQp0Lm3vB7==", command("Zx81kQp0Lm3vB7==")},
		{"hunter", env("GITHUB_PAT=hunter")},
		{"hunter", env("PGPASSWORD=hunter")},
		{"hunter", env("OPENAI_APIKEY=hunter")},
		{"hunter", env("LOGIN=hunter!2")},
		{"hunter", env("API_KEY=${env.NO_SUCH_VARIABLE:-hunter}")},
		{"hunter", env(`OPENAPI_MCP_HEADERS={"X-Who": "hunter"}`)},
		{"hun$${ter", env("API_KEY=hun${ter")},
		{"123456", env("DB_PASSWORD=123456")},
		{"hunter", Source{URL: "http://127.0.0.1/mcp", Headers: []string{"X-Tenant: hunter"}}},
		{"hunter", Source{URL: "http://127.0.0.1/mcp?apiKey=hunter"}},
		{"hunter", Source{URL: "http://127.0.0.1:${port}/mcp?key=hunter", Command: []string{"server"}}},
		{"Zx81kQp0Lm3vB7", Source{URL: "http://127.0.0.1/s/Zx81kQp0Lm3vB7/mcp"}},
		{"3f2504e0", Source{URL: "http://127.0.0.1/3f2504e0-4f89-41d3-9a0c-030582330100/mcp"}},
	} {
		t.Run(test.secret, func(t *testing.T) {
			g, server := NewWithT(t), serverOf(t, test.from)
			made, err := server.Draft(&Listing{})
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(string(made.Text)).NotTo(ContainSubstring(test.secret))

			// With the variables set, the server is given just what it was given before.
			for _, variable := range server.Variables {
				t.Setenv(variable.Name, variable.Value)
			}
			vars := conf.Vars{"port": "1"}
			before, err := conf.Expand(server.reach, vars)
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(conf.Expand(server.written, vars)).To(Equal(before))
		})
	}
}

func TestSettingsStayAsTheyAre(t *testing.T) {
	inFolderWith(t, map[string]string{"key.json": ""})
	server := serverOf(t, Source{
		Command: []string{"npx", "-y", "@upstash/context7-mcp@4.1.1", "--no-auth", "--mode=read-only", "image@sha256:" + strings.Repeat("a1", 32), "postgres://app@127.0.0.1/db"},
		Env:     []string{"LOG_LEVEL=debug", "AUTH_ENABLED=false", "REGION=us-east-1", "CREDENTIALS=key.json", "API_TOKEN=${env.PATH}"},
		URL:     "http://127.0.0.1:${port}/mcp?read_only=true", Headers: []string{"X-Readonly: true", "Authorization: Bearer ${env.PATH}"},
	})
	NewWithT(t).Expect(server.written).To(Equal(server.reach))
}

func TestAVariableThatHoldsSomethingElseIsNotTaken(t *testing.T) {
	t.Setenv("API_TOKEN", "the-production-token")
	server := serverOf(t, Source{Command: []string{"server"}, Env: []string{"API_TOKEN=the-sandbox-token"}})
	NewWithT(t).Expect(server.written.Env).To(HaveKeyWithValue("API_TOKEN", conf.Text("${env.API_TOKEN_2}")))
}

func TestEachClientsSpelling(t *testing.T) {
	t.Setenv("REGION", "eu")
	const entry = `{"desk": {"command": "node", "args": ["server.js", 9007199254740993], "env": {"REGION": "${REGION}", "GONE": null}}}`
	clean := "// Zoë's servers\n{\n\t\"mcpServers\": " + entry + ", /* the rest */\n} // end"
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(clean, "\n", "\r\n"))
	files := map[string]string{
		".mcp.json": clean, "crlf.json": strings.ReplaceAll(clean, "\n", "\r\n"), "bom.json": "\uFEFF" + clean, "utf 16 é.json": utf16,
		".cursor/mcp.json":      `{"mcpServers": {"desk": {"command": "node ${workspaceFolder}${/}server.js 9007199254740993", "env": {"REGION": "${env:REGION}"}}}}`,
		".vscode/mcp.json":      `{"inputs": [], "servers": ` + strings.Replace(entry, "${REGION}", "${input:region}", 1) + `}`,
		".vscode/settings.json": `{"editor.tabSize": 2, "mcp": {"servers": ` + entry + `}}`,
		".gemini/settings.json": `{"mcpServers": ` + strings.Replace(entry, "${REGION}", "$REGION", 1) + `}`,
		".zed/settings.json":    `{"context_servers": ` + entry + `}`,
		".zed/older.json":       `{"context_servers": {"desk": {"command": {"path": "node", "args": ["server.js", 9007199254740993], "env": {"REGION": "${REGION}"}}}}}`,
		".codex/config.toml":    "\uFEFFmodel = 'm'\r\n[mcp_servers.desk]\r\ncommand = 'node'\r\nargs = ['server.js', '9007199254740993']\r\nenv_vars = ['REGION', 'NO_SUCH_VARIABLE']\r\n",
		"elsewhere/mcp.json":    `{"mcpServers": ` + strings.Replace(entry, `"command"`, `"cwd": "..", "command"`, 1) + `}`,
	}
	inFolderWith(t, files)
	files["elsewhere/claude.json"] = `{"projects": {` + string(conf.ToJSON(filepath.ToSlash(realPath(".")))) + `: {"mcpServers": ` + entry + `}}}`
	NewWithT(t).Expect(os.WriteFile("elsewhere/claude.json", []byte(files["elsewhere/claude.json"]), 0o644)).To(Succeed())
	NewWithT(t).Expect(os.WriteFile("server.js", nil, 0o644)).To(Succeed())
	for path := range files {
		NewWithT(t).Expect(serverOf(t, Source{Config: path}).written).To(Equal(spec.Reach{
			Command: []conf.Text{"node", "${suite}/server.js", "9007199254740993"}, Env: map[string]conf.Text{"REGION": "${env.REGION}"},
		}), path)
	}
}

func TestOnlyAClientsOwnVariablesAreTaken(t *testing.T) {
	t.Setenv("KEY", "the-key")
	inFolderWith(t, map[string]string{
		"mcp.json": `{"mcpServers": {"a": {"command": "sh", "args": ["-c", "echo $KEY"]}}}`,
		"bad.toml": "[mcp_servers.a]\nurl = hunter",
		"config.toml": `[mcp_servers.a]
			url = "http://127.0.0.1/${KEY}"
			bearer_token_env_var = "KEY"
			http_headers = {X-Readonly = "true"}
			env_http_headers = {X-Key = "KEY"}`,
	})
	g := NewWithT(t)
	g.Expect(serverOf(t, Source{Config: "mcp.json"}).written.Command).To(ContainElement(conf.Text("echo $KEY")))
	g.Expect(serverOf(t, Source{Config: "config.toml"}).written).To(Equal(spec.Reach{URL: "http://127.0.0.1/$${KEY}",
		Headers: map[string]conf.Text{"Authorization": "Bearer ${env.KEY}", "X-Key": "${env.KEY}", "X-Readonly": "true"}}))
	g.Expect(Source{Config: "bad.toml"}.Server(".", redact.New())).Error().To(MatchError("bad.toml: line 2, column 7: not valid TOML"))
}

func TestAnEnvFileIsReadAndKeptSecret(t *testing.T) {
	inFolderWith(t, map[string]string{
		"mcp.json": `{"servers": {"desk": {"command": "server", "envFile": "${workspaceFolder}/.env", "env": {"LEVEL": "info"}}}}`,
		".env":     "LEVEL=debug\r\nDESK_TOKEN='hunter'\r\n",
	})
	server := serverOf(t, Source{Config: "mcp.json"})
	NewWithT(t).Expect(server.reach.Env).To(HaveKeyWithValue("DESK_TOKEN", conf.Text("hunter")))
	NewWithT(t).Expect(server.written.Env).To(Equal(map[string]conf.Text{"LEVEL": "info", "DESK_TOKEN": "${env.DESK_TOKEN}"}))
}

func TestABadClientFileIsExplained(t *testing.T) {
	for text, want := range map[string]string{
		"{\n\"servers\": {\"a\": {\"env\": {\"KEY\": hunter}}}}": "mcp.json: line 2, column 34: not a JSON value",
		"":                       "mcp.json: line 2, column 1",
		"{\"\xe9\": 1}":          "save it as UTF-8",
		`[]`:                     "it cannot be a JSON array",
		`{}`:                     `has no server under "mcpServers" or "servers"`,
		`{"servers": {"a": {}}}`: `neither "command" nor "url"`,
		`{"servers": {"a": {"command": "x", "args": "y"}}}`: `the server "a": args cannot be a JSON string`,
		`{"servers": {"a": {"command": "${config:node}"}}}`: "only its client knows the value of ${config:node}",
	} {
		inFolderWith(t, map[string]string{"mcp.json": text})
		_, err := Source{Config: "mcp.json", Timeout: time.Second}.Server(".", redact.New())
		NewWithT(t).Expect(err).To(MatchError(ContainSubstring(want)))
		NewWithT(t).Expect(err.Error()).NotTo(ContainSubstring("hunter"))
	}
}
