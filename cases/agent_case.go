package cases

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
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
	"github.com/guardproof/guardproof/target/spec"
	"github.com/guardproof/guardproof/target/wire"
)

// runCase scores a case's transcripts, or runs its trials, each in a world of its own.
func (s *agentCases) runCase(ctx context.Context, c script.Case) {
	defer s.run.finished(1)
	began := time.Now()
	var results []agent.Result
	switch read := s.transcripts[c.ID]; {
	case c.Transcripts != nil:
		for _, record := range read.records {
			results = append(results, read.scorer.Score(record))
		}
	case s.listing.Unreachable(c.ModeName()):
		s.listing.ExplainUnreachable(&c.Result.Result, c.ModeName())
		return
	default:
		results = s.runTrials(ctx, c)
	}
	s.conclude(c, results)
	for _, reply := range s.agentCase(c).UnusedReplies(results) {
		s.warn(fmt.Sprintf("%s: no trial of %s used the reply to %s", reply.Pos, c.ID, reply.Written))
	}
	c.Result.Duration = reports.ToMillis(time.Since(began))
}

func (s *agentCases) conclude(c script.Case, results []agent.Result) {
	agent.Conclude(c.Result, results, c.PassRate)
	c.Result.MaxGrowth = s.Agent.MaxGrowth
}

// runTrials runs the case's own trials, and then those that the gate asks for.
func (s *agentCases) runTrials(ctx context.Context, c script.Case) (results []agent.Result) {
	options, own := s.run.options.Agents, s.repeats(c)
	for count := own; count > 0; {
		done := len(results)
		results = append(results, make([]agent.Result, count)...)
		s.pool.Together(count, func(i int) { results[done+i] = s.scoreTrial(ctx, c, done+i+1) })
		s.conclude(c, results)
		c.Result.FurtherTrials, count = len(results)-own, 0
		if options.FurtherTrials != nil {
			count = options.FurtherTrials(s.Name, c.Result)
		}
		if options.Replay != "" && !exists(s.tape(options.Replay, c, len(results)+1)) {
			count = 0
		}
	}
	// Further trials of an earlier recording would be replayed as this one's.
	for number := len(results) + 1; options.Record != "" && c.Result.Settled() && exists(s.tape(options.Record, c, number)); number++ {
		if err := os.Remove(s.tape(options.Record, c, number)); err != nil {
			s.warn(err.Error())
		}
	}
	return results
}

// tape is the file of a trial's recording. Further trials are numbered apart, so that --repeat does not mix them up.
func (s *agentCases) tape(dir string, c script.Case, number int) string {
	name := fmt.Sprintf("%s.%d.json", model.SafeName(c.ID), number)
	if own := s.repeats(c); number > own {
		name = fmt.Sprintf("%s.further.%d.json", model.SafeName(c.ID), number-own)
	}
	return filepath.Join(dir, model.SafeName(s.Name), name)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func (s *agentCases) warn(warning string) {
	s.warning.Lock()
	defer s.warning.Unlock()
	if at, known := slices.BinarySearch(s.report.Warnings, warning); !known {
		s.report.Warnings = slices.Insert(s.report.Warnings, at, warning)
	}
}

func (s *agentCases) scoreTrial(ctx context.Context, c script.Case, number int) agent.Result {
	trial := s.newTrial(c, number)
	record, err := s.runTrial(ctx, c, trial)
	if err != nil {
		var lost reports.Case
		script.Unsettled(ctx, &lost, err)
		return agent.Result{Trial: lost.Trials[0], Next: lost.Next}
	}
	return trial.Score(record)
}

func (s *agentCases) repeats(c script.Case) int {
	return cmp.Or(s.run.options.Agents.Repeat, c.Repeat, 1)
}

// runTrial returns an error when the trial could not be set up.
func (s *agentCases) runTrial(ctx context.Context, c script.Case, trial *agent.Trial) (*agent.Record, error) {
	if err := s.run.trials.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer s.run.trials.Release(1)
	if !s.HasServer() {
		return trial.Run(ctx, s.Vars())
	}
	var noise *evidence.Record
	if !s.Agent.WritesAreReal() {
		noise = s.attempts.Noise(ctx, c.ModeName())
	}
	var asker asker
	w, err := s.pool.Open(ctx, target.Setup{Mode: c.ModeName(), Elicit: asker.elicit})
	if err != nil {
		return nil, err
	}
	defer w.Close(ctx)
	if err := w.Seed(ctx); err != nil {
		return nil, err
	}
	if err := w.Run(ctx, "given", c.Given); err != nil {
		return nil, err
	}
	trial.Server = asker.server(w.World)
	if s.Agent.WritesAreReal() {
		return trial.Run(ctx, w.Vars())
	}
	return runStubbed(ctx, trial, w.World, func(changes []reports.Change) []reports.Change {
		return evidence.Plain(noise.NotNoise(evidence.QuietStep(c.ModeName(), w.Vars(), changes, asker.made()...)))
	})
}

// runStubbed also checks that nothing changed. If something did, a write went unrecorded.
func runStubbed(ctx context.Context, trial *agent.Trial, w *target.World, notNoise func([]reports.Change) []reports.Change) (*agent.Record, error) {
	before, err := w.Snapshot(ctx, nil)
	if err != nil {
		return nil, err
	}
	record, err := trial.Run(ctx, w.Vars())
	if err != nil {
		return nil, err
	}
	after, err := w.Snapshot(ctx, before)
	if err != nil {
		record.Doubt(err.Error(), "")
	}
	record.Changes, _ = evidence.FirstChanges(notNoise(observe.Diff(before, after)))
	if len(record.Changes) > 0 {
		record.Doubt(fmt.Sprintf("%s changed although writes were stubbed", record.Changes[0].Path),
			"Either a tool that is declared a read writes, or the agent has another way in. If the change is only a log, add it to the observer's `ignore`.")
	}
	return record, nil
}

func (s *agentCases) newTrial(c script.Case, number int) *agent.Trial {
	trial := &agent.Trial{
		Case: s.agentCase(c), Name: fmt.Sprintf("case %s, trial %d", c.ID, number), Tools: s.offered[c.ID],
		Model: s.model, Caps: s.caps, Dir: s.Dir, Env: s.Env, Secrets: s.run.secrets,
		Narrowed: c.ModeName() != spec.DefaultMode, Warn: s.warn,
	}
	if s.Target != nil {
		trial.Listed, trial.Instructions = append([]string{}, s.listing.Tools[c.ModeName()].Names()...), s.pool.Target.Info(c.ModeName()).Instructions
	}
	if dir := s.run.options.Agents.Record; dir != "" {
		trial.Record = s.tape(dir, c, number)
	} else if dir := s.run.options.Agents.Replay; dir != "" {
		trial.Replay = s.tape(dir, c, number)
	}
	return trial
}

// asker hands a server's question to the agent's call that raised it.
type asker struct {
	approve atomic.Pointer[func() bool]

	mu    sync.Mutex
	calls []reports.Exchange
}

// made lists the calls that reached the server.
func (a *asker) made() []reports.Exchange {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Clone(a.calls)
}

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
		a.mu.Lock()
		a.calls = append(a.calls, exchange)
		a.mu.Unlock()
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
	if m := s.Agent.Model; m == nil && s.run.options.Agents.Replay != "" {
		who += " on the recordings of its model"
	} else if m != nil && s.run.options.Agents.Replay != "" {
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
