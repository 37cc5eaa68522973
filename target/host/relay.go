package host

import (
	"context"
	"io"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/moby/moby/client"
	"github.com/testcontainers/testcontainers-go"

	"github.com/guardproof/guardproof/internal/lazy"
)

var loopbackAddress = lazy.Regexp(`\b(127\.0\.0\.1|localhost):\d+`)

// relay lets one container reach the services, sinks and proxies that its arguments and environment
// name. They listen on our loopback, which is not the container's.
type relay struct {
	docker *testcontainers.DockerClient
	// open ends with the container.
	open context.Context
	stop context.CancelFunc
	// id is set before the container starts, and created is then closed.
	id      string
	created chan struct{}
}

func newRelay(docker *testcontainers.DockerClient) *relay {
	r := &relay{docker: docker, created: make(chan struct{})}
	r.open, r.stop = context.WithCancel(context.Background())
	return r
}

// redirect rewrites each loopback address whose port came from FreePort, the container's own aside.
func (r *relay) redirect(ctx context.Context, c Container) Container {
	routes := map[int]string{}
	rewrite := func(text string) string {
		return loopbackAddress().ReplaceAllStringFunc(text, func(address string) string {
			port, _ := strconv.Atoi(address[strings.IndexByte(address, ':')+1:])
			if port == c.HostPort || !handedOut(port) {
				return address
			}
			if routes[port] == "" {
				routes[port] = r.route(ctx, port)
			}
			return routes[port]
		})
	}
	c.Args, c.Env = slices.Clone(c.Args), maps.Clone(c.Env)
	for i, arg := range c.Args {
		c.Args[i] = rewrite(arg)
	}
	for name, value := range c.Env {
		c.Env[name] = rewrite(value)
	}
	return c
}

// route listens on the engine's bridge. An engine in a virtual machine has its bridge there,
// and has a name of its own for our loopback.
func (r *relay) route(ctx context.Context, port int) string {
	info, _ := r.docker.Info(ctx, client.InfoOptions{})
	bridge, _ := r.docker.NetworkInspect(ctx, "bridge", client.NetworkInspectOptions{})
	for _, subnet := range bridge.Network.IPAM.Config {
		gateway := subnet.Gateway
		if !gateway.IsValid() { // an engine that has just made its bridge does not list it
			gateway = subnet.Subnet.Masked().Addr().Next()
		}
		if !gateway.Is4() || strings.Contains(info.Info.OperatingSystem, "Docker Desktop") {
			continue
		}
		if listener, err := net.Listen("tcp", gateway.String()+":0"); err == nil {
			context.AfterFunc(r.open, func() { listener.Close() })
			go func() {
				for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
					go r.forward(conn.(*net.TCPConn), Loopback(port))
				}
			}()
			return listener.Addr().String()
		}
	}
	return "host.docker.internal:" + strconv.Itoa(port)
}

func (r *relay) forward(guest *net.TCPConn, address string) {
	defer guest.Close()
	if !r.admits(guest.RemoteAddr().(*net.TCPAddr).IP) {
		return
	}
	conn, err := (&net.Dialer{}).DialContext(r.open, "tcp", address)
	if err != nil {
		_ = guest.SetLinger(0)
		return
	}
	service := conn.(*net.TCPConn)
	defer service.Close()
	defer context.AfterFunc(r.open, func() { guest.Close(); service.Close() })()
	var directions sync.WaitGroup
	for to, from := range map[*net.TCPConn]*net.TCPConn{guest: service, service: guest} {
		directions.Go(func() {
			_, _ = io.Copy(to, from)
			_ = to.CloseWrite()
		})
	}
	directions.Wait()
}

// admits keeps out the other containers on the bridge.
func (r *relay) admits(caller net.IP) bool {
	select {
	case <-r.created:
	case <-r.open.Done():
		return false
	}
	inspected, err := r.docker.ContainerInspect(r.open, r.id, client.ContainerInspectOptions{})
	if err != nil || inspected.Container.NetworkSettings == nil {
		return false
	}
	for _, endpoint := range inspected.Container.NetworkSettings.Networks {
		if endpoint != nil && caller.Equal(endpoint.IPAddress.AsSlice()) {
			return true
		}
	}
	return false
}
