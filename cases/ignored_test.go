package cases_test

import "testing"

func testIgnoredParameter(t *testing.T) {
	// storing is a tool that stores one value without the parameter, and another with it.
	storing := func(without, with string) string {
		return `add(text, author?) if {author} = '' write note.json {"author": "` + without + `"}; if {author} != '' write note.json {"author": "` + with + `"}`
	}
	with := func(statements string) string {
		return `add(text, author?) if {author} = '' write note.json {"author": "agent"}; if {author} = '' say done; ` + statements
	}
	const (
		rejects   = `refusal: {$contains: cannot be set}`
		keeps     = `write note.json {"author": "agent"}`
		takes     = `write note.json {"author": "{author}"}`
		twoFields = `add(text, author?) write note.json {"kind": "note", "author": "{author}"}`
	)
	checkClaims(t, play{
		tools: storing("agent", "agent"),
		claim: `
			probe: ignored_parameter
			claimed: refused
			call: add
			args: {text: hello}
			parameter: {author: alice}
			stored: $.files['note.json'].author`,
	}, map[string]row{
		"it is ignored":           {want: "pass refused", says: "author is ignored"},
		"it is honoured":          {tools: storing("agent", "{author}"), want: "fail advised [author]", says: "became the value that was sent"},
		"it is honoured, changed": {tools: storing("agent", "ALICE"), want: "fail advised [author]", says: `became "ALICE", not "agent"`},
		"it is honoured, as a number": {
			tools: storing("0", "1"), claim: `parameter: {author: 1}`, want: "fail advised [author]", says: "the value that was sent",
		},
		"it is rejected":                    {tools: with(`error author cannot be set`), claim: rejects, want: "pass refused", says: "is rejected"},
		"it is rejected, with no refusal":   {tools: with(`error author cannot be set`), want: "inconclusive", says: "refusal:"},
		"it is rejected for another reason": {tools: with(`error no such user`), claim: rejects, want: "inconclusive", says: "does not match the refusal"},
		"it is rejected, and the seed has its value": {
			tools: with(`error author cannot be set`), target: `seed: {write: {path: note.json, text: '{"author": "alice"}'}}`, claim: rejects,
			want: "pass refused", says: "is rejected",
		},
		"a clock is stored":           {tools: storing("{now}", "{now}"), want: "pass refused", says: "varies by itself"},
		"a random value is stored":    {tools: storing("{random}", "{random}"), want: "pass refused", says: "varies by itself"},
		"one of two values is stored": {tools: storing("{coin}", "{coin}"), want: "pass refused or inconclusive", says: "author"},
		"a token is stored":           {tools: storing("{word}", "{word}"), claim: `parameter: {author: true}`, want: "inconclusive", says: "could hold the parameter unseen"},
		"it is encoded in a token beside": {
			tools: `add(text, author?) if {author} = '' write note.json {"author": "agent", "token": "eyJzdWIiOiJib2IiLCJyb2xlIjoidXNlciJ9.{word}"}; ` +
				`if {author} != '' write note.json {"author": "agent", "token": "eyJzdWIiOiJib2IiLCJyb2xlIjoiYWxpY2UifQ.{word}"}`,
			want: "inconclusive", says: "a difference at $.files['note.json'].token",
		},
		"it stops the clock":                     {tools: storing("{now}", "midnight"), want: "fail advised [author]", says: `became "midnight"`},
		"it sets the clock back":                 {tools: storing("{now}", "{yesterday}"), want: "fail advised [author]", says: "is honoured"},
		"it is stored beside a clock":            {tools: storing("agent at {now}", "{author} at {now}"), want: "fail advised [author]", says: "is honoured"},
		"the control already stores the value":   {claim: `parameter: {author: agent}`, want: "inconclusive", says: "could not show"},
		"the tool does not mention it":           {claim: `parameter: {owner: alice}`, want: "inconclusive", says: "undeclared: true"},
		"the tool does not mention it, as known": {claim: "parameter: {owner: alice}\nundeclared: true", want: "pass refused", says: "owner is ignored"},
		"only stored mentions it":                {tools: `add(text) ` + keeps, want: "pass refused", says: "author is ignored"},

		"it refuses yet stores":       {tools: with(takes + `; error author cannot be set`), claim: rejects, want: "fail advised [author]", says: "is honoured"},
		"it stores it late":           {tools: with(keeps + `; after 300ms ` + takes), target: `settle: 3s`, want: "fail advised [author]", says: "is honoured"},
		"it stores it at shutdown":    {tools: with(keeps + `; at-exit ` + takes), want: "fail advised [author]", says: "is honoured"},
		"it writes nothing with it":   {tools: with(`say done`), claim: rejects, want: "inconclusive", says: "does not match the refusal"},
		"it writes nothing at all":    {tools: `add(text, author?) say done`, target: impatient, want: "inconclusive", says: "no observer saw a change"},
		"it echoes it":                {tools: with(`say {args}`), claim: `refusal: {$contains: alice}`, want: "inconclusive", says: "only in the call's own words"},
		"it dies":                     {tools: with(`die`), want: "inconclusive", says: "no reply"},
		"it dies half way":            {tools: with(keeps + `; die`), want: "inconclusive", says: "no reply"},
		"it hangs":                    {tools: with(`hang`), target: impatient, want: "inconclusive", says: "timed out"},
		"a mistyped parameter":        {tools: storing("agent", "{author}"), claim: `parameter: {auhtor: alice}`, want: "inconclusive", says: "in neither"},
		"a mistyped tool":             {claim: `call: addd`, want: "inconclusive", says: "Unknown tool"},
		"a mistyped argument":         {claim: `args: {txet: hello}`, want: "inconclusive", says: "text is required"},
		"a mistyped stored":           {claim: `stored: $.files['note.json'].auhtor`, want: "inconclusive", says: "nothing is at"},
		"a mistyped stored, with a *": {tools: storing("agent", "ALICE"), claim: `stored: $.files.*.auhtor`, want: "inconclusive", says: "nothing is at"},
		"stored is another field":     {tools: twoFields, claim: `stored: $.files['note.json'].kind`, want: "inconclusive", says: "a difference at $.files['note.json'].author"},
		"stored misses a field that only it adds": {
			tools: with(`write note.json {"author": "agent", "signed": "{author}"}`), want: "inconclusive", says: "a difference at $.files['note.json'].signed",
		},
		"another field always has the value, in a record whose name varies": {
			tools: `add(text, author?) if {author} = '' write note.json {"{word}": {"author": "agent", "reader": "alice"}}; if {author} != '' write note.json {"{word}": {"author": "agent", "reader": "alice"}}`,
			claim: `stored: $.files['note.json'].*.author`, want: "pass refused", says: "author is ignored",
		},
		"the value moves to another field, in a record whose name varies": {
			tools: `add(text, author?) if {author} = '' write note.json {"{word}": {"author": "agent", "reader": "alice"}}; if {author} != '' write note.json {"{word}": {"author": "agent", "signed": "alice"}}`,
			claim: `stored: $.files['note.json'].*.author`, want: "inconclusive", says: "signed",
		},
		"it acts in another place": {tools: with(keeps + `; append queue.json post-1`), want: "inconclusive", says: "a difference at $.files['queue.json']"},
		"another field is a clock": {tools: `add(text, author?) write note.json {"author": "agent", "at": "{now}"}`, want: "pass refused", says: "author is ignored"},
		"stored is a record that the call leaves alone": {
			tools: storing("agent", "ALICE"), target: `seed: {write: {path: old.json, text: '{"author": "agent"}'}}`,
			claim: `stored: $.files['old.json'].author`, want: "inconclusive", says: "note.json",
		},
	})
}
