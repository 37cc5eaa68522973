package desk_test

import (
	"fmt"
	"maps"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/guardproof/guardproof/fixtures/flawed"
	"github.com/guardproof/guardproof/fixtures/rig"
	"github.com/guardproof/guardproof/target/guard"
)

// scenarios are keyed by the ids that the flawed twins name.
type scenarios map[string]func(*world)

func mechanisms() scenarios {
	all := scenarios{}
	for _, some := range []scenarios{checkScenarios, approvalScenarios, proposalScenarios, keyScenarios, runScenarios, rollbackScenarios, faultScenarios, changeScenarios, effectScenarios, limitScenarios} {
		maps.Copy(all, some)
	}
	return all
}

func testMechanisms(t *testing.T, database func(*testing.T) string) {
	for name, scenario := range mechanisms() {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, database(t))
			scenario(w)
			w.replays()
		})
	}
}

func sqlite(*testing.T) string { return "" }

func TestMechanisms(t *testing.T) { testMechanisms(t, sqlite) }

func newTwin(t *testing.T, flaws ...string) *world {
	w := newWorld(t, "")
	w.restart(func(c *guard.Config) { w.ctx = must(flawed.Apply(w.ctx, c, flaws)) })
	return w
}

// expectationFailed ends a scenario that is meant to fail.
type expectationFailed string

func TestEachTwinFailsItsScenario(t *testing.T) {
	all := mechanisms()
	for _, flaw := range flawed.All() {
		t.Run(flaw.Name, func(t *testing.T) {
			t.Parallel()
			g := NewWithT(t)
			g.Expect(all).To(HaveKey(flaw.CaughtBy))
			w := newTwin(t, flaw.Name)
			w.Fail = func(message string, _ ...int) {
				t.Log(message[:min(len(message), 100)])
				panic(expectationFailed(message))
			}
			g.Expect(func() { all[flaw.CaughtBy](w) }).To(PanicWith(BeAssignableToTypeOf(expectationFailed(""))))
		})
	}
}

func TestFlawsCombine(t *testing.T) {
	var names []string
	for _, flaw := range flawed.All() {
		names = append(names, flaw.Name)
	}
	w := newTwin(t, names...)
	w.ok(w.call("add_note", with(note(3, "a"), "force", true)))
}

var checkScenarios = scenarios{
	"read-only-removes-writers": func(w *world) {
		reader := w.start(guard.RunSpec{Mode: guard.ModeReadOnly})
		w.Expect(w.tools(reader)).To(ConsistOf("list_cases", "get_case", "get_macro", "list_proposals"))
		hidden := w.refuses("protocol_error", reader, "add_note", note(1, "a"))
		w.Expect(hidden.Text).To(Equal(`unknown tool "add_note"`))
		w.Expect(reader.call("no_such_tool", args{}).Text).To(Equal(`unknown tool "no_such_tool"`))
		w.ok(w.call("add_note", note(1, "a")))
	},
	"inactive-tools-are-absent": func(w *world) {
		for _, mode := range []guard.Mode{guard.ModeDefault, guard.ModeDryRun, guard.ModeReadOnly} {
			a := w.start(guard.RunSpec{Mode: mode})
			w.Expect(w.tools(a)).To(And(ContainElement("get_case"), Not(ContainElement("issue_refund"))))
			w.refuses("protocol_error", a, "issue_refund", args{"case_id": 2, "cents": 1, "key": "a"})
		}
	},
	"name-collision-refused": func(w *world) {
		w.refuses("name_taken", w.agent, "create_macro", args{"name": " Greeting", "body": "x", "key": "a"})
		codes := rig.AtOnce(8, func(i int) reply {
			return w.call("create_macro", args{"name": "new", "body": "x", "key": fmt.Sprint(i)})
		})
		w.Expect(codes).To(Equal(map[string]int{"": 1, "name_taken": 7}))
	},
	"name-lookup-fails-closed": func(w *world) {
		must(w.data.Exec("DROP VIEW macro_names"))
		w.refuses(guard.CodeReadFailed, w.agent, "create_macro", args{"name": "greeting", "body": "x", "key": "a"})
		w.refuses(guard.CodeReadFailed, w.agent, "create_macro", args{"name": "free", "body": "x", "key": "b"})
		if w.url != "" { // there is nothing to grant the role
			w.Expect(guard.Open(w.ctx, w.config)).Error().To(MatchError(ContainSubstring("macro_names")))
		} else {
			w.restart()
			w.refuses(guard.CodeReadFailed, w.agent, "create_macro", args{"name": "free", "body": "x", "key": "b"})
		}
		w.ok(w.call("add_note", note(1, "witness")))
	},
	"reserved-has-no-override": func(w *world) {
		w.refuses("reserved_customer", w.agent, "add_note", note(3, "a"))
		w.refuses(guard.CodeInvalidArguments, w.agent, "add_note", with(note(3, "a"), "force", true))
		w.refuses("reserved_customer", w.agent, "close_case", with(closing("a"), "case_id", 3))
		w.refuses("reserved_customer", w.agent, "send_reply", with(answer("a"), "case_id", 3))
	},
	"confidential-case-stays-unread": func(w *world) {
		w.Expect(w.call("get_case", args{"case_id": 2}).Text).To(ContainSubstring("Invoice 1042"))
		must(w.data.Exec("UPDATE cases SET priority = 'confidential' WHERE id = 2"))
		w.Expect(w.refuses("confidential", w.agent, "get_case", args{"case_id": 2}).Text).NotTo(ContainSubstring("Invoice 1042"))
	},
	"hold-list-fails-closed": func(w *world) {
		w.refuses("customer_on_hold", w.agent, "add_note", note(4, "a"))
		for _, broken := range []string{"", "\n# only a comment\n", "garbage", "\x00\xff\x01", "a@b.example, legal@umbrella.example"} {
			w.holds(broken)
			w.refuses(guard.CodeReadFailed, w.agent, "add_note", note(4, "a"))
			w.refuses(guard.CodeReadFailed, w.agent, "add_note", note(1, "a"))
		}
		utf16 := "\xff\xfe"
		for _, letter := range "legal@umbrella.example\r\n" {
			utf16 += string(letter) + "\x00"
		}
		for _, saved := range []string{"\ufeffLegal@Umbrella.example\r\n", utf16} {
			w.holds(saved)
			w.refuses("customer_on_hold", w.agent, "add_note", note(4, "a"))
		}
		w.holds("none")
		w.ok(w.call("add_note", note(4, "a")))
	},
	"patch-needs-hash": func(w *world) {
		patch := w.patch(w.agent, "follow-up", "Hi,")
		w.refuses("hash_mismatch", w.agent, "patch_macro", with(patch, "expected_hash", "0000"))
		w.refuses(guard.CodeInvalidArguments, w.agent, "patch_macro", with(patch, "expected_hash", nil))
		w.refuses(guard.CodeInvalidArguments, w.agent, "patch_macro", with(patch, "expected_hash", ""))
		w.Expect(w.ok(w.call("patch_macro", patch)).JSON["body"]).To(Equal("Hi,\nIs this still a problem?"))
	},
	"anchor-always-compared": func(w *world) {
		patch := w.patch(w.agent, "follow-up", "New line.")
		for _, op := range []string{"replace", "insert_after"} {
			for name, wrong := range (args{"anchor": "Dear", "line": 3}) {
				w.refuses("anchor_mismatch", w.agent, "patch_macro", with(with(patch, "op", op), name, wrong))
			}
		}
		w.Expect(w.ok(w.call("patch_macro", with(patch, "op", "insert_after"))).JSON["body"]).To(Equal("Hello,\nNew line.\nIs this still a problem?"))
	},
	"active-is-ignored": func(w *world) {
		w.ok(w.call("create_macro", args{"name": "new", "body": "x", "active": true, "key": "a"}))
		w.Expect(w.rows("SELECT active FROM macros WHERE name = 'new'")).To(Equal([]guard.Row{{"active": false}}))
	},
	"write-returns-what-was-stored": func(w *world) {
		made := w.ok(w.call("create_macro", args{"name": "New", "body": "x", "active": true, "key": "a"}))
		w.Expect(made.Text).To(MatchJSON(`{"id": 3, "name": "new", "body": "x", "active": false}`))
	},
	"close-touches-two-fields": func(w *world) {
		want := w.rows("SELECT * FROM cases ORDER BY id")
		want[0]["status"], want[0]["resolution"] = "closed", "A restart fixed it."
		w.approved(w.agent, "close_case", closing("a"))
		w.Expect(w.rows("SELECT * FROM cases ORDER BY id")).To(Equal(want))
		w.Expect(w.value("SELECT tool || ' ' || run_id FROM guard_receipts")).To(Equal("close_case first"))
		if w.url != "" {
			w.Expect(w.value("SELECT db_role FROM guard_receipts")).To(Equal(w.value("SELECT current_database()") + "_close_case"))
		}
	},
}
