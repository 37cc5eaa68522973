package guard

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/guardproof/guardproof/reports/plainjson"
)

// MaxForwarded is [MaxArguments] for a [Forward].
const MaxForwarded = 1 << 20

// A Forward declares a tool of another MCP server. `guardproof wrap` is made of these.
type Forward struct {
	Name string
	// Tier is [ReadOnly], [Internal] or [Gated].
	Tier Tier
	// Object names what its writes act on. Writes to one object take turns.
	Object string
	Cost   float64
	Relay  Relay
	// KeyArgument names the argument that holds a write's key.
	KeyArgument string
}

// A Relay reaches the tool behind a [Forward].
type Relay interface {
	// Describe returns the entry for a tool list, or nil while the tool is withdrawn.
	Describe(context.Context) json.RawMessage
	// Bind checks a JSON object of arguments. It returns the idempotency key of a write, and
	// the arguments to send, in one spelling for all that are equal.
	Bind(arguments json.RawMessage) (key string, send json.RawMessage, err error)
	// Plan says what a write would do. It sets [Plan.Action], and changes nothing.
	Plan(ctx context.Context, send json.RawMessage) (Plan, error)
	// Call sends the plan's action, once. Its errors mean what those of [Effect.Apply] do.
	Call(context.Context, Plan) (Reply, error)
	// Undo takes a write back, given its [Reply.Mark]. It refuses with the code [ChangedSince] if
	// it would overwrite a later change.
	Undo(ctx context.Context, plan Plan, mark string) error
}

// A Reply is another server's answer, whole: the result of tools/call, or else a JSON-RPC error.
type Reply struct {
	Result json.RawMessage `json:"result,omitempty"`
	Error  json.RawMessage `json:"error,omitempty"`
	// Failed marks an error of either kind.
	Failed bool `json:"failed,omitempty"`
	// Mark is how things stood after a write, in the relay's own terms.
	Mark string `json:"-"`
}

func (r *Reply) body() json.RawMessage {
	if r.Error != nil {
		return r.Error
	}
	return r.Result
}

// asReply is nil for a result that is the guard's own, such as a dry run's.
func asReply(result json.RawMessage) *Reply {
	var reply Reply
	if json.Unmarshal(result, &reply) != nil || reply.body() == nil {
		return nil
	}
	return &reply
}

// Info implements [Tool].
func (f *Forward) Info() Info { return Info{f.Name, f.Tier, f.Name} }

func (f *Forward) define() (*tool, error) {
	t := &tool{Info: f.Info(), cost: f.Cost, relay: f.Relay, keyArgument: f.KeyArgument, bind: f.bind}
	t.remote = &remote{
		send: func(ctx context.Context, s Sent) (answer, error) {
			reply, err := f.Relay.Call(ctx, s.Write)
			if err != nil {
				return answer{}, err
			}
			result, err := plainjson.Marshal(reply)
			return answer{result, reply.Failed, reply.Mark}, err
		},
		undo: func(ctx context.Context, s Sent) (answer, error) { return answer{}, f.Relay.Undo(ctx, s.Write, s.mark) },
	}
	return t, errors.Join(
		require(f.Tier == ReadOnly || f.Tier == Internal || f.Tier == Gated, "its Tier must be ReadOnly, Internal or Gated"),
		require(f.Relay != nil, "it has no Relay"),
		require(f.Cost >= 0, "its Cost is negative"))
}

func (f *Forward) bind(arguments []byte) (*request, error) {
	if _, err := parseArguments(arguments, MaxForwarded); err != nil {
		return nil, Refuse(CodeInvalidArguments, "%s", abridge(err.Error(), maxProblem))
	}
	key, send, err := f.Relay.Bind(arguments)
	if err != nil {
		return nil, err
	}
	if key == "" && f.Tier != ReadOnly {
		return nil, errNoKey
	}
	return &request{
		arguments: send,
		object:    indexable(f.Object),
		key:       indexable(key),
		check:     func(context.Context, Reader) error { return nil },
		gated:     func(context.Context, Reader) (bool, error) { return f.Tier == Gated, nil },
		action:    func(ctx context.Context, _ Reader) (Plan, error) { return f.Relay.Plan(ctx, send) },
	}, nil
}

// forward takes an admitted call of another server's tool through the rest of the pipeline.
func (g *Guard) forward(ctx context.Context, c *call) (json.RawMessage, error) {
	if c.Tool.Tier != ReadOnly {
		result, err := g.write(ctx, c)
		c.relayed = asReply(result)
		return result, err
	}
	reply, err := c.tool.relay.Call(ctx, Plan{Action: &Action{c.Tool.Name, c.request.arguments}})
	if err != nil {
		return nil, failed(err, CodeReadFailed, "the server did not answer")
	}
	c.relayed = &reply
	return reply.body(), nil
}
