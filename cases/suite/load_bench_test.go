package suite_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/guardproof/guardproof/cases/suite"
	"github.com/guardproof/guardproof/reports/redact"
)

func BenchmarkLoad(b *testing.B) {
	for _, count := range []int{10_000, 100_000} {
		var text strings.Builder
		text.WriteString(header + "cases:\n")
		for i := range count {
			fmt.Fprintf(&text, "  - id: case-%d\n    steps:\n      - call: read\n        args: {path: \"${work}/%[1]d.txt\"}\n        expect: {text: {$contains: sample}}\n", i)
		}
		path := filepath.Join(b.TempDir(), "suite.yaml")
		NewWithT(b).Expect(os.WriteFile(path, []byte(text.String()), 0o600)).To(Succeed())
		b.Run(strconv.Itoa(count), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				_, err := suite.Load(path, redact.New())
				NewWithT(b).Expect(err).NotTo(HaveOccurred())
			}
		})
	}
}
