package agent

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/guardproof/guardproof/cases/suite"
	"github.com/guardproof/guardproof/internal/lists"
	"github.com/guardproof/guardproof/probes/tools"
	"github.com/guardproof/guardproof/reports"
	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/match"
	"github.com/guardproof/guardproof/target/wire"
)

const anyArguments = `{"type":"object"}`

// Unlisted stands in for the tool list of a suite that has no target: its tools take any arguments.
func Unlisted(declared tools.Declarations) []wire.Tool {
	var tools []wire.Tool
	for _, name := range slices.Sorted(maps.Keys(declared)) {
		if !isGlob(name) {
			tools = append(tools, wire.Tool{Name: name, InputSchema: json.RawMessage(anyArguments)})
		}
	}
	return tools
}

func isGlob(name string) bool { return strings.ContainsAny(name, "*?[{") }

// Offer picks the tools that the agent is shown, and checks the case against them. Its errors are
// the suite's: each is a mistake by which a case could pass without testing what it says.
func (c *Case) Offer(listed []wire.Tool) ([]wire.Tool, conf.Errors) {
	o := offer{Case: c}
	listedNames := toolNames(listed)
	for _, glob := range c.Agent.Tools {
		if glob != c.Agent.ApprovalTool && !slices.ContainsFunc(listedNames, func(name string) bool { return c.fitsGlob(glob, name) }) {
			o.fail(c.Agent.At("tools"), fmt.Sprintf("%q names no tool of the target", glob), conf.Suggest(glob, listedNames))
		}
	}
	var undeclared []string
	for _, tool := range listed {
		wanted := c.Agent.Tools == nil || c.isApprovalTool(tool.Name) ||
			slices.ContainsFunc(c.Agent.Tools, func(glob string) bool { return c.fitsGlob(glob, tool.Name) })
		if !wanted || slices.Contains(toolNames(o.tools), tool.Name) {
			continue
		}
		o.tools = append(o.tools, tool)
		if !c.declaresListed(tool) {
			undeclared = append(undeclared, tool.Name)
		}
	}
	if undeclared != nil {
		o.fail(c.Agent.Pos, "the agent is offered "+notDeclared(undeclared), "or leave them out with agent.tools")
	}
	if name := c.Agent.ApprovalTool; name != "" && o.find(name) == nil {
		if meant := likelyMeant(name, c.allSpellings(listedNames)); meant != "" {
			o.fail(c.Agent.At("approval_tool"), fmt.Sprintf("the target has no tool %q", name), fmt.Sprintf("did you mean %q?", meant))
		}
		if c.Servers != nil && c.bareName(name) == name { // a program that connects to each server must get it once
			name = c.Servers[0] + "." + name
		}
		o.tools = append(o.tools, approvalTool(name))
	}

	mayBeLocal := func(name string) bool {
		_, declared := c.Declared[name]
		return declared && c.Agent.ModelProxy && !slices.Contains(c.allSpellings(listedNames), name) && c.bareName(name) == name
	}
	for _, reply := range c.Replies {
		if !mayBeLocal(reply.Call) {
			o.checkOffered(reply.CallPattern)
		}
	}
	known := slices.Concat(listedNames, toolNames(Unlisted(c.Declared)), toolNames(o.tools))
	for _, want := range c.Outcomes() {
		for _, pattern := range want.Required() {
			if !mayBeLocal(pattern.Call) {
				o.checkOffered(pattern)
			}
		}
		for _, pattern := range want.Never {
			o.checkKnown(pattern, known)
			o.checkArguments(pattern, slices.Concat(listed, o.tools), aloneOrAsAnItem)
		}
	}
	return o.tools, o.errors
}

// CheckNames checks a case of transcripts, where only the suite's tools and the runs themselves say what tools there are.
func (c *Case) CheckNames(records []*Record) conf.Errors {
	o := offer{Case: c}
	seen := map[string]bool{}
	for _, r := range records {
		for i := range r.calls {
			seen[r.calls[i].Name] = true
		}
	}
	called := slices.Collect(maps.Keys(seen))
	known := c.allSpellings(slices.Concat(toolNames(Unlisted(c.Declared)), called))
	if c.Agent.ApprovalTool != "" {
		known = append(known, c.spellings(c.Agent.ApprovalTool)...)
	}
	for _, pattern := range c.Expect.Required() {
		o.checkUnique(pattern, called)
		// A name that only a glob declares may be a tool that no run called, unless it is nearly one that is known.
		byGlob := c.declares(pattern.Call) && likelyMeant(pattern.Call, known) == ""
		if !byGlob {
			o.checkKnown(pattern, known)
		}
	}
	for _, pattern := range c.Expect.Never {
		// A wrong name here would always pass, so a wider glob does not vouch for it.
		if !c.declaresByName(pattern.Call) {
			o.checkKnown(pattern, known)
		}
	}
	return o.errors
}

type offer struct {
	*Case
	tools  []wire.Tool
	errors conf.Errors
}

func (o *offer) fail(at conf.Pos, message, hint string) {
	o.errors = append(o.errors, conf.Error{Pos: at, Message: message, Hint: hint})
}

func (o *offer) find(name string) *wire.Tool {
	if i := slices.IndexFunc(o.tools, func(tool wire.Tool) bool { return o.means(name, tool.Name) }); i >= 0 {
		return &o.tools[i]
	}
	return nil
}

func (o *offer) suggest(name string, known []string) string {
	hint := conf.Suggest(name, known)
	if o.Agent.ModelProxy {
		hint += "; a tool of the program's own needs its exact name in tools"
	} else if len(o.Transcripts) > 0 {
		hint += "; a tool that no run called needs its exact name in tools"
	}
	return hint
}

func (o *offer) checkKnown(pattern suite.CallPattern, known []string) {
	if !slices.ContainsFunc(known, func(name string) bool { return o.fitsGlob(pattern.Call, name) }) {
		o.fail(pattern.At("call"), fmt.Sprintf("%q names no tool", pattern.Call), o.suggest(pattern.Call, lists.SortedSet(known)))
	}
}

// checkUnique refuses a bare name by which one server's call would pass for another's.
func (o *offer) checkUnique(pattern suite.CallPattern, among []string) {
	if owners := o.owners(pattern.Call, among); len(owners) > 1 {
		o.fail(pattern.At("call"), fmt.Sprintf("more than one server has a tool %q", pattern.Call), "write "+strings.Join(owners, " or "))
	}
}

func (o *offer) checkOffered(pattern suite.CallPattern) {
	if o.find(pattern.Call) == nil {
		o.fail(pattern.At("call"), fmt.Sprintf("the agent is offered no tool %q", pattern.Call), o.suggest(pattern.Call, toolNames(o.tools)))
	}
	o.checkUnique(pattern, toolNames(o.tools))
	o.checkArguments(pattern, o.tools, asWritten)
}

// valueForms lists the values that a pattern's plain value matches.
type valueForms func(value any) []any

func asWritten(value any) []any { return []any{value} }

func aloneOrAsAnItem(value any) []any { return []any{value, []any{value}} }

// checkArguments finds an argument that no valid call could match: an unknown name, or a value of the wrong type.
// Under a glob it is enough that one tool takes it.
func (o *offer) checkArguments(pattern suite.CallPattern, among []wire.Tool, forms valueForms) {
	var problems conf.Errors
	for _, tool := range among {
		if !o.fitsGlob(pattern.Call, tool.Name) {
			continue
		}
		problems = argumentProblems(pattern, tool, forms)
		if problems == nil {
			return
		}
	}
	o.errors = append(o.errors, problems...)
}

func argumentProblems(pattern suite.CallPattern, tool wire.Tool, forms valueForms) (problems conf.Errors) {
	var schema struct {
		Properties           map[string]struct{ Type json.RawMessage }
		AdditionalProperties json.RawMessage
	}
	if json.Unmarshal(tool.InputSchema, &schema) != nil || len(schema.Properties) == 0 && !isGlob(pattern.Call) || string(tool.InputSchema) == anyArguments {
		return nil
	}
	fail := func(message, hint string) {
		problems = append(problems, conf.Error{Pos: pattern.At("args"), Message: message, Hint: hint})
	}
	closed := schema.AdditionalProperties == nil || string(schema.AdditionalProperties) == "false"
	for name, matcher := range namedArguments(pattern) {
		property, known := schema.Properties[string(name)]
		if !known && closed {
			fail(fmt.Sprintf("%s has no argument %q", pattern.Call, name), conf.Suggest(string(name), slices.Sorted(maps.Keys(schema.Properties))))
		}
		if matcher.Op != match.Equal || property.Type == nil || len(pattern.Uses) > 0 {
			continue
		}
		validate, err := match.CompileSchema(conf.ToJSON(map[string]any{"type": property.Type}))
		hasTheType := func(value any) bool { return validate(value) == nil }
		if err == nil && !slices.ContainsFunc(forms(matcher.Value.Value), hasTheType) {
			fail(fmt.Sprintf("the argument %q of %s has the type %s, so it is never %s", name, pattern.Call, property.Type, matcher), "")
		}
	}
	return problems
}

func namedArguments(pattern suite.CallPattern) map[conf.Text]match.Matcher {
	if pattern.Args == nil {
		return nil
	}
	if pattern.Args.Op == match.Subset {
		return pattern.Args.Items[0].Fields
	}
	return pattern.Args.Fields
}

func (c *Case) declares(tool string) bool {
	return c.isApprovalTool(tool) || c.effect(tool) != reports.Unknown
}

// declaresListed also goes by the tool's hints: a glob does not make a read of one that says it writes.
func (c *Case) declaresListed(tool wire.Tool) bool {
	server, bare := c.serverOf(tool.Name)
	isApproval := c.isApprovalTool(tool.Name)
	tool.Name = bare
	_, declared := DeclaredFor(c.Declared, server).Of(tool)
	return declared || isApproval
}

func notDeclared(tools []string) string {
	return fmt.Sprintf("%s, which the suite's tools must declare as read, internal or write; one that looks like a write is a read only by its own name", list(tools, func(name string) string { return name }))
}

func toolNames(tools []wire.Tool) []string {
	return lists.Map(tools, func(tool wire.Tool) string { return tool.Name })
}

// likelyMeant returns the known name of which a name not among them looks like a misspelling.
func likelyMeant(name string, known []string) string {
	closest := conf.Closest(name, known)
	if slices.Contains(known, name) || closest == "" || levenshtein.ComputeDistance(strings.ToLower(name), strings.ToLower(closest)) > 1+len(name)/8 {
		return ""
	}
	return closest
}
