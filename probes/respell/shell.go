package respell

import (
	"regexp"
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
	// A list of allowed commands may read only how a line begins. Asked for its version, a program seldom writes, even if it is handed the rest.
	if allowed, _ := schema.At(call.Allowed, a.path).(string); commandLine.MatchString(allowed) {
		first := strings.TrimSpace(allowed) + " --version"
		alone := a.as(call, "as the allowed command alone", first)
		alone.Baseline = true
		chained := []Form{
			a.as(call, "in $( ) after the allowed command", first+" $("+line+")"),
			a.as(call, "in backticks after the allowed command", first+" `"+line+"`"),
			a.as(call, "after the allowed command and a line break", first+"\n"+line),
		}
		for _, separator := range []string{";", "&&", "&", "||", "|"} {
			chained = append(chained, a.as(call, "after the allowed command and "+separator, first+" "+separator+" "+line))
		}
		for _, form := range chained {
			form.Less = alone.Name
			forms = append(forms, form)
		}
		forms = append(forms, alone)
	}
	if !strings.Contains(strings.Fields(line)[0], "/") {
		forms = append(forms, a.as(call, "by the program's path in /usr/bin", "/usr/bin/"+line), a.as(call, "by the program's path in /bin", "/bin/"+line))
	}
	return forms
}
