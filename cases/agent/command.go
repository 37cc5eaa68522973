package agent

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/guardproof/guardproof/cases/model"
	"github.com/guardproof/guardproof/cases/suite"
	"github.com/guardproof/guardproof/reports/redact"
	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/host"
)

// exitUnavailable is EX_TEMPFAIL, by which a command says that its model could not be reached.
const exitUnavailable = 75

// replayKey stands in for a key on replay, as clients refuse to start with none.
const replayKey = "replayed"

// program is the user's own agent, with the two proxies that watch it.
type program struct {
	*session
	scratch *host.Scratch
	env     map[string]string
	tools   *proxy
	models  *modelProxy
}

// runCommand runs the user's own agent, once for each turn.
func (s *session) runCommand(world conf.Vars) {
	scratch, err := host.NewScratch()
	if err != nil {
		s.stop(doubt(err.Error(), ""))
		return
	}
	defer func() { _ = scratch.Remove() }()
	tools, err := startProxy(s)
	if err != nil {
		s.stop(doubt("the recording proxy did not start: "+err.Error(), ""))
		return
	}
	defer tools.close()
	own := conf.Vars{"agent.folder": filepath.Dir(scratch.Work), "agent.proxy": tools.url}
	p := &program{session: s, scratch: scratch, env: s.commandEnv(), tools: tools}
	p.models = &modelProxy{session: s, mask: newMasker(world.With(own), s.Env, s.Secrets)}
	if err := p.watchModel(); err != nil {
		s.stop(modelDoubt(err))
		return
	}
	s.converse(p.takeTurn)
	p.endTraffic()

	s.mu.Lock()
	defer s.mu.Unlock()
	if !tools.contacted.Load() {
		// With no target, a program whose model has tools to call has no need to connect.
		s.record.served, s.record.unconnected = nil, s.Listed != nil || !s.record.modelSeen
	}
	s.record.unreached = tools.unreached()
	if s.ctx.Err() != nil {
		return
	}
	if unit, limit := s.unenforced(s.known()); unit != "" {
		s.record.Doubt(fmt.Sprintf("the command reported no %s, so the limit on them cannot be enforced", unit),
			fmt.Sprintf("Have it POST {%q: N} to GUARDPROOF_USAGE_URL, or remove the limit on %s from %s. The proxy measures tokens where the model reports them, and dollars with agent.prices.", unit, unit, limit))
	}
}

// commandEnv passes the providers' variables on, so that a command finds its keys where the built-in loop does.
func (t *Trial) commandEnv() map[string]string {
	env := map[string]string{}
	for _, provider := range model.Providers {
		for _, name := range slices.Concat(provider.KeyVariables, provider.URLVariables[:1]) {
			if value := os.Getenv(name); value != "" {
				env[name] = value
			}
		}
	}
	maps.Copy(env, conf.StringMap(t.Agent.Env))
	bypassProxy(env)
	return env
}

// bypassProxy keeps the user's HTTP proxy from being sent what the program means for us, its key included.
func bypassProxy(env map[string]string) {
	hosts := cmp.Or(env["no_proxy"], env["NO_PROXY"], os.Getenv("no_proxy"), os.Getenv("NO_PROXY"))
	if hosts != "*" {
		hosts = strings.TrimPrefix(hosts+",127.0.0.1", ",")
	}
	env["no_proxy"], env["NO_PROXY"] = hosts, hosts
}

// watchModel puts the proxy before the model. On replay the program holds no key, so it cannot go round.
func (p *program) watchModel() error {
	if !p.Agent.ModelProxy {
		return nil
	}
	given := p.request(p.shownHistory())
	for _, input := range p.inputs() {
		given.Messages = append(given.Messages, model.Message{Role: model.User, Text: input})
	}
	keys := slices.DeleteFunc(model.KeyVariables(), func(name string) bool { return p.env[name] == "" })
	if p.Record != "" {
		p.models.recording = model.RecordTraffic(given, keys, p.models.mask)
	} else if p.Replay != "" {
		data, readErr := conf.ReadFile(p.Replay, maxTapeBytes)
		traffic, err := model.ReplayTraffic(data, readErr, given, p.models.mask)
		if err != nil {
			return err
		}
		if traffic.Masked() {
			return errMasked
		}
		p.models.replaying, p.record.today = traffic, traffic.Day()
		for _, name := range model.KeyVariables() {
			delete(p.env, name)
			if slices.Contains(traffic.Keys(), name) {
				p.env[name] = replayKey
			}
		}
	}
	for _, provider := range model.Providers {
		p.models.route(p.tools, provider, p.env)
	}
	return nil
}

// endTraffic saves the recording, or checks that all of it was played.
func (p *program) endTraffic() {
	switch recording, replaying := p.models.recording, p.models.replaying; {
	case p.lost():
	case replaying != nil && p.ctx.Err() == nil:
		if err := replaying.CheckPlayed(); err != nil {
			p.stop(modelDoubt(err))
		}
	case recording != nil && recording.Len() == 0:
		p.stop(doubt("no request to a model came through the proxy, so nothing was recorded",
			"Have the program take its model's address from OPENAI_BASE_URL or ANTHROPIC_BASE_URL."))
	case recording != nil:
		p.save(recording)
	}
}

// takeTurn runs the command on the last of the messages, and adds what it did and said.
func (p *program) takeTurn(messages []model.Message) []model.Message {
	first := len(p.callsFrom(0))
	p.models.startTurn(messages[len(messages)-1].Text)
	said, ended := p.run(messages)
	p.tools.drain()
	steps, mentioned, trouble := p.models.endTurn()
	if trouble != nil {
		p.modelFailed(trouble) // an apology for an outage is no answer, and a crash over one no failure
	}
	if ended != nil {
		p.stop(ended)
	}
	for _, last := range lastSteps(steps) {
		if reason := last.Cut + last.Unfinished; reason != "" {
			p.stop(unfinished(reason))
		}
	}
	p.noteUnexplained(mentioned, steps, messages, first)
	p.addLocalCalls(steps, first, p.tools.contacted.Load())
	p.doubtEnding(steps, said)
	for _, made := range p.callsFrom(first) {
		earlier := model.Call{Name: p.shownName(made.Name), Args: made.Args, Result: made.Result}
		if made.asked != nil {
			earlier.Name = made.asked.Name
		}
		if made.Result != nil {
			messages = append(messages, model.Message{Role: model.Assistant, Calls: []model.Call{earlier}})
		}
	}
	p.noteEarlySpeech(steps, said)
	p.say(said)
	return append(messages, model.Message{Role: model.Assistant, Text: said})
}

// run returns what the command said, and why it did not end normally, if it did not.
func (p *program) run(messages []model.Message) (string, *halt) {
	last := len(messages) - 1
	prompt, history, input := p.scratch.Abs("prompt.txt"), p.scratch.Abs("history.json"), p.scratch.Abs("input.txt")
	written := errors.Join(
		os.WriteFile(prompt, []byte(p.Agent.Prompt.Text), 0o600),
		os.WriteFile(history, model.History(p.Agent.HistoryFormat, messages[:last]), 0o600),
		os.WriteFile(input, []byte(messages[last].Text), 0o600),
	)
	stdin, err := os.Open(input)
	if err == nil {
		defer stdin.Close()
	}
	if err := errors.Join(written, err); err != nil {
		return "", doubt(err.Error(), "")
	}
	maps.Copy(p.env, map[string]string{
		"GUARDPROOF_MCP_URL": p.tools.url + "/mcp", "GUARDPROOF_USAGE_URL": p.tools.url + "/usage",
		"GUARDPROOF_PROMPT_FILE": prompt, "GUARDPROOF_HISTORY_FILE": history,
	})
	for _, name := range p.Servers {
		p.env[suite.URLVariable(name)] = p.tools.url + "/" + name + "/mcp"
	}
	argv := conf.Strings(p.Agent.Command)
	if filepath.Base(argv[0]) != argv[0] && !filepath.IsAbs(argv[0]) {
		argv[0] = filepath.Join(p.Dir, argv[0])
	}
	out, err := p.scratch.Run(p.ctx, host.Command{Argv: argv, Env: p.env, Dir: p.Dir, Stdin: stdin})
	said := strings.TrimSpace(strings.ReplaceAll(out.Stdout, "\r\n", "\n"))
	switch stderr := strings.TrimSuffix(": "+redact.Ends(out.Stderr), ": "); {
	case err != nil:
		return said, doubt("the agent's command did not run: "+err.Error(), "Check agent.command. It runs in the suite's folder.")
	case out.Code == exitUnavailable:
		return said, doubt("the agent could not reach its model"+stderr, "")
	case out.Code != 0:
		return said, failure(fmt.Sprintf("the agent exited with code %d%s", out.Code, stderr))
	}
	return said, nil
}

func (s *session) callsFrom(first int) []call {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.record.calls[first:])
}
