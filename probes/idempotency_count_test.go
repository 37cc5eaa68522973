package probes

import (
	"encoding/json"
	"testing"

	. "github.com/onsi/gomega"
)

func TestACountHasNoFloatError(t *testing.T) {
	for number, want := range map[json.Number]string{
		"0.7999999999999999": "4/5", "100.30000000000001": "1003/10", "1234567890123.45": "24691357802469/20", "12345678901234567891": "12345678901234567891",
	} {
		NewWithT(t).Expect(countOf(number).RatString()).To(Equal(want))
	}
}
