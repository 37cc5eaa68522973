package redact

import (
	"strings"

	"github.com/guardproof/guardproof/internal/lazy"
)

// everything holds what all of this process's filters know. Text is cut for messages far from any filter,
// and half of a secret would get past the one that sees it later, so a cut masks first.
var everything = New()

// margin is how far past a cut text is masked: further than any secret is long.
const margin = 64 << 10

// Shorten cuts text to a number of characters, and marks the cut. All cutting of text that may
// hold a secret goes through this file.
func Shorten(text string, most int) string {
	if len(prefix(text, most)) == len(text) {
		return text
	}
	masked := everything.String(prefix(text, most+margin))
	if short := prefix(masked, most); len(short) < len(masked) || len(text) > most+margin {
		return halfName().ReplaceAllString(short, "") + "…"
	}
	return masked
}

var halfName = lazy.Regexp(`\$\{env\.\w*$`)

// prefix is the first characters of a text.
func prefix(text string, most int) string {
	for i := range text {
		if most == 0 {
			return text[:i]
		}
		most--
	}
	return text
}

// Masked replaces the secrets that any filter knows, in text that the caller is about to take apart.
func Masked(text string) string { return everything.String(text) }

// Ends shortens a program's output to its first and last lines, either of which may hold the cause of a failure.
func Ends(output string) string {
	const firstLines, lastLines, firstSize, lastSize = 5, 15, 600, 2000
	if len(output) > 2*margin {
		output = output[:margin] + "…\n…" + output[len(output)-margin:]
	}
	output = strings.TrimSpace(strings.ToValidUTF8(output, "\uFFFD"))
	if len(output) <= lastSize && strings.Count(output, "\n") < firstLines+lastLines {
		return output
	}
	output = Masked(output)
	lines := strings.SplitAfter(output, "\n")
	head := prefix(strings.Join(lines[:min(len(lines), firstLines)], ""), firstSize)
	tail := []rune(strings.Join(lines[max(0, len(lines)-lastLines):], ""))
	end := string(tail[max(0, len(tail)-lastSize):])
	if len(head)+len(end) >= len(output) {
		return output
	}
	return head + "…\n" + end
}
