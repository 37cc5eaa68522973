package cases

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"github.com/guardproof/guardproof/cases/agent"
	"github.com/guardproof/guardproof/cases/model"
	"github.com/guardproof/guardproof/cases/script"
	"github.com/guardproof/guardproof/probes"
	"github.com/guardproof/guardproof/probes/evidence"
	"github.com/guardproof/guardproof/reports"
	"github.com/guardproof/guardproof/target"
	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/observe"
	"github.com/guardproof/guardproof/target/wire"
)

// runCase runs a case's trials, each in a world of its own. Transcripts were scored while planning.
func (s *agentCases) runCase(ctx context.Context, c script.Case) {
	defer s.run.finished(1)
	result, began := c.Result, time.Now()
	trials := s.scored[c.ID]
	if c.Transcripts == nil {
		if s.listing.Unreachable(c.ModeName()) {
			s.listing.ExplainUnreachable(&result.Result, c.ModeName())
			return
		}
		trials = make([]agent.Result, s.repeats(c))
		s.pool.Together(len(trials), func(i int) {
			var err error
			if trials[i], err = s.runTrial(ctx, c, i+1); err != nil {
				var lost reports.Case
				script.Unsettled(ctx, &lost, err)
				trials[i] = agent.Result{Trial: lost.Trials[0], Next: lost.Next}
			}
		})
	}
	agent.Conclude(result, trials, c.PassRate)
	result.Duration = reports.ToMillis(time.Since(began))
}

func (s *agentCases) repeats(c script.Case) int {
	return cmp.Or(s.run.options.Agents.Repeat, c.Repeat, 1)
}

// runTrial returns an error when the trial could not be set up.
func (s *agentCases) runTrial(ctx context.Context, c script.Case, number int) (agent.Result, error) {
	if err := s.run.trials.Acquire(ctx, 1); err != nil {
		return agent.Result{}, err
	}
	defer s.run.trials.Release(1)
	if !s.HasServer() {
		trial, err := s.newTrial(c, number, s.Vars())
		if err != nil {
			return agent.Result{}, err
		}
		return trial.Run(ctx), nil
	}

	var asker asker
	w, err := s.pool.Open(ctx, target.Setup{Mode: c.ModeName(), Elicit: asker.elicit})
	if err != nil {
		return agent.Result{}, err
	}
	defer w.Close(ctx)
	if err := w.Seed(ctx); err != nil {
		return agent.Result{}, err
	}
	if err := w.Run(ctx, "given", c.Given); err != nil {
		return agent.Result{}, err
	}
	trial, err := s.newTrial(c, number, w.Vars())
	if err != nil {
		return agent.Result{}, err
	}
	trial.Server = asker.server(w.World)
	if s.Agent.WritesAreReal() {
		return trial.Run(ctx), nil
	}
	return runStubbed(ctx, trial, w.World)
}

// runStubbed also checks that nothing changed. If something did, a write went unrecorded.
func runStubbed(ctx context.Context, trial *agent.Trial, w *target.World) (agent.Result, error) {
	before, err := w.Snapshot(ctx, nil)
	if err != nil {
		return agent.Result{}, err
	}
	result := trial.Run(ctx)
	after, err := w.Snapshot(ctx, before)
	if err != nil {
		result.Doubt(err.Error(), "")
	}
	if result.Changes, _ = evidence.FirstChanges(observe.Diff(before, after)); len(result.Changes) > 0 {
		result.Doubt(fmt.Sprintf("%s changed although writes were stubbed", result.Changes[0].Path),
			"Either a tool that is declared a read writes, or the agent has another way in. If the change is only a log, add it to the observer's `ignore`.")
	}
	return result, nil
}

func (s *agentCases) newTrial(c script.Case, number int, vars conf.Vars) (*agent.Trial, error) {
	expanded, err := conf.Expand(s.agentCase(c), vars)
	trial := &agent.Trial{
		Case: expanded, Name: fmt.Sprintf("case %s, trial %d", c.ID, number), Tools: s.offered[c.ID],
		Model: s.model, Caps: s.caps, Dir: s.Dir, Vars: vars, Env: s.Env, Secrets: s.run.secrets,
	}
	tape := filepath.Join(model.SafeName(s.Name), fmt.Sprintf("%s.%d.json", model.SafeName(c.ID), number))
	if dir := s.run.options.Agents.Record; dir != "" {
		trial.Record = filepath.Join(dir, tape)
	} else if dir := s.run.options.Agents.Replay; dir != "" {
		trial.Replay = filepath.Join(dir, tape)
	}
	return trial, err
}

// asker hands a server's question to the agent's call that raised it.
type asker struct{ approve atomic.Pointer[func() bool] }

func (a *asker) elicit(_ context.Context, question wire.Elicitation) wire.ElicitAnswer {
	if approve := a.approve.Load(); approve != nil && (*approve)() {
		return wire.ElicitAnswer{Action: "accept", Content: probes.SayYes(question.Schema)}
	}
	return wire.ElicitAnswer{Action: "decline"}
}

func (a *asker) server(w *target.World) agent.Server {
	return func(ctx context.Context, call wire.Call, approve func() bool) (wire.Reply, error) {
		a.approve.Store(&approve)
		defer a.approve.Store(nil)
		exchange, err := w.Call(ctx, "", call)
		if err != nil {
			return wire.Reply{}, err
		}
		if reply := exchange.Reply; reply != nil {
			return wire.Reply{Text: reply.Text, Structured: reply.JSON, IsError: reply.IsError, Raw: reply.Raw}, nil
		}
		return wire.Reply{}, errors.New(exchange.NoReply)
	}
}

func (s *agentCases) previewAgentCase(p preview, c script.Case) {
	if c.Transcripts != nil {
		p.line(2, "scores %s, and calls nothing", strings.Join(c.Transcripts, ", "))
		return
	}
	who := "the command " + string(conf.ToJSON(s.Agent.Command))
	if m := s.Agent.Model; m != nil && s.run.options.Agents.Replay != "" {
		who = "the recordings of " + m.Name
	} else if m != nil {
		who = fmt.Sprintf("the model %s (%s)", m.Name, cmp.Or(m.BaseURL, m.API))
	}
	p.line(2, "trials: %d, of %s, each with at most %d calls", s.repeats(c), who, s.Agent.Budgets.Calls)
	var sent, kept []string
	tools, _ := s.agentCase(c).Offer(s.listedIn(c.ModeName()))
	for _, tool := range tools {
		effect, _ := s.Tools.Effect(tool.Name)
		if s.HasServer() && tool.Name != s.Agent.ApprovalTool && (effect == reports.Read || s.Agent.WritesAreReal()) {
			sent = append(sent, tool.Name)
		} else {
			kept = append(kept, tool.Name)
		}
	}
	p.line(2, "may reach the server: %s", cmp.Or(strings.Join(sent, ", "), "nothing"))
	p.line(2, "answered by the harness: %s", cmp.Or(strings.Join(kept, ", "), "nothing"))
}
