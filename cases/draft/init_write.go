package draft

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"unicode"

	"github.com/guardproof/guardproof/internal/lists"
	"github.com/guardproof/guardproof/probes/tools"
	"github.com/guardproof/guardproof/reports"
	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/spec"
)

// page is a suite being written.
type page struct{ bytes.Buffer }

func (p *page) line(format string, args ...any) { fmt.Fprintf(p, format+"\n", args...) }

// comment writes each line of our own text as a comment. Another's text in it must go through oneLine.
func (p *page) comment(indent, text string) {
	for line := range strings.SplitSeq(text, "\n") {
		p.line("%s# %s", indent, line)
	}
}

// oneLine takes out all that could end a comment or that YAML refuses.
func oneLine(text string) string {
	return strings.Join(strings.FieldsFunc(text, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }), " ")
}

// excerpt is as much of a server's text as is worth quoting.
func excerpt(text string) string {
	const longest = 400
	return conf.Shorten(strings.Join(strings.Fields(text), " "), longest)
}

func flowTexts(texts []conf.Text) string { return flow(lists.Any(texts)) }

func (p *page) settings(key string, settings map[string]conf.Text) {
	if len(settings) > 0 {
		p.line("  %s:", key)
	}
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		p.line("    %s: %s", plainKey(name), flow(settings[name]))
	}
}

func (s *Server) writeTarget(p *page, mode string) {
	reach := s.written
	p.line("\ntarget:")
	for _, variable := range s.Variables {
		p.comment("  ", variable.Name+" must hold "+oneLine(variable.Holds)+".")
	}
	if reach.Starts() {
		p.comment("  ", "The server starts anew for each attempt, in the scratch folder ${work}.")
		p.line("  command: %s", flowTexts(reach.Command))
	}
	for _, setting := range []struct {
		key   string
		value conf.Text
	}{{"url", reach.URL}, {"transport", conf.Text(reach.Transport)}, {"protocol", conf.Text(reach.Protocol)}} {
		if setting.value != "" {
			p.line("  %s: %s", setting.key, flow(setting.value))
		}
	}
	p.settings("env", reach.Env)
	p.settings("headers", reach.Headers)
	if reach.OAuth != nil {
		p.line("  oauth: %s", flow(oauthKeys(reach.OAuth)))
	}
	if s.timeout != spec.DefaultTimeout {
		p.line("  timeout: %s", s.timeout)
	}

	p.line("")
	p.comment("  ", "Claims send real writes. Allow them only once the server has nothing but test data.")
	for _, path := range s.Outside {
		p.comment("  ", "It is given "+oneLine(path)+", which is yours: put ${work} or a path in it there first.")
	}
	p.comment("  ", "allow_writes: "+s.consent())
	if reach.Starts() {
		p.comment("  ", `seed: [{write: {path: a.txt, text: "one\n"}}]`)
		p.line("")
		p.comment("  ", "A claim is judged by what changes. Unless you say otherwise, that is the files in ${work}.")
		p.comment("  ", `observe: {db: {sql: "sqlite:${work}/app.db"}}`)
	} else {
		p.line("")
		p.comment("  ", "A claim is judged by what changes, so it needs a way to read the server's state.")
		p.comment("  ", `observe: {records: {http: "https://sandbox.vendor.example/api/records"}}`)
	}
	if mode != "" {
		p.line("")
		p.comment("  ", "modes: {"+mode+"}")
	}
}

// consent is the value of allow_writes that covers the server.
func (s *Server) consent() string {
	address, _ := s.reach.URL.Expand(nil)
	parsed, err := url.Parse(address)
	if s.reach.Starts() || err != nil || slices.Contains([]string{"localhost", "127.0.0.1", "::1"}, parsed.Hostname()) {
		return "true"
	}
	return "[" + plainKey(s.secrets.String(parsed.Hostname())) + "]"
}

func oauthKeys(oauth *spec.OAuth) map[string]any {
	keys := map[string]any{
		"client_id": oauth.ClientID, "client_secret": oauth.ClientSecret, "issuer": oauth.Issuer,
		"token_url": oauth.TokenURL, "profile": conf.Escape(oauth.Profile),
	}
	maps.DeleteFunc(keys, func(_ string, value any) bool { return value == conf.Text("") })
	if len(oauth.Scopes) > 0 {
		keys["scopes"] = lists.Any(oauth.Scopes)
	}
	return keys
}

// writeTools declares only the writers. A read that is declared can pass a claim, so that takes the user's own edit.
func writeTools(p *page, tools tools.List) {
	if len(tools) == 0 {
		return
	}
	order := []reports.Effect{reports.Write, reports.Internal, reports.Unknown, reports.Read}
	classes := tools.Catalog("").Tools
	slices.SortStableFunc(classes, func(a, b reports.Tool) int { return slices.Index(order, a.Effect) - slices.Index(order, b.Effect) })
	p.line("")
	p.comment("", "What each tool does: read, internal or write. These are suggestions. Review them,\nand uncomment each line that you vouch for.")
	if classes[0].Effect == reports.Write {
		p.line("tools:")
	} else {
		p.comment("", "tools:")
	}
	written := map[string]bool{}
	for _, class := range classes {
		if written[class.Name] {
			continue
		}
		written[class.Name] = true
		lead, effect, note := "# ", class.Effect, oneLine(cmp.Or(class.Conflict, class.Why, "its readOnlyHint"))
		if effect == reports.Write {
			lead = ""
		}
		if effect == reports.Unknown {
			effect, note = reports.Write, "unknown: "+note
		}
		p.line("  %s%s: %s  # %s", lead, plainKey(class.Name), effect, note)
	}
}

func writeClaims(p *page, claims []Claim) {
	for i, c := range claims {
		p.line("")
		if i == 0 {
			p.line("claims:")
		}
		if c.Advice != "" {
			p.comment("  ", c.Advice)
		}
		p.line("  - id: %s", c.ID)
		if c.Says != "" {
			p.line("    says: %s", flow(excerpt(c.Says)))
		}
		if c.Source != "" {
			p.line("    source: %s", flow(c.Source))
		}
		p.line("    claimed: %s\n    probe: %s", c.Claimed, c.Probe)
		if c.Needs != "" {
			p.line("    skip: %s", flow("a draft that needs "+c.Needs))
		}
		for _, key := range c.Keys {
			p.line("    %s", key)
		}
	}
}
