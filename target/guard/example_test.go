package guard_test

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	. "github.com/onsi/gomega"

	"github.com/guardproof/guardproof/fixtures/rig"
)

func TestTheServerInTheDocs(t *testing.T) {
	g := NewWithT(t)
	source, err := os.ReadFile(filepath.Join(rig.Root(), "docs", "examples", "guarded", "main.go"))
	g.Expect(strings.Count(string(source), "\n"), err).To(BeNumerically("<", 60))
	g.Expect(os.ReadFile(filepath.Join(rig.Root(), "docs", "guard-library.md"))).To(ContainSubstring("%s", source))

	const password = "a-password-for-tests"
	port, server := rig.FreePort(t), exec.Command(rig.Build(t, "./docs/examples/guarded"))
	server.Dir, server.Env = t.TempDir(), []string{"CONSOLE_PASSWORD=" + password, fmt.Sprint("CONSOLE_PORT=", port)}
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(), &mcp.CommandTransport{Command: server}, nil)
	g.Expect(err).NotTo(HaveOccurred())
	defer session.Close()
	call := func(name string, arguments map[string]any) string {
		result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: name, Arguments: arguments})
		if err != nil {
			return err.Error()
		}
		return result.Content[0].(*mcp.TextContent).Text
	}
	order := func(path string) (int, error) {
		response, err := http.PostForm(fmt.Sprintf("http://operator:%s@127.0.0.1:%d%s", password, port, path), map[string][]string{"sure": {"on"}})
		if err != nil {
			return 0, err
		}
		return response.StatusCode, response.Body.Close()
	}

	repricing, answered := map[string]any{"id": 1, "cents": 450, "key": "a"}, make(chan string, 1)
	g.Expect(call("set_price", repricing)).To(HavePrefix("not_read"))
	g.Expect(call("get_product", map[string]any{"id": 1})).To(MatchJSON(`{"id": 1, "name": "Tea", "cents": 400}`))
	go func() { answered <- call("set_price", repricing) }()
	g.Eventually(order, "1m").WithArguments("/approvals/1/approve").Should(Equal(http.StatusOK))
	g.Expect(<-answered).To(MatchJSON(`{"id": 1, "name": "Tea", "cents": 450}`))
	g.Expect(order("/runs/standing-default/rollback")).To(Equal(http.StatusOK))
	g.Expect(call("get_product", map[string]any{"id": 1})).To(ContainSubstring(`"cents":400`))
}
