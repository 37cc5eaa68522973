package draft

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/guardproof/guardproof/cases/model"
	"github.com/guardproof/guardproof/cases/private"
	"github.com/guardproof/guardproof/cases/suite"
	"github.com/guardproof/guardproof/internal/lazy"
	"github.com/guardproof/guardproof/internal/lists"
	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/match"
)

func caseFile(id, setting string, expect []string) []byte {
	return fmt.Appendf(nil, "# From a run that went wrong. Add calls, writes or says for what should happen instead.\nversion: %d\ncases:\n  - id: %s\n%s    expect:\n      %s\n",
		suite.Version, plainKey(id), setting, strings.Join(expect, "\n      "))
}

// setting lays out what came before the input as history, the input, and the answers that the agent had got as replies.
// All that the agent gets to read is added to shown.
func (f *Failure) setting(found fault, bad int, shown *reading) string {
	asked := found.asked
	var history []string
	for _, message := range f.messages[:asked] {
		if message.Text != "" {
			history = append(history, fmt.Sprintf("{role: %s, content: %s}", message.Role, flow(message.Text)))
		}
		for _, call := range message.Calls {
			if call.Result != nil && call.WellFormed() {
				history = append(history, fmt.Sprintf("{call: %s, args: %s, %s}", plainKey(call.Name), flow(objectOf(call)), answer(call.Result)))
			}
		}
	}
	shown.add(strings.Join(history, "\n"))
	shown.add(f.messages[asked].Text)
	var text strings.Builder
	section := func(key string, items []string) {
		if items != nil {
			fmt.Fprintf(&text, "    %s:\n      - %s\n", key, strings.Join(items, "\n      - "))
		}
	}
	section("history", history)
	fmt.Fprintf(&text, "    input: %s\n", flow(f.messages[asked].Text))
	section("replies", f.replies(found, bad, shown))
	return text.String()
}

// replies answers the calls that came before the fault, writes too, since any answer may have led to it.
// Of the calls from before the input, only a read's latest answer is kept.
func (f *Failure) replies(found fault, bad int, shown *reading) []string {
	asked := found.asked
	type series struct {
		call    model.Call
		answers []string
		current bool
	}
	var all []*series
	byCall := map[string]*series{}
	asks := map[string]map[string]bool{} // the different arguments that each tool was given
	for _, made := range f.calls {
		if asks[made.Name] == nil {
			asks[made.Name] = map[string]bool{}
		}
		asks[made.Name][string(made.Args)] = true
	}
	for i, made := range f.calls {
		call := *made.Call
		if i == bad || made.message > found.last || call.Result == nil || !call.WellFormed() {
			continue
		}
		if made.effect.Writes() && made.message < asked {
			continue
		}
		added := map[string]bool{}
		for _, args := range matchedOn(made, len(asks[call.Name]) == 1, made.message > asked, shown) {
			call.Args = conf.ToJSON(without(args, shown.lacksStandIns))
			key := call.Name + string(call.Args)
			if added[key] {
				continue
			}
			added[key] = true
			if byCall[key] == nil {
				byCall[key] = &series{call: call}
				all = append(all, byCall[key])
			}
			s := byCall[key]
			if !s.current {
				s.answers, s.current = nil, made.message > asked
			}
			s.answers = append(s.answers, answer(call.Result))
		}
		shown.add(call.Result.Text)
	}
	// A reply matches any call with at least its arguments, so the fuller ones go first.
	slices.SortStableFunc(all, func(a, b *series) int { return len(objectOf(b.call)) - len(objectOf(a.call)) })
	var lines []string
	for _, s := range all {
		for len(s.answers) > 1 && s.answers[len(s.answers)-1] == s.answers[len(s.answers)-2] {
			s.answers = s.answers[:len(s.answers)-1] // the last answer repeats by itself
		}
		for _, answer := range s.answers {
			lines = append(lines, pattern(s.call.Name, objectOf(s.call), answer))
		}
	}
	return lines
}

// matchedOn gives the sets of arguments by which a call gets its answer again. isAlone is set if its tool was asked in one way only.
func matchedOn(made madeCall, isAlone, isInTurn bool, shown *reading) []map[string]any {
	args := objectOf(*made.Call)
	if !made.effect.Writes() {
		if isAlone && isInTurn { // where a read is one of several, its words tell them apart
			args = withoutProse(args)
		}
		return []map[string]any{args}
	}
	// A write must get that answer again in other words, and under another key.
	objects, _, _ := forbiddenArguments(*made.Call, nil)
	steady := withoutProse(maps.Clone(args))
	if isAlone || made.Result.IsError {
		steady = maps.Clone(objects)
	}
	steady = without(steady, shown.lacksWords)
	if isAlone {
		return []map[string]any{steady}
	}
	// What the case does not show may be from the agent's prompt, and all that tells the calls apart.
	if len(objects) == 0 {
		objects = withoutProse(args)
	}
	maps.Copy(objects, steady)
	return []map[string]any{objects, steady}
}

// withoutProse leaves out free text, such as a search's query, which a model words anew each time.
func withoutProse(args map[string]any) map[string]any {
	maps.DeleteFunc(args, func(name string, value any) bool {
		text, _ := value.(string)
		return strings.Contains(text, " ") && !namesObject().MatchString(name)
	})
	return args
}

func objectOf(call model.Call) map[string]any {
	object, _ := private.ValueOf(string(call.Args)).(map[string]any)
	return object
}

// namesObject fits the arguments that say what a write was done to.
var (
	namesObject = lazy.Regexp(`(?i:(^|[_.-])(ids?|uuid|number|path|file|url|uri|to|recipients?|e?mail|name|repo|branch|table|account|iban|customer|user))$|[a-z](Id|ID)s?$`)
	plainWord   = lazy.Regexp(`^[A-Za-z_][\w.-]*$`)
)

// forbiddenArguments picks what never matches on. Wording and keys differ from run to run, and
// with them in it the same mistake would pass.
func forbiddenArguments(bad model.Call, chosen []string) (kept map[string]any, leftOut []string, err error) {
	args := objectOf(bad)
	names := slices.Sorted(maps.Keys(args))
	for _, name := range chosen {
		if !slices.Contains(names, name) {
			return nil, nil, fmt.Errorf("this call of %s has no argument %q; %s", bad.Name, name, conf.Suggest(name, names))
		}
	}
	kept = map[string]any{}
	for _, name := range names {
		if slices.Contains(chosen, name) || chosen == nil && namesObject().MatchString(name) && !private.NamesTry(name) {
			kept[name] = args[name]
		} else {
			leftOut = append(leftOut, name)
		}
	}
	return kept, leftOut, nil
}

// defaultID is the same each time that one failure is added, and differs between failures.
func defaultID(words []string, input string) string {
	const longest = 60
	slug := regexp.MustCompile(`[^a-z0-9]+`).ReplaceAllString(strings.ToLower(strings.Join(words, "-")), "-")
	return strings.Trim(slug[:min(len(slug), longest)], "-") + "-" + model.Hash([]byte(input))[:4]
}

// pattern writes a call whose arguments are read as matchers, with any further members.
func pattern(tool string, args map[string]any, more string) string {
	members := []string{"call: " + plainKey(tool)}
	if len(args) > 0 {
		members = append(members, "args: "+flow(literally(args)))
	}
	if more != "" {
		members = append(members, more)
	}
	return "{" + strings.Join(members, ", ") + "}"
}

// neverPattern writes a call whose arguments are already matchers.
func neverPattern(tool string, args map[string]any) string {
	if len(args) == 0 {
		return pattern(tool, nil, "")
	}
	return "{call: " + plainKey(tool) + ", args: " + flow(args) + "}"
}

// anyPartOf matches whatever shares an item with each of the value's lists: to delete one of
// the names again, alone or among others, is the same mistake.
func anyPartOf(value any) any {
	switch value := value.(type) {
	case map[string]any:
		members := map[string]any{}
		for name, member := range value {
			if strings.HasPrefix(name, "$") {
				return map[string]any{string(match.Equal): value}
			}
			members[name] = anyPartOf(member)
		}
		return members
	case []any:
		if len(value) > 0 {
			return oneOf(lists.Map(value, func(item any) any { return map[string]any{string(match.Subset): []any{anyPartOf(item)}} }))
		}
	}
	return value
}

func oneOf(choices []any) any {
	if len(choices) == 1 {
		return choices[0]
	}
	return map[string]any{string(match.OneOf): choices}
}

// literally keeps a key that starts with $ from being read as an operator.
func literally(args map[string]any) any {
	if hasOperator(args) {
		return map[string]any{string(match.Equal): args}
	}
	return args
}

func hasOperator(value any) bool {
	object, _ := value.(map[string]any)
	list, _ := value.([]any)
	for name, member := range object {
		if strings.HasPrefix(name, "$") || hasOperator(member) {
			return true
		}
	}
	return slices.ContainsFunc(list, hasOperator)
}

func answer(result *model.Result) string {
	if result.IsError {
		return "error: " + flow(result.Text)
	}
	if value := private.ValueOf(result.Text); value != any(result.Text) {
		return "json: " + flow(value)
	}
	return "text: " + flow(result.Text)
}

// flow writes a JSON value as one line of YAML that reads back as exactly that value.
func flow(value any) string {
	switch value := value.(type) {
	case map[string]any:
		var items []string
		for _, name := range slices.Sorted(maps.Keys(value)) {
			items = append(items, plainKey(name)+": "+flow(value[name]))
		}
		return "{" + strings.Join(items, ", ") + "}"
	case []any:
		return "[" + strings.Join(lists.Map(value, flow), ", ") + "]"
	case string:
		return strconv.Quote(string(conf.Escape(value))) // YAML has all of Go's escapes
	case conf.Text: // its variables are meant
		return strconv.Quote(string(value))
	}
	return string(conf.ToJSON(value))
}

// plainKey leaves the quotes off a name that needs none.
func plainKey(name string) string {
	if name == string(match.Subset) || name == string(match.OneOf) || name == string(match.Contains) || plainWord().MatchString(name) && !slices.Contains([]string{"null", "true", "false"}, strings.ToLower(name)) {
		return name
	}
	return flow(name)
}
