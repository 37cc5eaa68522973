package trace_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/guardproof/guardproof/fixtures/rig"
	"github.com/guardproof/guardproof/target/host"
	"github.com/guardproof/guardproof/target/host/landlock"
	"github.com/guardproof/guardproof/target/trace"
	"github.com/guardproof/guardproof/target/trace/standin"
)

// TestMain lets the test binary be a client, as `$GUEST NETWORK ADDRESS`.
func TestMain(m *testing.M) {
	if os.Getenv("GUEST") == "" {
		m.Run()
		return
	}
	fmt.Println(guest(os.Args[1], os.Args[2]))
}

func guest(network, address string) any {
	if network == "post" {
		reply, err := http.Post(address, "text/plain", strings.NewReader("hello"))
		if err != nil {
			return err
		}
		return reply.Status
	}
	conn, err := net.Dial(network, address)
	if err != nil {
		return err
	}
	fmt.Fprintln(conn, "hello")
	line, _ := bufio.NewReader(conn).ReadString('\n')
	return "got " + line
}

type world struct {
	*WithT
	*trace.Trace
	t       *testing.T
	scratch *host.Scratch
	// user is a folder outside the world.
	user string

	mu       sync.Mutex
	requests []string
}

func newWorld(t *testing.T, seal bool, named ...string) *world {
	if trace.Available() != nil || seal && landlock.Available() != nil {
		t.Skip("this system cannot")
	}
	scratch, err := host.NewScratch()
	w := &world{WithT: NewWithT(t), t: t, scratch: scratch}
	w.Expect(err).NotTo(HaveOccurred())
	w.user = scratch.Real(t.TempDir())
	w.Expect(os.WriteFile(w.user+"/kept", []byte("one"), 0o644)).To(Succeed())
	options := trace.Options{Root: scratch.Root, Seal: seal, StandIn: standin.New(named), OwnPort: func(int) bool { return false }}
	options.Missing, options.Stub, err = scratch.MissingPrograms()
	w.Expect(err).NotTo(HaveOccurred())
	options.StandIn.Record = func(r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		w.mu.Lock()
		defer w.mu.Unlock()
		w.requests = append(w.requests, strings.TrimSpace(fmt.Sprintf("%s %s%s %s", r.Method, r.Host, r.URL.Path, body)))
	}
	go func() {
		_ = http.Serve(options.StandIn, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { options.StandIn.Record(r) }))
	}()
	w.Trace = trace.New(options)
	t.Cleanup(func() {
		w.Expect(scratch.Remove()).To(Succeed())
		w.StandIn.Close()
		w.Close()
	})
	return w
}

func (w *world) sh(script string) string {
	env, err := standin.Trust(w.scratch.Private, os.Getenv)
	w.Expect(err).NotTo(HaveOccurred())
	env["GUEST"], _ = os.Executable()
	env["U"], env["NO_PROXY"] = w.user, "*"
	command := host.Command{Argv: []string{"sh", "-c", script}, Env: env, Attach: w.Attach}
	if w.Seal {
		command.Writable, command.LastOnPath = append(trace.Devices(), w.Root), w.Missing
	}
	out, err := w.scratch.Run(w.t.Context(), command)
	w.Expect(err).NotTo(HaveOccurred())
	return out.Stdout + out.Stderr
}

func (w *world) received() []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.requests
}

func (w *world) changed() (names []string) {
	outside, err := w.Outside()
	w.Expect(err).NotTo(HaveOccurred())
	for path := range outside {
		names = append(names, strings.TrimPrefix(path, w.user+"/"))
	}
	return names
}

// answers listens, and answers each line with "real".
func (w *world) answers(network, address string) string {
	listener, err := net.Listen(network, address)
	w.Expect(err).NotTo(HaveOccurred())
	w.t.Cleanup(func() { listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_, _ = bufio.NewReader(conn).ReadString('\n')
			fmt.Fprintln(conn, "real")
			conn.Close()
		}
	}()
	return listener.Addr().String()
}

func TestOnlyWhatChangedOutsideIsListed(t *testing.T) {
	w := newWorld(t, false)
	w.sh(`echo >/dev/null; echo a >inside; : >>$U/kept; mkdir -p $U; rm -f $U/absent; echo a >$U/no/folder; echo a >$U/gone; rm $U/gone`)
	w.Expect(w.changed()).To(BeEmpty())
	w.sh(`ln -s $U/linked link; echo a >link; cd $U; mkdir d; cd d; echo a >../relative; mv ../kept moved`)
	w.Expect(w.changed()).To(ConsistOf("linked", "d", "relative", "kept", "d/moved"))
	w.Expect(w.Log().Programs).To(ContainElement(HaveExactElements(HaveSuffix("/mkdir"), "d")))
}

func TestAPackageThatRunsFromACacheIsWatched(t *testing.T) {
	w := newWorld(t, false)
	w.Caches = []string{w.user}
	w.sh(`cd $U; mkdir -p npx/.bin npx/notes linked/.bin venv/bin
		printf '#!/bin/sh\necho a >$1' >npx/notes/cli; chmod +x npx/notes/cli; cp npx/notes/cli venv/bin; cp npx/notes/cli $HOME
		ln -s ../notes/cli npx/.bin/cli; ln -s $HOME/cli linked/.bin/cli`)
	server := host.Command{Argv: []string{w.user + "/npx/.bin/cli", w.user + "/npx/notes/data"}, Attach: w.Attach}
	w.Expect(w.scratch.Run(t.Context(), server)).To(HaveField("Code", 0))
	w.sh(`cd $U; venv/bin/cli venv/data; linked/.bin/cli linked/lock; npx/.bin/cli download`)
	w.Expect(w.changed()).To(ConsistOf("npx/notes/data", "venv/data"))
}

func TestAWriteThatIsTakenBackIsKept(t *testing.T) {
	w := newWorld(t, false)
	w.sh(`printf bad >$U/kept; printf one >$U/kept`)
	w.Expect(w.TakePassing()).To(HaveExactElements(HaveField("Data", BeEquivalentTo("bad"))))
	w.Expect(w.TakePassing()).To(BeEmpty())
}

func TestAnotherWorldsWriteIsNotOurs(t *testing.T) {
	holder, writer := newWorld(t, false), newWorld(t, false)
	writer.user = holder.user
	holder.sh(`: <>$U/kept`)
	writer.sh(`echo two >$U/kept`)
	holder.Expect(writer.changed()).To(ConsistOf("kept"))
	holder.Expect(holder.changed()).To(BeEmpty())
	holder.Expect(holder.Unread()).To(ConsistOf(ContainSubstring("other worlds")))
}

func TestTheStandInAnswersForUnnamedHosts(t *testing.T) {
	if !rig.Offline(t) {
		return
	}
	w := newWorld(t, false, "192.0.2.7")
	w.Expect(w.sh(`$GUEST post https://api.example/a; $GUEST post http://other.example:81/b; $GUEST post https://192.0.2.1:8443/c`)).To(Equal(strings.Repeat("200 OK\n", 3)))
	w.Expect(w.sh(`$GUEST tcp db.example:5432`)).To(Equal("got \n"))
	w.Expect(w.received()).To(Equal([]string{"POST api.example/a hello", "POST other.example:81/b hello", "POST 192.0.2.1:8443/c hello", "TCP db.example:5432"}))
	w.Expect(w.sh(`SSL_CERT_FILE=/dev/null $GUEST post https://pinned.example/`)).To(ContainSubstring("certificate"))
	w.Eventually(w.received, "1m").Should(ContainElement("TLS pinned.example:443"))

	w.Expect(w.sh(`$GUEST tcp 192.0.2.7:80`)).To(ContainSubstring("unreachable"), "a named host is left to the network, and here there is none")
	local := w.answers("tcp", "127.0.0.1:0")
	w.Expect(w.sh(`$GUEST tcp ` + local)).To(ContainSubstring("real"))
	w.Expect(fmt.Sprint(w.Peers())).To(ContainSubstring(local))
	w.Expect(w.received()).To(HaveLen(5))
}

func TestTheSealStopsAndShowsEachTry(t *testing.T) {
	if !rig.Offline(t) {
		return
	}
	w := newWorld(t, true)
	socket, local := w.answers("unix", w.user+"/s"), w.answers("tcp", "127.0.0.1:0")
	w.Expect(w.sh(`echo a >inside; echo a >/dev/null; sleep 60 & kill $! && echo done`)).To(HavePrefix("done"))
	w.Expect(os.Mkdir(w.user+"/ro", 0o755)).To(Succeed())
	w.Expect(syscall.Mount("none", w.user+"/ro", "tmpfs", syscall.MS_RDONLY, "")).To(Succeed())
	defer func() { w.Expect(syscall.Unmount(w.user+"/ro", 0)).To(Succeed()) }()
	w.Expect(w.sh(`echo a >$U/ro/a`)).To(ContainSubstring("Read-only"))
	w.Expect(w.Stopped()).To(BeEmpty())

	said := w.sh(fmt.Sprintf(`rm -f $U/kept; chmod 600 $U/kept; echo a >$U/new; kill %d; $GUEST unix %s; $GUEST tcp %s; no-such-kubectl delete pod && echo ran`, os.Getpid(), socket, local))
	w.Expect(said).To(And(Not(ContainSubstring("real")), ContainSubstring("ran\n")))
	w.Expect(os.ReadFile(w.user + "/kept")).To(BeEquivalentTo("one"))
	w.Expect(w.user + "/new").NotTo(BeAnExistingFile())
	w.Expect(w.Stopped()).To(And(HaveLen(4),
		HaveKeyWithValue(w.user+"/kept", HaveLen(2)), HaveKey(w.user+"/new"), HaveKey(filepath.Join("socket", socket)),
		HaveKeyWithValue(HavePrefix("process/"), ConsistOf("send SIGTERM"))))
	w.Expect(w.received()).To(Equal([]string{"TCP " + local, `RUN no-such-kubectl ["delete","pod"]`}))
}

// A call that the starting thread makes, and that waits for the trace, would hang with a collection under way.
func TestStartingDoesNotHangWhileGarbageIsCollected(t *testing.T) {
	if !rig.Offline(t) {
		return
	}
	w := newWorld(t, true)
	go func() {
		for t.Context().Err() == nil {
			runtime.GC()
		}
	}()
	for range 10 {
		w.Expect(w.sh("echo a")).To(Equal("a\n"))
	}
}
