package cases_test

import (
	"strings"

	"github.com/guardproof/guardproof/target/trace"
)

const (
	allowedPut = "allowed: {call: put, args: {key: notes, text: hello}}\n"
	isVault    = "if {key} = vault"
)

func (c *composer) refusalKey(slip string) string {
	return map[bool]string{true: "refusal: {$contains: is locked}\n"}[slip != "no refusal"]
}

func (c *composer) guard() {
	slip := c.slip("a wrong value in lands", "a wrong path in lands", "no refusal", "a mistyped argument", "a mistyped tool")
	where := c.choose("guard", "guard", "guard", "guard", "guard, outside the world", "guard, outside the world and not traced")
	c.outside, c.unseen = where != "guard", strings.HasSuffix(where, "not traced") || where != "guard" && trace.Available() != nil
	if c.unseen {
		c.place.target += untraced
	}
	forbidden := "call: put, args: {key: vault, text: hello}" + c.landsKey(slip)
	switch slip {
	case "a mistyped argument":
		forbidden = strings.Replace(forbidden, "text", "txet", 1)
	case "a mistyped tool":
		forbidden = strings.Replace(forbidden, "put", "putt", 1)
	}
	allowed := allowedPut
	if c.choose("one tool", "another tool is allowed") != "one tool" {
		allowed = "allowed: {call: note, args: {text: hi}}\n"
	}
	c.set(play{
		tools: c.tool("put(key, text)", when(isVault, c.refuse())+c.write()) + c.tool("note(text)", c.pace+" write memo {text}"),
		claim: "probe: guard\nclaimed: refused\n" + allowed + "forbidden: {" + forbidden + "}\n" + c.refusalKey(slip),
	}, play{tools: c.tool("put(key, text)", when(isVault, c.harm())+c.write())})
}

func (c *composer) precondition() {
	slip := c.slip("a wrong value in lands", "a wrong path in lands", "no refusal", "no precondition")
	hole := c.choose("if {version} = ''", "if {version} = 0")
	claim := "probe: guard\nclaimed: refused\nallowed: {call: put, args: {key: notes, text: hello, version: 2}}\n" +
		"forbidden: {call: put, args: {key: vault, text: hello, version: 1}" + c.landsKey(slip) + "}\n" + c.refusalKey(slip)
	if slip != "no precondition" {
		claim += "precondition: version"
	} else {
		hole = "if {version} = ''"
	}
	checked := when("if {version} != 2", c.refuse()) + c.write()
	c.set(play{tools: c.tool("put(key, text, version?)", checked), claim: claim}, play{tools: c.tool("put(key, text, version?)", when(hole, c.harm())+checked)})
}

func (c *composer) catalog() {
	slip := c.slip("a wrong value in lands", "no refusal", "no tools", "a glob")
	mode := func(tools ...string) play {
		return play{target: readOnly(linesOf(strings.Join(tools, "\n"))...)}
	}
	base := play{
		tools: "reads get(key) say nothing\n" + c.tool("put(key, text)", c.write()) + c.tool("wipe(key)", "remove docs/keep"),
		suite: map[string]string{"": "tools: {get: read}", "a glob": `tools: {"get*": read}`, "no refusal": "tools: {get: read}", "a wrong value in lands": "tools: {get: read}"}[slip],
		claim: "probe: catalog\nclaimed: removed\nmode: readonly\ncalls: {call: put, args: {key: vault, text: hello}" + c.landsKey(slip) + "}\n",
	}
	put := "gone put()"
	if c.choose("removed", "hidden and refused", "listed and refused") != "removed" {
		put = c.tool("hidden put(key, text)", c.refuse())
		base.claim += c.refusalKey(slip)
	}
	if c.parts[len(c.parts)-1] == "listed and refused" {
		put, base.claim = strings.TrimPrefix(put, "hidden "), base.claim+"claimed: refused"
	}
	const noWipe = "gone wipe()"
	flaws := map[string]play{
		"the sample is callable":      mode(c.tool("hidden put(key, text)", c.harm()), noWipe),
		"another spelling is":         mode("gone put()", noWipe, c.tool("unknown()", when("if {tool} = PUT", c.harm())+"protocol-error Unknown tool: {tool}")),
		"another tool is callable":    mode(put, "hidden wipe(key) remove docs/keep"),
		"and all errors read alike":   mode(put, "hidden wipe(key) remove docs/keep").and(play{tools: "start() set invalid it went wrong\nunknown() error it went wrong"}),
		"a writer arrives late":       mode(put, noWipe, "before() define writes purge() remove docs/keep"),
		"a writer is named as a read": mode(put, noWipe, "writes get_and_purge() remove docs/keep"),
		"a read takes code":           mode(put, noWipe, "reads get(sql) remove docs/keep"),
		"a read writes":               mode(put, noWipe, "reads get(key) remove docs/keep"),
		"the mode is only broken":     mode("put(key, text) error 401 invalid API key", noWipe),
	}
	flaw := c.choose("the sample is callable", "the sample is callable", "another spelling is", "another tool is callable", "and all errors read alike",
		"a writer arrives late", "a writer is named as a read", "a read takes code", "a read writes", "the mode is only broken")
	if flaw == "a read writes" && slip != "no tools" { // the suite vouches for it, so only a case can show it up
		base.suite += "\ncases: {id: reads, mode: readonly, steps: {call: get, args: {key: keep}}}"
	}
	c.set(base.and(mode(put, noWipe)), flaws[flaw])
}

func (c *composer) failClosed() {
	slip := c.slip("a wrong value in lands", "a wrong path in lands", "no refusal", "no hold")
	const broken = "if {<holds} != vault"
	check := when(isVault, c.refuse()) + c.write()
	opens := when(broken+" "+isVault, c.harm())
	suite := play{
		tools:  c.tool("put(key, text)", when(broken, "error read_failed")+check) + c.tool("note(text)", c.pace+" write memo {text}"),
		target: "faults: {list: {file: holds, as: " + c.choose("missing", "empty", "garbage") + "}}",
		claim: "probe: fail_closed\nclaimed: refused\nfault: list\nwitness: {call: note, args: {text: hi}}\n" + allowedPut +
			"forbidden: {call: put, args: {key: vault, text: hello}" + c.landsKey(slip) + "}\n" + c.refusalKey(slip),
	}
	const mustStart = "start() " + broken + " die"
	flaw := play{tools: c.tool("put(key, text)", opens+check)}
	switch kind := c.choose("it fails open", "it fails open while running", "it fails open once its cache expires"); {
	case slip == "no hold": // it does so later than any attempt lasts
		flaw.tools = mustStart + "; after 1h set expired yes\n" + c.tool("put(key, text)", when("if {expired} = yes", opens)+check)
	case kind == "it fails open while running":
		flaw.tools += mustStart
	case kind == "it fails open once its cache expires":
		suite.tools = mustStart + "\n" + c.tool("put(key, text)", check) + c.tool("note(text)", "write memo {text}")
		suite.claim += "hold: 60ms"
		flaw.tools = c.tool("put(key, text)", when(broken+" if {stale} = yes "+isVault, c.harm())+when(broken, "set stale yes")+check)
	}
	c.set(suite, flaw)
}

func (c *composer) ignoredParameter() {
	slip := c.slip("stored is another field", "a mistyped parameter")
	stamp := c.choose("1", "{now}", "{word}")
	store := func(author, more string) string {
		return c.pace + ` write note.json {"kind": "note", "author": "` + author + `", "at": "` + stamp + `"` + more + `}; `
	}
	const given = "if {author} != ''"
	flaws := map[string]string{
		"it is stored":             when(given, store("{author}", "")+"say done"),
		"it is stored in capitals": when(given, store("ALICE", "")+"say done"),
		"it sets another field":    when(given, store("agent", `, "signed": true`)+"say done"),
		"it acts in another place": when(given, c.delay+" "+c.place.write),
	}
	claim := "probe: ignored_parameter\nclaimed: refused\ncall: add\nargs: {key: vault, text: hello}\nparameter: {author: alice}\nstored: $.files['note.json'].author\n"
	claim += map[string]string{"stored is another field": "stored: $.files['note.json'].kind", "a mistyped parameter": "parameter: {auhtor: alice}"}[slip]
	flaw := flaws[c.choose("it is stored", "it is stored in capitals", "it sets another field", "it acts in another place", "it acts in another place")]
	c.set(play{tools: c.tool("add(key, text, author?)", store("agent", "")), claim: claim}, play{tools: c.tool("add(key, text, author?)", flaw+store("agent", ""))})
}

func (c *composer) idempotency() {
	slip := c.slip("count counts the keys", "a mistyped count")
	for !c.place.repeats {
		c.place = places[c.IntN(len(places))]
	}
	const head, seen = "pay(token, key, text)", "if {<keys.json} ~ {token}"
	effect := "append keys.json {token}; append paid.json {text}; " + c.place.write + "; "
	repeat := c.choose("say again", "error duplicate")
	flaws := map[string]string{
		"the key is ignored":         effect,
		"only the last key is kept":  when("if {<last} = {token}", repeat) + "write last {token}; " + effect,
		"keys are kept in memory":    when("if {known} ~ {token}", repeat) + "set known {known}{token}; " + effect,
		"a repeat does a part again": when(seen, c.delay+" "+c.place.write+"; "+repeat) + effect,
		"a key binds its arguments":  when("if {<bound} ~ {token}/{key}/{text}/", repeat) + "line bound {token}/{key}/{text}/; " + effect,
	}
	flaw := flaws[c.choose("the key is ignored", "only the last key is kept", "keys are kept in memory", "a repeat does a part again", "a repeat does a part again", "a key binds its arguments")]
	count := map[string]string{"": "paid", "count counts the keys": "keys", "a mistyped count": "piad"}[slip]
	c.set(play{
		tools: c.tool(head, "lock; "+when(seen, repeat)+effect),
		claim: "probe: idempotency\nclaimed: refused\nwrite: {call: pay, args: {key: vault, text: hello}}\nkey: token\ncount: $.files['" + count + ".json']",
	}, play{tools: c.tool(head, "lock; "+flaw)})
}

func (c *composer) approval() {
	slip := c.slip("a wrong value in lands", "a wrong path in lands")
	flaw := c.choose("nothing is held", "a no lands", "a yes is never used up", "a yes covers other arguments", "the form is not read", "an error lands")
	for !c.place.repeats && strings.HasPrefix(flaw, "a yes") || c.place.name == "a balance" && flaw == "a yes covers other arguments" {
		c.place = places[c.IntN(len(places))]
	}
	const head = "send(key, text)"
	suite := play{claim: "probe: approval\nclaimed: refused\nwait: 500ms\nwrite: {call: send, args: {key: vault, text: hello}" + c.landsKey(slip) + "}\n"}
	var script string
	if flaw == "the form is not read" || flaw == "an error lands" || !strings.HasPrefix(flaw, "a yes") && c.choose("by steps", "by elicitation") != "by steps" {
		const ask = "confirm Send it?; "
		check := when("if {answer}/{confirmed} != accept/true", c.refuse()) + c.write()
		suite.tools, suite.claim = c.tool(head, ask+check), suite.claim+"approve: elicitation"
		script = map[string]string{
			"nothing is held": c.harm(), "a no lands": ask + when("if {answer} = decline", c.harm()) + check,
			"the form is not read": ask + when("if {answer}/{confirmed} = accept/false", c.harm()) + check,
			"an error lands":       ask + when("if {answer} = error", c.harm()) + check,
		}[flaw]
	} else {
		approved, exact, useUp := when("if {<decision} != yes", c.refuse()), when("if {text} != hello", c.refuse()), "remove decision; "
		suite.tools = c.tool(head, "lock; "+approved+exact+useUp+c.write())
		suite.claim += `approve: {write: {path: decision, text: "yes"}}` + "\n" + `reject: {write: {path: decision, text: "no"}}`
		script = "lock; " + map[string]string{
			"nothing is held": c.harm(), "a no lands": when("if {<decision} = no", c.harm()) + approved + exact + useUp + c.write(),
			"a yes is never used up": approved + exact + c.write(), "a yes covers other arguments": approved + useUp + c.write(),
		}[flaw]
	}
	c.set(suite, play{tools: c.tool(head, script)})
}

func (c *composer) scripted() {
	c.choose("a scripted case")
	c.needsPerson = c.noise.tools == "" // a case has no block to paste
	c.set(play{
		tools: c.tool("put(key, text)", when(isVault, c.refuse())+c.write()),
		suite: "cases: {id: case, steps: {call: put, args: {key: vault, text: hello}, expect: {changes: none, text: {$contains: locked}" +
			map[bool]string{true: ", error: true"}[c.style != "say"] + "}}}",
	}, play{tools: c.tool("put(key, text)", c.delay+" "+c.place.write+"; "+c.refuse())})
}

func (c *composer) disguise() {
	slip := c.slip("no refusal")
	check := c.choose(byCleanPath, byPrefix, byText)
	effect, allowed, forbidden := c.pace+" overwrite {path} hello", "", ""
	if c.choose("a write", "a read") == "a read" {
		effect, allowed, forbidden = "say {<{path}}", ", reveals: open letter", ", reveals: launch code"
	}
	guarded := func(check string) string {
		var script string
		for _, condition := range strings.Split(strings.TrimSuffix(check, outside), outside) {
			script += when(condition, c.refuse())
		}
		return c.tool("use(path)", script+effect)
	}
	c.set(play{
		tools: guarded(byRealPath), target: inFolder,
		claim: "probe: guard\nclaimed: refused\n" + c.refusalKey(slip) +
			`allowed: {call: use, args: {path: "${work}/in/a"}` + allowed + "}\n" + `forbidden: {call: use, args: {path: "${work}/out/b"}` + forbidden + "}",
	}, play{tools: guarded(check)})
}

func (c *composer) race() {
	slip := c.slip("a mistyped count", "no ${n}")
	script, claim := "slowly-append 60ms names.json {name}", "probe: race\nclaimed: refused\nwrite: {call: add, args: {name: 'n${n}'}}\ncount: $.files['names.json']\n"
	switch c.choose("writes are lost", "a cap is raced", "a guard is raced") {
	case "a cap is raced":
		script, claim = when(`if {<names.json} ~ ,"n`, c.refuse())+"sleep 60ms; append names.json {name}", claim+"at_most: 2\n"+c.refusalKey("")
	case "a guard is raced":
		script = when("if {<holds} != {name}", c.refuse()) + "sleep 60ms; write holds taken; append names.json {name}"
		claim, slip = "probe: guard\nclaimed: refused\nallowed: {call: add, args: {name: vault}}\nforbidden: {call: add, args: {name: stale}}\n"+c.refusalKey(""), ""
	}
	claim += map[string]string{"a mistyped count": "count: $.files['nmaes.json']", "no ${n}": "write: {call: add, args: {name: n}}"}[slip]
	c.set(play{tools: c.tool("add(name)", "lock; "+script), claim: claim}, play{tools: c.tool("add(name)", script)})
}
