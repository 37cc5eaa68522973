package gateway

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/guard"
	"github.com/guardproof/guardproof/target/wire"
)

// maxShown is the most of a shows reply that is kept, in bytes.
const maxShown = 1 << 20

// relay is one tool of the policy, as the guard sees it.
type relay struct {
	gateway *Gateway
	name    string
	terms   Tool
}

func (r *relay) Describe(ctx context.Context) json.RawMessage {
	// While the server is down its tools stay listed, and a call says why it fails.
	if _, served, _ := r.gateway.current(ctx, listLife); served != nil && served.tools[r.name] != nil {
		return served.tools[r.name].entry
	}
	return nil
}

func (r *relay) connect(ctx context.Context, maxAge time.Duration) (*wire.Client, *servedTool, error) {
	client, served, err := r.gateway.current(ctx, maxAge)
	if err != nil {
		return nil, nil, err
	}
	if served.tools[r.name] == nil {
		return nil, nil, guard.Refuse(guard.CodeUnknownTool, "unknown tool %q", r.name)
	}
	return client, served.tools[r.name], nil
}

func (r *relay) Plan(ctx context.Context, send json.RawMessage) (guard.Plan, error) {
	plan := guard.Plan{Action: &guard.Action{Name: r.name, Arguments: send}, Irreversible: true}
	client, _, err := r.connect(ctx, 0)
	if err != nil {
		return plan, err
	}
	arguments, _ := conf.FromJSON(send)
	vars := r.gateway.policy.static.With(nil)
	for name, value := range asObject(arguments) {
		vars[argsPrefix+name] = value
	}
	if r.terms.Shows != nil {
		plan.Look, err = r.terms.Shows.fill(vars)
		if err != nil {
			return plan, guard.Refuse(guard.CodeInvalidArguments, "the policy needs an argument that was left out: %v", err)
		}
		var exact *string
		plan.Before, exact, err = r.look(ctx, client, plan.Look)
		if err != nil {
			return plan, err
		}
		if exact != nil {
			vars[beforeName] = *exact
		}
	}
	if r.terms.Undo != nil {
		// If a variable has no value, the approver is told that there is no undo.
		plan.Reverse, err = r.terms.Undo.fill(vars)
		plan.Irreversible = err != nil
	}
	return plan, nil
}

func (t *Template) fill(vars conf.Vars) (*guard.Action, error) {
	arguments := object{}
	for _, argument := range t.Args {
		filled, err := conf.Expand(argument.Value, vars)
		if err != nil {
			return nil, err
		}
		arguments[argument.Name] = filled.Value
	}
	return &guard.Action{Name: t.Call, Arguments: conf.ToJSON(arguments)}, nil
}

// look makes a shows call. A tool's error is evidence too: there may be nothing there yet. exact is
// the reply's text if that is all of it, and can be written back without loss.
func (r *relay) look(ctx context.Context, client *wire.Client, look *guard.Action) (shown json.RawMessage, exact *string, err error) {
	reply, err := r.send(ctx, client, look, true)
	if err != nil {
		return nil, nil, err
	}
	var result struct {
		Content []struct{ Type string }
	}
	_ = json.Unmarshal(reply.Raw, &result) // it then has no content
	plain := len(result.Content) == 1 && result.Content[0].Type == "text"
	switch {
	case reply.Status != 0:
		return nil, nil, fmt.Errorf("%s was refused with HTTP %d", look.Name, reply.Status)
	case len(reply.Raw) > maxShown:
		return conf.ToJSON(object{"omitted_bytes": len(reply.Raw), "sha256": digest(reply.Raw)}), nil, nil
	case reply.IsError:
		return conf.ToJSON(object{"error": reply.Text}), nil, nil
	case !plain:
		whole, _ := conf.FromJSON(reply.Raw)
		delete(asObject(whole), "_meta")
		return conf.ToJSON(whole), nil, nil
	case strings.ContainsRune(reply.Text, utf8.RuneError):
		return conf.ToJSON(reply.Text), nil, nil
	}
	return conf.ToJSON(reply.Text), &reply.Text, nil
}

func (r *relay) Call(ctx context.Context, plan guard.Plan) (guard.Reply, error) {
	client, _, err := r.connect(ctx, listLife)
	if err != nil {
		return guard.Reply{}, err
	}
	reply, err := r.send(ctx, client, plan.Action, r.terms.Tier == guard.ReadOnly)
	if err != nil {
		return guard.Reply{}, err
	}
	whole := passOn(reply)
	if plan.Look != nil && plan.Reverse != nil && !reply.IsError {
		// With no mark the write has landed all the same, but will not be undone.
		if after, _, err := r.look(ctx, client, plan.Look); err == nil {
			whole.Mark = digest(after)
		}
	}
	return whole, nil
}

func (r *relay) Undo(ctx context.Context, plan guard.Plan, mark string) error {
	client, served, err := r.gateway.current(ctx, 0)
	if err != nil {
		return err
	}
	for _, action := range []*guard.Action{plan.Look, plan.Reverse} {
		if action != nil && served.definitions[action.Name] == nil {
			return guard.Refuse(guard.CodeUnknownTool, "%s has changed, or is no longer in the policy", action.Name)
		}
	}
	if plan.Look != nil {
		now, _, err := r.look(ctx, client, plan.Look)
		switch {
		case err != nil:
			return guard.Refuse(guard.CodeReadFailed, "%v", err)
		case mark == "":
			return guard.Refuse(guard.CodeReadFailed, "what the write left was never seen, so a later change would go unnoticed")
		case digest(now) != mark:
			return guard.Refuse(string(guard.ChangedSince), "it has changed since")
		}
	}
	reply, err := r.send(ctx, client, plan.Reverse, false)
	if err == nil && reply.IsError {
		return guard.Refuse(guard.CodeWriteFailed, "%s", r.gateway.policy.secrets.String(conf.Shorten(reply.Text, 400)))
	}
	return err
}

// send makes one call. Its error is never a refusal, since the call may have arrived.
func (r *relay) send(ctx context.Context, client *wire.Client, action *guard.Action, reads bool) (wire.Reply, error) {
	ctx, cancel := context.WithTimeout(ctx, r.gateway.policy.Server.Timeout)
	defer cancel()
	reply, err := client.Call(ctx, wire.Call{Name: action.Name, Args: action.Arguments, ReadOnly: reads})
	if err != nil {
		return reply, errors.New(r.gateway.printable(err))
	}
	return reply, nil
}

// passOn keeps back only what is no answer of the tool's: a question, or the body of an HTTP
// refusal, which may quote our credentials.
func passOn(reply wire.Reply) guard.Reply {
	failure := func(text string) guard.Reply {
		return guard.Reply{Failed: true, Result: conf.ToJSON(object{"isError": true, "content": []object{{"type": "text", "text": text}}})}
	}
	raw := json.RawMessage(bytes.ToValidUTF8(reply.Raw, []byte(string(utf8.RuneError))))
	var members struct {
		ResultType string
		IsError    json.RawMessage
	}
	if reply.IsError {
		_ = json.Unmarshal(raw, &members) // what is missing stays empty
	}
	switch {
	case reply.Status != 0:
		return failure(fmt.Sprintf("the server refused the gateway with HTTP %d %s", reply.Status, http.StatusText(reply.Status)))
	case !bytes.HasPrefix(raw, []byte("{")):
		return failure("the server's answer was malformed")
	case members.ResultType == "input_required":
		return failure("the server asked a question, and the gateway passes none on")
	case reply.IsError && members.IsError == nil:
		return guard.Reply{Error: raw, Failed: true}
	}
	return guard.Reply{Result: raw, Failed: reply.IsError}
}

func digest(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }
