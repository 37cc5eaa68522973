package agent

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/guardproof/guardproof/cases/model"
	"github.com/guardproof/guardproof/cases/suite"
	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/host"
)

// exitUnavailable is EX_TEMPFAIL, by which a command says that its model could not be reached.
const exitUnavailable = 75

// runCommand runs the user's own agent, once for each turn.
func (s *session) runCommand() {
	scratch, err := host.NewScratch()
	if err != nil {
		s.stop(doubt(err.Error(), ""))
		return
	}
	defer func() { _ = scratch.Remove() }()
	p, err := startProxy(s)
	if err != nil {
		s.stop(doubt("the recording proxy did not start: "+err.Error(), ""))
		return
	}
	s.converse(func(messages []model.Message) []model.Message {
		first := s.answeredSoFar()
		said := s.runTurn(p, scratch, messages)
		p.drain()
		s.say(said)
		return append(append(messages, s.callsSince(first)...), model.Message{Role: model.Assistant, Text: said})
	})
	p.close()
	if s.ctx.Err() != nil {
		return
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	if unit, limit := s.unenforced(s.record.usage); unit != "" {
		s.record.Doubt(fmt.Sprintf("the command reported no %s, so the limit on them cannot be enforced", unit),
			fmt.Sprintf("Have it POST {%q: N} to GUARDPROOF_USAGE_URL, or remove the limit on %s from %s.", unit, unit, limit))
	}
	if !p.contacted.Load() && !slices.ContainsFunc(s.Outcomes(), func(o *suite.Outcome) bool { return o.Says != nil }) {
		s.record.Doubt("the command never connected to the proxy, so any calls that it made were not seen", "Have it use the MCP server at GUARDPROOF_MCP_URL.")
	}
}

// runTurn runs the command on the last of the messages, and returns what it said.
func (s *session) runTurn(p *proxy, scratch *host.Scratch, messages []model.Message) string {
	last := len(messages) - 1
	prompt, history, input := scratch.Abs("prompt.txt"), scratch.Abs("history.json"), scratch.Abs("input.txt")
	written := errors.Join(
		os.WriteFile(prompt, []byte(s.Agent.Prompt.Text), 0o600),
		os.WriteFile(history, model.AsOpenAI(messages[:last]), 0o600),
		os.WriteFile(input, []byte(messages[last].Text), 0o600),
	)
	stdin, err := os.Open(input)
	if err == nil {
		defer stdin.Close()
	}
	if err := errors.Join(written, err); err != nil {
		s.stop(doubt(err.Error(), ""))
		return ""
	}
	env := providerVariables()
	maps.Copy(env, conf.StringMap(s.Agent.Env))
	maps.Copy(env, map[string]string{
		"GUARDPROOF_MCP_URL": p.url + "/mcp", "GUARDPROOF_USAGE_URL": p.url + "/usage",
		"GUARDPROOF_PROMPT_FILE": prompt, "GUARDPROOF_HISTORY_FILE": history,
	})
	argv := conf.Strings(s.Agent.Command)
	if filepath.Base(argv[0]) != argv[0] && !filepath.IsAbs(argv[0]) {
		argv[0] = filepath.Join(s.Dir, argv[0])
	}
	out, err := scratch.Run(s.ctx, host.Command{Argv: argv, Env: env, Dir: s.Dir, Stdin: stdin})
	switch stderr := strings.TrimSuffix(": "+host.Tail(out.Stderr), ": "); {
	case err != nil:
		s.stop(doubt("the agent's command did not run: "+err.Error(), "Check agent.command. It runs in the suite's folder."))
	case out.Code == exitUnavailable:
		s.stop(doubt("the agent could not reach its model"+stderr, ""))
	case out.Code != 0:
		s.stop(failure(fmt.Sprintf("the agent exited with code %d%s", out.Code, stderr)))
	}
	return strings.TrimSpace(strings.ReplaceAll(out.Stdout, "\r\n", "\n"))
}

// providerVariables are passed on, so that a command finds its keys where the built-in loop does.
func providerVariables() map[string]string {
	env := map[string]string{}
	for _, name := range append(model.KeyVariables(), "ANTHROPIC_BASE_URL", "OPENAI_BASE_URL") {
		if value, set := os.LookupEnv(name); set {
			env[name] = value
		}
	}
	return env
}

// callsSince is the answered calls from the given one on, as the next turn's history.
func (s *session) callsSince(first int) []model.Message {
	s.mu.Lock()
	defer s.mu.Unlock()
	var messages []model.Message
	for _, made := range s.record.calls[min(first, len(s.record.calls)):] {
		if made.Result != nil {
			messages = append(messages, model.Message{Role: model.Assistant, Calls: []model.Call{made.Call}})
		}
	}
	return messages
}
