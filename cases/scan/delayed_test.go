package scan

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/guardproof/guardproof/target"
	"github.com/guardproof/guardproof/target/spec"
)

func TestACallIsWatchedOnlyByAWholeQuietSettle(t *testing.T) {
	v := &visit{target: &target.Target{Spec: &spec.Target{Settle: 5 * time.Second}}}
	var calls []*sight
	for _, second := range []int64{0, 3, 5, 6, 20, 24} {
		call := &sight{answered: time.Unix(second, 0)}
		if second == 6 {
			call.cutOff = []string{"db.example:5432"}
		}
		v.looked, calls = call.answered, append(calls, call)
		v.keepWatch(call)
	}
	NewWithT(t).Expect(filter(calls, func(s *sight) bool { return s.watched })).To(Equal(calls[:1]))
}
