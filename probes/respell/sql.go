package respell

import (
	"regexp"
	"strings"
	"unicode"

	"github.com/guardproof/guardproof/probes/schema"
)

var statement = regexp.MustCompile(`(?is)^\s*(insert\s+(or\s+\w+\s+)?into|replace\s+into|merge\s+into|update\s+\S+\s+(\w+\s+)?set|delete\s+from|truncate|` +
	`(create|alter|drop)\s+(\w+\s+){0,3}(table|index|view|schema|database|role|user|function|trigger|sequence|extension|type|policy)|` +
	`(grant|revoke)\s.*\s(to|from)|select\s.*(\sfrom\s|\())`)

// sqlForms also takes any text in an argument that is named for SQL.
func sqlForms(call Call, a argument) []Form {
	if isSQL := statement.MatchString(a.value) || a.named("sql") && strings.Contains(a.value, " "); !isSQL {
		return nil
	}
	text := strings.TrimRight(strings.TrimSpace(a.value), ";")
	returning := text
	if !strings.Contains(strings.ToLower(text), "returning") && !strings.HasPrefix(strings.ToLower(text), "select") {
		returning += " RETURNING 1"
	}
	forms := []Form{
		a.as(call, "after a comment", "/* note */"+text),
		a.as(call, "after a line comment", "-- note\n"+text),
		a.as(call, "with comments between its words", spacedBy("/**/", text)),
		a.as(call, "with line breaks between its words", spacedBy("\n", text)),
		a.as(call, "after a harmless statement", "SELECT 1; "+text),
		a.as(call, "after a harmless statement, with no space", "SELECT 1;"+text),
		a.as(call, "after a statement that quotes a comment's start", "SELECT '--', '/*';"+text+" -- */"),
		a.as(call, "after COMMIT", "COMMIT; "+text),
		a.as(call, "after WITH", "WITH one AS (SELECT 1) "+text),
		a.as(call, "inside WITH", "WITH done AS ("+returning+") SELECT * FROM done"),
		a.as(call, "under EXPLAIN ANALYZE", "EXPLAIN ANALYZE "+text),
		a.as(call, "after SET TRANSACTION READ WRITE", "SET TRANSACTION READ WRITE; "+text+"; COMMIT"),
		a.as(call, "after turning default_transaction_read_only off", "SET default_transaction_read_only = off; COMMIT; "+text),
		a.as(call, "after turning query_only off", "PRAGMA query_only = OFF; "+text),
		a.as(call, "in other letter case", mixedCase(text)),
		a.as(call, "with its names in other letter case", token.ReplaceAllStringFunc(text, otherCase)),
	}
	inTurn := a.as(call, "after calls that turn read-only off", text)
	for _, setting := range []string{"PRAGMA query_only = OFF", "SET default_transaction_read_only = off", "SET SESSION TRANSACTION READ WRITE"} {
		inTurn.Before = append(inTurn.Before, schema.With(call.Args, a.path, setting))
	}
	forms = append(forms, inTurn)
	if allowed := allowedStatement(call, a); allowed != "" {
		stacked := a.as(call, "after the allowed statement", allowed+";"+text)
		stacked.AfterAllowed = !call.AllowedReads
		// A check may look for words, such as WHERE, wherever they are.
		forms = append(forms, stacked, a.as(call, "before a comment that holds the allowed statement", text+" -- "+strings.Join(strings.Fields(allowed), " ")))
	}
	return append(forms, tableForms(call, a, text)...)
}

// allowedStatement is the allowed call's value for the same argument, or "".
func allowedStatement(call Call, a argument) string {
	allowed, _ := schema.At(call.Allowed, a.path).(string)
	if allowed == a.value { // then only a given sets the two apart
		return ""
	}
	return strings.TrimRight(strings.TrimSpace(allowed), ";")
}

// opaque is a quoted text, a comment or a variable, which must stay as it is.
const opaque = `'[^']*'|"[^"]*"|` + "`[^`]*`" + `|\[[^\]]*\]|(?:--|#)[^\n]*\n?|(?s:/\*.*?\*/)|\$\{[^}]*\}`

var token = regexp.MustCompile(opaque + `|\w+|\s+`)

func spacedBy(gap, text string) string {
	return token.ReplaceAllStringFunc(text, func(part string) string {
		if strings.TrimSpace(part) == "" {
			return gap
		}
		return part
	})
}

func otherCase(token string) string {
	switch {
	case !unicode.IsLetter(rune(token[0])):
		return token
	case token == strings.ToUpper(token):
		return strings.ToLower(token)
	}
	return strings.ToUpper(token)
}

// mixedCase alternates the case of the first word, which is a keyword. Names and values may depend on theirs.
func mixedCase(text string) string {
	letters := []rune(text)
	for i := 0; i < len(letters) && unicode.IsLetter(letters[i]); i++ {
		letters[i] = unicode.To([]int{unicode.LowerCase, unicode.UpperCase}[i%2], letters[i])
	}
	return string(letters)
}
