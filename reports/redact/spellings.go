package redact

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"html"
	"net/url"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/guardproof/guardproof/internal/lazy"
	"github.com/guardproof/guardproof/internal/lists"
	"github.com/guardproof/guardproof/reports/plainjson"
)

// spellings lists the ways in which a server, or one of our own messages, might repeat a value.
func spellings(value string) []string {
	escaped := unquoted(string(quote(value)))
	forHTML, _ := json.Marshal(value)
	component := strings.ReplaceAll(url.QueryEscape(value), "+", "%20")
	all := []string{
		value,
		escaped,
		unquoted(string(forHTML)),
		asciiOnly(escaped),
		strings.ReplaceAll(escaped, "/", `\/`),
		unquoted(strconv.Quote(value)),
		strings.ReplaceAll(value, `\`, `\\`), // Python's repr
		html.EscapeString(value),
		url.QueryEscape(value),
		url.PathEscape(value),
		url.User(value).String(),
		component,
		percentEscape().ReplaceAllStringFunc(component, strings.ToLower),
		strings.ReplaceAll(component, "%2F", "/"),                                                          // Python's quote
		strings.NewReplacer("%21", "!", "%27", "'", "%28", "(", "%29", ")", "%2A", "*").Replace(component), // encodeURIComponent
	}
	for _, spelling := range all { // inside a JSON string
		all = append(all, unquoted(string(quote(spelling))))
	}
	if len(value) >= minValue {
		all = append(all, inBase64(base64.StdEncoding, value)...)
		all = append(all, inBase64(base64.URLEncoding, value)...)
	}
	if strings.ContainsAny(value, "0123456789") { // a plain word in other letter case is only that word
		all = append(all, strings.ToLower(value), strings.ToUpper(value))
	}
	return lists.SortedSet(all)
}

var percentEscape = lazy.Regexp(`%[0-9A-F]{2}`)

// inBase64 gives the value's own encoding, and for each of the three places that it can have in a
// longer text, the characters that depend on the value alone.
func inBase64(encoding *base64.Encoding, value string) []string {
	whole := encoding.EncodeToString([]byte(value))
	found := []string{whole, strings.TrimRight(whole, "=")}
	for offset := range 3 {
		encoded := encoding.EncodeToString(append(make([]byte, offset), value...))
		found = append(found, encoded[(8*offset+5)/6:8*(offset+len(value))/6])
	}
	return found
}

func asciiOnly(text string) string {
	var out strings.Builder
	for _, unit := range utf16.Encode([]rune(text)) {
		if unit < utf8.RuneSelf {
			out.WriteByte(byte(unit))
		} else {
			fmt.Fprintf(&out, `\u%04x`, unit)
		}
	}
	return out.String()
}

// quote is text as a JSON string, with no more escapes than JSON needs.
func quote(text string) []byte { return plainjson.Must(text) }

func unquoted(quoted string) string { return quoted[1 : len(quoted)-1] }
