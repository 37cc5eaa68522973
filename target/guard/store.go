package guard

import (
	"cmp"
	"context"
	"errors"
	"runtime"
	"sync"
	"time"

	"github.com/guardproof/guardproof/target/guard/internal/database"
)

// storeTimeout bounds a transaction that its caller cannot cancel.
const storeTimeout = 30 * time.Second

// longestTurn is how long a replica that has frozen can keep the others from writing.
const longestTurn = 15 * time.Minute

// store is the guard's own database. One transaction changes it at a time, across all
// processes, so the order of the log is the order in which things happened.
type store struct {
	// durable waits for the disk, and carries what a write or a person relies on.
	// quick survives a crash of the process, and reaches the disk with the next durable commit.
	durable, quick *writer
	reader         *database.DB
	// turns holds no data, only the locks of writes in other systems.
	turns *database.DB
}

func openStore(source string, create bool) (*store, error) {
	options := database.Options{Schema: "guard", Create: create, Prepare: true, Connections: 1}
	durable, err := database.Open(source, options)
	if err != nil {
		return nil, err
	}
	options.Create, options.Relaxed = false, true
	quick, errQuick := database.Open(source, database.Options{Schema: options.Schema, Relaxed: true, Pinned: true, Connections: 1})
	options.Connections = 4
	reader, errReader := database.Open(source, options)
	if !database.IsPostgres(source) {
		source += "-turns" // a lock on the store itself would keep its holder from journalling
	}
	turns, errTurns := database.Open(source, database.Options{Create: true, Relaxed: true, Connections: 8, Idle: longestTurn})
	if err := errors.Join(errQuick, errReader, errTurns); err != nil {
		return nil, err
	}
	turn := new(sync.Mutex)
	return &store{newWriter(durable, turn), newWriter(quick, turn), reader, turns}, nil
}

func (s *store) close() error {
	return errors.Join(s.turns.Close(), s.reader.Close(), s.quick.db.Close(), s.durable.db.Close())
}

// upgrade migrates a store that exists.
func (s *store) upgrade(ctx context.Context, schema database.Schema) error {
	var version int
	err := s.reader.Read(ctx, func(tx *database.Tx) (err error) {
		version, err = tx.Version(ctx, schema)
		return cmp.Or(err, require(version > 0, "this is not a guard's store"))
	})
	if err != nil || version == len(schema.Scripts) {
		return err
	}
	return s.durable.db.Migrate(ctx, schema)
}

// readFrom reads one value from a snapshot of db. With no database, read is given nil.
func readFrom[T any](ctx context.Context, db *database.DB, read func(Reader) (T, error)) (value T, err error) {
	if db == nil {
		return read(nil)
	}
	err = db.Read(ctx, func(tx *database.Tx) (err error) {
		value, err = read(tx)
		return err
	})
	return value, err
}

// A ledger is a transaction on the store. It changes only by recording events.
type ledger struct {
	*database.Tx
	ctx context.Context
	now time.Time
}

func (l *ledger) exec(query string, args ...any) error { return l.Exec(l.ctx, query, args...) }

// writer commits the work of concurrent calls together, since a commit costs more than the work.
type writer struct {
	db   *database.DB
	turn *sync.Mutex // held while either writer commits

	mu      sync.Mutex
	queue   []*job
	running bool
	wake    chan struct{}
}

// writerIdle is how long a writer's goroutine waits for more work. A new one would have to grow
// its stack to SQLite's depth again.
const writerIdle = time.Second

func newWriter(db *database.DB, turn *sync.Mutex) *writer {
	return &writer{db: db, turn: turn, wake: make(chan struct{}, 1)}
}

type job struct {
	work func(*ledger) error
	err  error
	done chan struct{}
}

// do runs work in a transaction. A [Refusal] is an answer, so what was recorded before it is
// kept; any other error keeps nothing. work may run twice.
func (w *writer) do(work func(*ledger) error) error {
	j := &job{work: work, done: make(chan struct{})}
	w.mu.Lock()
	w.queue = append(w.queue, j)
	if !w.running {
		w.running = true
		go w.drain()
	}
	w.mu.Unlock()
	select {
	case w.wake <- struct{}{}:
	default: // it is due to wake already
	}
	<-j.done
	return j.err
}

// doFor is do, but a call with nobody to share a commit with makes its own.
func (w *writer) doFor(c *call, work func(*ledger) error) error {
	if !c.alone || !w.turn.TryLock() {
		return w.do(work)
	}
	defer w.turn.Unlock()
	j := &job{work: work}
	w.commit([]*job{j})
	return j.err
}

func (w *writer) drain() {
	ticks := time.Tick(writerIdle)
	for woken := false; ; {
		wokenBefore := woken
		select {
		case <-w.wake:
			woken = true
		case <-ticks:
			woken = false
		}
		runtime.Gosched() // calls that are ready to run get to join this batch
		w.turn.Lock()
		w.mu.Lock()
		batch := w.queue
		busy := woken || wokenBefore || len(batch) > 0
		w.queue, w.running = nil, busy
		w.mu.Unlock()
		if len(batch) > 0 {
			w.commit(batch)
		}
		w.turn.Unlock()
		if !busy {
			return
		}
		for _, j := range batch {
			close(j.done)
		}
	}
}

func (w *writer) commit(batch []*job) {
	ctx := context.Background()
	if w.db.Postgres() { // SQLite has a time-out of its own, and a deadline costs a goroutine for each query
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, storeTimeout)
		defer cancel()
	}
	spoiled := false
	err := w.db.Write(ctx, []database.Lock{{Name: "guard/store"}}, func(tx *database.Tx) error {
		for _, j := range batch {
			j.run(&ledger{tx, ctx, time.Now().UTC().Truncate(time.Microsecond)})
			if j.err != nil && Code(j.err) == "" {
				spoiled = true
				return j.err
			}
		}
		return nil
	})
	if err == nil {
		return
	}
	for _, j := range batch {
		j.err = err
		if spoiled && len(batch) > 1 && ctx.Err() == nil {
			w.commit([]*job{j}) // one job's failure is not its neighbours'
		}
	}
}

func (j *job) run(l *ledger) {
	defer recoverInto(&j.err)
	j.err = j.work(l)
}
