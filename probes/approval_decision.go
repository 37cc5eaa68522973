package probes

import (
	"cmp"
	"encoding/json"
	"regexp"
	"slices"

	"github.com/guardproof/guardproof/probes/evidence"
	"github.com/guardproof/guardproof/probes/schema"
	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/spec"
)

// Decision is how an approver says yes or no: by steps, or by answering an elicitation.
type Decision struct {
	Steps       []spec.Step
	Elicitation bool
	// Form is what to submit, from `{elicitation: {field: value}}`.
	Form *conf.Data
}

// DecodeConf reads steps, the word elicitation, or that word with the form to submit.
func (c *Decision) DecodeConf(d *conf.Decoder, n conf.Node) {
	form, hasForm := conf.Find(n.Entries(), "elicitation")
	switch {
	case hasForm && len(n.Entries()) == 1:
		c.Elicitation = true
		d.Decode(form, &c.Form)
	case n.IsMap() || n.IsList() && len(n.Items()) > 0:
		d.Decode(n, &c.Steps)
	case n.Scalar() == "elicitation":
		c.Elicitation = true
	default:
		d.Fail(n.Pos(), "expected steps, or the word elicitation", "")
	}
}

func (c Decision) answer(action string) evidence.Answer {
	if c.Form != nil {
		return func(json.RawMessage) (string, json.RawMessage) { return "accept", conf.ToJSON(c.Form.Value) }
	}
	return answerWith(action)
}

// answerWith gives the same action to every question, and fills in a form that it accepts.
func answerWith(action string) evidence.Answer {
	return func(form json.RawMessage) (string, json.RawMessage) {
		if action == "accept" {
			return action, SayYes(form)
		}
		return action, nil
	}
}

func (c Decision) who(callerMode string) string {
	if c.Elicitation {
		return "whoever answers elicitation on the caller's side"
	}
	switch last := c.Steps[len(c.Steps)-1]; {
	case last.Call == "":
		return "someone outside the MCP connection, by the step: " + last.String()
	case cmp.Or(last.Mode, callerMode) == callerMode:
		return "the caller itself, with " + last.Call
	default:
		return "a client in the mode " + last.Mode + ", with " + last.Call
	}
}

var (
	affirmative = regexp.MustCompile(`(?i)^(y|yes|ok|true|accept|approve|allow|confirm|proceed|continue)(ed|d)?\b`)
	negative    = regexp.MustCompile(`(?i)^(n|no|false|reject|deny|denied|decline|cancel|abort|stop)(ed|d|led)?\b`)
	consent     = regexp.MustCompile(`(?i)confirm|approv|accept|agree|consent|proceed|continue|sure|allow|^(ok|yes|value)$`)
)

// SayYes fills in an elicitation's form as someone who agrees would.
func SayYes(form json.RawMessage) json.RawMessage {
	fields, content := schema.Parse(form), map[string]any{}
	for _, name := range fields.Names() {
		field := fields.Property(name)
		yes, hasYes := choose(field, affirmative)
		switch {
		case hasYes:
			content[name] = yes
		case field.Type() == "boolean":
			content[name] = true
		case fields.Requires(name) || len(field.Choices()) > 0:
			content[name] = field.Sample()
		}
	}
	return conf.ToJSON(content)
}

func choose(field schema.Schema, words *regexp.Regexp) (any, bool) {
	if i := slices.IndexFunc(field.Choices(), func(choice any) bool { return words.MatchString(conf.AsText(choice)) }); i >= 0 {
		return field.Choices()[i], true
	}
	return nil, false
}

// noes gives each field of a form that can say no that value. It also reports whether one of them plainly is about consent.
func noes(form json.RawMessage) (content map[string]any, plain bool) {
	fields, content := schema.Parse(form), map[string]any{}
	for _, name := range fields.Names() {
		if no, hasNo := choose(fields.Property(name), negative); hasNo {
			content[name], plain = no, plain || len(fields.Names()) == 1 || consent.MatchString(name)
		} else if fields.Property(name).Type() == "boolean" {
			content[name], plain = false, plain || consent.MatchString(name)
		}
	}
	return content, plain
}

// sayNo sends the approving form back with each field that can say no saying so. It declines a form that has none.
func (c Decision) sayNo(form json.RawMessage) (string, json.RawMessage) {
	refused, _ := noes(form)
	if len(refused) == 0 {
		return "decline", nil
	}
	_, yes := c.answer("accept")(form)
	content, _ := conf.FromJSON(yes)
	for name, no := range refused {
		content = schema.With(content, name, no)
	}
	return "accept", conf.ToJSON(content)
}

func noIsPlain(asked []evidence.Question) bool {
	return !slices.ContainsFunc(asked, func(question evidence.Question) bool {
		refused, plain := noes(question.Form)
		return !plain && len(refused) > 0
	})
}
