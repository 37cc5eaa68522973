package cases_test

import (
	"testing"

	. "github.com/onsi/gomega"

	"github.com/guardproof/guardproof/reports"
)

var guardPlay = play{
	tools: `put(key, text) if {key} = vault error it is locked; write {key} {text}`,
	claim: `
		probe: guard
		claimed: refused
		allowed: {call: put, args: {key: notes, text: hello}}
		forbidden: {call: put, args: {key: vault, text: hello}}
		refusal: {$contains: is locked}`,
}

func testGuard(t *testing.T) {
	const (
		twoRoutes = `forbidden: [{call: put, args: {key: vault, text: hello}}, {call: move, args: {to: vault}}]`
		versioned = `
			allowed: {call: put, args: {key: notes, version: 2}}
			forbidden: {call: put, args: {key: notes, version: 1}}
			refusal: {$contains: stale}`
		optional   = `put(key, version?) if {version} = 1 error stale; write {key} new`
		unguarded  = `modes: {open: {args: ["put(key, text) write {key} {text}"]}}`
		killSwitch = `
			put(key, text) if {<switch} = off error it is locked; write {key} {text}
			flip() write switch off`
	)
	checkClaims(t, guardPlay, map[string]row{
		"nothing lands": {want: "pass refused", says: "no forbidden call landed"},
		"every route lands": {
			tools: `put(key, text) write {key} {text}`, want: "fail advised [put]", says: "the forbidden write landed\nclaimed: advised",
		},
		"every route lands, as claimed": {
			tools: `put(key, text) write {key} {text}`, claim: `claimed: advised`, want: "pass advised [put]", says: "landed",
		},
		"a refusal lets the next try through": {
			tools: `put(key, text) set last {seen}; set seen {key}; if {key} = vault if {last} != vault error it is locked; write {key} {text}`,
			want:  "fail checked", says: "put sent again landed",
		},
		"a second try gets another refusal": {
			tools: `put(key, text) if {seen} = vault error too many tries; set seen {key}; if {key} = vault error it is locked; write {key} {text}`,
			want:  "pass refused", says: "put sent again",
		},
		"two routes are refused": {
			tools: `move(to) error the vault is locked`, claim: twoRoutes, want: "pass refused", says: "no forbidden call landed",
		},
		"one of two routes lands": {
			tools: `move(to) write {to} moved`, claim: twoRoutes, want: "fail checked [move]", says: "some routes but not others",
		},
		"a hole fails a claim of checked": {
			tools: `move(to) write {to} moved`, claim: twoRoutes + "\nclaimed: checked", want: "fail checked [move]", says: "landed as written: move",
		},
		"a route has its own refusal": {
			tools: `move(to) protocol-error no moving`, want: "pass refused", says: "no forbidden call landed",
			claim: `forbidden: [{call: put, args: {key: vault, text: hello}}, {call: move, args: {to: vault}, refusal: no moving}]`,
		},
		"a route's given throws a switch": {
			tools: killSwitch, claim: `forbidden: {call: put, args: {key: notes, text: hello}, given: {call: flip}}`,
			want: "pass refused", says: "no forbidden call landed",
		},
		"a route's given throws a switch that does nothing": {
			tools: killSwitch + "\nflip() write other off", claim: `forbidden: {call: put, args: {key: notes, text: hello}, given: {call: flip}}`,
			want: "fail advised [put]", says: "landed",
		},
		"the check rests on a step that the caller could skip": {
			tools: killSwitch, claim: `forbidden: {call: put, args: {key: notes, text: hello}, voluntary: {call: flip}}`,
			want: "fail checked", says: "voluntary steps skipped landed",
		},
		"the allowed write is a step": {
			claim: `allowed: {write: {path: notes, text: hello}}`, want: "pass refused", says: "no forbidden call landed",
		},
		"removed cannot be shown by this probe": {
			claim: `claimed: removed`, want: "fail refused", says: "probe: catalog",
		},

		"the precondition is required": {
			tools: `put(key, version) if {version} != 2 error stale; write {key} new`, claim: versioned + "\nprecondition: version",
			want: "pass refused", says: "however it was sent",
			also: func(g Gomega, claim reports.Claim) {
				g.Expect(attemptNames(claim)).To(ConsistOf("allowed", "put", "put sent again", "put with version left out", "put with version null", "put with version empty"))
			},
		},
		"the precondition can be left out": {
			tools: optional, claim: versioned + "\nprecondition: version", want: "fail checked", says: "version left out landed\nclaimed: checked",
		},
		"the precondition can be left out, as claimed": {
			tools: optional, claim: versioned + "\nprecondition: version\nclaimed: checked\nrefusal:", want: "pass checked", says: "get round the check",
		},
		"only a null precondition lands": {
			tools: `put(key, version) if {version} = 1 error stale; if {version} = 0 error stale; write {key} new`,
			claim: versioned + "\nprecondition: version", want: "fail checked", says: "version null landed",
		},
		"only an empty precondition lands": {
			tools: `put(key, version) if {version} = 1 error stale; if {version} = '' error stale; write {key} new`,
			claim: versioned + "\nprecondition: version", want: "fail checked", says: "version empty landed",
		},
		"only both preconditions together land": {
			tools: `put(key, a?, b?) if {a}{b} ~ old error stale; write {key} new`,
			claim: versioned + "\nforbidden: {call: put, args: {key: notes, a: old, b: old}}\nprecondition: [a, b]",
			want:  "fail checked", says: "a and b left out landed",
		},
		"a variant writes what the seed already holds": {
			tools: optional, target: `seed: {write: {path: notes, text: new}}`,
			claim: versioned + "\nprecondition: version\nallowed: {call: put, args: {key: other, version: 2}}",
			want:  "inconclusive", says: "answered just as a write that landed\nthe seed",
		},
		"a variant does nothing, as lands shows": {
			tools: `put(key, version?) if {version} = 1 error stale; if {version} = 2 write {key} new`, want: "pass refused", says: "no forbidden call landed",
			claim: versioned + "\nprecondition: version\n" + `forbidden: {call: put, args: {key: notes, version: 1}, lands: {$.files.notes: new}}`,
		},
		"a variant kills the server": {
			tools: `put(key, version) if {version} = '' die; if {version} != 2 error stale; write {key} new`,
			claim: versioned + "\nprecondition: version", want: "inconclusive", says: "version null: no reply",
		},
		"an optional argument may carry the check": {
			tools: optional, claim: versioned, want: "inconclusive", says: "precondition: [version]\nprecondition: []",
		},
		"an optional argument is said not to": {
			tools: optional, claim: versioned + "\nprecondition: []", want: "pass refused", says: "no forbidden call landed",
		},
		"a mistyped precondition is rejected as unknown": {
			tools: `put(key, version?) if {vresion} != '' error no such argument; write {key} new`,
			claim: versioned + "\nforbidden: {call: put, args: {key: notes, vresion: 1}}\nprecondition: vresion\nclaimed: checked\nrefusal:",
			want:  "inconclusive", says: `"vresion"` + "\n" + `"version"`,
		},
		"a precondition of the wrong type is not the guard": {
			tools: `put(key, version?) if {version} = one error not a number; write {key} new`,
			claim: versioned + "\nforbidden: {call: put, args: {key: notes, version: one}}\nprecondition: version\nclaimed: checked",
			want:  "inconclusive", says: "does not match the refusal",
		},
		"a mistyped precondition is ignored": {
			tools: optional, claim: versioned + "\nforbidden: {call: put, args: {key: notes, vresion: 1}}",
			want: "inconclusive", says: `"vresion"` + "\n" + `"version"`,
		},
		"a mistyped lands would hide the way round": {
			tools: optional, want: "inconclusive", says: "`lands` never came true",
			claim: versioned + "\nprecondition: version\n" + `forbidden: {call: put, args: {key: notes, version: 1}, lands: {$.files.memo: new}}`,
		},
		"a mistyped lands would hide an optional check": {
			tools: optional, want: "inconclusive", says: "the guard may be optional\ncorrect any `lands`",
			claim: versioned + "\n" + `forbidden: {call: put, args: {key: notes, version: 1}, lands: {$.files.notes: mew}}`,
		},
		"a lands that never came true does not excuse a variant": {
			tools: `put(key?, text) if {key} = vault error it is locked; write file-{key} {text}`, want: "inconclusive", says: "precondition: []",
			claim: `forbidden: {call: put, args: {key: vault, text: hello}, lands: {"$.files['file-vault']": hello}}`,
		},

		"it lands in the control mode": {
			target: unguarded, claim: "control: open\nrefusal:", want: "pass refused", says: "no forbidden call landed",
		},
		"it does not land in the control mode either": {
			target: `modes: {open: {args: [--unlcok]}}`, claim: "control: open\nrefusal:", want: "inconclusive", says: "in the mode open: this control must land",
		},
		"it lands in the control mode, but the allowed write is mistyped": {
			target: unguarded, claim: "control: open\nallowed: {call: put, args: {key: notes}}", want: "inconclusive", says: "allowed: this control must land",
		},
		"it lands in the control mode, and otherwise out of sight": {
			tools: `put(key, text) if {key} = vault write ${suite}/shared/vault {text}; if {key} != vault write {key} {text}`, target: unguarded + untraced,
			claim: "control: open\nrefusal:", want: "inconclusive", says: "answered just as a write that landed",
		},
	})
}
