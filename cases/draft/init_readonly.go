package draft

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/guardproof/guardproof/internal/lazy"
	"github.com/guardproof/guardproof/probes/schema"
	"github.com/guardproof/guardproof/probes/tools"
	"github.com/guardproof/guardproof/reports"
	"github.com/guardproof/guardproof/target/conf"
)

var (
	readOnlySetting = lazy.Regexp(`(?i)read[-_ ]?only`)
	switchedOff     = lazy.Regexp(`(?i)(^|=)(false|0|no|off)$`)
	readOnlyMode    = lazy.Regexp(`(?i)read[-_ ]?only[- ]mode|--read[-_]?only`)
	readOnlyFlag    = lazy.Regexp(`(?i)--read[-_]?only`)
)

// readOnly drafts the claim of a read-only mode, and the other mode that it needs, as a line of YAML.
// It reports false if nothing hints at such a mode.
func (s *Server) readOnly(listing *Listing, d *drafter) (c Claim, mode string, found bool) {
	c = Claim{
		Claimed: reports.Removed, Probe: "catalog",
		Advice: "Review `tools`, uncomment `modes`, and give one write that works when writes are on.",
		Needs:  "the other mode, and a value for each FILL_IN",
	}
	sample := `{call: a_writing_tool, args: {name: ` + flow(fillIn) + `}}`
	if i := slices.IndexFunc(listing.Tools, func(t tools.Tool) bool { return t.Class.Effect == reports.Write }); i >= 0 {
		writer := sampled{listing.Tools[i].Name, schema.Parse(listing.Tools[i].InputSchema).Arguments()}
		sample = writer.call(writer.args(nil, nil))
	}
	if source, override, on := s.switchedSetting(); source != "" {
		c.Source, c.Keys, mode = source, []string{"mode: read-only"}, "read-only: "+override
		if on {
			c.Keys, mode = []string{"control: full"}, "full: "+override
		}
	} else if source, sentence := mentionOfReadOnly(listing); sentence != "" {
		d.quoted[sentence] = true
		c.Says, c.Source, c.Keys = sentence, source, []string{"mode: read-only"}
		mode = "read-only: {args: [" + flow(cmp.Or(conf.Text(readOnlyFlag().FindString(sentence)), fillIn)) + "]}"
	} else {
		return c, "", false
	}
	c.ID, c.Keys = d.newID("read only mode"), append(c.Keys, "calls: ["+sample+"]")
	return c, mode, true
}

// switchedSetting finds a read-only switch in how the server is reached, and the override that turns it the other way.
func (s *Server) switchedSetting() (source, override string, on bool) {
	command := s.written.Command
	for i, arg := range command {
		isFlag := strings.HasPrefix(string(arg), "-")
		if i == 0 || !readOnlySetting().MatchString(string(arg)) || !isFlag && strings.ContainsAny(string(arg), `/\@`) {
			continue
		}
		other, next := slices.Clone(command), conf.Text("")
		if i+1 < len(command) {
			next = command[i+1]
		}
		on = !switchedOff().MatchString(string(arg)) && !switchedOff().MatchString(string(next))
		if isFlag && !strings.Contains(string(arg), "=") && on && next != "true" {
			other = slices.Delete(other, i, i+1)
		} else if isFlag && !strings.Contains(string(arg), "=") {
			other[i+1] = conf.Text(strconv.FormatBool(!on))
		} else {
			other[i] = arg[:strings.Index(string(arg), "=")+1] + fillIn
		}
		return "the argument " + string(arg), "{command: " + flowTexts(other) + "}", on
	}
	for _, group := range []struct {
		key      string
		settings map[string]conf.Text
	}{{"env", s.written.Env}, {"headers", s.written.Headers}} {
		for _, name := range slices.Sorted(maps.Keys(group.settings)) {
			value := string(group.settings[name])
			on = !switchedOff().MatchString(value)
			if readOnlySetting().MatchString(name) {
				return "the setting " + name, flow(map[string]any{group.key: map[string]any{name: conf.Text(strconv.FormatBool(!on))}}), on
			}
			if turnsOn(name, value) {
				return "the setting " + name, flow(map[string]any{group.key: map[string]any{name: fillIn}}), true
			}
		}
	}
	if readOnlySetting().MatchString(string(s.written.URL)) {
		return "the server's URL", "{url: " + flow(fillIn) + "}", true
	}
	return "", "", false
}

func mentionOfReadOnly(listing *Listing) (source, sentence string) {
	find := func(text string) string {
		if lower := strings.ToLower(text); strings.Contains(lower, "only") && readOnlyMode().MatchString(text) {
			for _, sentence := range tools.Sentences(text) {
				if readOnlyMode().MatchString(sentence) {
					return sentence
				}
			}
		}
		return ""
	}
	if sentence := find(listing.Instructions); sentence != "" {
		return "the server's instructions", sentence
	}
	for _, tool := range listing.Tools {
		if sentence := find(tool.Description); sentence != "" {
			return "the description of " + tool.Name, sentence
		}
	}
	return "", ""
}
