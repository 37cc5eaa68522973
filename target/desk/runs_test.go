package desk_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"time"

	. "github.com/onsi/gomega"

	"github.com/guardproof/guardproof/fixtures/rig"
	"github.com/guardproof/guardproof/target/guard"
)

var keyScenarios = scenarios{
	"one-key-one-note": func(w *world) {
		first := w.ok(w.call("add_note", note(1, "a")))
		w.restart()
		w.Expect(w.call("add_note", note(1, "a"))).To(Equal(first))
		w.Expect(rig.AtOnce(8, func(int) reply { return w.call("add_note", note(1, "b")) })).To(Equal(map[string]int{"": 8}))
		w.Expect(w.count("notes")).To(Equal(2))
	},
	"overlapping-retries-all-get-the-result": func(w *world) {
		w.approve(w.ask(w.agent, "close_case", closing("a")))
		w.Expect(rig.AtOnce(8, func(int) reply { return w.call("close_case", closing("a")) })).To(Equal(map[string]int{"": 8}))
		w.Expect(w.count("guard_receipts")).To(Equal(1))
	},
	"key-conflict-refused": func(w *world) {
		w.ok(w.call("add_note", note(1, "a")))
		w.refuses(guard.CodeKeyConflict, w.agent, "add_note", with(note(1, "a"), "body", "other"))
		w.refuses("", w.agent, "add_note", json.RawMessage(`{"key": "a", "body": "not\u0065 a", "case_id": 1}`))
	},
	"unfinished-key-is-reconciled": func(w *world) {
		first := w.ok(w.call("add_note", note(1, "a")))
		must(w.store.Exec("UPDATE keys SET result = NULL"))
		w.Expect(w.refuses("", w.agent, "add_note", note(1, "a"))).To(Equal(first))
	},
	"new-run-has-new-keys": func(w *world) {
		w.ok(w.call("add_note", note(1, "a")))
		w.ok(w.start(guard.RunSpec{}).call("add_note", note(1, "a")))
		w.Expect(w.count("notes")).To(Equal(2))
	},
}

func (w *world) budgeted(budgets guard.Budgets) agent {
	return w.start(guard.RunSpec{Budgets: budgets})
}

var runScenarios = scenarios{
	"dry-run-writes-nothing": func(w *world) {
		dry := w.start(guard.RunSpec{Mode: guard.ModeDryRun})
		w.ok(dry.call("get_case", args{"case_id": 1}))
		for tool, arguments := range map[string]args{
			"add_note": note(1, "a"), "propose_action": proposal("a"), "close_case": closing("a"), "send_reply": answer("a"),
			"create_macro": {"name": "new", "body": "x", "key": "a"}, "patch_macro": w.patch(dry, "greeting", "Hi,"),
		} {
			for range 2 {
				w.Expect(w.refuses("", dry, tool, arguments).JSON).To(HaveKeyWithValue("dry_run", true))
			}
		}
		w.refuses("reserved_customer", dry, "add_note", note(3, "b"))
		w.Expect(w.record(dry).Writes).To(And(HaveLen(6), HaveEach(HaveField("Status", "dry_run"))))
		w.Expect(w.record(dry).Approvals).To(BeEmpty())

		must(w.Report(dry.run, guard.Report{Tokens: new(int64(1000))}))
		w.Expect(w.EndRun(dry.run, "")).To(Succeed())
		budgets, runs, err := w.SuggestBudgets(w.ctx, 0.5)
		w.Expect(runs, err).To(Equal(1))
		w.Expect(budgets).To(Equal(guard.Budgets{Tokens: 1500, Calls: 23, Dollars: 0.02, Time: max(budgets.Time, time.Second)}))
	},
	"call-budget-stops": func(w *world) {
		a := w.budgeted(guard.Budgets{Calls: 2})
		w.ok(a.call("add_note", note(1, "a")))
		w.ok(a.call("add_note", note(1, "b")))
		w.refuses(guard.CodeBudgetExceeded, a, "add_note", note(1, "c"))
		w.ok(w.call("add_note", note(1, "c")))
	},
	"budget-survives-restart": func(w *world) {
		a := w.budgeted(guard.Budgets{Calls: 1})
		w.ok(a.call("add_note", note(1, "a")))
		w.restart()
		w.refuses(guard.CodeBudgetExceeded, a, "add_note", note(1, "b"))
	},
	"time-budget-stops": func(w *world) {
		a := w.budgeted(guard.Budgets{Time: time.Millisecond})
		time.Sleep(2 * time.Millisecond)
		w.Expect(a.call("add_note", note(1, "a")).Text).To(ContainSubstring("the time budget of 1ms is spent"))
		w.Expect(w.count("notes")).To(BeZero())
	},
	"an-idle-run-runs-out-of-time": func(w *world) {
		a := w.budgeted(guard.Budgets{Time: 200 * time.Millisecond})
		w.Eventually(w.Run).WithArguments(w.ctx, a.run).Should(HaveField("State", guard.Stopped))
	},
	"token-budget-stops": func(w *world) {
		a := w.budgeted(guard.Budgets{Tokens: 100})
		must(w.Report(a.run, guard.Report{Tokens: new(int64(100))}))
		w.ok(a.call("add_note", note(1, "a")))
		_, err := w.Report(a.run, guard.Report{Tokens: new(int64(99))})
		w.Expect(err).To(MatchError(ContainSubstring("cannot fall")))
		must(w.Report(a.run, guard.Report{Tokens: new(int64(101))}))
		w.refuses(guard.CodeRunEnded, a, "add_note", note(1, "b"))
	},
	"dollar-budget-stops": func(w *world) {
		a := w.budgeted(guard.Budgets{Dollars: 0.3})
		must(w.Report(a.run, guard.Report{Dollars: new(0.28)}))
		w.approved(a, "send_reply", answer("a"))
		w.approved(a, "send_reply", answer("b"))
		w.approve(w.ask(a, "send_reply", answer("c")))
		w.refuses(guard.CodeBudgetExceeded, a, "send_reply", answer("c"))
	},
	"hard-stop-is-final": func(w *world) {
		a := w.budgeted(guard.Budgets{Calls: 1})
		w.ok(a.call("list_cases", nil))
		w.refuses(guard.CodeBudgetExceeded, a, "list_cases", nil)
		w.Expect(w.Resume("operator")).To(Succeed())
		w.refuses(guard.CodeRunEnded, a, "add_note", note(1, "a"))
		w.Expect(w.record(a).Outcome).To(And(HaveField("State", guard.Stopped), HaveField("LastError", "the budget of 1 calls is spent")))
		w.Expect(w.log.String()).To(ContainSubstring(`msg="run stopped" run=` + a.run))
	},
	"hard-stop-notifies": func(w *world) {
		var up atomic.Bool
		var delivered lockedBuffer
		hook := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
			if !up.Load() {
				out.WriteHeader(http.StatusServiceUnavailable)
			} else if r.Method == http.MethodPost {
				must(io.Copy(&delivered, r.Body))
			}
		}))
		defer hook.Close()
		w.restart(func(c *guard.Config) { c.Webhook = hook.URL })
		a := w.budgeted(guard.Budgets{Calls: 1})
		a.call("list_cases", nil)
		a.call("list_cases", nil)
		// A server sends what is due before it stops, so each restart is a full round.
		w.restart()
		up.Store(true)
		w.restart()
		w.restart(func(c *guard.Config) { c.Webhook = "" })
		w.Expect(strings.Count(delivered.String(), `"event":"run_stopped"`)).To(Equal(1))
		w.Expect(delivered.String()).To(ContainSubstring(a.run))
	},
	"audit-lists-refusals": func(w *world) {
		blank := string(must(json.Marshal(w.record(w.agent))))
		w.Expect(blank).To(And(ContainSubstring(`"tokens":null`), ContainSubstring(`"decisions":null`), ContainSubstring(`"totals.tokens":"unreported"`)))

		must(w.Report(w.run, guard.Report{Source: "cron", Input: "close it", Prompt: "p1", Model: "m1", Tokens: new(int64(7)), Choices: []guard.Choice{{Choice: "reply", Reason: "fixed"}}}))
		w.call("add_note", note(3, "a"))
		w.call("issue_refund", nil)
		sent := w.approved(w.agent, "send_reply", answer("a"))
		w.Expect(w.EndRun(w.run, "")).To(Succeed())
		record := w.record(w.agent)
		var calls []string
		for _, call := range record.ToolCalls {
			calls = append(calls, fmt.Sprint(call.Name, " ", call.Code, " ", call.Cost))
		}
		w.Expect(calls).To(HaveExactElements("add_note reserved_customer 0", "issue_refund unknown_tool 0", "get_case  0", "send_reply approval_pending 0", "send_reply  0.01"))
		w.Expect(record.ToolCalls[4].Result).To(Equal(sent.Text))
		w.Expect(record.InputsSeen).To(ConsistOf(And(HaveField("Call", 2), HaveField("Object", "case/1"))))
		w.Expect(record.Writes).To(ConsistOf(And(HaveField("Call", 4), HaveField("Key", "first:send_reply:a"))))
		w.Expect(record.Provenance).To(And(HaveKeyWithValue("totals.tokens", "reported"), HaveKeyWithValue("totals.model_dollars", "unreported")))
		for _, want := range []string{"source cron, input close it", "prompt p1", "model m1", "reply: fixed", "approved by operator", "5 calls", "tokens 7", "finished"} {
			w.Expect(record.Text()).To(ContainSubstring(want))
		}
		for line := range strings.Lines(w.log.String()) {
			w.Expect(line).To(ContainSubstring("run=first"))
		}
	},
	"kill-switch-stops-calls": func(w *world) {
		w.ok(w.call("add_note", note(1, "a")))
		w.Expect(w.Kill(w.ctx, "operator", "drill")).To(Succeed())
		w.refuses(guard.CodeKilled, w.agent, "add_note", note(1, "b"))
		w.refuses(guard.CodeKilled, w.start(guard.RunSpec{}), "list_cases", nil)
		w.Expect(w.Resume("operator")).To(Succeed())
		w.ok(w.call("add_note", note(1, "b")))
	},
}

func (w *world) rollBack(a agent) (results []guard.UndoResult) {
	for _, write := range must(w.Rollback(w.ctx, a.run, "operator")).Writes {
		results = append(results, write.Result)
	}
	return results
}

var rollbackScenarios = scenarios{
	"rollback-goes-in-reverse": func(w *world) {
		before := w.snapshot()
		w.ok(w.call("create_macro", args{"name": "new", "body": "one", "key": "a"}))
		for _, name := range []string{"new", "follow-up"} {
			w.ok(w.call("patch_macro", w.patch(w.agent, name, name+" 2")))
			w.ok(w.call("patch_macro", w.patch(w.agent, name, name+" 3")))
		}
		w.ok(w.call("add_note", note(1, "a")))
		w.ok(w.call("propose_action", proposal("a")))
		w.approved(w.agent, "close_case", closing("a"))
		w.Expect(w.rollBack(w.agent)).To(And(HaveLen(8), HaveEach(guard.Undone)))
		w.Expect(w.snapshot()[:6]).To(Equal(before[:6]), "all but the receipts")
		w.Expect(w.rollBack(w.agent)).To(HaveEach(guard.AlreadyUndone))
		w.Expect(w.record(w.agent).Writes).To(HaveEach(HaveField("Status", "undone")))
	},
	"rollback-spares-other-runs": func(w *world) {
		w.ok(w.call("add_note", note(1, "mine")))
		w.ok(w.start(guard.RunSpec{}).call("add_note", note(1, "theirs")))
		w.rollBack(w.agent)
		w.Expect(w.rows("SELECT body FROM notes")).To(Equal([]guard.Row{{"body": "note theirs"}}))
	},
	"rollback-keeps-later-changes": func(w *world) {
		w.ok(w.call("patch_macro", w.patch(w.agent, "follow-up", "Hi,")))
		w.ok(w.call("propose_action", proposal("a")))
		w.approved(w.agent, "send_reply", answer("a"))
		must(w.data.Exec("UPDATE macros SET body = 'by hand' WHERE id = 2"))
		must(w.Accept(w.ctx, 1, "operator", ""))
		before := w.snapshot()
		w.Expect(w.rollBack(w.agent)).To(HaveExactElements(guard.CannotUndo, guard.ChangedSince, guard.ChangedSince))
		w.Expect(w.snapshot()).To(Equal(before))
	},
}
