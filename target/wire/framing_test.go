package wire

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	. "github.com/onsi/gomega"
	"github.com/tmaxmax/go-sse"
)

// FuzzFraming holds both readers to a second implementation, however the bytes
// are cut up, and checks that nothing but a reply can answer a request.
func FuzzFraming(f *testing.F) {
	for _, seed := range []string{
		"banner\r\n{\"jsonrpc\":\"2.0\",\"id\":1,\"result\":{}}\n\npartial",
		`[null,{"jsonrpc":"2.0","id":1,"method":"ping"},{"jsonrpc":"2.0","id":"1","error":7}]`,
		`noise {"jsonrpc":"2.0","id":1,"result":{"task":{"taskId":7}}}`,
		"data\ndata:0\n\n",
		"\ufeffevent: endpoint\rdata: /x\r\r: note\nid: 4\nretry: 10\ndata:a\r\ndata\r\ndata:  b\r\n\r\ndata: cut",
	} {
		f.Add([]byte(seed), uint8(20))
	}
	f.Fuzz(func(t *testing.T, data []byte, limit uint8) {
		g := NewWithT(t)
		for _, cut := range []func(io.Reader) io.Reader{iotest.OneByteReader, iotest.DataErrReader} {
			lines := lineReader{in: bufio.NewReaderSize(cut(bytes.NewReader(data)), 16), limit: int(limit), endings: "\n"}
			for want := range bytes.SplitSeq(data, []byte("\n")) {
				for ; len(want) > int(limit); want = want[int(limit)+1:] {
					_, err := lines.next()
					g.Expect(err).To(MatchError(ErrTooLarge))
				}
				got, _ := lines.next()
				g.Expect(string(got)).To(Equal(string(want)))
			}

			var got, want []string
			events := newEventReader(cut(bytes.NewReader(data)), len(data))
			for ev, err := events.next(); !errors.Is(err, io.EOF); ev, err = events.next() {
				g.Expect(err).NotTo(HaveOccurred())
				got = append(got, ev.name+"|"+string(ev.data))
			}
			for ev := range sse.Read(bytes.NewReader(data), &sse.ReadConfig{MaxEventSize: len(data) + 4096}) {
				if strings.TrimSpace(ev.Data) != "" {
					want = append(want, ev.Type+"|"+ev.Data)
				}
			}
			g.Expect(got).To(Equal(want))
		}

		client := new(Client)
		for _, m := range decodeMessages(trimFrame(data)) {
			if m.answers() != 0 {
				g.Expect(m.Result != nil || m.failed()).To(BeTrue())
				client.reply(client.decodeResult(m.Result))
				errorReply(m.Error)
			}
		}
	})
}
