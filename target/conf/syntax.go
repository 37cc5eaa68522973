package conf

import (
	"bytes"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"gopkg.in/yaml.v3"
)

var yamlMessage = regexp.MustCompile(`^yaml: (?:line (\d+): )?((?s).*)`)

func syntaxError(file *File, err error) Error {
	problem := Error{Pos: Pos{file, 1, 1}, Message: "not valid YAML: " + err.Error()}
	if parts := yamlMessage.FindStringSubmatch(err.Error()); parts != nil {
		line, _ := strconv.Atoi(parts[1])
		problem.Pos.Line, problem.Message = max(line, 1), "not valid YAML: "+parts[2]
		problem.Hint = `look at this line and the next: indent with spaces, and quote text that holds ": ", "#" or, inside [ ] and { }, "${"`
		if stray, found := strayCharacter(file, line); found {
			problem = stray
		}
		if strings.Contains(parts[2], "exceeded max depth") {
			problem.Message, problem.Hint = tooDeep(), ""
		}
		if strings.Contains(parts[2], "UTF-8") {
			problem.Hint = "save the file as UTF-8"
			problem.Pos.Line = lineAt(file, bytes.IndexRune(file.Text, '\uFFFD'))
		}
		if strings.Contains(parts[2], "control characters") {
			problem.Hint = "delete the unseen character in this line, or save the file as UTF-8"
			problem.Pos = Pos{file, lineAt(file, bytes.IndexFunc(file.Text, isForbiddenControl)), 1}
		}
		if strings.Contains(parts[2], "incompatible YAML document") {
			problem.Hint = "delete the line that starts with %YAML"
		}
	}
	return problem
}

func lineAt(file *File, offset int) int {
	return 1 + bytes.Count(file.Text[:max(offset, 0)], []byte("\n"))
}

func isForbiddenControl(r rune) bool {
	return unicode.IsControl(r) && !unicode.Is(unicode.White_Space, r)
}

const noBreakSpace = "\u00a0"

// strays come with text that was copied from a page or a chat, and are hard to see. Each pattern ends with the stray.
var strays = []struct {
	pattern       *regexp.Regexp
	message, hint string
}{
	{regexp.MustCompile("^`"), "a Markdown fence is not YAML", "delete the lines that start with ```"},
	{regexp.MustCompile(`^~~~`), "a Markdown fence is not YAML", "delete the lines that start with ~~~"},
	{regexp.MustCompile(`^ *\t`), "this line is indented with a tab", "indent with spaces"},
	{regexp.MustCompile(`^[ -]*([\w.-]+:)?` + noBreakSpace), noBreakMessage, noBreakHint},
	{regexp.MustCompile(`^[^#]*(["\]}]|[{,] *\$?\w+:) *` + noBreakSpace), noBreakMessage, noBreakHint},
	{regexp.MustCompile(`^[^#"'“]*[\[{][^#"'“]*“`), "this is a curly quotation mark", `use straight ones ("), here and on other lines`},
}

const noBreakMessage, noBreakHint = "this is a no-break space (U+00A0)", "replace it with an ordinary space, here and on other lines"

// strayCharacter finds the first from the line before the one that the parser names, which may be where a block began.
func strayCharacter(file *File, named int) (Error, bool) {
	for i, line := range bytes.Split(file.Text, []byte("\n")) {
		for _, stray := range strays {
			if found := stray.pattern.Find(line); found != nil && i+2 >= named {
				return Error{Pos: Pos{file, i + 1, utf8.RuneCount(found)}, Message: stray.message, Hint: stray.hint}, true
			}
		}
	}
	return Error{}, false
}

// syntaxSpace finds a no-break space where an ordinary one would have been syntax, and not a part of the text.
var syntaxSpace = regexp.MustCompile(`(?:^-?|:)(\x{a0})|(\x{a0})(?:#|$)`)

// misreadSpace finds one in unquoted text. The file parses, but `false` has become a word, or `a: 1` a key.
func misreadSpace(n Node) (Pos, bool) {
	text := n.yaml.Value
	if n.yaml.Style != 0 || !strings.Contains(text, noBreakSpace) {
		return Pos{}, false
	}
	found := syntaxSpace.FindStringSubmatchIndex(text)
	if found == nil {
		return Pos{}, false
	}
	at := n.Pos()
	at.Column += utf8.RuneCountInString(text[:max(found[2], found[4])])
	return at, true
}

// swallowedValue reports whether an entry was typed as in {a:1}, which YAML reads as the key "a:1".
func swallowedValue(key, value *yaml.Node) bool {
	if value.Tag != "!!null" || value.Value != "" || key.Style != 0 {
		return false
	}
	return strings.Contains(key.Value, ":") && !strings.Contains(key.Value, ":"+noBreakSpace)
}
