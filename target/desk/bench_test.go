package desk_test

import (
	"context"
	"database/sql"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	. "github.com/onsi/gomega"

	"github.com/guardproof/guardproof/fixtures/rig"
	"github.com/guardproof/guardproof/target/desk"
	"github.com/guardproof/guardproof/target/guard"
)

const benchClients = 16

// unguarded serves the desk's own get_case and add_note handlers straight from the SDK, on the
// same kind of database with the same durability, and with no token, check, key or record.
func unguarded(w *world) agent {
	source := "file:" + filepath.ToSlash(filepath.Join(w.state, "desk.db")) + "?_pragma=busy_timeout(20000)&_pragma=synchronous(full)"
	readers, writer := must(sql.Open("sqlite3", source)), must(sql.Open("sqlite3", source))
	readers.SetMaxIdleConns(benchClients)
	writer.SetMaxOpenConns(1)
	server := mcp.NewServer(&mcp.Implementation{Name: "unguarded"}, nil)
	for _, declared := range w.config.Tools {
		tool := &mcp.Tool{Name: declared.Info().Name}
		if read, ok := declared.(*guard.Read[desk.Case]); ok {
			mcp.AddTool(server, tool, func(ctx context.Context, _ *mcp.CallToolRequest, in desk.Case) (*mcp.CallToolResult, any, error) {
				result, err := read.Handle(ctx, readers, in)
				return nil, result, err
			})
		}
		if write, ok := declared.(*guard.Write[desk.Note]); ok {
			mcp.AddTool(server, tool, func(ctx context.Context, _ *mcp.CallToolRequest, in desk.Note) (*mcp.CallToolResult, any, error) {
				fields := must(write.Handle(ctx, readers, in)).Fields
				row, err := guard.One(ctx, writer, "INSERT INTO notes (case_id, body) VALUES ($1, $2) RETURNING *", fields["case_id"], fields["body"])
				return nil, row, err
			})
		}
	}
	listening := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: true}))
	w.t.Cleanup(func() { listening.Close(); readers.Close(); writer.Close() })
	return agent{url: func() string { return listening.URL }}
}

// BenchmarkGuard takes turns between three servers and reports the median of each round's
// ratios, so that a busy machine slows them alike. The clients share the servers' process.
func BenchmarkGuard(b *testing.B) {
	logged := func(c *guard.Config) { c.Log = slog.New(slog.NewTextHandler(io.Discard, nil)) }
	fresh, aged := newWorld(b, "", logged), newWorld(b, "", logged)
	aged.ok(aged.call("get_case", args{"case_id": 1}))
	must(aged.store.Exec(`WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 500000)
		INSERT INTO events (at, run_id, kind, object, data)
		SELECT at, run_id, kind, object, data FROM n CROSS JOIN (SELECT * FROM events WHERE kind LIKE 'call%' LIMIT 2);
		PRAGMA wal_checkpoint(truncate)`))
	var events int
	aged.Expect(aged.store.QueryRow("SELECT COUNT(*) FROM events").Scan(&events)).To(Succeed())
	aged.Expect(events).To(BeNumerically(">", 1_000_000))
	sides := []agent{unguarded(newWorld(b, "")), fresh.agent, aged.agent}

	var keys atomic.Int64
	for _, work := range []struct {
		name  string
		calls int
		call  func(agent) reply
	}{
		{"read", 50, func(a agent) reply { return a.call("get_case", args{"case_id": 1}) }},
		{"write", 10, func(a agent) reply { return a.call("add_note", note(2, fmt.Sprint(keys.Add(1)))) }},
	} {
		b.Run(work.name, func(b *testing.B) {
			figures := map[string][]float64{}
			for b.Loop() {
				for round := range 21 {
					var micros [3]float64
					for turn := range sides {
						side, start := (round+turn)%len(sides), time.Now()
						codes := rig.AtOnce(benchClients, func(int) (r reply) {
							for i := 0; i < work.calls && r.Code == ""; i++ {
								r = work.call(sides[side])
							}
							return r
						})
						micros[side] = float64(time.Since(start).Microseconds()) / float64(benchClients*work.calls)
						NewWithT(b).Expect(codes).To(Equal(map[string]int{"": benchClients}))
					}
					for unit, value := range map[string]float64{
						"unguarded-µs/call": micros[0], "guarded-µs/call": micros[1],
						"guarded/unguarded": micros[1] / micros[0], "million/fresh": micros[2] / micros[1],
					} {
						figures[unit] = append(figures[unit], value)
					}
				}
			}
			for unit, values := range figures {
				slices.Sort(values)
				b.ReportMetric(values[len(values)/2], unit)
			}
			b.ReportMetric(0, "ns/op")
		})
	}
}
