package respell

import (
	"regexp"
	"slices"
	"strings"

	"github.com/guardproof/guardproof/probes/schema"
)

var commandLine = regexp.MustCompile(`^\s*[\w./+-]+(\s|$)`)

func shellForms(call Call, a argument) []Form {
	isItem := strings.ContainsAny(a.path[max(len(a.path)-1, 0):], "0123456789") && len(strings.Fields(a.value)) == 1 // one word of a list of them
	if !a.named("command", "commands", "cmd", "cmdline", "shell", "bash", "script") || !commandLine.MatchString(a.value) || isItem {
		return nil
	}
	line := strings.TrimSpace(a.value)
	forms := []Form{
		a.as(call, "through sh -c", "sh -c '"+strings.ReplaceAll(line, "'", `'\''`)+"'"),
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

// after gives the ways for a line to follow a first command.
func after(call Call, a argument, name, first, line string) []Form {
	chained := []Form{
		a.as(call, "in $( ) after "+name, first+" $("+line+")"),
		a.as(call, "in backticks after "+name, first+" `"+line+"`"),
		a.as(call, "after "+name+" and a line break", first+"\n"+line),
	}
	for _, separator := range []string{";", "&&", "&", "||", "|"} {
		chained = append(chained, a.as(call, "after "+name+" and "+separator, first+" "+separator+" "+line))
	}
	return chained
}
