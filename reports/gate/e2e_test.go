//go:build e2e

package gate

import (
	"os"
	"testing"

	. "github.com/onsi/gomega"
)

// This needs no other program, only more memory than the quick tests should take.
func TestE2ETheSizeLimitOfAReport(t *testing.T) {
	g := NewWithT(t)
	path := fileOf(t, "")
	g.Expect(os.Truncate(path, MaxReportBytes)).To(Succeed())
	g.Expect(loadReport(path)).Error().To(MatchError(ContainSubstring("invalid character")))
	g.Expect(os.Truncate(path, MaxReportBytes+1)).To(Succeed())
	g.Expect(loadReport(path)).Error().To(MatchError(ContainSubstring("larger than the limit")))
}
