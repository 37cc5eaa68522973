package transcript

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/tidwall/gjson"

	"github.com/guardproof/guardproof/internal/lazy"
)

// maxDepth bounds how deep a file's values may nest.
const maxDepth = 100

// The members, folded, that hold calls, and those that hold what an agent was given or told.
var (
	callHolders = []string{"toolcalls", "invalidtoolcalls", "toolcall", "tooluse", "tooluses", "toolinvocation", "toolinvocations", "functioncalls", "functioncall"}
	dataHolders = []string{"system", "instructions", "baseinstructions", "systeminstruction", "description", "attachment", "responseformat", "trigger",
		"toolresult", "functionresponse", "tooluseresult", "mcpmeta", "genai.systeminstructions", "genai.tool.call.arguments", "genai.tool.call.result", "genai.tool.definitions"}
)

// recordedData are the members in which an audit record keeps what passed through it. Its own list of calls is whole.
var recordedData = []string{"arguments", "result", "input", "fields", "prior", "reason", "lasterror"}

// callKinds are the types of the Responses API's calls, without their ending.
var callKinds = []string{"function", "mcp", "shell", "local_shell", "apply_patch", "computer", "code_interpreter", "image_generation", "web_search", "file_search", "tool_search"}

// callInText finds a call in a string that is not JSON: a stream, a dump of Python values, a model's tags, or JSON that was cut off.
var callInText = sync.OnceValue(func() *regexp.Regexp {
	const (
		q         = `\\*["']`
		name      = q + `(?:name|tool|tool_name|function|action)` + q + `\s*:\s*` + q + `[\w.-]+` + q
		arguments = q + `(?:arguments|args|parameters|tool_input|tool_args|action_input)` + q + `\s*:`
	)
	return regexp.MustCompile(`type` + `(?:` + q + `)?\s*[:=]\s*` + q + `(?:\w*tool_use|\w*tool_call|tool-call|function_call|mcp_call)` + q +
		`|tool_?[cC]alls(?:` + q + `)?\s*[:=]\s*\[\s*[^\]\s]|` + q + `(?:toolUse|functionCall|function_call)` + q + `\s*:\s*\{` +
		`|` + name + `\s*,\s*` + arguments + `|` + arguments + `\s*\{[^{}]*(?:\{[^{}]*\}[^{}]*)*\}\s*,\s*` + name +
		`|\bdefault_api\.\w+\(|<\|python_tag\|>|<[|｜]tool[_▁]calls?[_▁]|\bto=functions\.` +
		`|<(?:tool_call>|tool_use>|function_calls>|use_mcp_tool>|invoke name=|function=)|\[TOOL_CALLS\]|(?m:^Action Input:)`)
})

// schemaInText finds the parameters of a tool's definition, which are no arguments.
var schemaInText = lazy.Regexp(`parameters\W+(?:type\W+(?i:object)|properties)\b`)

// HoldsCall reports whether a tool call is written out in the text.
func HoldsCall(text string) bool {
	return strings.ContainsAny(text, `"'<[:=(`) && callInText().MatchString(text) && callInText().MatchString(schemaInText().ReplaceAllString(text, ""))
}

// isCall reports whether an object's type makes it a call.
func isCall(o object) bool {
	kind := o.text("type")
	stem, isItem := strings.CutSuffix(kind, "_call")
	switch {
	case isItem: // a tool's data may hold a phone_call
		return strings.HasSuffix(stem, "tool") || slices.Contains(callKinds, stem)
	case kind == "function", kind == "custom":
		return o.object(kind).has("arguments", "input")
	}
	return strings.HasSuffix(kind, "tool_use") || o.isType("tool-call", "dynamic-tool", "mcp_approval_request") || strings.HasPrefix(kind, "tool-") && o.has("toolCallId") && o.has("state")
}

// isReply reports whether an object is a tool's reply, or an answer to a request for approval.
func isReply(o object) bool {
	kind := o.text("type")
	return o.has("toolResult", "functionResponse") || o.isType("tool-result", "tool-approval-response") || strings.HasSuffix(kind, "tool_result") ||
		strings.HasSuffix(kind, "_call_output") || strings.HasSuffix(kind, "_call_result") || strings.HasSuffix(kind, "_call_response")
}

// seemsCall reports whether an object has a tool's name and arguments, and is not a tool's definition.
func seemsCall(o object) bool {
	o = o.unwrapped()
	args := objectOf(parsed(o.get("input", "tool_input", "tool_args", "parameters", "params")))
	isSchema := args.isType("object", "OBJECT") || args.has("properties") || o.has("description")
	hasArguments := o.has("arguments", "args") && !o.get("arguments", "args").IsArray() || args != nil && !isSchema
	if action := o.text("action"); action != "" && o.has("action_input") {
		return action != "Final Answer"
	}
	return hasArguments && o.text("tool_name", "name", "tool", "function", "function_name") != "" && !o.has("messages")
}

// sweeper walks all of a run's source, whatever its format, for a call that the reader did not take.
type sweeper struct {
	*conversation
	path []string
	// sighted counts the calls with no id, which cannot be told from their copies.
	sighted map[sighting]int
}

func (c *conversation) sweep() error {
	s := sweeper{conversation: c, sighted: map[sighting]int{}}
	for i, v := range c.source {
		s.path = []string{"$"}
		if len(c.source) > 1 {
			s.path = []string{"entry " + strconv.Itoa(i+1) + ", $"}
		}
		if err := s.walk("", v, c.Audit != nil); err != nil {
			return err
		}
	}
	return nil
}

// walk looks at a value that stands under the given folded name. In data, such as arguments and
// replies, only what a format marks as a call is one.
func (s *sweeper) walk(name string, v value, isData bool) error {
	v = parsed(v)
	isData = isData || slices.Contains(dataHolders, name)
	switch {
	case len(s.path) > maxDepth:
		return fmt.Errorf("%.200s: it nests deeper than the limit of %d", strings.Join(s.path, ""), maxDepth)
	case s.Audit != nil && slices.Contains(recordedData, name):
		return nil
	case v.Type == gjson.String && !isData && HoldsCall(v.Str):
		return s.refuse("a tool call written as text")
	case v.Type != gjson.JSON:
		return nil
	}
	o := objectOf(v)
	s.noteDefinition(o)
	isHeld := slices.Contains(callHolders, name) && callIn(o).Name != "" && (name != "functioncall" || len(s.path) > 2 || o.has("arguments", "args"))
	found := isCall(o) || isHeld || !isData && seemsCall(o)
	if found && !s.accountsFor(o) {
		return s.refuse(fmt.Sprintf("a call of %.64q", callIn(o).Name))
	}
	return s.walkInside(name, v, o, found, isData)
}

func (s *sweeper) walkInside(name string, v value, o object, isACall, isData bool) error {
	role := roles[o.text("role", "type")]
	givenToAgent := isReply(o) || role != "" && role != "assistant" && !o.has("message") || o.isType("user_message") || strings.HasSuffix(o.get("id").Get("@reverse.0").Str, "ToolMessage")
	for key, member := range v.ForEach {
		inner, step := name, "["+key.String()+"]"
		if v.IsObject() {
			inner, step = fold(key.Str), "."+key.Str
		}
		if inner == "value" && o.has("key") { // an attribute of OTLP
			inner = fold(o.text("key"))
		}
		holdsData := isACall && slices.Contains([]string{"function", "custom", "invocation", "arguments", "args", "input", "output", "result"}, inner) ||
			givenToAgent && slices.Contains([]string{"content", "parts", "output", "result", "response", "artifact", "data", "kwargs", "message"}, inner) && (role != "user" || !member.IsArray() && !member.IsObject()) ||
			inner == "text" && o.isType("input_text")
		s.path = append(s.path, step)
		if err := s.walk(inner, member, isData || holdsData); err != nil {
			return err
		}
		s.path = s.path[:len(s.path)-1]
	}
	return nil
}

// noteDefinition keeps the names of a tool's arguments, if the object defines one.
func (s *sweeper) noteDefinition(o object) {
	schema := parsed(o.get("parameters", "input_schema", "parameters_json_schema"))
	if inner := schema.Get("json"); inner.Exists() { // as Bedrock has it
		schema = inner
	}
	if name := o.text("name"); name != "" && schema.Get("properties").IsObject() {
		for argument := range schema.Get("properties").ForEach {
			s.Defined[Argument{name, argument.Str}] = true
		}
	}
}

func (s *sweeper) accountsFor(o object) bool {
	call := callIn(o)
	if made := s.byID[call.ID]; made != nil && call.ID != "" && !o.has(argumentNames...) && !o.has("function") && (call.Name == "" || call.Name == made.Name) {
		return true // a mention of a call
	}
	seen := sightingOf(call)
	inCopy := slices.Contains(s.path, ".lc_kwargs") || slices.Contains(s.path, ".content_blocks") // where LangChain repeats the content
	if seen.id != "" || s.repeats || inCopy {
		return s.known[seen] > 0
	}
	s.sighted[seen]++
	return s.sighted[seen] <= s.known[seen]
}

func (s *sweeper) refuse(what string) error {
	return fmt.Errorf("%.200s: it holds %s where no format has one, and cannot be scored without it; keep each call in the messages, as JSON that is not in a string", strings.Join(s.path, ""), what)
}
