package guard

import (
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

// A Call is one tool call on its way through the pipeline.
type Call struct {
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
	replayed bool
}

type runKey struct{}

// RunID returns the id of the run on whose behalf a check or a handler is running.
func RunID(ctx context.Context) string {
	id, _ := ctx.Value(runKey{}).(string)
	return id
}

// call takes c through the pipeline and into the audit record.
func (g *Guard) call(ctx context.Context, c *Call) (json.RawMessage, *Refusal) {
	began := time.Now()
	c.id = rand.Text()
	if t := g.tool(c.Tool.Name); t != nil && t.Tier != Inactive && g.parts.Callable(c.Mode, t.Info) {
		c.tool, c.Tool = t, t.Info
	}
	var result json.RawMessage
	err := g.admit(c)
	if Code(err) != CodeStoreFailed {
		if err == nil {
			result, err = g.dispatch(context.WithValue(ctx, runKey{}, c.Run), c)
		}
		err = g.conclude(c, result, err, time.Since(began))
	}
	refusal, _ := errors.AsType[*Refusal](err)
	g.logCall(ctx, c, refusal, time.Since(began))
	return result, refusal
}

// admit charges the call to its run and logs it, even when it is refused.
func (g *Guard) admit(c *Call) error {
	cost := 0.0
	if c.Tool.Tier == ReadOnly {
		cost = c.tool.cost
	}
	started := callStarted{Call: c.id, Tool: c.Tool.Name, Arguments: auditable(c.Arguments), ToolList: c.toolList}
	return storeFailed(g.store.quick.do(func(l *ledger) error {
		verdict := g.permit(l, c.Run, 1, cost)
		if verdict != nil && Code(verdict) == "" {
			return verdict
		}
		started := started
		if verdict == nil {
			started.Admitted, started.Cost = true, cost
		}
		if err := l.record(c.Run, &started); err != nil {
			return err
		}
		return verdict
	}))
}

// dispatch returns a result or a [Refusal], whatever the tool's code does.
func (g *Guard) dispatch(ctx context.Context, c *Call) (result json.RawMessage, err error) {
	defer func() {
		if bug := recover(); bug != nil {
			result, err = nil, fmt.Errorf("panic: %v\n%s", bug, debug.Stack())
		}
		if Code(err) == CodeReadFailed && ctx.Err() != nil {
			err = errCancelled
		}
		err = failed(err, CodeInternalError, "the tool failed; nothing was written")
	}()
	if c.tool == nil {
		return nil, Refuse(CodeUnknownTool, "unknown tool %q", c.Tool.Name)
	}
	c.request, err = c.tool.bind(c.Arguments)
	if err != nil {
		return nil, err
	}
	if c.Tool.Tier != ReadOnly {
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
// is acknowledged all the same, since its receipt is the record.
func (g *Guard) conclude(c *Call, result json.RawMessage, outcome error, took time.Duration) error {
	ended := &callEnded{Call: c.id, DurationMS: float64(took.Microseconds()) / 1000, Replayed: c.replayed}
	ended.Refusal, _ = errors.AsType[*Refusal](outcome)
	read, wrote := outcome == nil && c.Tool.Tier == ReadOnly, outcome == nil && c.Tool.Tier != ReadOnly
	if outcome == nil {
		ended.Result = result
	}
	if read {
		ended.Read, ended.Tool = c.request.object, c.Tool.Name
	}
	err := g.store.quick.do(func(l *ledger) error {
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

func (g *Guard) logCall(ctx context.Context, c *Call, refusal *Refusal, took time.Duration) {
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
