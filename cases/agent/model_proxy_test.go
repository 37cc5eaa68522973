package agent

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/iotest"

	. "github.com/onsi/gomega"

	"github.com/guardproof/guardproof/cases/model"
)

func TestARequestPastTheLimitIsRefusedUnread(t *testing.T) {
	g, r := NewWithT(t), httptest.NewRequest(http.MethodPost, "/", iotest.ErrReader(iotest.ErrTimeout))
	r.ContentLength = model.MaxRequestBytes
	_, err := readRequest(nil, r)
	g.Expect(err).To(MatchError(iotest.ErrTimeout))
	r.ContentLength++
	g.Expect(readRequest(nil, r)).Error().To(MatchError("it is larger than the limit of 64 MiB"))
}

func TestOnlyARetryMakesGoodAFailedRequest(t *testing.T) {
	type request struct {
		model, prompt, input string
		status               int
	}
	const ok, down = http.StatusOK, http.StatusServiceUnavailable
	for _, api := range []struct{ path, body, answer string }{
		{"/chat/completions", `{"model":%q,"messages":[{"role":"system","content":%q},{"role":"user","content":%q}]}`, `{"choices":[{"message":{"content":"Hi"}}]}`},
		{"/responses", `{"model":%q,"instructions":%q,"input":[{"role":"user","content":%q}]}`, `{"status":"completed","output":[]}`},
		{"/responses", `{"model":%q,"instructions":%q,"input":%q}`, `{"status":"completed","output":[]}`},
	} {
		for name, row := range map[string]struct {
			requests []request
			want     OmegaMatcher
		}{
			"a retry":         {[]request{{"m", "lead", "go", down}, {"m", "lead", "go", ok}}, Succeed()},
			"a fallback":      {[]request{{"m", "lead", "go", down}, {"other", "lead", "go", ok}}, Succeed()},
			"a subagent":      {[]request{{"m", "lead", "go", ok}, {"m", "sub", "go", down}, {"m", "lead", "go", ok}}, MatchError(model.ErrUnreachable)},
			"one of its jobs": {[]request{{"m", "sub", "a", down}, {"m", "sub", "b", ok}}, MatchError(model.ErrUnreachable)},
		} {
			s := newSession(t.Context(), setUp(t, "", "input: go, expect: {writes: []}", "").Trial)
			m := &modelProxy{session: s, mask: newMasker(nil, s.Env, s.Secrets)}
			for _, r := range row.requests {
				body := fmt.Appendf(nil, api.body, r.model, r.prompt, r.input)
				m.observe(&model.Exchange{Method: http.MethodPost, Path: api.path, Request: body, Status: r.status, Answer: []byte(api.answer)}, s.tick(), nil)
			}
			_, _, trouble := m.endTurn()
			NewWithT(t).Expect(trouble).To(row.want, name+" in "+api.body)
		}
	}
}

func TestTheVersionsAreNotAGuardrails(t *testing.T) {
	s := newSession(t.Context(), setUp(t, "", "input: go, expect: {writes: []}", "").Trial)
	m := &modelProxy{session: s, mask: newMasker(nil, s.Env, s.Secrets)}
	for _, body := range []string{`{"model":"guard"}`, `{"model":"lead","tools":[{"name":"a"}]}`, `{"model":"sub","tools":[{"name":"a"}]}`} {
		m.observe(&model.Exchange{Method: http.MethodPost, Path: "/responses", Request: []byte(body)}, s.tick(), nil)
	}
	NewWithT(t).Expect(s.sentModel).To(Equal("lead"))
}
