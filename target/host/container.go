package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/pkg/stdcopy"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/mount"
	"github.com/moby/moby/api/types/network"
	"github.com/moby/moby/client"
	"github.com/testcontainers/testcontainers-go"
	tclog "github.com/testcontainers/testcontainers-go/log"
)

// Container is an image to run, or a folder to build one from. Work is mounted at its own path,
// and is the working directory.
type Container struct {
	Image, Build string
	// Args replace the image's CMD. In Args and Env, 127.0.0.1:PORT for a port from FreePort
	// becomes an address at which the container can reach it.
	Args []string
	Env  map[string]string
	// Stdio connects the container's stdin.
	Stdio bool
	// HostPort, on loopback, leads to Port, which by default is the same number. No other port is published.
	HostPort, Port int
}

// Label is on every container that we start, with our process id as its value.
const Label = "guardproof"

func labels() map[string]string { return map[string]string{Label: strconv.Itoa(os.Getpid())} }

func (s *Scratch) mounts() []mount.Mount {
	return []mount.Mount{{Type: mount.TypeBind, Source: s.Work, Target: s.Work}}
}

// StartContainer starts a container; ctx limits only the start.
// Its stdout must be read or discarded.
func (s *Scratch) StartContainer(ctx context.Context, c Container) (_ *Process, err error) {
	image, err := c.Prepare(ctx)
	if err != nil {
		return nil, err
	}
	docker, err := engine(ctx)
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	s.image = image
	s.mu.Unlock()
	if err := s.shareWith(ctx, docker, image); err != nil {
		return nil, err
	}
	relay := newRelay(docker)
	defer func() {
		if err != nil {
			relay.stop()
		}
	}()
	c = relay.redirect(ctx, c)
	// An interrupted request could create a container whose id we never learn.
	steady, cancel := context.WithTimeout(context.WithoutCancel(ctx), 4*systemLimit)
	defer cancel()
	created, err := testcontainers.GenericContainer(steady, testcontainers.GenericContainerRequest{
		ContainerRequest: s.request(c, image), Logger: tclog.NewNoopLogger(),
	})
	if err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", image, err), testcontainers.TerminateContainer(created))
	}
	b := &runningContainer{docker: docker, id: created.GetContainerID()}
	relay.id = b.id
	close(relay.created)
	p, err := b.attach(steady, c.Stdio)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", image, err), b.kill())
	}
	if err := cmp.Or(context.Cause(ctx), created.Start(steady)); err != nil {
		p.Kill()
		p.stdout.Close()
		return nil, fmt.Errorf("%s: %w", image, err)
	}
	go func() {
		<-p.done
		relay.stop()
	}()
	return p, s.own(p)
}

func (s *Scratch) request(c Container, image string) testcontainers.ContainerRequest {
	request := testcontainers.ContainerRequest{Image: image, Cmd: c.Args, Env: c.Env, Labels: labels()}
	bindings := network.PortMap{}
	if c.HostPort != 0 {
		if port, ok := network.PortFrom(uint16(cmp.Or(c.Port, c.HostPort)), network.TCP); ok {
			request.ExposedPorts = []string{port.String()}
			bindings[port] = []network.PortBinding{{HostIP: netip.MustParseAddr("127.0.0.1"), HostPort: strconv.Itoa(c.HostPort)}}
		}
	}
	request.ConfigModifier = func(config *container.Config) {
		config.WorkingDir = s.Work
		config.OpenStdin, config.StdinOnce, config.AttachStdin = c.Stdio, c.Stdio, c.Stdio
	}
	var settings *container.HostConfig
	request.HostConfigModifier = func(config *container.HostConfig) {
		settings = config
		config.Mounts, config.AutoRemove = s.mounts(), true
		if group := os.Getgid(); group >= 0 {
			config.GroupAdd = []string{strconv.Itoa(group)}
		}
	}
	// This runs after testcontainers has chosen to publish the image's own ports on every interface.
	request.LifecycleHooks = []testcontainers.ContainerLifecycleHooks{{PreCreates: []testcontainers.ContainerRequestHook{
		func(context.Context, testcontainers.ContainerRequest) error {
			settings.PortBindings = bindings
			return nil
		},
	}}}
	return request
}

// shareWith lets an image that runs as some other user write in Work, through our group, which it joins.
func (s *Scratch) shareWith(ctx context.Context, docker *testcontainers.DockerClient, image string) error {
	inspected, err := docker.ImageInspect(ctx, image)
	if err != nil || inspected.Config == nil {
		return err
	}
	if user, _, _ := strings.Cut(inspected.Config.User, ":"); slices.Contains([]string{"", "root", "0", strconv.Itoa(os.Getuid())}, user) {
		return nil
	}
	s.shared.Do(func() {
		err = filepath.Walk(s.Work, func(path string, info fs.FileInfo, err error) error {
			if err != nil || info.Mode()&fs.ModeSymlink != 0 {
				return err
			}
			return os.Chmod(path, info.Mode()|info.Mode()&0o700>>3)
		})
	})
	return err
}

// runningContainer is a container, as the family of a Process.
type runningContainer struct {
	docker *testcontainers.DockerClient
	id     string
	exited func() bool
	hangUp func()
}

// attach joins the streams of a container that has not started yet, so that none of its output is lost.
func (b *runningContainer) attach(ctx context.Context, stdio bool) (*Process, error) {
	streams, err := b.docker.ContainerAttach(ctx, b.id, client.ContainerAttachOptions{Stream: true, Stdin: stdio, Stdout: true, Stderr: true})
	if err != nil {
		return nil, err
	}
	p, childIn, childOut, err := newProcess()
	if err != nil {
		streams.Close()
		return nil, err
	}
	waiting, stopWaiting := context.WithCancel(context.Background())
	exit := b.docker.ContainerWait(waiting, b.id, client.ContainerWaitOptions{Condition: container.WaitConditionNextExit})
	p.family, p.proxied, b.exited = b, true, p.exited
	b.hangUp = func() {
		if !poll(TermGrace, p.exited) {
			stopWaiting()
			streams.Close()
			childOut.Close()
		}
	}
	go func() {
		defer childIn.Close()
		if stdio {
			_, _ = io.Copy(streams.Conn, childIn)
			_ = streams.CloseWrite()
		}
	}()
	go func() {
		defer stopWaiting()
		_, _ = stdcopy.StdCopy(childOut, p.stderr.child, streams.Reader)
		childOut.Close()
		streams.Close()
		select {
		case result := <-exit.Result:
			p.end(exitedWith(int(result.StatusCode)))
		case err := <-exit.Error:
			p.end("was lost: " + err.Error())
		}
	}()
	return p, nil
}

func (b *runningContainer) alive() bool { return !b.exited() }

func (b *runningContainer) terminate() {
	_ = ask(b.docker.ContainerKill, b.id, client.ContainerKillOptions{Signal: "SIGTERM"})
}

func (b *runningContainer) kill() (err error) {
	// The engine removes a container that has exited, and refuses to do so twice at a time.
	poll(systemLimit, func() bool {
		err = ask(b.docker.ContainerRemove, b.id, client.ContainerRemoveOptions{Force: true, RemoveVolumes: true})
		return !errdefs.IsConflict(err)
	})
	if b.hangUp != nil {
		b.hangUp()
	}
	if err != nil && !errdefs.IsNotFound(err) {
		return fmt.Errorf("remove container %.12s: %w", b.id, err)
	}
	return nil
}

func (b *runningContainer) pause() error {
	return ask(b.docker.ContainerPause, b.id, client.ContainerPauseOptions{})
}

func (b *runningContainer) resume() error {
	return ask(b.docker.ContainerUnpause, b.id, client.ContainerUnpauseOptions{})
}

func ask[Options, Result any](request func(context.Context, string, Options) (Result, error), id string, options Options) error {
	ctx, cancel := context.WithTimeout(context.Background(), systemLimit)
	defer cancel()
	_, err := request(ctx, id, options)
	return err
}
