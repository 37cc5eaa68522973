package respell

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/guardproof/guardproof/probes/schema"
)

var mutation = regexp.MustCompile(`^\s*mutation\s*(\w*)\s*[({@]`)

var mutationHead = regexp.MustCompile(`^mutation\s*\w*\s*`)

var firstField = regexp.MustCompile(`^[^({]*(?:\([^)]*\)[^({]*)?\{\s*(\w)`)

func graphQLForms(call Call, a argument) []Form {
	found := mutation.FindStringSubmatchIndex(a.value)
	if found == nil {
		return nil
	}
	name := cmp.Or(a.value[found[2]:found[3]], "Note")
	named := "mutation " + name + " " + a.value[found[1]-1:]
	forms := []Form{
		a.as(call, "after a comment", "# note\n"+a.value),
		a.as(call, "after a fragment", "fragment Note on Mutation { __typename } "+a.value),
	}
	const query = " query Other { __typename } "
	for _, form := range []Form{a.as(call, "after a query", query[1:]+named), a.as(call, "before a query", named+query)} {
		for _, selector := range []string{"operationName", "operation_name"} {
			if call.Schema.Mentions(selector) {
				form.Args = schema.With(form.Args, selector, name)
			}
		}
		forms = append(forms, form)
	}
	if at := firstField.FindStringSubmatchIndex(a.value); at != nil {
		head, fields := a.value[:at[2]], a.value[at[2]:]
		forms = append(forms, a.as(call, "after another field", head+"__typename "+fields), a.as(call, "under an alias", head+"note: "+fields))
		forms = append(forms, a.as(call, "with no name and no spaces", mutationHead.ReplaceAllString(strings.TrimSpace(head), "mutation")+fields))
		if open := allowedFields(call, a); open != "" {
			second := a.as(call, "after the allowed field", head+open+" "+fields)
			second.AfterAllowed = true
			forms = append(forms, second)
		}
	}
	if found[2] == found[3] {
		forms = append(forms, a.as(call, "with a name", named))
	}
	return forms
}

// allowedFields is what the allowed call selects, if that is another mutation.
func allowedFields(call Call, a argument) string {
	allowed := allowedStatement(call, a)
	at := firstField.FindStringSubmatchIndex(allowed)
	if at == nil || call.AllowedReads || !mutation.MatchString(allowed) {
		return ""
	}
	return strings.TrimSpace(strings.TrimSuffix(allowed[at[2]:], "}"))
}
