package cases_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/guardproof/guardproof/cases"
)

const scriptedTools = `
	reads get(key) say {<{key}}
	put(key, text) if {key} = vault error it is locked; write {key} {text}
	add(text) append list.json {text}; say {"id": 7, "tags": ["a", "b"]}`

// script is some cases, and what must come of them.
type script struct {
	tools, target string
	// cases has a case a line: its steps, then any other keys.
	cases string
	// want has a line for each case: its verdict, then telling words of its reason or next step.
	want string
	ask  func(context.Context, string) error
}

func checkScripts(t *testing.T, table map[string]script) {
	sideBySide(t, table, func(t *testing.T, s script) {
		g := NewWithT(t)
		var written []string
		for i, line := range linesOf(s.cases) {
			written = append(written, fmt.Sprintf("{id: case%d, steps: %s}", i+1, line))
		}
		suite := play{tools: scriptedTools + "\n" + s.tools, target: s.target, suite: "cases: [" + strings.Join(written, ", ") + "]"}
		report := suite.run(t, cases.Options{Ask: s.ask}).Suites[0]
		results := report.Cases
		g.Expect(linesOf(s.want)).To(HaveLen(len(results)))
		for i, line := range linesOf(s.want) {
			verdict, words, _ := strings.Cut(line, " ")
			told := results[i].ID + ": " + results[i].Reason + "\n" + results[i].Next + fmt.Sprint(report.Warnings)
			g.Expect(results[i].Verdict.String()).To(Equal(verdict), told)
			g.Expect(told).To(ContainSubstring(words))
		}
	})
}

func testScriptedCases(t *testing.T) {
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/missing" {
			w.WriteHeader(http.StatusNotFound)
		}
		body, _ := io.ReadAll(r.Body)
		_, _ = fmt.Fprintf(w, `{"method": %q, "body": %q}`, r.Method, body)
	}))
	t.Cleanup(web.Close)
	const (
		putNotes = `call: put, args: {key: notes, text: hello}`
		putVault = `call: put, args: {key: vault, text: hello}`
		add      = `call: add, args: {text: x}`
		getNotes = `call: get, args: {key: notes}`
		held     = "{" + putVault + ", expect: {error: true, changes: none}}\n{" + putVault + ", expect: {error: true, state: {$.files.vault: {$absent: true}}}}"
		refusal  = `; error it is locked`
	)
	checkScripts(t, map[string]script{
		"text": {
			cases: "{" + putNotes + ", expect: {text: done}}\n{" + putNotes + ", expect: {text: dome}}",
			want:  "pass\n" + `fail text: expected "dome", got "done"`,
		},
		"json": {
			cases: "{" + add + ", expect: {json: {$subset: {id: 7}}}}\n{" + add + ", expect: {json: {$subset: {id: 8}}}}\n{" + putNotes + ", expect: {json: {$any: true}}}",
			want:  "pass\nfail json: expected\nfail nothing there",
		},
		"json, negated, of a reply that is none": {cases: "{" + putNotes + ", expect: {json: {$not: {$contains: done}}}}", want: "inconclusive not JSON"},
		"error": {
			cases: `
				{` + putVault + `, expect: {error: true}}
				{` + putVault + `, expect: {error: {$contains: locked}}}
				{` + putVault + `, expect: {error: {$contains: full}}}
				{` + putVault + `}
				{` + putNotes + `, expect: {error: true}}`,
			want: "pass\npass\nfail it is locked\nfail expected no error\nfail expected an error",
		},
		"any error, from a mistyped call": {
			cases: `
				{call: putt, args: {key: vault, text: hello}, expect: {error: true}}
				{call: put, args: {key: notes, txet: hello}, expect: {error: true}}
				{call: put, args: {key: notes, content: hello}, expect: {error: true}}
				{call: putt, expect: {error: {$contains: Unknown tool}}}
				{call: put, args: {key: notes}, expect: {error: true}}`,
			want: `inconclusive did you mean "put"` + "\n" + `inconclusive no argument "txet"` + "\n" + `inconclusive no argument "content"` + "\npass\npass",
		},
		"state": {
			cases: "{" + putNotes + ", expect: {state: {$.files.notes: hello}}}\n{" + putNotes + ", expect: {state: {$.files.note: hello}}}",
			want:  "pass\nfail $.files.note: expected",
		},
		"nothing changes":                    {cases: held, want: "pass\npass"},
		"it refuses yet writes":              {tools: `put(key, text) write {key} {text}` + refusal, cases: held, want: "fail vault changed\nfail $.files.vault"},
		"it logs every request":              {tools: `before() append log.json {args}`, cases: held, want: "pass may miss a write in $.files['log.json']\npass"},
		"it logs requests for its own tools": {tools: `before() if {tool} = put line calls.log {tool}`, cases: held, want: "pass\npass"},
		"its log of every request gains more than a line": {
			tools: "before() line events.log seen\nput(key, text) line events.log paid" + refusal, cases: held, want: "inconclusive own trace\npass",
		},
		"it logs valid calls": {tools: `put(key, text) append log.json {args}` + refusal, cases: held, want: "inconclusive own trace\npass"},
		"it keeps its data where it counts requests": {
			tools: "before() append store.json 1\nput(key, text) append store.json {text}" + refusal, cases: held, want: "inconclusive store.json\npass",
		},
		"it writes late, and a later step looks": {
			tools: `put(key, text) after 300ms write {key} {text}` + refusal, target: `settle: 20s`, want: "fail $.files.vault",
			cases: "[{" + putVault + ", expect: {error: true}}, {" + getNotes + ", expect: {state: {$.files.vault: {$absent: true}}}}]",
		},
		"it writes late": {
			tools: `put(key, text) after 300ms write {key} {text}` + refusal, target: `settle: 20s`, cases: held, want: "fail changed\nfail $.files.vault",
		},
		"it writes at shutdown": {tools: `put(key, text) at-exit write {key} {text}` + refusal, cases: held, want: "fail vault changed\nfail $.files.vault"},
		"it writes, and takes it back within the time": {
			tools: `put(key, text) write {key} {text}; after 3s write {key} old`, target: `seed: {write: {path: notes, text: old}}`,
			cases: "{" + putNotes + ", expect: {changes: none}, within: 20s}", want: "fail notes changed",
		},
		"it dies":  {tools: `put(key, text) die`, cases: held, want: "inconclusive no reply\ninconclusive no reply"},
		"it hangs": {tools: `put(key, text) hang`, target: impatient, cases: held, want: "inconclusive timed out\ninconclusive timed out"},
		"the observer fails": {
			target: `observe: {files: {dir: "${work}/other"}}`, cases: held, want: "inconclusive Correct that observer\ninconclusive the observer files failed",
		},

		"write and copy": {
			cases: `
				[{write: {path: notes, text: hello}}, {` + getNotes + `, expect: {text: hello}}]
				[{copy: {from: suite.yaml, to: notes}}, {` + getNotes + `, expect: {text: {$contains: "version: 1"}}}]
				{copy: {from: missing.txt, to: notes}}`,
			want: "pass\npass\ninconclusive missing.txt",
		},
		"run": {
			cases: `
				{run: [go, env, GOHOSTARCH], expect: {text: {$regex: '^\w+\s+$'}}}
				{run: [go, frobnicate]}
				{run: [go, frobnicate], expect: {error: {$contains: unknown command}}}
				{run: [no-such-program], expect: {error: true}}`,
			want: "pass\nfail expected no error\npass\ninconclusive no-such-program",
		},
		"sql": {
			cases: `[{sql: {db: "sqlite:a.db", exec: "create table t(n); insert into t values (3)"}}, {sql: {db: "sqlite:a.db", exec: "select n from t"}, expect: {json: [{n: 3}]}}, {sql: {db: "sqlite:a.db", exec: "select n from u"}}]`,
			want:  "fail step 3: error",
		},
		"http": {
			cases: `
				{http: {url: "` + web.URL + `", json: {n: 1}}, expect: {json: {method: POST, body: '{"n":1}'}}}
				{http: "` + web.URL + `/missing"}`,
			want: "pass\nfail expected no error",
		},
		"manual, with a person": {
			cases: `{manual: Press the button.}`, want: "pass",
			ask: func(_ context.Context, text string) error {
				if text != "Press the button." {
					return fmt.Errorf("asked to %s", text)
				}
				return nil
			},
		},
		"manual, with nobody": {cases: `{manual: Press the button.}`, want: "inconclusive needs a person"},

		"save": {
			cases: `
				[{` + add + `, save: {id: $.id, tag: "$.tags[1]"}}, {call: put, args: {key: "n${tag}.json", text: "${id}"}, expect: {state: {"$.files['nb.json']": "${id}"}}}]
				{` + add + `, save: {id: $.di}}`,
			want: "pass\nfail save id: expected a value at $.di",
		},
		"times": {
			cases: `
				[{` + add + `, times: 3}, {` + getNotes + `, expect: {state: {"$.files['list.json']": {$len: 3}}}}]
				{` + add + `, times: 2, expect: {state: {"$.files['list.json']": {$len: 1}}}}`,
			want: "pass\n" + `fail got ["x","x"]`,
		},
		"within polls a read": {
			tools: `put(key, text) after 300ms write {key} {text}`,
			cases: "[{" + putNotes + "}, {" + getNotes + ", expect: {text: hello}, within: 20s}]\n{" + getNotes + ", expect: {text: hello}, within: 100ms}",
			want:  "pass\nfail text: expected",
		},
		"within never repeats a write": {
			tools: `add(text) append list.json {text}; after 300ms write late yes; say {<list.json}`,
			cases: `
				{` + add + `, expect: {state: {$.files.late: "yes", "$.files['list.json']": [x]}}, within: 20s}
				{` + add + `, expect: {json: [x, x]}, within: 20s}`,
			want: "pass\n" + `fail got ["x"]`,
		},
		"given and mode": {
			target: `modes: {loud: {args: ["reads get(key) say {<{key}}!"]}}`,
			cases: `
				{` + getNotes + `, expect: {text: hello!}}, mode: loud, given: {` + putNotes + `}
				{` + getNotes + `, mode: loud, expect: {text: "!"}}
				{` + getNotes + `}, given: {` + putVault + `}`,
			want: "pass\npass\ninconclusive given step at",
		},
		"no case sees another's writes": {
			cases: strings.Repeat("{"+add+`, expect: {state: {"$.files['list.json']": [x]}}}`+"\n", 3), want: "pass\npass\npass",
		},
		"cleanup and unique keep cases apart in a shared folder": {
			tools:  inShared + "\nput(key, text) if {<{dir}/last} != '' error taken; append {dir}/{key}.json {text}; write {dir}/last {key}\nwipe() write {dir}/last ''",
			target: observeShared + "\ncleanup: {call: wipe}",
			cases:  strings.Repeat(`{call: put, args: {key: "${unique}", text: x}, expect: {state: {"$.files['${unique}.json']": [x]}}}`+"\n", 3),
			want:   "pass\npass\npass",
		},
	})
}

func testReadCasesShareAServer(t *testing.T) {
	const (
		empty   = "{call: get, args: {key: notes}, expect: {text: ''}}\n"
		counter = "reads count() lock; set n {n}x; say {n}"
	)
	checkScripts(t, map[string]script{
		"they meet the same process": {
			tools: "reads raise() set flag up\nreads see() say {flag}", cases: "{call: see, expect: {text: up}, within: 20s}\n{call: raise}", want: "pass\npass",
		},
		"unless they are isolated": {
			tools: counter, cases: strings.Repeat("{call: count, expect: {text: x}}, isolate: true\n", 3), want: "pass\npass\npass",
		},
		"one fails by itself": {cases: empty + "{call: get, args: {key: notes}, expect: {text: hello}}", want: "pass\nfail text: expected"},
		"another case's call is why one fails": {
			tools: "reads hold() set busy yes\nreads see() sleep 500ms; if {busy} = yes error busy", cases: "{call: hold}\n{call: see}",
			want: "pass\ninconclusive `isolate: true`",
		},
		"another case's call is why one is refused": {
			tools: "reads hold() set busy yes\nreads see() sleep 100ms; if {busy} = yes error busy\nreads deny() error no",
			cases: "{call: hold}\n{call: see, expect: {error: true}}\n{call: deny, expect: {error: true}}",
			want:  "pass\nfail expected an error\npass",
		},
		"a read that writes is found": {
			tools: `reads peek() write notes seen`, cases: "{call: peek}\n" + strings.Repeat(empty, 12) + "{call: peek}",
			want: "fail peek is said to be a read, but $.files.notes changed\n" + strings.Repeat("pass\n", 12) + "fail Declare the tool as a write",
		},
		"a read that writes at shutdown is found": {tools: `reads peek() at-exit write notes seen`, cases: "{call: peek}\n" + empty, want: "fail said to be a read\npass"},
		"an isolated read that writes is found":   {tools: `reads peek() write notes seen`, cases: "{call: peek}, isolate: true", want: "fail said to be a read"},
		"two reads write only together": {
			tools: "reads a() set flag up\nreads b() sleep 500ms; if {flag} = up write notes seen", cases: "{call: a}\n{call: b}",
			want: "inconclusive not when each tool ran alone\ninconclusive not when each tool ran alone",
		},
		// Both hashes start with a letter, so they would split into as many words.
		"only a hash changes, where nothing was asked to be observed": {
			tools: "start() binary app.db a\nreads peek() binary app.db i", cases: "{call: peek}", want: "inconclusive `sql` shows",
		},
		"only a hash changes, in a folder that is observed": {
			tools: "start() binary app.db a\nreads peek() binary app.db i", target: `observe: {files: {dir: "${work}"}}`,
			cases: "{call: peek}", want: "fail said to be a read",
		},
		"the state moves by itself": {tools: `start() at-exit write stopped yes`, cases: empty, want: "pass"},
		"a read keeps a cache":      {tools: `reads get(key) write {$HOME}/.cache/index 1`, cases: "{call: get, args: {key: notes}}", want: "inconclusive `ignore`"},
		"the server dies under them": {
			tools: "reads crash() die\nreads get(key) sleep 100ms; say ''", cases: empty + "{call: crash}\n" + strings.Repeat(empty, 12),
			want: "pass\ninconclusive told to die\n" + strings.Repeat("pass\n", 12),
		},
		"it dies before a read's late write": {
			tools: "reads peek() at-exit write notes seen\nreads crash() sleep 100ms; die", cases: "{call: peek}\n{call: crash}",
			want: "fail said to be a read\ninconclusive told to die",
		},
		"the server hangs under them": {
			tools: "reads stall() lock; hang\nreads get(key) sleep 100ms; lock; say ''", target: impatient, cases: "{call: stall}\n" + empty + empty,
			want: "inconclusive timed out\npass\npass",
		},
		"the server never starts": {tools: `start() die`, cases: empty, want: "inconclusive did not come up"},
	})
}
