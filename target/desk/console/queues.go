package console

import (
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/guardproof/guardproof/target/guard"
)

// shownCards is how many open cards a page holds. The next arrive as those are decided.
const shownCards = 50

// queues are the kinds of card that each page lists.
var queues = map[string][]string{"waiting": {"writes", "definitions", "approvals"}, "proposals": {"proposals"}}

// queued lists the paths of a queue's open cards.
func (c *console) queued(ctx context.Context, queue string) (paths []string, err error) {
	for _, kind := range queues[queue] {
		open, err := c.kinds[kind].open(ctx)
		if err != nil {
			return nil, err
		}
		for _, key := range open {
			paths = append(paths, "/"+kind+"/"+key)
		}
	}
	return paths, nil
}

// changedCards reads the cards that a page has and the first of its queue, and returns those of
// which it does not have the present version.
func (c *console) changedCards(ctx context.Context, queue string, have map[string]string) (cards []*card, err error) {
	paths, err := c.queued(ctx, queue)
	if err != nil {
		return nil, err
	}
	paths = paths[:min(len(paths), shownCards)]
	for path := range have {
		if !slices.Contains(paths, path) {
			paths = append(paths, path)
		}
	}
	var arrivals []*card
	for _, path := range paths {
		kind, key, _ := strings.Cut(strings.TrimPrefix(path, "/"), "/")
		found, err := c.glance(ctx, kind, key)
		if guard.Code(err) == guard.CodeNotFound {
			found = &card{Kind: kind, Key: key, Status: "This is gone: " + explain(err) + ".", Tone: "bad"}
		} else if err != nil {
			return nil, err
		}
		version, shown := have[path]
		if version != found.Version() {
			cards = append(cards, found)
		}
		if !shown {
			arrivals = append(arrivals, found)
		}
	}
	c.look(ctx, arrivals...)
	return cards, nil
}

func (c *console) waiting(r *http.Request) (any, error) {
	return c.changedCards(r.Context(), "waiting", nil)
}

type proposalsPage struct {
	Open    []*card
	Decided []guard.Proposal
}

func (c *console) proposals(r *http.Request) (any, error) {
	open, err := c.changedCards(r.Context(), "proposals", nil)
	if err != nil {
		return nil, err
	}
	all, err := c.guard.Proposals(r.Context(), true)
	decided := slices.DeleteFunc(all, func(p guard.Proposal) bool { return p.Decision == guard.Pending })
	slices.Reverse(decided)
	return proposalsPage{open, decided[:min(len(decided), shownCards)]}, err
}

// news is what an open page asks for. Its query gives each card's path and version.
func (c *console) news(r *http.Request) (any, error) {
	have := map[string]string{}
	for path, versions := range r.URL.Query() {
		if strings.HasPrefix(path, "/") {
			have[path] = versions[0]
		}
	}
	return c.changedCards(r.Context(), r.URL.Query().Get("queue"), have)
}
