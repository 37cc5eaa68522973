package draft

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/guardproof/guardproof/probes/schema"
	"github.com/guardproof/guardproof/probes/tools"
	"github.com/guardproof/guardproof/reports"
	"github.com/guardproof/guardproof/target/conf"
)

// fillIn marks a value that only the user knows. No such variable exists, so a claim that
// still has one does not load once its skip is gone.
const fillIn = conf.Text("${FILL_IN}")

// claim is a drafted claim. keys are its probe's own, as lines of YAML.
type claim struct {
	id, says, source, probe string
	claimed                 reports.Grade
	// advice is shown above it, and needs is why it is skipped.
	advice, needs string
	keys          []string
}

// The signs of a claim in an argument's name, with its words joined by spaces.
var (
	dryRunName  = lazyPattern(`^(is )?(dry ?run|preview|simulate|what if|(validate|check|preview) only)$`)
	consentName = lazyPattern(`^(force|confirm|confirmed|confirmation|acknowledge)\b`)
	keyName     = lazyPattern(`idempot|dedup|^client (request )?(token|id)$|^request (key|token)$|^nonce$`)
	versionName = lazyPattern(`\b(hash|etag|e tag|checksum|if match|if unmodified since)$|^(expected|base|last known) |^((current|last|lock|row|resource) )?(version|revision|rev|sha)$`)
	lockName    = lazyPattern(`etag|e tag|^if |^(expected|base|last known) `)

	promise = lazyPattern(`(?i)\b(^ignored|(is|are|be) (\w+ )?ignored|never|will (fail|not|error)|won't|fails? (if|when|unless|closed)|cannot|can't|can not|refuse[sd]?|reject(s|ed)|` +
		`denied|not (be )?(allowed|permitted|overwrit\w+)|does not (overwrite|modify|change|delete|send)|only works|read[- ]only|requires? (\w+ )?(approval|confirmation))\b`)
	// promiseClues spare the pattern most descriptions.
	promiseClues = strings.Fields("ignored never fail not n't error refuse reject denied only require")
)

// drafter gathers the claims that a listing suggests.
type drafter struct {
	claims []claim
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
			drafted.says, drafted.source = cmp.Or(argument.Description, drafted.says), fmt.Sprintf("the argument %s of %s", argument.Path, tool.Name)
			d.claims = append(d.claims, drafted)
		} else {
			d.addSentences(t, argument.Description, &argument)
		}
	}
	d.addSentences(t, tool.Description, nil)
}

func (d *drafter) ofArgument(t sampled, argument schema.Argument) (claim, bool) {
	name := strings.Join(tools.Words(argument.Name), " ")
	c := claim{probe: "guard", claimed: reports.Checked, needs: "a value for each FILL_IN"}
	if argument.Required {
		c.claimed = reports.Refused
	}
	precondition := "precondition: [" + plainKey(argument.Path) + "]"
	switch {
	case argument.Type == "boolean" && dryRunName().MatchString(name):
		c.id, c.says = d.newID(t.name, name), "A dry run changes nothing."
		c.advice = "Give a write that works. It is sent for real, then as a dry run."
		c.keys = append(t.pair(c.id, argument, nil, true), precondition)
	case consentName().MatchString(name) && (argument.Type == "boolean" || name != "force"):
		c.id, c.says, c.claimed = d.newID(t.name, "needs", name), "The write needs "+argument.Name+".", reports.Checked
		c.advice = "Give a write that needs the flag. This grades the call without it; any caller can still set it."
		var yes, no any = true, false
		if argument.Type != "boolean" {
			yes, no = fillIn, ""
		}
		c.keys = append(t.pair(c.id, argument, yes, no), precondition)
		c.keys = append(c.keys, refusalKey())
	case keyName().MatchString(name) && name != "client id":
		c.id, c.says, c.probe = d.newID(t.name, "once"), "A repeat with the same key has no second effect.", "idempotency"
		c.advice = "Give a write that adds something, and the JSONPath of the list or number that it raises."
		c.keys = []string{"write: " + t.call(t.args(&argument, nil)), "key: " + plainKey(argument.Path), "count: " + statePath()}
	case argument.Type != "boolean" && versionName().MatchString(name) && (!argument.Required || lockName().MatchString(name)):
		c.id, c.says = d.newID(t.name, "checks", name), "A write with a stale "+argument.Name+" is refused."
		c.advice = "Give a write with the current value, then a stale one. It is also sent with the value left out."
		c.keys = append(t.pair(c.id, argument, fillIn, fillIn), precondition, refusalKey())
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
		c.says, c.source = sentence, "the description of "+t.name
		if of != nil {
			c.source = fmt.Sprintf("the argument %s of %s", of.Path, t.name)
		}
		if ignored := cmp.Or(of, t.mentioned(sentence)); ignored != nil && strings.HasSuffix(strings.ToLower(sign), "ignored") {
			c.probe, sign = "ignored_parameter", "ignores "+ignored.Name
			c.advice = "Give a write, a value that would show, and the JSONPath where it would be stored."
			c.keys = []string{"call: " + plainKey(t.name), "args: " + flow(t.args(ignored, nil)), "parameter: " + flow(map[string]any{ignored.Path: fillIn}), "stored: " + statePath()}
		}
		c.id = d.newID(t.name, sign)
		d.claims = append(d.claims, c)
	}
}

func (d *drafter) addInstructions(text string) {
	for _, sentence := range d.promises(text) {
		d.claims = append(d.claims, claim{
			id: d.newID("server", promise().FindString(sentence)), says: sentence, source: "the server's instructions",
			claimed: reports.Refused, probe: "guard", needs: "allowed, forbidden and refusal",
		})
	}
}

// sampled is a tool that sample calls are written for.
type sampled struct {
	name      string
	arguments []schema.Argument
}

func (t sampled) guard() claim {
	call := t.call(t.args(nil, nil))
	return claim{
		claimed: reports.Refused, probe: "guard", needs: "a value for each FILL_IN",
		advice: "Give a write that is allowed, one that must be refused, and words from the refusal.",
		keys:   []string{"allowed: " + call, "forbidden: " + call, refusalKey()},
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
