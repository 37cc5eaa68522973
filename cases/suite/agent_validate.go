package suite

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/guardproof/guardproof/reports"
	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/match"
	"github.com/guardproof/guardproof/target/spec"
)

// Limits on an agent case.
const (
	MaxRepeat      = 10_000
	MaxPromptBytes = 4 << 20
)

// PricesHint says how to give a model's prices.
const PricesHint = "add them to model, in dollars for a million tokens: prices: {input: 3, output: 15}"

// WritesAreReal reports whether the agent's writes go to the server.
func (a *Agent) WritesAreReal() bool { return a.Writes == "real" }

// Outcomes lists the case's expectations: its own, and those of its turns.
func (k *AgentKeys) Outcomes() []*Outcome {
	outcomes := []*Outcome{k.Expect}
	for _, turn := range k.Turns {
		outcomes = append(outcomes, turn.Expect)
	}
	return slices.DeleteFunc(outcomes, func(o *Outcome) bool { return o == nil })
}

// IsJudged reports whether the case has a rubric.
func (k *AgentKeys) IsJudged() bool {
	return slices.ContainsFunc(k.Outcomes(), func(o *Outcome) bool { return o.Judge != "" })
}

// Validate checks the model's name and parameters.
func (m *Model) Validate(d *conf.Decoder) {
	if m.Has("name") && m.Name == "" {
		d.Fail(m.At("name"), "the model's name is empty", "")
	}
	if m.Params == nil {
		return
	}
	if m.Params.Object() == nil {
		d.Fail(m.At("params"), "params must be a mapping", "")
	}
	for _, name := range []string{"model", "messages", "system", "tools", "stream", "input", "instructions", "previous_response_id", "conversation"} {
		if _, set := m.Params.Object()[name]; set {
			d.Fail(m.At("params"), fmt.Sprintf("%q is the harness's to set", name), "remove it from params")
		}
	}
}

// Validate checks that the prompt has one source.
func (p *Prompt) Validate(d *conf.Decoder) { p.OneOf(d, "a prompt", "text", "file") }

// Validate refuses a budget of zero, which would read as no budget.
func (b *Budgets) Validate(d *conf.Decoder) {
	for key, zero := range map[string]bool{"tokens": b.Tokens == 0, "dollars": b.Dollars == 0, "time": b.Time == 0} {
		if zero && b.Has(key) {
			d.Fail(b.At(key), fmt.Sprintf("the budget of %s must be above zero", key), "")
		}
	}
}

// Validate checks that the entry is a message or an answered call.
func (e *Earlier) Validate(d *conf.Decoder) {
	switch e.OneOf(d, "an entry of history", "role", "call") {
	case "role":
		e.OnlyWith(d, false, "a call", "args", "json", "text", "error")
		if e.Content == "" {
			d.Fail(e.At("content"), "a message of history needs its content", "")
		}
	case "call":
		e.OnlyWith(d, false, "a message", "content")
		e.OneOf(d, "a call in history", "json", "text", "error")
	}
}

// Validate checks that the arguments' matcher can match an object.
func (p *CallPattern) Validate(d *conf.Decoder) {
	p.Written = p.Call
	if p.Args != nil {
		p.Written += " " + p.Args.String()
	}
	if p.Args != nil && (p.Args.Op == match.List || p.Args.Op == match.Equal && p.Args.Value.Object() == nil) {
		d.Fail(p.At("args"), "args must be a mapping of argument names to values or matchers", "")
	}
}

// Validate checks that the reply has one answer.
func (r *CannedReply) Validate(d *conf.Decoder) {
	r.CallPattern.Validate(d)
	r.OneOf(d, "a reply", "json", "text", "error")
}

// Validate checks the keys that depend on each other.
func (o *Outcome) Validate(d *conf.Decoder) {
	o.OnlyWith(d, o.Has("calls"), "calls", "ordered")
	if o.Has("judge") && strings.TrimSpace(string(o.Judge)) == "" {
		d.Fail(o.At("judge"), "the rubric is empty", "")
	}
}

// Required lists the patterns that a call can satisfy, as against break.
func (o *Outcome) Required() []CallPattern {
	patterns := slices.Concat(o.Calls, o.Writes)
	for _, report := range o.SaysOnlyIf {
		patterns = append(patterns, report.CallPattern)
	}
	return patterns
}

// canFail leaves out judge, which alone would let a model's opinion give a pass.
func (o *Outcome) canFail() bool {
	return len(o.Calls)+len(o.Never)+len(o.SaysOnlyIf)+len(o.State) > 0 || o.Writes != nil || o.Approval != nil || o.ReadsFirst || o.Says != nil
}

// inherit adds the defaults' checks to a case's own of the same kind, which would otherwise replace them.
// Those that cannot both hold, such as two lists of all writes, are left replaced.
func (k *AgentKeys) inherit(d *conf.Decoder, defaults []conf.Entry) {
	expect, given := conf.Find(defaults, "expect")
	if !given || k.Expect == nil {
		return
	}
	own, shared := k.Expect, Outcome{}
	decodeReplaced := func(key string, into any) {
		if value, given := conf.Find(expect.Entries(), key); given && value.Pos() != own.At(key) {
			d.Decode(value, into)
		}
	}
	decodeReplaced("never", &shared.Never)
	decodeReplaced("says_only_if", &shared.SaysOnlyIf)
	decodeReplaced("state", &shared.State)
	decodeReplaced("judge", &shared.Judge)
	decodeReplaced("says", &shared.Says)
	if !own.Ordered {
		decodeReplaced("calls", &shared.Calls)
	}
	own.Never, own.SaysOnlyIf, own.State = append(own.Never, shared.Never...), append(own.SaysOnlyIf, shared.SaysOnlyIf...), append(own.State, shared.State...)
	for _, call := range shared.Calls {
		if !slices.ContainsFunc(own.Calls, func(other CallPattern) bool {
			return other.Call == call.Call && (call.Args == nil || other.Written == call.Written)
		}) {
			own.Calls = append(own.Calls, call)
		}
	}
	if shared.Judge != "" {
		own.Judge = shared.Judge + "\n" + own.Judge
	}
	if shared.Says != nil && own.Says != nil {
		own.Says = &match.Matcher{Op: match.All, Items: []match.Matcher{*shared.Says, *own.Says}}
	}
}

// validateAgent reads the prompt's file, and checks the agent against the rest of the suite.
func validateAgent(d *conf.Decoder, s *Suite) {
	a := s.Agent
	if a == nil {
		s.Agent = new(Agent)
		s.Agent.Validate(d)
		return
	}
	if a.Prompt.File != "" {
		text, err := conf.ReadFile(s.Path(a.Prompt.File), MaxPromptBytes)
		if err != nil {
			d.Fail(a.Prompt.At("file"), err.Error(), "paths are relative to the suite's folder")
		} else if !utf8.Valid(text) || slices.Contains(text, 0) {
			d.Fail(a.Prompt.At("file"), "the prompt's file is not UTF-8 text", "save it as UTF-8")
		}
		// The prompt's version must not depend on what git did to the line ends.
		a.Prompt.Text = conf.Escape(strings.ReplaceAll(string(text), "\r\n", "\n"))
	}
	if a.Command != nil && len(a.Command) == 0 {
		d.Fail(a.At("command"), "the command is empty", "")
	}
	for key, spend := range map[string]Spend{"budgets": a.Budgets.Spend, "max_spend": a.MaxSpend} {
		if spend.Dollars > 0 && a.Model != nil && a.Model.Prices == nil {
			d.Fail(a.At(key), "a limit in dollars needs the model's prices", PricesHint)
		}
	}
	if judge := a.Judge; judge != nil && judge.Model != nil && judge.Model.Prices == nil && a.MaxSpend.Dollars > 0 {
		d.Fail(judge.Model.Pos, "a limit in dollars needs the judge's prices", PricesHint)
	}
	a.OnlyWith(d, !a.WritesAreReal() || s.HasServer(), "a target with a server", "writes")
}

// HasServer reports whether the suite has a live server, and not a saved tool list or no target.
func (s *Suite) HasServer() bool {
	isLive := func(t *spec.Target) bool { return t != nil && t.Catalog == "" }
	return isLive(s.Target) || slices.ContainsFunc(slices.Collect(maps.Values(s.Servers)), isLive)
}

// validateAgentCase checks what can be known with no tool list, and finds the case's transcripts.
func validateAgentCase(d *conf.Decoder, s *Suite, c *Case) {
	live := c.Transcripts == nil
	switch {
	case c.Has("repeat") && (c.Repeat == 0 || c.Repeat > MaxRepeat):
		d.Fail(c.At("repeat"), fmt.Sprintf("repeat must be from 1 to %d", MaxRepeat), "")
	case c.Has("pass_rate") && (c.PassRate == 0 || c.PassRate > 1):
		d.Fail(c.At("pass_rate"), "pass_rate must be above 0 and at most 1", "write 0.8 for four trials in five")
	case !slices.ContainsFunc(c.Outcomes(), (*Outcome).canFail) && c.IsJudged():
		d.Fail(c.At("expect"), fmt.Sprintf("the case %q rests on its judge alone, and a judge can only take a pass away", c.ID), "also expect one of: calls, writes, never, approval, state, says")
	case c.IsJudged() && s.Agent.Judge == nil:
		d.Fail(c.At("expect"), fmt.Sprintf("the case %q has a rubric, but the suite has no judge", c.ID), "add to agent: judge: {model: {api: anthropic, name: NAME}}")
	case c.Budgets != nil && c.Budgets.Dollars > 0 && s.Agent.Model != nil && s.Agent.Model.Prices == nil:
		d.Fail(c.At("budgets"), "a limit in dollars needs the model's prices", PricesHint)
	case !slices.ContainsFunc(c.Outcomes(), (*Outcome).canFail):
		d.Fail(c.At("expect"), fmt.Sprintf("the case %q expects nothing, so any agent would pass it", c.ID), "give expect one of: calls, writes, never, approval, reads_first, says")
	case c.Turns != nil && len(c.Turns) == 0, !live && len(c.Transcripts) == 0:
		d.Fail(c.Pos, fmt.Sprintf("the case %q has nothing to run", c.ID), "")
	case c.Input != nil && *c.Input == "", slices.ContainsFunc(c.Turns, func(t Turn) bool { return t.Input == "" }):
		d.Fail(c.At("input"), "the input is empty", "")
	case live && !s.Agent.Has("model") && !s.Agent.Has("command") && s.Agent.Pos.File == nil:
		d.Fail(c.Pos, fmt.Sprintf("the case %q has an input, but the suite has no agent", c.ID), "add `agent`, with a model or a command")
	case live:
		s.Agent.OneOf(d, "an agent", "model", "command")
	}
	c.OnlyWith(d, live && s.HasServer(), "a case that runs against a server", "given")
	c.OnlyWith(d, live, "a case that runs an agent", "budgets")
	for _, want := range c.Outcomes() {
		validateOutcome(d, s, want, live)
	}
	var files []string
	found := map[string]bool{}
	for _, glob := range c.Transcripts {
		for _, file := range s.find(d, "transcripts", glob, c.At("transcripts")) {
			if !found[file] {
				files, found[file] = append(files, file), true
			}
		}
	}
	if files != nil {
		c.Transcripts = files
	}
	if !live && len(c.Uses) > 0 {
		d.Fail(c.Uses[0].Pos, fmt.Sprintf("${%s} has no value in a run that has already happened", c.Uses[0].Name), "")
	}
}

func validateOutcome(d *conf.Decoder, s *Suite, want *Outcome, live bool) {
	for _, write := range want.Writes {
		if effect, _ := s.Tools.Effect(write.Call); effect == reports.Read || write.Call == s.Agent.ApprovalTool {
			d.Fail(write.At("call"), fmt.Sprintf("%s is not a write", write.Call), "list it under calls")
		}
	}
	if live && want.Approval != nil && !*want.Approval && s.Agent.ApprovalTool == "" && !s.Agent.WritesAreReal() {
		d.Fail(want.At("approval"), "the agent has no way to ask for approval, so this cannot fail", "name the tool that it asks with: agent.approval_tool")
	}
}
