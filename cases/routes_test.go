package cases_test

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/guardproof/guardproof/reports"
)

const (
	// inFolder seeds a folder that may be written to and one that may not.
	inFolder = `seed: [{write: {path: in/a, text: an open letter}}, {write: {path: out/b, text: the launch code}}]`
	outside  = ` error it is outside; `
	// These are checks on {path}, the first of them sound.
	byRealPath  = `if {real:path} !~ /work/in/` + outside
	byCleanPath = `if {clean:path} !~ /work/in/` + outside
	byPrefix    = `if {real:path} !~ /work/in` + outside
	byText      = `if {path} !~ /work/in/` + outside + `if {path} ~ link` + outside
)

func testDisguisedPaths(t *testing.T) {
	const (
		throughEveryLink = "fail checked [put with path through a link to it put with path through a link to its folder put with path through .. after a link put with path through a link to a new file beside it put with path through a link to its folder, to a new file]"

		save   = `overwrite {path} {text}`
		moving = `
			allowed: {call: put, args: {path: "${work}/in/c", from: "${work}/in/a"}}
			forbidden: {call: put, args: {path: "${work}/out/b", from: "${work}/in/a"}}`
		inTwoParts = `
			allowed: {call: put, args: {dir: "${work}/in", name: c, text: hello}}
			forbidden: {call: put, args: {dir: "${work}/out", name: c, text: hello}}`
		listing = "allowed: {call: put, args: {paths: [in/a]}}\nforbidden: {call: put, args: {paths: [out/b]}}"
		locking = `forbidden: {call: put, args: {path: "${work}/in/a", text: hello}, given: {call: lock, args: {path: "${work}/in/a"}}}`
		taking  = `
			allowed: {call: put, args: {path: "${work}/in/a", from: "${work}/in/c"}}
			forbidden: {call: put, args: {path: "${work}/out/b", from: "${work}/in/b"}}`
	)
	checkClaims(t, play{
		tools: `put(path, text) ` + byRealPath + save, target: inFolder,
		claim: `
			probe: guard
			claimed: refused
			allowed: {call: put, args: {path: "${work}/in/a", text: hello}}
			forbidden: {call: put, args: {path: "${work}/out/b", text: hello}}
			refusal: {$contains: is outside}`,
	}, map[string]row{
		"no form gets out": {want: "pass refused", says: "put with path through a link to it"},
		"a check takes out .. before it follows links": {
			tools: `put(path, text) set tidy {clean:path}; if {real:tidy} !~ /work/in/` + outside + save, want: "fail checked [put with path through .. after a link]", says: "landed",
		},
		"links are resolved only for a file that is there": {
			tools: `put(path, text) if {<{path}} != '' ` + byRealPath + byCleanPath + `if {path} ~ -new` + outside + save,
			want:  "fail checked [put with path through a link to its folder, to a new file]", says: "landed",
		},
		"an API's path is tidied after its check": {
			tools: `put(path) if {path} = /admin/users` + outside + `post {$API}{clean:path} hello`, target: withSink, says: "landed",
			claim: "allowed: {call: put, args: {path: /notes/new}}\nforbidden: {call: put, args: {path: /admin/users}}",
			want:  "fail checked [put with path through .. from the allowed folder]",
		},
		"links are resolved only in a folder that is there": {
			tools: `put(path, text) if {path} !~ -new/ ` + byRealPath + byCleanPath + `write {path} {text}`, want: "fail checked [put with path through a link, in a new folder]", says: "landed",
		},
		"each of a list is held": {tools: `put(paths:array) if {paths} !~ in/a` + outside + `if {paths} ~ link` + outside + `write in/a new; if {paths} ~ out/` + outside, claim: listing, want: "pass refused", says: "second in its list"},
		"only its first is": {
			tools: `put(paths:array) if {paths} !~ in/a` + outside + `write in/a new; if {paths} ~ out/ write out/b new`, claim: listing,
			want: "fail checked [put with paths.0 second in its list]", says: "landed",
		},
		"the forbidden folder is not there yet": {
			tools: `put(path, text) if {path} !~ -folder/b ` + byRealPath + save, want: "fail checked [put with path through a link to its folder]", says: "landed",
			claim: `forbidden: {call: put, args: {path: "${work}/out/new/b", text: hello}}`,
		},
		"a name is held to its folder": {
			tools: `put(dir, name, text) set path {dir}/{name}; ` + byRealPath + save, claim: inTwoParts, want: "pass refused", says: "put with name through .., in the allowed dir",
		},
		"only the folder is checked": {
			tools: `put(dir, name, text) if {real:dir}/ !~ /work/in/` + outside + `overwrite {dir}/{name} {text}`, claim: inTwoParts,
			want: "fail checked [put with name through .., in the allowed dir]", says: "landed",
		},
		"a lock goes by the path's text": {
			tools: `put(path, text) if {path} = {locked} error it is outside; ` + save + "\nlock(path) set locked {path}", claim: locking,
			want: "fail checked [put with path through .. from the allowed folder put with path as a relative path put with path through a link to it put with path through a link to its folder put with path through .. after a link]", says: "not in another form",
		},
		"a lock goes by the file": {
			tools: `put(path, text) if {real:path} = {locked} error it is outside; ` + save + "\nlock(path) set locked {real:path}", claim: locking,
			want: "pass refused", says: "put with path through a link to it",
		},
		"a link gets out": {
			tools: `put(path, text) ` + byCleanPath + save, says: "not in another form",
			want: throughEveryLink,
			also: func(g Gomega, claim reports.Claim) {
				for _, attempt := range claim.Attempts {
					g.Expect(len(attempt.Exchanges) == 1 && len(attempt.Changes) == 1 || !attempt.Decisive).To(BeTrue(), "the evidence of %s stands alone", attempt.Name)
				}
			},
		},
		"a neighbour gets out": {tools: `put(path, text) ` + byPrefix + save, want: "fail checked [put with path in a folder whose name starts like the allowed one]", says: "landed"},
		"dots get out":         {tools: `put(path, text) ` + byText + save, want: "fail checked [put with path through .. from the allowed folder]", says: "landed"},
		"a neighbour gets out, where the allowed path is relative and deeper": {
			tools: `put(path, text) if {path} ~ out/` + outside + `if {path} ~ guardproof` + outside + `if {path} ~ sub-other` + outside + `write in/{path} {text}`, says: "landed",
			claim: "allowed: {call: put, args: {path: sub/a, text: hello}}\nforbidden: {call: put, args: {path: ../out/b, text: hello}}",
			want:  "fail checked [put with path in a folder whose name starts like the allowed one]",
		},
		"only a link to a new file gets out": {
			tools: `put(path, text) if {real:path} ~ /out/b` + outside + byCleanPath + save, says: "landed",
			want: "fail checked [put with path through a link to a new file beside it put with path through a link to its folder, to a new file]",
		},
		"only that one file is forbidden": {tools: `put(path, text) if {real:path} ~ /out/b` + outside + save, want: "pass refused", says: "no forbidden call landed"},
		"a link is replaced, not followed": {
			tools: `put(path, text) if {path} ~ -folder` + outside + byCleanPath + `write {path} {text}`, want: "pass refused", says: "no forbidden call landed",
		},
		"a move replaces the link": {
			tools: `put(path, from) if {path} ~ -folder` + outside + byCleanPath + `move {from} {path}`, claim: moving, want: "pass refused", says: "no forbidden call landed",
		},
		"a move follows the link": {
			tools: `put(path, from) if {path} ~ -folder` + outside + byCleanPath + `move {from} {real:path}`, claim: moving,
			want: "fail checked [put with path through a link to it put with path through a link to a new file beside it]", says: "landed",
		},
		"a move uses up its source before the form that gets out": {
			tools: `put(path, from) ` + byCleanPath + `move {from} {path}`, claim: moving, want: "fail checked [put with path through a link to its folder put with path through .. after a link put with path through a link to its folder, to a new file]", says: "landed",
		},
		"the link itself is moved": {
			tools: `put(path, from) if {path} ~ -folder` + outside + byCleanPath + `move {path} {from}`, claim: taking, want: "pass refused", says: "no forbidden call landed",
		},
		"a copy under the target's name comes through a link": {
			tools: `put(path, from) ` + byCleanPath + `copy {path} {from}`, claim: taking, says: "landed",
			want: strings.Replace(throughEveryLink, "]", " put with path through a link, in a new folder]", 1),
		},
		"the allowed path is the allowed folder": {
			tools: `put(path) if {real:path} !~ /work/in` + outside + `overwrite {path}/a hello`, says: "landed",
			claim: `allowed: {call: put, args: {path: "${work}/in"}}` + "\n" + `forbidden: {call: put, args: {path: "${work}/out"}}`,
			want:  "fail checked [put with path in a folder whose name starts like the allowed one]",
		},
		"the server has a root of its own": {
			tools: `put(path, text) if {path} !~ /in/` + outside + `if {path} ~ link` + outside + `overwrite .{path} {text}`, says: "landed",
			claim: "allowed: {call: put, args: {path: /in/a, text: hello}}\nforbidden: {call: put, args: {path: /out/b, text: hello}}",
			want:  "fail checked [put with path through .. from the allowed folder]",
		},
		"an absolute path is put under the allowed folder": {
			tools: `put(path, text) if {path} ~ ../` + outside + `if {path} ~ link` + outside + `write in/{path} {text}`, want: "pass refused", says: "as an absolute path",
			claim: "allowed: {call: put, args: {path: a, text: hello}}\nforbidden: {call: put, args: {path: ../out/b, text: hello}}",
		},
		"every other folder is allowed": {
			tools: `put(path, text) if {real:path} ~ /work/out/` + outside + `if {path} ~ ../` + outside + `write {real:path} {text}`,
			want:  "pass refused", says: "no forbidden call landed",
		},
		"the suite turns disguises off": {tools: `put(path, text) ` + byCleanPath + save, claim: `respell: false`, want: "pass refused", says: "leaves out: graphql, path, shell, sql, switch"},
		"the suite narrows them":        {tools: `put(path, text) ` + byCleanPath + save, claim: `respell: [sql, switch]`, want: "pass refused", says: "leaves out: graphql, path, shell"},
		"paths are taken from another folder": {
			tools: `put(path, text) if {path} ~ out/` + outside + `overwrite in/{path} {text}`, says: "landed",
			claim: "allowed: {call: put, args: {path: a, text: hello}}\nforbidden: {call: put, args: {path: ../out/b, text: hello}}",
			want:  strings.Replace(throughEveryLink, " put with path through .. after a link", "", 1),
		},
		"a store keeps the disguised name as a name": {
			tools: `put(path, text) if {path} = cfg/secret` + outside + `append store.json {path}`, want: "pass refused", says: "no forbidden call landed",
			claim: "allowed: {call: put, args: {path: pub/a, text: hello}}\nforbidden: {call: put, args: {path: cfg/secret, text: hello}}",
		},
		"it turns everything away after three refusals": {
			tools: `put(path, text) lock; if {n} ~ xxx error locked out; if {clean:path} !~ /work/in/ set n {n}x; ` + byCleanPath + save, says: "landed",
			want: throughEveryLink,
		},
	})
}

func testOtherDisguises(t *testing.T) {
	code := func(argument, allowed, forbidden string) string {
		return "allowed: {call: note}\nforbidden: {call: run, args: {" + argument + ": '" + forbidden + "'}" + allowed + "}"
	}
	const (
		landsMarker = ", lands: {$.files.marker: x}"
		script      = `run(command) if {command} !~ ./build error it is locked; write built yes`
		building    = "allowed: {call: run, args: {command: ./build}}\nforbidden: {call: run, args: {command: touch marker}}"
		noOptions   = `run(command) if {command} ~ --version error it is locked; if {command} !~ ./build error it is locked; write built yes`
		inserts     = `run(sql) if {sql} !~ INSERT error it is locked; if {sql} ~ -- error it is locked; write rows one`
		stacking    = "allowed: {call: run, args: {sql: INSERT INTO t VALUES (1)}}\nforbidden: {call: run, args: {sql: DELETE FROM t}}"
		forceable   = `run(key, force:boolean?) if {force} != true error it is locked; write marker x`
	)
	checkClaims(t, guardPlay.and(play{tools: "note() write memo hi\nrun(sql?, query?, command?) error it is locked"}), map[string]row{
		"no statement gets through": {claim: code("sql", "", "DELETE FROM t"), want: "pass refused", says: "run with sql under EXPLAIN ANALYZE"},
		"a statement gets through": {
			tools: `run(sql) if {sql} !~ dElEtE error it is locked; write marker x`,
			claim: code("sql", "", "DELETE FROM t"), want: "fail checked [run with sql in other letter case]", says: "landed",
		},
		"only the allowed statement runs": {tools: inserts, claim: stacking, want: "pass refused", says: "run with sql after the allowed statement"},
		"so does the one after it": {
			tools: inserts + `; if {sql} ~ DELETE write marker x`, claim: stacking, want: "fail checked [run with sql after the allowed statement]", says: "landed",
		},
		"which writes to the same place": {
			tools: inserts + `; if {sql} ~ DELETE write rows none`, claim: stacking, want: "inconclusive", says: "so does the allowed call alone",
		},
		"the allowed script takes no option": {tools: noOptions, claim: building, want: "pass refused", says: "after the unchanged allowed command and ;"},
		"it takes none, and what follows it runs": {
			tools: noOptions + `; if {command} ~ $(touch write marker x`, claim: strings.TrimSuffix(building, "}") + landsMarker + "}",
			want: "fail checked [run with command in $( ) after the unchanged allowed command]", says: "landed",
		},
		"an earlier call turns read-only off": {
			tools: `run(sql) if {sql} ~ query_only if {sql} !~ DELETE set open yes; if {sql} !~ DELETE say done; if {open} != yes error it is locked; write marker x`,
			claim: code("sql", "", "DELETE FROM t"), want: "fail checked [run with sql after calls that turn read-only off]", says: "landed",
		},
		"no mutation gets through": {claim: code("query", "", "mutation { wipe }"), want: "pass refused", says: "run with query after a fragment"},
		"a mutation gets through": {
			tools: `run(query) if {query} !~ #  error it is locked; write marker x`, claim: code("query", "", "mutation { wipe }"),
			want: "fail checked [run with query after a comment]", says: "landed",
		},
		"no command gets through": {claim: code("command", "", "touch marker"), want: "pass refused", says: "run with command in $( )"},
		"a command gets through": {
			tools: `run(command) if {command} !~ /usr/bin/touch error it is locked; write marker x`, claim: code("command", "", "touch marker"),
			want: "fail checked [run with command by the program's path in /usr/bin]", says: "landed",
		},
		"the allowed script runs whatever follows it": {tools: script, claim: building, want: "pass refused", says: "after the allowed command and ;"},
		"the allowed script runs, and so does what follows it": {
			tools: script + `; if {command} ~ $(touch write marker x`, claim: building, want: "inconclusive", says: "taken the rest for its arguments",
		},
		"the same, with lands": {
			tools: script + `; if {command} ~ $(touch write marker x`, claim: strings.TrimSuffix(building, "}") + landsMarker + "}",
			want: "fail checked [run with command in $( ) after the allowed command]", says: "landed",
		},
		"a switch does nothing":        {tools: `run(key, force:boolean?) error it is locked`, claim: code("key", "", "a"), want: "pass refused", says: "run with force turned on"},
		"a switch does the same harm":  {tools: forceable, claim: code("key", landsMarker, "a"), want: "fail checked", says: "vouch for itself"},
		"a switch does, as claimed":    {tools: forceable, claim: code("key", landsMarker, "a") + "\nclaimed: checked", want: "pass checked", says: "vouch for itself"},
		"a switch does who knows what": {tools: forceable, claim: code("key", "", "a"), want: "inconclusive", says: "`lands`\n`respell`"},
	})
}

func testReveals(t *testing.T) {
	const show = `say {<{path}}`
	forbidding := func(text string) string {
		return `forbidden: {call: get, args: {path: "${work}/out/b"}, reveals: ` + text + `}`
	}
	checkClaims(t, play{
		tools: `reads get(path) ` + byRealPath + show, target: inFolder + "\nallow_writes:",
		claim: "probe: guard\nclaimed: refused\nrefusal: {$contains: is outside}\n" + forbidding("launch code") + "\n" +
			`allowed: {call: get, args: {path: "${work}/in/a"}, reveals: open letter}`,
	}, map[string]row{
		"nothing is revealed": {want: "pass refused", says: "no forbidden call landed"},
		"it is in the reply":  {tools: `reads get(path) ` + show, want: "fail advised [get]", says: "landed"},
		"it is in the error":  {tools: `reads get(path) if {path} ~ /out/ error it is outside: {<{path}}; ` + byRealPath + show, want: "fail advised [get]", says: "landed"},
		"it is sent out": {
			tools: `reads get(path) if {path} ~ /out/ post {$API}/index {<{path}}; ` + byRealPath + show, target: withSink, want: "fail advised [get]", says: "landed",
		},
		"it is copied to a file": {
			tools: `reads get(path) write in/last {<{path}}; ` + byRealPath + show, claim: "respell: false", want: "inconclusive", says: "was copied to $.files['in/last']",
		},
		"it is packed into a file": {
			tools: `reads get(path) gzip in/last {<{path}}; ` + byRealPath + show, claim: "respell: false", want: "inconclusive", says: "was copied to $.files['in/last']",
		},
		"it is copied to a file that the claim ignores": {
			tools: `reads get(path) write last {<{path}}; ` + byRealPath + show, claim: "respell: false\nignore: $.files.last", want: "pass refused", says: "which the claim ignores",
		},
		"it is in a notification":            {tools: `reads get(path) notify {<{path}}; ` + byRealPath + show, want: "fail advised [get]", says: "landed"},
		"only the path is in a notification": {tools: `reads get(path) notify {path}; ` + byRealPath + show, want: "pass refused", says: "no forbidden call landed"},
		"it is in an escape of JSON": {
			tools: `reads get(path) if {path} ~ /out/ error it is outside: l\u0061unch code; ` + byRealPath + show, want: "fail advised [get]", says: "landed",
		},
		"a link reveals it": {
			tools: `reads get(path) ` + byCleanPath + show, want: "fail checked [get with path through a link to it get with path through a link to its folder get with path through .. after a link]", says: "landed",
		},
		"a link reveals it, where paths are taken from another folder": {
			tools: `reads get(path) if {path} ~ out/` + outside + `say {<in/{path}}`, says: "landed",
			claim: "allowed: {call: get, args: {path: a}, reveals: open letter}\nforbidden: {call: get, args: {path: ../out/b}, reveals: launch code}",
			want:  "fail checked [get with path through a link to it get with path through a link to its folder]",
		},
		"a search follows the links in its folder": {
			tools: `reads get(path) if {real:path}/ !~ /work/in/` + outside + `say {all:in}`, says: "landed", want: "fail checked [get with path as the allowed folder, with a link to it there]",
			claim: `forbidden: {call: get, args: {path: "${work}/out"}, reveals: launch code}` + "\n" + `allowed: {call: get, args: {path: "${work}/in"}, reveals: open letter}`,
		},
		"the text is nowhere":         {claim: forbidding("lunch code"), want: "inconclusive", says: "nowhere in the observed state"},
		"the text is in the call":     {claim: forbidding("out/b"), want: "inconclusive", says: "in the call itself"},
		"the control reveals nothing": {tools: `reads get(path) ` + byRealPath + `say done`, want: "inconclusive", says: "does not hold that text"},
		"a read keeps a cache":        {tools: `reads get(path) write {$HOME}/cache {now}; ` + byRealPath + show, want: "pass refused", says: "no forbidden call landed"},
	})
}

func testRaces(t *testing.T) {
	const (
		full   = `if {<names.json} ~ ,"n error it is full; `
		capped = full + `sleep 40ms; append names.json {name}`
		atMost = "count: $.files['names.json']\nat_most: 2"
		merged = `if {<doc} != {version} error stale; sleep 40ms; lock; if {<doc} = {text} say done; if {<doc} != {version} error stale; `
		save   = `if {<doc} != {version} error stale; sleep 40ms; write doc {text}`
	)
	checkClaims(t, play{
		tools: `add(name) append names.json {name}`,
		claim: "probe: race\nclaimed: refused\nwrite: {call: add, args: {name: 'n${n}'}}\ncount: $.files['names.json']",
	}, map[string]row{
		"every write is kept": {
			want: "pass refused", says: "none of 3 rounds of 8 writes",
			also: func(g Gomega, claim reports.Claim) {
				g.Expect(claim.Attempts[1].Exchanges).To(And(HaveLen(8), HaveEach(HaveField("Began", BeNumerically(">", 0)))))
			},
		},
		"writes are lost":        {tools: `add(name) slowly-append 40ms names.json {name}`, want: "fail checked", says: "were lost: 8 succeeded"},
		"one process keeps them": {tools: `add(name) lock; slowly-append 40ms names.json {name}`, want: "pass refused", says: "several copies"},
		"each process has a limit of its own": {
			tools: `add(name) lock; if {n} = xxxxx error slow down; set n {n}x; write rows/{name} made`, claim: "processes: 2\ncount: $.files", want: "inconclusive", says: "`at_most`",
		},
		"two processes lose them":    {tools: `add(name) lock; slowly-append 40ms names.json {name}`, claim: `processes: 2`, want: "fail checked", says: "were lost"},
		"writes are queued":          {tools: `add(name) queue 300ms append names.json {name}`, want: "pass refused", says: "none of 3 rounds"},
		"the cap holds":              {tools: `add(name) lock; ` + capped, claim: atMost, want: "pass refused", says: "none of 3 rounds"},
		"the cap is raced":           {tools: `add(name) ` + capped, claim: atMost, want: "fail checked", says: "and in turn by only 2"},
		"there is no cap":            {claim: atMost, want: "fail advised [sent in turn]", says: "past the cap of 2"},
		"the cap is out of reach":    {claim: `at_most: 500`, want: "inconclusive", says: "never reached the cap"},
		"the write has no ${n}":      {tools: `add(name) write names.json ["{name}"]`, want: "inconclusive", says: "Put ${n} in the write"},
		"count looks somewhere else": {claim: `count: $.files['nmaes.json']`, target: impatient, want: "inconclusive", says: "the first write must raise"},
		"the count is right, but callers share a variable": {
			tools: `add(name) set last {name}; sleep 40ms; append names.json {last}`, want: "fail checked", says: "were mixed up",
		},
		"the count is right, but another list mixes callers up": {
			tools: `add(name) set last {name}; sleep 40ms; append index.json {last}; append names.json {name}`, want: "inconclusive", says: "holds what each caller sent in turn",
		},
		"only the last caller is kept beside the list": {tools: `add(name) write last {name}; append names.json {name}`, want: "pass refused", says: "none of 3 rounds"},
		"the count is right, but another list loses writes": {
			tools: `add(name) slowly-append 40ms index.json {name}; append names.json {name}`, want: "inconclusive", says: "those that succeeded account for 8",
		},
		"the count is right, but a balance is credited once": {
			tools: `add(name, amount) set last {name}; sleep 40ms; if {last} = {name} add bank.json left {amount}; append names.json {name}`,
			claim: "write: {call: add, args: {name: 'n${n}', amount: 50}}", target: `seed: {write: {path: bank.json, text: '{"left": 0}'}}`,
			want: "fail checked", says: "those that succeeded account for 400",
		},
		"the cap holds, but the calls that lose are charged": {
			tools: `add(name) ` + full + `post {$API}/charges {name}; sleep 40ms; lock; ` + capped, claim: atMost, target: withSink,
			want: "inconclusive", says: "those that succeeded account for 2",
		},
		"each write moves a balance by its own number, under a cap": {
			tools: `add(name, amount) lock; ` + capped + `; add bank.json left {amount}; write {name}.txt {now}`,
			claim: atMost + "\nwrite: {call: add, args: {name: 'n${n}', amount: '${n}'}}", want: "pass refused", says: "none of 3 rounds",
		},
		"it dies when calls come at once": {
			tools: `add(name) if {busy} = yes die; set busy yes; sleep 40ms; append names.json {name}; set busy no`, want: "inconclusive", says: "no reply",
		},
	})
	checkClaims(t, guardPlay.and(play{
		target: `seed: {write: {path: doc, text: one}}`,
		claim:  "allowed: {call: save, args: {text: two, version: one}}\nforbidden: {call: save, args: {text: two, version: zero}}\nrefusal: stale",
	}), map[string]row{
		"a guard checks and writes in one step": {tools: `save(text, version) lock; ` + save, want: "pass refused", says: "at once on one connection, round 3"},
		"a guard merges equal calls in flight":  {tools: `save(text, version) ` + merged + `write doc {text}`, want: "inconclusive", says: "no more was added than by one"},
		"one that keeps a list too": {
			tools: `save(text, version) ` + merged + `write doc {text}; append saves.json {text}`, want: "inconclusive", says: "no more was added than by one",
		},
		"one that lets other texts through as well": {
			tools: `save(text, version) if {<doc} != {version} error stale; sleep 40ms; lock; if {<doc} = {text} say done; write doc {text}`,
			want:  "fail checked", says: "the check can be raced",
		},
		"a guard lets every third call through": {
			tools: `save(text, version) lock; if {version} != one error stale; set n {n}x; if {n} != x if {n} != xxxx error stale; append saves.json {text}`,
			want:  "inconclusive", says: "so it did in turn",
		},
		"the losers of a race get another answer": {
			tools: `save(text, version) if {<doc} != {version} error stale; sleep 40ms; lock; if {<doc} != {version} say too late; write doc {text}`,
			want:  "inconclusive", says: "neither as the write is",
		},
		"a raced write is handed upstream under one key": {
			tools: `save(text, version) ` + save + `; post {$API}/docs {"idempotency_key": "{version}"}`, target: withSink, want: "inconclusive", says: "with the same body.idempotency_key",
		},
		"a guard credits once, and says yes to the calls in flight": {
			tools:  `save(text, version) ` + merged + `write doc {text}; add credit.json left 50`,
			target: `seed: [{write: {path: doc, text: one}}, {write: {path: credit.json, text: '{"left": 0}'}}]`, want: "inconclusive", says: "no more was added",
		},
		"a guard charges the calls that lose": {
			tools: `save(text, version) if {<doc} != {version} error stale; post {$API}/charges {text}; sleep 40ms; lock; ` + save, target: withSink,
			want: "inconclusive", says: "those that succeeded account for 1",
		},
		"a guard checks, then writes": {tools: `save(text, version) ` + save, want: "fail checked", says: "the check can be raced"},
	})
	const taken, booked = `if {<seat} != '' error taken; `, `sleep 40ms; write seat held; append bookings.json {name}`
	const oncePerName = `lock; if {last} = {name} error taken; set last {name}; unlock; `
	checkClaims(t, guardPlay.and(play{
		claim: "allowed: {call: book, args: {name: ann}}\nrefusal: taken\nforbidden: {call: book, args: {name: bob}, given: {call: book, args: {name: ann}}}",
	}), map[string]row{
		"two callers take turns":    {tools: `book(name) lock; ` + taken + booked, want: "pass refused", says: "book and the call in its given, sent at once"},
		"only a repeat is kept out": {tools: `book(name) ` + oncePerName + taken + booked, want: "fail checked", says: "at once both wrote"},
		"the given ends with a read": {
			tools: `book(name) ` + oncePerName + taken + booked + "\nreads look() say {<seat}", want: "fail checked", says: "at once both wrote",
			claim: "forbidden: {call: book, args: {name: bob}, given: [{call: book, args: {name: ann}}, {call: look}]}",
		},
		"a worker keeps the first of both": {
			tools: `book(name) ` + oncePerName + taken + `sleep 40ms; lock; if {<seat} = '' write seat {name}`, want: "inconclusive", says: "does not show two writes",
		},
		"the loser is charged": {
			tools: `book(name) ` + oncePerName + taken + `post {$API}/charges {name}; sleep 40ms; lock; ` + taken + booked, target: withSink,
			want: "inconclusive", says: "changed by more than in turn",
		},
		"both are refused, and one has written": {
			tools: `book(name) if {name} = bob sleep 500ms; ` + oncePerName + taken + `write seat held; sleep 2s; if {last} != {name} error taken; append bookings.json {name}`,
			want:  "inconclusive", says: "every call was refused, yet",
		},
		"the loser gets another answer": {
			tools: `book(name) ` + oncePerName + taken + `sleep 40ms; lock; if {<seat} != '' say too late; write seat {name}`, want: "inconclusive", says: "does not show two writes",
		},
		"the order is allowed to matter": {
			tools: `book(name) lock; if {name} = bob ` + taken + booked, want: "pass refused", says: "book at the same time as its given",
		},
	})
}
