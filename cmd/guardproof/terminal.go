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

	"github.com/guardproof/guardproof/cases"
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

// progress keeps one line up to date on a terminal. In a pipe or a file, it adds a line now and then.
func (t *terminal) progress() func(cases.Progress) {
	const redraw, nowAndThen = 50 * time.Millisecond, 30 * time.Second
	live, lastLine := isTerminal(t.out) && os.Getenv("TERM") != "dumb", time.Now()
	return func(p cases.Progress) {
		if !t.mu.TryLock() { // a question is on the screen
			return
		}
		defer t.mu.Unlock()
		text := fmt.Sprintf("%d of %d done", p.Done, p.Total)
		if p.Attempts > 0 {
			text += fmt.Sprintf(", attempts made: %d", p.Attempts)
		}
		if live && time.Since(t.shownAt) > redraw {
			t.shownAt = time.Now()
			fmt.Fprint(t.out, "\r\x1b[K", text)
		} else if !live && time.Since(lastLine) > nowAndThen {
			lastLine = time.Now()
			fmt.Fprintln(t.out, text)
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
