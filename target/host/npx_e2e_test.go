//go:build e2e && unix

package host

import (
	"crypto/sha1"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/guardproof/guardproof/fixtures/rig"
)

func TestE2ENpxAsksTheRegistryOnceInARun(t *testing.T) {
	rig.Program(t, "npx")
	g, s := setUp(t)
	// The program also prints npm_command, which is set only if npx stood in between.
	g.Expect(s.WriteFile("package/cli.js", []byte("#!/usr/bin/env node\nconsole.log(require('./package.json').version + (process.env.npm_command ?? ''))"), true)).To(Succeed())
	var latest atomic.Value
	var requests atomic.Int32
	manifest := func(version string) string {
		return fmt.Sprintf(`"name":"sample-server","version":%q,"bin":{"sample-server":"cli.js"}`, version)
	}
	publish := func(version string) {
		g.Expect(s.WriteFile("package/package.json", []byte("{"+manifest(version)+"}"), false)).To(Succeed())
		g.Expect(s.Run(t.Context(), Command{Argv: []string{"tar", "czf", version + ".tgz", "package"}})).To(HaveField("Code", 0))
		latest.Store(version)
	}
	registry := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		version := latest.Load().(string)
		tarball, _ := os.ReadFile(filepath.Join(s.Work, version+".tgz"))
		if strings.HasSuffix(r.URL.Path, ".tgz") {
			_, _ = w.Write(tarball)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"name":"sample-server","dist-tags":{"latest":%q},"versions":{%[1]q:{%s,"dist":{"shasum":"%x","tarball":"http://%s/%[1]s.tgz"}}}}`,
			version, manifest(version), sha1.Sum(tarball), r.Host)
	}))
	defer registry.Close()
	command := Command{Argv: []string{"npx", "-y", "sample-server@latest"}, Env: map[string]string{
		"npm_config_registry": registry.URL, "npm_config_cache": t.TempDir(), "npm_config_userconfig": os.DevNull, "NO_PROXY": "127.0.0.1",
	}}

	for _, version := range []string{"1.0.0", "1.1.0"} {
		publish(version)
		installs.entries.Clear() // a new run
		g.Expect(s.Run(t.Context(), command)).To(HaveField("Code", 0))
		g.Expect(requests.Swap(0)).To(BeNumerically(">", 0))
		var worlds sync.WaitGroup
		for range 2 {
			_, world := setUp(t)
			worlds.Go(func() {
				if out, err := world.Run(t.Context(), command); err != nil || out.Stdout != version+"\n" {
					t.Errorf("want %s, got %+v, %v", version, out, err)
				}
			})
		}
		worlds.Wait()
		g.Expect(requests.Load()).To(BeZero())
	}
}

func TestE2ENpxRunsTheProjectsOwnProgram(t *testing.T) {
	rig.Program(t, "npx")
	g, project := setUp(t)
	_, s := setUp(t)
	registry := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		t.Errorf("the registry was asked for %s", r.URL)
		http.NotFound(w, r)
	}))
	defer registry.Close()
	for path, text := range map[string]string{
		"package.json":                        `{"name": "app", "version": "1.0.0", "bin": {"own-server": "cli.js"}}`,
		"node_modules/@acme/kit/package.json": `{"name": "@acme/kit", "version": "1.0.0", "bin": {"kit-server": "cli.js"}}`,
		"node_modules/.bin/kit-server":        "#!/bin/sh\npwd", "cli.js": "#!/bin/sh\npwd", "suites/suite.yaml": "",
	} {
		g.Expect(project.WriteFile(path, []byte(text), true)).To(Succeed())
	}
	s.Project = project.Abs("suites")
	for _, name := range []string{"kit-server", "@acme/kit", "own-server"} {
		g.Expect(s.Run(t.Context(), Command{Argv: []string{"npx", "-y", name}, Env: map[string]string{
			"npm_config_registry": registry.URL, "npm_config_cache": t.TempDir(), "npm_config_userconfig": os.DevNull, "NO_PROXY": "127.0.0.1",
		}})).To(HaveField("Stdout", s.Work+"\n"), name)
	}
}
