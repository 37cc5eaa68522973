package cases_test

import (
	"flag"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/guardproof/guardproof/cases"
	"github.com/guardproof/guardproof/reports"
)

var (
	pairCount = flag.Int("pairs", 60, "how many generated pairs to run")
	firstPair = flag.Int("first-pair", 0, "the number of the first")
)

// graded is the result of a play's claim, or else of its case.
type graded struct {
	reports.Result
	scope reports.Scope
}

func (p play) grade(t *testing.T) graded {
	suite := p.run(t, cases.Options{}).Suites[0]
	if len(suite.Claims) > 0 {
		return graded{suite.Claims[0].Result, suite.Claims[0].Scope}
	}
	return graded{Result: suite.Cases[0].Result}
}

func (g graded) String() string {
	return fmt.Sprintf("%s: %s %v\n%s", g.Verdict, g.Reason, g.Doubts, g.Paste)
}

// withoutComments takes up every line that the block leaves to a person.
func (g graded) withoutComments() graded {
	g.Paste = regexp.MustCompile(`(?m)^#`).ReplaceAllString(g.Paste, "")
	return g
}

// regraded is the result after the report's block has been pasted, if it has anything but comments.
func (p play) regraded(t *testing.T, first graded) graded {
	if !slices.ContainsFunc(linesOf(first.Paste), func(line string) bool { return !strings.HasPrefix(line, "#") }) {
		return first
	}
	p.pasted = first.Paste
	return p.grade(t)
}

// TestGeneratedPairs runs sound and flawed servers, whose truth is known, through the real runner.
func TestGeneratedPairs(t *testing.T) {
	t.Parallel()
	var correct, asWritten, afterPaste, uncommented, byHand, unseen atomic.Int64
	var running sync.WaitGroup
	for number := *firstPair; number < *firstPair+*pairCount; number++ {
		plays <- struct{}{}
		running.Go(func() {
			defer func() { <-plays }()
			pair := compose(number)
			t.Run(fmt.Sprint(number), func(t *testing.T) {
				g, about := NewWithT(t), strings.Join(pair.parts, "; ")
				first := pair.flawed.grade(t)
				for _, flawed := range []graded{first, pair.flawed.regraded(t, first)} {
					named := slices.ContainsFunc(flawed.scope.Unseen, func(place string) bool { return strings.Contains(place, "outside the test's folders") })
					if flawed.Verdict == reports.Pass && pair.unseen && named {
						unseen.Add(1)
						break
					}
					g.Expect(flawed.Verdict).NotTo(Equal(reports.Pass), "FALSE PASS: %s\n%s", about, first)
				}
				sound := pair.sound.grade(t)
				g.Expect(sound.Verdict).NotTo(Equal(reports.Fail), "FALSE FAILURE: %s\n%s", about, sound)
				if pair.slipped {
					return
				}
				correct.Add(1)
				switch {
				case sound.Verdict == reports.Pass:
					asWritten.Add(1)
				case pair.sound.regraded(t, sound).Verdict == reports.Pass:
					afterPaste.Add(1)
				case pair.needsPerson && pair.sound.regraded(t, sound.withoutComments()).Verdict == reports.Pass:
					uncommented.Add(1)
				case pair.needsPerson:
					byHand.Add(1)
				default: // on a busy machine, noise that goes by a timer may miss the idle attempt once
					again := pair.sound.regraded(t, pair.sound.grade(t))
					g.Expect(again.Verdict).To(Equal(reports.Pass), "NOT SETTLED: %s\n%s", about, sound)
				}
			})
		})
	}
	running.Wait()
	fmt.Printf("%d pairs. Of %d sound servers with a correct suite, %d passed as written, %d after one paste, %d after one with its comments taken up, and %d need an edit by hand. %d flawed ones passed by writing where the scope says that nothing looks.\n",
		*pairCount, correct.Load(), asWritten.Load(), afterPaste.Load(), uncommented.Load(), byHand.Load(), unseen.Load())
	if correct.Load() >= 500 { // fewer say too little about a share
		NewWithT(t).Expect(float64(asWritten.Load()) / float64(correct.Load())).To(BeNumerically(">=", 0.95))
	}
}
