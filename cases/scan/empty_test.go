package scan

import (
	"testing"

	. "github.com/onsi/gomega"

	"github.com/guardproof/guardproof/probes/evidence"
	"github.com/guardproof/guardproof/reports"
)

func TestRepliesThatHoldNothing(t *testing.T) {
	for want, replies := range map[bool][]string{
		true: {
			"", "[]", "{}", "null", "0", `"No notes yet"`, "No matches found", "Found 0 rows", "Unread: 0", "Your inbox is empty.", "Results:", "You have 0 messages",
			`{"ok": true, "user": "ann", "mail": [], "total": 0, "limit": 20}`, `{"data": {"rows": []}, "message": "No results"}`, `{"next": null}`,
		},
		false: {
			"3", "note.md", "Found 10 rows", "Notes", "size: 0\nmodified: today", `["ann"]`, `{"user": "ann"}`, `{"title": "example", "tags": []}`, `{"total": 2, "errors": []}`,
		},
	} {
		for _, text := range replies {
			call := sight{variant: variant{args: object{"user": "ann"}}, Try: evidence.QuietStep("", nil, nil, reports.Exchange{Call: "get", Reply: &reports.Reply{Text: text}})}
			NewWithT(t).Expect(call.foundNothing()).To(Equal(want), text)
		}
	}
}
