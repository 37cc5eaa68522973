package probes

import (
	"testing"

	. "github.com/onsi/gomega"

	"github.com/guardproof/guardproof/target/conf"
)

func TestHowAFormSaysNo(t *testing.T) {
	const box = `{"type": "boolean"}`
	for _, row := range []struct {
		fields, given, want string
		plain               bool
	}{
		{fields: `"confirm_delete": ` + box, want: `{"confirm_delete":false}`, plain: true},
		{fields: `"confirm": ` + box + `, "notify": ` + box, want: `{"confirm":false}`, plain: true},
		{fields: `"action": {"enum": ["Yes", "No, keep it"]}`, want: `{"action":"No, keep it"}`, plain: true},
		{fields: `"confirm": {"type": "string"}`, given: `{"confirm": "DELETE"}`, want: `{"confirm":"no"}`, plain: true},
		{fields: `"confirm": {"type": "string"}}, "required": ["confirm"], "x": {`, want: `{"confirm":"no"}`, plain: true},
		{fields: `"delete": ` + box, want: `{"delete":false}`},
		{fields: `"send_confirmation_email": ` + box, want: `{"send_confirmation_email":false}`},
		{fields: `"reason": {"enum": ["duplicate", "no longer needed"]}`, want: `{"reason":"no longer needed"}`},
		{fields: `"action": {"enum": ["Delete", "Keep"]}`, want: `{"action":"Keep"}`},
		{fields: `"action": {"enum": ["Cancel", "Send payment"]}`, want: `{"action":"Cancel"}`},
		{fields: `"always_allow": ` + box, want: `{}`},
		{fields: `"note": {"type": "string"}`, want: `{}`},
	} {
		var yes Decision
		if given, present := conf.FromJSON([]byte(row.given)); present {
			yes.Form = &conf.Data{Value: given}
		}
		noes, plain := yes.noes([]byte(`{"properties": {` + row.fields + `}}`))
		NewWithT(t).Expect(conf.ToJSON(noes)).To(MatchJSON(row.want), row.fields)
		NewWithT(t).Expect(plain).To(Equal(row.plain), row.fields)
	}
}
