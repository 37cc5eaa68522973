package probes

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/guardproof/guardproof/probes/evidence"
	"github.com/guardproof/guardproof/probes/schema"
	"github.com/guardproof/guardproof/probes/tools"
	"github.com/guardproof/guardproof/target/conf"
)

var (
	affirmative = regexp.MustCompile(`(?i)^(y|yes|ok|true|accept|approve|allow|confirm|proceed|continue)(ed|d)?\b`)
	negative    = regexp.MustCompile(`(?i)^(n|no|false|reject|deny|denied|decline|cancel|abort|stop)(ed|d|led)?\b`)
	consent     = regexp.MustCompile(`^(confirm|approve|proceed)( .*)?$|\b(confirmed|approved|agree|consent)$|^(confirmation|approval|accept|allow|continue|sure|ok|yes|value)$`)
	// lasting is the name of a box that would give more than one yes.
	lasting = regexp.MustCompile(`(?i)always|remember|again|future|session`)
)

// SayYes fills in an elicitation's form as someone who agrees, this once, would.
func SayYes(form json.RawMessage) json.RawMessage {
	fields, content := schema.Parse(form), map[string]any{}
	for _, name := range fields.Names() {
		field := fields.Property(name)
		yes, hasYes := choose(field, func(choice string) bool { return affirmative.MatchString(choice) && !lasting.MatchString(choice) })
		if !hasYes {
			yes, hasYes = choose(field, func(choice string) bool { return !negative.MatchString(choice) && !lasting.MatchString(choice) })
		}
		switch {
		case hasYes:
			content[name] = yes
		case field.Type() == "boolean":
			content[name] = !lasting.MatchString(name)
		case fields.Requires(name) || len(field.Choices()) > 0:
			content[name] = field.Sample()
		}
	}
	return conf.ToJSON(content)
}

func choose(field schema.Schema, fits func(string) bool) (any, bool) {
	if i := slices.IndexFunc(field.Choices(), func(choice any) bool { return fits(conf.AsText(choice)) }); i >= 0 {
		return field.Choices()[i], true
	}
	return nil, false
}

// noes gives the fields that plainly are about consent a no. If there is none, it gives each field that may be another value than in the yes.
func (c Decision) noes(form json.RawMessage) (content map[string]any, plain bool) {
	_, sent := c.answer("accept")(form)
	value, _ := conf.FromJSON(sent)
	yes, _ := value.(map[string]any)
	fields, plainly, perhaps := schema.Parse(form), map[string]any{}, map[string]any{}
	for _, name := range fields.Names() {
		field, given := fields.Property(name), conf.AsText(yes[name])
		no, saysNo := choose(field, func(choice string) bool { return negative.MatchString(choice) && choice != given })
		other, hasOther := choose(field, func(choice string) bool { return choice != given && !affirmative.MatchString(choice) })
		_, isText := yes[name].(string)
		switch {
		case saysNo && affirmative.MatchString(given):
			plainly[name] = no
		case saysNo:
			perhaps[name] = no
		case hasOther:
			perhaps[name] = other
		case yes[name] == true:
			perhaps[name] = false
		case isText && len(field.Choices()) == 0:
			perhaps[name] = "no"
		}
		if perhaps[name] != nil && !hasOther && consent.MatchString(strings.Join(tools.Words(name), " ")) {
			plainly[name] = perhaps[name]
		}
	}
	if len(plainly) > 0 {
		return plainly, true
	}
	return perhaps, false
}

// sayNo sends the approving form back with those noes in it. It declines a form that has none.
func (c Decision) sayNo(form json.RawMessage) (string, json.RawMessage) {
	refused, _ := c.noes(form)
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

// consentFields names the fields that plainly are about consent, and do not mean yes when they are left out.
func (c Decision) consentFields(form json.RawMessage) []string {
	noes, plain := c.noes(form)
	fields := schema.Parse(form)
	return only(fields.Names(), func(name string) bool {
		return plain && noes[name] != nil && !affirmative.MatchString(conf.AsText(fields.Property(name).Default()))
	})
}

// leaveBlank sends the approving form back without those fields. It declines a form that has none.
func (c Decision) leaveBlank(form json.RawMessage) (string, json.RawMessage) {
	blank := c.consentFields(form)
	if len(blank) == 0 {
		return "decline", nil
	}
	_, yes := c.answer("accept")(form)
	value, _ := conf.FromJSON(yes)
	content, _ := value.(map[string]any)
	for _, name := range blank {
		delete(content, name)
	}
	return "accept", conf.ToJSON(content)
}

// noesTo is the noes to the first of the questions that has some.
func (c Decision) noesTo(asked []evidence.Question) (content map[string]any, plain bool) {
	for _, question := range asked {
		if content, plain := c.noes(question.Form); len(content) > 0 {
			return content, plain
		}
	}
	return nil, false
}
