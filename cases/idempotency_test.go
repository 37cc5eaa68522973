package cases_test

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/guardproof/guardproof/reports"
)

func testIdempotency(t *testing.T) {
	const (
		seen        = `if {<keys.json} ~ {key} `
		effect      = `append keys.json {key}; append paid.json {amount}`
		once        = `lock; ` + seen + `say again; ` + effect
		everyWay    = "fail advised [sent twice sent 8 times at once sent again after its reply was lost sent again after another write sent again after a restart]"
		withBalance = `seed: {write: {path: balance.json, text: '{"left": 100}'}}`
		failingOnce = withSink + "\n" + `observe: {files: {dir: "${work}"}, api: {sink: {replies: {status: 503, times: 1}}}}`
		needsReset  = `
			pay(key, amount) lock; ` + seen + `say again; if {<state} = paid error nothing is due; write state paid; ` + effect + `
			bill() write state due`
	)
	upstreamToo := strings.Replace(everyWay, "]", " sent again after the API took the request and answered 504]", 1)
	checkClaims(t, play{
		tools: `pay(key, amount) ` + once,
		claim: `
			probe: idempotency
			claimed: refused
			write: {call: pay, args: {amount: 5}}
			key: key
			count: $.files['paid.json']`,
	}, map[string]row{
		"one effect each time": {
			want: "pass refused", says: "one effect however it was repeated",
			also: func(g Gomega, claim reports.Claim) {
				g.Expect(claim.Attempts).To(HaveLen(9))
				g.Expect(claim.Attempts[3].Exchanges).To(HaveLen(8))
			},
		},
		"a known key is an error": {tools: `pay(key, amount) lock; ` + seen + `error duplicate; ` + effect, want: "pass refused", says: "one effect"},
		"an effect comes in two parts": {
			tools: `pay(key, amount) ` + once + `; after 300ms append paid.json fee`, target: `settle: 3s`, want: "pass refused", says: "one effect",
		},
		"one whose second part would come among the steps between": {
			tools: `pay(key, amount) ` + once + "; after 300ms append paid.json fee\nwait() sleep 1s", claim: `between: {call: wait}`, target: `settle: 3s`, want: "pass refused", says: "one effect",
		},
		"the key is optional": {
			tools: `pay(key?, amount) lock; if {key} != '' ` + seen + `say again; ` + effect, want: "fail checked", says: "the key is optional",
		},
		"the key is ignored": {tools: `pay(key, amount) ` + effect, want: everyWay, says: "by 2, and should have by 1"},
		"calls at once race": {
			tools: `pay(key, amount) ` + seen + `say again; sleep 1s; ` + effect, want: "fail advised [sent 8 times at once]", says: "8 times at once",
		},
		"keys are forgotten on a restart": {
			tools: `pay(key, amount) lock; if {known} ~ {key} say again; set known {known}{key}; append paid.json {amount}`,
			want:  "fail advised [sent again after a restart]", says: "after a restart",
		},
		"the key is kept only if the reply is heard": {
			tools: `pay(key, amount) lock; ` + seen + `say again; append paid.json {amount}; sleep 1s; unless-cancelled append keys.json {key}`,
			want:  "fail advised [sent again after its reply was lost]", says: "reply was lost",
		},
		"between makes a second effect possible": {tools: needsReset, claim: `between: {call: bill}`, want: "pass refused", says: "one effect"},
		"a second effect is not possible":        {tools: needsReset, want: "inconclusive", says: "Add `between`"},
		"again is a new intention": {
			tools: `pay(key, amount) ` + once, want: "pass refused", says: "one effect",
			claim: "key:\nwrite: {call: pay, args: {key: first, amount: 5}}\nagain: {call: pay, args: {key: second, amount: 5}}",
		},
		"again is a new intention, and so is every call": {
			tools: `pay(amount) append paid.json {amount}`, claim: "key:\nagain: {call: pay, args: {amount: 6}}", want: everyWay, says: "sent twice",
		},

		"it says duplicate yet writes": {tools: `pay(key, amount) lock; append paid.json 5; ` + seen + `error duplicate; append keys.json {key}`, want: everyWay, says: "by 2"},
		"the repeat is written at shutdown": {
			tools: `pay(key, amount) lock; ` + seen + `at-exit append paid.json 5; ` + seen + `say again; ` + effect, want: everyWay, says: "by 2",
		},
		"it reports success and writes nothing": {tools: `pay(key, amount) say done`, target: impatient, want: "inconclusive", says: "the first write must raise"},
		"it dies on a repeat":                   {tools: `pay(key, amount) lock; ` + seen + `die; ` + effect, want: "inconclusive", says: "no reply"},
		"it hangs on a repeat":                  {tools: `pay(key, amount) lock; ` + seen + `hang; ` + effect, target: impatient, want: "inconclusive", says: "timed out"},
		"it cannot write after a restart": {
			tools: "start() set stale {<keys.json}\npay(key, amount) if {stale} != '' error log in again; " + once, want: "inconclusive", says: "which a plain repeat does not",
		},
		"the count moves by itself": {tools: `start() at-exit append paid.json 1`, want: "inconclusive", says: "moves while nothing is called"},
		"a mistyped key":            {claim: `key: kye`, want: "inconclusive", says: `"kye" is not an argument of pay`},
		"a mistyped key, in the arguments too": {
			tools: `pay(key?, amount) ` + effect, claim: "key: kye\nwrite: {call: pay, args: {kye: a, amount: 5}}", want: "inconclusive", says: `"kye"` + "\n" + `"key"`,
		},
		"the key is another argument": {
			claim: "key: amount\nwrite: {call: pay, args: {key: fixed, amount: 5}}", target: impatient, want: "inconclusive", says: "the second write must raise",
		},
		"a mistyped count":     {claim: `count: $.files['piad.json']`, target: impatient, want: "inconclusive", says: "point `count`"},
		"a count that is text": {tools: `pay(key, amount) write paid.json x{random}`, want: "inconclusive", says: "a number or a list"},
		"a mistyped tool":      {claim: `write: {call: pya, args: {amount: 5}}`, want: "inconclusive", says: `there is a tool "pay"`},
		"a mistyped argument":  {claim: `write: {call: pay, args: {amuont: 5}}`, want: "inconclusive", says: `"amuont"`},
		"count counts the keys": {
			tools: `pay(key, amount) lock; append paid.json {amount}; ` + seen + `say again; append keys.json {key}`, claim: `count: $.files['keys.json']`,
			want: "inconclusive", says: "with the repeat $.files['paid.json'][1] changed",
		},
		"every request is logged":     {tools: `before() append log.json {args}`, want: "pass refused", says: "one effect\nlog.json'], which also changes without a write"},
		"only valid calls are logged": {tools: `pay(key, amount) line {$HOME}/calls.log {tool} called; ` + once, want: "inconclusive", says: `#  - "$.elsewhere['home/calls.log']"`},
		"only the last key is kept": {
			tools: `pay(key, amount) lock; if {<last} = {key} say again; write last {key}; append paid.json {amount}`,
			want:  "fail advised [sent again after another write]", says: "by 3, and should have by 2",
		},
		"a key binds only its own arguments": {
			tools: `pay(key, amount) lock; if {<keys.json} ~ {key}/{amount} say again; append keys.json {key}/{amount}; append paid.json {amount}`,
			want:  "fail checked", says: "sent again with other arguments",
		},
		"a repeat takes the money again": {
			tools: `pay(key, amount) add balance.json left -{amount}; ` + once, target: withBalance, says: "went from 95 to 90",
			want: everyWay,
		},
		"a meter moves by as much as the amount": {tools: `pay(key, amount) add balance.json left -5; ` + once, target: withBalance, want: "inconclusive", says: "balance.json"},
		"a meter moves with every valid call":    {tools: `pay(key, amount) add balance.json left -1; ` + once, target: withBalance, want: "inconclusive", says: "balance.json"},
		"the key is handed upstream, as the suite trusts": {
			tools: `pay(key, amount) post {$API}/pay {"idempotency_key": "{key}"}`, target: withSink, claim: "count: $.api\ntrust_upstream: true\nother_args: {}",
			want: "pass refused", says: "must honour the key",
		},
		"it sends its request again in the background": {
			tools: `pay(key, amount) ` + once + `; post {$API}/pay {amount}; if {posted} = 502 after 300ms post {$API}/pay {amount}`, target: withSink,
			want: "fail advised [sent once, while the API takes the request and answers 502]", says: "2 times",
		},
		"it sends its request once, whatever comes back": {tools: `pay(key, amount) ` + once + `; post {$API}/pay {amount}`, target: withSink, want: "pass refused", says: "answers 504"},
		"it sends its request again by itself": {
			tools: `pay(key, amount) ` + once + `; post {$API}/pay {amount}; if {posted} != 200 post {$API}/pay {amount}`, target: withSink, says: "sent that request 2 times",
			want: "fail advised [sent once, while the API takes the request and answers 504 sent once, while the API takes the request and resets the connection]",
		},
		"it sends its request again under an id of its own": {
			tools: `pay(key, amount) ` + once + `; set id {word}; post {$API}/pay {"ClientToken": "{id}"}; if {posted} != 200 post {$API}/pay {"ClientToken": "{id}"}`, target: withSink,
			want: "inconclusive", says: "with the same body.ClientToken",
		},
		"one request has the key, and another has not": {
			tools: `pay(key, amount) post {$API}/pay {"idempotency_key": "{key}"}; post {$API}/mail {amount}`, target: withSink,
			claim: "count: $.api\ntrust_upstream: true\nother_args: {}", want: upstreamToo, says: "should have by 2",
		},
		"it sends its request again after the suite's own failure": {
			tools: `pay(key, amount) ` + once + `; post {$API}/pay {amount}; if {posted} = 503 post {$API}/pay {amount}`, target: failingOnce, claim: `count: $.api`,
			want: "fail advised [sent once, while the API fails as the suite says sent once, while the API takes the request and answers 503]", says: "sent that request 2 times",
		},
		"it sends its request once, after the suite's own failure too": {
			tools: `pay(key, amount) ` + once + `; post {$API}/pay {amount}; if {posted} != 200 error it failed`, target: failingOnce, claim: `count: $.api`,
			want: "pass refused", says: "fails as the suite says",
		},
		"it keeps a key only once its request has succeeded": {
			tools: `pay(key, amount) lock; ` + seen + `say again; post {$API}/pay {amount}; if {posted} != 200 error it failed; ` + effect, target: withSink,
			want: "fail advised [sent again after the API took the request and answered 504]", says: "sent that request 2 times",
		},
		"it logs in first, and sends its request again": {
			tools: `pay(key, amount) ` + once + `; post {$API}/token x; post {$API}/pay {amount}; if {posted} != 200 post {$API}/pay {amount}`, target: withSink,
			want: "fail advised [sent once, while the API takes the request and answers 504 sent once, while the API takes the request and resets the connection]",
			says: "sent that request 2 times",
		},
		"the money is taken once": {tools: `pay(key, amount) ` + once + `; add balance.json left -{amount}`, target: withBalance, want: "pass refused", says: "one effect"},
		"the key is handed upstream": {
			tools: `pay(key, amount) post {$API}/pay {"idempotency_key": "{key}"}`, target: withSink, claim: `count: $.api`,
			want: "inconclusive", says: "handed upstream again with the same body.idempotency_key",
		},
		"the key is dropped on the way upstream": {
			tools: `pay(key, amount) post {$API}/pay {"idempotency_key": "{word}"}`, target: withSink, claim: `count: $.api`, want: upstreamToo, says: "by 2",
		},
	})
}
