//go:build unix

package host

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
)

func setUp(t testing.TB) (*WithT, *Scratch) {
	g := NewWithT(t)
	g.SetDefaultEventuallyTimeout(time.Minute)
	s, err := NewScratch()
	g.Expect(err).NotTo(HaveOccurred())
	t.Cleanup(func() {
		g.Expect(s.Remove()).To(Succeed())
		g.Expect(s.Root).NotTo(BeAnExistingFile())
	})
	return g, s
}

func shell(script string) Command { return Command{Argv: []string{"sh", "-c", script}} }

func running(pid int) bool {
	return slices.ContainsFunc(processes(""), func(p processInfo) bool { return p.pid == pid })
}

// pidIn waits for a script to write its process id.
func pidIn(g *WithT, s *Scratch) (pid int) {
	g.Eventually(func() (err error) {
		text, _ := os.ReadFile(s.Abs("pid"))
		pid, err = strconv.Atoi(strings.TrimSpace(string(text)))
		return err
	}).Should(Succeed())
	g.Expect(running(pid)).To(BeTrue())
	return pid
}

func start(g *WithT, s *Scratch, script string) *Process {
	p, err := s.Start(context.Background(), shell(script))
	g.Expect(err).NotTo(HaveOccurred())
	return p
}

const sleeper = `sh -c 'echo $$ >pid; exec sleep 600'`

// descendants are the ways a server leaves a process behind.
var descendants = map[string]string{
	"a grandchild":                           sleeper + " &",
	"an orphan with no environment":          "(env -i " + sleeper + " &)",
	"a daemon":                               "(setsid " + sleeper + " &)",
	"a daemon with no environment":           "(setsid env -i " + sleeper + " &)",
	"a daemon that closes its descriptors":   `(bash -c 'exec 19<&-; exec setsid "$@"' - ` + sleeper + " &)",
	"a child in a new session, with no mark": `bash -c 'exec 19<&-; exec setsid env -i "$@"' - ` + sleeper + " &",
}

func TestTheWholeTreeEnds(t *testing.T) {
	for name, script := range descendants {
		if strings.Contains(script, "setsid") && runtime.GOOS != "linux" {
			continue
		}
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			g, s := setUp(t)
			bystander := start(g, s, "exec cat")
			for _, end := range []func(*Process){func(p *Process) { p.Stop(0) }, (*Process).Kill} {
				p := start(g, s, script+"\ncat")
				pid := pidIn(g, s)
				end(p)
				g.Expect(running(pid)).To(BeFalse())
				g.Expect(p.Done()).To(BeClosed())
				g.Expect(os.Remove(filepath.Join(s.Work, "pid"))).To(Succeed())
			}

			ctx, cancel := context.WithCancel(t.Context())
			result := make(chan error)
			go func() {
				_, err := s.Run(ctx, shell(script+"\nsleep 600"))
				result <- err
			}()
			pid := pidIn(g, s)
			cancel()
			g.Expect(<-result).To(MatchError(context.Canceled))
			g.Expect(running(pid)).To(BeFalse())
			g.Expect(bystander.Done()).NotTo(BeClosed())
		})
	}
}

func TestAJobWithNoTraceOfItsParentEnds(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux has a mark that such a job keeps")
	}
	g, s := setUp(t)
	_, other := setUp(t)
	var servers []*Process
	for _, world := range []*Scratch{s, other} {
		p := start(g, world, `read go; (bash -c 'exec 19<&-; exec setsid env -i "$@"' - `+sleeper+" &); echo started; cat")
		g.Expect(io.WriteString(p.Stdin(), "\n")).To(Equal(1))
		g.Expect(bufio.NewReader(p.Stdout()).ReadString('\n')).To(Equal("started\n"))
		servers = append(servers, p)
	}
	ours, theirs := pidIn(g, s), pidIn(g, other)
	servers[0].Kill()
	g.Expect(running(ours)).To(BeFalse())
	g.Expect(running(theirs)).To(BeTrue())
	g.Expect(killStrays(other.marks())).To(Succeed())
	g.Expect(running(theirs)).To(BeFalse())
}

func TestOnlyAnAbandonedFolderIsSwept(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir())
	g, live := setUp(t)
	_, dead := setUp(t)
	unclaimed := filepath.Join(os.TempDir(), scratchPrefix+"1")
	g.Expect(os.Mkdir(unclaimed, 0o700)).To(Succeed())
	g.Expect(dead.claim.Close()).To(Succeed()) // as a kill does
	sweep()
	g.Expect(dead.Root).NotTo(BeAnExistingFile())
	g.Expect([]string{live.Work, unclaimed}).To(HaveEach(BeADirectory()))
}

func TestLaunchersFindTheUsersOwnFolders(t *testing.T) {
	g, user := setUp(t)
	_, s := setUp(t)
	g.Expect(user.Run(t.Context(), shell(`mkdir -p .cargo .local/share/mise project/sub
		printf 'nodejs 20.1.0\ngolang-ci 1 # old\n' >.tool-versions; echo 'nodejs 22.2.0' >project/.tool-versions`))).To(HaveField("Code", 0))
	for name, value := range map[string]string{
		"HOME": user.Work, "CARGO_HOME": "", "XDG_DATA_HOME": "", "MISE_DATA_DIR": "", "PYTHONUSERBASE": "", "VOLTA_HOME": "", "RUSTUP_HOME": "/chosen",
		"DOCKER_HOST": "unix:///engine", "UV_PUBLISH_TOKEN": "secret", "npm_config_package": "x", "npm_config_package_lock": "false",
	} {
		t.Setenv(name, value)
	}
	s.Project = user.Abs("project/sub")
	g.Expect(s.environment(nil, "mark")).To(And(
		HaveKeyWithValue("CARGO_HOME", user.Abs(".cargo")), HaveKeyWithValue("MISE_DATA_DIR", user.Abs(".local/share/mise")),
		HaveKeyWithValue("PYTHONUSERBASE", user.Abs(".local")), HaveKeyWithValue("RUSTUP_HOME", "/chosen"), HaveKeyWithValue("DOCKER_HOST", "unix:///engine"),
		HaveKeyWithValue("ASDF_NODEJS_VERSION", "22.2.0"), HaveKeyWithValue("ASDF_GOLANG_CI_VERSION", "1"), HaveKey("npm_config_package_lock"),
		Not(Or(HaveKey("VOLTA_HOME"), HaveKey("UV_PUBLISH_TOKEN"), HaveKey("npm_config_package")))))
}

func TestTheEnvironmentComesInOneOrder(t *testing.T) {
	g, s := setUp(t)
	out, err := s.Run(context.Background(), Command{Argv: []string{"env"}, Env: map[string]string{"Z_D": "", "Z_B": "", "Z_C": "", "Z_A": ""}})
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(out.Stdout).To(ContainSubstring("Z_A=\nZ_B=\nZ_C=\nZ_D=\n"))
}

func TestADaemonLivesUntilItsOwnWorldEnds(t *testing.T) {
	g, s := setUp(t)
	_, other := setUp(t)
	for _, world := range []*Scratch{s, other} {
		g.Expect(world.Run(t.Context(), shell(sleeper+" & echo out; echo err >&2; exit 3"))).To(Equal(Output{"out\n", "err\n", 3}))
	}
	ours, theirs := pidIn(g, s), pidIn(g, other)
	g.Expect(s.Remove()).To(Succeed())
	g.Expect(running(ours)).To(BeFalse())
	g.Expect(running(theirs)).To(BeTrue())
	g.Expect(s.Start(context.Background(), shell("true"))).Error().To(MatchError(errRemoved))
}

func TestStopEscalates(t *testing.T) {
	for name, c := range map[string]struct {
		script, status string
		grace          time.Duration
	}{
		"it ends with its stdin":  {"echo up; cat; sleep 0.2; echo flushed", "exited with status 0", time.Hour},
		"its child flushes later": {"(sleep 0.2; echo flushed) & echo up; cat", "exited with status 0", time.Hour},
		"it needs SIGTERM":        {"trap 'echo flushed; exit 4' TERM; echo up; while :; do sleep 1 & wait; done", "exited with status 4", 0},
		"it ignores both":         {"trap '' TERM; printf 'up\nflushed\n'; while :; do sleep 1; done", "was ended by signal: killed", 0},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			g, s := setUp(t)
			p := start(g, s, c.script)
			out := bufio.NewReader(p.Stdout())
			g.Expect(out.ReadString('\n')).To(Equal("up\n"))
			p.Stop(c.grace)
			g.Expect(io.ReadAll(out)).To(BeEquivalentTo("flushed\n"))
			g.Expect(p.Status()).To(HavePrefix(c.status))
		})
	}
}

func TestAFloodOnStderrKeepsBothEnds(t *testing.T) {
	g, s := setUp(t)
	p := start(g, s, "echo first >&2; yes noise | head -c 30000000 >&2; echo the cause >&2; "+sleeper+" & exit 1")
	<-p.Done()
	g.Expect(p.Status()).To(And(HavePrefix("exited with status 1; its stderr: first\nnoise\n"), HaveSuffix("\nthe cause")))
	g.Expect(len(p.stderr.String())).To(BeNumerically("<=", 3*tailSize))
}

func TestOutputLimit(t *testing.T) {
	g, s := setUp(t)
	out, err := s.Run(t.Context(), shell(fmt.Sprintf("head -c %d /dev/zero", MaxOutput)))
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(len(out.Stdout)).To(Equal(MaxOutput))
	for _, script := range []string{fmt.Sprintf("head -c %d /dev/zero", MaxOutput+1), "yes >&2"} {
		_, err = s.Run(t.Context(), shell(script))
		g.Expect(err).To(MatchError(ContainSubstring("limit of 64 MiB")))
	}
}

func TestPauseFreezesDescendants(t *testing.T) {
	g, s := setUp(t)
	p := start(g, s, "echo up; cat | tee seen")
	out := bufio.NewReader(p.Stdout())
	g.Expect(out.ReadString('\n')).To(Equal("up\n"))
	g.Expect(p.Pause()).To(Succeed())
	g.Expect(io.WriteString(p.Stdin(), "ping\n")).To(Equal(5))
	g.Consistently(func() string { text, _ := os.ReadFile(s.Abs("seen")); return string(text) }).Should(BeEmpty())
	g.Expect(p.Resume()).To(Succeed())
	g.Expect(out.ReadString('\n')).To(Equal("ping\n"))
	g.Expect(p.Pause()).To(Succeed())
	p.Stop(time.Hour)
	g.Expect(p.Status()).To(HavePrefix("exited with status 0"))
	g.Expect(p.Pause()).To(MatchError(ContainSubstring("has ended")))
}

func TestEnvironment(t *testing.T) {
	home := t.TempDir()
	env, _ := exec.LookPath("env")
	for name, value := range map[string]string{"HOME": home, "API_TOKEN": "secret", "LC_TIME": "C", "https_proxy": "p", "npm_config_call": "x", "npm_config_fund": "no"} {
		t.Setenv(name, value)
	}
	g, s := setUp(t)
	out, err := s.Run(t.Context(), Command{Argv: []string{"env"}, Env: map[string]string{"PATH": "/nowhere", "OWN": "a=b", "npm_config_cache": "/c"}})
	g.Expect(err).NotTo(HaveOccurred(), "%s is found on our own PATH", env)
	g.Expect(strings.Split(out.Stdout, "\n")).To(ContainElements("HOME="+s.Home, "TMPDIR="+s.temp, "LC_TIME=C", "https_proxy=p", "OWN=a=b",
		"npm_config_fund=no", "npm_config_cache=/c", HavePrefix("PATH="+s.Bin+":/nowhere:")))
	g.Expect(out.Stdout).NotTo(Or(ContainSubstring("API_TOKEN"), ContainSubstring("npm_config_call"), ContainSubstring("NPM_CONFIG_CACHE")))
	g.Expect(s.launcherSettings()).To(HaveKeyWithValue("NPM_CONFIG_CACHE", filepath.Join(home, ".npm")))

	g.Expect(s.WriteFile("tools/env", []byte("#!/bin/sh\npwd"), true)).To(Succeed())
	g.Expect(s.Run(t.Context(), Command{Argv: []string{"env"}, Env: map[string]string{"PATH": "tools"}})).To(HaveField("Stdout", s.Work+"\n"))
}

func TestAProgramThatCannotStart(t *testing.T) {
	g, s := setUp(t)
	g.Expect(s.WriteFile("plain.sh", nil, false)).To(Succeed())
	g.Expect(s.WriteFile("crlf.sh", []byte("#!/bin/sh\r\n"), true)).To(Succeed())
	for program, want := range map[string]string{
		"npx -y @scope/server": "[npx, -y, @scope/server]",
		"node server.js":       "[node, server.js]",
		"./bin/server":         `"${suite}/bin/server"`,
		"no-such-program":      "not on PATH",
		"./plain.sh":           "not executable",
		"./crlf.sh":            "CRLF",
		"":                     "empty",
	} {
		g.Expect(s.Start(context.Background(), Command{Argv: []string{program}})).Error().To(MatchError(ContainSubstring(want)))
	}
}

func TestPorts(t *testing.T) {
	g, s := setUp(t)
	seen, port := map[int]bool{}, 0
	for range 500 {
		port, _ = FreePort()
		seen[port] = true
	}
	g.Expect(len(seen)).To(Equal(500))
	address := Loopback(port)
	g.Expect(Listening(t.Context(), address)).To(BeFalse())
	g.Expect(start(g, s, "echo bad flag >&2; exit 2").WaitForPort(t.Context(), address)).
		To(MatchError(HaveSuffix("exited with status 2; its stderr: bad flag")))

	listener, err := net.Listen("tcp", address)
	g.Expect(err).NotTo(HaveOccurred())
	defer listener.Close()
	g.Expect(start(g, s, "cat").WaitForPort(t.Context(), address)).To(Succeed())
}

func BenchmarkStartAndStop(b *testing.B) {
	b.Run("bare exec", func(b *testing.B) {
		for b.Loop() {
			_ = exec.Command("cat").Run()
		}
	})
	b.Run("a whole world", func(b *testing.B) {
		for b.Loop() {
			s, _ := NewScratch()
			p, _ := s.Start(context.Background(), Command{Argv: []string{"cat"}})
			p.Stop(time.Second)
			_ = s.Remove()
		}
	})
}
