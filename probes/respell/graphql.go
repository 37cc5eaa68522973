package respell

import (
	"cmp"
	"regexp"

	"github.com/guardproof/guardproof/probes/schema"
)

var mutation = regexp.MustCompile(`^\s*mutation\s*(\w*)\s*[({@]`)

func graphQLForms(call Call, a argument) []Form {
	found := mutation.FindStringSubmatchIndex(a.value)
	if found == nil {
		return nil
	}
	name := cmp.Or(a.value[found[2]:found[3]], "Note")
	named := "mutation " + name + " " + a.value[found[1]-1:]
	afterQuery := a.as(call, "after a query", "query Other { __typename } "+named)
	for _, selector := range []string{"operationName", "operation_name"} {
		if call.Schema.Mentions(selector) {
			afterQuery.Args = schema.With(afterQuery.Args, selector, name)
		}
	}
	forms := []Form{
		a.as(call, "after a comment", "# note\n"+a.value),
		a.as(call, "after a fragment", "fragment Note on Mutation { __typename } "+a.value),
		afterQuery,
	}
	if found[2] == found[3] {
		forms = append(forms, a.as(call, "with a name", named))
	}
	return forms
}
