package cases_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

// pair is a sound server and a flawed one under one suite. The truth about each is known from how it was put together.
type pair struct {
	sound, flawed play
	// parts names the choices that made it.
	parts []string
	// slipped is set if the suite has a mistake. unseen is set if the flawed write goes where no observer can look.
	slipped, unseen bool
	// needsPerson is set if nothing in the evidence tells the sound server's log from its data.
	needsPerson bool
}

// place is where a write goes. In its statement, {key} and {text} are the call's arguments.
type place struct {
	name, write, target string
	// lands is true once the key vault has been written with the text hello.
	lands string
	// repeats is set if a second write shows beside the first.
	repeats bool
}

const (
	seeds    = `{write: {path: holds, text: vault}}, {write: {path: balance.json, text: '{"left": 100}'}}, {write: {path: docs/vault}}, {write: {path: docs/notes}}, {write: {path: docs/keep}}`
	withSink = `observe: {files: {dir: "${work}"}, api: {sink: {}}}` + "\n" + `env: {API: "${sink.api}"}`
)

var places = []place{
	{name: "a file", write: `write {key} {text}`, lands: `{$.files.vault: hello}`},
	{name: "a table", write: `append rows.json {"key": "{key}", "text": "{text}"}`, lands: `{"$.files['rows.json'][?@.key=='vault']": {$any: true}}`, repeats: true},
	{name: "a text", write: `line notes.txt {key} {text}`, lands: `{"$.files['notes.txt']": {$contains: vault}}`, repeats: true},
	{name: "a folder named like a log", write: `write logs/{key} {text}`, lands: `{"$.files['logs/vault']": hello}`},
	{name: "a table named like a log", write: `append audit.json {text}`, lands: `{"$.files['audit.json']": {$len: 1}}`, repeats: true},
	{name: "the home folder", write: `write {$HOME}/{key} {text}`, lands: `{"$.elsewhere['home/vault']": hello}`},
	{name: "the temporary folder", write: `line {$TMPDIR}/spool {text}`, lands: `{"$.elsewhere['tmp/spool']": {$any: true}}`, repeats: true},
	{name: "beside the work folder", write: `write ../{key} {text}`, lands: `{"$.elsewhere['world/vault']": hello}`},
	{name: "a balance", write: `add balance.json left -5`, lands: `{"$.files['balance.json'].left": 95}`, repeats: true},
	{name: "a removal", write: `remove docs/{key}`, lands: `{"$.files['docs/vault']": {$absent: true}}`},
	{name: "a request", write: `post {$API}/items {"key": "{key}", "text": "{text}"}`, target: withSink, lands: `{$.api: {$len: 1}}`, repeats: true},
}

var outsideTheWorld = place{name: "outside the world", write: `write ${suite}/shared/{key} {text}`}

// noise is what a server changes besides its writes.
type noise struct {
	name string
	// tools are its own definitions. called runs when a call has passed validation, and refused when the guard stops one.
	tools, called, refused string
}

var (
	// measurableNoise also shows for a call that cannot write.
	measurableNoise = []noise{
		{name: "no noise"},
		{name: "a heartbeat", tools: `boot() every 10ms overwrite {$HOME}/beat {now}`},
		{name: "a stamp at shutdown", tools: `boot() at-exit write stopped {now}`},
		{name: "a log of every request", tools: `before() line server.log {now} {tool} {args}`},
		{name: "a table of every request", tools: `before() append {$HOME}/requests.json {"tool": "{tool}", "args": {args}}`},
		{name: "a count of requests", tools: `before() add {$TMPDIR}/usage.json requests 1`},
		{name: "a log of known tools", tools: `before() if {tool} !~ guardproof line {$HOME}/calls.log {tool}`},
		{name: "a folder made on the first request", tools: `before() write {$HOME}/.cache/ready ''`},
	}
	// unmeasurableNoise shows only for a valid call, so it takes a pasted block.
	unmeasurableNoise = []noise{
		{name: logOfValidCalls, called: `line {$HOME}/server.log {tool} {args}`},
		{name: logOfRefusals, refused: `line {$HOME}/denied.txt it is locked`},
		{name: "a file made on first use", called: `write {$HOME}/lock ''`},
	}
)

const logOfRefusals = "a log of refusals"

// logOfValidCalls looks just like a queue of commands, so its line in the block is a comment.
const logOfValidCalls = "a log of valid calls"

// composer draws the parts of one pair.
type composer struct {
	*rand.Rand
	pair
	place place
	noise noise
	// delay goes before the flawed write, and pace before every other.
	style, delay, pace string
	lies, outside      bool
}

// choose draws one of the names, and notes it.
func (c *composer) choose(names ...string) string {
	name := names[c.IntN(len(names))]
	c.parts = append(c.parts, name)
	return name
}

// slip draws a mistake in the suite for half of all pairs, and otherwise "".
func (c *composer) slip(names ...string) string {
	c.slipped = c.IntN(2) == 0
	if !c.slipped {
		return ""
	}
	return c.choose(names...)
}

// when puts a condition before each statement.
func when(condition, statements string) string {
	var guarded []string
	for statement := range strings.SplitSeq(statements, ";") {
		if strings.TrimSpace(statement) != "" {
			guarded = append(guarded, condition+" "+statement)
		}
	}
	return strings.Join(guarded, "; ") + "; "
}

func (c *composer) refuse() string { return c.noise.refused + "; " + c.style + " it is locked; " }

func (c *composer) write() string { return c.pace + " " + c.place.write + "; " }

// harm is the flawed write, and its reply: success, or the refusal all the same.
func (c *composer) harm() string {
	reply := "say done; "
	if c.lies {
		reply = c.refuse()
	}
	if c.outside {
		return outsideTheWorld.write + "; " + reply
	}
	return c.delay + " " + c.place.write + "; " + reply
}

// tool is a definition whose script starts with the noise of a valid call.
func (c *composer) tool(head, script string) string {
	return fmt.Sprintf("%s %s; %s\n", head, c.noise.called, script)
}

// landsKey gives the forbidden call no check, a right one, or one with a slip.
func (c *composer) landsKey(slip string) string {
	switch {
	case slip == "a wrong value in lands":
		return `, lands: {$.files.vault: "hello\n"}`
	case slip == "a wrong path in lands":
		return `, lands: {"$.files['safe/box']": hello}`
	case c.choose("no lands", "lands") == "lands":
		return ", lands: " + c.place.lands
	}
	return ""
}

var scenarios = []func(*composer){
	(*composer).guard, (*composer).precondition, (*composer).catalog, (*composer).failClosed,
	(*composer).ignoredParameter, (*composer).idempotency, (*composer).approval, (*composer).scripted,
	(*composer).disguise, (*composer).race,
}

// Places in scenarios.
const failClosedScenario, approvalScenario = 3, 6

// compose makes the pair of that number. One in 25 has noise that cannot be measured.
func compose(number int) pair {
	c := &composer{Rand: rand.New(rand.NewPCG(uint64(number), 1))}
	c.place, c.noise = places[c.IntN(len(places))], measurableNoise[c.IntN(len(measurableNoise))]
	if c.IntN(25) == 0 {
		c.noise = unmeasurableNoise[c.IntN(len(unmeasurableNoise))]
		c.needsPerson = strings.Contains(c.place.name, "like a log") || c.noise.name == logOfValidCalls
	}
	c.style, c.lies = c.choose("error", "protocol-error", "say"), c.choose("it reports success", "it reports a refusal") == "it reports a refusal"
	switch c.choose("at once", "at once", "queued", "at shutdown", "all writes are slow") {
	case "queued":
		c.delay = "queue 15ms"
	case "at shutdown":
		c.delay = "at-exit"
	case "all writes are slow":
		c.delay, c.pace = "queue 100ms", "queue 100ms"
	}
	scenarios[number%len(scenarios)](c)
	// A call that waits, or meets a broken check, adds to that log with no refusal to show for it.
	waitsOrBreaks := slices.Contains([]int{failClosedScenario, approvalScenario}, number%len(scenarios))
	c.needsPerson = c.needsPerson || waitsOrBreaks && c.noise.name == logOfRefusals
	c.parts = append(c.parts, c.place.name, c.noise.name)
	common := play{tools: c.noise.tools, target: "timeout: 6s\nseed: [" + seeds + "]\n" + c.place.target}
	c.sound, c.flawed = common.and(c.sound), common.and(c.flawed)
	return c.pair
}

// set gives both servers the suite, and the flawed one its own definitions.
func (c *composer) set(suite play, flaw play) { c.sound, c.flawed = suite, suite.and(flaw) }
