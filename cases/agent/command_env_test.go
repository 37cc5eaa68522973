package agent

import (
	"testing"

	. "github.com/onsi/gomega"
)

func TestAProgramReachesUsPastAnyProxy(t *testing.T) {
	t.Setenv("no_proxy", "")
	for given, want := range map[string]string{"": "127.0.0.1", ".corp.test": ".corp.test,127.0.0.1", "*": "*"} {
		t.Setenv("NO_PROXY", given)
		env := map[string]string{}
		bypassProxy(env)
		NewWithT(t).Expect(env).To(Equal(map[string]string{"no_proxy": want, "NO_PROXY": want}))
	}
}
