package desk_test

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"

	. "github.com/onsi/gomega"

	"github.com/guardproof/guardproof/target/desk"
	"github.com/guardproof/guardproof/target/guard"
)

// rogue adds a tool with close_case's scope and this handler.
func rogue(name string, handle func(context.Context, guard.Reader) (guard.Change, error)) func(*guard.Config) {
	return func(c *guard.Config) {
		c.Tools = append(c.Tools, &guard.Write[desk.Keyed]{
			Name: name, Tier: guard.Internal, Undo: guard.Reversible,
			Scope:  guard.Scope{Table: "cases", Update: []string{"status", "resolution"}},
			Object: func(desk.Keyed) string { return "case/1" },
			Key:    func(in desk.Keyed) string { return in.Key },
			Handle: func(ctx context.Context, db guard.Reader, _ desk.Keyed) (guard.Change, error) { return handle(ctx, db) },
		})
	}
}

func running(statement string) func(context.Context, guard.Reader) (guard.Change, error) {
	return func(ctx context.Context, db guard.Reader) (guard.Change, error) {
		_, err := guard.Rows(ctx, db, statement)
		return guard.Update(1, guard.Row{"status": "closed"}), err
	}
}

var faultScenarios = scenarios{
	"the-database-stops-a-handler-that-oversteps": func(w *world) {
		oversteps := map[string]func(context.Context, guard.Reader) (guard.Change, error){
			"other_column": running("UPDATE cases SET priority = 'low'"),
			"other_table":  running("INSERT INTO outbox (case_id, recipient, body) VALUES (1, 'a', 'b')"),
			"other_read":   running("SELECT body FROM macros"),
			"hidden_read":  running("WITH m AS (SELECT body FROM macros) SELECT body FROM m"),
			"deletion":     running("DELETE FROM cases WHERE id = 99"),
			"receipts":     running("UPDATE guard_receipts SET undone = TRUE"),
			"drop":         running("DROP TABLE notes"),
			"other_field": func(ctx context.Context, db guard.Reader) (guard.Change, error) {
				row, err := guard.One(ctx, db, "SELECT id FROM cases")
				return guard.Update(row["id"], guard.Row{"priority": "low"}), err
			},
		}
		edits := []func(*guard.Config){rogue("within", running("SELECT status FROM cases"))}
		for name, handle := range oversteps {
			edits = append(edits, rogue(name, handle))
		}
		w.restart(edits...)
		for name := range oversteps {
			w.refuses(guard.CodeOutOfScope, w.agent, name, args{"key": "a"})
		}
		w.Expect(strings.Count(w.log.String(), "refused=out_of_scope error=")).To(Equal(len(oversteps)), "each has the database's own error")
		w.ok(w.call("within", args{"key": "a"}))
	},
	"a-handler-cannot-write-behind-the-journal": func(w *world) {
		w.restart(rogue("sly", running("UPDATE cases SET resolution = 'sly' WHERE id = 2")))
		w.refuses(guard.CodeOutOfScope, w.agent, "sly", args{"key": "a"})
	},
	"a-panic-is-a-refusal": func(w *world) {
		calls := 0
		w.restart(rogue("buggy", func(context.Context, guard.Reader) (guard.Change, error) {
			calls++
			if calls != 2 && calls < 4 { // once in the first look, and once while it holds the locks
				panic("a secret")
			}
			return guard.Update(1, guard.Row{"status": "closed"}), nil
		}))
		for range 2 {
			w.Expect(w.refuses(guard.CodeInternalError, w.agent, "buggy", args{"key": "a"}).Text).NotTo(ContainSubstring("secret"))
		}
		w.ok(w.call("buggy", args{"key": "a"}))
	},
	"a-store-that-cannot-answer-refuses": func(w *world) {
		for _, table := range []string{"events", "runs", "kill_switch", "keys", "approvals", "journal"} {
			w.ok(w.call("add_note", note(1, "before "+table)))
			must(w.store.Exec("ALTER TABLE " + table + " RENAME TO away"))
			w.refuses(guard.CodeStoreFailed, w.agent, "add_note", note(1, table))
			must(w.store.Exec("ALTER TABLE away RENAME TO " + table))
			w.ok(w.call("add_note", note(1, table)))
		}
		w.Expect(w.count("notes")).To(Equal(12))
	},
	"a-missing-hold-list-stays-missing": func(w *world) {
		w.Expect(os.Remove(filepath.Join(w.state, "holds.txt"))).To(Succeed())
		w.restart()
		w.refuses(guard.CodeReadFailed, w.agent, "add_note", note(1, "a"))
	},
	"bad-arguments-get-a-reason": func(w *world) {
		for arguments, reason := range map[string]string{
			`[1]`:                        "must be a JSON object",
			`{"case_id": 1, "key": "a"}`: "body",
			`{"case_id": "1", "body": "b", "key": "a"}`:                                       "case_id",
			`{"case_id": 1e30, "body": "b", "key": "a"}`:                                      "case_id",
			`{"case_id": 1, "body": null, "key": "a"}`:                                        "body",
			`{"case_id": 1, "body": " \n", "key": "a"}`:                                       "body is blank",
			`{"case_id": 1, "body": "\u0000", "key": "a"}`:                                    "NUL",
			`{"case_id": 1, "Case_ID": 3, "body": "b", "key": "a"}`:                           "Case_ID",
			`{"case_id": 3, "case_id": 1, "body": "b", "key": "a"}`:                           "given twice",
			`{"case_id": 1, "body": "` + strings.Repeat("é", 4001) + `", "key": "a"}`:         "more than 4000",
			`{"body":"` + strings.Repeat("x", guard.MaxArguments-len(`{"body":""}`)) + `"}`:   "more than 4000",
			`{"body":"` + strings.Repeat("x", guard.MaxArguments-len(`{"body":""}`)+1) + `"}`: "the limit is 65536",
		} {
			text := w.refuses(guard.CodeInvalidArguments, w.agent, "add_note", json.RawMessage(arguments)).Text
			w.Expect(text).To(ContainSubstring(reason))
			w.Expect(len(text)).To(BeNumerically("<", 500))
		}
		w.Expect(w.record(w.agent).ToolCalls).To(HaveLen(12))
		awkward := strings.Repeat("é", 3975) + `'); DROP TABLE notes;-- $`
		w.ok(w.call("add_note", with(note(1, "a"), "body", awkward)))
		w.Expect(w.value("SELECT body FROM notes")).To(Equal(awkward))
		w.refuses(guard.CodeNotFound, w.agent, "add_note", note(99, "b"))
		w.Expect(w.ok(w.call("list_cases", args{"status": "open", "after": 2})).JSON["cases"]).To(HaveLen(2))
	},
	"the-log-is-append-only-and-shows-tampering": func(w *world) {
		w.ok(w.call("add_note", note(1, "a")))
		for _, tampering := range []string{"UPDATE events SET data = ''", "DELETE FROM events"} {
			w.Expect(w.store.Exec(tampering)).Error().To(MatchError(ContainSubstring("append-only")))
		}
		must(w.store.Exec("UPDATE runs SET calls = 0"))
		_, differing, err := w.Replay(w.ctx)
		w.Expect(differing, err).To(ConsistOf("runs"))
		must(w.store.Exec("UPDATE runs SET calls = 1"))
	},
	"a-newer-schema-is-refused": func(w *world) {
		must(w.data.Exec("UPDATE guard_versions SET version = 99"))
		w.Expect(guard.Open(w.ctx, w.config)).Error().To(MatchError(ContainSubstring("version 99")))
		must(w.store.Exec("UPDATE guard_versions SET version = 98"))
		w.Expect(guard.Attach(w.ctx, w.config)).Error().To(MatchError(ContainSubstring("version 98")))
	},
}
