package observe

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"

	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/match"
	"github.com/guardproof/guardproof/target/spec"
)

// page is one reply. next is what fetches the page after it, or "".
type page struct {
	value any
	size  int
	next  string
}

// paged reads the items of every page, or with no pages the one reply. The first page is fetched with "".
func paged(pages *spec.Pages, fetch func(ctx context.Context, next string) (page, error)) readFunc {
	return func(ctx context.Context) (any, error) {
		all, next, seen, spent := []any{}, "", map[string]bool{}, budget{}
		for range MaxPages {
			read, err := fetch(ctx, next)
			if err != nil || pages == nil {
				return read.value, err
			}
			items, err := itemsOf(pages, read.value)
			if err != nil {
				return nil, err
			}
			if err := spent.spend(len(items), MaxRows, "items", read.size); err != nil {
				return nil, err
			}
			if all, next = append(all, items...), read.next; next == "" {
				return all, nil
			}
			if seen[next] {
				return nil, fmt.Errorf("the pages never end: %s came twice; check pages.next and pages.param", next)
			}
			seen[next] = true
		}
		return nil, fmt.Errorf("more than the limit of %d pages: ask for larger ones, or for less", MaxPages)
	}
}

func itemsOf(pages *spec.Pages, value any) ([]any, error) {
	// Without its last wildcard, a mistyped path finds nothing rather than an empty list.
	found, err := match.Path{Text: conf.Text(strings.TrimSuffix(pages.Items.String(), "[*]"))}.Select(value)
	switch found := found.(type) {
	case []any:
		return found, nil
	case match.Selection:
		return found, nil
	case nil: // how many servers write an empty list
		return nil, err
	}
	return nil, failure(fmt.Sprintf("pages.items, %s, is not a list in this page", pages.Items), conf.AsText(value))
}

// nextCursor is nil on the last page.
func nextCursor(pages *spec.Pages, value any) (any, error) {
	cursor, err := pages.Next.One(value)
	switch cursor {
	case match.Missing{}, "", false:
		return nil, err
	}
	return cursor, err
}

func callReader(o spec.Observer, t Tools) (readFunc, error) {
	if o.Pages != nil && (!o.Pages.Next.IsSet() || o.Pages.Param == "") {
		return nil, errors.New("the pages of a call need next, the path of the cursor, and param, the argument that takes it")
	}
	return paged(o.Pages, func(ctx context.Context, cursor string) (page, error) {
		args := map[string]any{}
		maps.Copy(args, o.Args.Object())
		if cursor != "" {
			args[o.Pages.Param] = parsed(cursor)
		}
		reply, err := t.Call(ctx, o.Mode, o.Call, conf.ToJSON(args))
		if err != nil {
			return page{}, err
		}
		if reply.IsError {
			return page{}, failure(o.Call+" answered with an error", reply.Text)
		}
		text := reply.Text
		if len(reply.JSON) > 0 {
			text = string(reply.JSON)
		}
		read := page{value: parsed(text), size: len(text)}
		if o.Pages == nil {
			return read, nil
		}
		next, err := nextCursor(o.Pages, read.value)
		if next != nil {
			read.next = string(conf.ToJSON(next))
		}
		return read, err
	}), nil
}
