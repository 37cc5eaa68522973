package standin

import (
	"net/netip"
	"testing"

	"golang.org/x/net/dns/dnsmessage"
)

// FuzzResolve names no host, so that no query is sent on.
func FuzzResolve(f *testing.F) {
	for _, name := range []string{"\x03api\x07example", "\x02_a\x04_tcp\x01b", "\x09localhost"} {
		f.Add([]byte("\x00\x07\x01\x00\x00\x01\x00\x00\x00\x00\x00\x00" + name + "\x00\x00\x01\x00\x01"))
	}
	f.Fuzz(func(t *testing.T, query []byte) {
		s := New(nil)
		defer s.Close()
		packed := s.resolve(query, netip.AddrPort{})
		var reply dnsmessage.Message
		if err := reply.Unpack(packed); packed != nil && err != nil {
			t.Fatal(err)
		}
		for _, answer := range reply.Answers {
			if ip := netip.AddrFrom4(answer.Body.(*dnsmessage.AResource).A); !madeUp.Contains(ip) && !ip.IsLoopback() {
				t.Fatalf("%s is a real address", ip)
			}
		}
	})
}
