//go:build e2e && unix

package host

import (
	"bufio"
	"context"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/guardproof/guardproof/fixtures/rig"
)

func published(g Gomega, p *Process) string {
	out, err := exec.Command("docker", "port", p.family.(*runningContainer).id).Output()
	g.Expect(err).NotTo(HaveOccurred())
	return strings.TrimSpace(string(out))
}

func TestE2EContainers(t *testing.T) {
	if !rig.Docker(t) {
		return
	}
	folder := rig.Image(t, "./target/host/testdata/guest", "USER 4321", "EXPOSE 8080 9090")

	t.Run("stdio, as another user", func(t *testing.T) {
		g, s := setUp(t)
		g.Expect(s.WriteFile("seeded/old", nil, false)).To(Succeed())
		p, err := s.StartContainer(t.Context(), Container{Build: folder, Args: []string{"echo"}, Env: map[string]string{"NOTE": "kept"}, Stdio: true})
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(published(g, p)).To(BeEmpty())
		g.Expect(io.WriteString(p.Stdin(), "ping\n")).To(Equal(5))
		p.Stop(time.Minute)
		g.Expect(io.ReadAll(p.Stdout())).To(BeEquivalentTo("ping\n"))
		g.Expect(p.Status()).To(Equal("exited with status 7; its stderr: goodbye"))
		g.Expect(rig.Containers(t, os.Getpid())).To(BeEmpty())
		g.Expect(filepath.Join(s.Work, "seeded/new")).To(BeARegularFile())

		g.Expect(s.removeAsEngine(s.image)).To(Succeed())
		g.Expect(filepath.Join(s.Work, "made")).To(BeARegularFile(), "anyone can now remove it from Work")
	})

	t.Run("a port, a pause, and a server that will not stop", func(t *testing.T) {
		g, s := setUp(t)
		port, err := FreePort()
		g.Expect(err).NotTo(HaveOccurred())
		address := Loopback(port)
		p, err := s.StartContainer(t.Context(), Container{Build: folder, Args: []string{"serve"}, HostPort: port, Port: 8080})
		g.Expect(err).NotTo(HaveOccurred())
		p.DiscardStdout()
		g.Expect(published(g, p)).To(Equal("8080/tcp -> " + address))

		early, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		g.Expect(p.WaitForPort(early, address)).To(MatchError(ContainSubstring("0.0.0.0")))
		g.Expect(s.WriteFile("go", nil, false)).To(Succeed())
		g.Expect(p.WaitForPort(t.Context(), address)).To(Succeed())
		get := func(limit time.Duration) error {
			response, err := (&http.Client{Timeout: limit}).Get("http://" + address)
			if err == nil {
				response.Body.Close()
			}
			return err
		}
		g.Expect(get(time.Minute)).To(Succeed())
		g.Expect(p.Pause()).To(Succeed())
		g.Expect(get(300 * time.Millisecond)).NotTo(Succeed())
		g.Expect(p.Resume()).To(Succeed())
		g.Expect(get(time.Minute)).To(Succeed())
		p.Stop(0)
		g.Expect(p.Status()).To(HavePrefix("exited with status 137"))
	})

	t.Run("it reaches our loopback, where its suite says", func(t *testing.T) {
		g, s := setUp(t)
		port, err := FreePort()
		g.Expect(err).NotTo(HaveOccurred())
		listener, err := net.Listen("tcp", Loopback(port))
		g.Expect(err).NotTo(HaveOccurred())
		defer listener.Close()
		go func() {
			_ = http.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, r.URL.Path+"\n") }))
		}()
		url := "http://" + Loopback(port) + "/hello"
		p, err := s.StartContainer(t.Context(), Container{Build: folder, Args: []string{"fetch", "127.0.0.1:8080 " + url}, Env: map[string]string{"URL": url}, Stdio: true})
		g.Expect(err).NotTo(HaveOccurred())
		out := bufio.NewReader(p.Stdout())
		told, _ := out.ReadString('\n')
		g.Expect(out.ReadString('\n')).To(Equal("/hello\n"), p.Status)
		g.Expect(told).To(HavePrefix("127.0.0.1:8080 http://"))

		if relayed := strings.Fields(told)[1]; !strings.Contains(relayed, "host.docker.internal") {
			stranger, err := s.StartContainer(t.Context(), Container{Build: folder, Args: []string{"fetch", ""}, Env: map[string]string{"URL": relayed}})
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(io.ReadAll(stranger.Stdout())).To(BeEquivalentTo("\n"))
		}
	})

	t.Run("Remove ends a paused container", func(t *testing.T) {
		g, s := setUp(t)
		p, err := s.StartContainer(t.Context(), Container{Build: folder, Args: []string{"serve"}})
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(p.Pause()).To(Succeed())
		g.Expect(rig.Containers(t, os.Getpid())).To(HaveLen(1))
	})

	t.Run("the folder was built once", func(t *testing.T) {
		g := NewWithT(t)
		g.Expect(os.WriteFile(filepath.Join(folder, "Dockerfile"), []byte("nonsense"), 0o644)).To(Succeed())
		g.Expect(Container{Build: folder}.Prepare(t.Context())).To(HavePrefix("guardproof-build:"))
	})

	t.Run("a Dockerfile that needs BuildKit", func(t *testing.T) {
		t.Setenv("DOCKER_BUILDKIT", "1") // the default from Docker 23
		g, folder := NewWithT(t), t.TempDir()
		g.Expect(os.WriteFile(filepath.Join(folder, "Dockerfile"), []byte("FROM scratch\nCOPY --chmod=755 Dockerfile /x"), 0o644)).To(Succeed())
		_, err := Container{Build: folder}.Prepare(t.Context())
		if err != nil && strings.Contains(err.Error(), "buildx component is missing") {
			t.Skip("this docker command has no buildx")
		}
		g.Expect(err).NotTo(HaveOccurred())
	})

	t.Run("what cannot build or start", func(t *testing.T) {
		g, s := setUp(t)
		for dockerfile, want := range map[string]string{
			"nonsense":                       "unknown instruction",
			"FROM scratch\nCOPY absent /x":   "absent",
			"FROM scratch\nCMD [\"/ghost\"]": "/ghost",
		} {
			broken := t.TempDir()
			g.Expect(os.WriteFile(filepath.Join(broken, "Dockerfile"), []byte(dockerfile), 0o644)).To(Succeed())
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			_, err := s.StartContainer(ctx, Container{Build: broken})
			g.Expect(ctx.Err()).NotTo(HaveOccurred())
			g.Expect(err).To(MatchError(ContainSubstring(want)))
			cancel()
		}
		_, err := s.StartContainer(t.Context(), Container{Build: t.TempDir()})
		g.Expect(err).To(MatchError(ContainSubstring("no Dockerfile")))
	})

	NewWithT(t).Expect(rig.Containers(t, os.Getpid())).To(BeEmpty())
}
