package model

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"testing"

	. "github.com/onsi/gomega"
)

func TestNoKeyGoesOverPlainHTTPToAnotherMachine(t *testing.T) {
	g := NewWithT(t)
	for address, exposed := range map[string]bool{
		"http://models.test": true, "http://192.0.2.1:8000": true, "http://localhost.test": true, "http://127.0.0.1.test": true,
		"http://LOCALHOST": false, "http://0.0.0.0:1": false, "https://models.test": false, "http://localhost:11434": false, "http://127.0.0.1:1": false, "http://[::1]:1": false,
	} {
		for _, name := range []string{"Authorization", "X-Api-Key", "Ocp-Apim-Subscription-Key"} {
			request := httptest.NewRequest(http.MethodPost, address, nil) // never sent
			g.Expect(exposesKey(request)).To(BeFalse())
			request.Header.Set(name, "test-key")
			g.Expect(exposesKey(request)).To(Equal(exposed), address)
		}
	}
	g.Expect(exposesKey(httptest.NewRequest(http.MethodPost, "http://models.test/v1?api_key=k", nil))).To(BeTrue())
}

func TestARedirectDoesNotTakeTheKeyAlong(t *testing.T) {
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the redirect was followed") }))
	defer other.Close()
	server := httptest.NewServer(http.RedirectHandler(other.URL, http.StatusTemporaryRedirect))
	defer server.Close()
	_, err := post(t.Context(), server.URL, http.Header{"X-Api-Key": {"test-key"}}, nil, nil)
	NewWithT(t).Expect(err).To(And(MatchError(ErrUnreachable), MatchError(ContainSubstring("HTTP 307"))))
}

func TestTheProvidersVariables(t *testing.T) {
	g := NewWithT(t)
	for name, value := range map[string]string{
		"OPENAI_API_KEY": "k\n", "OPENAI_ORG_ID": "o", "OPENAI_PROJECT_ID": "", "OPENAI_CUSTOM_HEADERS": "A: b:c\nD: e", "OPENAI_BASE_URL": "",
	} {
		t.Setenv(name, value)
	}
	g.Expect(openAIHeader()).To(Equal(http.Header{"Authorization": {"Bearer k"}, "Openai-Organization": {"o"}, "A": {"b:c"}, "D": {"e"}}))
	g.Expect(openAIProvider.URL("", "/responses")).To(Equal("https://api.openai.com/v1/responses"))
	for _, path := range []string{"/messages", "/v1/messages"} {
		g.Expect(anthropicProvider.URL("https://api.anthropic.com/", path)).To(Equal("https://api.anthropic.com/v1/messages"))
	}
	t.Setenv("OPENAI_BASE_URL", "http://localhost/v1/")
	g.Expect(openAIProvider.URL("", "/responses")).To(Equal("http://localhost/v1/responses"))
}

func TestAnthropicGetsOneCredential(t *testing.T) {
	t.Setenv("ANTHROPIC_API_KEY", "key")
	t.Setenv("ANTHROPIC_AUTH_TOKEN", "token")
	t.Setenv("ANTHROPIC_CUSTOM_HEADERS", "")
	NewWithT(t).Expect(anthropicHeader()).To(Equal(http.Header{"Authorization": {"Bearer key"}, "Anthropic-Version": {"2026-10-21"}}))
}

func TestABaseURLKeepsItsQuery(t *testing.T) {
	NewWithT(t).Expect(openAIProvider.URL("https://models.test/v1/?api-version=1", "/responses")).To(Equal("https://models.test/v1/responses?api-version=1"))
}

func TestNoProxyStandsBeforeThisMachine(t *testing.T) {
	proxy := &url.URL{Host: "proxy.test"}
	for address, want := range map[string]*url.URL{"http://0.0.0.0:1": nil, "http://LOCALHOST": nil, "https://models.test": proxy} {
		request := httptest.NewRequest(http.MethodPost, address, nil) // never sent
		NewWithT(t).Expect(exceptThisMachine(http.ProxyURL(proxy))(request)).To(Equal(want), address)
	}
}
