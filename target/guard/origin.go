package guard

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"

	"github.com/guardproof/guardproof/target/guard/internal/database"
)

// An Origin is what a store knows of the server that last opened it. It is empty if that server
// was of version 0.1.0.
type Origin struct {
	Name   string `json:"name"`
	Source string `json:"source,omitempty"`
	// Data is where the tools' data is: a path from the store's folder, a URL with no password,
	// or "." for the store's own database.
	Data string `json:"data,omitempty"`
}

// Origin says whose store this is.
func (g *Guard) Origin(ctx context.Context) (Origin, error) {
	return readFrom(ctx, g.store.reader, func(db Reader) (Origin, error) { return loadOrigin(ctx, db) })
}

func loadOrigin(ctx context.Context, db Reader) (Origin, error) {
	found, err := documents[Origin](ctx, db, "SELECT data FROM origin")
	return first(found, err, nil)
}

func (g *Guard) recordOrigin() error {
	data, err := g.config.wayToData()
	if err != nil {
		return err
	}
	now := Origin{g.config.Name, g.config.Source, data}
	return g.store.durable.do(func(l *ledger) error {
		was, err := loadOrigin(l.ctx, l)
		switch {
		case err != nil || was == now:
			return err
		case was.Name != "" && was.Name != now.Name && was.Source+now.Source != "":
			// Its approvals and undo calls would reach a server that they were not meant for.
			return fmt.Errorf("this store belongs to %s: give %s one of its own", was.Name, now.Name)
		}
		return l.record("", &originStored{now})
	})
}

func (c Config) wayToData() (string, error) {
	switch {
	case c.Database == "":
		return "", nil
	case c.Database == c.Store:
		return ".", nil
	case database.IsPostgres(c.Database):
		address, err := url.Parse(c.Database)
		if err != nil {
			return "", errors.New("the database's URL is malformed")
		}
		query := address.Query()
		query.Del("password")
		query.Del("sslpassword")
		address.User, address.RawQuery = url.User(address.User.Username()), query.Encode()
		return address.String(), nil
	case filepath.Dir(c.Database) == filepath.Dir(c.Store):
		return filepath.Base(c.Database), nil
	}
	return filepath.Abs(c.Database)
}

func (o Origin) database(store string) string {
	switch {
	case o.Data == ".":
		return store
	case o.Data == "" || database.IsPostgres(o.Data) || filepath.IsAbs(o.Data):
		return o.Data
	}
	return filepath.Join(filepath.Dir(store), o.Data)
}
