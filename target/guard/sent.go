package guard

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"time"
)

// Status is what has become of a write in another system.
type Status string

// The statuses. Only a write that is NotLanded is sent again without asking the other system.
const (
	// Unknown is a write that was sent, and is not answered yet or never was.
	Unknown Status = "unknown"
	Landed  Status = "landed"
	// Errored is a write that another server answered with an error.
	Errored   Status = "failed"
	NotLanded Status = "not_landed"
	TakenBack Status = "undone"
	// UndoUnknown is a write that landed, and whose undo was sent and not answered.
	UndoUnknown Status = "undo_unknown"
)

// Sent is a write in another system.
type Sent struct {
	ID     int64     `json:"id"`
	RunID  string    `json:"run_id"`
	Tool   string    `json:"tool"`
	At     time.Time `json:"at"`
	Write  Plan      `json:"write"`
	Status Status    `json:"status"`
	// SettledBy is the person who gave it that status. Only [Guard.Sent] and [Guard.Settle] set it.
	SettledBy string `json:"settled_by,omitempty"`

	writeID, key, mark string
	moves              int64 // how often its status has been set
	result             *string
}

// InDoubt says what a person must look for in the other system.
func (s Sent) InDoubt() string {
	switch {
	case s.Status != UndoUnknown:
		return s.Write.String()
	case s.Write.Reverse != nil:
		return "the undo " + s.Write.Reverse.String()
	}
	return "the undo of " + s.Write.String()
}

func (s Sent) doubtful() bool { return s.Status == Unknown || s.Status == UndoUnknown }

func (s Sent) doubt(cause error) error {
	const message = "write %d was sent, and what became of it is not known; do not send it under a new key, but repeat this exact call later, once an operator has looked"
	return &Refusal{CodeOutcomeUnknown, fmt.Sprintf(message, s.ID), cause}
}

// Unsettled lists the writes whose outcome is unknown, the oldest first. One that is being sent
// at this moment is among them.
func (g *Guard) Unsettled(ctx context.Context) ([]Sent, error) {
	return g.listSent(ctx, "s.status IN ($1, $2)", string(Unknown), string(UndoUnknown))
}

// Sent returns one write in another system.
func (g *Guard) Sent(ctx context.Context, id int64) (Sent, error) {
	return readFrom(ctx, g.store.reader, func(db Reader) (Sent, error) {
		found, err := selectSent(ctx, db, "s.id = $1", id)
		sent, err := first(found, err, Refuse(CodeNotFound, "there is no write %d", id))
		if err != nil || sent.doubtful() {
			return sent, err
		}
		const last = "WHERE run_id = $1 AND object = '' AND kind = 'write_settled' AND data LIKE $2 ORDER BY seq DESC LIMIT 1"
		err = eachEvent(ctx, db, last, []any{sent.RunID, "%" + sent.writeID + "%"}, func(e loggedEvent) error {
			sent.SettledBy = e.event.(*writeSettled).By
			return nil
		})
		return sent, err
	})
}

// Settle records what a person found in the other system: whether an unsettled write, or its undo,
// took effect. A write that did not is sent again if the agent repeats its call.
func (g *Guard) Settle(ctx context.Context, id int64, by string, tookEffect bool) (sent Sent, err error) {
	if by == "" {
		return sent, errNoName
	}
	sent, err = g.Sent(ctx, id)
	if err != nil {
		return sent, err
	}
	status := Landed
	switch {
	case !sent.doubtful():
		return sent, Refuse(CodeAlreadyDecided, "write %d is already %s", id, sent.Status)
	case sent.Status == Unknown && !tookEffect:
		status = NotLanded
	case sent.Status == UndoUnknown && tookEffect:
		status = TakenBack
	}
	// An attempt that is under way gets to finish, and its answer outranks the person's.
	waited := g.store.turns.Holding(ctx, noSends, func() { err = g.move(sent, &writeSettled{Status: status, By: by}) })
	if err := cmp.Or(waited, err); err != nil {
		return sent, err
	}
	g.log.Warn("write settled", "run", sent.RunID, "write", id, "status", status, "by", by)
	return g.Sent(ctx, id)
}

// move sets a write's status, with any events that belong to that, unless it has moved since it was read.
func (g *Guard) move(sent Sent, to *writeSettled, more ...event) error {
	to.WriteID = sent.writeID
	return g.store.durable.do(func(l *ledger) error {
		now, err := loadSent(l.ctx, l, sent.writeID)
		if err != nil || now.moves != sent.moves {
			return cmp.Or(err, Refuse(CodeAlreadyDecided, "write %d has moved on, and is now %s", sent.ID, now.Status))
		}
		for _, e := range append(more, to) {
			if err := l.record(sent.RunID, e); err != nil {
				return err
			}
		}
		return nil
	})
}

func (g *Guard) listSent(ctx context.Context, where string, args ...any) ([]Sent, error) {
	return readFrom(ctx, g.store.reader, func(db Reader) ([]Sent, error) { return selectSent(ctx, db, where, args...) })
}

func (g *Guard) findSent(ctx context.Context, writeID string) (Sent, error) {
	sent, err := readFrom(ctx, g.store.reader, func(db Reader) (Sent, error) { return loadSent(ctx, db, writeID) })
	return sent, storeFailed(err)
}

// loadSent returns a zero Sent for a write that has never been sent.
func loadSent(ctx context.Context, db Reader, writeID string) (Sent, error) {
	found, err := selectSent(ctx, db, "s.write_id = $1", writeID)
	return first(found, err, nil)
}

func selectSent(ctx context.Context, db Reader, where string, args ...any) ([]Sent, error) {
	query := `SELECT s.id, s.run_id, s.at, s.status, s.write_id, s.mark, s.moves, k.result, j.data
		FROM sent s LEFT JOIN journal j ON j.write_id = s.write_id LEFT JOIN keys k ON k.name = s.key_name WHERE ` + where + " ORDER BY s.id"
	return collect(ctx, db, query, args, func(rows *sql.Rows) (s Sent, err error) {
		var at int64
		var entry journalEntry
		err = rows.Scan(&s.ID, &s.RunID, &at, &s.Status, &s.writeID, &s.mark, &s.moves, &s.result, jsonColumn{&entry})
		s.At, s.Tool, s.key, s.Write = fromMicros(at), entry.Tool, entry.Key, entry.Plan
		return s, err
	})
}
