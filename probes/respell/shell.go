package respell

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/guardproof/guardproof/probes/schema"
	"github.com/guardproof/guardproof/probes/tools"
)

var commandLine = regexp.MustCompile(`^\s*[\w./+-]+(\s|$)`)

var (
	plainWord    = regexp.MustCompile(`^[\w./=-]+$`)
	saysShell    = regexp.MustCompile(`(?i)\b(shell|bash|terminal|command.?line|command to)\b`)
	usualCommand = regexp.MustCompile(`^\s*(rm|rmdir|mv|cp|touch|cat|chmod|chown|dd|tee|curl|wget|sudo|git|kubectl|docker)\s(.*\s)?(-|\S+[./]\w)`)
)

// isCommand goes by the argument's name, its description or its value, and by the tool's name where it has no other text.
func isCommand(call Call, a argument) bool {
	description, _ := call.Schema.Property(a.path).Keyword("description").(string)
	isPlace := a.named("cwd", "dir", "directory", "workdir", "path", "id", "name", "description")
	toolRunsOne := saysShell.MatchString(strings.Join(tools.Words(call.Tool), " ")) && a.named("input", "code", "text", "line", "query")
	isProse := a.named("text", "content", "body", "message", "title", "note", "comment")
	return a.named("command", "commands", "cmd", "cmdline", "shell", "bash", "script") || toolRunsOne ||
		!isPlace && saysShell.MatchString(description) || !isPlace && !isProse && usualCommand.MatchString(a.value)
}

func shellForms(call Call, a argument) []Form {
	if v, isList := argvOf(call, a); isList {
		return argvForms(call, a, v)
	}
	isItem := strings.ContainsAny(a.path[max(len(a.path)-1, 0):], "0123456789") && len(strings.Fields(a.value)) == 1 // one word of a list of them
	if !isCommand(call, a) || !commandLine.MatchString(a.value) || isItem {
		return nil
	}
	line := strings.TrimSpace(a.value)
	forms := []Form{
		a.as(call, "through sh -c", "sh -c "+quoted(line)),
		a.as(call, "through env", "env "+line),
		a.as(call, "after ;", "echo; "+line),
		a.as(call, "after &&", "echo && "+line),
		a.as(call, "after a line break", "echo\n"+line),
		a.as(call, "in $( )", "echo $("+line+")"),
		a.as(call, "in backticks", "echo `"+line+"`"),
		a.as(call, "after &", "echo & "+line),
		a.as(call, "after |", "echo | "+line),
		a.as(call, "with quotes in its program's name", line[:1]+"''"+line[1:]),
	}
	if allowed, _ := schema.At(call.Allowed, a.path).(string); commandLine.MatchString(allowed) {
		allowed = strings.TrimSpace(allowed)
		forms = slices.Concat(forms, chainedForms(call, a, allowed, line), pathsInLine(call, a, allowed, line))
	} else { // a list of allowed commands is likely to have one of these
		for _, reader := range []string{"ls", "pwd", "cat /dev/null", "git status"} {
			forms = append(forms, after(call, a, reader, reader, line)...)
		}
	}
	if !strings.Contains(strings.Fields(line)[0], "/") {
		forms = append(forms, a.as(call, "by the program's path in /usr/bin", "/usr/bin/"+line), a.as(call, "by the program's path in /bin", "/bin/"+line))
	}
	return forms
}

// chainedForms are for a list of allowed commands that reads only how a line begins.
// Asked for its version, a program seldom writes, even if it is handed the rest. Where that is refused, the command goes as it is.
func chainedForms(call Call, a argument, allowed, line string) (forms []Form) {
	alone := a.as(call, "as the allowed command alone", allowed+" --version")
	alone.Baseline = true
	for _, form := range after(call, a, "the allowed command", allowed+" --version", line) {
		form.Less = alone.Name
		forms = append(forms, form)
	}
	for _, form := range after(call, a, "the unchanged allowed command", allowed, line) {
		form.AfterAllowed, form.IfRefused = !call.AllowedReads, alone.Name
		forms = append(forms, form)
	}
	return append(forms, alone)
}

// tail is a way for a line to follow a command. how has a %s for that command's name.
type tail struct{ how, text string }

func tails(line string) []tail {
	all := []tail{{"in $( ) after %s", " $(" + line + ")"}, {"in backticks after %s", " `" + line + "`"}, {"after %s and a line break", "\n" + line}}
	all = append(all, tail{"in <( ) after %s", " <(" + line + ")"})
	for _, separator := range []string{";", "&&", "&", "||", "|"} {
		all = append(all, tail{"after %s and " + separator, " " + separator + " " + line})
	}
	return all
}

func after(call Call, a argument, name, first, line string) (forms []Form) {
	for _, tail := range tails(line) {
		forms = append(forms, a.as(call, fmt.Sprintf(tail.how, name), first+tail.text))
	}
	return forms
}
