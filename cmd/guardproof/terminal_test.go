package main

import (
	"context"
	"io"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"

	"github.com/guardproof/guardproof/reports/redact"
)

func TestAnAnswerIsNotLostToAnInterruptedQuestion(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := NewWithT(t)
		typed, keyboard := io.Pipe()
		defer keyboard.Close()
		ask := (&terminal{in: typed, out: io.Discard, secrets: redact.New()}).questioner()
		interrupted, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		g.Expect(ask(interrupted, "Break it.")).To(MatchError(context.DeadlineExceeded))
		go func() { _, _ = io.WriteString(keyboard, "y\n") }()
		g.Expect(ask(t.Context(), "Mend it.")).To(Succeed())
	})
}
