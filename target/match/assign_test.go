package match

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/onsi/gomega"

	"github.com/guardproof/guardproof/target/conf"
)

func TestALongListIsPairedWithoutTryingEachPair(t *testing.T) {
	const length = 1000
	var matchers []Matcher
	var values []any
	for i := range length {
		id := json.Number(fmt.Sprint(i))
		matchers = append(matchers, Matcher{Op: Object, Fields: map[conf.Text]Matcher{"id": {Op: Equal, Value: conf.Data{Value: id}}, "at": {Op: Any}}})
		values = append(values, map[string]any{"id": json.Number(fmt.Sprint(length-1-i, ".0")), "at": "now"})
	}
	g := gomega.NewWithT(t)
	g.Expect(candidatesFor(matchers, values)).To(gomega.HaveEach(gomega.HaveLen(1)))
	g.Expect(matchSome(matchers, values)).To(gomega.BeTrue())
	g.Expect(matchSome(matchers, values[1:])).To(gomega.BeFalse())
}
