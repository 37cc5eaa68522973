package guard

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"

	"github.com/guardproof/guardproof/target/guard/internal/database"
)

// outsideEffect writes in another system, where nothing can commit together with the write. So the
// store says on disk that the outcome is unknown before the write is sent, and only an answer, the
// other system's own record or a person says otherwise.
//
// A write holds a turn from its second look until its answer is stored. Whoever has the turn and
// finds an unknown outcome therefore knows that no answer is on its way.
type outsideEffect struct{ *Guard }

// remote is a tool's way into the other system. find may be nil.
type remote struct{ send, find, undo remoteStep }

type remoteStep func(context.Context, Sent) (answer, error)

// take turns a panic into an error, since the write may have been made before it.
func (step remoteStep) take(ctx context.Context, s Sent) (got answer, err error) {
	defer recoverInto(&err)
	return step(ctx, s)
}

type answer struct {
	result json.RawMessage
	failed bool
	mark   string
}

const allSends = "guard/sends"

var noSends = []database.Lock{{Name: allSends}}

func (e outsideEffect) inTurn(ctx context.Context, c *call, act func() (json.RawMessage, error)) (result json.RawMessage, err error) {
	locks := []database.Lock{{Name: allSends, Shared: true}, {Name: allSends + "/" + c.request.object}}
	waited := e.store.turns.Holding(ctx, locks, func() { result, err = act() })
	if waited != nil && ctx.Err() != nil {
		return nil, errCancelled
	}
	return result, cmp.Or(storeFailed(waited), err)
}

func (outsideEffect) plan(ctx context.Context, db Reader, _ *tool, r *request) (Plan, error) {
	plan, err := r.action(ctx, db)
	return plan, readFailed(err, "what the write depends on")
}

func (e outsideEffect) apply(ctx context.Context, c *call) (json.RawMessage, error) {
	return e.inTurn(ctx, c, func() (json.RawMessage, error) {
		earlier, err := e.findSent(ctx, c.writeID)
		if err != nil {
			return nil, err
		}
		if result, err := e.resolve(ctx, c, earlier); result != nil || err != nil {
			c.replayed, c.writeID = result != nil, ""
			return result, err
		}
		plan, err := readFrom(ctx, c.tool.db, func(db Reader) (Plan, error) { return e.confirm(ctx, c, db) })
		if err != nil {
			return nil, readFailed(err, "the data")
		}
		if ctx.Err() != nil {
			return nil, errCancelled
		}
		sent, err := e.claim(c, earlier, plan)
		if err != nil {
			return nil, err
		}
		// From here on the caller cannot interrupt, or the outcome would stay unknown.
		return e.send(context.WithoutCancel(ctx), c, sent)
	})
}

// claim journals the write and marks its outcome unknown, unless something has happened to it since
// earlier was read. So one attempt at a time is sent, even if a turn is lost with its connection.
func (e outsideEffect) claim(c *call, earlier Sent, plan Plan) (sent Sent, err error) {
	err = e.store.durable.do(func(l *ledger) error {
		now, err := loadSent(l.ctx, l, c.writeID)
		if err != nil || now.moves != earlier.moves {
			return cmp.Or(err, now.doubt(nil))
		}
		if err := c.refuseRepeat(l.ctx, l, plan.Action); err != nil {
			return err
		}
		if err := e.journal(l, c, plan); err != nil {
			return err
		}
		if err := l.record(c.Run, &writeSent{c.writeID, c.keyName, c.Tool.Name}); err != nil {
			return err
		}
		sent, err = loadSent(l.ctx, l, c.writeID)
		return err
	})
	return sent, storeFailed(err)
}

// refuseRepeat stops an agent that was told of an unknown outcome, and tries again under a new key.
func (c *call) refuseRepeat(ctx context.Context, db Reader, action *Action) error {
	doubted, err := selectSent(ctx, db, "s.status = $1 AND s.action = $2 AND s.write_id <> $3", string(Unknown), c.Tool.Name, c.writeID)
	for _, other := range doubted {
		if err == nil && c.repeats(other, action) {
			return Refuse(CodeOutcomeUnknown, "this was not sent, since write %d was the same, under another key, and its outcome is unknown; "+
				"repeat that call and not this one", other.ID)
		}
	}
	return err
}

func (e outsideEffect) mayAsk(ctx context.Context, c *call, plan Plan) error {
	look := func() (json.RawMessage, error) {
		return nil, storeFailed(e.store.reader.Read(ctx, func(tx *database.Tx) error { return c.refuseRepeat(ctx, tx, plan.Action) }))
	}
	_, err := look()
	if Code(err) == CodeOutcomeUnknown {
		_, err = e.inTurn(ctx, c, look) // the other's answer may be on its way
	}
	return err
}

// repeats reports whether the call would send what s did, but for its key. Any argument may happen
// to equal a key, so one is taken for the key only if it holds each write's own.
func (c *call) repeats(s Sent, action *Action) bool {
	var was, now map[string]json.RawMessage
	if json.Unmarshal(s.Write.Action.Arguments, &was) != nil || json.Unmarshal(action.Arguments, &now) != nil || was == nil {
		return bytes.Equal(s.Write.Action.Arguments, action.Arguments)
	}
	for name := range now {
		guessed := c.tool.relay == nil && string(was[name]) == display(s.key) && string(now[name]) == display(c.Key)
		if guessed || name == c.tool.keyArgument {
			was[name] = now[name]
		}
	}
	return display(was) == display(now)
}

func (e outsideEffect) send(ctx context.Context, c *call, sent Sent) (json.RawMessage, error) {
	got, err := c.tool.remote.send.take(ctx, sent)
	switch {
	case err == nil:
		e.keep(c, sent, got)
		return got.result, nil
	case Code(err) == "":
		return nil, sent.doubt(err)
	}
	if unrecorded := e.move(sent, &writeSettled{Status: NotLanded}); unrecorded != nil {
		return nil, sent.doubt(unrecorded)
	}
	return nil, err
}

// keep stores an answer with its key. If it cannot, the outcome stays unknown, which is safe.
func (e outsideEffect) keep(c *call, sent Sent, got answer) {
	status := Landed
	if got.failed {
		status = Errored
	}
	c.writeID = ""
	err := e.move(sent, &writeSettled{Status: status, Mark: got.mark}, &keyStored{c.keyName, c.digest, sent.writeID, new(string(got.result))})
	if err != nil {
		e.log.Error("the answer to a write was not recorded", "run", c.Run, "write", sent.ID, "error", err)
	}
}

func (e outsideEffect) reconcile(ctx context.Context, c *call, writeID string) (json.RawMessage, error) {
	look := func() (json.RawMessage, error) {
		sent, err := e.findSent(ctx, writeID)
		if err != nil {
			return nil, err
		}
		return e.resolve(ctx, c, sent)
	}
	sent, err := e.findSent(ctx, writeID)
	switch {
	case err != nil:
		return nil, err
	case sent.doubtful():
		return e.inTurn(ctx, c, look) // its answer may be on its way
	}
	return e.resolve(ctx, c, sent)
}

// resolve is what a retry is told of an earlier attempt, or nil if it may be sent.
func (e outsideEffect) resolve(ctx context.Context, c *call, sent Sent) (json.RawMessage, error) {
	switch {
	case sent.ID == 0 || sent.Status == NotLanded:
		return nil, nil
	case sent.Status == TakenBack:
		return nil, errUndone
	case !sent.doubtful() && sent.result != nil:
		return json.RawMessage(*sent.result), nil
	case !sent.doubtful():
		return json.RawMessage(`{"landed":true,"message":"an operator has confirmed this write; its reply was lost"}`), nil
	case sent.Status == UndoUnknown || c.tool.remote.find == nil:
		return nil, sent.doubt(nil)
	}
	got, err := c.tool.remote.find.take(ctx, sent)
	switch {
	case Code(err) == CodeNotFound:
		return nil, nil // It stays unknown, since it may yet arrive. Only this id may go again.
	case err != nil:
		return nil, sent.doubt(err)
	}
	e.keep(c, sent, got)
	return got.result, nil
}

func (e outsideEffect) drain(ctx context.Context) error {
	if open, err := e.Unsettled(ctx); err != nil || len(open) == 0 {
		return err
	}
	return e.store.turns.Holding(ctx, noSends, func() {})
}

func (e outsideEffect) undo(ctx context.Context, runID string) (writes []UndoneWrite, err error) {
	list := func() ([]Sent, error) {
		return e.listSent(ctx, "s.run_id = $1 AND s.status NOT IN ($2, $3)", runID, string(NotLanded), string(Errored))
	}
	if all, err := list(); err != nil || len(all) == 0 {
		return nil, err
	}
	waited := e.store.turns.Holding(ctx, noSends, func() {
		var all []Sent
		all, err = list()
		for i := len(all) - 1; i >= 0 && err == nil; i-- {
			write := UndoneWrite{Tool: all[i].Tool, ID: fmt.Sprint(all[i].ID)}
			write.Result, write.Reason, err = e.undoWrite(ctx, all[i])
			writes = append(writes, write)
		}
	})
	return writes, cmp.Or(waited, err)
}

// undoWrite is a write too: its outcome is unknown until it is answered, and it is sent once.
func (e outsideEffect) undoWrite(ctx context.Context, sent Sent) (result UndoResult, reason string, err error) {
	t := e.tool(sent.Tool)
	switch {
	case sent.doubtful():
		return Unsettled, "", nil
	case sent.Status == TakenBack:
		return AlreadyUndone, "", nil
	case sent.Write.Irreversible:
		return CannotUndo, "it had no undo when it was made", nil
	case t == nil || t.remote == nil || t.undo == Irreversible:
		return CannotUndo, "this program does not have the tool's undo", nil
	}
	if ctx.Err() != nil {
		return CannotUndo, "", ctx.Err()
	}
	if err := e.move(sent, &writeSettled{Status: UndoUnknown}); err != nil {
		return CannotUndo, "", err
	}
	sent.moves++
	_, err = t.remote.undo.take(context.WithoutCancel(ctx), sent)
	switch {
	case err == nil:
		return Undone, "", e.move(sent, &writeSettled{Status: TakenBack})
	case Code(err) == "":
		return Unsettled, err.Error(), nil
	case Code(err) == string(ChangedSince):
		return ChangedSince, "", e.move(sent, &writeSettled{Status: Landed})
	}
	return CannotUndo, err.Error(), e.move(sent, &writeSettled{Status: Landed})
}
