package observe

import (
	"context"
	"fmt"
	"strings"

	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/content"
	"github.com/guardproof/guardproof/target/match"
)

// MaxPages is the most pages that one read follows.
const MaxPages = 1000

// Pages says how to read a list that comes in pages. The observer's value is then all the items.
type Pages struct {
	Items match.Path `conf:"items,required" doc:"The JSONPath of the list in a page."`
	Next  match.Path `conf:"next" doc:"The JSONPath of the next page's cursor or URL. For http, the default is the Link header."`
	Param string     `conf:"param" doc:"The argument or query parameter that takes the cursor."`
}

// page is one reply. next is what fetches the page after it, or "".
type page struct {
	value any
	size  int
	next  string
}

// paged reads the items of every page, or with no pages the one reply. The first page is fetched with "".
func paged(pages *Pages, fetch func(ctx context.Context, next string) (page, error)) readFunc {
	return func(ctx context.Context) (any, error) {
		all, next, seen, spent := []any{}, "", map[string]bool{}, content.Budget{}
		for range MaxPages {
			read, err := fetch(ctx, next)
			if err != nil || pages == nil {
				return read.value, err
			}
			items, err := itemsOf(pages, read.value)
			if err != nil {
				return nil, err
			}
			if err := spent.Spend(len(items), content.MaxRows, "items", read.size); err != nil {
				return nil, err
			}
			all, next = append(all, items...), read.next
			if next == "" {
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

func itemsOf(pages *Pages, value any) ([]any, error) {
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
func nextCursor(pages *Pages, value any) (any, error) {
	cursor, err := pages.Next.One(value)
	switch cursor {
	case match.Missing{}, "", false:
		return nil, err
	}
	return cursor, err
}
