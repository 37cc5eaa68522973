//go:build e2e && unix

package observe

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/guardproof/guardproof/fixtures/rig"
	"github.com/guardproof/guardproof/target/content"
	"github.com/guardproof/guardproof/target/database"
)

func TestE2EPostgres(t *testing.T) {
	w, db := newWorld(t), rig.Postgres(t)
	observer := fmt.Sprintf("sql: %q\n", db)
	w.Expect(database.Exec(w.ctx, w.Scratch, db, `
		CREATE TABLE t (v text, id bigint PRIMARY KEY); INSERT INTO t VALUES ('z', 2), (NULL, 9007199254740993), ('a', 10);
		CREATE SCHEMA "Other"; CREATE TABLE "Other".heap (ok bool, price numeric, doc jsonb, at timestamptz);
		INSERT INTO "Other".heap VALUES (true, 1.50, '{"a": [1]}', '2024-01-02 03:00+01'), (false, 'NaN', NULL, NULL);
		CREATE TABLE parts (n int) PARTITION BY RANGE (n); CREATE TABLE part PARTITION OF parts DEFAULT; INSERT INTO parts VALUES (1);
		CREATE VIEW hidden AS SELECT 1; SELECT count(*) AS n FROM t`)).To(Equal([]any{map[string]any{"n": json.Number("3")}}))
	w.Expect(w.json(observer)).To(Equal(`{"Other.heap":[{"at":null,"doc":null,"ok":false,"price":"NaN"},` +
		`{"at":"2024-01-02 02:00:00+00","doc":{"a":[1]},"ok":true,"price":1.50}],"parts":[{"n":1}],` +
		`"t":[{"id":2,"v":"z"},{"id":10,"v":"a"},{"id":9007199254740993,"v":null}]}`))

	server, err := database.Connect(w.ctx, db)
	w.Expect(err).NotTo(HaveOccurred())
	defer server.Close(w.ctx)
	tables, query := w.watch(observer), w.watch(observer+"query: SELECT id FROM t")
	w.exec(db, `UPDATE t SET v = v WHERE id = 2; UPDATE "Other".heap SET ok = ok WHERE ok`)
	w.Expect(tables() + query()).To(BeEmpty())
	w.Expect(server.Exec(w.ctx, "BEGIN; INSERT INTO t VALUES ('late', 5)").Close()).To(Succeed())
	w.exec(db, "UPDATE t SET v = 'y' WHERE id = 2")
	w.Expect(tables()).To(Equal("$.it.t[0].v"))
	w.Expect(tables()).To(BeEmpty())
	w.Expect(server.Exec(w.ctx, "COMMIT").Close()).To(Succeed())
	w.Expect(tables()).To(Equal("$.it.t[1]"), "an older transaction that commits later")

	w.fails(observer+"query: DELETE FROM t RETURNING id", "read-only")
	w.fails(observer+"query: COMMIT; DELETE FROM t", "multiple commands")
	w.fails(observer+"query: SET a.b = 1", "no columns")
	w.fails(observer+"query: SELECT generate_series(1, 2000001)", "limit of 2000000 rows")
	w.Expect(database.Exec(w.ctx, w.Scratch, db, "BEGIN; DELETE FROM t")).Error().To(MatchError(ContainSubstring("transaction open")))
	w.Expect(database.Exec(w.ctx, w.Scratch, db, "DELETE FROM t; SELECT nonsense")).Error().To(MatchError(ContainSubstring("nonsense")))
	w.Expect(tables()).To(BeEmpty())

	w.exec(db, "CREATE ROLE guest LOGIN IN ROLE pg_read_all_data; ALTER TABLE t ENABLE ROW LEVEL SECURITY")
	guest := strings.Replace(observer, "postgres@", "guest@", 1)
	w.fails(guest, "row-level security")
	w.Expect(w.read(w.reader(guest + "ignore: $.t"))).To(HaveLen(2))
}

func BenchmarkPostgresMillion(b *testing.B) {
	w, db := newWorld(b), rig.Postgres(b)
	w.exec(db, millionRows)
	benchmarkDatabase(b, w, db, fmt.Sprintf("sql: %q", db))
}

func TestE2ETheLimitsOnRowsAndFiles(t *testing.T) {
	w := newWorld(t)
	w.exec(lite, "CREATE TABLE t AS WITH RECURSIVE s(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM s WHERE i < 2000000) SELECT NULL AS n FROM s")
	w.Expect(len(w.read(w.reader("sql: " + lite)).(map[string]any)["t"].([]any))).To(Equal(content.MaxRows))
	w.exec(lite, "INSERT INTO t VALUES (1)")
	w.fails("sql: "+lite, "limit of 2000000 rows")

	w.sh(fmt.Sprintf("mkdir tree; cd tree; seq %d | xargs touch", content.MaxFiles))
	w.Expect(len(w.read(w.reader("dir: tree")).(map[string]any))).To(Equal(content.MaxFiles))
	w.sh("touch tree/more")
	w.fails("dir: tree", "limit of 200000 files")
}
