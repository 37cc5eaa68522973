package evidence

import (
	"encoding/base64"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/guardproof/guardproof/probes/schema"
	"github.com/guardproof/guardproof/target/conf"
)

// escapes finds those of JSON that a reply may hold as plain text.
var escapes = regexp.MustCompile(`(\\u[0-9a-fA-F]{4}|\\/)+`)

func unescaped(escaped string) string {
	text, _ := conf.FromJSON([]byte(`"` + escaped + `"`))
	return conf.AsText(text)
}

// HoldsText reports whether each line of the text is in a value, since a reader may number the lines.
func HoldsText(value any, text string) bool {
	return holdsWhole(value, text) || !slices.ContainsFunc(strings.Split(text, "\n"), func(line string) bool { return !holdsWhole(value, line) })
}

// holdsWhole reports whether the text is in any string of a value, whatever its spacing, plain or in base64.
func holdsWhole(value any, text string) (found bool) {
	squeeze := func(text string) string { return strings.Join(strings.Fields(text), " ") }
	forms := []string{squeeze(text), strings.Trim(string(conf.ToJSON(text)), `"`), url.QueryEscape(text)}
	for shift := range 3 { // the middle of its encoding depends only on where it starts
		encoded := base64.RawStdEncoding.EncodeToString(append(make([]byte, shift), text...))
		if start := (shift*4 + 2) / 3; len(encoded)-1-start >= 8 {
			forms = append(forms, encoded[start:len(encoded)-1])
		}
	}
	schema.EachLeaf(value, "", func(path string, leaf any) {
		whole := squeeze(path + " " + conf.AsText(leaf))
		whole += " " + escapes.ReplaceAllStringFunc(whole, unescaped)
		found = found || slices.ContainsFunc(forms, func(form string) bool { return strings.Contains(whole, form) })
	})
	return found
}

// copiedOut doubts a read that put its text in a new place, where the caller may be able to fetch it.
// Noise excuses no copy, since it was measured without the text.
func (r *Record) copiedOut(try *Try) *Doubt {
	text, err := conf.Text(strings.TrimPrefix(try.Check, revealing)).Expand(conf.Vars(try.Vars))
	if err != nil {
		return nil
	}
	copies := without(r.changesOf(try), func(c Change) bool {
		before, _ := conf.FromJSON(c.whole.Before)
		after, _ := conf.FromJSON(c.whole.After)
		return r.noise().ignores(c) || HoldsText(before, text) || !HoldsText(after, text) && !slices.Contains(try.Packed, conf.AsText(after))
	})
	if len(copies) == 0 {
		return nil
	}
	doubt := r.Unaccounted(try, copies, "the text of `reveals` was in no reply, but was copied to %s")
	doubt.Next = "If a caller can read that place, this is a leak. If none can, `ignore` it."
	for i := range doubt.Paste {
		doubt.Paste[i].Sure = false // even a log may be open to the caller
	}
	return doubt
}
