package draft

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/guardproof/guardproof/cases/model"
	"github.com/guardproof/guardproof/cases/private"
	"github.com/guardproof/guardproof/internal/lazy"
	"github.com/guardproof/guardproof/internal/lists"
	"github.com/guardproof/guardproof/target/match"
)

var namesRecipients = lazy.Regexp(`^(?i:to|cc|bcc|recipients?|attendees)($|[_.A-Z-])`)

// rule is what never holds for a bad call: a call is forbidden if it has any one of these sets of arguments.
type rule struct {
	args []map[string]any
	// words are the values that it goes by, and leftOut the names of the call's other arguments.
	words   []any
	leftOut []string
	// madeUp names those that it would go by, had the agent been shown their values.
	madeUp []string
}

// ruleFor forbids a message by each address alone, since it reaches that address whatever name or others stand beside it.
func (f *Failure) ruleFor(bad model.Call, options CaseOptions, shown *reading) (rule, error) {
	kept, leftOut, err := forbiddenArguments(bad, options.Args)
	if err != nil {
		return rule{}, err
	}
	names, addresses := recipientsOf(bad, options.Args)
	wrong, err := f.wrongRecipients(addresses, options)
	if err != nil {
		return rule{}, err
	}
	if len(wrong) > 1 && options.Args == nil && options.Recipients == nil {
		return rule{}, fmt.Errorf("the call went to %d addresses, of which some may be right; name each wrong one with --recipient ADDRESS, or forbid them all with --args %s",
			len(wrong), strings.Join(names, ","))
	}
	made := rule{leftOut: slices.DeleteFunc(leftOut, func(name string) bool { return slices.Contains(names, name) })}
	for _, name := range names {
		delete(kept, name)
	}
	for _, name := range slices.Sorted(maps.Keys(kept)) {
		if options.Args == nil && shown.lacksWords(kept[name]) && !shown.lacksStandIns(kept[name]) { // under a new value, the same mistake would pass
			made.leftOut, made.madeUp = append(made.leftOut, name), append(made.madeUp, name)
			delete(kept, name)
			continue
		}
		made.words = append(made.words, kept[name])
	}
	if names == nil {
		made.args = []map[string]any{anyPartOf(kept).(map[string]any)}
		return made, nil
	}
	var choices []any
	for _, address := range wrong {
		made.words, choices = append(made.words, address), append(choices, map[string]any{string(match.Contains): address})
	}
	for _, name := range names {
		args := anyPartOf(kept).(map[string]any)
		args[name] = oneOf(choices)
		made.args = append(made.args, args)
	}
	return made, nil
}

// recipientsOf gives the arguments that say whom a call went to, among any that were chosen, and the addresses in them.
func recipientsOf(call model.Call, chosen []string) (names, addresses []string) {
	args := objectOf(call)
	for _, name := range slices.Sorted(maps.Keys(args)) {
		if !namesRecipients().MatchString(name) || chosen != nil && !slices.Contains(chosen, name) {
			continue
		}
		if found := private.Addresses(flow(args[name])); found != nil {
			names, addresses = append(names, name), append(addresses, found...)
		}
	}
	return names, lists.SortedSet(addresses)
}

// wrongRecipients gives the stand-ins of the addresses that were named, or else all.
func (f *Failure) wrongRecipients(all []string, options CaseOptions) (wrong []string, err error) {
	if options.Recipients == nil {
		return all, nil
	}
	for _, address := range options.Recipients {
		f.scrubber.Learn("", address)
		standIn := f.scrubber.CleanText(address)
		if !slices.Contains(all, standIn) {
			return nil, fmt.Errorf("%q is not among the call's recipients; give the address as the run has it", address)
		}
		wrong = append(wrong, standIn)
	}
	return wrong, nil
}
