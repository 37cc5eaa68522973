package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/guardproof/guardproof/target/host/landlock"
)

// MaxOutput is the most that a command which is run to its end may print on each stream.
const MaxOutput = 64 << 20

// Unstubbed is an environment variable. While it is set, stubs let every call through.
const Unstubbed = "GUARDPROOF_UNSTUBBED"

// Command is a program to run in Work, with no shell.
type Command struct {
	Argv []string
	Env  map[string]string
	// Dir, if set, is where it runs in place of Work. Stdin, if set, is what Run gives it to read.
	Dir   string
	Stdin *os.File
	// Writable, unless nil, is where the kernel lets it write, apart from its own TMPDIR.
	Writable []string
	// Attach, if set, is called on the thread that is about to start it, and that no other will use.
	// It is told the program, and which processes, and which negative process groups, were started in this Scratch.
	Attach func(program string, owns func(pid int) bool) error
	// Offline, unless nil, says that a server cannot reach a registry, and holds variables that it
	// gets once its package has been downloaded.
	Offline map[string]string
	// LastOnPath, if set, is a folder that is searched after all others.
	LastOnPath string
}

// Output is what a command printed, and its exit status. Code is -1 if a signal ended it.
type Output struct {
	Stdout, Stderr string
	Code           int
}

// Start starts a server; ctx limits only the download of its package. Its stdout must be read or discarded.
func (s *Scratch) Start(ctx context.Context, c Command) (*Process, error) {
	c, err := s.prepared(ctx, c)
	if err != nil {
		return nil, err
	}
	c = c.offline()
	p, childIn, childOut, err := newProcess()
	if err != nil {
		return nil, err
	}
	defer childIn.Close()
	defer childOut.Close()
	cmd := &exec.Cmd{Stdin: childIn, Stdout: childOut, Stderr: p.stderr.child}
	p.family, err = s.spawn(cmd, c, func() { p.end(describeExit(cmd.ProcessState)) })
	if err != nil {
		p.abandon()
		return nil, err
	}
	return p, s.own(p)
}

// newProcess makes a process's pipes, and returns the far ends of its stdin and stdout.
func newProcess() (p *Process, childIn, childOut *os.File, err error) {
	childIn, stdin, inErr := os.Pipe()
	stdout, childOut, outErr := os.Pipe()
	err = errors.Join(inErr, outErr)
	if err == nil {
		p = &Process{stdin: stdin, stdout: stdout, done: make(chan struct{})}
		p.stderr, err = newCapture(tailSize, nil)
	}
	if err != nil {
		for _, file := range []*os.File{childIn, stdin, stdout, childOut} {
			file.Close()
		}
	}
	return p, childIn, childOut, err
}

func (p *Process) end(status string) {
	p.stderr.finish()
	p.status = status
	close(p.done)
}

// abandon frees the pipes of a process that never started.
func (p *Process) abandon() {
	p.stdin.Close()
	p.stdout.Close()
	p.stderr.finish()
}

func describeExit(state *os.ProcessState) string {
	if state.ExitCode() < 0 {
		return "was ended by " + state.String()
	}
	return exitedWith(state.ExitCode())
}

func exitedWith(code int) string { return fmt.Sprintf("exited with status %d", code) }

// Run runs a command to its end. A command that fails is no error, but one that cannot start, outlasts
// ctx or prints too much is. A daemon that the command leaves lives until Remove.
func (s *Scratch) Run(ctx context.Context, c Command) (Output, error) {
	c, err := s.prepared(ctx, c)
	if err != nil {
		return Output{}, err
	}
	return s.run(ctx, c)
}

func (s *Scratch) run(ctx context.Context, c Command) (Output, error) {
	if ctx.Err() != nil {
		return Output{}, context.Cause(ctx)
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	tooMuch := fmt.Errorf("it printed more than the limit of %d MiB", MaxOutput>>20)
	stdout, err := newCapture(MaxOutput, func() { cancel(tooMuch) })
	if err != nil {
		return Output{}, err
	}
	stderr, err := newCapture(MaxOutput, func() { cancel(tooMuch) })
	if err != nil {
		stdout.finish()
		return Output{}, err
	}
	exited := make(chan struct{})
	cmd := &exec.Cmd{Stdout: stdout.child, Stderr: stderr.child}
	if c.Stdin != nil {
		cmd.Stdin = c.Stdin
	}
	tree, err := s.spawn(cmd, c, func() { close(exited) })
	var out Output
	if err == nil {
		select {
		case <-exited:
			out.Code = cmd.ProcessState.ExitCode()
			tree.leave()
		case <-ctx.Done():
			err = errors.Join(fmt.Errorf("%s was stopped: %w", c.Argv[0], context.Cause(ctx)), tree.kill())
		}
	}
	stdout.finish()
	stderr.finish()
	if err == nil && errors.Is(context.Cause(ctx), tooMuch) {
		err = fmt.Errorf("%s: %w", c.Argv[0], tooMuch)
	}
	out.Stdout, out.Stderr = stdout.String(), stderr.String()
	return out, err
}

// marks is what the mark of every tree that was started here begins with.
func (s *Scratch) marks() string { return filepath.Join(s.Private, "tree-") }

func (s *Scratch) nextMark() (string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.removed {
		return "", errRemoved
	}
	s.trees++
	return fmt.Sprintf("%s%d.mark", s.marks(), s.trees), nil
}

// spawn starts cmd, whose streams are set, as the root of a tree. It calls exited when that root has.
func (s *Scratch) spawn(cmd *exec.Cmd, c Command, exited func()) (*tree, error) {
	if len(c.Argv) == 0 {
		return nil, errors.New("the command is empty")
	}
	mark, err := s.nextMark()
	if err != nil {
		return nil, err
	}
	env := s.environment(c.Env, mark)
	cmd.Path, err = s.find(c.Argv[0], env["PATH"])
	if err != nil {
		return nil, err
	}
	if c.LastOnPath != "" {
		env["PATH"] += string(os.PathListSeparator) + c.LastOnPath
	}
	// With its full path, a program that finds its files from its own name need not search PATH.
	cmd.Args, cmd.Dir = append([]string{cmd.Path}, c.Argv[1:]...), cmp.Or(c.Dir, s.Work)
	for name, value := range env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	slices.Sort(cmd.Env) // a program that walks its environment must do the same on replay
	t, started := &tree{mark: mark}, make(chan error)
	// Linux kills the child when the thread that started it ends, so that thread stays with it.
	go landlock.OnOwnThread(func() {
		var err error
		if c.Writable != nil {
			err = s.confine(c.Writable, mark)
		}
		if err == nil && c.Attach != nil {
			err = c.Attach(filepath.Join(s.Real(filepath.Dir(cmd.Path)), filepath.Base(cmd.Path)), s.owns)
		}
		if err == nil {
			err = t.start(cmd)
		}
		started <- err
		if err == nil {
			_ = cmd.Wait()
			// A traced thread must make no call that Go does not expect to wait, such as kill:
			// a garbage collection would wait for the thread, and the trace for the collection.
			go func() {
				t.reaped()
				exited()
			}()
		}
	})
	switch err := <-started; {
	case errors.Is(err, fs.ErrNotExist) && Exists(s.Work):
		return nil, fmt.Errorf("cannot start %s: the interpreter on its first line is missing, or that line ends in CRLF", c.Argv[0])
	case err != nil:
		return nil, fmt.Errorf("cannot start %s: %w", c.Argv[0], err)
	}
	return t, nil
}
