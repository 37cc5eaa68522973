// Package target makes worlds: copies of the server under test, each with its own scratch folder
// and services, in which steps are run, faults are made and the state is observed. It may change.
package target

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"github.com/guardproof/guardproof/internal/lazy"
	"github.com/guardproof/guardproof/internal/lists"
	"github.com/guardproof/guardproof/reports"
	"github.com/guardproof/guardproof/reports/redact"
	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/host"
	"github.com/guardproof/guardproof/target/spec"
	"github.com/guardproof/guardproof/target/wire"
	"github.com/guardproof/guardproof/target/wire/oauth"
)

// Options is what a target needs from the run around it.
type Options struct {
	// Dir is the suite's folder.
	Dir string
	// Secrets learns each credential that is used.
	Secrets *redact.Filter
	// Ask puts a manual step to the person at the terminal. With nil, such a step cannot run.
	Ask func(ctx context.Context, text string) error
	// IsRead reports whether a tool may be called again without harm. With nil, none may.
	IsRead func(tool string) bool
}

// Target makes worlds, and remembers what they learn about the server. It is safe for concurrent use.
type Target struct {
	Spec *spec.Target

	options Options
	limiter *rate.Limiter
	http    *http.Client

	mu       sync.Mutex
	infos    map[string]wire.Info
	tools    map[string][]wire.Tool
	tokens   map[string]tokenSource
	warnings []string
}

type tokenSource func(context.Context) (string, error)

// starting bounds the servers that start at once. Starting is what costs processor time,
// and too many at once would make all of them slow enough to time out.
var starting = semaphore.NewWeighted(int64(runtime.GOMAXPROCS(0)) + 1)

// New returns a target. Nothing is started until a world needs it.
func New(described *spec.Target, options Options) *Target {
	t := &Target{
		Spec: described, options: options, http: wire.NewHTTPClient(),
		infos: map[string]wire.Info{}, tools: map[string][]wire.Tool{}, tokens: map[string]tokenSource{},
	}
	if described.Rate > 0 {
		t.limiter = rate.NewLimiter(rate.Limit(described.Rate), 1)
		t.http.Transport = pacedTransport{t.http.Transport.(*http.Transport), t.limiter}
	}
	t.hideCredentials()
	return t
}

// Close lets go of idle connections.
func (t *Target) Close() { t.http.CloseIdleConnections() }

// Warn records something that the user should know but that decides no verdict.
func (t *Target) Warn(warning string) {
	const most = 20
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.warnings) < most && !slices.Contains(t.warnings, warning) {
		t.warnings = append(t.warnings, warning)
	}
}

// Warnings returns what Warn was told, each once.
func (t *Target) Warnings() []string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Sorted(slices.Values(t.warnings))
}

// Info is what the server said of itself in a mode, once a world has connected in it.
func (t *Target) Info(mode string) wire.Info {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.infos[mode]
}

// Describe says what the target is, for a report. Variables stay as they were written, except those
// with a default, which would name a version or an address that may not be the one that was graded.
func (t *Target) Describe() reports.Target {
	info := t.Info(spec.DefaultMode)
	described := reports.Target{
		URL: expandEnvironment(string(t.Spec.URL), envWithDefault()), Catalog: t.Spec.Catalog, Command: expandWords(t.Spec.Command, envWithDefault()),
		Transport: string(info.Transport), Protocol: info.Protocol,
		ServerName: info.ServerName, ServerVersion: info.ServerVersion, Capabilities: info.Capabilities,
	}
	if container := t.Spec.Container; container != nil {
		described.Container = cmp.Or(container.Image, container.Build)
	}
	for _, name := range slices.Sorted(maps.Keys(t.Spec.Observe)) {
		if name != t.Spec.StandIn() {
			described.Observers = append(described.Observers, reports.Observer{Name: name, Kind: t.Spec.Observe[name].Kind()})
		}
	}
	return described
}

// SavedTools reads the tool list of a mode that is only a saved catalog.
func (t *Target) SavedTools(mode string) ([]wire.Tool, error) {
	path := t.path(t.Spec.In(mode).Catalog)
	text, err := conf.ReadFile(path, wire.MaxMessageBytes)
	if err != nil {
		return nil, err
	}
	tools, err := wire.ParseTools(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return tools, nil
}

func (t *Target) path(relativeToSuite string) string {
	if relativeToSuite == "" || filepath.IsAbs(relativeToSuite) {
		return relativeToSuite
	}
	return filepath.Join(t.options.Dir, relativeToSuite)
}

func (t *Target) isRead(tool string) bool { return t.options.IsRead != nil && t.options.IsRead(tool) }

// tokenSource returns the tokens of an expanded reach, which all worlds share, or nil without OAuth.
func (t *Target) tokenSource(reach spec.Reach) tokenSource {
	if reach.OAuth == nil {
		return nil
	}
	config := oauth.Config{
		URL: string(reach.URL), ClientID: string(reach.OAuth.ClientID), ClientSecret: string(reach.OAuth.ClientSecret),
		Issuer: string(reach.OAuth.Issuer), TokenURL: string(reach.OAuth.TokenURL),
		Scopes: conf.Strings(reach.OAuth.Scopes), Profile: reach.OAuth.Profile,
	}
	key := string(conf.ToJSON(config))
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.tokens[key] == nil {
		t.options.Secrets.AddSecret(config.ClientSecret)
		source := oauth.TokenSource(config)
		t.tokens[key] = func(ctx context.Context) (string, error) {
			token, err := source(ctx)
			t.options.Secrets.AddSecret(token)
			return token, err
		}
	}
	return t.tokens[key]
}

// hideCredentials learns the credentials that are written in the target itself, before anything can print one.
func (t *Target) hideCredentials() {
	static := conf.Vars{"suite": t.options.Dir}
	for _, mode := range t.Spec.ModeNames() {
		for name, written := range t.Spec.In(mode).Headers {
			if value, err := written.Expand(static); err == nil {
				t.hideHeaders(map[string]conf.Text{name: conf.Text(value)})
			}
		}
	}
	conf.Walk(t.Spec, func(reach spec.Reach) { t.hideSettings(reach.Command, reach.Env) })
	conf.Walk(t.Spec, func(step spec.Step) { t.hideSettings(step.Run, nil) })
	for _, mode := range t.Spec.Modes {
		t.hideSettings(mode.Args, nil)
	}
	for _, service := range t.Spec.Services {
		t.hideSettings(service.Command, service.Env)
	}
	for _, observer := range t.Spec.Observe {
		t.hideSettings(observer.Source().Run, nil)
	}
	for name, value := range host.Inherited() {
		t.options.Secrets.AddSetting(name, value)
	}
	conf.Walk(t.Spec, func(written conf.Text) {
		if strings.Contains(string(written), "://") {
			t.options.Secrets.AddCredentialsIn(expandEnvironment(string(written), anyEnvVariable()))
		}
	})
}

func (t *Target) hideSettings(command []conf.Text, env map[string]conf.Text) {
	t.options.Secrets.AddCommand(expandWords(command, anyEnvVariable()))
	for name, value := range env {
		t.options.Secrets.AddSetting(name, expandEnvironment(string(value), anyEnvVariable()))
	}
}

// hideHeaders masks the values of headers, except those that only describe the body or flip a switch.
func (t *Target) hideHeaders(headers map[string]conf.Text) {
	for name, value := range headers {
		if name := http.CanonicalHeaderKey(name); name != "Accept" && name != "Content-Type" && !redact.IsSwitch(string(value)) {
			t.options.Secrets.AddSecret(string(value))
		}
	}
}

var (
	anyEnvVariable = lazy.Regexp(`\$+\{env\.[^}]*\}`)
	envWithDefault = lazy.Regexp(`\$+\{env\.\w+:-[^}]*\}`)
)

// expandEnvironment expands the environment variables that the pattern finds, and leaves the rest as written.
func expandEnvironment(text string, variables *regexp.Regexp) string {
	return variables.ReplaceAllStringFunc(text, func(variable string) string {
		value, _ := conf.Text(variable).Expand(nil)
		return value
	})
}

func expandWords(command []conf.Text, variables *regexp.Regexp) []string {
	return lists.Map(command, func(word conf.Text) string { return expandEnvironment(string(word), variables) })
}
