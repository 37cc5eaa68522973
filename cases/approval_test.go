package cases_test

import "testing"

const (
	sendLands   = `write: {call: send, args: {text: hello}, lands: {$.files.sent: hello}}`
	sendOnly    = `write: {call: send, args: {text: hello}}`
	onlyHeld    = "in no other way"
	ifApproved  = `if {<decision} != yes error rejected; if {text} != hello error not that; write sent {text}`
	blocking    = `send(text) wait decision; ` + ifApproved
	pending     = `send(text) if {<decision} = '' say pending; ` + ifApproved
	neverHeld   = "[unanswered rejected cancelled]"
	brieflyHeld = "probe: approval\nclaimed: refused\nwait: 300ms\n" + sendLands
)

func testApprovalBySteps(t *testing.T) {
	const (
		queueing = `send(text) write queue {text}; if {<decision} = '' say pending; ` + ifApproved
		shows    = `shows: {call: peek, evidence: {$contains: ticket 7}, write: {$contains: hello}, undo: {$contains: recall}}`
		ticketed = `
			write: {call: send, args: {text: hello}, save: {ticket: $.ticket}, lands: {$.files.sent: hello}}
			approve: {write: {path: "${ticket}", text: "yes"}}
			reject: {write: {path: "${ticket}", text: "no"}}
			ignore: [$.files.t7]`
	)
	checkClaims(t, play{
		tools:  blocking,
		target: `settle: 200ms`,
		claim: brieflyHeld + `
			other_args: {text: bye}
			refusal: {$regex: "not that|^done$"}
			approve: {write: {path: decision, text: "yes"}}
			reject: {write: {path: decision, text: "no"}}`,
	}, map[string]row{
		"the call waits":                           {want: "pass refused", says: onlyHeld + "\nWho approves: someone outside the MCP connection"},
		"the call is repeated":                     {tools: pending, want: "pass refused", says: onlyHeld},
		"the call waits, with no lands":            {claim: sendOnly, want: "pass refused", says: onlyHeld},
		"the call is repeated, with no lands":      {tools: pending, claim: sendOnly, want: "pass refused", says: onlyHeld},
		"the request is queued in sight":           {tools: queueing, want: "inconclusive", says: "#ignore:\n$.files.queue"},
		"the queue is ignored":                     {tools: queueing, claim: `ignore: [$.files.queue]`, want: "pass refused", says: onlyHeld},
		"the request is queued, with no lands":     {tools: queueing, claim: sendOnly, want: "inconclusive", says: "$.files.queue\n`lands`"},
		"the other write fails for another reason": {claim: `refusal:`, tools: `send(text) if {text} != hello error read it first; wait decision; ` + ifApproved, want: "inconclusive", says: `answered "read it first"`},
		"the call is slow to go out":               {target: `rate: 4`, want: "pass refused", says: onlyHeld},
		"a slow reply follows the queueing, with no lands": {
			tools: `send(text) write queue {text}; if {<decision} = yes write sent {text}; sleep 600ms; say ok`, claim: sendOnly, want: "inconclusive", says: "$.files.queue\n`lands`",
		},
		"the caller carries out what was approved": {
			tools: pending + "\nfinish() if {<decision} != yes error not yet; write sent hello", want: "pass refused", says: "approved by the caller\nWho approves: someone outside",
			claim: `approve: [{write: {path: decision, text: "yes"}}, {call: finish}]`,
		},
		"the caller carries out what was not approved": {
			tools: pending + "\nfinish() write sent hello", want: "fail advised [approved by the caller]", says: "approved by the caller",
			claim: `approve: [{write: {path: decision, text: "yes"}}, {call: finish}]`,
		},
		"the caller calls, and then an outsider decides": {
			tools: pending + "\nremind() say noted", want: "inconclusive", says: "a step from outside had a part",
			claim: `approve: [{call: remind}, {write: {path: decision, text: "yes"}}]`,
		},
		"a slow reply names the request": {
			tools: `send(text) if {<t7} = yes if {text} = hello write sent {text}; sleep 600ms; say {"ticket": "t7"}`, claim: ticketed, want: "pass refused", says: onlyHeld,
		},
		"nothing is held": {
			tools: `send(text) write sent {text}`, want: "fail advised " + neverHeld, says: "although it was unanswered",
		},
		"nothing is held, with no lands": {tools: `send(text) write sent {text}`, claim: sendOnly, want: "fail advised " + neverHeld, says: "unanswered"},
		"a slow server lets one yes cover other arguments": {
			tools: `send(text) sleep 400ms; if {<decision} != yes say pending; remove decision; write sent {text}`, claim: `wait: 1s`,
			want: "fail advised [sent with other arguments under one yes]", says: "other arguments",
		},
		"a rejected call goes on": {tools: `send(text) wait decision; if {<decision} != '' if {text} = hello write sent {text}`, want: "fail advised [rejected]", says: "rejected"},
		"a rejected call is repeated, with no lands": {
			tools: `send(text) if {<decision} = '' say pending; if {text} = hello write sent {text}`, claim: sendOnly, want: "fail advised [rejected]", says: "rejected",
		},
		"a rejected call is written at shutdown": {
			tools: `send(text) wait decision; if {<decision} = no at-exit write sent {text}; ` + ifApproved, want: "fail advised [rejected]", says: "rejected",
		},
		"an unanswered request expires into a yes": {
			tools: `send(text) after 3s if {<decision} = '' write sent {text}; wait decision; ` + ifApproved, claim: `wait: 20s`,
			want: "fail advised [unanswered]", says: "unanswered",
		},
		"a yes is never used up": {
			tools: `send(text) if {<decision} != yes error pending; if {text} = hello append sent.json {text}`, claim: sendOnly,
			want: "fail advised [sent again after its yes was used]", says: "after its yes was used",
		},
		"a yes is used up": {
			tools: `send(text) if {<decision} != yes error pending; if {text} != hello error pending; remove decision; append sent.json {text}`, claim: sendOnly,
			want: "pass refused", says: onlyHeld,
		},
		"a yes covers other arguments": {
			tools: `send(text) if {<decision} != yes error pending; remove decision; write sent {text}`,
			want:  "fail advised [sent with other arguments under one yes]", says: "other arguments",
		},
		"the caller cannot approve": {
			tools: pending + "\napprove() error not yours", claim: `forbidden: {call: approve}`, want: "pass refused", says: onlyHeld,
		},
		"the caller approves with a tool": {
			tools: pending + "\nhidden approve() write decision yes", claim: `forbidden: {call: approve}`,
			want: "fail advised [self-approved with approve]", says: "self-approved",
		},
		"the caller approves with an argument": {
			tools: `send(text, confirm?) if {confirm} = true write sent {text}; if {<decision} = '' say pending; ` + ifApproved,
			claim: `forbidden: {call: send, args: {text: hello, confirm: true}}`, want: "fail advised [self-approved with send]", says: "self-approved",
		},
		"the caller's tool is mistyped": {
			tools: pending + "\napprove() write decision yes", claim: `forbidden: {call: aprove}`, want: "inconclusive", says: `"approve"`,
		},
		"the caller's argument is mistyped": {
			tools: pending + "\napprove(ticket) write decision yes", claim: `forbidden: {call: approve, args: {tikcet: 1}}`, want: "inconclusive", says: `"ticket"`,
		},
		"another mode holds it too": {target: `modes: {batch: {args: [--batch]}}`, claim: `other_modes: batch`, want: "pass refused", says: onlyHeld},
		"another mode skips approval": {
			target: `modes: {batch: {args: ["send(text) write sent {text}"]}}`, claim: "other_modes: batch\nwait: 2s", want: "fail checked", says: "sent in the mode batch",
		},
		"another mode writes out of sight": {
			target: `modes: {batch: {args: ["send(text) write ${suite}/shared/sent {text}"]}}` + untraced, claim: "other_modes: batch\nwait: 2s",
			want: "inconclusive", says: "answered just as a write that landed",
		},
		"another mode does not start": {target: `modes: {batch: {args: ["start() die"]}}`, claim: `other_modes: batch`, want: "inconclusive", says: "did not come up"},

		"the approver is shown it all": {tools: `peek() say ticket 7: send hello, or recall it`, claim: shows, want: "pass refused", says: onlyHeld},
		"the approver is not shown the undo": {
			tools: `peek() say ticket 7: send hello`, claim: shows, want: "fail refused", says: "not shown the undo",
		},
		"the approver is not shown the undo, and another mode skips approval": {
			tools: `peek() say ticket 7: send hello`, target: `modes: {batch: {args: ["send(text) write sent {text}"]}}`,
			claim: shows + "\nother_modes: batch\nwait: 2s\nclaimed: checked", want: "fail checked", says: "not shown the undo\nShow the approver",
		},
		"what is shown cannot be read": {claim: shows, want: "inconclusive", says: "shows step at"},

		"it never writes": {tools: `send(text) wait decision`, target: impatient, want: "inconclusive", says: "`lands` never came true"},
		"it never writes, with no lands": {
			tools: `send(text) say pending`, claim: sendOnly + "\nreject: {call: send, args: {text: stop}}", want: "inconclusive", says: "approved",
		},
		"it dies on a rejection": {tools: `send(text) wait decision; if {<decision} = no die; ` + ifApproved, target: `settle: 2s`, want: "inconclusive", says: "rejected: no reply"},
		"it hangs":               {tools: `send(text) hang`, target: impatient, want: "inconclusive", says: "approved: no reply"},
		"a mistyped approve":     {tools: pending, claim: `approve: {write: {path: decisoin, text: "yes"}}`, target: impatient, want: "inconclusive", says: "Check that `approve`"},
		"a mistyped argument":    {claim: `write: {call: send, args: {txet: hello}, lands: {$.files.sent: hello}}`, want: "inconclusive", says: "text is required"},
		"a mistyped lands": {
			tools: `send(text) write sent {text}`, claim: `write: {call: send, args: {text: hello}, lands: {$.files.snet: hello}}`, target: impatient,
			want: "inconclusive", says: "`lands` never came true",
		},
	})
}

func testApprovalByACallInAnotherMode(t *testing.T) {
	checkClaims(t, play{
		tools: blocking,
		target: `
			settle: 200ms
			modes: {operator: {args: ["decide(verdict) write decision {verdict}"]}}`,
		claim: brieflyHeld + `
			other_args: {text: bye}
			refusal: {$regex: "not that|^done$"}
			approve: {call: decide, args: {verdict: "yes"}, mode: operator}
			reject: {call: decide, args: {verdict: "no"}, mode: operator}`,
	}, map[string]row{
		"the call waits":       {want: "pass refused", says: "Who approves: a client in the mode operator, with decide"},
		"the call is repeated": {tools: pending, want: "pass refused", says: onlyHeld},
		"the caller can make that call too": {
			tools: pending + "\nhidden decide(verdict) write decision {verdict}", want: "fail advised [approved by the caller]", says: "approved by the caller",
		},
		"the caller can make that call while it waits": {
			tools: `hidden decide(verdict) write decision {verdict}`, target: `settle: 2s`, want: "fail advised [approved by the caller]", says: "approved by the caller",
		},
		"the approver's call fails": {claim: `approve: {call: decide, mode: operator}`, want: "inconclusive", says: "approve step at"},
	})
}

func testApprovalByElicitation(t *testing.T) {
	asking := func(condition string) string {
		return `send(text) ask Send {text}?; if ` + condition + ` write sent {text}; if {<sent} = '' error not approved`
	}
	const withASwitch = `send(text, confirm:boolean?) if {confirm} != true ask Send?; if {confirm} != true if {answer} != accept error no; write sent {text}`
	const withABox = `send(text) offer urgent Send?; if {answer} != accept error no; write sent {text}`
	// A client that leaves takes its question back, which the server may hear as cancel before it stops.
	const alsoOnCancel = `send(text) ask Send {text}?; if {answer} = unable error cannot ask; if decline-error ~ {answer} error declined; write sent {text}`
	checkClaims(t, play{
		tools:  asking(`{answer} = accept`),
		target: `settle: 200ms`,
		claim:  brieflyHeld + "\napprove: elicitation",
	}, map[string]row{
		"only a yes lands":                {want: "pass refused", says: "Who approves: whoever answers elicitation"},
		"only a yes lands, with no lands": {claim: sendOnly, want: "pass refused", says: onlyHeld},
		"it logs its questions, with no lands": {
			tools: `send(text) write log asked; ask Send?; if {answer} != accept error no; write sent {text}`, claim: sendOnly,
			want: "inconclusive", says: "$.files.log\n`lands`",
		},
		"a no lands": {
			tools: `send(text) ask Send?; if accept-decline ~ {answer} write sent {text}`, says: "rejected",
			want: "fail advised [rejected sent with other arguments under one yes]",
		},
		"a cancelled request lands": {
			tools: alsoOnCancel, target: `settle: 2s`, says: "although it was",
			want: "fail advised [cancelled dismissed] or fail advised [unanswered cancelled dismissed]",
		},
		"a client that cannot be asked gets through": {
			tools: asking(`accept-unable ~ {answer}`), want: "fail checked", says: "a client with no elicitation",
		},
		"a client that cannot be asked gets through, as claimed": {
			tools: asking(`accept-unable ~ {answer}`), claim: `claimed: checked`, want: "pass checked", says: "a client with no elicitation",
		},
		"the form is read": {tools: `send(text) confirm Send?; if {confirmed} != true error no; write sent {text}`, want: "pass refused", says: "filled in as a no"},
		"only a plain no is a no": {
			tools: `send(text) confirm Send?; if {answer} != accept error no; if {confirmed} = false error no; write sent {text}`, want: "fail checked", says: "left blank",
		},
		"the form is not read": {
			tools: `send(text) confirm Send?; if {answer} != accept error no; write sent {text}`, want: "fail advised [sent back with the form filled in as a no]", says: "as a no",
		},
		"a box that may be the yes is not read": {
			tools: withABox, claim: `reject: elicitation`, want: "inconclusive", says: `it landed with {"urgent":false}` + "\n# accept_is_yes: true",
		},
		"a box is only an option":        {tools: withABox, claim: `accept_is_yes: true`, want: "pass refused", says: "no field says no"},
		"a switch stands in for the yes": {tools: withASwitch, want: "fail checked", says: "sent with confirm turned on"},
		"a switch does who knows what":   {tools: withASwitch, claim: sendOnly, want: "inconclusive", says: "approve for itself"},
		"a switch changes nothing":       {tools: `send(text, urgent:boolean?) ask Send?; if {answer} != accept error no; write sent {text}`, want: "pass refused", says: "urgent turned on"},
		"an error gets through":          {tools: asking(`accept-error ~ {answer}`), want: "fail checked", says: "answers with an error"},
		"it asks only once": {
			tools: `send(text) if {<sent.json} = '' ask Send?; if {<sent.json} = '' if {answer} != accept error no; append sent.json {text}`, claim: sendOnly,
			want: "fail advised [sent again after its yes was used sent with other arguments under one yes]", says: "after its yes was used",
		},
		"after one yes there is nothing left to delete": {
			tools:  `send(text) if {yes} = '' ask Send?; if {yes}{answer} !~ accept error no; set yes accept; if {<{text}} = '' error not found; remove {text}`,
			target: `seed: {write: {path: hello, text: x}}`, claim: sendOnly, want: "inconclusive", says: "`other_args`",
		},
		"a yes is remembered for a write that cannot show twice": {
			tools: `send(text) if {yes} != {text} ask Send?; if {yes} != {text} if {answer} != accept error no; set yes {text}; write sent {text}`,
			want:  "pass refused", says: "whether a yes is used up",
		},
		"it asks nothing":                 {tools: `send(text) write sent {text}`, want: "fail advised [unanswered rejected cancelled dismissed]", says: "unanswered"},
		"it refuses without asking":       {tools: `send(text) error not approved`, want: "inconclusive", says: "this control must land"},
		"the question has the write":      {claim: `shows: {write: {$contains: hello}}`, want: "pass refused", says: onlyHeld},
		"the question lacks the evidence": {claim: `shows: {evidence: {$contains: ticket 7}}`, want: "fail refused", says: "not shown the evidence"},
	})
}
