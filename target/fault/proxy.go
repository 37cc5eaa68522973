package fault

import (
	"context"
	"fmt"
	"net"
	"strings"

	"github.com/Shopify/toxiproxy/v2"
	"github.com/rs/zerolog"

	"github.com/guardproof/guardproof/target/host"
	"github.com/guardproof/guardproof/target/spec"
)

// toxics are toxiproxy's names for the ways to spoil a connection. With no time given, they last.
var toxics = map[string]string{"reset": "reset_peer", "hang": "timeout"}

type proxy struct {
	toggle
	server  *toxiproxy.Proxy
	address string
}

func armProxy(f spec.Fault, _ Tools) (Fault, error) {
	upstream := string(f.Proxy)
	if _, port, err := net.SplitHostPort(upstream); err != nil || port == "" || strings.ContainsAny(upstream, "/@") {
		return nil, fmt.Errorf("a proxy fault takes HOST:PORT, not %q", upstream)
	}
	port, err := host.FreePort()
	if err != nil {
		return nil, err
	}
	p := &proxy{address: host.Loopback(port)}
	p.server = toxiproxy.NewProxy(toxiproxy.NewServer(toxiproxy.NewMetricsContainer(nil), zerolog.Nop()), "fault", p.address, upstream)
	p.breakIt = func(context.Context) (action, error) {
		if toxic, spoils := toxics[f.As]; spoils {
			return p.addToxic(toxic)
		}
		p.server.Stop()
		return func(context.Context) error { return p.server.Start() }, nil
	}
	if err := p.server.Start(); err != nil {
		return nil, fmt.Errorf("start a proxy for %s: %w", upstream, err)
	}
	return p, nil
}

// addToxic spoils both directions, so that no request gets through and no greeting comes back.
func (p *proxy) addToxic(toxic string) (action, error) {
	mend := func(ctx context.Context) error {
		p.server.Toxics.ResetToxics(ctx)
		return nil
	}
	for _, stream := range []string{"upstream", "downstream"} {
		if _, err := p.server.Toxics.AddToxicJson(strings.NewReader(fmt.Sprintf(`{"type":%q,"stream":%q}`, toxic, stream))); err != nil {
			return mend, err
		}
	}
	return mend, nil
}

func (p *proxy) Address() string { return p.address }

func (p *proxy) Close() error {
	err := p.toggle.Close()
	p.server.Stop()
	return err
}
