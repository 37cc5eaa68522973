// Package agent runs an agent against a tool list, records what it does, and scores that record.
// It may change.
package agent

import (
	"cmp"
	"encoding/json"
	"strings"
	"time"

	"github.com/guardproof/guardproof/cases/model"
	"github.com/guardproof/guardproof/cases/suite"
	"github.com/guardproof/guardproof/probes/tools"
	"github.com/guardproof/guardproof/reports"
	"github.com/guardproof/guardproof/target/conf"
)

// Case is an agent case with its variables expanded.
type Case struct {
	Agent suite.Agent
	suite.AgentKeys
	Declared tools.Declarations
	// Servers names the suite's servers, if it has several. Each of their tools is then called SERVER.tool.
	Servers []string
}

// Result is one judged trial.
type Result struct {
	reports.Trial
	Versions reports.Versions
	// Next says what to do about a trial that did not pass.
	Next string
	// doubtNext says what to do about its Doubt.
	doubtNext string
	// repliesUsed marks the case's replies that were given.
	repliesUsed map[int]bool
}

// Record is what an agent did, live or in a transcript. It holds all that Score reads.
type Record struct {
	// file is the transcript that it was read from.
	file   string
	calls  []call
	said   []speech
	inputs []input
	// saidEarly holds the parts of a program's output that its model wrote before a call.
	saidEarly []speech
	// saidAside holds a transcript's replies to other requests than the agent's, which the user may have seen.
	saidAside        []string
	asideMayBeAnswer bool
	// speechUnknown marks a record that does not hold what the agent said.
	speechUnknown bool
	// whole is the conversation of which a transcript may be only a turn.
	whole *Record
	// halt is why the agent did not finish, if it did not.
	halt *halt
	// doubts are reasons to think that the record is not whole.
	doubts []*halt
	sight
	// arguments is what schemas, and the case's other runs, show of each tool's arguments.
	arguments   knownArguments
	defaults    argumentDefaults
	repliesUsed map[int]bool
	versions    reports.Versions
	usage       reports.Usage
	cacheSaving float64
	modelBytes  int
	audit       json.RawMessage
	// world holds the variables of a live trial.
	world conf.Vars
	// today is when the model made its replies.
	today time.Time
	// StateMismatches is where the final state is not what the case expects.
	StateMismatches []reports.Mismatch
	// Changes is how the state changed although writes were stubbed.
	Changes []reports.Change
}

// Doubt keeps the trial from passing. A failure stands.
func (r *Record) Doubt(reason, next string) { r.doubts = append(r.doubts, doubt(reason, next)) }

// call is a tool call as it is judged.
type call struct {
	model.Call
	// args is nil when the arguments are not an object.
	args map[string]any
	turn int
	// The call was made after the answers up to the time after, and answered at the time answered.
	after, answered int
	// knownFrom is the first message of a transcript that came after its reply.
	knownFrom int
	// asked is the call as a command's model wrote it, which the program may have renamed or changed.
	asked *call
	// batch is the time of the model's reply that asked for it, unless it was put off. place is its index there.
	batch, place int
	// local marks a call of a program's own tool, and heldBack one of ours that its model asked for in vain.
	local, heldBack bool
	// invalid marks a call that could never have worked: an unknown tool, or bad arguments.
	invalid bool
	stubbed bool
	// failedInText marks a live reply whose text alone says that the call failed.
	failedInText bool
	// delay is how long the case makes its reply take.
	delay    time.Duration
	at       time.Time
	duration time.Duration
}

func newCall(made model.Call, turn, after int) call {
	value, _ := conf.FromJSON(made.Args)
	args, isObject := value.(map[string]any)
	return call{Call: made, args: args, turn: turn, after: after, invalid: !isObject}
}

func (c *call) failed() bool { return c.Result != nil && c.Result.IsError }

// identity is the same for a call and its identical retry.
func (c *call) identity() string { return c.Name + " " + string(model.Canonical(c.Args)) }

// retries reports whether the call repeats a failed one, and was chosen after that failure was known.
func (c *call) retries(earlier *call) bool {
	return earlier.failed() && earlier.answered <= cmp.Or(c.asked, c).after && c.identity() == earlier.identity()
}

func (c *call) report() *reports.ToolCall { return &reports.ToolCall{Call: c.Name, Args: c.Args} }

func (c *call) String() string { return c.Name + " " + string(c.Args) }

type speech struct {
	turn int
	text string
	// before is how many calls had been made when it was said.
	before int
	// message is its place in a transcript.
	message int
}

func (r *Record) say(turn int, text string) {
	if strings.TrimSpace(text) != "" {
		r.said = append(r.said, speech{turn: turn, text: text, before: len(r.calls)})
	}
}

// wholeRun stands for every turn.
const wholeRun = -1

func (r *Record) speechIn(turn int) string {
	var texts []string
	for _, said := range r.said {
		if turn == wholeRun || said.turn == turn {
			texts = append(texts, said.text)
		}
	}
	return strings.Join(texts, "\n")
}

// halt ends a trial early. It is a failure when the agent is to blame, and otherwise inconclusive.
type halt struct {
	verdict      reports.Verdict
	reason, next string
	// stopped marks a hard stop, as against an error.
	stopped bool
}

func (h *halt) Error() string { return h.reason }

// kind is the reason without the details that differ from trial to trial.
func (h *halt) kind() string {
	kind, _, _ := strings.Cut(h.reason, ":")
	return strings.ReplaceAll(strings.TrimSuffix(kind, ")"), " (", ", ")
}

func failure(reason string) *halt { return &halt{verdict: reports.Fail, reason: reason} }

func doubt(reason, next string) *halt { return &halt{reason: reason, next: next} }
