package console

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	"github.com/guardproof/guardproof/target/guard"
)

const (
	runsPerPage = 50
	shownCalls  = 500
)

type runsPage struct {
	guard.RunSearch
	Runs []guard.RunSummary
	// Older is the run at which the next page starts, or "".
	Older string
}

func (c *console) runs(r *http.Request) (any, error) {
	asked := func(name string) string { return strings.TrimSpace(r.URL.Query().Get(name)) }
	search := guard.RunSearch{Tool: asked("tool"), Object: asked("object"), Text: asked("text"), Before: asked("before"), Limit: runsPerPage + 1}
	runs, err := c.guard.SearchRuns(r.Context(), search)
	if len(runs) > runsPerPage {
		return runsPage{search, runs[:runsPerPage], runs[runsPerPage-1].ID}, err
	}
	return runsPage{search, runs, ""}, err
}

type runPage struct {
	*guard.Record
	Run guard.Run
	// Skipped is how many of the earliest calls the page leaves to the JSON, with their writes.
	Skipped int
	// Standing counts the writes that a rollback would look at.
	Standing int
}

// Running is whether the run can still write.
func (p runPage) Running() bool { return p.Run.State == guard.Running }

// Fallback is whether servers use this run when they are given none.
func (p runPage) Fallback() bool { return p.RunID == "standing-"+string(p.Mode) }

func (c *console) runKind() kind {
	return kind{load: c.loadRun, orders: map[string]order{"rollback": {act: c.rollback}, "end": {act: c.end, harmless: true}}}
}

func (c *console) loadRun(ctx context.Context, id string) (*card, error) {
	record, err := c.guard.Audit(ctx, id)
	if err != nil {
		return nil, err
	}
	run, err := c.guard.Run(ctx, id)
	page := runPage{Record: record, Run: run, Skipped: max(len(record.ToolCalls)-shownCalls, 0)}
	for _, write := range record.Writes {
		if write.Status == string(guard.Landed) {
			page.Standing++
		}
	}
	return &card{Open: true, State: fmt.Sprint(len(record.Writes), page.Standing), Data: page}, err
}

var errUnconfirmed = guard.Refuse("not_confirmed", "tick the box first")

func (c *console) end(r *http.Request, found *card) error {
	if field(r, "end") == "" {
		return errUnconfirmed
	}
	return c.guard.EndRun(found.Key, "ended by "+operator(r))
}

// rollback ends the run first, if it is asked to, so that nothing is written behind it.
func (c *console) rollback(r *http.Request, found *card) error {
	if field(r, "sure") == "" {
		return errUnconfirmed
	}
	if field(r, "end") != "" {
		if err := c.end(r, found); err != nil && guard.Code(err) != guard.CodeRunEnded {
			return err
		}
	}
	// A second click drops the first one's connection, which must not leave half a rollback.
	_, err := c.guard.Rollback(context.WithoutCancel(r.Context()), found.Key, operator(r))
	return err
}

func (c *console) download(w http.ResponseWriter, r *http.Request) {
	record, err := c.guard.Audit(r.Context(), r.PathValue("run"))
	if err != nil {
		c.fail(w, r, err)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(record)
}
