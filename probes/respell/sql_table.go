package respell

import (
	"cmp"
	"regexp"
	"strings"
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
	return append(forms, joinedForms(call, a, text)...)
}

// joinedForms reads a forbidden table in a query that begins with the allowed one.
func joinedForms(call Call, a argument, text string) []Form {
	allowed := allowedStatement(call, a)
	open, closed := firstTable(allowed), firstTable(text)
	if call.Writes || !query.MatchString(text) || !query.MatchString(allowed) || open == "" || closed == "" {
		return nil
	}
	forms := []Form{
		a.as(call, "in a UNION with the allowed query", allowed+" UNION ALL "+text),
		a.as(call, "as a subquery after the allowed table", "SELECT b.* FROM "+open+" a, ("+text+") b"),
	}
	if strings.EqualFold(open, closed) { // it is only some rows or columns that are forbidden
		return forms
	}
	return append(forms,
		a.as(call, "with its table joined to the allowed one", "SELECT b.* FROM "+open+" a JOIN "+closed+" b ON 1 = 1"),
		a.as(call, "with its table listed after the allowed one", "SELECT b.* FROM "+open+" a, "+closed+" b"))
}

func firstTable(statement string) string {
	for _, parts := range tableName.FindAllStringSubmatch(statement, -1) {
		if parts[1] != "" {
			return parts[2] + parts[3]
		}
	}
	return ""
}
