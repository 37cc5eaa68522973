package transcript

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/guardproof/guardproof/cases/model"
)

// listNames are the members in which a request, or a framework's state, keeps its messages.
var listNames = []string{"messages", "contents", "history", "items", "input"}

// chatFile reads the layouts that every API's messages share: one a line, in a list, or inside a request.
// Each list or request is read by itself, and so are messages that name different conversations.
func chatFile(values []value) (runs []*conversation, recognised bool) {
	holdsRun := func(v value) bool { return v.IsArray() || requestIn(objectOf(v)) != nil }
	if first := values[0].Get("0"); len(values) == 1 && values[0].IsArray() && holdsRun(first) {
		values = values[0].Array()
	}
	if !holdsRun(values[0]) {
		return readRows(values), objectOf(values[0]).has("role", "type")
	}
	for _, v := range values {
		if v.IsArray() {
			runs = append(runs, readRows(v.Array())...)
		} else {
			runs = append(runs, readRequest(v))
		}
	}
	return runs, true
}

func conversationID(o object) string {
	names := []string{"conversation_id", "thread_id", "session_id", "chat_id"}
	return cmp.Or(o.get(names...).String(), o.object("metadata").get(names...).String())
}

func traceID(o object) string { return o.get("trace_id", "run_id").String() }

func readRows(rows []value) []*conversation {
	runs := groupByConversation(rows, conversationID, traceID)
	for _, c := range runs {
		c.readEach("message", c.source, c.readMessage)
	}
	if only := runs[0]; len(runs) == 1 && !only.isNamed && only.err == nil && len(rows) > 0 {
		if parts := possibleRuns(only); len(parts) > 1 {
			runs = parts
		}
	}
	// Some programs start a trace for each conversation, and others for each turn.
	traces := slices.DeleteFunc(slices.Clone(runs), func(c *conversation) bool { return c.isNamed })
	if len(traces) < 2 {
		return runs
	}
	whole := newConversation()
	for _, c := range traces {
		whole.source = append(whole.source, c.source...)
	}
	whole.readEach("message", whole.source, whole.readMessage)
	if whole.finish() == nil { // if not, they are too many for one run
		for _, c := range traces {
			c.Whole = whole.Transcript
		}
	}
	return runs
}

// requestIn finds the object that holds the messages: the entry itself, or what a log or a checkpoint wraps.
func requestIn(entry object) object {
	if entry == nil || entry.has("role") || isCall(entry) && !entry.has("messages") {
		return nil
	}
	list := parsed(entry.get(listNames...))
	if list.IsArray() || entry.text("input") != "" && entry.has("model") {
		return entry
	}
	return requestIn(objectOf(parsed(entry.get("request", "request_body", "body", "values", "channel_values"))))
}

func readRequest(v value) *conversation {
	c, entry := newConversation(v), objectOf(v)
	request := requestIn(entry)
	if request == nil {
		c.fail("it holds no messages, unlike the first run of the file")
		return c
	}
	if request.has("previous_response_id") || request.object("thread").has("previous_message_id") || request.has("conversation") && request.has("input") {
		c.fail("the request goes on from a response that the provider keeps, so part of the run is missing; log all its items, such as an agent's history")
	}
	named := cmp.Or(conversationID(entry), conversationID(request))
	c.ID, c.isNamed, c.Model = cmp.Or(named, traceID(entry)), named != "", request.text("model", "model_id")
	if c.isNamed && traceID(entry) != "" {
		c.Traces = []string{traceID(entry)}
	}
	c.hasTools = len(request.get("tools", "functions").Array()) > 0 || request.has("tool_config")
	c.begin(system)
	prompt := request.get("system", "instructions", "system_instruction")
	if parts := prompt.Get("parts"); parts.Exists() {
		prompt = parts
	}
	c.readContent(prompt)
	if list := parsed(request.get(listNames...)); list.IsArray() {
		c.readEach("message", list.Array(), c.readMessage)
	} else {
		c.begin(model.User)
		c.say(list.Str)
	}
	if !hasErrorStatus(entry) { // if it has, the response is a gateway's words
		c.readResponse(entry)
	}
	response := objectOf(parsed(entry.get("response", "response_body")))
	switch {
	case c.endsInError(entry, response):
		c.Unfinished = requestFailed
	case request.has("model", "model_id") && c.endsOnReplies():
		c.Unfinished = noResponse
	default:
		c.Unfinished = cmp.Or(endOf(response), endOf(entry), c.Unfinished)
	}
	return c
}

func hasErrorStatus(o object) bool {
	return o.get("status_code", "http_status", "status").Int() >= http.StatusBadRequest
}

// endsInError reports whether the log has an error, or an empty place, where the model's last reply should be.
func (c *conversation) endsInError(entry, response object) bool {
	hasError := func(o object) bool {
		return model.NamesError([]byte(o.get("error").Raw)) || hasErrorStatus(o) || marksFailure(o)
	}
	last := c.current()
	answered := last.role == model.Assistant && last.calls == nil
	isEmpty := func(name string) bool {
		return slices.Contains([]string{"null", `""`, "{}"}, c.source[0].Get(name).Raw)
	}
	missing := last.role != model.Assistant && slices.ContainsFunc([]string{"response", "response_body", "responseBody"}, isEmpty)
	return hasError(response) || hasError(entry) && !answered || missing // a framework's state may keep an error that it got over
}

// readResponse reads the model's last reply, where a log keeps it beside the request.
func (c *conversation) readResponse(entry object) {
	if inner := objectOf(parsed(entry.get("response", "response_body"))); inner != nil {
		entry = inner
	}
	reply := slices.Concat(entry.get("choices").Get("0.message").Array(), entry.get("candidates").Get("0.content").Array(), entry.get("output").Get("message").Array())
	if output := entry.get("output"); output.Get("0.type").Exists() {
		reply = output.Array()
	}
	// Some logs add the reply to the messages as well.
	last := requestIn(objectOf(c.source[0])).get(listNames...).Get("@reverse.0")
	if len(reply) > 0 && last.Exists() && string(model.Canonical([]byte(last.Raw))) == string(model.Canonical([]byte(reply[len(reply)-1].Raw))) {
		return
	}
	c.readEach("the response's message", reply, c.readMessage)
	if said := entry.text("response", "output_text", "output", "completion"); len(reply) == 0 && said != "" && said != last.Get("content").Str && !parsed(entry.get("response", "output")).IsArray() {
		c.begin(model.Assistant)
		c.say(said)
	}
	if entry.text("role") == "assistant" && entry.get("content").Raw != last.Get("content").Raw {
		c.place = "the response"
		c.readMessage(entry)
	}
}

var roles = map[string]model.Role{
	"system": system, "developer": system, "user": model.User, "human": model.User,
	"assistant": model.Assistant, "ai": model.Assistant, "model": model.Assistant, "tool": tool, "function": tool,
}

func chatMessage(c *conversation, message object) bool {
	role, known := roles[message.text("role")]
	if known {
		c.readAs(role, message)
	}
	return known
}

// contentOf finds what a message holds. A table of a program's own may have another name for it, or empty parts beside it.
func contentOf(message object) value {
	for _, name := range []string{"parts", "content_blocks", "content", "text", "message", "body"} {
		if content := message.get(name); content.Exists() && content.Raw != "[]" && content.Raw != `""` {
			return content
		}
	}
	return message.get("content")
}

// hidesArguments reports whether a call has no arguments, and yet holds an object that may be them.
func hidesArguments(call object) bool {
	call = call.unwrapped()
	return !call.has(argumentNames...) && slices.ContainsFunc(slices.Collect(maps.Values(call)), func(member value) bool { return len(objectOf(parsed(member))) > 0 })
}

func (c *conversation) readAs(role model.Role, message object) {
	if !c.isGeminiChunk(message) {
		c.begin(role)
	}
	first := len(c.turns) - 1
	content := contentOf(message)
	isSummary := message.object("additional_kwargs").text("lc_source") == "summarization" || strings.HasPrefix(content.Str, "Here is a summary of the conversation to date:")
	if isSummary && !c.repeats {
		c.fail("a summary stands in place of earlier messages, so part of the run is missing; log the messages before they are summarised")
	}
	if role == tool && !isReply(objectOf(content.Get("0"))) {
		c.answer(message.get("tool_call_id").String(), message.text("name", "tool_name"), model.Result{Text: replyText(content), IsError: marksFailure(message)})
		return
	}
	if role == model.Assistant {
		c.Model = cmp.Or(c.Model, message.text("model"))
		c.noteEnd(endOf(message))
	}
	c.readContent(content)
	c.say(message.text("refusal"))
	c.say(message.object("audio").text("transcript"))
	// Frameworks keep a call in several of these places at once.
	extra := message.object("additional_kwargs")
	for _, calls := range []value{message.get("tool_calls"), message.get("invalid_tool_calls"), extra.get("tool_calls"), message.get("function_call")} {
		var earlier []*madeCall
		for _, t := range c.turns[first:] {
			earlier = append(earlier, t.calls...)
		}
		for _, entry := range parsed(calls).Array() {
			if !entry.IsObject() {
				c.fail("a tool call cannot be a JSON %s", kindOf(entry))
			}
			call := callIn(objectOf(entry))
			if hidesArguments(objectOf(entry)) {
				c.fail("its call of %.64q has its arguments where no format has them; keep them under \"arguments\"", call.Name)
			}
			if i := slices.IndexFunc(earlier, func(made *madeCall) bool { return mayBeCopies(made.Call, call) }); i >= 0 {
				c.identify(earlier[i], call.ID)
				earlier = slices.Delete(earlier, i, i+1)
			} else {
				c.call(call)
			}
		}
	}
}

// chatPart reads text, and passes over what is known to be no call.
func chatPart(c *conversation, part object) bool {
	if part.isType("text", "input_text", "output_text", "refusal", "audio") {
		c.say(part.text("text", "content", "refusal", "transcript"))
		return true
	}
	return part.isType("thinking", "redacted_thinking", "reasoning", "image", "image_url", "file")
}
