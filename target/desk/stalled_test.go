//go:build e2e

package desk_test

import (
	"fmt"
	"io"
	"net"
	"net/url"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/guardproof/guardproof/target/guard"
)

func TestE2EAStalledRequestIsDroppedAndAWaitingCallIsNot(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "", func(c *guard.Config) { c.ApprovalWait = time.Hour })
	request, answered := w.waitingCall("send_reply", answer("a"))
	stalled := must(net.Dial("tcp", must(url.Parse(w.address)).Host))
	defer stalled.Close()
	must(fmt.Fprintf(stalled, "POST /mcp HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer %s\r\nContent-Type: application/json\r\n"+
		"Accept: application/json, text/event-stream\r\nContent-Length: 100\r\n\r\n{", w.token))
	w.Expect(stalled.SetDeadline(time.Now().Add(2 * patience))).To(Succeed())
	w.Expect(io.ReadAll(stalled)).To(HavePrefix("HTTP/1.1 400"))
	w.approve(request)
	w.ok(<-answered)
}
