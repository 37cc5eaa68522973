package model

import (
	"cmp"
	"net/http"
	"os"
	"slices"
	"strings"
)

// Provider is where a company's APIs are, and how programs are told so.
type Provider struct {
	// URLVariables each replace the default URL. The first is the provider's own, and frameworks read the rest.
	URLVariables, KeyVariables []string
	defaultURL                 string
	header                     func() http.Header
}

// Providers lists them all.
var Providers = []*Provider{&anthropicProvider, &openAIProvider}

// KeyVariables lists the environment variables that hold the providers' secrets.
func KeyVariables() (names []string) {
	for _, p := range Providers {
		names = append(names, p.KeyVariables...)
	}
	return names
}

// HeaderSecrets lists the keys in the headers that the environment adds to requests.
func HeaderSecrets() (values []string) {
	for _, p := range Providers {
		for name, sent := range p.header() {
			if MayHoldKey(name) || len(sent[0]) >= longWord {
				values = append(values, sent[0])
			}
		}
	}
	return values
}

// longWord is the length from which a header's value is taken for a key, whatever its name.
const longWord = 20

// MayHoldKey goes by a header's name.
func MayHoldKey(name string) bool {
	return slices.ContainsFunc([]string{"auth", "key", "token", "secret", "pass", "cookie"}, func(word string) bool { return strings.Contains(strings.ToLower(name), word) })
}

// BaseURL is where a program with these variables would look.
func (p *Provider) BaseURL(env map[string]string) string {
	for _, name := range p.URLVariables {
		if env[name] != "" {
			return strings.TrimSuffix(env[name], "/")
		}
	}
	return p.defaultURL
}

// URL is the address of a path under the given base URL, or else the environment's, or else the provider's own.
func (p *Provider) URL(base, path string) string {
	base, query, hasQuery := strings.Cut(cmp.Or(base, os.Getenv(p.URLVariables[0]), p.defaultURL), "?")
	base = strings.TrimSuffix(base, "/")
	if hasQuery && !strings.Contains(path, "?") {
		path += "?" + query
	}
	if strings.TrimSuffix(base, "/v1") == strings.TrimSuffix(p.defaultURL, "/v1") {
		// Clients differ on whether a base URL holds the version.
		return strings.TrimSuffix(base, "/v1") + "/v1" + strings.TrimPrefix(path, "/v1")
	}
	return base + path
}

// headerVariable is an environment variable that, where it is set, goes into a header after a prefix.
type headerVariable struct{ variable, header, prefix string }

// headerFrom reads the variables, and then one that holds any headers, a line each.
func headerFrom(variables []headerVariable, custom string) http.Header {
	header := http.Header{}
	for _, v := range variables {
		if value := strings.TrimSpace(os.Getenv(v.variable)); value != "" {
			header.Set(v.header, v.prefix+value)
		}
	}
	for line := range strings.Lines(os.Getenv(custom)) {
		if name, value, found := strings.Cut(line, ":"); found {
			header.Set(strings.TrimSpace(name), strings.TrimSpace(value))
		}
	}
	return header
}
