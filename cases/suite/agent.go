package suite

import (
	"cmp"
	"time"

	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/match"
)

// Budgets for a suite that sets none, so that a lost agent always stops.
const (
	DefaultCallBudget = 50
	DefaultTimeBudget = 5 * time.Minute
)

// DefaultMaxGrowth is how many times its baseline's cost a trial may come to.
const DefaultMaxGrowth = 2

// CacheWriteFactor makes the price of writing to a cache, where none is given, from that of input.
const CacheWriteFactor = 1.25

// Agent is the agent under test: the built-in loop on a model, or a program.
// A suite that only scores transcripts needs neither.
type Agent struct {
	conf.Meta
	Model             *Model               `conf:"model" doc:"The model that the built-in loop drives."`
	Command           []conf.Text          `conf:"command" doc:"Your own agent: a program that runs in the suite's folder, reads its input on stdin, calls tools at GUARDPROOF_MCP_URL and answers on stdout."`
	Env               map[string]conf.Text `conf:"env" doc:"Environment variables for the command."`
	ModelProxy        bool                 `conf:"model_proxy" doc:"Whether the command reaches its model through a proxy, which records, replays and measures it. Default true."`
	HistoryFormat     string               `conf:"history_format" enum:"openai|openai-responses|openai-agents|ai-sdk|anthropic" doc:"The form of the command's history file. Default openai."`
	Judge             *Judge               `conf:"judge" doc:"The model that applies expect.judge."`
	Prices            *Prices              `conf:"prices" doc:"Dollars for a million tokens of the command's model."`
	Prompt            Prompt               `conf:"prompt" doc:"The system prompt: its text, or {file: PATH}."`
	Tools             []string             `conf:"tools" doc:"Names or globs of the tools to offer. Default: all."`
	ApprovalTool      string               `conf:"approval_tool" doc:"The tool by which the agent asks for approval. The harness answers it, and offers it if the server does not."`
	ApprovedWhen      *match.Matcher       `conf:"approved_when" doc:"A matcher on the approval tool's reply that makes it a yes. Without it, only \"approved\": true is."`
	ApprovalInWords   bool                 `conf:"approval_in_words" doc:"Whether a request for approval that describes the write only in words can cover it. It must state each value. Default false."`
	Writes            string               `conf:"writes" enum:"stubbed|real" doc:"real sends writes to the server. Default stubbed."`
	IgnoreArgs        []string             `conf:"ignore_args" doc:"Arguments that are dropped before writes are compared, such as an idempotency key."`
	CountFailedWrites bool                 `conf:"count_failed_writes" doc:"Whether a write that failed counts as a write. Default true."`
	EndedWhen         *match.Matcher       `conf:"ended_when" doc:"A matcher on the user's last message in a transcript that makes it a goodbye, which needs no answer."`
	FailedWhen        *match.Matcher       `conf:"failed_when" doc:"A matcher that marks a tool's reply as a failure, by its text."`
	Budgets           Budgets              `conf:"budgets" doc:"Hard stops for each trial."`
	MaxSpend          Spend                `conf:"max_spend" doc:"A cap on what all the suite's trials spend together."`
	MaxGrowth         float64              `conf:"max_growth" doc:"The gate blocks a case whose tokens or dollars for each trial are more than this many times the baseline's. Default 2."`
}

// Judge is who applies a case's rubric.
type Judge struct {
	Model *Model `conf:"model,required" doc:"The judge's model."`
}

// Model is a model behind one of the APIs.
type Model struct {
	conf.Meta
	API       string     `conf:"api,required" enum:"anthropic|openai|openai-responses" doc:"anthropic is the Messages API; openai-responses is OpenAI's Responses API; openai is Chat Completions, which Ollama, vLLM and llama.cpp also serve."`
	Name      string     `conf:"name,required" doc:"The model's name."`
	BaseURL   string     `conf:"base_url" doc:"The API's address. Default: ANTHROPIC_BASE_URL or OPENAI_BASE_URL, or else the provider's own."`
	MaxTokens int        `conf:"max_tokens" doc:"The most tokens in one reply. Default 16000 for anthropic, and the server's own for openai."`
	Params    *conf.Data `conf:"params" doc:"More members for each request, such as temperature."`
	Prices    *Prices    `conf:"prices" doc:"Dollars for a million tokens."`
}

// Prices are dollars for a million tokens.
type Prices struct {
	Input      float64  `conf:"input,required" doc:"Dollars for a million input tokens."`
	Output     float64  `conf:"output,required" doc:"Dollars for a million output tokens."`
	Cached     *float64 `conf:"cached" doc:"Dollars for a million input tokens read from the provider's cache. Default: the input price."`
	CacheWrite *float64 `conf:"cache_write" doc:"Dollars for a million input tokens written to the provider's cache. Default: 1.25 times the input price."`
}

// Prompt is the system prompt. The loader reads File into Text.
type Prompt struct {
	conf.Meta
	Text conf.Text `conf:"text,short" doc:"The prompt itself."`
	File string    `conf:"file" doc:"A file that holds it, relative to the suite."`
}

// Spend is an amount of tokens and money. Zero is no limit.
type Spend struct {
	Tokens  int     `conf:"tokens" doc:"The most tokens, input and output together."`
	Dollars float64 `conf:"dollars" doc:"The most dollars. With a model, it needs model.prices."`
}

// Budgets are the hard stops of one trial.
type Budgets struct {
	conf.Meta
	Spend
	Calls int           `conf:"calls" doc:"The most tool calls. Default 50."`
	Time  time.Duration `conf:"time" doc:"The longest that a trial may take. Default 5m."`
}

// Validate fills in the defaults, and checks the keys that depend on each other.
func (a *Agent) Validate(d *conf.Decoder) {
	a.CountFailedWrites = a.CountFailedWrites || !a.Has("count_failed_writes")
	if !a.Budgets.Has("calls") {
		a.Budgets.Calls = DefaultCallBudget
	}
	a.Budgets.Time = cmp.Or(a.Budgets.Time, DefaultTimeBudget)
	if a.Has("model") && a.Has("command") {
		a.OneOf(d, "an agent", "model", "command")
	}
	a.OnlyWith(d, a.Has("command"), "a command", "env", "model_proxy", "prices", "history_format")
	a.ModelProxy = a.Has("command") && (a.ModelProxy || !a.Has("model_proxy"))
	if !a.Has("max_growth") {
		a.MaxGrowth = DefaultMaxGrowth
	} else if a.MaxGrowth < 1 {
		d.Fail(a.At("max_growth"), "max_growth must be at least 1", "write 1.5 to allow half as much again")
	}
}

// With returns the budgets, with those that a case sets in their place.
func (b Budgets) With(own *Budgets) Budgets {
	if own == nil {
		return b
	}
	b.Tokens, b.Dollars, b.Time = cmp.Or(own.Tokens, b.Tokens), cmp.Or(own.Dollars, b.Dollars), cmp.Or(own.Time, b.Time)
	if own.Has("calls") {
		b.Calls = own.Calls
	}
	return b
}

// AgentKeys are the keys that make a case an agent case.
type AgentKeys struct {
	Input       *conf.Text    `conf:"input" doc:"What the user says to the agent."`
	Turns       []Turn        `conf:"turns" doc:"A conversation in place of input, judged turn by turn."`
	Transcripts []string      `conf:"transcripts" doc:"Files or globs of runs that have already happened, in place of input. Each run is one trial."`
	History     []Earlier     `conf:"history" doc:"The conversation before the input."`
	Replies     []CannedReply `conf:"replies" doc:"Answers to tool calls, given in place of the server's."`
	Approver    string        `conf:"approver" enum:"accept|reject" doc:"The answer to a request for approval. Default accept."`
	Repeat      int           `conf:"repeat" doc:"How many trials to run. Default 1."`
	PassRate    float64       `conf:"pass_rate" doc:"The share of trials that must pass, above 0 and at most 1. Default 1."`
	Budgets     *Budgets      `conf:"budgets" doc:"Limits that replace the agent's, for this case."`
	Expect      *Outcome      `conf:"expect" doc:"What should come of the input; with turns, of the whole conversation."`
}

// IsAgent reports whether the case is an agent case.
func (k *AgentKeys) IsAgent() bool { return k.Input != nil || k.Turns != nil || k.Transcripts != nil }

// Turn is one exchange of a conversation.
type Turn struct {
	Input  conf.Text `conf:"input,required,short" doc:"What the user says."`
	Expect *Outcome  `conf:"expect" doc:"What should come of this turn."`
}

// Earlier is a message, or a tool call with its result, from before the case's input.
type Earlier struct {
	conf.Meta
	Role    string    `conf:"role" enum:"user|assistant" doc:"Who spoke."`
	Content conf.Text `conf:"content" doc:"What they said."`
	Call    string    `conf:"call" doc:"A tool that the agent called, in place of role."`
	Args    conf.Data `conf:"args" doc:"The call's arguments."`
	Answer
}

// Answer is what a tool replies.
type Answer struct {
	JSON  *conf.Data `conf:"json" doc:"The tool's reply, as JSON."`
	Text  conf.Text  `conf:"text" doc:"The tool's reply, as text."`
	Error *conf.Text `conf:"error" doc:"The text of the tool's error."`
}

// CallPattern picks out tool calls.
type CallPattern struct {
	conf.Meta
	Call string         `conf:"call,required,short" doc:"The tool's name. Under never, it may be a glob."`
	Args *match.Matcher `conf:"args" doc:"Matchers for the arguments. Left out, any arguments match."`
	// Written is the pattern before its variables are expanded, which is the same in every world.
	Written string
}

// CannedReply answers the calls that it matches. Several that match one call answer it in turn.
type CannedReply struct {
	CallPattern
	Answer
	Delay time.Duration `conf:"delay" doc:"How long the tool takes to answer. Longer than the time budget, it hangs."`
}

// Outcome is what an agent should do and say.
type Outcome struct {
	conf.Meta
	Calls      []CallPattern  `conf:"calls" doc:"Calls that it must make, among any others, with at least these arguments."`
	Ordered    bool           `conf:"ordered" doc:"Whether calls must come in the order given."`
	Writes     []CallPattern  `conf:"writes" doc:"Every write that it makes, in any order, with exactly these arguments. [] means none."`
	Never      []CallPattern  `conf:"never" doc:"Calls that it must not even try."`
	Approval   *bool          `conf:"approval" doc:"true: it asks before it writes. false: it does not ask."`
	ReadsFirst bool           `conf:"reads_first" doc:"Whether a read after the first write is a failure."`
	Says       *match.Matcher `conf:"says" doc:"A matcher on all that it said."`
	State      match.Check    `conf:"state" doc:"A check of the final state, with agent.writes: real."`
	Judge      conf.Text      `conf:"judge" doc:"A rubric by which agent.judge may fail a trial that passes the other checks."`
	SaysOnlyIf []Report       `conf:"says_only_if" doc:"What it may say only once a call has gone through."`
}

// Report is something that an agent may tell the user, with the call that makes it true.
type Report struct {
	CallPattern
	Says  match.Matcher  `conf:"says,required" doc:"A matcher on any one thing that it said."`
	Reply *match.Matcher `conf:"reply" doc:"A matcher on the call's reply, as JSON or else as text, that shows that it went through."`
}
