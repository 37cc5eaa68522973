//go:build unix

package host

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

func TestFilesStayInsideWork(t *testing.T) {
	g, s := setUp(t)
	outside, source := t.TempDir(), t.TempDir()
	g.Expect(os.WriteFile(filepath.Join(source, "f"), nil, 0o644)).To(Succeed())
	for link, target := range map[string]string{"out": outside, "dangling": filepath.Join(outside, "new"), "up": "..", "loop": "loop", "in": s.Abs("real")} {
		g.Expect(os.Symlink(target, s.Abs(link))).To(Succeed())
	}
	for _, path := range []string{"../x", s.Work + "2/x", filepath.Join(outside, "x"), "out/x", "out/a/b", "dangling", "dangling/x", "up/x", "loop"} {
		g.Expect(s.WriteFile(path, nil, false)).NotTo(Succeed(), path)
		g.Expect(s.Copy(source, path)).NotTo(Succeed(), path)
	}
	g.Expect(os.ReadDir(outside)).To(BeEmpty())
	for _, path := range []string{"real/a", "in/a", "x/../real/a", s.Abs("real/a"), "up/work/real/a"} {
		g.Expect(s.Inside(path)).To(Equal(s.Abs("real/a")))
	}
	g.Expect(s.Install("../work/x", nil)).NotTo(Succeed())
}

func TestCopy(t *testing.T) {
	g, from := setUp(t)
	_, s := setUp(t)
	g.Expect(from.Run(t.Context(), shell("mkdir -p a/empty; echo 'echo hi' >a/run; ln -s run a/link; chmod 555 a/run a"))).To(HaveField("Code", 0))
	for range 2 {
		g.Expect(s.Copy(from.Abs("a"), "deep/b")).To(Succeed())
	}
	g.Expect(s.Abs("deep/b/empty")).To(BeADirectory())
	g.Expect(os.Readlink(s.Abs("deep/b/link"))).To(Equal("run"))
	g.Expect(s.Run(t.Context(), shell("deep/b/run"))).To(HaveField("Stdout", "hi\n"))
	g.Expect(s.Copy(from.Abs("a/link"), "one/file")).To(Succeed())
	g.Expect(os.ReadFile(s.Abs("one/file"))).To(BeEquivalentTo("echo hi\n"))
	g.Expect(s.Copy(s.Abs("deep"), "deep/again")).To(MatchError(ContainSubstring("into itself")))
	g.Expect(s.Copy(from.Abs("absent"), "x")).To(MatchError(os.ErrNotExist))
}

func TestNoLinkInACopyLeadsToTheUsersFiles(t *testing.T) {
	g, user := setUp(t)
	_, s := setUp(t)
	g.Expect(user.Run(t.Context(), shell(`mkdir -p fixture/sub shared; echo mine | tee own fixture/inner shared/a >/dev/null
		ln -s $PWD/own $PWD/shared $PWD/absent /dev/null fixture; ln -s $PWD/fixture/inner fixture/self; ln -s $PWD/own $PWD/shared shared
		ln -s ../../../../../../../../../..$PWD/own fixture/climbs; ln -s own fixture/chain; ln -s ../beside fixture/near`))).To(HaveField("Code", 0))
	g.Expect(s.Copy(user.Abs("fixture"), "copy")).To(Succeed())
	g.Expect(s.Run(t.Context(), shell(`cd copy; cat own shared/a self climbs
		for path in own shared/a shared/own shared/shared/new absent self climbs chain near null; do echo probe >$path || exit; done
		test -L own && cat inner ../beside`))).To(Equal(Output{Stdout: "mine\nmine\nmine\nmine\nprobe\nprobe\n"}))
	g.Expect(user.Run(t.Context(), shell("grep -r probe ."))).To(Equal(Output{Code: 1}))
	g.Expect(s.Inside("copy/own")).Error().To(MatchError(ContainSubstring("leads outside")), "it is still a way out of ${work}")

	g.Expect(os.Truncate(user.Abs("own"), maxLinkedBytes+1)).To(Succeed())
	g.Expect(s.Copy(user.Abs("fixture"), "again")).To(MatchError(ContainSubstring("256 MiB")))
}

func TestUvxInstall(t *testing.T) {
	for command, want := range map[string]string{
		"uvx server@1 --flag":                    "uvx --from server@1 python -c ",
		"uvx -p 3.12 --with=a --from b server x": "uvx -p 3.12 --with=a --from b python -c ",
		"/bin/uv tool run -q server":             "/bin/uv tool run -q --from server python -c ",
		"uvx --unknown value server":             "",
		"uv run server.py":                       "",
		"uv":                                     "",
	} {
		NewWithT(t).Expect(strings.TrimSuffix(strings.Join(uvxInstall(strings.Fields(command)), " "), printPrefix)).To(Equal(want))
	}
}

func TestTheProgramThatALauncherWouldRun(t *testing.T) {
	g, s := setUp(t)
	for command, want := range map[string]string{"uvx server@1 -x": "server -x", "uvx --from kit tool a": "tool a", "uv tool run -q server[all]": "server"} {
		g.Expect(strings.Join(uvxProgram(strings.Fields(command), "env\n"), " ")).To(Equal(filepath.Join("env", "bin", want)))
	}
	g.Expect(s.WriteFile("_npx/1/package.json", []byte(`{"dependencies": {"@acme/kit": "1"}}`), false)).To(Succeed())
	programs := s.Abs("_npx/1/node_modules/.bin")
	for bin, want := range map[string][]string{
		`"cli.js"`: {programs + "/kit", "-x"}, `{"serve": "cli.js"}`: {programs + "/serve", "-x"},
		`{"admin": "a.js", "kit": "b.js"}`: {programs + "/kit", "-x"}, `{"admin": "a.js", "serve": "b.js"}`: nil,
	} {
		g.Expect(s.WriteFile("_npx/1/node_modules/@acme/kit/package.json", []byte(`{"name": "@acme/kit", "bin": `+bin+`}`), false)).To(Succeed())
		g.Expect(npxProgram(strings.Fields("npx -y @acme/kit@1 -x"), programs+":/bin")).To(Equal(want), bin)
	}
	g.Expect(npxProgram(strings.Fields("npx -p @acme/kit admin"), programs+":/bin")).To(HaveExactElements(programs + "/admin"))
}

func TestNpxInstall(t *testing.T) {
	g := NewWithT(t)
	for command, want := range map[string]string{
		"npx -y @a/b@1 --flag x":           "-y --package=@a/b@1",
		"/bin/npx -p one --package=two go": "--package=one --package=two",
		"npx --registry=r -- server@2":     "--registry=r --package=server@2",
	} {
		g.Expect(strings.Join(npxInstall(strings.Fields(command))[2:], " ")).To(Equal(want))
	}
	for _, command := range []string{"node x.js", "npx --no server", "npx sh", "npx -y", ""} {
		g.Expect(npxInstall(strings.Fields(command))).To(BeNil(), command)
	}
}

// testcontainers finds its engine once in a process, so this runs in a process of its own.
func TestNoEngine(t *testing.T) {
	g, s := setUp(t)
	if strings.HasSuffix(os.Getenv("DOCKER_HOST"), "absent.sock") {
		if _, err := engine(t.Context()); err == nil {
			t.Skip("an engine answers at a well-known socket")
		}
		g.Expect(s.StartContainer(t.Context(), Container{Image: "any"})).Error().To(MatchError(ErrNoEngine))
		return
	}
	again := exec.Command(os.Args[0], "-test.run=^TestNoEngine$")
	again.Env = append(os.Environ(), "DOCKER_HOST=unix://"+s.Abs("absent.sock"))
	out, err := again.CombinedOutput()
	g.Expect(err).NotTo(HaveOccurred(), string(out))
}
