package target

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/guardproof/guardproof/reports"
	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/database"
	"github.com/guardproof/guardproof/target/host"
	"github.com/guardproof/guardproof/target/match"
	"github.com/guardproof/guardproof/target/spec"
	"github.com/guardproof/guardproof/target/web"
	"github.com/guardproof/guardproof/target/wire"
)

// ErrNoPerson is a manual step with nobody to ask.
var ErrNoPerson = errors.New("a manual step needs a person at a terminal")

// Call makes one call with arguments that are already JSON, in the world's mode if mode is "".
// An error means that it could not be sent. If it was sent and not answered, the exchange says why.
func (w *World) Call(ctx context.Context, mode string, call wire.Call) (reports.Exchange, error) {
	exchange := reports.Exchange{Call: call.Name, Args: call.Args, Mode: mode}
	if err := w.target.permitCall(call); err != nil {
		return exchange, err
	}
	client, err := w.connection(ctx, cmp.Or(mode, w.setup.Mode))
	if err == nil {
		err = w.awaitTurn(ctx)
	}
	if err != nil {
		return exchange, err
	}
	ctx = wire.TurnTaken(ctx)
	if sent, untimed := ctx.Value(unlimited{}).(func()); untimed {
		var cancel context.CancelCauseFunc
		ctx, cancel = context.WithCancelCause(ctx)
		defer cancel(nil)
		unsent := time.AfterFunc(w.target.Spec.Timeout, func() { cancel(timedOut(w.target.Spec.Timeout)) })
		defer unsent.Stop()
		call.Sent = func() {
			unsent.Stop()
			sent()
		}
	} else {
		var stop func()
		ctx, call.Progress, stop = w.limitedBetweenProgress(ctx)
		defer stop()
	}
	began := time.Now()
	reply, err := client.Call(ctx, call)
	exchange.Duration = reports.ToMillis(time.Since(began))
	if err != nil {
		exchange.NoReply = explain(ctx, err, client.process)
		return exchange, nil
	}
	exchange.Reply = &reports.Reply{Text: reply.Text, JSON: reply.Structured, Raw: reply.Raw, IsError: reply.IsError, Code: cmp.Or(reply.Code, reply.Status)}
	if reply.Text == "" {
		exchange.Reply.Text = string(reply.Structured)
	}
	return exchange, nil
}

type unlimited struct{}

// WithoutTimeout returns a context in which a call waits for as long as the context lasts,
// as one that is held for approval must. Only sending it is timed, and sent is called once that is done.
func WithoutTimeout(ctx context.Context, sent func()) context.Context {
	return context.WithValue(ctx, unlimited{}, sent)
}

// Do runs a step once and saves what it can. It checks no expectation.
// An error means that the step could not be run, which says nothing about the server.
func (w *World) Do(ctx context.Context, written spec.Step) (reports.Exchange, error) {
	step, err := expand(ctx, w, written, written.Meta, cmp.Or(written.Mode, w.setup.Mode))
	if err != nil {
		return describe(written), err
	}
	exchange, err := w.perform(ctx, step)
	w.save(step, exchange.Reply)
	return exchange, err
}

func describe(step spec.Step) reports.Exchange {
	if step.Call != "" {
		return reports.Exchange{Call: step.Call, Args: step.Arguments(), Mode: step.Mode}
	}
	return reports.Exchange{Step: step.String()}
}

func (w *World) perform(ctx context.Context, step spec.Step) (reports.Exchange, error) {
	if ctx.Err() != nil {
		return describe(step), context.Cause(ctx)
	}
	if step.Call != "" {
		return w.Call(ctx, step.Mode, wire.Call{Name: step.Call, Args: step.Arguments(), ReadOnly: w.target.isRead(step.Call)})
	}
	exchange, began := describe(step), time.Now()
	if w.reachesOwnServer(step.Meta, step.HTTP) && !w.running() {
		if _, err := w.connection(ctx, cmp.Or(step.Mode, w.setup.Mode)); err != nil {
			return exchange, err
		}
	}
	reply, err := w.act(ctx, step)
	exchange.Duration = reports.ToMillis(time.Since(began))
	if silence, ok := errors.AsType[unanswered](err); ok {
		exchange.NoReply = silence.Error()
		return exchange, nil
	}
	if err == nil {
		exchange.Reply = &reply
	}
	return exchange, err
}

// unanswered is a request that went out and got no reply.
type unanswered struct{ error }

func (w *World) act(ctx context.Context, step spec.Step) (reports.Reply, error) {
	switch {
	case step.Write != nil:
		return reports.Reply{}, w.scratch.WriteFile(string(step.Write.Path), []byte(step.Write.Text), step.Write.Executable)
	case step.Copy != nil:
		return reports.Reply{}, w.scratch.Copy(w.target.path(string(step.Copy.From)), string(step.Copy.To))
	case step.Has("manual"):
		if w.target.options.Ask == nil {
			return reports.Reply{}, ErrNoPerson
		}
		return reports.Reply{}, w.target.options.Ask(ctx, string(step.Manual))
	}
	if err := w.target.permitStep(step); err != nil {
		return reports.Reply{}, err
	}
	ctx, cancel := w.limited(ctx)
	defer cancel()
	reply, err := w.actOutside(ctx, step)
	if err != nil && ctx.Err() != nil {
		err = unanswered{context.Cause(ctx)}
	}
	return reply, err
}

func (w *World) actOutside(ctx context.Context, step spec.Step) (reports.Reply, error) {
	switch {
	case step.HTTP != nil:
		w.target.hideHeaders(step.HTTP.Headers)
		reply, err := web.Send(ctx, w.target.http, *step.HTTP)
		if err != nil {
			err = unanswered{err}
		}
		return reply, err
	case step.SQL != nil:
		rows, err := database.Exec(ctx, w.scratch, string(step.SQL.DB), string(step.SQL.Exec))
		if err != nil && ctx.Err() == nil {
			return reports.Reply{Text: err.Error(), IsError: true}, nil
		}
		return reports.Reply{Text: string(conf.ToJSON(rows))}, err
	}
	output, err := w.scratch.Run(ctx, host.Command{Argv: conf.Strings(step.Run)})
	if output.Code != 0 {
		return reports.Reply{Text: strings.TrimSpace(output.Stdout + output.Stderr), IsError: true, Code: output.Code}, err
	}
	return reports.Reply{Text: output.Stdout}, err
}

// replyJSON is the structured content, or else the text parsed, or else match.Missing.
func replyJSON(reply *reports.Reply) any {
	if value, ok := conf.FromJSON(reply.JSON); ok {
		return value
	}
	if value, ok := conf.FromJSON([]byte(reply.Text)); ok {
		return value
	}
	return match.Missing{}
}

// save sets the step's variables, and returns a mismatch for each path that finds nothing.
// A reply that is not JSON is saved by the path $, as its text.
func (w *World) save(step spec.Step, reply *reports.Reply) (missing []reports.Mismatch) {
	if len(step.Save) == 0 || reply == nil {
		return nil
	}
	root := replyJSON(reply)
	if root == (match.Missing{}) {
		root = strings.TrimSpace(reply.Text)
	}
	for name, path := range step.Save {
		if value, err := path.One(root); err == nil && value != (match.Missing{}) {
			w.set(name, value)
		} else {
			missing = append(missing, mismatch("save "+name, fmt.Sprintf("a value at %s", path), match.Describe(root), path.Pos))
		}
	}
	return missing
}

func mismatch(what, expected, actual string, at conf.Pos) reports.Mismatch {
	return reports.Mismatch{What: what, Expected: expected, Actual: actual, At: reports.Position{File: at.FileName(), Line: at.Line}}
}
