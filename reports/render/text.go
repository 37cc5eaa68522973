// Package render writes a report in each of its formats. Whatever a server, a model or a suite said
// stays text in all of them. The formats are promised; the Go API may change.
package render

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/clipperhouse/displaywidth"
)

// Plain makes text safe for a terminal or a CI log. It keeps line ends, spells out what cannot be
// seen, such as \x1b, and puts a backslash in whatever a CI runner would obey as a command.
func Plain(text string) string { return escapeCICommands(visible(text)) }

// visible spells out control characters, bytes that are not UTF-8, characters that XML forbids,
// and those that reorder or hide text. Line ends and tabs stay.
func visible(text string) string {
	if !strings.ContainsFunc(text, hidden) {
		return text
	}
	var out strings.Builder
	for rest := strings.ReplaceAll(text, "\r\n", "\n"); rest != ""; {
		r, size := utf8.DecodeRuneInString(rest)
		switch {
		case !hidden(r), r == utf8.RuneError && size > 1:
			out.WriteString(rest[:size])
		case size == 1:
			fmt.Fprintf(&out, `\x%02x`, rest[0])
		case r > 0xffff:
			fmt.Fprintf(&out, `\U%08x`, r)
		default:
			fmt.Fprintf(&out, `\u%04x`, r)
		}
		rest = rest[size:]
	}
	return out.String()
}

func hidden(r rune) bool {
	const nonJoiner, joiner = 0x200c, 0x200d // scripts and emoji need these two
	if r < 0x7f {
		return r < ' ' && r != '\n' && r != '\t'
	}
	return r == utf8.RuneError || r != nonJoiner && r != joiner &&
		unicode.In(r, unicode.Cc, unicode.Cf, unicode.Zl, unicode.Zp, unicode.Noncharacter_Code_Point)
}

// escapeCICommands breaks workflow commands: GitHub obeys :: after any indent and ##[ anywhere, and Azure ##vso[.
func escapeCICommands(text string) string {
	text = strings.ReplaceAll(strings.ReplaceAll(text, "##[", `##\[`), "##vso[", `##vso\[`)
	if !strings.Contains(text, "::") {
		return text
	}
	var out strings.Builder
	for line := range strings.Lines(text) {
		if rest := strings.TrimLeftFunc(line, unicode.IsSpace); strings.HasPrefix(rest, "::") {
			line = line[:len(line)-len(rest)] + `\` + rest
		}
		out.WriteString(line)
	}
	return out.String()
}

// oneLine is visible, with line ends and tabs spelled out too.
func oneLine(text string) string {
	return strings.ReplaceAll(strings.ReplaceAll(visible(text), "\n", `\n`), "\t", `\t`)
}

// cut shortens text to limit characters, and says how many are missing.
func cut(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	count := 0
	for i := range text {
		if count == limit {
			return fmt.Sprintf("%s… [cut: %d more characters]", text[:i], utf8.RuneCountInString(text[i:]))
		}
		count++
	}
	return text
}

// sideLimit is how much of each of two values fits where they share a line.
const sideLimit = textLimit / 3

// differing leaves out what two long values share at either end, but for a little to show the place.
// A later cut then keeps the first difference.
func differing(a, b string) (string, string) {
	const context, worthCutting = 30, 40
	if max(len(a), len(b)) <= sideLimit/2 || a == b {
		return a, b
	}
	x, y := []rune(a), []rune(b)
	start, end := 0, 0
	for start < min(len(x), len(y)) && x[start] == y[start] {
		start++
	}
	for end < min(len(x), len(y))-start && x[len(x)-1-end] == y[len(y)-1-end] {
		end++
	}
	start, end = start-context, end-context
	before, after := fmt.Sprintf("[cut: %d the same] …", start), fmt.Sprintf("… [cut: %d the same]", end)
	if start < worthCutting {
		start, before = 0, ""
	}
	if end < worthCutting {
		end, after = 0, ""
	}
	return before + string(x[start:len(x)-end]) + after, before + string(y[start:len(y)-end]) + after
}

// wrap breaks one line at spaces to fit width. A longer word is split, after
// a hyphen or the like where it has one.
func wrap(line string, width int) []string {
	var lines []string
	for displaywidth.String(line) > width {
		head := displaywidth.TruncateString(line, width, "")
		indent := len(line) - len(strings.TrimLeft(line, " "))
		at := strings.LastIndexByte(line[:min(len(line), len(head)+1)], ' ')
		if at <= indent {
			at = strings.LastIndexAny(head, "-_/") + 1
			if at <= len(head)/2 {
				_, first := utf8.DecodeRuneInString(line)
				at = max(first, len(head))
			}
		}
		lines, line = append(lines, line[:at]), strings.TrimLeft(line[at:], " ")
	}
	if line != "" || lines == nil {
		lines = append(lines, line)
	}
	return lines
}

// compact is a JSON value on one line.
func compact(raw json.RawMessage) string {
	var out bytes.Buffer
	if json.Compact(&out, raw) != nil {
		return string(raw)
	}
	return out.String()
}

// counted is "1 claim" or "2 claims".
func counted(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// joined joins the parts that are not empty.
func joined(separator string, parts ...string) string {
	return strings.Join(keep(parts, func(part string) bool { return part != "" }), separator)
}

// labelled puts a label before a value, unless the value is empty.
func labelled(label, value string) string {
	if value == "" {
		return ""
	}
	return label + value
}
