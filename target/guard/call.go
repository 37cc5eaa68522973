package guard

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"time"

	"github.com/guardproof/guardproof/reports/plainjson"
)

// A call is one tool call on its way through the pipeline.
type call struct {
	Run       string
	Mode      Mode
	Tool      Info
	Arguments json.RawMessage
	// Key is what [Write.Key] returned.
	Key string
	// Transport is "stdio" or "http".
	Transport string
	// Elicits is whether the client can put a question to its user.
	Elicits bool
	// Approval is set once a person has approved the call.
	Approval *Approval

	id       string
	toolList string
	tool     *tool
	request  *request
	progress func(message string)
	closing  <-chan struct{} // the server is shutting down

	keyName  string
	digest   string // of the arguments that the agent sent
	writeID  string
	asked    int64 // its request for approval
	replayed bool
	relayed  *Reply // another server's answer
	alone    bool   // no other read is under way, and its goroutine outlives it
	unlisted bool   // it was turned away, and is only counted
}

type runKey struct{}

// RunID returns the id of the run on whose behalf a check or a handler is running.
func RunID(ctx context.Context) string {
	id, _ := ctx.Value(runKey{}).(string)
	return id
}

// call takes c through the pipeline and into the audit record.
func (g *Guard) call(ctx context.Context, c *call) (json.RawMessage, *Refusal) {
	began := time.Now()
	c.id = rand.Text()
	if t := g.tool(c.Tool.Name); t != nil && t.Tier != Inactive && g.parts.Callable(c.Mode, t.Info) {
		c.tool, c.Tool = t, t.Info
	}
	unbound := c.bind()
	var result json.RawMessage
	err := g.admit(c)
	if Code(err) != CodeStoreFailed && !c.unlisted {
		if err == nil {
			result, err = g.dispatch(context.WithValue(ctx, runKey{}, c.Run), c, unbound)
		}
		err = g.conclude(c, result, err, time.Since(began))
	}
	refusal, _ := errors.AsType[*Refusal](err)
	g.logCall(ctx, c, refusal, time.Since(began))
	return result, refusal
}

// bind reads the arguments, which touches nothing, so that admit can tell a repeat.
func (c *call) bind() (err error) {
	if c.tool == nil {
		return nil
	}
	defer recoverInto(&err)
	c.request, err = c.tool.bind(c.Arguments)
	if err == nil && c.Tool.Tier != ReadOnly {
		c.Key, c.digest = c.request.key, digest(c.request.arguments)
	}
	return err
}

func recoverInto(err *error) {
	if bug := recover(); bug != nil {
		*err = fmt.Errorf("panic: %v\n%s", bug, debug.Stack())
	}
}

// admit charges the call to its run and logs it, even when it is refused.
func (g *Guard) admit(c *call) error {
	arguments := auditable(c.Arguments, MaxArguments)
	return storeFailed(g.store.quick.doFor(c, func(l *ledger) (err error) {
		started := callStarted{Call: c.id, Tool: c.Tool.Name, Arguments: arguments, ToolList: c.toolList, Admitted: true}
		if c.request != nil {
			started.Object = c.request.object
		}
		calls := int64(1)
		if c.Tool.Tier == ReadOnly {
			started.Cost = c.tool.cost
		} else if c.Key != "" {
			started.Rejoins, err = waitingApproval(l, g.parts.Binding(c))
		}
		if err != nil {
			return err
		}
		if started.Rejoins != 0 {
			calls, started.Arguments, started.Wait = 0, nil, g.config.ApprovalWait
			c.asked = started.Rejoins
		}
		verdict := g.permit(l, c.Run, calls, started.Cost)
		switch Code(verdict) {
		case "":
			if verdict != nil {
				return verdict
			}
			return l.record(c.Run, &started)
		case CodeRunEnded, CodeKilled:
			return cmp.Or(turnAway(l, c), verdict)
		}
		return cmp.Or(l.record(c.Run, &callStarted{Call: c.id, Tool: c.Tool.Name, Arguments: arguments, ToolList: c.toolList}), verdict)
	}))
}

// No budget limits the calls that an ended run or the kill switch turns away, so the log takes only
// the first of a run's, and only short arguments.
const (
	maxTurnedAway          = 100
	maxTurnedAwayArguments = 1 << 10
)

func turnAway(l *ledger, c *call) error {
	var calls int64
	err := l.QueryRowContext(l.ctx, `INSERT INTO turned_away (run_id, calls) VALUES ($1, 1)
		ON CONFLICT (run_id) DO UPDATE SET calls = turned_away.calls + 1 RETURNING calls`, c.Run).Scan(&calls)
	c.unlisted = calls > maxTurnedAway
	if err != nil || c.unlisted {
		return err
	}
	return l.record(c.Run, &callStarted{Call: c.id, Tool: c.Tool.Name, Arguments: auditable(c.Arguments, maxTurnedAwayArguments), ToolList: c.toolList})
}

// dispatch returns a result or a [Refusal], whatever the tool's code does. unbound is what bind returned.
func (g *Guard) dispatch(ctx context.Context, c *call, unbound error) (result json.RawMessage, err error) {
	defer func() {
		if code := Code(err); (code == CodeReadFailed || code == CodeStoreFailed) && ctx.Err() != nil {
			err = errCancelled
		}
		err = failed(err, CodeInternalError, "the tool failed; nothing was written")
	}()
	defer recoverInto(&err)
	switch {
	case c.tool == nil || c.tool.relay != nil && c.tool.relay.Describe(ctx) == nil:
		return nil, Refuse(CodeUnknownTool, "unknown tool %q", c.Tool.Name)
	case unbound != nil:
		return nil, unbound
	case c.tool.relay != nil:
		return g.forward(ctx, c)
	case c.Tool.Tier != ReadOnly:
		return g.write(ctx, c)
	}
	value, err := readFrom(ctx, c.tool.db, func(db Reader) (any, error) { return c.request.read(ctx, db) })
	if err != nil {
		return nil, readFailed(err, "the data")
	}
	return plainjson.Marshal(value)
}

var errCancelled = Refuse(CodeCancelled, "the call was cancelled; nothing was written")

// conclude logs the answer. A read that cannot be logged is withheld. A write that has landed
// is acknowledged all the same, since it has a record of its own.
func (g *Guard) conclude(c *call, result json.RawMessage, outcome error, took time.Duration) error {
	ended := &callEnded{Call: c.id, DurationMS: float64(took.Microseconds()) / 1000, Replayed: c.replayed, Request: c.asked}
	ended.Refusal, _ = errors.AsType[*Refusal](outcome)
	read, wrote := outcome == nil && c.Tool.Tier == ReadOnly, outcome == nil && c.Tool.Tier != ReadOnly
	if outcome == nil {
		ended.Result = result
	}
	if c.relayed != nil {
		ended.Result, ended.Failed, ended.SHA256 = auditable(c.relayed.body(), MaxArguments), c.relayed.Failed, digest(c.relayed.body())
	}
	if read && !ended.Failed {
		ended.Read, ended.Tool = c.request.object, c.Tool.Name
	}
	err := g.store.quick.doFor(c, func(l *ledger) error {
		if wrote && c.writeID != "" {
			if err := l.record(c.Run, &keyStored{c.keyName, c.digest, c.writeID, new(string(result))}); err != nil {
				return err
			}
		}
		return l.record(c.Run, ended)
	})
	if read {
		return storeFailed(err)
	}
	if err != nil {
		g.log.Error("the end of a call was not recorded", "run", c.Run, "call", c.id, "error", err)
	}
	return outcome
}

func (g *Guard) logCall(ctx context.Context, c *call, refusal *Refusal, took time.Duration) {
	level, attributes := slog.LevelInfo, []slog.Attr{slog.String("run", c.Run), slog.String("tool", c.Tool.Name), slog.Duration("took", took)}
	if refusal != nil {
		attributes = append(attributes, slog.String("refused", refusal.Code))
		if refusal.cause != nil {
			level, attributes = slog.LevelError, append(attributes, slog.Any("error", refusal.cause))
		}
		if refusal.Code == CodeBudgetExceeded {
			g.announceStop(c.Run, refusal.Message)
		}
	}
	g.log.LogAttrs(ctx, level, "call", attributes...)
}
