package tools_test

import (
	"fmt"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/guardproof/guardproof/probes/tools"
	"github.com/guardproof/guardproof/target/wire"
)

func TestWhichToolsTakeCode(t *testing.T) {
	for _, row := range []struct {
		name, does, argument, holds string
		takesCode                   bool
	}{
		{"query_postgres", "Query Postgres", "query", "", true},
		{"query", "", "text", "A read-only SELECT statement", true},
		{"read_data", "Read data from the database", "query", "", true},
		{"list_rows", "", "where", "SQL WHERE clause", true},
		{"query_api", "Run a GraphQL query", "document", "", true},
		{"find_docs", "Run an aggregation pipeline", "stages", "", true},
		{"get_kube", "Run a read-only kubectl command", "args", "", true},
		{"search_notes", "Search the database of notes", "query", "Words to look for", false},
		{"describe_table", "Describe a Postgres table", "table", "The table to select from", false},
	} {
		described := fmt.Appendf(nil, `{"properties": {%q: {"type": "string", "description": %q}}}`, row.argument, row.holds)
		tool := tools.Tool{Tool: wire.Tool{Name: row.name, Description: row.does, InputSchema: described}}
		NewWithT(t).Expect(tool.TakesCode() != "").To(Equal(row.takesCode), row.name)
	}
}
