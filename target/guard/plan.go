package guard

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/guardproof/guardproof/internal/lists"
)

// An effect is a kind of write. The pipeline knows nothing else about one.
type effect interface {
	// plan says exactly what the request would write. It changes nothing.
	plan(ctx context.Context, db Reader, t *tool, r *request) (Plan, error)
	// mayAsk refuses a plan that no person should be asked to approve.
	mayAsk(ctx context.Context, c *call, plan Plan) error
	// apply waits for its turn, confirms the plan, journals it and writes, unless an earlier
	// attempt with the call's write id has.
	apply(ctx context.Context, c *call) (json.RawMessage, error)
	// reconcile returns the result of an earlier attempt, or nil if it is safe to make another.
	// It refuses if the write was undone, or if nobody can tell what became of it.
	reconcile(ctx context.Context, c *call, writeID string) (json.RawMessage, error)
	// undo takes back a run's writes of this kind, the newest first.
	undo(ctx context.Context, runID string) ([]UndoneWrite, error)
	// drain returns once no write that had begun is still under way.
	drain(ctx context.Context) error
}

func (g *Guard) effects() []effect { return []effect{rowEffect{g}, outsideEffect{g}} }

// A Plan is the exact write that a call will make: changes to rows, or an Action elsewhere.
type Plan struct {
	Table string `json:"table,omitempty"`
	Change
	// Prior holds the values that an update replaces, or the row that a delete removes.
	Prior        Row  `json:"prior,omitempty"`
	Irreversible bool `json:"irreversible,omitempty"`
	// More lists the further changes of the same write.
	More []Plan `json:"more,omitempty"`

	// Action is what another system is asked to do, and Reverse what would take that back.
	Action  *Action `json:"action,omitempty"`
	Reverse *Action `json:"reverse,omitempty"`
	// Look is a read of what Action will change, and Before what it returned.
	Look   *Action         `json:"look,omitempty"`
	Before json.RawMessage `json:"before,omitempty"`
}

// An Action is a request to another system.
type Action struct {
	Name      string          `json:"name"`
	Arguments json.RawMessage `json:"arguments"`
}

func (a Action) String() string { return a.Name + " " + string(a.Arguments) }

// Changes lists each row's part of the plan, in order.
func (p Plan) Changes() []Plan {
	if p.Action != nil {
		return nil
	}
	more := p.More
	p.More = nil
	return append([]Plan{p}, more...)
}

func (p Plan) hash() string { return digest([]byte(display(p))) }

// String says what is written where.
func (p Plan) String() string {
	switch {
	case p.Action != nil:
		return p.Action.String()
	case len(p.More) > 0:
		return strings.Join(lists.Map(p.Changes(), Plan.String), "; ")
	case p.Delete:
		return fmt.Sprintf("delete %s %s: %s", p.Table, p.ID, display(p.Prior))
	case p.Prior == nil:
		return fmt.Sprintf("insert into %s: %s", strings.TrimSpace(p.Table+" "+p.ID), display(p.Fields))
	}
	return fmt.Sprintf("update %s %s: %s", p.Table, p.ID, display(p.Fields))
}

// UndoText says what a rollback would do about the write.
func (p Plan) UndoText() string {
	switch {
	case p.Irreversible:
		return "This cannot be undone. A rollback only reports it."
	case p.Reverse != nil:
		return fmt.Sprintf("A rollback calls %s.", p.Reverse)
	case p.Action != nil:
		return fmt.Sprintf("A rollback has %s take this back.", p.Action.Name)
	case len(p.More) > 0:
		return strings.Join(lists.Map(p.Changes(), Plan.UndoText), " ")
	case p.ID == "":
		return fmt.Sprintf("A rollback deletes the new row from %s.", p.Table)
	}
	return fmt.Sprintf("A rollback restores %s %s to %s.", p.Table, p.ID, display(p.Prior))
}
