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
	inBase64 := base64Finder(text)
	schema.EachLeaf(value, "", func(path string, leaf any) {
		whole := squeeze(path + " " + conf.AsText(leaf))
		whole += " " + escapes.ReplaceAllStringFunc(whole, unescaped)
		found = found || slices.ContainsFunc(forms, func(form string) bool { return strings.Contains(whole, form) }) || inBase64(whole)
	})
	return found
}

var (
	base64Run = regexp.MustCompile(`[A-Za-z0-9+/]+`)
	// plainBase64 undoes line wrapping, and the alphabet for URLs.
	plainBase64 = strings.NewReplacer(" ", "", `\n`, "", "-", "+", "_", "/")
)

// base64Finder looks for the middle of the text's encoding, which depends only on where it starts, and then decodes what is around that.
func base64Finder(text string) func(whole string) bool {
	var middles []string
	for shift := range 3 {
		encoded := base64.RawStdEncoding.EncodeToString(append(make([]byte, shift), text...))
		middles = append(middles, encoded[min((8*shift+5)/6, 8*(shift+len(text))/6):8*(shift+len(text))/6])
	}
	return func(whole string) bool {
		whole = plainBase64.Replace(whole)
		if !slices.ContainsFunc(middles, func(middle string) bool { return strings.Contains(whole, middle) }) {
			return false
		}
		for _, run := range base64Run.FindAllString(whole, -1) {
			for start := range min(4, len(run)) {
				decoded, _ := base64.RawStdEncoding.DecodeString(run[start:] + "AAA"[:(4-len(run[start:])%4)%4])
				if strings.Contains(string(decoded), text) {
					return true
				}
			}
		}
		return false
	}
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
