package spec_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/guardproof/guardproof/cases/suite"
	"github.com/guardproof/guardproof/reports/redact"
)

// load reads a suite whose target has the keys, which are parted by " | ".
func load(t *testing.T, keys, rest string) *suite.Suite {
	t.Helper()
	file := filepath.Join(t.TempDir(), "suite.yaml")
	text := "version: 1\ntarget:\n  " + strings.ReplaceAll(keys, " | ", "\n  ") + "\n" + rest
	NewWithT(t).Expect(os.WriteFile(file, []byte(text), 0o644)).To(Succeed())
	loaded, err := suite.Load(file, redact.New())
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return loaded
}

// Nothing here is dialled: the hosts are only read from the text.
func TestRemoteHosts(t *testing.T) {
	t.Setenv("PGHOST", "from-env.invalid")
	t.Setenv("VENDOR", "https://vendor.invalid/mcp")
	for keys, want := range map[string]string{
		`url: "https://Sandbox.invalid.:8443/mcp"`:       "sandbox.invalid",
		`url: "${env.VENDOR}"`:                           "vendor.invalid",
		`url: "http://localhost:80@sandbox.invalid/"`:    "sandbox.invalid",
		`url: "http://localhost.sandbox.invalid/"`:       "localhost.sandbox.invalid",
		`url: "http://[2001:db8::1]:80/"`:                "2001:db8::1",
		`url: "http://[::1]:80/"`:                        "",
		`url: "http://127.0.0.1/mcp?host=x.invalid"`:     "",
		`command: [s, "mongodb://localhost,b.invalid/"]`: "b.invalid",

		`command: [s, "postgres://localhost/app?host=db.invalid"]`: "db.invalid",
		`command: [s, "postgres:///app?host=/run/postgresql"]`:     "",
		`command: [s, "postgres:///app"]`:                          "from-env.invalid",
		`command: [s, "dbname=app host=db.invalid"]`:               "db.invalid",
		`command: [s, "app:pw@tcp(db.invalid:3306)/app"]`:          "db.invalid",
		`command: [s, --db-host, db.invalid]`:                      "db.invalid",
		`command: [s, --host=db.invalid]`:                          "db.invalid",
		`command: [s, --host, 0.0.0.0, --ghost, town]`:             "",
		`command: [s, --proxy-to, "https://app.invalid"]`:          "app.invalid",
		`command: [npx, --registry=https://npm.invalid, s]`:        "",

		`command: s | env: {PGHOST: db.invalid}`:                             "db.invalid",
		`command: s | env: {API_HOST: "${env.VENDOR}"}`:                      "vendor.invalid",
		`command: s | env: {SCHEMA_REGISTRY_URL: "https://schemas.invalid"}`: "schemas.invalid",
		`command: s | env: {HTTPS_PROXY: "http://proxy.invalid"}`:            "",
		`command: s | env: {DOCKER_HOST: "unix://${work}/none.sock"}`:        "",
	} {
		loaded := load(t, keys, "")
		remote := loaded.Target.Remote(loaded.Vars(), loaded.Target.Destinations()...)
		NewWithT(t).Expect(strings.Join(remote, " ")).To(Equal(want), keys)
	}
}

func TestASavedValueDoesNotMakeAServiceRemote(t *testing.T) {
	loaded := load(t, `command: s | services: {api: {command: s}} | seed: [{run: s, save: {id: $}}, {http: "http://${service.api}/${id}"}]`, "")
	NewWithT(t).Expect(loaded.Target.Remote(loaded.Vars(), loaded.Target.Seed[1].Destinations()...)).To(BeEmpty())
	NewWithT(t).Expect(loaded.Target.SideBySide(loaded.Vars(), nil)).To(BeTrue())
}

func TestSideBySide(t *testing.T) {
	for keys, want := range map[string]bool{
		`command: s`: true,
		`command: s | url: "http://127.0.0.1:${port}"`:                          true,
		`command: [s, "db://${service.db}"] | services: {db: {command: s}}`:     true,
		`command: s | faults: {f: {break: {run: [rm, "${work}/a"]}, mend: []}}`: true,
		`url: "http://127.0.0.1:80" | isolated: true`:                           true,

		`url: "http://127.0.0.1:80"`:                                      false,
		`command: s | url: "http://127.0.0.1:80"`:                         false,
		`command: [s, "db://127.0.0.1:5432"]`:                             false,
		`command: s | services: {api: {command: [s, "db://localhost"]}}`:  false,
		`command: s | observe: {files: {dir: "${suite}"}}`:                false,
		`command: s | observe: {rows: {run: [cat, /var/rows]}}`:           false,
		`command: s | observe: {rows: {call: list}}`:                      false,
		`command: s | rate: 5`:                                            false,
		`command: s | isolated: false`:                                    false,
		`command: s | faults: {f: {break: {run: [pause, db]}, mend: []}}`: false,
		`command: s | faults: {f: {break: {manual: Pull it.}, mend: []}}`: false,
	} {
		loaded := load(t, keys, "")
		NewWithT(t).Expect(loaded.Target.SideBySide(loaded.Vars(), loaded.Claims)).To(Equal(want), keys)
	}
	loaded := load(t, "command: s", `claims: {id: a, claimed: refused, probe: approval, write: {call: w}, approve: {manual: Say yes.}, reject: {manual: Say no.}}`)
	NewWithT(t).Expect(loaded.Target.SideBySide(loaded.Vars(), loaded.Claims)).To(BeFalse(), "a person can tell only one waiting call from another")
}
