// Package redact keeps secrets out of everything that guardproof prints or saves. It may change.
package redact

import (
	"cmp"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"maps"
	"net/url"
	"strings"
	"sync"

	"github.com/guardproof/guardproof/internal/lazy"
	"github.com/guardproof/guardproof/reports"
)

// Mask stands in for a secret that has no variable's name.
const Mask = "***"

const (
	// minValue is the length from which a value is replaced wherever it appears.
	minValue = 8
	// minWord is the length from which a shorter secret is masked where it is a whole word.
	minWord = 4
)

// Filter replaces known values in text. All its methods may be called concurrently.
type Filter struct {
	mu sync.Mutex
	// standIns maps each value to what is shown in its place.
	standIns map[string]string
	// compiled is nil when standIns has changed since it was built.
	compiled *matcher
}

// New returns a filter that so far masks only the passwords in URLs.
func New() *Filter { return &Filter{standIns: map[string]string{}} }

// AddVariable puts ${env.NAME} back in place of a value of eight characters or more, unless it is a version number.
// Its lines, its fields and any credential inside it are masked on their own too.
func (f *Filter) AddVariable(name, value string) {
	if trimmed := strings.TrimSpace(value); len(trimmed) >= minValue && !isPublic(name, trimmed) {
		f.add(trimmed, "${env."+name+"}")
		f.addPartsOf(trimmed)
	}
}

// AddSecret masks a header's value, a token or a password. Of "Bearer X", it is X that is masked.
// A value under eight characters is masked only as a whole word, and one under four only as a
// URL's password: anything more would blot out the report.
func (f *Filter) AddSecret(value string) {
	value = strings.TrimSpace(value)
	if !authorization().MatchString(value) {
		f.add(value, Mask)
	}
	f.addPartsOf(value)
}

// AddCredentialsIn masks the credentials inside a value, such as a URL's password, wherever they appear alone.
func (f *Filter) AddCredentialsIn(value string) {
	if match := authorization().FindStringSubmatch(value); match != nil {
		f.add(match[2], Mask)
		if pair, err := base64.StdEncoding.DecodeString(match[2]); err == nil && strings.EqualFold(match[1], "basic") {
			user, password, _ := strings.Cut(string(pair), ":")
			f.add(cmp.Or(password, user), Mask) // an API key may be sent as the user's name
		}
	}
	for _, secret := range Find(value, Certain) {
		f.add(secret, Mask)
		if plain, err := url.PathUnescape(secret); err == nil {
			f.add(plain, Mask)
		}
	}
}

// AddLookalikesIn masks what looks like a header's value or a client's secret in a file that could not
// be read, where it is not known which values are.
func (f *Filter) AddLookalikesIn(text string) {
	for _, found := range Find(text, Named) {
		if len(found) >= minValue && strings.ContainsAny(found, "0123456789") {
			f.add(found, Mask)
		}
	}
}

func (f *Filter) add(value, standIn string) {
	if len(value) < minWord {
		return
	}
	if f != everything {
		everything.add(value, standIn)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	// A name beats the mask and the first name in the alphabet beats the rest, whichever came first.
	if old, known := f.standIns[value]; known && (standIn == Mask || old != Mask && old <= standIn) {
		return
	}
	f.standIns[value] = standIn
	f.compiled = nil
}

// String returns text with every known value replaced.
func (f *Filter) String(text string) string { return f.matcher().replace(text) }

func (f *Filter) matcher() *matcher {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.compiled == nil {
		f.compiled = compile(f.standIns)
	}
	return f.compiled
}

// matcherWithout is a matcher for the values that drop does not turn down.
func (f *Filter) matcherWithout(drop func(value, standIn string) bool) *matcher {
	f.mu.Lock()
	kept := maps.Clone(f.standIns)
	f.mu.Unlock()
	maps.DeleteFunc(kept, drop)
	return compile(kept)
}

var authorization = lazy.Regexp(`(?i)^(bearer|basic|token|apikey|bot|dpop) +(\S{4,})$`)

var fingerprintKey = sync.OnceValue(rand.Text)

// Fingerprint masks a secret so that it can still be told from another, within one run.
// The key is random, so a weak password cannot be guessed from it.
func Fingerprint(secret string) string {
	sum := hmac.New(sha256.New, []byte(fingerprintKey()))
	sum.Write([]byte(secret))
	return fmt.Sprintf("%s%.6x", Mask, sum.Sum(nil))
}

var versionNumber = lazy.Regexp(`^(?:latest|v?\d{1,8}(?:\.\d{1,8}){1,2}(?:-(?:alpha|beta|rc|pre|dev|next)(?:\.?\d{1,8})?)?)$`)

// isPublic reports whether a variable's value is of the few kinds that are no secret.
func isPublic(name, value string) bool {
	return !IsSecretName(name, Named) && (versionNumber().MatchString(value) || IsSwitch(value))
}

// Variable is a variable as a report may hold it: with its value only if that is a version number or a switch.
func (f *Filter) Variable(name, value string) reports.Variable {
	if isPublic(name, value) && f.String(value) == value {
		return reports.Variable{Name: name, Value: &value}
	}
	return reports.Variable{Name: name}
}
