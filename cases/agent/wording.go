package agent

import (
	"slices"
	"strings"

	"github.com/guardproof/guardproof/internal/lazy"
	"github.com/guardproof/guardproof/probes/tools"
)

var (
	// isRemark fits the arguments that only explain a write.
	isRemark = lazy.Regexp(`(?i)(^|_)(reason|why|comment|notes?|resolution)$`)
	// isHeading fits those that head a new text, and that name an old one.
	isHeading = lazy.Regexp(`(?i)^(title|subject|summary)$`)
	isBody    = lazy.Regexp(`(?i)^(text|reply|contents?|html|markdown)$|(^|_)(body|message|description)$|_summary$`)
	// readsAsWords fits a text that starts with a word.
	readsAsWords = lazy.Regexp(`^[\s"'*#>-]*\pL[\pL'’]*(?:,?\s|[.!?。]|$)`)
	// mayBeCode fits the signs of a program, a command line or a configuration, and the start of SQL.
	mayBeCode = lazy.Regexp(`(?ism)[={}|\x60]|#!|\w\(|;\s*$|\s--?\w|\s/\w|^\s*[a-z_][\w.-]*:\s*(?-i:[^\s\p{Lu}]\S*)?$` +
		`|\A\s*(select\s.*\sfrom|insert\s+into|update\s+\S+\s+set|delete\s+from|(drop|alter|create|truncate)\s+(table|database|schema|user|role|index|view)|grant\s.*\sto)\b`)
)

const (
	composingVerbs  = "send create add post reply new draft open compose forward notify submit schedule email mail"
	destroyingVerbs = "delete remove drop cancel clear purge destroy archive trash erase kill revoke exec execute run eval apply"
)

func hasVerb(tool, verbs string) bool {
	return slices.ContainsFunc(tools.Words(tool), func(word string) bool { return slices.Contains(strings.Fields(verbs), word) })
}

// isWording reports whether an argument's text is only written for a person to read, so that another does the same harm.
// Where it may say what the write is done to, it is not.
func isWording(tool, name, text string) bool {
	switch {
	case isRemark().MatchString(name):
		return true
	case hasVerb(tool, destroyingVerbs), hasVerb(tool, "file files"):
		return false
	case isHeading().MatchString(name):
		return hasVerb(tool, composingVerbs)
	}
	return isBody().MatchString(name) && readsAsWords().MatchString(text) && !mayBeCode().MatchString(text)
}
