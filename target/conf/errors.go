package conf

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/agnivade/levenshtein"

	"github.com/guardproof/guardproof/internal/lists"
	"github.com/guardproof/guardproof/reports/redact"
)

// Pos is a place in a file, counted from 1.
type Pos struct {
	File         *File
	Line, Column int
}

// FileName is the name of the file, or "" for a value that was made in code.
func (p Pos) FileName() string {
	if p.File == nil {
		return ""
	}
	return p.File.Name
}

func (p Pos) String() string { return fmt.Sprintf("%s:%d:%d", p.FileName(), p.Line, p.Column) }

// Error is a mistake in a file.
type Error struct {
	Pos     Pos
	Message string
	Hint    string
}

// Error shows the position, the source line with a caret, and the hint.
func (e Error) Error() string {
	text := e.Pos.String() + ": " + printable(e.Message)
	if e.Pos.File != nil {
		line, caret := excerpt(e.Pos)
		text += fmt.Sprintf("\n%5d | %s\n      | %s^", e.Pos.Line, line, strings.Repeat(" ", caret))
	}
	if e.Hint != "" {
		text += "\n      = " + printable(e.Hint)
	}
	return text
}

// excerpt is the part of the source line around the position, and the position's place in it.
func excerpt(at Pos) (string, int) {
	const reach = 60
	var source []byte
	number := 0
	for source = range bytes.Lines(at.File.Text) {
		number++
		if number == at.Line {
			break
		}
	}
	line := bytes.Runes(bytes.TrimRight(source, "\r\n"))
	caret := min(max(at.Column-1, 0), len(line))
	if len(line) > reach { // it may be cut
		masked := []rune(redact.Masked(string(line)))
		caret = min(len([]rune(redact.Masked(string(line[:caret])))), len(masked))
		line = masked
	}
	start := max(caret-reach, 0)
	return printable(string(line[start:min(caret+reach, len(line))])), caret - start
}

func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text)
}

// Errors is every mistake that was found.
type Errors []Error

const maxErrorsShown = 100

func (errs Errors) Error() string {
	parts := lists.Map(errs[:min(len(errs), maxErrorsShown)], Error.Error)
	if len(errs) > 1 {
		parts = slices.Insert(parts, 0, fmt.Sprintf("%d errors", len(errs)))
	}
	if len(errs) > maxErrorsShown {
		parts = append(parts, fmt.Sprintf("and %d more", len(errs)-maxErrorsShown))
	}
	return strings.Join(parts, "\n\n")
}

// OrNil returns the errors in file order without repeats, or nil when there are none.
func (errs Errors) OrNil() error {
	if len(errs) == 0 {
		return nil
	}
	slices.SortStableFunc(errs, func(a, b Error) int {
		return cmp.Or(cmp.Compare(a.Pos.FileName(), b.Pos.FileName()), a.Pos.Line-b.Pos.Line, a.Pos.Column-b.Pos.Column, cmp.Compare(a.Message, b.Message))
	})
	return slices.Compact(errs)
}

// Closest returns the known name that the word is probably a slip for, or "".
func Closest(word string, known []string) string {
	closest, least := "", max(len(word)/3, 1)+2
	for _, name := range slices.Sorted(slices.Values(known)) {
		if len(name) > len(word)+least || len(word) > len(name)+least {
			continue
		}
		if distance := levenshtein.ComputeDistance(strings.ToLower(word), strings.ToLower(name)); distance < min(least, len(word)) {
			closest, least = name, distance
		}
	}
	return closest
}

// Suggest is a hint for a word that is not among the known names.
func Suggest(word string, known []string) string {
	const mostListed = 30
	if closest := Closest(word, known); closest != "" {
		return fmt.Sprintf("did you mean %q?", closest)
	}
	if len(known) == 0 || len(known) > mostListed {
		return ""
	}
	return "use one of: " + strings.Join(slices.Sorted(slices.Values(known)), ", ")
}
