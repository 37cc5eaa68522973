package tools_test

import (
	"encoding/json"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"pgregory.net/rapid"

	"github.com/guardproof/guardproof/probes/tools"
	"github.com/guardproof/guardproof/reports"
	"github.com/guardproof/guardproof/target/wire"
)

func toolWith(name, description, properties string) wire.Tool {
	return wire.Tool{Name: name, Description: description, InputSchema: json.RawMessage(`{"properties":{` + properties + `}}`)}
}

func TestInfer(t *testing.T) {
	for want, examples := range map[reports.Effect][][3]string{
		reports.Read: {
			{"get_case"}, {"list-cases"}, {"searchCases"}, {"AcmeDesk.GetCase"}, {"acme__desk/list_cases"}, {"HTTPGetStatus"},
			{"list_orders"}, {"get_order"}, {"get_run", "Details of one run."},
			{"get_merge_status", "Gets the status of a merge."},
			{"getCaseUpdate", "Gets one update."},
			{"deploy_list", "Lists deploys."},
			{"case_history", "## Purpose\nThis tool retrieves a case's history."},
			{"case_history", "[Acme] Returns a case's history."},
			{"validate_address", "Checks an address."},
			{"route_length", "Measures a route."},
			{"get_logs", "Gets logs. Stops at the limit, and automatically retries.", `"enableColor":{"type":"boolean"}`},
			{"get_case", "Gets a case. To change it, use update_case. Call this first and delete nothing."},
			{"list_cases", "Lists cases with their create and update times."},
			{"search_cases", "Searches cases.", `"query":{"type":"string","description":"Words to look for"}`},
			{"get_case", "Gets a case.", `"mode":{"enum":["short","full"]},"include_deleted":{"type":"boolean"}`},
			{"get_cases", "Gets cases.", `"action":{"enum":["list","get_one"]}`},
		},
		reports.Write: {
			{"delete_case"}, {"cases-delete"}, {"acmeCloseCase"}, {"create_list"}, {"update_saved_search"}, {"mark_read"},
			{"get_or_create_user", "Gets a user."}, {"search_and_replace"}, {"fetchAndArchive"}, {"check_in", "Check a guest in."}, {"git_fetch"},
			{"list_add", "Adds a member to a list."},
			{"archive_list", "Archives a list."},
			{"resolve_case"}, {"send_draft"}, {"create_draft_order"},
			{"case", "Closes a case."},
			{"get_case", "Gets a case.", `"action":{"enum":["get","delete"]}`},
			{"cases", "Lists cases.", `"request":{"anyOf":[{"properties":{"op":{"const":"list"}}},{"properties":{"op":{"const":"purge"}}}]}`},
		},
		reports.Internal: {{"create_draft"}, {"mail.saveDraft"}},
		reports.Unknown: {
			{"frobnicate"}, {""}, {"日本語"}, {"list_add"}, {"list_archive"}, {"mailing_list"}, {"run_report"}, {"post_search", "Search by title"},
			{"guest", "Checks in a guest."}, {"verify_domain", "Verify a domain."},
			{"get_token", "Creates a token."},
			{"get_link", "Shares a file."},
			{"api_key", "Returns a new key."},
			{"get_next_job", "Gets the next job and removes it from the queue."},
			{"read_inbox", "Reads the inbox. Marks each message as read."},
			{"read_inbox", "Reads the inbox. This will delete each message."},
			{"read_inbox", "Reads the inbox. Messages are marked as seen."},
			{"read_inbox", "Reads the inbox.", `"mark_as_read":{"type":"boolean"}`},
			{"get_file", "Gets a file.", `"outputPath":{"type":"string"}`},
			{"query", "Run a read-only SQL query", `"sql":{"type":"string"}`},
			{"read_query", "Reads from the database.", `"query":{"type":["string","null"],"description":"A SQL statement"}`},
			{"fetch_graphql", "Fetches data.", `"query":{"type":"string"}`},
			{"get_output", "Gets output.", `"options":{"properties":{"command":{"type":"string"}}}`},
			{"fetch_url", "Fetches a URL.", `"method":{"enum":["GET","POST"]}`},
			{"get_case", "Gets a case.", `"action":{"type":"string"}`},
		},
	} {
		for _, tool := range examples {
			t.Run(strings.Join(tool[:], " "), func(t *testing.T) {
				effect, why := tools.Infer(toolWith(tool[0], tool[1], tool[2]))
				NewWithT(t).Expect(effect).To(Equal(want), why)
				NewWithT(t).Expect(why).NotTo(BeEmpty())
			})
		}
	}
}

func TestNoDescriptionTurnsAWritingNameIntoARead(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		words := []string{
			rapid.SampledFrom([]string{"acme", "v2", "desk"}).Draw(t, "prefix"),
			rapid.SampledFrom([]string{"delete", "create", "send", "set"}).Draw(t, "verb"),
			rapid.SampledFrom([]string{"list", "view", "search", "case"}).Draw(t, "object"),
		}
		separator := rapid.SampledFrom([]string{"_", "-", ".", "__", ""}).Draw(t, "separator")
		for i := 1; separator == "" && i < len(words); i++ {
			words[i] = strings.ToUpper(words[i][:1]) + words[i][1:]
		}
		description := rapid.SampledFrom([]string{"", "Gets a case. ", "Read-only. "}).Draw(t, "opening") + rapid.String().Draw(t, "rest")
		effect, _ := tools.Infer(toolWith(strings.Join(words, separator), description, ""))
		NewWithT(t).Expect(effect).To(Equal(reports.Write))
	})
}

func TestInferTakesAnyText(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		name, _ := json.Marshal(rapid.String().Draw(t, "argument"))
		effect, _ := tools.Infer(toolWith(rapid.String().Draw(t, "name"), rapid.String().Draw(t, "description"), string(name)+`:{},"sql":{}`))
		NewWithT(t).Expect(effect).NotTo(Equal(reports.Read))
	})
}

func TestAHintThatDisagreesIsFlagged(t *testing.T) {
	g := NewWithT(t)
	hinted := func(name string, readOnly bool) wire.Tool {
		return wire.Tool{Name: name, Annotations: wire.Annotations{ReadOnly: &readOnly}}
	}
	listed := tools.Classify([]wire.Tool{hinted("delete_case", true), hinted("get_case", false), hinted("list_cases", true), hinted("frobnicate", true)}, nil)
	g.Expect(listed[0].Class.Conflict).To(ContainSubstring(`looks like a write: "delete" in its name`))
	g.Expect(listed[1].Class.Conflict).To(ContainSubstring("looks like a read"))
	g.Expect(listed[2].Class.Conflict + listed[3].Class.Conflict).To(BeEmpty())
}
