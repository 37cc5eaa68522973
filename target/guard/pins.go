package guard

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"slices"
)

// A Pin is the definition of another server's tool, as it was first served or last accepted.
type Pin struct {
	Tool   string          `json:"tool"`
	Pinned json.RawMessage `json:"pinned"`
	// Offered is the latest other definition that the server gave, and Digest names it.
	Offered json.RawMessage `json:"offered,omitempty"`
	Digest  string          `json:"digest,omitempty"`
}

// Pin pins each definition whose tool has none yet, and returns the tools whose definition is
// another. Equal definitions must be spelled alike.
func (g *Guard) Pin(ctx context.Context, definitions map[string]json.RawMessage) (changed []string, err error) {
	compare := func(ctx context.Context, db Reader) (news []*pinStored, err error) {
		pins, err := selectPins(ctx, db, "TRUE")
		changed = nil
		for tool, definition := range definitions {
			i := slices.IndexFunc(pins, func(p Pin) bool { return p.Tool == tool })
			if i < 0 {
				news = append(news, &pinStored{Tool: tool, Pinned: string(definition)})
			} else if string(pins[i].Pinned) != string(definition) {
				changed = append(changed, tool)
				if string(pins[i].Offered) != string(definition) {
					news = append(news, &pinStored{Tool: tool, Pinned: string(pins[i].Pinned), Offered: string(definition)})
				}
			}
		}
		slices.Sort(changed)
		return news, err
	}
	news, err := readFrom(ctx, g.store.reader, func(db Reader) ([]*pinStored, error) { return compare(ctx, db) })
	if err != nil || len(news) == 0 {
		return changed, storeFailed(err)
	}
	err = g.store.durable.do(func(l *ledger) error {
		news, err := compare(l.ctx, l)
		for i := 0; i < len(news) && err == nil; i++ {
			err = l.record("", news[i])
		}
		return err
	})
	return changed, storeFailed(err)
}

// Changed lists the tools for which the server has given a definition other than the pinned one.
func (g *Guard) Changed(ctx context.Context) ([]Pin, error) {
	return readFrom(ctx, g.store.reader, func(db Reader) ([]Pin, error) { return selectPins(ctx, db, "offered <> ''") })
}

// Repin accepts a changed definition. It takes the [Pin.Digest] that the person saw, since the
// server could change it again meanwhile.
func (g *Guard) Repin(tool, digest, by string) error {
	if by == "" {
		return errNoName
	}
	return g.store.durable.do(func(l *ledger) error {
		found, err := selectPins(l.ctx, l, "offered <> '' AND tool = $1", tool)
		pin, err := first(found, err, Refuse(CodeNotFound, "no changed definition of %q is waiting", tool))
		if err != nil || pin.Digest != digest {
			return cmp.Or(err, Refuse(CodeApprovalStale, "the definition of %q that waits is not %s; look at it again", tool, digest))
		}
		return l.record("", &pinStored{Tool: tool, Pinned: string(pin.Offered), By: by})
	})
}

// RepinnedBy names the person who last accepted the definition with this [Pin.Digest], or is "".
func (g *Guard) RepinnedBy(ctx context.Context, digest string) (string, error) {
	stored, err := g.findEvents(ctx, "WHERE run_id = '' AND kind = 'pin_stored' ORDER BY seq DESC")
	for _, e := range stored {
		if pin := e.event.(*pinStored); pin.By != "" && pinDigest([]byte(pin.Pinned)) == digest {
			return pin.By, err
		}
	}
	return "", err
}

func pinDigest(definition []byte) string { return digest(definition)[:16] }

func selectPins(ctx context.Context, db Reader, where string, args ...any) ([]Pin, error) {
	return collect(ctx, db, "SELECT tool, pinned, offered FROM pins WHERE "+where+" ORDER BY tool", args, func(rows *sql.Rows) (p Pin, err error) {
		err = rows.Scan(&p.Tool, (*[]byte)(&p.Pinned), (*[]byte)(&p.Offered))
		p.Digest = pinDigest(p.Offered)
		return p, err
	})
}
