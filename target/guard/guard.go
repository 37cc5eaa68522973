package guard

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/guardproof/guardproof/target/guard/hooks"
	"github.com/guardproof/guardproof/target/guard/internal/database"
)

// The defaults of [Config].
const (
	// DefaultApprovalWait is under the minute after which many clients give up.
	DefaultApprovalWait   = 50 * time.Second
	DefaultApprovalExpiry = time.Hour
)

// Config describes a guarded server.
type Config struct {
	// Name and Version identify the server to its clients.
	Name, Version string
	// Instructions tells clients how to use the tools.
	Instructions string
	Tools        []Tool

	// Database holds the tools' data: the path of a SQLite file, or a postgres:// URL. It may be
	// empty if Store is set and no tool uses a table.
	Database string
	// Migrations are SQL scripts for Database. Each runs once, so only ever add to the end.
	Migrations []string
	// Created, if set, runs when the first migration is applied, to seed anything kept elsewhere.
	Created func() error
	// Store holds runs, keys, approvals, the journal and the event log. The default is guard.db
	// beside a SQLite Database, and the schema "guard" of a PostgreSQL one.
	Store string

	// ApprovalWait is how long a call blocks before it answers approval_pending.
	ApprovalWait time.Duration
	// ApprovalExpiry is how long a request may be decided, and then how long an approval may be used.
	ApprovalExpiry time.Duration
	// Webhook is sent a [Notice], at least once, for each run that a budget stops.
	Webhook string
	// WebhookRequests also sends one for each request that waits for approval.
	WebhookRequests bool
	// Log gets a line for each call and decision. The default is [slog.Default].
	Log *slog.Logger
	// Source is kept in the store, to tell an operator's program where the tools are defined.
	// A store with a Source is opened under one Name only.
	Source string
}

// A Guard serves tools to agents and takes the operator's orders. It is safe for concurrent
// use, and any number of processes may share its databases.
type Guard struct {
	config  Config
	log     *slog.Logger
	tools   []*tool
	parts   parts
	owner   *database.DB // the data, for migrations, proposals and rollback; never for a tool. It may be nil.
	store   *store
	stopped chan struct{} // wakes the sender of notices
}

// Open checks the definitions, creates or migrates both databases, and installs each tool's
// credential.
func Open(ctx context.Context, config Config) (*Guard, error) {
	return open(ctx, config, true, func(g *Guard) error {
		if err := g.store.durable.db.Migrate(ctx, storeSchema(g.config.Store)); err != nil {
			return fmt.Errorf("the guard's store: %w", err)
		}
		if err := g.recordOrigin(); err != nil {
			return err
		}
		if err := g.connectData(true); err != nil || g.owner == nil {
			return err
		}
		application := database.Schema{Name: "the application", Scripts: config.Migrations, Created: config.Created}
		if err := g.owner.Migrate(ctx, dataSchema(config.Database), application); err != nil {
			return fmt.Errorf("the database: %w", err)
		}
		var grants []database.Grant
		for _, t := range g.tools {
			if t.db != nil {
				grants = append(grants, t.grant())
			}
		}
		return g.owner.Install(ctx, grants)
	})
}

// Attach is [Open] for an operator's program. It creates no database, so that a mistyped address
// is an error and not a kill switch that stops nobody, and it works while the data is down.
// Store alone is enough, since the store knows where the data is. Tools are needed only to edit
// a request, and to undo an [Effect] or a [Forward].
func Attach(ctx context.Context, config Config) (*Guard, error) {
	return open(ctx, config, false, func(g *Guard) error {
		if err := g.store.upgrade(ctx, storeSchema(g.config.Store)); err != nil {
			return err
		}
		origin, err := g.Origin(ctx)
		if err != nil {
			return err
		}
		g.config.Name = cmp.Or(config.Name, origin.Name, g.config.Name)
		g.config.Database = cmp.Or(config.Database, origin.database(g.config.Store))
		return g.connectData(false)
	})
}

func open(ctx context.Context, config Config, create bool, prepare func(*Guard) error) (*Guard, error) {
	problems := config.complete()
	g := &Guard{config: config, log: config.Log, stopped: make(chan struct{}, 1)}
	g.parts = g.standardParts()
	hooks.Apply(ctx, &g.parts)
	var err error
	g.tools, err = g.defineAll(create)
	err = errors.Join(err, problems)
	if err != nil {
		return nil, err
	}
	g.store, err = openStore(config.Store, create)
	if err == nil {
		err = prepare(g)
	}
	if err != nil {
		return nil, errors.Join(err, g.Close())
	}
	return g, nil
}

func (c *Config) complete() error {
	c.ApprovalWait = cmp.Or(c.ApprovalWait, DefaultApprovalWait)
	c.ApprovalExpiry = cmp.Or(c.ApprovalExpiry, DefaultApprovalExpiry)
	c.Name, c.Version = cmp.Or(c.Name, "guard"), cmp.Or(c.Version, "0")
	c.Log = cmp.Or(c.Log, slog.Default())
	if database.IsPostgres(c.Database) {
		c.Store = cmp.Or(c.Store, c.Database)
	} else if c.Database != "" {
		c.Store = cmp.Or(c.Store, filepath.Join(filepath.Dir(c.Database), "guard.db"))
	}
	hook, err := url.Parse(c.Webhook)
	return errors.Join(
		require(c.Store != "" && isSource(c.Database) && isSource(c.Store), "the database must be a SQLite path or a postgres:// URL"),
		require(c.Database == "" || database.IsPostgres(c.Database) || filepath.Clean(c.Store) != filepath.Clean(c.Database), "the guard's store needs a file of its own"),
		require(c.ApprovalWait > 0 && c.ApprovalExpiry > 0, "the approval wait and expiry cannot be negative"),
		require(c.Webhook == "" || err == nil && hook.Host != "" && (hook.Scheme == "http" || hook.Scheme == "https"), "the webhook must be an http or https URL"),
		require(c.Webhook != "" || !c.WebhookRequests, "there is no webhook to tell of waiting requests"),
	)
}

func isSource(text string) bool { return database.IsPostgres(text) || !strings.Contains(text, "://") }

func (g *Guard) connectData(create bool) error {
	if g.config.Database == "" {
		return nil
	}
	owner, err := database.Open(g.config.Database, database.Options{Create: create, Connections: 16})
	if err != nil {
		return err
	}
	g.owner = owner
	for _, t := range g.tools {
		if t.Tier == Inactive || t.relay != nil {
			continue
		}
		db := owner
		if g.parts.Confined(t.Info) {
			db, err = owner.As(t.grant())
			if err != nil {
				return err
			}
		}
		t.db = db
	}
	return nil
}

// Close releases the databases. Stop serving first.
func (g *Guard) Close() (err error) {
	for _, t := range g.tools {
		if t.db != nil {
			err = errors.Join(err, t.db.Close())
		}
	}
	if g.owner != nil {
		err = errors.Join(err, g.owner.Close())
	}
	if g.store != nil {
		err = errors.Join(err, g.store.close())
	}
	return err
}

// Name is the server's name.
func (g *Guard) Name() string { return g.config.Name }

func (g *Guard) tool(name string) *tool {
	if i := slices.IndexFunc(g.tools, func(t *tool) bool { return t.Name == name }); i >= 0 {
		return g.tools[i]
	}
	return nil
}
