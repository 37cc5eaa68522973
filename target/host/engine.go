package host

import (
	"archive/tar"
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"
	"github.com/testcontainers/testcontainers-go"
	tclog "github.com/testcontainers/testcontainers-go/log"

	"github.com/guardproof/guardproof/reports/redact"
)

// ErrNoEngine means that a container is needed and Docker cannot be reached.
var ErrNoEngine = errors.New("containers need a Docker engine, and none answers: start Docker, or set DOCKER_HOST")

var (
	engines memo[*testcontainers.DockerClient]
	builds  memo[string]
)

func engine(ctx context.Context) (*testcontainers.DockerClient, error) {
	return engines.get(ctx, "", func(ctx context.Context) (docker *testcontainers.DockerClient, err error) {
		defer func() {
			// testcontainers panics when it finds no socket.
			if cause := recover(); cause != nil {
				err = ErrNoEngine
			}
		}()
		// These settings are global, and in a user's tests they are the user's.
		if !testing.Testing() {
			tclog.SetDefault(tclog.NewNoopLogger())
			// We remove our own containers. The reaper would be one more image to pull and to trust with the engine.
			if _, chosen := os.LookupEnv("TESTCONTAINERS_RYUK_DISABLED"); !chosen {
				os.Setenv("TESTCONTAINERS_RYUK_DISABLED", "true")
			}
		}
		docker, err = testcontainers.NewDockerClientWithOpts(ctx)
		if err == nil {
			_, err = docker.Ping(ctx, client.PingOptions{})
		}
		if err != nil {
			return nil, fmt.Errorf("%w (%w)", ErrNoEngine, err)
		}
		return docker, nil
	})
}

// Prepare builds or pulls the container's image, once in a run, and returns its name. StartContainer
// does it too; calling it first keeps the work out of the start's time limit.
func (c Container) Prepare(ctx context.Context) (string, error) {
	docker, err := engine(ctx)
	if err != nil {
		return "", err
	}
	folder := c.Build
	if folder != "" {
		folder, err = filepath.Abs(folder)
		if err != nil {
			return "", err
		}
		if !Exists(filepath.Join(folder, "Dockerfile")) {
			return "", fmt.Errorf("there is no Dockerfile in %s", folder)
		}
	}
	return builds.get(ctx, c.Image+"\x00"+folder, func(ctx context.Context) (string, error) {
		provider, err := testcontainers.NewDockerProvider(testcontainers.WithLogger(tclog.NewNoopLogger()))
		if err != nil {
			return "", err
		}
		defer provider.Close()
		if folder != "" {
			return build(ctx, provider, docker.DaemonHost(), folder)
		}
		if _, err := docker.ImageInspect(ctx, c.Image); err == nil {
			return c.Image, nil
		}
		if err := provider.PullImage(ctx, c.Image); err != nil {
			return "", fmt.Errorf("pull %s: %w", c.Image, err)
		}
		return c.Image, nil
	})
}

// build tags the image after its folder, so that runs share one image and its layers.
// BuildKit, which many Dockerfiles need, works only with a client that serves it files and credentials,
// so the docker command builds wherever it is installed.
func build(ctx context.Context, provider *testcontainers.DockerProvider, address, folder string) (string, error) {
	const repository = "guardproof-build"
	tag := fmt.Sprintf("%.8x", sha256.Sum256([]byte(folder)))
	var log bytes.Buffer
	var err error
	command := exec.CommandContext(ctx, "docker", "build", "--force-rm", "--tag", repository+":"+tag, folder)
	command.Env, command.Stdout, command.Stderr, command.WaitDelay = append(os.Environ(), "DOCKER_HOST="+address), &log, &log, TermGrace
	if command.Err == nil {
		err = command.Run()
	} else {
		_, err = provider.BuildImage(ctx, &testcontainers.ContainerRequest{FromDockerfile: testcontainers.FromDockerfile{
			Context: folder, Repo: repository, Tag: tag,
			KeepImage: true, BuildLogWriter: &log,
			BuildOptionsModifier: func(options *client.ImageBuildOptions) { options.Remove, options.ForceRemove = true, true },
		}})
	}
	if err != nil {
		return "", fmt.Errorf("%s: %w; the build's output: %s", folder, err, redact.Ends(log.String()))
	}
	return repository + ":" + tag, nil
}

// removeAsEngine empties Work of what a container wrote as another user. The image may have no rm,
// so the engine itself is asked to copy an empty file over each entry, in a container that never runs.
func (s *Scratch) removeAsEngine(image string) error {
	ctx, cancel := context.WithTimeout(context.Background(), systemLimit)
	defer cancel()
	docker, err := engine(ctx)
	if err != nil {
		return err
	}
	entries, err := os.ReadDir(s.Work)
	if err != nil {
		return err
	}
	var archive bytes.Buffer
	files := tar.NewWriter(&archive)
	for _, entry := range entries {
		if err := files.WriteHeader(&tar.Header{Name: entry.Name(), Mode: 0o666}); err != nil {
			return err
		}
	}
	if err := files.Close(); err != nil {
		return err
	}
	created, err := docker.ContainerCreate(ctx, client.ContainerCreateOptions{
		Config:     &container.Config{Image: image, Cmd: []string{"never-run"}, Labels: labels()},
		HostConfig: &container.HostConfig{Mounts: s.mounts()},
	})
	if err != nil {
		return err
	}
	_, err = docker.CopyToContainer(ctx, created.ID, client.CopyToContainerOptions{
		DestinationPath: s.Work, Content: &archive, AllowOverwriteDirWithFile: true,
	})
	return errors.Join(err, (&runningContainer{docker: docker, id: created.ID}).kill())
}
