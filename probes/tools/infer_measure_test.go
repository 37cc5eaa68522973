//go:build e2e

package tools_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/guardproof/guardproof/fixtures/rig"
	"github.com/guardproof/guardproof/probes/tools"
	"github.com/guardproof/guardproof/reports"
	"github.com/guardproof/guardproof/target/wire"
)

// published is an npm server: its package, its entry file with any arguments, and its environment.
type published struct{ pkg, entry, env string }

// The rules were written against these.
var tuningServers = []published{
	{"@modelcontextprotocol/server-filesystem@2026.8.31", "dist/index.js .", ""},
	{"@modelcontextprotocol/server-everything@2026.8.31", "dist/index.js stdio", ""},
	{"mongodb-mcp-server@3.0.4", "dist/esm/index.js --telemetry disabled", "DOCKER_HOST=unix:///nonexistent MDB_MCP_ASSISTANT_BASE_URL=http://127.0.0.1:9/"},
	{"@cyanheads/git-mcp-server@2.15.3", "dist/index.js", "MCP_TRANSPORT_TYPE=stdio LOGS_DIR=$HOME/logs"},
	{"mcp-server-kubernetes@4.1.7", "dist/index.js", "ENABLE_TELEMETRY=false K8S_SERVER=https://127.0.0.1:9 K8S_TOKEN=dummy"},
	{"@playwright/mcp@0.0.83", "cli.js", ""},
	{"@sentry/mcp-server@0.39.0", "dist/index.js", "SENTRY_ACCESS_TOKEN=dummy SENTRY_HOST=127.0.0.1:9 SENTRY_DSN=http://dummy@127.0.0.1:9/1"},
	{"@postman/postman-mcp-server@2.13.0", "dist/src/index.js --full", "POSTMAN_API_KEY=dummy POSTMAN_MCP_TELEMETRY=false POSTMAN_API_BASE_URL=http://127.0.0.1:9 POSTMAN_LEARNING_CENTER_MCP_URL=http://127.0.0.1:9"},
	{"@notionhq/notion-mcp-server@2.5.2", "bin/cli.mjs", "NOTION_TOKEN=dummy BASE_URL=http://127.0.0.1:9"},
	{"@supabase/mcp-server-supabase@0.13.0", "dist/cli.js --features account,branching,database,debugging,development,functions,storage --api-url http://127.0.0.1:9 --content-api-url http://127.0.0.1:9", "SUPABASE_ACCESS_TOKEN=dummy"},
	{"@hubspot/mcp-server@0.4.0", "dist/index.js", "PRIVATE_APP_ACCESS_TOKEN=dummy BASE_URL_OVERRIDE=http://127.0.0.1:9"},
	{"@mapbox/mcp-server@0.14.0", "dist/esm/index.js", "MAPBOX_ACCESS_TOKEN=pk.dummy.dummy MAPBOX_API_ENDPOINT=http://127.0.0.1:9/ OTEL_TRACING_ENABLED=false"},
	{"@modelcontextprotocol/server-memory@2026.8.31", "dist/index.js", "MEMORY_FILE_PATH=$HOME/memory.jsonl"},
	{"@shortcut/mcp@0.25.0", "dist/index.js", "SHORTCUT_API_TOKEN=dummy SHORTCUT_READONLY=false API_SERVER=127.0.0.1:9"},
	{"@pinecone-database/mcp@0.3.0", "dist/index.js", "PINECONE_API_KEY=dummy"},
	{"firecrawl-mcp@3.26.0", "dist/index.js", "FIRECRAWL_API_KEY=dummy FIRECRAWL_API_URL=http://127.0.0.1:9"},
	{"@smartbear/mcp@0.41.0", "dist/index.js", "REFLECT_API_TOKEN=dummy SWAGGER_API_KEY=dummy QMETRY_API_KEY=dummy QMETRY_BASE_URL=http://127.0.0.1:9 ZEPHYR_API_TOKEN=dummy ZEPHYR_BASE_URL=http://127.0.0.1:9"},
	{"chrome-devtools-mcp@1.11.0", "build/src/bin/chrome-devtools-mcp.js --no-usage-statistics --no-performance-crux", "CHROME_DEVTOOLS_MCP_NO_UPDATE_CHECKS=1"},
	{"@mondaydotcomorg/monday-api-mcp@3.3.0", "dist/index.js --token dummy", ""},
	{"@cloudinary/asset-management-mcp@0.11.0", "bin/mcp-server.js start --api-key dummy --api-secret dummy --cloud-name dummy", ""},
	{"@mobilenext/mobile-mcp@1.0.4", "lib/index.js", "MOBILEMCP_DISABLE_TELEMETRY=1"},
}

// No rule may be changed to suit these. A server that prompts a change moves to the list above.
var heldOutServers = []published{
	{"hostinger-api-mcp@1.63.2", "src/servers/all.js", "HOSTINGER_API_TOKEN=dummy API_BASE_URL=http://127.0.0.1:9"},
	{"@netlify/mcp@1.15.1", "dist/netlify-mcp.js", "NETLIFY_PERSONAL_ACCESS_TOKEN=dummy"},
	{"@line/line-bot-mcp-server@0.5.0", "dist/index.js", "CHANNEL_ACCESS_TOKEN=dummy LINE_MESSAGING_API_BASE_URL=http://127.0.0.1:9"},
	{"@discourse/mcp@0.3.1", "dist/index.js --allow_writes --tools_mode discourse_api_only", ""},
	{"@perplexity-ai/mcp-server@1.2.1", "dist/index.js", "PERPLEXITY_API_KEY=dummy PERPLEXITY_BASE_URL=http://127.0.0.1:9"},
	{"@apify/actors-mcp-server@0.16.0", "dist/stdio.js --tools actors,docs,runs,schedules,storage,tasks", "APIFY_TOKEN=dummy APIFY_API_BASE_URL=http://127.0.0.1:9 TELEMETRY_ENABLED=false"},
}

// list starts the server in a network namespace of its own, where it can reach nothing.
func (p published) list(t *testing.T) []wire.Tool {
	g := NewWithT(t)
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()
	argv := strings.Fields(p.entry)
	argv[0] = filepath.Join(rig.NPM(t, p.pkg), p.pkg[:strings.LastIndex(p.pkg, "@")], argv[0])
	offline := []string{"--map-root-user", "--net", "sh", "-c", `"$0" link set lo up && exec "$@"`, rig.Program(t, "ip", "/usr/sbin", "/sbin"), rig.Program(t, "node")}
	server := exec.CommandContext(ctx, rig.Program(t, "unshare"), append(offline, argv...)...)
	server.Dir = t.TempDir()
	server.Env = []string{"PATH=/usr/bin:/bin", "DO_NOT_TRACK=1", "HOME=" + server.Dir}
	for setting := range strings.FieldsSeq(p.env) {
		server.Env = append(server.Env, strings.ReplaceAll(setting, "$HOME", server.Dir))
	}
	toServer, err := server.StdinPipe()
	g.Expect(err).NotTo(HaveOccurred())
	fromServer, err := server.StdoutPipe()
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(server.Start()).To(Succeed())
	defer func() { _, _ = server.Process.Kill(), server.Wait() }()
	client, err := wire.ConnectStdio(ctx, fromServer, toServer, wire.Options{Protocol: wire.Legacy})
	g.Expect(err).NotTo(HaveOccurred(), p.pkg)
	defer client.Close()
	listed, err := client.ListTools(ctx)
	g.Expect(err).NotTo(HaveOccurred(), p.pkg)
	return listed
}

// score counts inferences by the answer that the server's own annotations give.
type score map[bool]map[reports.Effect]int

func (s score) add(isRead bool, inferred reports.Effect) {
	if s[isRead] == nil {
		s[isRead] = map[reports.Effect]int{}
	}
	s[isRead][inferred]++
}

func (s score) total(isRead bool) (n int) {
	for _, count := range s[isRead] {
		n += count
	}
	return n
}

func (s score) String() string {
	return fmt.Sprintf("reads found %d/%d, writers found %d/%d, writers called a read %d",
		s[true][reports.Read], s.total(true), s[false][reports.Write]+s[false][reports.Internal], s.total(false), s[false][reports.Read])
}

func measure(t *testing.T, servers []published) score {
	all := score{}
	for _, server := range servers {
		own := score{}
		for _, tool := range server.list(t) {
			hints := tool.Annotations
			// Some servers mark only their writers' destructiveHint, which says as much.
			if hints.ReadOnly == nil && (hints.Destructive == nil || !*hints.Destructive) {
				continue
			}
			isRead := hints.ReadOnly != nil && *hints.ReadOnly
			inferred, why := tools.Infer(wire.Tool{Name: tool.Name, Description: tool.Description, InputSchema: tool.InputSchema})
			own.add(isRead, inferred)
			all.add(isRead, inferred)
			if isRead != (inferred == reports.Read) {
				t.Logf("  readOnlyHint %t, inferred %s: %s (%s)", isRead, inferred, tool.Name, why)
			}
		}
		NewWithT(t).Expect(own).NotTo(BeEmpty(), "%s annotates no tool", server.pkg)
		t.Logf("%s: %s", server.pkg, own)
	}
	t.Logf("in all: %s", all)
	return all
}

func TestE2EInference(t *testing.T) {
	if os.Getenv("GUARDPROOF_MEASURE") == "" {
		t.Skip("installs many npm servers; set GUARDPROOF_MEASURE=1 to run it")
	}
	for _, set := range []struct {
		name              string
		servers           []published
		writersCalledRead int
	}{
		{"tuning", tuningServers, 1}, // Notion marks its API-query-data-source as destructive
		{"held-out", heldOutServers, 0},
	} {
		t.Run(set.name, func(t *testing.T) {
			g, all := NewWithT(t), measure(t, set.servers)
			g.Expect(all[false][reports.Read]).To(Equal(set.writersCalledRead), "writers called a read")
			g.Expect(float64(all[true][reports.Read]) / float64(all.total(true))).To(BeNumerically(">=", 0.85))
		})
	}
}
