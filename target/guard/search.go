package guard

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
)

// A RunSearch picks runs. They must meet every field that is set.
type RunSearch struct {
	// Tool and Object are exact: a tool that the run called, and an object that a call named.
	Tool, Object string
	// Text is anywhere in the run's id or record. Case is ignored; on SQLite, only that of A to Z.
	Text string
	// Before is the last run of the previous page.
	Before string
	Limit  int
}

// A RunSummary is a run, with what tells it from others. That is from the start of its record.
type RunSummary struct {
	Run
	Source, Input  string
	Tools, Objects []string
}

// SearchRuns lists runs, the newest first.
func (g *Guard) SearchRuns(ctx context.Context, search RunSearch) ([]RunSummary, error) {
	return readFrom(ctx, g.store.reader, func(db Reader) ([]RunSummary, error) {
		clause, args := search.clause(g.store.reader.Postgres())
		runs, err := selectRuns(ctx, db, clause, args...)
		summaries := make([]RunSummary, len(runs))
		for i := 0; i < len(runs) && err == nil; i++ {
			summaries[i], err = summarise(ctx, db, runs[i])
		}
		return summaries, err
	})
}

// clause matches events as text, since PostgreSQL cannot read all JSON: not \u0000.
func (s RunSearch) clause(postgres bool) (string, []any) {
	var args []any
	param := func(value any) string {
		args = append(args, value)
		return fmt.Sprint("$", len(args))
	}
	like := func(column, operator, pattern string) string {
		return fmt.Sprintf("%s %s %s ESCAPE '!'", column, operator, param(pattern))
	}
	logged := func(condition string) string {
		return "EXISTS (SELECT 1 FROM events e WHERE e.run_id = runs.id AND (" + condition + "))"
	}
	conditions := []string{"TRUE"}
	if s.Before != "" {
		conditions = append(conditions, "(started_at, id) < (SELECT started_at, id FROM runs WHERE id = "+param(indexable(s.Before))+")")
	}
	if s.Tool != "" {
		conditions = append(conditions, logged("e.kind = 'call_started' AND "+like("e.data", "LIKE", `{"call":"%","tool":"`+literal(s.Tool)+`","arguments":%`)))
	}
	if s.Object != "" {
		named := like("e.data", "LIKE", `%,"object":"`+literal(indexable(s.Object))+`"}`)
		conditions = append(conditions, logged("e.object = "+param(indexable(s.Object))+" OR e.kind = 'call_started' AND "+named))
	}
	if s.Text != "" {
		operator, pattern := "LIKE", "%"+literal(s.Text)+"%"
		if postgres {
			operator = "ILIKE"
		}
		conditions = append(conditions, "("+like("id", operator, pattern)+" OR "+logged(like("e.data", operator, pattern))+")")
	}
	return "WHERE " + strings.Join(conditions, " AND ") + " ORDER BY started_at DESC, id DESC LIMIT " + param(max(s.Limit, 0)), args
}

// literal is a LIKE pattern for text as it stands within a JSON string.
func literal(text string) string {
	quoted := display(text)
	return strings.NewReplacer("!", "!!", "%", "!%", "_", "!_").Replace(quoted[1 : len(quoted)-1])
}

func summarise(ctx context.Context, db Reader, run Run) (RunSummary, error) {
	const start = "WHERE seq IN (SELECT seq FROM events WHERE run_id = $1 ORDER BY seq LIMIT 100) ORDER BY seq"
	s := RunSummary{Run: run}
	add := func(names []string, name string) []string {
		if name == "" || slices.Contains(names, name) {
			return names
		}
		return append(names, name)
	}
	events, err := selectEvents(ctx, db, start, run.ID)
	for _, logged := range events {
		switch e := logged.event.(type) {
		case *runReported:
			s.Source, s.Input = cmp.Or(e.Source, s.Source), cmp.Or(e.Input, s.Input)
		case *callStarted:
			s.Tools, s.Objects = add(s.Tools, e.Tool), add(s.Objects, e.Object)
		case *callEnded:
			s.Objects = add(s.Objects, e.Read)
		}
	}
	return s, err
}
