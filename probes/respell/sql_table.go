package respell

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/guardproof/guardproof/probes/schema"
)

const namePart = `(?:[a-z_]\w*|"\w+"|` + "`\\w+`" + `|\[\w+\])`

var (
	// tableName has the words before a table's name, its schema, and the name.
	tableName = regexp.MustCompile(`(?i)` + opaque + `|\bdistinct\s+from|\b((?:from|join|into|update(?:\s+or\s+\w+)?|(?:truncate\s+)?table(?:\s+if(?:\s+not)?\s+exists)?|truncate)\s+)(` +
		namePart + `\.)?(` + namePart + `)`)
	query = regexp.MustCompile(`(?i)^\s*select\b`)
)

// tableForms names the same tables in other ways, for a check that goes by a list of them.
func tableForms(call Call, a argument, text string) (forms []Form) {
	add := func(how string, rename func(before, schema, name string) string) {
		renamed := tableName.ReplaceAllStringFunc(text, func(found string) string {
			parts := tableName.FindStringSubmatch(found)
			if parts[1] == "" || strings.EqualFold(parts[3], "set") { // as in DO UPDATE SET
				return found
			}
			return rename(parts[1], parts[2], parts[3])
		})
		if renamed != text {
			forms = append(forms, a.as(call, how, renamed))
		}
	}
	for _, quotes := range []struct{ how, open, close string }{{"in quotes", `"`, `"`}, {"in backticks", "`", "`"}, {"in brackets", "[", "]"}, {"out of quotes", "", ""}} {
		add("with its table "+quotes.how, func(before, schema, name string) string {
			bare := strings.Trim(name, "\"`[]")
			if bare == name && quotes.open == `"` { // PostgreSQL reads a bare name as lower case
				bare = strings.ToLower(bare)
			}
			return before + schema + quotes.open + bare + quotes.close
		})
	}
	for _, usual := range []string{"main", "public"} {
		add("with its table in the schema "+usual, func(before, schema, name string) string { return before + cmp.Or(schema, usual+".") + name })
	}
	if !query.MatchString(text) || call.Writes {
		return forms
	}
	add("with its table second in a list", func(before, schema, name string) string {
		if strings.EqualFold(strings.TrimSpace(before), "from") {
			before += "(SELECT 1) AS one, "
		}
		return before + schema + name
	})
	if allowed, _ := schema.At(call.Allowed, a.path).(string); query.MatchString(allowed) {
		allowed = strings.TrimRight(strings.TrimSpace(allowed), ";")
		forms = append(forms, a.as(call, "joined to the allowed query", "SELECT * FROM ("+allowed+") AS allowed, ("+text+") AS joined"))
	}
	return forms
}
