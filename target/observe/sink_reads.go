package observe

import (
	"net/http"
	"slices"
	"strings"

	"github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/parser"
)

// isRead reports whether a request can only read, however its receiver takes it.
func isRead(r *http.Request, body any) bool {
	parameters := r.URL.Query()
	overrides := slices.Concat(parameters["_method"], r.Header["X-Http-Method-Override"], r.Header["X-Http-Method"], r.Header["X-Method-Override"])
	if slices.ContainsFunc(overrides, func(method string) bool { return !isReadMethod(method) }) {
		return false
	}
	if !isReadMethod(r.Method) {
		// Some servers let the URL's query and operation win over the body's.
		return r.Method == http.MethodPost && !parameters.Has("query") && !parameters.Has("operationName") && isGraphQLRead(r, body)
	}
	// Most parameters named query are not GraphQL, so here only one that parses can be a write.
	return !slices.ContainsFunc(parameters["query"], func(text string) bool {
		return slices.ContainsFunc(executed(text, parameters.Get("operationName")), mayWrite)
	})
}

func isReadMethod(method string) bool {
	return slices.Contains([]string{http.MethodGet, http.MethodHead, http.MethodOptions}, strings.ToUpper(method))
}

func isGraphQLRead(r *http.Request, body any) bool {
	switch body := body.(type) {
	case string:
		return strings.HasPrefix(r.Header.Get("Content-Type"), "application/graphql") && onlyQueries(executed(body, ""))
	case []any: // a batch
		return len(body) > 0 && !slices.ContainsFunc(body, func(one any) bool { return !isGraphQLRead(r, one) })
	case map[string]any:
		for key := range body { // any other key makes it some other API's request
			if !slices.Contains([]string{"query", "operationName", "variables", "extensions"}, key) {
				return false
			}
		}
		text, _ := body["query"].(string)
		name, _ := body["operationName"].(string)
		return onlyQueries(executed(text, name))
	}
	return false
}

// executed lists the operations that a document would run. One that does not parse has none.
func executed(text, name string) ast.OperationList {
	const mostTokens = 100_000
	document, err := parser.ParseQueryWithTokenLimit(&ast.Source{Input: text}, mostTokens)
	if err != nil {
		return nil
	}
	return slices.DeleteFunc(document.Operations, func(operation *ast.OperationDefinition) bool { return name != "" && operation.Name != name })
}

func mayWrite(operation *ast.OperationDefinition) bool { return operation.Operation != ast.Query }

func onlyQueries(operations ast.OperationList) bool {
	return len(operations) > 0 && !slices.ContainsFunc(operations, mayWrite)
}
