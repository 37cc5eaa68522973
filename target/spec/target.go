// Package spec is the plain data that describes a target: how it is reached, its steps,
// observers and faults. It may change.
package spec

import (
	"cmp"
	"fmt"
	"maps"
	"net/textproto"
	"slices"
	"strings"
	"time"

	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/observe"
)

// DefaultMode names the target as it is written, with no override.
const DefaultMode = "default"

// Defaults for a target that does not set them.
const (
	DefaultTimeout = 30 * time.Second
	DefaultSettle  = 500 * time.Millisecond
)

// Target is the server under test, and the world around it.
type Target struct {
	conf.Meta
	Reach
	Timeout     time.Duration               `conf:"timeout" doc:"The limit on each start, call and step. Default 30s."`
	Settle      time.Duration               `conf:"settle" doc:"How long a write that seems refused is watched for. Default 500ms."`
	Rate        float64                     `conf:"rate" doc:"The most requests a second, over the whole suite."`
	AllowWrites AllowWrites                 `conf:"allow_writes" doc:"true allows writes on this machine; a list also allows them on the hosts that it names."`
	Trace       bool                        `conf:"trace" doc:"Whether a command is traced, where the system allows. Default true."`
	Seal        bool                        `conf:"seal" doc:"Stops the server from writing, signalling or connecting outside the world. Needs Linux."`
	StandInFor  []string                    `conf:"stand_in_for" doc:"Programs that a sealed server finds a stand-in for, even where they are installed."`
	Isolated    *bool                       `conf:"isolated" doc:"Whether each world has state of its own, so that worlds may run side by side. Worked out from the suite unless given."`
	Seed        []Step                      `conf:"seed" doc:"Steps that run before each attempt."`
	Cleanup     []Step                      `conf:"cleanup" doc:"Steps that run after each attempt."`
	Services    map[string]Service          `conf:"services" doc:"Containers or commands that the server needs."`
	Observe     map[string]observe.Observer `conf:"observe" doc:"Named readers of the state."`
	Faults      map[string]Fault            `conf:"faults" doc:"Named ways to break what a check depends on."`
	Modes       map[string]Mode             `conf:"modes" doc:"Named overrides of how the server is reached."`
}

// Reach is how a server is started and spoken to.
type Reach struct {
	Command   []conf.Text          `conf:"command" doc:"The program and its arguments. It runs in ${work}."`
	URL       conf.Text            `conf:"url" doc:"The MCP endpoint. With command or container, the harness starts the server and waits for it."`
	Container *Container           `conf:"container" doc:"An image, or a folder to build one from."`
	Catalog   string               `conf:"catalog" doc:"A saved tools/list result, for work that needs no server."`
	Env       map[string]conf.Text `conf:"env" doc:"Environment variables for the server."`
	Headers   map[string]conf.Text `conf:"headers" doc:"HTTP headers for each request."`
	OAuth     *OAuth               `conf:"oauth" doc:"OAuth client credentials, or a stored login."`
	Protocol  string               `conf:"protocol" enum:"2024-11-05|2025-03-26|2025-06-18|2025-11-25|2026-07-28" doc:"Pins the protocol revision, which is otherwise detected."`
	Transport string               `conf:"transport" enum:"http|sse" doc:"Pins a URL's transport, which is otherwise detected."`
	Roots     []conf.Text          `conf:"roots" doc:"Folders to offer the server as roots. None are declared unless given."`
}

// Mode overrides parts of the target's Reach.
type Mode struct {
	conf.Meta
	Reach
	Args []conf.Text `conf:"args" doc:"Appended to the command."`
}

// Container is an image to run. The world's folder is mounted at its own path.
type Container struct {
	conf.Meta
	Image string `conf:"image,short" doc:"The image's name."`
	Build string `conf:"build" doc:"A folder with a Dockerfile, relative to the suite."`
	Port  int    `conf:"port" doc:"The port inside the container that ${port} leads to. Default ${port} itself."`
}

// OAuth gets a bearer token: by client credentials when there is a secret, else from `guardproof login`.
type OAuth struct {
	ClientID     conf.Text   `conf:"client_id"`
	ClientSecret conf.Text   `conf:"client_secret"`
	Issuer       conf.Text   `conf:"issuer" doc:"The authorization server that may be given the secret."`
	TokenURL     conf.Text   `conf:"token_url" doc:"The token endpoint, which is otherwise discovered."`
	Scopes       []conf.Text `conf:"scopes"`
	Profile      string      `conf:"profile" doc:"The name of a stored login."`
}

// Service is something that the server needs, started once in each world.
// Its address is ${service.NAME}, and its port ${service.NAME.port}.
type Service struct {
	conf.Meta
	Command []conf.Text          `conf:"command" doc:"A program to run; with an image, the container's command."`
	Image   string               `conf:"image"`
	Build   string               `conf:"build" doc:"A folder with a Dockerfile, relative to the suite."`
	Env     map[string]conf.Text `conf:"env"`
	Port    int                  `conf:"port" doc:"The port inside the container that ${service.NAME} leads to."`
	Ready   []Step               `conf:"ready" doc:"Steps that are repeated until they pass, once the port is open."`
}

// InContainer reports whether the service needs a Docker engine.
func (s Service) InContainer() bool { return s.Image != "" || s.Build != "" }

// Validate checks that the service names something to run.
func (s *Service) Validate(d *conf.Decoder) {
	if len(s.Command) == 0 || s.InContainer() {
		s.OneOf(d, "a service with no command", "image", "build")
	}
	s.OnlyWith(d, s.InContainer(), "a container", "port")
}

// Validate checks that the container has one source.
func (c *Container) Validate(d *conf.Decoder) { c.OneOf(d, "a container", "image", "build") }

// Validate fills in the defaults, and checks that every mode can be reached.
func (t *Target) Validate(d *conf.Decoder) {
	t.Timeout = cmp.Or(t.Timeout, DefaultTimeout)
	if !t.Has("settle") {
		t.Settle = DefaultSettle
	}
	t.completeObservers(d)
	t.completeTrace(d)
	if !t.Starts() && t.URL == "" {
		t.OneOf(d, "a target", "command", "url", "container", "catalog")
	}
	t.validate(d, t.Meta)
	for name, mode := range t.Modes {
		if name == DefaultMode {
			d.Fail(mode.Pos, fmt.Sprintf("the mode %q is the target as written", name), "give this mode another name")
		}
		reach := t.In(name)
		reach.validate(d, mode.Meta)
		mode.OnlyWith(d, reach.Starts(), "a command or a container", "args")
	}
}

// completeObservers checks the observers, and adds those that a server which we start has by default.
func (t *Target) completeObservers(d *conf.Decoder) {
	for name, observer := range t.Observe {
		observer.ValidateAs(d, name)
	}
	written, has := t.Observe[observe.Elsewhere]
	configured := has && written.Kind() == observe.Elsewhere
	if !slices.ContainsFunc(t.ModeNames(), func(mode string) bool { return t.In(mode).Starts() }) {
		if configured {
			d.Fail(written.Pos, "elsewhere only applies to a server that guardproof starts", "remove it")
		}
		return
	}
	if t.Observe == nil {
		t.Observe = map[string]observe.Observer{}
	}
	if t.Starts() && (!t.Has("observe") || configured && len(t.Observe) == 1) {
		t.Observe["files"] = observe.Observer{DirKeys: observe.DirKeys{Dir: "${work}"}}
	}
	if !configured {
		name := observe.Elsewhere
		for slices.Contains(t.StateKeys(), name) { // the suite may have an observer of its own by that name
			name += "_"
		}
		t.Observe[name] = observe.Observer{}
	}
}

// StateKeys lists the keys of the state.
func (t *Target) StateKeys() (keys []string) {
	for name, observer := range t.Observe {
		keys = append(keys, observer.Keys(name)...)
	}
	return keys
}

func (r Reach) validate(d *conf.Decoder, written conf.Meta) {
	if written.Has("command") && r.Command != nil && len(r.Command) == 0 {
		d.Fail(written.At("command"), "the command is empty", "")
	}
	written.OnlyWith(d, !r.Starts() && r.URL == "", "a target with no server", "catalog")
	written.OnlyWith(d, r.URL != "", "a url", "headers", "oauth", "transport")
	written.OnlyWith(d, r.Starts(), "a command or a container", "env")
}

// Starts reports whether the harness starts the server itself.
func (r Reach) Starts() bool { return len(r.Command) > 0 || r.Container != nil }

// ModeNames lists the modes, the default first.
func (t *Target) ModeNames() []string {
	return append([]string{DefaultMode}, slices.Sorted(maps.Keys(t.Modes))...)
}

// Variables lists the variables that each of the target's worlds sets.
func (t *Target) Variables() []string {
	names := []string{"work", "home", "port", "unique"}
	if slices.ContainsFunc(t.ModeNames(), func(mode string) bool { return t.OAuth != nil || t.Modes[mode].OAuth != nil }) {
		names = append(names, "token")
	}
	for name := range t.Services {
		names = append(names, "service."+name, "service."+name+".port")
	}
	for name, observer := range t.Observe {
		if observer.Source().Listens {
			names = append(names, observer.Kind()+"."+name)
		}
	}
	for name, fault := range t.Faults {
		if fault.Proxy != "" {
			names = append(names, "proxy."+name)
		}
	}
	return names
}

// In returns how the server is reached in a mode. "" is the default mode.
func (t *Target) In(name string) Reach {
	reach, mode := t.Reach, t.Modes[name]
	if mode.Command != nil {
		reach.Command = mode.Command
	}
	if mode.Roots != nil {
		reach.Roots = mode.Roots
	}
	reach.Command = slices.Concat(reach.Command, mode.Args)
	reach.URL = cmp.Or(mode.URL, reach.URL)
	reach.Container = cmp.Or(mode.Container, reach.Container)
	reach.Catalog = cmp.Or(mode.Catalog, reach.Catalog)
	reach.OAuth = cmp.Or(mode.OAuth, reach.OAuth)
	reach.Protocol = cmp.Or(mode.Protocol, reach.Protocol)
	reach.Transport = cmp.Or(mode.Transport, reach.Transport)
	reach.Env = conf.Merged(reach.Env, mode.Env)
	reach.Headers = conf.Merged(canonical(reach.Headers), canonical(mode.Headers))
	if _, own := canonical(mode.Headers)["Authorization"]; own && mode.OAuth == nil {
		reach.OAuth = nil
	}
	return reach
}

func canonical(headers map[string]conf.Text) map[string]conf.Text {
	spelled := make(map[string]conf.Text, len(headers))
	for name, value := range headers {
		spelled[textproto.CanonicalMIMEHeaderKey(name)] = value
	}
	return spelled
}

// AllowWrites is the user's consent to calls that may write, faults, and steps that leave the world.
type AllowWrites struct {
	Local bool
	Hosts []string
}

// DecodeConf reads true, false or a list of hosts.
func (a *AllowWrites) DecodeConf(d *conf.Decoder, n conf.Node) {
	word, _ := n.Scalar().(string)
	_, isBool := n.Scalar().(bool)
	if isBool || slices.Contains([]string{"yes", "no", "on", "off", "true", "false"}, strings.ToLower(word)) {
		d.Decode(n, &a.Local)
		return
	}
	d.Decode(n, &a.Hosts)
	if len(a.Hosts) == 1 && slices.Contains([]string{"", "true", "false"}, a.Hosts[0]) { // from a variable
		*a = AllowWrites{Local: a.Hosts[0] == "true"}
		return
	}
	// A word such as none, or a variable that is 0, must not pass for a host, which would be consent.
	if !n.IsList() && len(a.Hosts) == 1 && a.Hosts[0] != "localhost" && !strings.ContainsAny(a.Hosts[0], ".:") {
		d.Fail(n.Pos(), "allow_writes takes true, false or a list of hosts", "if this is a host, put it in [ ]")
		return
	}
	a.Local = len(a.Hosts) > 0
}

// Names reports whether the host is one of those that were named.
func (a AllowWrites) Names(host string) bool {
	return slices.ContainsFunc(a.Hosts, func(named string) bool { return HostOf(named) == host })
}
