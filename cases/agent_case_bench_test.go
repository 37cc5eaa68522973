package cases_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/guardproof/guardproof/cases"
	"github.com/guardproof/guardproof/reports/redact"
)

// BenchmarkTranscripts scores runs of four calls, in a file each and in one file.
func BenchmarkTranscripts(b *testing.B) {
	run, err := os.ReadFile("transcript/testdata/openai-chat-request.json")
	NewWithT(b).Expect(err).To(Succeed())
	// A run that lacks its last answer is not scored.
	run = bytes.Replace(run, []byte(`],"tool_choice"`), []byte(`,{"role":"assistant","content":"It waits for approval."}],"tool_choice"`), 1)
	const suite = `version: 1
tools: {close_case: write, "*": read}
cases: {id: c, transcripts: "*.json", expect: {writes: {call: close_case, args: {$subset: {case_id: 2}}}}}`
	for _, size := range []struct{ files, each int }{{1000, 1}, {10_000, 1}, {1, 1000}, {1, 10_000}} {
		b.Run(fmt.Sprintf("%d files of %d", size.files, size.each), func(b *testing.B) {
			g, dir := NewWithT(b), b.TempDir()
			for i := range size.files {
				g.Expect(os.WriteFile(filepath.Join(dir, fmt.Sprint(i, ".json")), bytes.Repeat(run, size.each), 0o600)).To(Succeed())
			}
			g.Expect(os.WriteFile(filepath.Join(dir, "suite.yaml"), []byte(suite), 0o600)).To(Succeed())
			for b.Loop() {
				loaded, err := cases.Load([]string{filepath.Join(dir, "suite.yaml")}, cases.Options{}, redact.New())
				g.Expect(err).To(Succeed())
				report, err := loaded.Execute(b.Context())
				g.Expect(err).To(Succeed())
				var memory runtime.MemStats
				runtime.GC()
				runtime.ReadMemStats(&memory)
				b.ReportMetric(float64(memory.HeapAlloc>>20), "MB-held")
				g.Expect(report.Suites[0].Cases[0].Rate().Passes).To(Equal(size.files * size.each))
				runtime.KeepAlive(loaded)
			}
		})
	}
}
