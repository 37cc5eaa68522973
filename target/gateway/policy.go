package gateway

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/guardproof/guardproof/reports/redact"
	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/guard"
	"github.com/guardproof/guardproof/target/match"
	"github.com/guardproof/guardproof/target/spec"
	"github.com/guardproof/guardproof/target/wire"
)

// Version is the version of the policy format.
const Version = 1

// DefaultTimeout is that of a policy which sets none.
const DefaultTimeout = time.Minute

// The variables of `shows` and `undo`.
const (
	argsPrefix = "args."
	beforeName = "before"
)

// A Policy says which of a server's tools an agent gets, and on what terms.
type Policy struct {
	conf.Meta
	Version      int         `conf:"version,required" doc:"The format's version: 1."`
	Server       Server      `conf:"server,required" doc:"How the server is reached: command, or url."`
	Instructions string      `conf:"instructions" doc:"What the agent is told of the tools."`
	Tools        named[Tool] `conf:"tools,required" doc:"The tools to serve, by exact name."`

	source  Source
	static  conf.Vars
	secrets *redact.Filter
}

// Source is where a policy is, and the folder that its server runs in. Both are absolute.
type Source struct {
	Policy string `json:"policy"`
	Dir    string `json:"dir"`
}

// Name is the policy file's, which is the gateway's too.
func (s Source) Name() string {
	return strings.TrimSuffix(filepath.Base(s.Policy), filepath.Ext(s.Policy))
}

// Server is how the wrapped server is reached. Its keys are as in a suite's target.
type Server struct {
	conf.Meta
	Command   []conf.Text          `conf:"command"`
	Env       map[string]conf.Text `conf:"env"`
	Writable  []conf.Text          `conf:"writable"`
	URL       conf.Text            `conf:"url"`
	Headers   map[string]conf.Text `conf:"headers"`
	OAuth     *spec.OAuth          `conf:"oauth"`
	Transport string               `conf:"transport" enum:"http|sse"`
	Protocol  string               `conf:"protocol" enum:"2024-11-05|2025-03-26|2025-06-18|2025-11-25|2026-07-28"`
	Timeout   time.Duration        `conf:"timeout"`
}

// Tool is the terms on which one tool is served.
type Tool struct {
	conf.Meta
	Tier  guard.Tier           `conf:"tier,required,short" enum:"read|internal|gated" doc:"read, internal or gated."`
	Args  named[match.Matcher] `conf:"args"`
	Key   string               `conf:"key"`
	Shows *Template            `conf:"shows"`
	Undo  *Template            `conf:"undo"`
	Cost  float64              `conf:"cost"`
}

// A Template is a call that the gateway makes itself.
type Template struct {
	conf.Meta
	Call string           `conf:"call,required,short" doc:"The tool's name."`
	Args named[conf.Data] `conf:"args"`
}

// named is a mapping that keeps its order, and where each key was written.
type named[T any] []entry[T]

type entry[T any] struct {
	Name  string
	At    conf.Pos
	Value T
}

// DecodeConf implements [conf.Custom].
func (all *named[T]) DecodeConf(d *conf.Decoder, n conf.Node) {
	if !n.IsMap() {
		d.Fail(n.Pos(), "expected a mapping of names", "")
		return
	}
	for _, written := range n.Entries() {
		e := entry[T]{Name: written.Name(), At: written.Key.Pos()}
		d.Decode(written.Value, &e.Value)
		*all = append(*all, e)
	}
}

// Load reads a policy, whose server is to run in dir. A mistake in it is a [conf.Errors].
func Load(path, dir string) (*Policy, error) {
	text, err := conf.ReadFile(path, conf.MaxFileSize)
	if err != nil {
		return nil, err
	}
	file, errFile := filepath.Abs(path)
	dir, errDir := filepath.Abs(dir)
	if err := cmp.Or(errFile, errDir); err != nil {
		return nil, err
	}
	p := &Policy{source: Source{file, dir}, static: conf.Vars{"policy": filepath.Dir(file)}, secrets: redact.New()}
	d := &conf.Decoder{Static: p.static, OnEnv: p.secrets.AddVariable}
	root, ok := d.Parse(&conf.File{Name: path, Text: text})
	if !ok {
		return nil, d.Err()
	}
	// Another version's keys would each be an error, and hide the one that matters.
	if version, given := conf.Find(root.Entries(), "version"); given && root.IsMap() && fmt.Sprint(version.Scalar()) != fmt.Sprint(Version) {
		d.Fail(version.Pos(), fmt.Sprintf("this guardproof reads policies of version %d", Version), "")
		return nil, d.Err()
	}
	d.Decode(root, p)
	if d.Err() == nil {
		p.expandServer(d)
	}
	return p, d.Err()
}

// Validate checks what spans tools.
func (p *Policy) Validate(d *conf.Decoder) {
	for _, tool := range p.Tools {
		shows := tool.Value.Shows
		isRead := func(other entry[Tool]) bool { return other.Name == shows.Call && other.Value.Tier == guard.ReadOnly }
		if shows != nil && shows.Call != "" && !slices.ContainsFunc(p.Tools, isRead) {
			d.Fail(shows.At("call"), fmt.Sprintf("%q is called before any approval, so it must be a read", shows.Call), "list it under tools as read")
		}
	}
}

// Validate checks that the server is reached in one way.
func (s *Server) Validate(d *conf.Decoder) {
	s.Timeout = cmp.Or(s.Timeout, DefaultTimeout)
	if s.OneOf(d, "a server", "command", "url") == "command" && len(s.Command) == 0 {
		d.Fail(s.At("command"), "the command is empty", "")
	}
	s.OnlyWith(d, s.Has("command"), "a command", "env", "writable")
	s.OnlyWith(d, s.Has("url"), "a url", "headers", "oauth", "transport")
	for _, use := range s.Uses {
		unknownVariable(d, use, "")
	}
}

// Validate checks that each key and variable applies where it stands.
func (t *Tool) Validate(d *conf.Decoder) {
	t.OnlyWith(d, t.Tier != guard.ReadOnly, "a tool that writes", "key", "shows", "undo")
	for _, use := range t.Uses {
		inShows, inUndo := t.Shows.uses(use), t.Undo.uses(use)
		switch {
		case strings.HasPrefix(use.Name, argsPrefix) && (inShows || inUndo):
		case use.Name == beforeName && inUndo && t.Shows != nil:
		default:
			unknownVariable(d, use, "; shows and undo also have ${args.NAME}, and undo has ${before} if there is a shows")
		}
	}
}

func (t *Template) uses(use conf.Use) bool { return t != nil && slices.Contains(t.Uses, use) }

func (t Tool) templates() []*Template {
	return slices.DeleteFunc([]*Template{t.Shows, t.Undo}, func(template *Template) bool { return template == nil })
}

func unknownVariable(d *conf.Decoder, use conf.Use, more string) {
	d.Fail(use.Pos, fmt.Sprintf("${%s} cannot be used here", use.Name), "a policy has ${env.NAME} and ${policy}"+more)
}

func (p *Policy) expandServer(d *conf.Decoder) {
	server, err := conf.Expand(p.Server, p.static)
	if err == nil && server.Has("url") {
		_, err = wire.ParseURL(string(server.URL))
	}
	if err != nil {
		d.Fail(p.Server.At("url"), err.Error(), "")
	}
	p.Server = server
	p.secrets.AddCredentialsIn(string(server.URL))
	for _, value := range server.Headers {
		p.secrets.AddSecret(string(value))
	}
}

func (p *Policy) abs(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(p.source.Dir, path)
}
