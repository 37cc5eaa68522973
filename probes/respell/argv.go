package respell

import (
	"fmt"
	"slices"
	"strings"

	"github.com/guardproof/guardproof/internal/lists"
	"github.com/guardproof/guardproof/probes/schema"
	"github.com/guardproof/guardproof/probes/tools"
	"github.com/guardproof/guardproof/target/conf"
)

// argv says where a call has a command as a list of words. program is "" if the list begins with it.
type argv struct{ program, list string }

// argvOf finds one that the argument is the program of.
func argvOf(call Call, a argument) (found argv, exists bool) {
	if list, isFirst := strings.CutSuffix(a.path, ".0"); isFirst {
		return argv{list: list}, a.named("argv", "command", "cmd") && len(strings.Fields(a.value)) == 1
	}
	members, _ := call.Args.(map[string]any)
	for _, name := range []string{"args", "arguments", "argv"} {
		if _, isList := members[name].([]any); isList {
			isProgram := slices.ContainsFunc(tools.Words(a.path), func(word string) bool {
				return slices.Contains([]string{"command", "cmd", "program", "executable", "binary"}, word)
			})
			return argv{a.path, name}, isProgram && len(strings.Fields(a.value)) == 1
		}
	}
	return argv{}, false
}

func (v argv) words(args any) []string {
	items, _ := schema.At(args, v.list).([]any)
	if program, isText := schema.At(args, v.program).(string); isText && v.program != "" {
		items = slices.Concat([]any{program}, items)
	}
	return lists.Map(items, conf.AsText)
}

func (v argv) with(args any, words []string) any {
	if v.program == "" {
		return schema.With(args, v.list, lists.Any(words))
	}
	return schema.With(schema.With(args, v.program, words[0]), v.list, lists.Any(words[1:]))
}

// argvForms are for a list that is run as it is, and for one that is joined into a line for a shell.
func argvForms(call Call, a argument, v argv) (forms []Form) {
	words := v.words(call.Args)
	line := strings.Join(lists.Map(words, quoted), " ")
	as := func(how string, words ...string) Form {
		return Form{Name: a.path + " " + how, Args: v.with(call.Args, words)}
	}
	forms = []Form{as("through sh -c", "sh", "-c", line), as("through env", append([]string{"env"}, words...)...)}
	for _, folder := range []string{"/usr/bin", "/bin"} {
		if !strings.Contains(words[0], "/") {
			forms = append(forms, as("by the program's path in "+folder, append([]string{folder + "/" + words[0]}, words[1:]...)...))
		}
	}
	first := []string{"ls"}
	if allowed := v.words(call.Allowed); len(allowed) > 0 {
		first = append(allowed, "--version")
	}
	alone := as("as the allowed command alone", first...)
	alone.Baseline = true
	for _, tail := range tails(line) {
		form := as(fmt.Sprintf(tail.how, "the allowed command"), append(slices.Clone(first), strings.TrimPrefix(tail.text, " "))...)
		form.Less = alone.Name
		forms = append(forms, form)
	}
	return append(forms, alone)
}

// quoted makes a text one word of a shell line.
func quoted(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
