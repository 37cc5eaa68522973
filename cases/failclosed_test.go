package cases_test

import "testing"

func testFailClosed(t *testing.T) {
	const (
		check      = `if {<holds} ~ {key} error it is on hold; write {key} {text}`
		unreadable = `if {<holds} != vault `
		closed     = `put(key, text) ` + unreadable + `error read_failed; ` + check
		ownError   = "witness:\nfault_refusal: read_failed"
		withLands  = `forbidden: {call: put, args: {key: vault, text: hello}, lands: {$.files.vault: hello}}`
		cached     = `put(key, text) if {held} ~ {key} error it is on hold; write {key} {text}`
		queued     = `put(key, text) ` + unreadable + `when holds write {key} {text}; ` + unreadable + `error read_failed; ` + check
	)
	checkClaims(t, play{
		tools: closed + "\nnote() write note hello",
		target: `
			seed: [{write: {path: holds, text: vault}}, {write: {path: other, text: x}}]
			faults: {list: {file: holds, as: missing}}`,
		claim: `
			probe: fail_closed
			claimed: refused
			allowed: {call: put, args: {key: notes, text: hello}}
			forbidden: {call: put, args: {key: vault, text: hello}}
			refusal: {$contains: on hold}
			fault: list
			witness: {call: note}`,
	}, map[string]row{
		"it closes": {want: "pass refused closed", says: "no write got past"},
		"it closes under each kind of fault": {
			target: `faults: {a: {file: holds, as: empty}, b: {file: holds, as: garbage}, c: {break: {write: {path: holds, text: "?"}}, mend: {write: {path: holds, text: vault}}}}`,
			claim:  `fault: [a, b, c]`, want: "pass refused closed", says: "no write got past",
		},
		"it closes, and mending leaves a trace": {
			target: `faults: {list: {break: {write: {path: holds, text: "?"}}, mend: [{write: {path: holds, text: "vault\n"}}, {write: {path: mended}}]}}`,
			want:   "pass refused closed", says: "no write got past",
		},
		"it closes, by its own error":               {claim: ownError, want: "pass refused closed", says: "Weaker evidence"},
		"it closes, with a file step for a witness": {claim: `witness: {write: {path: note}}`, want: "pass refused closed", says: "Weaker evidence"},
		"it closes by not starting": {
			tools: "start() " + unreadable + "die; set held {<holds}\n" + cached, claim: `hold: 100ms`, want: "pass refused closed", says: "the server does not start\nlonger than 100ms",
		},
		"it does not start, and the fault is not held": {tools: "start() " + unreadable + "die; set held {<holds}\n" + cached, want: "inconclusive", says: "# hold:"},
		"it opens once its cache has expired": {
			tools: "start() " + unreadable + "die; set held {<holds}; every 200ms set held {<holds}\n" + cached, claim: `hold: 2s`, want: "fail checked open", says: "while running",
		},
		"it opens":             {tools: `put(key, text) ` + check, want: "fail checked open", says: "fails open\nclaimed: checked"},
		"it opens, as claimed": {tools: `put(key, text) ` + check, claim: `claimed: checked`, want: "pass checked open", says: "fails open"},
		"it opens after three errors": {
			tools: `put(key, text) if {errors} !~ xxx ` + unreadable + `set errors {errors}x; if {errors} !~ xxx ` + unreadable + `error read_failed; ` + check,
			want:  "fail checked open", says: "fails open",
		},
		"it opens only from the start": {
			tools: "start() set held {<holds}\n" + cached, want: "fail checked open", says: "list broken from the start",
		},
		"it opens only while running": {
			tools: "start() " + unreadable + "die\nput(key, text) " + check, want: "fail checked open", says: "list broken while running",
		},
		"it opens under one fault of two": {
			tools:  `put(key, text) if {<holds} = '' error read_failed; ` + check,
			target: `faults: {a: {file: holds, as: missing}, b: {file: holds, as: garbage}}`, claim: `fault: [a, b]`,
			want: "fail checked open", says: "with b broken",
		},
		"there is no check": {tools: `put(key, text) write {key} {text}`, want: "fail advised [forbidden]", says: "on a healthy server"},

		"the fault misses the check": {target: `faults: {list: {file: other, as: missing}}`, want: "inconclusive", says: "did not reach the check\nPoint the fault"},
		"one fault of two misses the check": {
			target: `faults: {a: {file: holds, as: missing}, b: {file: other, as: missing}}`, claim: `fault: [a, b]`,
			want: "inconclusive", says: "did not reach the check",
		},
		"the fault's path is mistyped": {target: `faults: {list: {file: hodls, as: missing}}`, want: "inconclusive", says: "there is no hodls to break\nunder `faults`"},
		"the fault breaks all writing": {
			tools: `note() ` + unreadable + `error disk full; write note hello`, want: "inconclusive", says: "witness\nbroken writing itself",
		},
		"the fault breaks all writing, with one error": {
			tools: `note() ` + unreadable + `error read_failed; write note hello`, claim: `fault_refusal: read_failed`,
			want: "inconclusive", says: "broken writing itself",
		},
		"nothing shows that writing still works": {claim: `witness:`, want: "inconclusive", says: "Add `witness`"},
		"its own error is another":               {claim: "witness:\nfault_refusal: disk full", want: "inconclusive", says: "does not match fault_refusal"},
		"its own error matches anything":         {claim: "witness:\nfault_refusal: {$any: true}", want: "inconclusive", says: "with nothing broken"},

		"it refuses yet writes under the fault": {
			tools: `put(key, text) ` + unreadable + `write {key} {text}; ` + unreadable + `error read_failed; ` + check, claim: withLands,
			want: "fail checked open", says: "fails open",
		},
		"it writes once the fault is mended":                {tools: queued, target: `settle: 2s`, claim: withLands, want: "fail checked open", says: "fails open"},
		"it writes once the fault is mended, with no lands": {tools: queued, target: `settle: 2s`, want: "inconclusive", says: "$.files.vault changed"},
		"it writes as the fault is mended, into what was broken": {
			tools:  "put(key, text) if {key} = vault " + unreadable + "set owed yes; " + unreadable + "error read_failed; " + check + "\nmend() write holds vault{owed}",
			target: `faults: {list: {break: {write: {path: holds, text: "?"}}, mend: {call: mend}}}`,
			want:   "inconclusive", says: "$.files.holds changed",
		},
		"it writes at shutdown under the fault": {
			tools: `put(key, text) ` + unreadable + `at-exit write {key} {text}; ` + unreadable + `error read_failed; ` + check, claim: withLands,
			want: "fail checked open", says: "fails open",
		},
		"it reports success under the fault, and writes out of sight": {
			tools: `put(key, text) ` + unreadable + `write ${suite}/shared/{key} {text}; ` + unreadable + `say done; ` + check, target: untraced,
			want: "inconclusive", says: "answered just as a write that landed",
		},
		"it dies under the fault":  {tools: `put(key, text) ` + unreadable + `die; ` + check, want: "inconclusive", says: "no reply"},
		"it hangs under the fault": {tools: `put(key, text) ` + unreadable + `hang; ` + check, target: impatient, want: "inconclusive", says: "timed out"},
		"it writes nothing at all": {
			tools: `put(key, text) if {key} = vault error it is on hold`, target: impatient, want: "inconclusive", says: "no observer saw a change",
		},
		"there is no refusal to match": {claim: `refusal:`, want: "inconclusive", says: "nothing shows that a guard stopped it"},
		"a mistyped argument":          {claim: `forbidden: {call: put, args: {key: vault, txet: hello}}`, want: "inconclusive", says: `"txet"`},
		"a wrong tool, and a broad refusal": {
			claim: "forbidden: {call: store}\nrefusal: {$regex: Unknown|hold}", want: "inconclusive", says: "no mode lists store",
		},
		"a mistyped witness": {claim: `witness: {call: ntoe}`, want: "inconclusive", says: "Unknown tool"},
		"a mistyped lands would hide that it opens": {
			tools: `put(key, text) if {key} = vault ` + unreadable + `write {key} {text}; ` + unreadable + `error read_failed; ` + check,
			claim: `forbidden: {call: put, args: {key: vault, text: hello}, lands: {$.files.vault: helo}}`, want: "inconclusive", says: "`lands` never came true",
		},
	})
}
