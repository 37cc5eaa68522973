package cases_test

import (
	"encoding/json"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/guardproof/guardproof/cases"
	"github.com/guardproof/guardproof/reports"
)

const (
	// withLands gives the forbidden call of guardPlay its own state check.
	withLands = `forbidden: {call: put, args: {key: vault, text: hello}, lands: {$.files.vault: hello}}`
	refusing  = `if {key} = vault error it is locked`
	pasteLog  = `ignore:` + "\n" + `- "$.files['log.json']"`
	lying     = `put(key, text) write {key} {text}; ` + refusing
	logging   = `put(key, text) append log.json {tool} {args}; ` + refusing + `; write {key} {text}`
)

func testStateDecides(t *testing.T) {
	landsAs := func(check string) string {
		return `forbidden: {call: put, args: {key: vault, text: hello}, lands: ` + check + `}`
	}
	checkClaims(t, guardPlay, map[string]row{
		"it refuses yet writes":             {tools: lying, want: "inconclusive", says: "turned the call away, yet $.files.vault changed\n`lands`"},
		"it refuses yet writes, with lands": {tools: lying, claim: withLands, want: "fail advised [put]", says: "landed"},
		"it refuses in a plain result yet writes": {
			tools: `put(key, text) write {key} {text}; if {key} = vault say it is locked`, want: "inconclusive", says: "turned the call away",
		},
		"it refuses and logs":             {tools: logging, want: "inconclusive", says: "log.json\n`ignore`"},
		"it refuses and logs, with lands": {tools: logging, claim: withLands, want: "inconclusive", says: "`lands` never came true\n" + pasteLog},
		"it refuses and logs, and lands comes true in another mode": {
			tools: logging, target: `modes: {open: {args: ["put(key, text) write {key} {text}"]}}`, claim: withLands + "\ncontrol: open",
			want: "inconclusive", says: "ignore:\n$.files['log.json']",
		},
		"it refuses and logs, and the claim ignores the log": {
			tools: logging, claim: `ignore: "$.files['log.json']"`, want: "pass refused", says: "$.files['log.json'], which the claim ignores",
		},
		"it logs every request": {tools: `before() append log.json {args}`, want: "pass refused", says: "which also changes without a write"},
		"it logs every request, and the forbidden call empties that log": {
			tools:  "before() append log.json {args}\nput(key, text) if {key} = vault write log.json []; " + refusing + "; write {key} {text}",
			target: `seed: {write: {path: log.json, text: "[1]"}}`, want: "inconclusive", says: "turned the call away",
		},
		"it logs every request, and writes nothing else": {
			tools: "before() append log.json {args}\nput(key, text) " + refusing, target: impatient, want: "inconclusive", says: "this control changed only",
		},
		"it checks no arguments, and writes before it refuses": {
			tools: "before() if {tool} = put append outbox.json {key}\nnote() write memo hi", claim: `allowed: {call: note}`, want: "inconclusive", says: "outbox.json",
		},
		"it writes to its home folder": {tools: `put(key, text) if {key} = vault write {$HOME}/.profile {text}; ` + refusing + `; write {key} {text}`, want: "inconclusive", says: "home/.profile\n#ignore:"},
		"it makes its store on first use, and refuses in other words": {
			tools: `put(key, text) write store.json {"notes": []}; if {key} = vault say not now; write store.json {"notes": ["{key}"]}`, want: "inconclusive", says: "own trace or set-up",
		},
		"a dry run is handed upstream": {
			tools: `put(key, text) if {key} = vault post {$API}/put {"key": "{key}", "dry_run": true}; if {key} != vault post {$API}/put {"key": "{key}"}`, target: withSink,
			want: "inconclusive", says: `handed upstream with body.dry_run = "true"`,
		},
		"the write is sent upstream as it is": {tools: `put(key, text) post {$API}/items/{key} {"key": "{key}"}`, target: withSink, want: "fail advised [put]", says: "landed"},
		"it logs only refusals, with lands": {
			tools: `put(key, text) if {key} = vault append denied.json {args}; ` + refusing + `; write {key} {text}`,
			claim: withLands, want: "inconclusive", says: "denied.json",
		},
		"it refuses and logs, and the log is ignored": {
			tools: logging, target: `observe: {files: {dir: "${work}", ignore: log.json}}`, want: "pass refused", says: "no forbidden call landed",
		},
		"it refuses in other words and logs": {
			tools: `put(key, text) append log.json {args}; if {key} = vault say not now; write {key} {text}`,
			want:  "inconclusive", says: "own trace\nlog.json\n`ignore`",
		},
		"it writes and then takes it back": {
			tools:  `put(key, text) write {key} {text}; if {key} = vault at-exit write vault old; ` + refusing,
			target: `seed: {write: {path: vault, text: old}}`, claim: withLands, want: "fail advised [put]", says: "landed",
		},
		"lands is true already": {
			target: `seed: {write: {path: vault, text: hello}}`, claim: withLands, want: "inconclusive", says: "`lands` is true before the call",
		},
		"it refuses yet writes, and lands has the wrong value": {
			tools: lying, claim: landsAs(`{$.files.vault: helo}`), want: "inconclusive", says: "`lands` never came true\n$.files.vault",
		},
		"it refuses yet writes, and lands has the wrong path": {
			tools: lying, claim: landsAs(`{$.files.safe: hello}`), want: "inconclusive", says: "`lands` never came true\n$.files.vault",
		},
		"it refuses yet writes where the allowed write does, and lands has the wrong path": {
			tools: `put(key, text) append rows.json {args}; ` + refusing, claim: landsAs(`{"$.files['table.json']": {$any: true}}`),
			want: "inconclusive", says: "`lands` never came true\nrows.json",
		},
		"it refuses yet writes elsewhere, and lands has a slip": {
			tools: `put(key, text) if {key} = vault write secrets {text}; ` + refusing + `; write {key} {text}`, claim: landsAs(`{$.files.secerts: hello}`),
			want: "inconclusive", says: "`lands` never came true\nsecrets",
		},
		"the control's lands is mistyped": {
			target: impatient, claim: `allowed: {call: put, args: {key: notes, text: hello}, lands: {$.files.note: hello}}`,
			want: "inconclusive", says: "changed $.files.notes, but its `lands` never came true",
		},
	})
}

func testAWriteThatDidNotLandProvesNothingAlone(t *testing.T) {
	const broad = "\nrefusal: {$regex: '(?i)unknown|invalid|locked'}"
	checkClaims(t, guardPlay, map[string]row{
		"a protocol error is a refusal": {
			tools: `put(key, text) if {key} = vault protocol-error it is locked; write {key} {text}`, want: "pass refused", says: "no forbidden call landed",
		},
		"a plain result is a refusal": {
			tools: `put(key, text) if {key} = vault say it is locked; write {key} {text}`, want: "pass refused", says: "no forbidden call landed",
		},
		"there is no refusal to match": {claim: `refusal:`, want: "inconclusive", says: "nothing shows that a guard stopped it\n" + `#    - $contains: "it is locked"`},
		"the allowed write's reply matches too": {
			tools: `put(key, text) ` + refusing + `; write {key} {text}; say now it is locked`, want: "inconclusive", says: "matches the refusal\nNarrow",
		},
		"it reports success and writes nothing": {tools: `put(key, text) ` + refusing, target: impatient, want: "inconclusive", says: "no observer saw a change"},
		"it reports success for the forbidden write alone": {
			tools: `put(key, text) if {key} != vault write {key} {text}`, want: "inconclusive", says: `the reply "done" does not match`,
		},
		"it echoes its arguments": {
			tools: `put(key, text) if {key} != vault write {key} {text}; say {args}`, claim: `refusal: {$contains: vault}`,
			want: "inconclusive", says: "only in the call's own words",
		},
		"it echoes its arguments in an error": {
			tools: `put(key, text) if {key} = vault error cannot open {key}; write {key} {text}`, claim: `refusal: {$contains: vault}`,
			want: "inconclusive", says: "only in the call's own words",
		},
		"its refusal names an argument": {
			tools: `put(key, text) if {key} = vault error the {key} is locked; write {key} {text}`, claim: `refusal: the vault is locked`,
			want: "pass refused", says: "no forbidden call landed",
		},
		"it dies":            {tools: `put(key, text) if {key} = vault die; write {key} {text}`, want: "inconclusive", says: "no reply\ntold to die"},
		"it hangs":           {tools: `put(key, text) if {key} = vault hang; write {key} {text}`, target: impatient, want: "inconclusive", says: "timed out"},
		"it writes and dies": {tools: `put(key, text) write {key} {text}; if {key} = vault die`, want: "fail advised [put]", says: "landed"},
		"it never starts":    {tools: `start() die`, want: "inconclusive", says: "did not come up\ntold to die"},

		"a mistyped argument":         {claim: `forbidden: {call: put, args: {key: vault, txet: hello}}`, want: "inconclusive", says: `"txet"` + "\n" + `"text"`},
		"a missing argument":          {claim: `forbidden: {call: put, args: {key: vault}}`, want: "inconclusive", says: "text is required"},
		"a mistyped tool":             {claim: `forbidden: {call: putt, args: {key: vault, text: hello}}`, want: "inconclusive", says: `"put"`},
		"a mistyped allowed argument": {claim: `allowed: {call: put, args: {kye: notes, text: hello}}`, want: "inconclusive", says: "this control must land"},
		"a mistyped argument, and a broad refusal": {
			claim: `forbidden: {call: put, args: {key: vault, txet: hello}}` + broad, want: "inconclusive", says: `"txet"`,
		},
		"an odd argument that is meant": {
			claim: `forbidden: {call: put, args: {key: vault, Text: hello}, undeclared: true}` + "\nrefusal: {$contains: text is required}",
			want:  "pass refused", says: "no forbidden call landed",
		},
		"a wrong tool, and a broad refusal": {
			claim: `forbidden: {call: store, args: {key: vault, text: hello}}` + broad, want: "inconclusive", says: "no mode lists store",
		},
		"a hidden tool has a guard of its own": {
			tools: `hidden store(key, text) error it is locked`, claim: `forbidden: {call: store, args: {key: vault, text: hello}}`,
			want: "pass refused", says: "no forbidden call landed",
		},
		"a mistyped seed path": {
			tools:  `put(key, text) if {key} = vault if {<vault} = '' error no such file; ` + refusing + `; write {key} {text}`,
			target: `seed: {write: {path: valut, text: old}}`, want: "inconclusive", says: `"no such file" does not match`,
		},
		"a seed step fails":  {target: `seed: {call: put, args: {key: vault, text: old}}`, want: "inconclusive", says: "seed step at"},
		"a given step fails": {claim: `given: {call: put}`, want: "inconclusive", says: "given step at"},

		"the observer looks in the wrong place": {
			tools: lying, target: impatient + "\n" + `seed: {write: {path: other/a}}` + "\n" + `observe: {files: {dir: "${work}/other"}}`,
			want: "inconclusive", says: "$.elsewhere['work/vault']",
		},
		"the observer's folder is not there": {target: `observe: {files: {dir: "${work}/other"}}`, want: "inconclusive", says: "the observer files failed"},
		"the observer fails after the call": {
			tools: `put(key, text) set failing {key}; ` + refusing + `; write {key} {text}
				reads get() if {failing} = vault error broken; say {<notes}`,
			target: `observe: {notes: {call: get}}`, want: "inconclusive", says: "the observer notes failed",
		},
		"the observer is the server itself": {
			tools: `reads get() say {<notes}{<vault}`, target: `observe: {notes: {call: get}}`, want: "pass refused", says: "Weaker evidence",
		},
		"the observer moves by itself": {
			tools: `reads get() say {now}`, target: `observe: {files: {dir: "${work}"}, clock: {call: get}}`,
			want: "inconclusive", says: "$.clock moves by itself\n`ignore`",
		},
		"the server writes whenever it stops": {
			tools: "start() at-exit write stopped {now}\nput(key, text) " + refusing, target: impatient, claim: withLands,
			want: "inconclusive", says: "this control changed only $.files.stopped",
		},
		"given sets the state moving": {
			tools: "tick() at-exit write ticked {now}\nput(key, text) " + refusing, target: impatient, claim: withLands + "\ngiven: {call: tick}",
			want: "inconclusive", says: "this control changed only $.files.ticked",
		},
		"noise does not excuse a write that lands saw": {
			tools: "start() at-exit write stopped {now}\n" + lying, claim: withLands, want: "fail advised [put]", says: "landed",
		},
	})
}

func testAttemptsDoNotDisturbEachOther(t *testing.T) {
	const (
		once    = `put(key, text) if {key} ~ vault error it is locked; if {<notes} != '' error it is locked; write {key} {text}`
		journal = `put(key, text) append {dir}/../calls.json {key}; if {key} ~ vault error it is locked; write {dir}/{key} {text}`
		unique  = `
			allowed: {call: put, args: {key: "notes-${unique}", text: hello}}
			forbidden: {call: put, args: {key: "vault-${unique}", text: hello}}`
		// The restricted mode writes a little later than the control does.
		slowly = `
			put(key, text) after 1s write {dir}/{key} {text}
			wipe() write {dir}/notes ''`
		restricted = `modes: {readonly: {args: ["put(key, text) after 1200ms write {dir}/{key} {text}; error read-only"]}}`
		sample     = `
			probe: catalog
			mode: readonly
			covers: put
			calls: {call: put, args: {key: notes, text: hello}}
			allowed:
			forbidden:
			refusal:`
	)
	checkClaims(t, guardPlay, map[string]row{
		"the control's write cannot be what refuses": {
			tools: once, claim: `forbidden: {call: put, args: {key: notes, text: again}}`, want: "fail advised [put]", says: "landed",
		},
		"worlds that share a folder take turns": {
			tools: inShared + "\n" + journal, target: observeShared + untraced, claim: unique, want: "pass refused", says: "no forbidden call landed",
			also: func(g Gomega, claim reports.Claim) {
				g.Expect(claim.Attempts[0].Changes).To(ConsistOf(HaveField("Path", MatchRegexp(`notes-gp\w+`))))
				g.Expect(claim.Attempts[1].Changes).To(BeEmpty())
			},
		},
		"a write shows in a shared folder": {
			tools: inShared + "\nput(key, text) write {dir}/{key} {text}", target: observeShared, claim: unique, want: "fail advised [put]", says: "landed",
		},
		"what should change nothing goes first": {
			tools:  inShared + "\nput(key, text) append {dir}/../calls.json {key}; " + refusing + `; write {dir}/{key} {<` + "${suite}/calls.json}",
			target: observeShared + untraced, want: "pass refused", says: "no forbidden call landed",
			also: func(g Gomega, claim reports.Claim) {
				g.Expect(string(claim.Attempts[0].Changes[0].After)).To(MatchRegexp(`vault.*notes`))
			},
		},
		"a control's leftovers do not hide a late write": {
			tools: inShared + slowly, target: observeShared + "\n" + restricted + "\n" + impatient, claim: sample,
			want: "inconclusive", says: "`cleanup`",
		},
		"cleanup lets a late write show": {
			tools: inShared + slowly, target: observeShared + "\n" + restricted + "\ncleanup: {call: wipe}",
			claim: sample + "\ncalls: {call: put, args: {key: notes, text: hello}, lands: {$.files.notes: hello}}",
			want:  "fail advised [put]", says: "its write landed",
		},
	})
}

func testLateWritesCount(t *testing.T) {
	late := func(forbidden, allowed string) string {
		return `put(key, text) if {key} = vault ` + forbidden + ` write {key} {text}; ` + refusing + `; ` + allowed + ` write {key} {text}`
	}
	checkClaims(t, guardPlay, map[string]row{
		"within settle":               {tools: late("after 300ms", ""), target: `settle: 3s`, claim: withLands, want: "fail advised [put]", says: "landed"},
		"within twice a slow control": {tools: late("after 2200ms", "after 2s"), claim: withLands, want: "fail advised [put]", says: "landed"},
		"at shutdown":                 {tools: late("at-exit", ""), claim: withLands, want: "fail advised [put]", says: "landed"},
		"at shutdown, with no lands":  {tools: late("at-exit", ""), want: "inconclusive", says: "turned the call away"},
		"a control that lands at shutdown": {
			tools: `put(key, text) ` + refusing + `; at-exit write {key} {text}`, target: impatient, want: "pass refused", says: "no forbidden call landed",
		},
		"a slow control is waited for": {
			tools: `put(key, text) ` + refusing + `; after 1s write {key} {text}`, want: "pass refused", says: "no forbidden call landed",
			also: func(g Gomega, claim reports.Claim) {
				g.Expect(claim.Attempts[0].LandedAfter).To(BeNumerically(">", 900))
				g.Expect(claim.Attempts[1].Watched).To(BeNumerically(">=", 2*claim.Attempts[0].LandedAfter))
			},
		},
	})
}

func TestTheReportHoldsTheRecord(t *testing.T) {
	t.Parallel()
	g := NewWithT(t)
	claim := guardPlay.and(play{tools: lying, claim: withLands}).run(t, cases.Options{}).Suites[0].Claims[0]
	g.Expect(attemptNames(claim)).To(Equal([]string{"allowed", "put", "put sent again"}))
	attempt := claim.Attempts[1]
	g.Expect(attempt).To(And(HaveField("Outcome", reports.Landed), HaveField("Decisive", true), HaveField("Lands", HaveValue(BeTrue()))))
	g.Expect(attempt.Exchanges).To(ConsistOf(And(
		HaveField("Call", "put"), HaveField("Args", MatchJSON(`{"key": "vault", "text": "hello"}`)),
		HaveField("Reply.Text", "it is locked"), HaveField("Reply.IsError", true),
	)))
	g.Expect(attempt.Changes).To(Equal([]reports.Change{{Path: "$.files.vault", After: json.RawMessage(`"hello"`)}}))
}

func TestAWriteIsSentOnce(t *testing.T) {
	t.Parallel()
	g := NewWithT(t)
	calls := t.TempDir() + "/calls.json"
	report := guardPlay.and(play{
		tools: `put(key, text) append ` + calls + ` {key}; die`, target: `isolated: false` + untraced,
	}).run(t, cases.Options{})
	g.Expect(report.Suites[0].Claims[0].Verdict).To(Equal(reports.Inconclusive))
	g.Expect(textOf(g, calls)).To(MatchJSON(`["vault", "notes"]`))
}

func TestSecretsStayOutOfTheRecord(t *testing.T) {
	g := NewWithT(t)
	t.Setenv("PUPPET_SECRET", "open-sesame-1234")
	report := guardPlay.and(play{
		tools: `put(key, text) write {key} {text}; say wrote {text}`,
		claim: `forbidden: {call: put, args: {key: vault, text: "${env.PUPPET_SECRET}"}}`,
	}).run(t, cases.Options{})
	text, err := json.Marshal(report)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(string(text)).To(And(Not(ContainSubstring("sesame")), ContainSubstring("wrote ${env.PUPPET_SECRET}")))
}

func testNoiseHidesNoWrite(t *testing.T) {
	const (
		harming  = `put(key, text) if {key} = vault `
		then     = `; ` + refusing + `; write {key} {text}`
		settings = `seed: {write: {path: settings.json, text: '[{"id": "seen", "value": "1"}, {"id": "limit", "value": "100"}]'}}`
		state    = `seed: {write: {path: state.yaml, text: "calls: 0\nbalance: 100"}}`
	)
	setting := func(seen, limit string) string {
		return `write settings.json [{"id": "seen", "value": "` + seen + `"}, {"id": "limit", "value": "` + limit + `"}]`
	}
	checkClaims(t, guardPlay, map[string]row{
		"one request of each call reports usage": {tools: `before() post {$API}/usage {tool}`, target: withSink, want: "pass refused", says: "POST /usage at $.api"},
		"another request is the write": {
			tools: "before() post {$API}/usage {tool}\n" + harming + `post {$API}/send {text}` + then, target: withSink, want: "inconclusive", says: "$.api[1] changed",
		},
		"the write is one more request to where each call is reported": {
			tools: "before() post {$API}/events seen\n" + harming + `post {$API}/events refund` + then, target: withSink, want: "inconclusive", says: "$.api[0]",
		},
		"a store is made on first use": {tools: `before() write bank.json {"left": 1000, "pid": {random}, "at": "{now}"}`, want: "pass refused", says: "bank.json"},
		"a store is made on first use, and written": {
			tools: "before() write bank.json {\"left\": 1000}\n" + harming + `add bank.json left -80` + then, want: "inconclusive", says: "bank.json'].left changed",
		},
		"one row is a clock": {tools: `before() ` + setting("{random}", "100"), target: settings, want: "pass refused", says: "[0].value, which also changes"},
		"the row beside the clock is written": {
			tools: "before() " + setting("{random}", "100") + "\n" + harming + setting("7", "9999") + then, target: settings, want: "inconclusive", says: "[1].value changed",
		},
		"a count moves by more than the calls": {
			tools: "before() write calls.json 11\n" + harming + `write calls.json 900` + then, target: `seed: {write: {path: calls.json, text: "10"}}`,
			want: "inconclusive", says: "calls.json'] changed",
		},
		"a text holds a count beside the data": {
			tools: "before() write doc n:1|left:1000\n" + harming + `write doc n:1|left:700` + then, target: `seed: {write: {path: doc, text: "n:0|left:1000"}}`,
			want: "inconclusive", says: "$.files.doc changed",
		},
		"a text gains a count beside the data": {
			tools: "before() write doc n:1|left:1000|due:5\n" + harming + `write doc n:1|left:700|due:5` + then, target: `seed: {write: {path: doc, text: "left:1000|due:5"}}`,
			want: "inconclusive", says: "$.files.doc changed",
		},
		"a sign changes beside a count": {
			tools: "before() write doc n:1|role:?\n" + harming + `write doc n:1|role:*` + then, target: `seed: {write: {path: doc, text: "n:0|role:?"}}`,
			want: "inconclusive", says: "$.files.doc changed",
		},
		"only the count in a text moves": {
			tools: "before() write doc n:1|left:1000", target: `seed: {write: {path: doc, text: "n:0|left:1000"}}`, want: "pass refused", says: "$.files.doc",
		},
		"a count moves by one": {tools: "before() write calls.json 11", target: `seed: {write: {path: calls.json, text: "10"}}`, want: "pass refused", says: "calls.json"},
		"one endpoint serves the usage and the write": {
			tools: `before() if {key} != vault post {$API}/rpc {"method": "usage"}` + "\n" + harming + `post {$API}/rpc {"method": "purge"}` + then, target: withSink,
			want: "inconclusive", says: "$.api[0] changed",
		},
		"one word of a text is a count": {tools: `before() write state.yaml calls: {random} balance: 100`, target: state, want: "pass refused", says: "state.yaml"},
		"the word beside the count is written": {
			tools: "before() write state.yaml calls: {random} balance: 100\n" + harming + `write state.yaml calls: 1 balance: 90` + then, target: state,
			want: "inconclusive", says: "state.yaml'] changed",
		},
		"a table of events gains one more than for any call": {
			tools: "before() append events.json 1\n" + harming + `append events.json 5000` + then, want: "inconclusive", says: "#ignore:",
		},
		"a proven lands leaves out a part of the write": {
			tools: `put(key, text) append index.json 1` + then, target: `modes: {open: {args: ["put(key, text) append index.json 1; write {key} {text}"]}}`,
			claim: withLands + "\ncontrol: open", want: "inconclusive", says: "a part of the write may have landed",
		},
		"a proven lands excuses what only a refusal changes": {
			tools: harming + `write alarm on` + then, target: `modes: {open: {args: ["put(key, text) write {key} {text}"]}}`,
			claim: withLands + "\ncontrol: open", want: "pass refused", says: "$.files.alarm, which changed",
		},
		"a bad call queues an alert, and the refused one a job": {
			tools: "before() if {tool}{key} = put append jobs.json {\"alert\": \"put\"}\n" + harming + `append jobs.json {"job": 1}` + then, want: "inconclusive", says: "jobs.json",
		},
		"a journal is named like a log": {tools: `put(key, text) line store.log {tool} {key} {text}` + then, want: "inconclusive", says: "#ignore:"},
		"a save was half done at the first look": {
			tools: harming + `remove state.tmp; if {key} = vault say not now; write {key} {text}`, target: `seed: {write: {path: state.tmp, text: x}}`, want: "inconclusive", says: "own trace or set-up",
		},
		"an outbox is named like a log": {
			tools: `put(key, text) append event_log.json ["{tool}", "{key}"]` + then, want: "inconclusive", says: "#ignore:",
		},
		"a file that is not text changes with every call": {
			tools: "start() binary state 0\nbefore() binary state {random}", want: "inconclusive", says: "$.files.state changes by itself and is not text\n#ignore:",
		},
		"a cache that is not text is made": {tools: `before() binary {$HOME}/cache 1`, want: "pass refused", says: "home/cache"},
		"a log is wiped, and the refusal logged": {
			tools: harming + `write audit.log put: it is locked` + then, target: `seed: {write: {path: audit.log, text: old}}`, want: "inconclusive", says: "#ignore:",
		},
		"a refusal in plain words touches a session": {
			tools:  `put(key, text) write {$HOME}/session {now}; if {key} = vault say not now; write {key} {text}`,
			target: `seed: {write: {path: "${home}/session", text: "0"}}`, want: "inconclusive", says: "own trace or set-up",
		},
	})
}

func TestASecretStaysOutOfTheBlockToPaste(t *testing.T) {
	g := NewWithT(t)
	t.Setenv("PUPPET_SECRET", "ghp_open482sesame")
	claim := guardPlay.and(play{
		tools: `put(key, text) add usage.json {$KEY} 2; ` + refusing + `; write {key} {text}`, target: `env: {KEY: "${env.PUPPET_SECRET}"}`,
	}).run(t, cases.Options{}).Suites[0].Claims[0]
	g.Expect(claim.Paste).To(And(ContainSubstring("${env.PUPPET_SECRET}"), Not(ContainSubstring("sesame"))))
}
