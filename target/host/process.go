package host

import (
	"errors"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/guardproof/guardproof/reports/redact"
)

const (
	// TermGrace is how long a process has between SIGTERM and SIGKILL.
	TermGrace = 2 * time.Second
	// systemLimit bounds waits for what the system does promptly.
	systemLimit = 30 * time.Second
	// tailSize is how much of each end of a server's stderr is kept.
	tailSize = 32 << 10
)

// family is a process with its descendants, or a container.
type family interface {
	// alive also takes note of the members, so that they are still known once their parent is gone.
	alive() bool
	terminate()
	// kill returns once nothing is left.
	kill() error
	pause() error
	resume() error
}

// Process is a running server or service.
type Process struct {
	family family
	stdin  io.WriteCloser
	stdout *os.File
	stderr *capture
	// proxied is set when something other than the process accepts connections for it.
	proxied bool

	done   chan struct{}
	status string

	paused  atomic.Bool
	killed  sync.Once
	over    atomic.Bool
	killErr error
}

// Stdin is the process's standard input.
func (p *Process) Stdin() io.Writer { return p.stdin }

// Stdout is the process's standard output. It can still be read after the process has exited.
func (p *Process) Stdout() io.Reader { return p.stdout }

// DiscardStdout drains the output of a server that does not speak on it.
func (p *Process) DiscardStdout() {
	go func() { _, _ = io.Copy(io.Discard, p.stdout) }()
}

// Done is closed when the process itself has exited.
func (p *Process) Done() <-chan struct{} { return p.done }

// Status says how the process ended, or that it has not, with both ends of its stderr.
func (p *Process) Status() string {
	status := "is still running"
	if p.exited() {
		status = p.status
	}
	if said := redact.Ends(p.stderr.String()); said != "" {
		return status + "; its stderr: " + said
	}
	return status + ", with nothing on stderr"
}

func (p *Process) exited() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// Stop closes stdin and gives the process and its descendants grace to finish; then it asks them to
// end, and after TermGrace kills them. It returns as soon as all are gone.
func (p *Process) Stop(grace time.Duration) {
	if p.over.Load() {
		return
	}
	if p.paused.Load() {
		_ = p.Resume()
	}
	p.family.alive()
	p.stdin.Close()
	if !p.endsWithin(grace) {
		p.family.terminate()
		p.endsWithin(TermGrace)
	}
	p.Kill()
}

func (p *Process) endsWithin(limit time.Duration) bool {
	deadline := time.Now().Add(limit)
	select {
	case <-p.done:
		return poll(time.Until(deadline), func() bool { return !p.family.alive() })
	case <-time.After(limit):
		return false
	}
}

// Kill ends the process and its descendants at once, and returns when they are gone.
func (p *Process) Kill() {
	p.killed.Do(func() {
		p.killErr = p.family.kill()
		p.stdin.Close()
		if p.killErr == nil {
			<-p.done
		}
		p.over.Store(true)
	})
}

// Pause freezes the process and its descendants.
func (p *Process) Pause() error {
	if p.over.Load() || !p.family.alive() {
		return errors.New("cannot pause what has ended: it " + p.Status())
	}
	if p.paused.Swap(true) {
		return nil
	}
	return p.family.pause()
}

// Resume undoes Pause.
func (p *Process) Resume() error {
	if !p.paused.Swap(false) || p.over.Load() {
		return nil
	}
	return p.family.resume()
}

// poll reports whether the condition came true within the limit.
func poll(limit time.Duration, condition func() bool) bool {
	deadline := time.Now().Add(limit)
	for pause := time.Millisecond; !condition(); pause = min(2*pause, 25*time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
		time.Sleep(pause)
	}
	return true
}
