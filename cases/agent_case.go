package cases

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/guardproof/guardproof/cases/agent"
	"github.com/guardproof/guardproof/cases/model"
	"github.com/guardproof/guardproof/cases/script"
	"github.com/guardproof/guardproof/reports"
	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/host"
	"github.com/guardproof/guardproof/target/spec"
)

// runCase scores a case's transcripts, or runs its trials, each in a world of its own.
func (s *agentCases) runCase(ctx context.Context, c script.Case) {
	defer s.run.finished(1)
	began := time.Now()
	var results []agent.Result
	switch read, down := s.transcripts[c.ID], s.unreachable(c); {
	case c.Transcripts != nil:
		results = make([]agent.Result, len(read.records))
		s.pool.Together(len(results), func(i int) { results[i] = s.score(ctx, c, read.scorer, read.records[i], i+1) })
	case down != nil:
		down.listing.ExplainUnreachable(&c.Result.Result, down.mode(c))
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
	c.Result.MaxGrowth, c.Result.Transcripts = s.Agent.MaxGrowth, c.Transcripts != nil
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
		if options.Replay != "" && !host.Exists(s.tape(options.Replay, c, len(results)+1)) {
			count = 0
		}
	}
	// Further trials of an earlier recording would be replayed as this one's.
	for number := len(results) + 1; options.Record != "" && c.Result.Settled() && host.Exists(s.tape(options.Record, c, number)); number++ {
		if err := os.Remove(s.tape(options.Record, c, number)); err != nil {
			s.warn(err.Error())
		}
	}
	return results
}

// tape is the file of a trial's recording. Further trials are numbered apart, so that --repeat does not mix them up.
func (s *agentCases) tape(dir string, c script.Case, number int) string {
	name := fmt.Sprintf("%s.%d.json", model.SafeName(c.ID), number)
	if own := s.repeats(c); number > own && c.Transcripts == nil {
		name = fmt.Sprintf("%s.further.%d.json", model.SafeName(c.ID), number-own)
	}
	return filepath.Join(dir, model.SafeName(s.Name), name)
}

func (s *agentCases) scoreTrial(ctx context.Context, c script.Case, number int) agent.Result {
	trial := s.newTrial(c, number)
	record, err := s.runTrial(ctx, c, trial)
	if err != nil {
		var lost reports.Case
		script.Unsettled(ctx, &lost, err)
		return agent.Result{Trial: lost.Trials[0], Next: lost.Next}
	}
	return s.score(ctx, c, trial.Case, record, number)
}

// score applies the case's checks, and then its rubric.
func (s *agentCases) score(ctx context.Context, c script.Case, scorer *agent.Case, record *agent.Record, number int) agent.Result {
	result := scorer.Score(record)
	if !scorer.IsJudged() {
		return result
	}
	if s.run.trials.Acquire(ctx, 1) != nil {
		return agent.Result{Trial: reports.Trial{Reason: "the run was interrupted"}}
	}
	defer s.run.trials.Release(1)
	judge := s.judge
	if dir := s.run.options.Agents.Record; dir != "" {
		judge.Record = s.tape(dir, c, number) + judgeSuffix
	} else if dir := s.run.options.Agents.Replay; dir != "" {
		judge.Replay = s.tape(dir, c, number) + judgeSuffix
	}
	judge.Review(ctx, scorer, record, &result)
	return result
}

// judgeSuffix makes the name of the judge's recording from that of its trial's.
const judgeSuffix = ".judge.json"

func (s *agentCases) repeats(c script.Case) int {
	return cmp.Or(s.run.options.Agents.Repeat, c.Repeat, 1)
}

func (s *agentCases) newTrial(c script.Case, number int) *agent.Trial {
	trial := &agent.Trial{
		Case: s.agentCase(c), Name: fmt.Sprintf("case %s, trial %d", c.ID, number), Tools: s.offered[c.ID],
		Model: s.model, Caps: s.caps, Dir: s.Dir, Env: s.Env, Secrets: s.run.secrets,
		Narrowed: c.ModeName() != spec.DefaultMode, Warn: s.warn, Instructions: map[string]string{},
	}
	for _, one := range s.servers {
		trial.Instructions[one.name] = one.pool.Target.Info(one.mode(c)).Instructions
	}
	if s.servers != nil {
		trial.Listed = []string{}
		for _, tool := range s.listedFor(c) {
			trial.Listed = append(trial.Listed, tool.Name)
		}
	}
	if dir := s.run.options.Agents.Record; dir != "" {
		trial.Record = s.tape(dir, c, number)
	} else if dir := s.run.options.Agents.Replay; dir != "" {
		trial.Replay = s.tape(dir, c, number)
	}
	return trial
}

func (s *agentCases) previewAgentCase(p preview, c script.Case) {
	if c.IsJudged() {
		p.line(2, "shows each trial that passes to the judge %s", s.Agent.Judge.Model.Name)
	}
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
	p.line(2, "trials: %d, of %s, each with at most %d calls", s.repeats(c), who, s.Agent.Budgets.With(c.Budgets).Calls)
	var sent, kept []string
	tools, _ := s.agentCase(c).Offer(s.listedFor(c))
	for _, tool := range tools {
		if s.HasServer() && s.agentCase(c).Forwards(tool.Name) {
			sent = append(sent, tool.Name)
		} else {
			kept = append(kept, tool.Name)
		}
	}
	p.line(2, "may reach the server: %s", cmp.Or(strings.Join(sent, ", "), "nothing"))
	p.line(2, "answered by the harness: %s", cmp.Or(strings.Join(kept, ", "), "nothing"))
}
