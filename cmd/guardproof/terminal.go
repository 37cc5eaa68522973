package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/guardproof/guardproof/reports/redact"
	"github.com/guardproof/guardproof/reports/render"
)

// terminal is the person who watches a run, if there is one: progress goes to them, and manual steps.
type terminal struct {
	in      io.Reader
	out     io.Writer
	secrets *redact.Filter

	mu      sync.Mutex
	shownAt time.Time
}

func newTerminal(cmd *cobra.Command, secrets *redact.Filter) *terminal {
	return &terminal{in: cmd.InOrStdin(), out: cmd.ErrOrStderr(), secrets: secrets}
}

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// progress returns nil when the output is a pipe or a file.
func (t *terminal) progress() func(done, total int) {
	if !isTerminal(t.out) || os.Getenv("TERM") == "dumb" {
		return nil
	}
	return func(done, total int) {
		if !t.mu.TryLock() { // a question is on the screen
			return
		}
		defer t.mu.Unlock()
		if time.Since(t.shownAt) > 50*time.Millisecond {
			t.shownAt = time.Now()
			fmt.Fprintf(t.out, "\r\x1b[K%d of %d done", done, total)
		}
	}
}

func (t *terminal) clear() {
	if !t.shownAt.IsZero() {
		fmt.Fprint(t.out, "\r\x1b[K")
	}
}

// asker returns nil when there is nobody to ask.
func (t *terminal) asker() func(context.Context, string) error {
	if !isTerminal(t.in) || !isTerminal(t.out) {
		return nil
	}
	return t.questioner()
}

func (t *terminal) questioner() func(context.Context, string) error {
	lines := bufio.NewReader(t.in)
	// A read cannot be cancelled, so one that Ctrl-C has left waiting serves the next question, such as a fault's mend.
	var answer chan string
	return func(ctx context.Context, text string) error {
		t.mu.Lock()
		defer t.mu.Unlock()
		if ctx.Err() != nil {
			return ctx.Err()
		}
		t.clear()
		fmt.Fprintf(t.out, "%s\nDone? [y/n] ", render.Plain(t.secrets.String(text)))
		if answer == nil {
			answer = make(chan string, 1)
			go func(answer chan<- string) {
				line, _ := lines.ReadString('\n')
				answer <- strings.ToLower(strings.TrimSpace(line))
			}(answer)
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case line := <-answer:
			answer = nil
			if line != "y" && line != "yes" {
				return errors.New("the manual step was not done")
			}
			return nil
		}
	}
}
