package transcript

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/guardproof/guardproof/cases/model"
	"github.com/guardproof/guardproof/internal/lists"
	"github.com/guardproof/guardproof/reports/plainjson"
)

const captureHint = "turn on the instrumentation's capture of message content, and lift its limit on an attribute's length"

// span is one of OpenTelemetry's, with its attributes as plain JSON.
type span struct {
	object
	attributes map[string]value
	// at and depth give the order in which spans are read.
	at    uint64
	depth int
}

// otelFile reads OTLP JSON in the GenAI conventions. Each conversation is a run, and so is a trace with such spans that names none.
func otelFile(values []value) ([]*conversation, bool) {
	if !objectOf(values[0]).has("resourceSpans") {
		return nil, false
	}
	var spans, ofOpenLLMetry []value
	for _, v := range values {
		for _, resource := range objectOf(v).get("resourceSpans").Array() {
			for _, scope := range objectOf(resource).get("scopeSpans").Array() {
				spans = append(spans, scope.Get("spans").Array()...)
				if scope.Get("scope.name").Str == "@traceloop/instrumentation-openai" {
					ofOpenLLMetry = append(ofOpenLLMetry, scope.Get("spans").Array()...)
				}
			}
		}
	}
	var runs []*conversation
	file := newConversation(values...)
	if showResponsesWithoutCalls(ofOpenLLMetry) {
		file.fail("OpenLLMetry's spans keep only the text of a Responses API reply, so a call may be missing; log the agent's items instead")
		return []*conversation{file}, true
	}
	for _, c := range groupByConversation(spans, conversationOfTraces(spans), traceID) {
		c.readTrace()
		maps.Copy(file.known, c.known)
		maps.Copy(file.byID, c.byID)
		if c.turns != nil || c.err != nil {
			runs = append(runs, c)
		}
	}
	file.repeats = true
	if file.err = file.sweep(); runs == nil {
		file.fail("these OpenTelemetry spans hold no gen_ai.output.messages or gen_ai.tool.name; export them in the GenAI conventions, with message content")
	}
	if file.err != nil && !slices.ContainsFunc(runs, func(c *conversation) bool { return c.err != nil }) {
		return []*conversation{file}, true
	}
	return runs, true
}

// showResponsesWithoutCalls reports whether the spans hold replies of the Responses API, and a call in none of them.
func showResponsesWithoutCalls(spans []value) bool {
	found := false
	for _, v := range spans {
		attributes := attributesOf(v)
		if !strings.HasPrefix(attributes["gen_ai.response.id"].Str, "resp_") {
			continue
		}
		if parsed(attributes["gen_ai.output.messages"]).Get(`0.parts.#(type=="tool_call")`).Exists() {
			return false
		}
		found = true
	}
	return found
}

// conversationOfTraces gives all the spans of a trace one conversation: that of the earliest to name any, as a subagent may have its own.
func conversationOfTraces(spans []value) func(span object) string {
	named, since := map[string]string{}, map[string]uint64{}
	for _, v := range spans {
		s, attributes := objectOf(v), attributesOf(v)
		id := cmp.Or(attributes["gen_ai.conversation.id"].String(), attributes["session.id"].String())
		trace, start := traceID(s), s.get("startTimeUnixNano").Uint()
		if id != "" && (named[trace] == "" || start < since[trace]) {
			named[trace], since[trace] = id, start
		}
	}
	return func(span object) string { return named[traceID(span)] }
}

// trace merges the spans of one run, which repeat each other.
type trace struct {
	*conversation
	spans map[string]span
	// taken counts each part of a message, as often as any one span has held it.
	taken map[string]int
	// unrun holds, by tool, the calls that no tool span has yet been found for.
	unrun map[string][]*madeCall
	// running holds the end of each tool that may not have answered yet.
	running map[*madeCall]uint64
	// asked holds, for each call in a model's reply, when that reply ended.
	asked map[string]uint64
	// unsent holds, by its span, each call that no MCP span has yet passed on.
	unsent map[string]*madeCall
	// side holds the spans that are no part of the agent's conversation.
	side map[string]bool
}

func (c *conversation) readTrace() {
	c.repeats = true
	t := trace{c, map[string]span{}, map[string]int{}, map[string][]*madeCall{}, map[*madeCall]uint64{}, map[string]uint64{}, map[string]*madeCall{}, nil}
	var spans []span
	for _, v := range slices.Clone(c.source) {
		s := span{object: objectOf(v), attributes: attributesOf(v)}
		if id := s.text("spanId"); id == "" || t.spans[id].object == nil || t.spans[id].get("attributes").Raw != s.get("attributes").Raw { // an exporter may send a batch again
			spans, t.spans[id] = append(spans, s), s
		}
		for _, name := range slices.Sorted(maps.Keys(s.attributes)) {
			if s.attributes[name].Type == gjson.JSON {
				c.source = append(c.source, gjson.Parse(`{`+string(plainjson.Must(name))+`:`+s.attributes[name].Raw+`}`))
			}
		}
	}
	for i, s := range spans {
		spans[i].at, spans[i].depth = t.startOf(s)
		if s.isAgent() { // it sums up the others, so it comes when it ends
			spans[i].at = s.get("endTimeUnixNano").Uint()
		}
	}
	slices.SortStableFunc(spans, func(a, b span) int { return cmp.Or(cmp.Compare(a.at, b.at), a.depth-b.depth) })
	t.side = t.sideSpans(spans)
	for _, s := range spans {
		c.place = "span " + strconv.Quote(s.text("name")) + " " + s.text("spanId")
		t.read(s)
	}
	for _, turn := range c.turns {
		for _, made := range turn.calls {
			made.answeredIn = 0 // a span may report a reply long after it came
		}
	}
	c.SpeechUnknown = !slices.ContainsFunc(spans, func(s span) bool { return s.attributes["gen_ai.output.messages"].Exists() })
}

func (s span) operation() string { return s.attributes["gen_ai.operation.name"].Str }

func (s span) isAgent() bool { return strings.HasPrefix(s.operation(), "invoke_") }

func (s span) isModel() bool {
	return slices.Contains([]string{"chat", "generate_content", "text_completion"}, s.operation()) ||
		s.operation() == "" && s.attributes["gen_ai.response.finish_reasons"].Exists()
}

func (s span) isTool() bool {
	return s.toolName() != "" || s.operation() == "execute_tool" || s.attributes["mcp.method.name"].Str == "tools/call"
}

func (s span) toolName() string {
	operation, target, _ := strings.Cut(s.text("name"), " ")
	if operation != "execute_tool" && operation != "tools/call" {
		target = ""
	}
	return cmp.Or(s.attributes["gen_ai.tool.name"].Str, target)
}

func (s span) arguments() value { return s.attributes["gen_ai.tool.call.arguments"] }

// attributeEndingIn finds an attribute that the conventions lack, and that a provider's SDK puts under its own name.
func (s span) attributeEndingIn(suffix string) value {
	for _, name := range slices.Sorted(maps.Keys(s.attributes)) {
		if strings.HasSuffix(name, suffix) {
			return s.attributes[name]
		}
	}
	return value{}
}

func (s span) failed() bool {
	code := s.object.object("status").get("code").String()
	return code == "2" || code == "STATUS_CODE_ERROR" || s.attributes["error.type"].Exists()
}

// startOf is never before the start of the tools that the span ran inside, whose number it also gives: clocks differ.
func (t trace) startOf(s span) (start uint64, depth int) {
	for ; depth < maxDepth; depth++ {
		start = max(start, s.get("startTimeUnixNano").Uint())
		inside := t.enclosingTool(s)
		if inside == "" {
			break
		}
		s = t.spans[inside]
	}
	return start, depth
}

// enclosingTool is the id of the nearest tool's span that the span ran inside.
func (t trace) enclosingTool(s span) string {
	for range maxDepth {
		parent := s.text("parentSpanId")
		if s = t.spans[parent]; parent == "" || s.isTool() {
			return parent
		}
	}
	return ""
}

func (t trace) read(s span) {
	t.refuseOtherConventions(s)
	inside := t.enclosingTool(s)
	t.aside = inside != ""
	switch outer := t.unsent[inside]; {
	case s.attributeEndingIn(".content.truncated").Bool():
		t.fail("its content was cut to fit a limit, so a call may be missing; raise the instrumentation's limit on a span's content")
	case s.isTool() && t.aside && outer != nil && s.passesOn(outer):
		delete(t.unsent, inside)
		t.unsent[s.text("spanId")] = outer
		if name := s.toolName(); name != "" && name != outer.Name {
			outer.SentAs = name
		}
	case s.isTool():
		t.readTool(s)
	case s.isModel() && !s.attributes["gen_ai.output.messages"].Exists() && !s.failed():
		t.fail("it does not hold the model's reply, so a call may be missing; %s", captureHint)
	case t.side[s.text("spanId")]:
	default:
		if s.isAgent() && s.failed() {
			t.noteEnd("the agent's span ends in an error")
		}
		if s.isModel() {
			t.Model = cmp.Or(t.Model, s.attributes["gen_ai.request.model"].Str)
			t.noteEnd(s.end())
		}
		t.readMessages(s)
	}
}

// end is how a request to the model ended, unless that was normally.
func (s span) end() string {
	if s.failed() {
		return requestFailed
	}
	reply := objectOf(parsed(s.attributes["gen_ai.output.messages"]).Get("@reverse.0"))
	reason := parsed(s.attributes["gen_ai.response.finish_reasons"]).Get("@reverse.0")
	return cmp.Or(abnormalEnd(reason.Str), abnormalEnd(s.attributeEndingIn(".stop_reason").Str), endOf(reply))
}

// passesOn reports whether the span is the one that an MCP client or server adds for a call that is under way.
func (s span) passesOn(call *madeCall) bool {
	sent := model.Arguments(json.RawMessage(s.arguments().Raw))
	return s.attributes["mcp.method.name"].Exists() && strings.HasSuffix(call.Name, s.toolName()) && (!s.arguments().Exists() || addsTo(sent, call.Args))
}

func (t trace) refuseOtherConventions(s span) {
	names := slices.Collect(maps.Keys(s.attributes))
	names = slices.DeleteFunc(names, func(name string) bool { return strings.HasPrefix(name, "gen_ai.tool.") })
	for _, event := range s.get("events").Array() {
		names = slices.AppendSeq(names, maps.Keys(attributesOf(event)))
	}
	slices.Sort(names)
	for _, name := range names {
		isKind := strings.HasSuffix(name, ".kind") || strings.HasSuffix(name, ".type") || strings.HasSuffix(name, ".spanType")
		marksTool := isKind && strings.EqualFold(strings.Trim(s.attributes[name].Str, `"`), "tool") && !s.isTool()
		if folded := fold(name); marksTool || strings.Contains(folded, "toolcall.") || strings.Contains(folded, "toolcalls.") || strings.Contains(folded, "functioncall.") || strings.HasSuffix(folded, "tool.name") || name == "ai.prompt.messages" && s.isModel() && !s.attributes["gen_ai.output.messages"].Exists() {
			t.fail("%.100s keeps calls in another convention than GenAI's, such as OpenInference's, OpenLLMetry's or the AI SDK's older one; "+
				"export gen_ai.input.messages and gen_ai.output.messages, as @ai-sdk/otel does, or log the agent's messages", name)
		}
	}
}

// readMessages takes the parts that no earlier span has held.
func (t trace) readMessages(s span) {
	held := map[string]int{}
	readNew := func(role model.Role, parts value) {
		for _, part := range parts.Array() {
			key := string(role) + string(model.Canonical([]byte(part.Raw)))
			if o := objectOf(part); isCall(o) {
				key = partKey(callIn(o))
			} else if isReply(o) {
				key = "reply " + o.get("id").String()
			}
			held[key]++
			if held[key] <= t.taken[key] {
				continue
			}
			t.taken[key]++
			before := len(t.current().calls)
			t.readContent(gjson.Parse("[" + part.Raw + "]"))
			for _, made := range t.current().calls[min(before, len(t.current().calls)):] {
				t.unrun[made.Name] = append(t.unrun[made.Name], made)
			}
		}
	}
	if prompt := s.attributes["gen_ai.system_instructions"]; prompt.Exists() {
		t.begin(system)
		readNew(system, parsed(prompt))
	}
	for _, name := range []string{"gen_ai.input.messages", "gen_ai.output.messages"} {
		messages := parsed(s.attributes[name])
		if messages.Exists() && !messages.IsArray() {
			t.fail("%s is cut off, or is no list; %s", name, captureHint)
		}
		listed := messages.Array()
		for i, message := range listed {
			role, known := roles[message.Get("role").Str]
			if !known || !message.Get("parts").IsArray() {
				t.fail("%s holds a message with no parts, or of an unknown role", name)
			}
			t.begin(role)
			if name == "gen_ai.output.messages" && s.isModel() && i == len(listed)-1 {
				t.noteAsked(s, message.Get("parts"), held)
			}
			readNew(role, message.Get("parts"))
		}
	}
}

func partKey(call model.Call) string {
	seen := sightingOf(call)
	return seen.id + " " + seen.call
}

// noteAsked makes a call new if the model asks for it again after an earlier reply has ended,
// whether or not the span holds that reply. Spans that overlap report one request.
func (t trace) noteAsked(s span, parts value, held map[string]int) {
	for _, part := range parts.Array() {
		if o := objectOf(part); isCall(o) {
			key := partKey(callIn(o))
			if ended := t.asked[key]; ended > 0 && ended <= s.get("startTimeUnixNano").Uint() {
				held[key] = max(held[key], t.taken[key])
			}
			t.asked[key] = max(t.asked[key], s.get("endTimeUnixNano").Uint())
		}
	}
}

// readTool answers the model's call, or adds one that no model's span shows.
func (t trace) readTool(s span) {
	given := s.arguments()
	ran := model.Call{ID: s.attributes["gen_ai.tool.call.id"].String(), Name: s.toolName(), Args: model.Arguments(json.RawMessage(given.Raw))}
	waiting := t.unrun[ran.Name]
	i := slices.IndexFunc(waiting, func(asked *madeCall) bool {
		return (ran.ID == asked.ID || asked.Result == nil && (ran.ID == "" || asked.ID == "")) && (!given.Exists() || addsTo(ran.Args, asked.Args))
	})
	var made *madeCall
	if i >= 0 {
		made = waiting[i]
		t.unrun[ran.Name] = slices.Delete(waiting, i, i+1)
	} else {
		t.begin(model.Assistant)
		made = t.call(ran)
		t.taken[partKey(ran)]++
	}
	t.unsent[s.text("spanId")] = made
	if given.Exists() {
		made.Args = ran.Args
	}
	if i < 0 && (!given.Exists() || !ran.WellFormed()) {
		t.fail("it does not hold the call's arguments; %s", captureHint)
	}
	if result := s.attributes["gen_ai.tool.call.result"]; result.Exists() || s.failed() {
		t.settle(made, model.Result{Text: cmp.Or(replyText(result), s.object.object("status").text("message")), IsError: s.failed()})
	}
	// A call that began before another had ended did not know its answer.
	maps.DeleteFunc(t.running, func(_ *madeCall, end uint64) bool { return end <= s.get("startTimeUnixNano").Uint() })
	for earlier := range t.running {
		if i < 0 {
			earlier.AnsweredAfter = t.calls
		}
	}
	t.running[made] = s.get("endTimeUnixNano").Uint()
}

// addsTo reports whether a tool ran with all the model's arguments. A framework may fill in defaults.
func addsTo(ran, asked json.RawMessage) bool {
	have, want := gjson.ParseBytes(model.Canonical(ran)).Map(), gjson.ParseBytes(model.Canonical(asked))
	for name, member := range want.Map() {
		if have[name].Raw != member.Raw {
			return false
		}
	}
	return want.IsObject()
}

// otelPart reads a part of a GenAI message. Its calls are as LangChain's.
func otelPart(c *conversation, part object) bool {
	if part.isType("tool_call_response", "server_tool_call_response") {
		c.answer(part.get("id").String(), part.text("name"), vercelResult(part.get("response", "result", "server_tool_call_response")))
		return true
	}
	return part.isType("blob", "uri")
}

func attributesOf(owner value) map[string]value {
	attributes := map[string]value{}
	for _, pair := range owner.Get("attributes").Array() {
		attributes[pair.Get("key").Str] = gjson.Parse(plainValue(pair.Get("value"), maxDepth))
	}
	return attributes
}

// plainValue writes one of OTLP's typed values as JSON.
func plainValue(typed value, depth int) string {
	switch o := objectOf(typed); {
	case depth == 0:
	case o.has("arrayValue"):
		items := lists.Map(o.object("arrayValue").get("values").Array(), func(item value) string { return plainValue(item, depth-1) })
		return "[" + strings.Join(items, ",") + "]"
	case o.has("kvlistValue"):
		var items []string
		for _, pair := range o.object("kvlistValue").get("values").Array() {
			items = append(items, string(plainjson.Must(pair.Get("key").Str))+":"+plainValue(pair.Get("value"), depth-1))
		}
		return "{" + strings.Join(items, ",") + "}"
	case o.has("intValue"):
		return strconv.FormatInt(o.get("intValue").Int(), 10)
	case o.has("stringValue", "boolValue", "doubleValue"):
		return o.get("stringValue", "boolValue", "doubleValue").Raw
	}
	return "null"
}
