package guard

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/guardproof/guardproof/reports/plainjson"
)

// EffectTimeout limits each call of an [Effect]'s Apply, Reconcile and Undo.
const EffectTimeout = time.Minute

// An Effect declares a tool that acts in another system, such as a payment API. In, and the fields
// that it shares with [Write], are as they are there. Order is what the system is asked for, and
// must survive a trip through JSON.
type Effect[In, Order any] struct {
	Name, Description string
	Tier              Tier
	Outward           bool
	GatedWhen         func(context.Context, Reader, In) (bool, error)
	Credential        string
	// Tables lists what its checks and Plan may select from. With no Database, their Reader is nil.
	Tables []string
	Object func(In) string
	Key    func(In) string
	Cost   float64
	Checks []Check[In]

	// Plan says what to ask for. Like [Write.Handle], it must have no effect of its own.
	Plan func(context.Context, Reader, In) (Order, error)
	// Apply carries the order out, and returns the result. id is the same on every attempt of one
	// write: give it to the other system as its idempotency key. Return a [Refusal] only if nothing
	// was done. After any other error, or a crash, the outcome is unknown.
	Apply func(ctx context.Context, id string, order Order) (any, error)
	// Reconcile looks for a write whose outcome is unknown. It returns the result, or refuses with
	// [CodeNotFound], after which Apply may run again with the same id. If Reconcile is nil, only
	// [Guard.Settle] ends the doubt.
	Reconcile func(ctx context.Context, id string, order Order) (any, error)
	// Undo takes the write back, and its errors mean what Apply's do. If it is nil, the tool is
	// [Irreversible].
	Undo func(ctx context.Context, id string, order Order) error
}

// Info implements [Tool].
func (e *Effect[In, Order]) Info() Info { return e.asWrite().Info() }

func (e *Effect[In, Order]) asWrite() *Write[In] {
	w := &Write[In]{Name: e.Name, Description: e.Description, Tier: e.Tier, Outward: e.Outward, GatedWhen: e.GatedWhen,
		Credential: e.Credential, Object: e.Object, Key: e.Key, Cost: e.Cost, Checks: e.Checks, Undo: Reversible}
	if e.Undo == nil {
		w.Undo = Irreversible
	}
	return w
}

func (e *Effect[In, Order]) define() (*tool, error) {
	t, err := e.asWrite().defineWriter(func(r *request, in In) {
		r.action = func(ctx context.Context, db Reader) (Plan, error) {
			order, err := e.Plan(ctx, db, in)
			if err != nil {
				return Plan{}, err
			}
			arguments, err := plainjson.Marshal(order)
			return Plan{Action: &Action{e.Name, arguments}, Irreversible: e.Undo == nil}, err
		}
	})
	t.scopes = []Scope{{Reads: e.Tables}}
	t.remote = &remote{
		send: withOrder(e.Apply),
		find: withOrder(e.Reconcile),
		undo: withOrder(func(ctx context.Context, id string, order Order) (any, error) { return nil, e.Undo(ctx, id, order) }),
	}
	return t, errors.Join(err, require(e.Tier == Inactive || e.Plan != nil && e.Apply != nil, "it needs both Plan and Apply"))
}

// withOrder gives a step the order as it was journalled, which is what the approver saw.
func withOrder[Order any](take func(context.Context, string, Order) (any, error)) remoteStep {
	if take == nil {
		return nil
	}
	return func(ctx context.Context, s Sent) (answer, error) {
		var order Order
		if err := json.Unmarshal(s.Write.Action.Arguments, &order); err != nil {
			return answer{}, err
		}
		ctx, cancel := context.WithTimeout(ctx, EffectTimeout)
		defer cancel()
		value, err := take(ctx, s.writeID, order)
		if err != nil {
			return answer{}, err
		}
		result, err := plainjson.Marshal(value)
		return answer{result: result}, err
	}
}
