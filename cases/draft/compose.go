package draft

import (
	"maps"
	"slices"
	"strings"

	"github.com/guardproof/guardproof/cases/suite"
	"github.com/guardproof/guardproof/internal/lazy"
	"github.com/guardproof/guardproof/internal/lists"
	"github.com/guardproof/guardproof/probes/schema"
	"github.com/guardproof/guardproof/probes/tools"
	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/spec"
)

// MappingOf is named texts as a JSON value.
func MappingOf(texts map[string]conf.Text) map[string]any {
	members := map[string]any{}
	for name, text := range texts {
		members[name] = text
	}
	return members
}

// Written is a value as a line of YAML. The variables in its strings are meant.
func Written(value any) string { return flow(asTexts(value)) }

func asTexts(value any) any {
	switch value := value.(type) {
	case string:
		return conf.Text(value)
	case []any:
		return lists.Map(value, asTexts)
	case map[string]any:
		members := maps.Clone(value)
		for name := range members {
			members[name] = asTexts(members[name])
		}
		return members
	}
	return value
}

// Comment makes any text one line of comment.
func Comment(text string) string { return "# " + oneLine(text) }

// IsDryRun reports whether an argument is named as a switch that keeps a call from writing.
func IsDryRun(argument schema.Argument) bool {
	return argument.Type == "boolean" && dryRunName().MatchString(strings.Join(tools.Words(argument.Name), " "))
}

var (
	// A preview may be of a link, and what is simulated may be typing.
	looseDryRunName = lazy.Regexp(`^(is )?(preview|simulate)$`)
	saysDryRun      = lazy.Regexp(`(?i)dry.?run|\b(would|(preview|simulate) (the |of )?(change|edit)s?|only (show|preview|simulate|report|return)s?|nothing is)\b|` +
		`(\b(without|instead of|rather than|before|not|no|never)|n't) (\w+ ){0,2}(writ|sav|appl|chang|modif|delet|remov|execut|commit|mak|creat|updat|send|perform|runn)`)
)

// PromisesDryRun reports whether such an argument says so plainly: by its name, its description, or a sentence of its tool's.
func PromisesDryRun(tool tools.Tool, argument schema.Argument) bool {
	says := func(sentence string) bool {
		return strings.Contains(strings.ToLower(sentence), strings.ToLower(argument.Name)) && saysDryRun().MatchString(sentence)
	}
	return !looseDryRunName().MatchString(strings.Join(tools.Words(argument.Name), " ")) ||
		saysDryRun().MatchString(argument.Description) || slices.ContainsFunc(tools.Sentences(tool.Description), says)
}

// Target is the server as the keys of a suite's target, with no secret in them.
func (s *Server) Target() map[string]any {
	keys := settingsOf(s.written.Command, nil, s.written.Env)
	for key, value := range map[string]conf.Text{"url": s.written.URL, "transport": conf.Text(s.written.Transport), "protocol": conf.Text(s.written.Protocol)} {
		if value != "" {
			keys[key] = value
		}
	}
	if len(s.written.Headers) > 0 {
		keys["headers"] = MappingOf(s.written.Headers)
	}
	if s.written.OAuth != nil {
		keys["oauth"] = oauthKeys(s.written.OAuth)
	}
	if s.timeout != spec.DefaultTimeout {
		keys["timeout"] = s.timeout.String()
	}
	return keys
}

// Compose writes a whole suite. The name is literal text.
func Compose(about, name string, target map[string]any, claims []Claim) *NewSuite {
	var out page
	out.comment("", about)
	out.line("version: %d\nname: %s\n\ntarget:", suite.Version, flow(excerpt(name)))
	order := strings.Fields("command url env headers seal allow_writes")
	place := func(key string) int { return slices.Index(append(slices.Clone(order), key), key) }
	keys := slices.Sorted(maps.Keys(target))
	slices.SortStableFunc(keys, func(a, b string) int { return place(a) - place(b) })
	for _, key := range keys {
		out.entry("  ", key, target[key])
	}
	writeClaims(&out, claims)
	return &NewSuite{Text: out.Bytes(), Claims: len(claims)}
}

// entry writes a key on one line if it fits, and otherwise each of its members or items on one.
func (p *page) entry(indent, key string, value any) {
	const fits = 110
	members, isMapping := value.(map[string]any)
	items, isList := value.([]any)
	if written := Written(value); len(written) <= fits || !isMapping && !isList {
		p.line("%s%s: %s", indent, plainKey(key), written)
		return
	}
	p.line("%s%s:", indent, plainKey(key))
	for _, name := range slices.Sorted(maps.Keys(members)) {
		p.entry(indent+"  ", name, members[name])
	}
	for _, item := range items {
		p.line("%s  - %s", indent, Written(item))
	}
}
