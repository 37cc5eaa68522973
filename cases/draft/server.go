package draft

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/guardproof/guardproof/internal/lazy"
	"github.com/guardproof/guardproof/probes/tools"
	"github.com/guardproof/guardproof/reports"
	"github.com/guardproof/guardproof/reports/redact"
	"github.com/guardproof/guardproof/target"
	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/spec"
	"github.com/guardproof/guardproof/target/wire"
)

// Source is a server as a command line names it.
type Source struct {
	Command []string
	URL     string
	// Config is a client's file of servers, and Entry the name of one in it.
	Config, Entry string
	// Saved is a saved tools/list result.
	Saved string
	// Env holds NAME or NAME=VALUE, and Headers "Name: value".
	Env, Headers        []string
	OAuth               *spec.OAuth
	Protocol, Transport string
	Timeout             time.Duration
}

// Server is a server that is ready to be listed, and to be written into a suite.
type Server struct {
	// Variables are those that took the place of secrets.
	Variables []Variable
	// Outside lists the user's own files and folders that the server is given.
	Outside []string

	name, suiteDir string
	timeout        time.Duration
	// reach holds the secrets themselves, and written only the variables that stand for them.
	reach, written spec.Reach
	secrets        *redact.Filter
}

// Server checks the source. suiteDir is the folder that ${suite} stands for; the filter learns each secret.
func (from Source) Server(suiteDir string, secrets *redact.Filter) (*Server, error) {
	s := &Server{suiteDir: realPath(suiteDir), timeout: from.Timeout, secrets: secrets}
	base := "."
	if from.Config != "" {
		var err error
		base, err = s.readClientFile(from.Config, from.Entry)
		if err != nil {
			return nil, err
		}
	}
	if err := from.applyTo(&s.reach); err != nil {
		return nil, err
	}
	s.anchorPaths(base)
	s.hideSecrets()
	expanded, err := conf.Expand(s.reach, conf.Vars{"suite": s.suiteDir, "work": "work", "home": "home", "port": "1"})
	if err != nil {
		return nil, fmt.Errorf("%w in the environment", err)
	}
	if expanded.URL != "" {
		if _, err := wire.ParseURL(string(expanded.URL)); err != nil {
			return nil, err
		}
	}
	return s, nil
}

func (from Source) applyTo(reach *spec.Reach) error {
	for _, arg := range from.Command {
		reach.Command = append(reach.Command, typed(arg))
	}
	reach.URL, reach.OAuth = cmp.Or(typed(from.URL), reach.URL), cmp.Or(from.OAuth, reach.OAuth)
	reach.Protocol, reach.Transport = from.Protocol, cmp.Or(from.Transport, reach.Transport)
	if from.Saved != "" {
		reach.Catalog = from.Saved
	}
	for _, setting := range from.Env {
		name, value, given := strings.Cut(setting, "=")
		if !variableName().MatchString(name) {
			return errors.New("--env takes NAME or NAME=VALUE")
		}
		if !given {
			value = "${env." + name + "}"
		}
		reach.Env = withEntry(reach.Env, name, typed(value))
	}
	for _, header := range from.Headers {
		name, value, given := strings.Cut(header, ":")
		if !given || !plainWord().MatchString(name) {
			return errors.New("--header takes 'Name: value'")
		}
		maps.DeleteFunc(reach.Headers, func(old string, _ conf.Text) bool { return strings.EqualFold(old, name) })
		reach.Headers = withEntry(reach.Headers, name, typed(strings.TrimSpace(value)))
	}
	switch {
	case reach.URL == "" && (reach.Headers != nil || reach.OAuth != nil || reach.Transport != ""):
		return errors.New("headers, OAuth and --transport only apply to a server with a URL")
	case !reach.Starts() && reach.Env != nil:
		return errors.New("--env only applies to a server with a command")
	case reach.Protocol != "" && !slices.Contains(wire.Revisions(), reach.Protocol):
		return fmt.Errorf("--protocol takes one of: %s", strings.Join(wire.Revisions(), ", "))
	case !slices.Contains([]wire.Transport{"", wire.HTTP, wire.SSE}, wire.Transport(reach.Transport)):
		return errors.New("--transport takes http or sse")
	}
	return nil
}

func withEntry(texts map[string]conf.Text, name string, value conf.Text) map[string]conf.Text {
	if texts == nil {
		texts = map[string]conf.Text{}
	}
	texts[name] = value
	return texts
}

var (
	variableName   = lazy.Regexp(`^[A-Za-z_]\w*$`)
	escapedOwnName = lazy.Regexp(`\$(\$\{(?:work|home|suite|port|env\.\w+(?::-[^}]*)?)\})`)
)

// typed is text from a command line. A suite's own variables work in it, and all else is literal.
func typed(text string) conf.Text {
	return conf.Text(escapedOwnName().ReplaceAllString(string(conf.Escape(text)), "$1"))
}

// realPath follows links, so that a path with .. in it leads where it seems to.
func realPath(path string) string {
	absolute, _ := filepath.Abs(path)
	if resolved, err := filepath.EvalSymlinks(absolute); err == nil {
		return resolved
	}
	return absolute
}

// Listing is what a server says of itself, with no secret in it.
type Listing struct {
	Name, Instructions string
	Tools              tools.List
	Warnings           []string
}

// List starts the server in a world of its own and lists its tools. It calls none.
func (s *Server) List(ctx context.Context) (*Listing, error) {
	server := target.New(&spec.Target{Reach: s.reach, Timeout: s.timeout}, target.Options{Dir: s.suiteDir, Secrets: s.secrets})
	defer server.Close()
	listed, err := listTools(ctx, server)
	if err != nil {
		return nil, err
	}
	info := server.Info(spec.DefaultMode)
	listing := &Listing{Name: s.secrets.String(info.ServerName), Instructions: s.secrets.String(info.Instructions), Tools: tools.Classify(listed, nil)}
	catalog := listing.Tools.Catalog("")
	s.secrets.Report(&reports.Report{Suites: []reports.Suite{{Catalogs: []reports.Catalog{catalog}}}})
	for i := range listing.Tools {
		tool := &listing.Tools[i]
		tool.Class, tool.Name = catalog.Tools[i], catalog.Tools[i].Name
		tool.Description, tool.InputSchema = s.secrets.String(tool.Description), s.secrets.JSON(tool.InputSchema)
	}
	for _, warning := range server.Warnings() {
		listing.Warnings = append(listing.Warnings, s.secrets.String(warning))
	}
	return listing, nil
}

func listTools(ctx context.Context, server *target.Target) ([]wire.Tool, error) {
	if server.Spec.Catalog != "" {
		return server.SavedTools(spec.DefaultMode)
	}
	world, err := server.NewWorld(ctx, target.Setup{})
	if err != nil {
		return nil, err
	}
	defer world.Close(ctx)
	return world.Tools(ctx)
}
