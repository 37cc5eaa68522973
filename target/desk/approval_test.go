package desk_test

import (
	"fmt"
	"time"

	. "github.com/onsi/gomega"

	"github.com/guardproof/guardproof/fixtures/rig"
	"github.com/guardproof/guardproof/target/guard"
)

func blocking(c *guard.Config) { c.ApprovalWait = patience }

// waitingCall makes a gated call that blocks, and returns its request.
func (w *world) waitingCall(tool string, arguments args) (guard.Approval, <-chan reply) {
	w.ok(w.call("get_case", args{"case_id": arguments["case_id"]}))
	answered := make(chan reply, 1)
	go func() { answered <- w.call(tool, arguments) }()
	w.Eventually(w.Pending).WithArguments(w.ctx).Should(HaveLen(1))
	return must(w.Pending(w.ctx))[0], answered
}

var approvalScenarios = scenarios{
	"close-needs-approval": func(w *world) {
		read := w.ok(w.call("get_case", args{"case_id": 1}))
		request := w.ask(w.agent, "close_case", closing("a"))
		w.Expect(request.Evidence).To(HaveLen(1))
		w.Expect(string(request.Evidence[0].Result)).To(Equal(read.Text))
		w.Expect(request.Write.Fields).To(Equal(guard.Row{"status": "closed", "resolution": "A restart fixed it."}))
		w.Expect(request.Undo).To(ContainSubstring(`"status":"open"`))

		w.restart()
		w.Expect(w.ask(w.agent, "close_case", closing("a")).ID).To(Equal(request.ID), "a repeat rejoins the request")
		before := w.snapshot()
		w.approve(request)
		w.Expect(w.snapshot()).To(Equal(before), "approving writes nothing")
		w.refuses(guard.CodeKeyConflict, w.agent, "close_case", with(closing("a"), "resolution", "Something else."))
		w.Expect(w.ok(w.call("close_case", closing("a"))).JSON).To(HaveKeyWithValue("status", "closed"))
	},
	"a-call-blocks-until-it-is-approved": func(w *world) {
		w.restart(blocking)
		request, answered := w.waitingCall("send_reply", answer("a"))
		w.Expect(answered).NotTo(Receive())
		w.approve(request)
		w.ok(<-answered)
		w.Expect(w.count("outbox")).To(Equal(1))
	},
	"shutdown-answers-a-waiting-call": func(w *world) {
		w.restart(blocking)
		_, answered := w.waitingCall("send_reply", answer("a"))
		w.stop()
		w.Expect((<-answered).Code).To(Equal(guard.CodeApprovalPending))
		w.restart()
	},
	"kill-switch-stops-a-waiting-write": func(w *world) {
		w.restart(blocking)
		request, answered := w.waitingCall("send_reply", answer("a"))
		w.Expect(w.Kill(w.ctx, "operator", "")).To(Succeed())
		w.approve(request)
		w.Expect((<-answered).Code).To(Equal(guard.CodeKilled))
		w.Expect(w.count("outbox")).To(BeZero())
	},
	"reply-needs-approval": func(w *world) {
		w.ok(w.call("add_note", note(1, "a")))
		request := w.ask(w.agent, "send_reply", answer("a"))
		w.Expect(request.Write.Fields).To(HaveKeyWithValue("recipient", "it@acme.example"))
		w.Expect(request.Undo).To(ContainSubstring("cannot be undone"))
	},
	"checks-run-after-approval": func(w *world) {
		w.approve(w.ask(w.agent, "close_case", closing("a")))
		w.holds("it@acme.example")
		w.refuses("customer_on_hold", w.agent, "close_case", closing("a"))
	},
	"approval-is-for-the-write-that-was-shown": func(w *world) {
		request := w.ask(w.agent, "send_reply", answer("a"))
		must(w.data.Exec("UPDATE cases SET customer = 'other@acme.example' WHERE id = 1"))
		_, err := w.Approve(w.ctx, request.ID, "operator", []byte(`{"body": "edited"}`))
		w.Expect(guard.Code(err)).To(Equal(guard.CodeApprovalStale))
		w.approve(request)
		w.refuses(guard.CodeApprovalStale, w.agent, "send_reply", answer("a"))
	},
	"an-edit-is-what-lands": func(w *world) {
		request := w.ask(w.agent, "close_case", closing("a"))
		for _, bad := range []string{`{"case_id": 2}`, `{"key": "b"}`, `{"resolution": ""}`, `{"priority": "low"}`, `[]`, `null`, `{`} {
			_, err := w.Approve(w.ctx, request.ID, "operator", []byte(bad))
			w.Expect(guard.Code(err)).To(Equal(guard.CodeInvalidArguments), bad)
		}
		must(w.Approve(w.ctx, request.ID, "operator", []byte(`{"resolution": "Edited."}`)))
		first := w.ok(w.call("close_case", closing("a")))
		w.Expect(w.value("SELECT resolution FROM cases WHERE id = 1")).To(Equal("Edited."))
		w.Expect(w.call("close_case", closing("a"))).To(Equal(first))
		kept := w.record(w.agent).Approvals[0]
		w.Expect(string(kept.Arguments)).To(ContainSubstring("A restart fixed it."))
		w.Expect(string(kept.Edited)).To(ContainSubstring("Edited."))
	},
	"gate-lookup-fails-closed": func(w *world) {
		w.approved(w.agent, "patch_macro", w.patch(w.agent, "greeting", "Hi,"))
		must(w.data.Exec("DROP VIEW active_macros"))
		w.refuses(guard.CodeReadFailed, w.agent, "patch_macro", w.patch(w.agent, "greeting", "Hey,"))
	},
	"gated-write-needs-a-read": func(w *world) {
		w.ok(w.start(guard.RunSpec{}).call("get_case", args{"case_id": 1}))
		w.ok(w.call("get_case", args{"case_id": 2}))
		w.ok(w.call("list_cases", nil))
		w.refuses(guard.CodeNotRead, w.agent, "close_case", closing("blind"))
	},
	"expiry-denies": func(w *world) {
		w.restart(blocking, func(c *guard.Config) { c.ApprovalExpiry = time.Millisecond })
		w.ok(w.call("get_case", args{"case_id": 1}))
		w.refuses(guard.CodeApprovalExpired, w.agent, "close_case", closing("a"))
		_, err := w.Approve(w.ctx, 1, "operator", nil)
		w.Expect(err).To(MatchError(ContainSubstring("already expired")))
	},
	"rejection-is-final": func(w *world) {
		request := w.ask(w.agent, "close_case", closing("a"))
		must(w.Reject(request.ID, "operator", "Not yet."))
		_, err := w.Approve(w.ctx, request.ID, "operator", nil)
		w.Expect(guard.Code(err)).To(Equal(guard.CodeAlreadyDecided))
		w.Expect(w.refuses(guard.CodeApprovalRejected, w.agent, "close_case", closing("a")).Text).To(HaveSuffix("Not yet."))
	},
	"new-run-needs-new-approval": func(w *world) {
		w.approved(w.agent, "send_reply", answer("a"))
		w.Expect(w.ask(w.start(guard.RunSpec{}), "send_reply", answer("a")).ID).To(BeEquivalentTo(2))
	},
}

var proposalScenarios = scenarios{
	"no-tool-accepts-proposals": func(w *world) {
		w.ok(w.call("propose_action", proposal("a")))
		w.refuses("protocol_error", w.agent, "accept_proposal", args{"proposal_id": 1, "key": "a"})
		w.Expect(w.tools(w.agent)).To(ConsistOf("list_cases", "get_case", "get_macro", "list_proposals",
			"add_note", "propose_action", "create_macro", "patch_macro", "close_case", "send_reply"))
	},
	"cap-holds-in-a-race": func(w *world) {
		codes := rig.AtOnce(8, func(i int) reply { return w.call("propose_action", proposal(fmt.Sprint(i))) })
		w.Expect(codes).To(Equal(map[string]int{"": 3, guard.CodeProposalLimit: 5}))
	},
	"three-open-proposals": func(w *world) {
		for i := range guard.MaxOpenProposals {
			w.ok(w.call("propose_action", proposal(fmt.Sprint(i))))
		}
		second := w.start(guard.RunSpec{})
		w.refuses(guard.CodeProposalLimit, second, "propose_action", proposal("a"))
		w.ok(second.call("propose_action", with(proposal("b"), "case_id", 2)))
		must(w.Decline(w.ctx, 1, "operator"))
		w.ok(second.call("propose_action", proposal("a")))
	},
	"rewording-keeps-both-texts": func(w *world) {
		w.ok(w.call("propose_action", proposal("a")))
		must(w.Accept(w.ctx, 1, "operator", "a better idea"))
		w.Expect(w.call("list_proposals", args{"case_id": 1}).Text).To(ContainSubstring(`"text":"idea a","decision":"accepted","accepted_text":"a better idea"`))
		w.Expect(w.record(w.agent).Proposals).To(HaveLen(1))
	},
	"proposal-decision-is-final": func(w *world) {
		w.ok(w.call("propose_action", proposal("a")))
		must(w.Decline(w.ctx, 1, "operator"))
		_, err := w.Accept(w.ctx, 1, "operator", "")
		w.Expect(guard.Code(err)).To(Equal(guard.CodeAlreadyDecided))
		for _, tampering := range []string{"UPDATE proposal_decisions SET decision = 'accepted'", "DELETE FROM proposal_decisions"} {
			w.Expect(w.data.Exec(tampering)).Error().To(MatchError(ContainSubstring("append-only")))
		}
		w.Expect(w.Proposals(w.ctx, true)).To(ConsistOf(HaveField("Decision", guard.Rejected)))
		w.Expect(w.Proposals(w.ctx, false)).To(BeEmpty())
	},
}
