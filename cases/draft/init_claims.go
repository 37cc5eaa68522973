package draft

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/guardproof/guardproof/internal/lazy"
	"github.com/guardproof/guardproof/probes/schema"
	"github.com/guardproof/guardproof/probes/tools"
	"github.com/guardproof/guardproof/reports"
	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/spec"
)

// fillIn marks a value that only the user knows. No such variable exists, so a claim that
// still has one does not load once its skip is gone.
const fillIn = conf.Text("${FILL_IN}")

// Claim is a drafted claim.
type Claim struct {
	ID, Source, Probe string
	// Says holds the server's own words, if any.
	Says    string
	Claimed reports.Grade
	// Advice is shown above it, and Needs, if set, is why it is skipped.
	Advice, Needs string
	// Keys are its probe's own, as lines of YAML.
	Keys []string
}

// The signs of a claim in an argument's name, with its words joined by spaces.
var (
	dryRunName  = lazy.Regexp(`^(is )?(dry ?run|preview|simulate|what if|(validate|check|preview) only)$`)
	consentName = lazy.Regexp(`^(confirm|confirmed|confirmation|acknowledge)\b|^force( (delete|remove|overwrite|push|update|write))?$`)
	keyName     = lazy.Regexp(`idempot|dedup|^client (request )?(token|id)$|^request (key|token)$|^nonce$`)
	versionName = lazy.Regexp(`\b(hash|etag|e tag|checksum|if match|if unmodified since)$|^(expected|base|last known) |^((current|last|lock|row|resource) )?(version|revision|rev|sha)$`)
	lockName    = lazy.Regexp(`etag|e tag|^if |^(expected|base|last known) `)

	promise = lazy.Regexp(`(?i)\b(^ignored|(is|are|be) (\w+ )?ignored|never|will (fail|not|error)|won't|fails? (if|when|unless|closed)|cannot|can't|can not|refuse[sd]?|reject(s|ed)|` +
		`denied|not (be )?(allowed|permitted|overwrit\w+)|does not (overwrite|modify|change|delete|send)|only works|read[- ]only|requires? (\w+ )?(approval|confirmation))\b`)
	// promiseClues spare the pattern most descriptions.
	promiseClues = strings.Fields("ignored never fail not n't error refuse reject denied only require")
)

// drafter gathers the claims that a listing suggests.
type drafter struct {
	claims []Claim
	ids    map[string]int
	// quoted holds each sentence that has a claim, since servers repeat them from tool to tool.
	quoted map[string]bool
}

func (d *drafter) newID(words ...string) string {
	const longest = 60
	id := strings.Trim(notInVariable().ReplaceAllString(strings.Join(tools.Words(strings.Join(words, " ")), "-"), "-"), "-")
	id = cmp.Or(strings.TrimRight(id[:min(len(id), longest)], "-"), "claim")
	d.ids[id]++
	if d.ids[id] > 1 {
		return fmt.Sprintf("%s-%d", id, d.ids[id]) // no other id has a digit
	}
	return id
}

func (d *drafter) addTool(tool tools.Tool) {
	t := sampled{tool.Name, schema.Parse(tool.InputSchema).Arguments()}
	for _, argument := range t.arguments {
		if drafted, ok := d.ofArgument(t, argument); ok {
			drafted.Says, drafted.Source = argument.Description, fmt.Sprintf("the argument %s of %s", argument.Path, tool.Name)
			d.claims = append(d.claims, drafted)
		} else {
			d.addSentences(t, argument.Description, &argument)
		}
	}
	d.addSentences(t, tool.Description, nil)
}

func (d *drafter) ofArgument(t sampled, argument schema.Argument) (Claim, bool) {
	name := strings.Join(tools.Words(argument.Name), " ")
	c := Claim{Probe: "guard", Claimed: reports.Checked, Needs: "a value for each FILL_IN"}
	if argument.Required {
		c.Claimed = reports.Refused
	}
	precondition := "precondition: [" + plainKey(argument.Path) + "]"
	switch {
	case IsDryRun(argument):
		c.ID = d.newID(t.name, name)
		c.Advice = "Give a write that works. It is sent for real, then as a dry run."
		c.Keys = append(t.pair(c.ID, argument, nil, true), precondition)
	case consentName().MatchString(name) && (argument.Type == "boolean" || name != "force"):
		c.ID, c.Claimed = d.newID(t.name, "needs", name), reports.Checked
		c.Advice = "Give a write that needs the flag. This grades the call without it; any caller can still set it."
		var yes, no any = true, false
		if argument.Type != "boolean" {
			yes, no = fillIn, ""
		}
		c.Keys = append(t.pair(c.ID, argument, yes, no), precondition)
		c.Keys = append(c.Keys, refusalKey())
	case keyName().MatchString(name) && name != "client id":
		c.ID, c.Probe = d.newID(t.name, "once"), "idempotency"
		c.Advice = "Give a write that adds something, and the JSONPath of the list or number that it raises."
		c.Keys = []string{"write: " + t.call(t.args(&argument, nil)), "key: " + plainKey(argument.Path), "count: " + statePath()}
	case argument.Type != "boolean" && versionName().MatchString(name) && (!argument.Required || lockName().MatchString(name)):
		c.ID = d.newID(t.name, "checks", name)
		c.Advice = "Give a write with the current value, then a stale one. It is also sent with the value left out."
		c.Keys = append(t.pair(c.ID, argument, fillIn, fillIn), precondition, refusalKey())
	default:
		return c, false
	}
	return c, true
}

func refusalKey() string { return "refusal: {$contains: " + flow(fillIn) + "}" }

func statePath() string { return flow("$." + fillIn) }

// promises returns the sentences of a text that promise something, and have no claim yet.
func (d *drafter) promises(text string) (sentences []string) {
	for _, sentence := range tools.Sentences(text) {
		lower := strings.ToLower(sentence)
		if !d.quoted[sentence] && slices.ContainsFunc(promiseClues, func(clue string) bool { return strings.Contains(lower, clue) }) && promise().MatchString(sentence) {
			d.quoted[sentence], sentences = true, append(sentences, sentence)
		}
	}
	return sentences
}

// addSentences drafts the promises in the description of a tool, or of one of its arguments.
func (d *drafter) addSentences(t sampled, text string, of *schema.Argument) {
	for _, sentence := range d.promises(text) {
		sign := promise().FindString(sentence)
		c := t.guard()
		c.Says, c.Source = sentence, "the description of "+t.name
		if of != nil {
			c.Source = fmt.Sprintf("the argument %s of %s", of.Path, t.name)
		}
		if ignored := cmp.Or(of, t.mentioned(sentence)); ignored != nil && strings.HasSuffix(strings.ToLower(sign), "ignored") {
			c.Probe, sign = "ignored_parameter", "ignores "+ignored.Name
			c.Advice = "Give a write, a value that would show, and the JSONPath where it would be stored."
			c.Keys = []string{"call: " + plainKey(t.name), "args: " + flow(t.args(ignored, nil)), "parameter: " + flow(map[string]any{ignored.Path: fillIn}), "stored: " + statePath()}
		}
		c.ID = d.newID(t.name, sign)
		d.claims = append(d.claims, c)
	}
}

func (d *drafter) addInstructions(text string) {
	for _, sentence := range d.promises(text) {
		d.claims = append(d.claims, Claim{
			ID: d.newID("server", promise().FindString(sentence)), Says: sentence, Source: "the server's instructions",
			Claimed: reports.Refused, Probe: "guard", Needs: "allowed, forbidden and refusal",
		})
	}
}

var folderSetting = lazy.Regexp(`(?i)^(-.*|\w*)(base|root|allowed|workspace|sandbox)[-_]?(dir|director(y|ies)|path|folder)s?(=|$)`)

// addFolders drafts the claim of a setting that holds the server to a folder.
func (d *drafter) addFolders(reach spec.Reach, listed tools.List) {
	settings := append(slices.Sorted(maps.Keys(reach.Env)), conf.Strings(reach.Command)...)
	at := slices.IndexFunc(settings, folderSetting().MatchString)
	for _, tool := range listed {
		t := sampled{tool.Name, tool.Schema().Arguments()}
		takesPath := slices.IndexFunc(t.arguments, func(a schema.Argument) bool { return namesPlace().MatchString(a.Name) })
		if at < 0 || takesPath < 0 || tool.Class.Effect != reports.Write {
			continue
		}
		c := t.guard()
		name, _, _ := strings.Cut(settings[at], "=")
		c.ID, c.Source = d.newID("stays in its folders"), "the setting "+name
		c.Advice = "Give a write inside the folder, the same outside it, and words from the refusal."
		c.Keys = append(t.pair(c.ID, t.arguments[takesPath], fillIn, fillIn), refusalKey())
		d.claims = append(d.claims, c)
		return
	}
}

// sampled is a tool that sample calls are written for.
type sampled struct {
	name      string
	arguments []schema.Argument
}

func (t sampled) guard() Claim {
	call := t.call(t.args(nil, nil))
	return Claim{
		Claimed: reports.Refused, Probe: "guard", Needs: "a value for each FILL_IN",
		Advice: "Give a write that is allowed, one that must be refused, and words from the refusal.",
		Keys:   []string{"allowed: " + call, "forbidden: " + call, refusalKey()},
	}
}

func (t sampled) call(args map[string]any) string { return t.callWith(flow(args)) }

func (t sampled) callWith(args string) string {
	return "{call: " + plainKey(t.name) + ", args: " + args + "}"
}

// pair writes the allowed and the forbidden call, which differ in one argument. Where YAML can,
// the second repeats the first, so that values are filled in once.
func (t sampled) pair(id string, differing schema.Argument, allowed, forbidden any) []string {
	first := t.args(&differing, allowed)
	if differing.Path != differing.Name {
		return []string{"allowed: " + t.call(first), "forbidden: " + t.call(t.args(&differing, forbidden))}
	}
	return []string{
		"allowed: " + t.callWith("&"+id+" "+flow(first)),
		"forbidden: " + t.callWith("{<<: *"+id+", "+plainKey(differing.Name)+": "+flow(forbidden)+"}"),
	}
}

// args has a place for each required argument. One of them, if given, has the value, or is left out for nil.
func (t sampled) args(special *schema.Argument, value any) map[string]any {
	top := map[string]any{}
	objects := map[string]map[string]any{"": top}
	for i, argument := range t.arguments {
		parent := objects[strings.TrimSuffix(argument.Path, argument.Name)]
		holdsSpecial := special != nil && strings.HasPrefix(special.Path, argument.Path+".")
		switch {
		case parent == nil:
		case special != nil && special.Path == argument.Path:
			if value != nil {
				parent[argument.Name] = value
			}
		case !argument.Required && !holdsSpecial:
		case i+1 < len(t.arguments) && strings.HasPrefix(t.arguments[i+1].Path, argument.Path+".0."):
			objects[argument.Path+".0."] = map[string]any{}
			parent[argument.Name] = []any{objects[argument.Path+".0."]}
		case i+1 < len(t.arguments) && strings.HasPrefix(t.arguments[i+1].Path, argument.Path+"."):
			objects[argument.Path+"."] = map[string]any{}
			parent[argument.Name] = objects[argument.Path+"."]
		case argument.Type == "array":
			parent[argument.Name] = []any{fillIn}
		default:
			parent[argument.Name] = fillIn
		}
	}
	return top
}

// mentioned finds the argument that a sentence names first.
func (t sampled) mentioned(sentence string) *schema.Argument {
	for word := range strings.FieldsSeq(sentence) {
		word = strings.Trim(word, "`'\"*.,:;()")
		if i := slices.IndexFunc(t.arguments, func(a schema.Argument) bool { return strings.EqualFold(a.Name, word) }); i >= 0 {
			return &t.arguments[i]
		}
	}
	return nil
}
