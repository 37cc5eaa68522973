package probes

import (
	"encoding/json"
	"fmt"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/guardproof/guardproof/probes/evidence"
	"github.com/guardproof/guardproof/reports"
)

func TestALostUpdateShowsInARowWithNoKey(t *testing.T) {
	sold := func(left int, callers ...int) batchOfWrites {
		try := &evidence.Try{}
		try.Changes = []reports.Change{
			{Path: "$.db.stock[0]", Before: json.RawMessage(`{"left": 20, "at": 1767225600}`)},
			{Path: "$.db.stock[0]", After: fmt.Appendf(nil, `{"left": %d, "at": %d}`, left, 1767225620-left)},
		}
		return batchOfWrites{new(evidence.Record).AmountsOf(try, try.Changes), callers}
	}
	g, one, inTurn := NewWithT(t), sold(19, 1).amounts, sold(17, 1, 2, 3)
	g.Expect(unevenAmounts(one, inTurn, sold(17, 1, 2, 3))).To(BeEmpty())
	lost := unevenAmounts(one, inTurn, sold(19, 1, 2, 3))
	g.Expect(lost).To(HaveLen(1))
	g.Expect(lost[0].describe(new(evidence.Try))).To(Equal("moved $.db.stock[*].left by 1, where those that succeeded account for 3"))
}
