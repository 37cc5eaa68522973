package standin

import (
	"cmp"
	"context"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/net/dns/dnsmessage"
)

// DNSPort is where name servers listen.
const DNSPort = 53

const lookUpLimit = 5 * time.Second

// madeUp is where the addresses of unnamed hosts come from. RFC 2544 keeps it off the internet.
var madeUp = netip.MustParsePrefix("198.18.0.0/15")

var ownAddresses = sync.OnceValue(func() (own []netip.Addr) {
	addresses, _ := net.InterfaceAddrs()
	for _, address := range addresses {
		if prefix, err := netip.ParsePrefix(address.String()); err == nil {
			own = append(own, prefix.Addr())
		}
	}
	return own
})

// IsLocal reports whether an address is this machine's.
func IsLocal(ip netip.Addr) bool {
	return ip.IsLoopback() || ip.IsUnspecified() || slices.Contains(ownAddresses(), ip)
}

// NameOf is the host whose address this was given out as, or else the address.
func (s *StandIn) NameOf(ip netip.Addr) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return cmp.Or(s.names[ip], ip.String())
}

// LetsThrough reports whether an address is a named host's.
func (s *StandIn) LetsThrough(to netip.AddrPort) bool {
	s.mu.Lock()
	_, known := s.names[to.Addr()]
	s.mu.Unlock()
	if !known { // it may be from /etc/hosts
		s.lookUp.Do(s.lookUpNamed)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.through[to.Addr()] || s.nameServers[to]
}

func (s *StandIn) lookUpNamed() {
	ctx, cancel := context.WithTimeout(s.ctx, lookUpLimit)
	defer cancel()
	var all sync.WaitGroup
	for _, host := range s.named {
		all.Go(func() {
			addresses, _ := net.DefaultResolver.LookupNetIP(ctx, "ip", host)
			for _, ip := range addresses {
				s.letThrough(ip.Unmap(), host)
			}
		})
	}
	all.Wait()
}

func (s *StandIn) letThrough(ip netip.Addr, host string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.through[ip], s.names[ip] = true, host
}

// NameServerAt is the name server for which a port stands in, if any.
func (s *StandIn) NameServerAt(port int) netip.AddrPort {
	s.mu.Lock()
	defer s.mu.Unlock()
	for to, at := range s.ports {
		if at == port && !to.stream && to.Port() == DNSPort {
			return to.AddrPort
		}
	}
	return netip.AddrPort{}
}

// searchDomains are what resolvers add to a name before they try it as it is.
var searchDomains = sync.OnceValue(func() (domains []string) {
	text, _ := os.ReadFile("/etc/resolv.conf")
	for line := range strings.Lines(strings.ToLower(string(text))) {
		if words := strings.Fields(line); len(words) > 1 && (words[0] == "search" || words[0] == "domain") {
			domains = words[1:]
		}
	}
	return domains
})

// asWritten takes from a name what a resolver adds to it: a search domain, and a service's labels.
func asWritten(name string) string {
	for strings.HasPrefix(name, "_") {
		_, name, _ = strings.Cut(name, ".")
	}
	for _, domain := range searchDomains() {
		if bare, found := strings.CutSuffix(name, "."+strings.TrimSuffix(domain, ".")); found {
			return bare
		}
	}
	return name
}

// resolve answers a DNS query. Only one about a named host goes on to the name server.
func (s *StandIn) resolve(query []byte, server netip.AddrPort) []byte {
	var message dnsmessage.Message
	if message.Unpack(query) != nil || len(message.Questions) != 1 {
		return nil
	}
	question := message.Questions[0]
	name := strings.TrimSuffix(strings.ToLower(question.Name.String()), ".")
	reply := dnsmessage.Message{
		Header:    dnsmessage.Header{ID: message.ID, Response: true, RecursionDesired: message.RecursionDesired, RecursionAvailable: true},
		Questions: message.Questions,
	}
	switch bare := asWritten(name); {
	case slices.Contains(s.named, name) || slices.Contains(s.named, bare):
		if answer := s.forward(query, server, bare); answer != nil {
			return answer
		}
		reply.RCode = dnsmessage.RCodeServerFailure
	case bare != name && strings.Contains(bare, "."):
		reply.RCode = dnsmessage.RCodeNameError
	case question.Type == dnsmessage.TypeA:
		header := dnsmessage.ResourceHeader{Name: question.Name, Class: dnsmessage.ClassINET, TTL: 3600}
		reply.Answers = []dnsmessage.Resource{{Header: header, Body: &dnsmessage.AResource{A: s.addressOf(bare).As4()}}}
	}
	packed, _ := reply.Pack()
	return packed
}

func (s *StandIn) addressOf(name string) netip.Addr {
	if strings.HasSuffix("."+name, ".localhost") {
		return netip.AddrFrom4([4]byte{127, 0, 0, 1})
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, known := s.given[name]; !known {
		ip, n := madeUp.Addr().As4(), len(s.given)+1
		ip[2], ip[3] = byte(n>>8), byte(n)
		s.given[name], s.names[netip.AddrFrom4(ip)] = netip.AddrFrom4(ip), name
	}
	return s.given[name]
}

func (s *StandIn) forward(query []byte, server netip.AddrPort, host string) []byte {
	conn, err := net.Dial("udp", server.String())
	if err != nil {
		return nil
	}
	defer conn.Close()
	defer s.closeAtEnd(conn)()
	_ = conn.SetDeadline(time.Now().Add(lookUpLimit))
	_, _ = conn.Write(query)
	answer := make([]byte, 1<<16)
	n, err := conn.Read(answer)
	if err != nil {
		return nil
	}
	var message dnsmessage.Message
	_ = message.Unpack(answer[:n])
	for _, resource := range message.Answers {
		switch body := resource.Body.(type) {
		case *dnsmessage.AResource:
			s.letThrough(netip.AddrFrom4(body.A), host)
		case *dnsmessage.AAAAResource:
			s.letThrough(netip.AddrFrom16(body.AAAA).Unmap(), host)
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.nameServers[server] = s.nameServers[server] || message.Truncated
	return answer[:n]
}
