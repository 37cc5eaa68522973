package cases

import (
	"cmp"
	"os"
	"slices"
	"strings"

	"golang.org/x/sync/semaphore"

	"github.com/guardproof/guardproof/cases/agent"
	"github.com/guardproof/guardproof/cases/model"
	"github.com/guardproof/guardproof/cases/script"
	"github.com/guardproof/guardproof/cases/suite"
	"github.com/guardproof/guardproof/cases/worlds"
	"github.com/guardproof/guardproof/reports"
	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/wire"
)

// trialsAtOnce is the default bound on trials that run together. Many more would meet a provider's
// rate limit, and overshoot a cap on spending.
const trialsAtOnce = 8

// AgentOptions tunes the agent cases of a run.
type AgentOptions struct {
	// Repeat replaces each case's number of trials.
	Repeat int
	// Record and Replay are folders of model replies, to write or to use.
	Record, Replay string
	// MaxSpend caps what the whole run spends.
	MaxSpend suite.Spend
	// FurtherTrials, if set, says how many more trials a case needs before the gate judges it.
	FurtherTrials func(suite string, sofar *reports.Case) int
}

// agentRun is what a run's trials share.
type agentRun struct {
	trials *semaphore.Weighted
	cap    *agent.Cap
}

// agentCases runs a suite's agent cases. What is known of each beforehand is kept by its id.
type agentCases struct {
	*selection
	run     *Run
	pool    *worlds.Pool
	servers []server

	offered     map[string][]wire.Tool
	transcripts map[string]readTranscripts
	model       model.Model
	judge       agent.Judge
	caps        []*agent.Cap
}

// readTranscripts is a case of runs that have already happened, read and ready to score.
type readTranscripts struct {
	scorer  *agent.Case
	records []*agent.Record
}

// prepareAgents takes the --jobs that the user gave, or zero.
func (r *Run) prepareAgents(jobs int) {
	r.trials = semaphore.NewWeighted(int64(cmp.Or(jobs, trialsAtOnce)))
	r.cap = &agent.Cap{Name: "--max-tokens or --max-dollars", Limit: r.options.Agents.MaxSpend}
	for _, name := range model.KeyVariables() {
		r.secrets.AddVariable(name, os.Getenv(name))
	}
	for _, value := range model.HeaderSecrets() {
		r.secrets.AddSecret(value)
	}
}

func (s *agentCases) agentCase(c script.Case) *agent.Case {
	scorer := &agent.Case{Agent: *s.Agent, AgentKeys: c.AgentKeys, Declared: s.Tools, Servers: s.ServerNames()}
	scorer.Agent.Budgets = s.Agent.Budgets.With(c.Budgets)
	return scorer
}

func (s *agentCases) runsAnAgent() bool {
	return slices.ContainsFunc(s.cases, func(c script.Case) bool { return c.IsAgent() && c.Transcripts == nil })
}

// listedFor is the tools of all the servers, in the case's mode.
func (s *agentCases) listedFor(c script.Case) (listed []wire.Tool) {
	if s.servers == nil {
		return agent.Unlisted(s.Tools)
	}
	for _, one := range s.servers {
		for _, tool := range one.listing.Tools[one.mode(c)] {
			tool.Name = one.qualified(tool.Name)
			listed = append(listed, tool.Tool)
		}
	}
	return listed
}

// unreachable is a server that the case needs and that is down, or nil.
func (s *agentCases) unreachable(c script.Case) *server {
	if i := slices.IndexFunc(s.servers, func(one server) bool { return one.listing.Unreachable(one.mode(c)) }); i >= 0 {
		return &s.servers[i]
	}
	return nil
}

// plan finds the mistakes in agent cases before any model is paid or any call is made.
func (s *agentCases) plan() error {
	s.offered, s.transcripts = map[string][]wire.Tool{}, map[string]readTranscripts{}
	var problems conf.Errors
	for _, c := range s.cases {
		var found conf.Errors
		if c.Transcripts != nil {
			s.transcripts[c.ID], found = s.readTranscripts(c)
		} else if c.IsAgent() && s.unreachable(c) == nil {
			s.offered[c.ID], found = s.agentCase(c).Offer(s.listedFor(c))
		}
		problems = append(problems, found...)
	}
	if s.run.options.Agents.Replay == "" { // a replay spends nothing
		s.caps = []*agent.Cap{s.run.cap, {Name: "agent.max_spend", Limit: s.Agent.MaxSpend}}
	}
	if slices.ContainsFunc(s.cases, func(c script.Case) bool { return c.IsJudged() }) {
		var found conf.Errors
		s.judge = agent.Judge{Env: s.Env, Secrets: s.run.secrets, Caps: s.caps}
		s.judge.Spec, found = s.planModel(s.Agent.Judge.Model)
		s.judge.Model, problems = model.Live(agent.ModelConfig(s.judge.Spec)), append(problems, found...)
	}
	if s.runsAnAgent() {
		problems = append(problems, s.planAgent()...)
	}
	return problems.OrNil()
}

func (s *agentCases) planAgent() (problems conf.Errors) {
	a, options := s.Agent, s.run.options.Agents
	for _, one := range s.servers {
		if a.WritesAreReal() && one.HasServer() && !one.Target.AllowWrites.Local {
			message := strings.TrimSuffix("the agent's writes are real, which the suite has not allowed for "+one.name, " for ")
			problems = append(problems, conf.Error{Pos: a.At("writes"), Message: message, Hint: allowHint})
		}
	}
	if a.Model == nil && !a.ModelProxy && options.Record+options.Replay != "" {
		problems = append(problems, conf.Error{Pos: a.At("model_proxy"), Message: "--record and --replay need the proxy before the command's model", Hint: "remove model_proxy"})
	}
	if a.Model == nil || options.Replay != "" {
		return problems
	}
	expanded, found := s.planModel(a.Model)
	s.model = model.Live(agent.ModelConfig(expanded))
	return append(problems, found...)
}

func (s *agentCases) planModel(m *suite.Model) (*suite.Model, conf.Errors) {
	if s.caps != nil && s.run.options.Agents.MaxSpend.Dollars > 0 && m.Prices == nil {
		return m, conf.Errors{{Pos: m.Pos, Message: "--max-dollars needs the model's prices", Hint: suite.PricesHint}}
	}
	expanded, err := conf.Expand(m, s.Vars())
	if err != nil {
		return m, conf.Errors{{Pos: m.Pos, Message: err.Error()}}
	}
	return expanded, nil
}

func (s *agentCases) readTranscripts(c script.Case) (read readTranscripts, problems conf.Errors) {
	scorer, err := conf.Expand(s.agentCase(c), s.Vars())
	if err != nil {
		return read, conf.Errors{{Pos: c.Pos, Message: err.Error()}}
	}
	read.scorer = scorer
	for _, path := range c.Transcripts {
		records, err := scorer.ReadRecords(path)
		if err != nil {
			problems = append(problems, conf.Error{Pos: c.At("transcripts"), Message: err.Error()})
		}
		read.records = append(read.records, records...)
	}
	scorer.ShareArguments(read.records, s.listedFor(c))
	problems = append(problems, scorer.CheckNames(read.records)...)
	scorer.DoubtTurns(read.records)
	return read, problems
}
