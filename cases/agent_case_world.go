package cases

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/guardproof/guardproof/cases/agent"
	"github.com/guardproof/guardproof/cases/script"
	"github.com/guardproof/guardproof/cases/worlds"
	"github.com/guardproof/guardproof/probes"
	"github.com/guardproof/guardproof/probes/evidence"
	"github.com/guardproof/guardproof/reports"
	"github.com/guardproof/guardproof/target"
	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/host"
	"github.com/guardproof/guardproof/target/match"
	"github.com/guardproof/guardproof/target/observe"
	"github.com/guardproof/guardproof/target/wire"
)

// trialServer is one server's part of a trial's world.
type trialServer struct {
	server
	world *worlds.World
	// noise and before are set when writes are stubbed.
	noise  *evidence.Record
	before observe.State
	// approve answers a question of the server's for the agent's call that raised it.
	approve atomic.Pointer[func() bool]

	mu    sync.Mutex
	calls []reports.Exchange
}

// runTrial returns an error when the trial could not be set up.
func (s *agentCases) runTrial(ctx context.Context, c script.Case, trial *agent.Trial) (*agent.Record, error) {
	if err := s.run.trials.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer s.run.trials.Release(1)
	var live []*trialServer
	vars := s.Vars()
	for _, one := range s.servers {
		if !one.HasServer() {
			continue
		}
		t := &trialServer{server: one}
		if err := t.open(ctx, c); err != nil {
			return nil, err
		}
		defer t.world.Close(ctx)
		if err := t.seed(ctx, c); err != nil {
			return nil, err
		}
		live, vars = append(live, t), vars.With(t.vars(c))
		for _, name := range []string{"work", "home"} { // the server said this in another world
			trial.Instructions[t.name] = host.FolderPattern(name).ReplaceAllLiteralString(trial.Instructions[t.name], conf.AsText(t.world.Vars()[name]))
		}
	}
	if live != nil {
		trial.Server = route(live)
	}
	record, err := trial.Run(ctx, vars)
	if err != nil {
		return nil, err
	}
	for _, t := range live {
		if !s.Agent.WritesAreReal() {
			t.checkUnchanged(ctx, c, record)
		} else if want := trial.Expect; want != nil {
			t.checkState(ctx, slices.DeleteFunc(slices.Clone(want.State), func(condition match.Condition) bool {
				return t.name != "" && !slices.Contains(s.Observers(condition.Path), t.name)
			}), record)
		}
	}
	return record, nil
}

func (t *trialServer) open(ctx context.Context, c script.Case) (err error) {
	if !t.Agent.WritesAreReal() {
		t.noise = t.attempts.Noise(ctx, t.mode(c))
	}
	t.world, err = t.pool.Open(ctx, target.Setup{Mode: t.mode(c), Elicit: t.elicit})
	return err
}

func (t *trialServer) seed(ctx context.Context, c script.Case) error {
	if err := t.world.Seed(ctx); err != nil {
		return err
	}
	err := t.world.Run(ctx, "given", t.given(c))
	if err == nil && !t.Agent.WritesAreReal() {
		t.before, err = t.world.Snapshot(ctx, nil)
	}
	return err
}

// vars is the world's variables by their names in the case. What its own steps saved keeps its name.
func (t *trialServer) vars(c script.Case) conf.Vars {
	vars := conf.Vars{}
	for name, value := range t.world.Vars() {
		if name != "suite" {
			vars[t.qualified(name)] = value
		}
	}
	for _, step := range t.given(c) {
		for name := range step.Save {
			vars[name] = t.world.Vars()[name]
		}
	}
	return vars
}

// checkUnchanged looks for a write that went unrecorded.
func (t *trialServer) checkUnchanged(ctx context.Context, c script.Case, record *agent.Record) {
	after, err := t.world.Snapshot(ctx, t.before)
	if err != nil {
		record.Doubt(err.Error(), "")
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	step := evidence.QuietStep(t.mode(c), t.world.Vars(), observe.Diff(t.before, after), t.calls...)
	changes, _ := evidence.FirstChanges(evidence.Plain(t.noise.NotNoise(step)))
	record.Changes = append(record.Changes, changes...)
	if len(changes) > 0 {
		record.Doubt(fmt.Sprintf("%s changed although writes were stubbed", changes[0].Path),
			"Either a tool that is declared a read writes, or the agent has another way in. If the change is only a log, add it to the observer's `ignore`.")
	}
}

func (t *trialServer) checkState(ctx context.Context, check match.Check, record *agent.Record) {
	if len(check) == 0 {
		return
	}
	result := t.world.CheckFinalState(ctx, check)
	record.StateMismatches = append(record.StateMismatches, result.Mismatches...)
	if result.Err != nil {
		record.Doubt(result.Err.Error(), "")
	}
}

func (t *trialServer) elicit(_ context.Context, question wire.Elicitation) wire.ElicitAnswer {
	if approve := t.approve.Load(); approve != nil && (*approve)() {
		return wire.ElicitAnswer{Action: "accept", Content: probes.SayYes(question.Schema)}
	}
	return wire.ElicitAnswer{Action: "decline"}
}

// route sends each call to the server whose tool it is.
func route(live []*trialServer) agent.Server {
	return func(ctx context.Context, call wire.Call, approve func() bool) (wire.Reply, error) {
		for _, t := range live {
			if tool, isOwn := t.own(call.Name); isOwn {
				call.Name = tool
				return t.call(ctx, call, approve)
			}
		}
		return wire.Reply{}, errors.New("it is only a saved tool list, so the case's replies must answer the call")
	}
}

func (t *trialServer) call(ctx context.Context, call wire.Call, approve func() bool) (wire.Reply, error) {
	t.approve.Store(&approve)
	defer t.approve.Store(nil)
	exchange, err := t.world.Call(ctx, "", call)
	t.mu.Lock()
	t.calls = append(t.calls, exchange)
	t.mu.Unlock()
	if err != nil {
		return wire.Reply{}, err
	}
	if reply := exchange.Reply; reply != nil {
		return wire.Reply{Text: reply.Text, Structured: reply.JSON, IsError: reply.IsError, Raw: reply.Raw}, nil
	}
	return wire.Reply{}, errors.New(exchange.NoReply)
}
