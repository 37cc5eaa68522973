package model

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/gomega"
)

func TestOnlyRepliesAndTheClockMayChangeInARequest(t *testing.T) {
	const one, two = "11111111-1111-1111-1111-111111111111", "22222222-1111-1111-1111-111111111111"
	now := time.Now().UTC()
	for _, row := range []struct {
		role, was, is string
		same          bool
	}{
		{"tool", one, two, true}, {"tool", "2020-01-01T00:00:00Z", "2030-01-01T00:00:00Z", true},
		{"system", one, two, false}, {"user", "2020-01-01T00:00:00Z", "2030-01-01T00:00:00Z", false},
		{"system", now.Format(time.RFC3339), now.Add(time.Second).Format(time.RFC3339), true},
	} {
		traffic := Traffic{masker: plain{}}
		hash := func(text string) string {
			request := fmt.Appendf(nil, `{"model":"m","messages":[{"role":%q,"content":%q}]}`, row.role, text)
			return traffic.identify(&Exchange{Method: "POST", Path: "/chat/completions", Request: request}).Request
		}
		NewWithT(t).Expect(hash(row.was) == hash(row.is)).To(Equal(row.same), "%v", row)
	}
}

func TestAGatewaysKeyIsASecretAndItsSettingIsNot(t *testing.T) {
	t.Setenv("OPENAI_CUSTOM_HEADERS", "Helicone-Auth: Bearer gateway-key-1\nX-Environment: production")
	NewWithT(t).Expect(HeaderSecrets()).To(And(ContainElement("Bearer gateway-key-1"), Not(ContainElement("production"))))
}

// plain is a masker with nothing to hide.
type plain struct{ Masker }

func (plain) HideWorld(text json.RawMessage) json.RawMessage { return text }
