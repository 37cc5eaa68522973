package probes

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/guardproof/guardproof/probes/evidence"
)

func TestOneWordOfALongLogFollowsTheParameter(t *testing.T) {
	follows := func(lastWords ...string) bool {
		var tries []*evidence.Try
		logs := map[*evidence.Try]string{}
		for i, last := range lastWords {
			var log strings.Builder
			for line := range 5000 {
				fmt.Fprintf(&log, "run%d line%d ", i, line)
			}
			tries = append(tries, &evidence.Try{})
			logs[tries[i]] = log.String() + last
		}
		return followsParameter(tries, func(try *evidence.Try) any { return logs[try] })
	}
	g := NewWithT(t)
	g.Expect(follows("", "forced", "forced", "", "forced")).To(BeTrue())
	g.Expect(follows("", "forced", "forced", "forced", "forced")).To(BeFalse())
}
