package guard_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	. "github.com/onsi/gomega"

	"github.com/guardproof/guardproof/fixtures/rig"
)

const password = "a-password-for-tests"

// shop is one process of the example.
type shop struct {
	*exec.Cmd
	t       *testing.T
	port    int
	session *mcp.ClientSession
}

func (s *shop) start(binary, dir, payments string) {
	s.port, s.Cmd = rig.FreePort(s.t), exec.Command(binary)
	s.Dir, s.Env = dir, []string{"CONSOLE_PASSWORD=" + password, fmt.Sprint("CONSOLE_PORT=", s.port), "PAYMENTS_URL=" + payments}
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(s.t.Context(), &mcp.CommandTransport{Command: s.Cmd}, nil)
	NewWithT(s.t).Expect(err).NotTo(HaveOccurred())
	s.session = session
	s.t.Cleanup(func() { session.Close() })
}

func (s *shop) call(name string, arguments map[string]any) string {
	result, err := s.session.CallTool(s.t.Context(), &mcp.CallToolParams{Name: name, Arguments: arguments})
	if err != nil {
		return "no answer"
	}
	return result.Content[0].(*mcp.TextContent).Text
}

// order loads a page of the console, and sends its form for that action.
func (s *shop) order(action string) (int, error) {
	console := fmt.Sprintf("http://operator:%s@127.0.0.1:%d", password, s.port)
	response, err := http.Get(console + path.Dir(action))
	if err != nil {
		return 0, err
	}
	page, _ := io.ReadAll(response.Body) // without its form, the order is refused
	response.Body.Close()
	_, form, _ := strings.Cut(string(page), action+`"><input type="hidden" name="seen" value="`)
	seen, _, _ := strings.Cut(form, `"`)
	response, err = http.PostForm(console+action, map[string][]string{"sure": {"on"}, "seen": {seen}})
	if err != nil {
		return 0, err
	}
	return response.StatusCode, response.Body.Close()
}

func (s *shop) approved(request int, name string, arguments map[string]any) string {
	answered := make(chan string, 1)
	go func() { answered <- s.call(name, arguments) }()
	NewWithT(s.t).Eventually(s.order, "1m").WithArguments(fmt.Sprintf("/approvals/%d/approve", request)).Should(Equal(http.StatusOK))
	return <-answered
}

func TestTheServerInTheDocs(t *testing.T) {
	g := NewWithT(t)
	for name, shown := range map[string]bool{"main.go": true, "charge.go": false} {
		source, err := os.ReadFile(filepath.Join(rig.Root(), "docs", "examples", "guarded", name))
		g.Expect(strings.Count(string(source), "\n"), err).To(BeNumerically("<", 60))
		want := "(examples/guarded/" + name + ")"
		if shown {
			want = string(source)
		}
		g.Expect(os.ReadFile(filepath.Join(rig.Root(), "docs", "guard-library.md"))).To(ContainSubstring("%s", want))
	}

	// The payment API charges whenever it is asked to, and the shop is killed before it hears of that.
	var mu sync.Mutex
	var requests []string
	charged, crashed := make(chan bool, 8), make(chan bool)
	payments := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		requests = append(requests, r.Method+" "+r.URL.String())
		mu.Unlock()
		if r.Method == http.MethodPost {
			charged <- true
			<-crashed
		}
	}))
	defer payments.Close()
	s, binary, dir := &shop{t: t}, rig.Build(t, "./docs/examples/guarded"), t.TempDir()
	s.start(binary, dir, payments.URL)

	repricing, purchase := map[string]any{"id": 1, "cents": 450, "key": "a"}, map[string]any{"id": 1, "key": "b"}
	g.Expect(s.call("set_price", repricing)).To(HavePrefix("not_read"))
	g.Expect(s.call("get_product", map[string]any{"id": 1})).To(MatchJSON(`{"id": 1, "name": "Tea", "cents": 400}`))
	g.Expect(s.approved(1, "set_price", repricing)).To(MatchJSON(`{"id": 1, "name": "Tea", "cents": 450}`))

	go func(doomed *os.Process) {
		<-charged
		_ = doomed.Kill()
		close(crashed)
	}(s.Process)
	answered := make(chan string, 1)
	go func() { answered <- s.call("charge", purchase) }()
	// The console may die before it has confirmed the approval.
	g.Eventually(func() chan string { _, _ = s.order("/approvals/2/approve"); return answered }, "1m").Should(Receive(Equal("no answer")))
	s.start(binary, dir, payments.URL)
	for range 2 {
		g.Expect(s.call("charge", purchase)).To(MatchJSON(`{"cents": 450}`))
	}

	g.Eventually(s.order, "1m").WithArguments("/runs/standing-default/rollback").Should(Equal(http.StatusOK))
	g.Expect(s.call("get_product", map[string]any{"id": 1})).To(ContainSubstring(`"cents":400`))
	mu.Lock()
	defer mu.Unlock()
	charge := strings.TrimPrefix(requests[0], "POST ")
	g.Expect(charge).To(HaveSuffix("?cents=450"))
	g.Expect(requests).To(HaveExactElements("POST "+charge, "GET "+charge, "DELETE "+charge))
}
