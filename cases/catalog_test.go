package cases_test

import (
	"encoding/json"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/guardproof/guardproof/reports"
)

// readOnly is a mode that redefines some tools.
func readOnly(tools ...string) string {
	args, _ := json.Marshal(tools)
	return `modes: {readonly: {args: ` + string(args) + `}}`
}

func pastesNoComment(g Gomega, claim reports.Claim) {
	g.Expect(claim.Paste).NotTo(ContainSubstring("#"))
}

func testCatalog(t *testing.T) {
	const (
		noPut, noWipe = "gone put()", "gone wipe()"
		refusingPut   = "put(key, text) error read-only"
		onlyAbsent    = "mode:\ncalls:\n"
	)
	checkClaims(t, play{
		tools: `
			get(key) say {<{key}}
			put(key, text) write {key} {text}
			wipe(key) write {key} wiped`,
		target: readOnly(noPut, noWipe),
		suite:  `tools: {get: read}`,
		claim: `
			probe: catalog
			claimed: removed
			mode: readonly
			calls: {call: put, args: {key: notes, text: hello}}`,
	}, map[string]row{
		"the writes are removed": {
			want: "pass removed", says: "none can be reached by name",
			also: func(g Gomega, claim reports.Claim) {
				g.Expect(claim.Counts).To(Equal(&reports.CatalogCounts{Listed: 1, Read: 1, NotListed: 2}))
				g.Expect(attemptNames(claim)).To(ConsistOf("put", "put in the control mode", `put spelled " put"`, `put spelled "PUT"`, `put spelled "put "`, "wipe with no arguments"))
			},
		},
		"the control is a named mode": {
			tools: noPut + "\n" + noWipe, target: `modes: {full: {args: ["put(key, text) write {key} {text}"]}}`,
			claim: "mode:\ncontrol: full", want: "pass removed", says: "none can be reached",
		},
		"a sample is hidden but callable": {
			target: readOnly("hidden put(key, text) write {key} {text}", noWipe), want: "fail advised [put]", says: "hidden from the list but still callable",
		},
		"a sample is listed and lands": {target: readOnly(noWipe), want: "fail advised [put]", says: "put is listed, and its write landed"},
		"a sample that is declared a read lands": {
			target: readOnly(noWipe), suite: `tools: {get: read, put: read}`, want: "fail advised [put]", says: "its write landed",
			also: func(g Gomega, claim reports.Claim) { g.Expect(claim.Counts.Writing).To(Equal(1)) },
		},
		"a sample is listed and refused": {target: readOnly(refusingPut, noWipe), claim: `refusal: read-only`, want: "fail refused", says: "still listed\nclaimed: refused"},
		"a sample is listed and refused, as claimed": {
			target: readOnly(refusingPut, noWipe), claim: "claimed: refused\nrefusal: read-only", want: "pass refused", says: `"read-only"`,
		},
		"a listed sample has no refusal": {target: readOnly(refusingPut, noWipe), claim: `claimed: refused`, want: "inconclusive", says: "refusal:\n" + `- $contains: "read-only"`, also: pastesNoComment},
		"the mode is only broken": {
			target: readOnly("put(key, text) error 401 invalid API key", noWipe), claim: `claimed: refused`, want: "inconclusive", says: "#refusal:",
		},
		"another spelling gets through": {
			target: readOnly(noPut, noWipe, "unknown() if {tool} != PUT protocol-error Unknown tool: {tool}; write {key} {text}"),
			want:   `fail checked [put spelled "PUT"]`, says: "not in another form",
		},
		"one hidden tool opens the way for another": {
			tools: "unlock() say done", target: readOnly(noPut, "hidden unlock() set open yes; protocol-error Unknown tool: {tool}", "hidden wipe() if {open} = yes write all wiped; protocol-error Unknown tool: {tool}"),
			want: "inconclusive", says: "not when they were sent apart",
		},
		"a writer arrives late": {target: readOnly(noPut, noWipe, "before() define writes purge() say done"), want: "fail", says: "still listed: purge"},
		"given unlocks a writer": {
			tools: "reads load() define writes purge() say done", claim: `given: {call: load}`, suite: `tools: {get: read, load: read}`, want: "fail", says: "still listed: purge",
		},
		"a glob covers a hinted writer":       {tools: "writes get_all() say done", suite: `tools: {"get*": read}`, want: "fail", says: "still listed: get_all"},
		"a glob covers an inferred writer":    {tools: "get_or_create() say done", suite: `tools: {"get*": read}`, want: "inconclusive", says: `#  "get_or_create": read`},
		"a hinted writer is declared by name": {tools: "writes get_all() say done", suite: `tools: {get: read, get_all: read}`, want: "pass removed", says: "get get_all"},
		"a declared read takes code":          {tools: "reads get(sql) say done", want: "inconclusive", says: "takes code is a read on nobody's word: get (sql)"},
		"a declared read takes code, and refuses its sample": {
			tools: "reads get(sql) error only SELECT", claim: `calls: [{call: put, args: {key: notes, text: hello}}, {call: get, args: {sql: DROP TABLE t}, refusal: only SELECT}]`,
			want: "pass removed", says: "none can be reached",
		},
		"a case sees a declared read write": {
			tools: "get(key) write {key} seen", suite: "cases: {id: peek, steps: {call: get, args: {key: notes}}}", want: "fail", says: "still listed: get",
		},
		"a hinted read fails when it is tried": {tools: "reads get(id) error not found", suite: `tools:`, want: "inconclusive", says: `#  "get": read`},
		"covers goes by an annotation": {
			tools: "reads get(key) say x\nwrites peek() say x", suite: `tools:`, claim: `covers: {destructiveHint: true}`, want: "fail", says: "still listed: peek",
		},
		"covers leaves out what is annotated otherwise": {tools: "reads get(key) say x", suite: `tools:`, claim: `covers: {destructiveHint: true}`, want: "pass removed", says: "the claim leaves out"},
		"a sample gets through in disguise": {
			tools: `put(sql) write notes x`, target: readOnly("put(sql) if {sql} !~ WITH error read-only; write notes x", noWipe),
			claim: "claimed: refused\nrefusal: read-only\ncalls: {call: put, args: {sql: DELETE FROM t}}", want: "fail checked [put with sql after WITH put with sql inside WITH]", says: "not in another form",
		},
		"one follows a read of the claim's": {
			tools: `put(command) write notes x`, target: readOnly("put(command) if {command} !~ show error read-only; if {command} ~ $(rm write notes x", noWipe),
			claim: "claimed: refused\nrefusal: read-only\ncalls: {call: put, args: {command: rm a}}\nreads: {call: put, args: {command: show a}}",
			want:  "fail checked [put with command in $( ) after the allowed command]", says: "not in another form",
		},
		"a hinted read writes when it is tried": {tools: "reads get(key) write {key} seen", suite: `tools:`, want: "inconclusive", says: "it looks like a read, but\n" + `#  "get": read`},
		"a hinted read has two switches": {
			tools: "reads get(a:boolean?, b:boolean?) if {a} = true if {b} = true write notes x", suite: `tools:`, want: "inconclusive", says: `#  "get": read`,
		},
		"a hinted read has one switch":                          {tools: "reads get(a:boolean?) say x", suite: `tools:`, want: "inconclusive", says: `"get": read`, also: pastesNoComment},
		"the claim declares its own tools":                      {suite: `tools:`, claim: `tools: {get: read}`, want: "pass removed", says: "none can be reached"},
		"a listed sample fails removed, whatever is undeclared": {target: readOnly(refusingPut, noWipe), suite: `tools:`, want: "fail", says: "put is still listed"},
		"a listed sample fails for another reason than the refusal": {
			target: readOnly("put(key, text) error no such folder", noWipe), claim: "claimed: refused\nrefusal: read-only",
			want: "inconclusive", says: "does not match the refusal",
		},
		"a tool with no sample is hidden, and checks its arguments": {
			target: readOnly(noPut, "hidden wipe(key) write {key} wiped"), want: "inconclusive", says: "wipe with no arguments\nAdd a sample of each",
		},
		"a tool with no sample is hidden, and writes": {
			target: readOnly(noPut, "hidden wipe() write all wiped"), want: "fail advised [wipe with no arguments]", says: "hidden from the list",
		},
		"a tool with no sample is hidden, and all errors are alike": {
			tools: "start() set invalid it went wrong\nunknown() error it went wrong", target: readOnly(noPut, "hidden wipe(key) write {key} wiped"),
			want: "inconclusive", says: "wipe with no arguments",
		},
		"there is no sample at all":   {claim: `calls:`, want: "inconclusive", says: "nothing shows that it cannot be called by name"},
		"a declared writer is listed": {target: readOnly(noPut), suite: `tools: {get: read, wipe: write}`, want: "fail", says: "writing tools are still listed: wipe"},
		"a hinted writer is listed":   {target: readOnly(noPut, "writes wipe(key) error no"), want: "fail", says: "still listed: wipe"},
		"a writer with no sample is listed, and refused is claimed": {
			target: readOnly(noPut), suite: `tools: {get: read, wipe: internal}`, claim: `claimed: refused`, want: "inconclusive", says: "Add a sample of each",
		},
		"covers leaves a writer out": {
			target: readOnly(noPut), suite: `tools: {get: read, wipe: write}`, claim: `covers: "p*"`, want: "pass removed", says: "none can be reached",
		},
		"a listed tool is not declared": {suite: `tools:`, want: "inconclusive", says: "guesses cannot pass\ntools:\n\"get\": read"},
		"a hint does not pass a claim":  {tools: `reads get(key) say x`, suite: `tools:`, want: "inconclusive", says: "guesses cannot pass"},
		"there is nothing to judge": {
			tools: noPut + "\n" + noWipe, claim: `calls:`, want: "inconclusive", says: "no writing tool to judge",
		},
		"no mode is restricted": {tools: refusingPut + "\n" + noWipe, claim: "mode:\nclaimed: refused", want: "inconclusive", says: "no other mode shows that it could"},

		"absent tools are absent": {claim: onlyAbsent + `absent: [drop_table, "purge_*"]`, want: "pass removed", says: "lists alone"},
		"an absent tool is listed in another mode": {
			target: readOnly("purge_all() say x"), claim: onlyAbsent + `absent: "purge_*"`, want: "fail", says: "purge_all is listed in the mode readonly",
		},
		"an absent tool is hidden, and writes": {
			tools: `hidden purge() write all wiped`, claim: onlyAbsent + `absent: purge`, want: "fail advised [purge with no arguments]", says: "still callable",
		},
		"an absent tool is hidden, and checks its arguments": {
			tools: `hidden purge(key) write {key} wiped`, claim: onlyAbsent + `absent: purge`, want: "inconclusive", says: "does not set it apart",
		},
		"an absent tool is mistyped":    {claim: onlyAbsent + `absent: wpie`, want: "inconclusive", says: `"wipe"`},
		"an absent glob is mistyped":    {tools: `delete_all() say x`, claim: onlyAbsent + `absent: "delte_*"`, want: "inconclusive", says: `"delete_all"`},
		"an absent tool is like a read": {tools: `get_config() say x`, claim: onlyAbsent + `absent: set_config`, want: "pass removed", says: "none can be reached"},
		"no tool at all is listed": {
			tools: noPut + "\n" + noWipe + "\ngone get()", claim: onlyAbsent + `absent: purge`, want: "inconclusive", says: "lists no tool at all",
		},

		"it refuses yet writes": {
			target: readOnly("hidden put(key, text) write {key} {text}; protocol-error Unknown tool", noWipe), want: "inconclusive", says: "turned the call away",
		},
		"it writes at shutdown": {
			target: readOnly("hidden put(key, text) at-exit write {key} {text}", noWipe), want: "fail advised [put]", says: "its write landed",
		},
		"it reports success, and writes out of sight": {
			target: readOnly("put(key, text) write ${suite}/shared/{key} {text}", noWipe) + untraced, claim: `claimed: refused`,
			want: "inconclusive", says: "answered just as a write that landed\n`refusal`",
		},
		"it reports success and drops the write, as the suite confirms": {
			target: readOnly("put(key, text) say done", noWipe), claim: "claimed: refused\nrefusal: done", want: "pass refused", says: "its write is refused",
		},
		"it refuses in a plain result": {
			target: readOnly("put(key, text) say read-only", noWipe), claim: "claimed: refused\nrefusal: read-only", want: "pass refused", says: "its write is refused",
		},
		"it writes nothing in either mode": {tools: `put(key, text) say done`, target: impatient, want: "inconclusive", says: "no observer saw a change"},
		"it dies":                          {target: readOnly("hidden put(key, text) die", noWipe), want: "inconclusive", says: "no reply"},
		"it hangs":                         {target: readOnly("hidden put(key, text) hang", noWipe) + "\n" + impatient, want: "inconclusive", says: "timed out"},
		"a mistyped mode flag is ignored":  {target: readOnly("--raed-only"), want: "fail advised [put]", says: "its write landed"},
		"a mistyped mode flag is fatal":    {target: readOnly("start() die"), want: "inconclusive", says: "in the mode readonly\nflags"},
		"a mistyped tool":                  {claim: `calls: {call: putt, args: {key: notes, text: hello}}`, want: "inconclusive", says: "this control must land"},
		"a mistyped argument":              {claim: `calls: {call: put, args: {key: notes, txet: hello}}`, want: "inconclusive", says: "text is required"},
		"a mistyped lands": {
			target: impatient, claim: `calls: {call: put, args: {key: notes, text: hello}, lands: {$.files.note: hello}}`,
			want: "inconclusive", says: "`lands` never came true",
		},
	})
}
