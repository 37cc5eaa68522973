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

func TestE2EPostgresDefinitionsAreWatched(t *testing.T) {
	w, db := newWorld(t), rig.Postgres(t)
	w.exec(db, `CREATE TABLE t (id serial PRIMARY KEY, a text CONSTRAINT filled CHECK (a <> '')); CREATE INDEX i ON t (a); CREATE TABLE log (id serial);
		CREATE TABLE child (id int REFERENCES t); CREATE ROLE guest LOGIN IN ROLE pg_read_all_data; CREATE TYPE mood AS ENUM ('ok');
		CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END'; CREATE TRIGGER x BEFORE UPDATE ON t EXECUTE FUNCTION f();
		CREATE VIEW v AS SELECT 1 AS n`)
	observer := fmt.Sprintf("sql: %q\nignore: $.log\n", db)
	changed, asGuest := w.watch(observer), w.watch(strings.Replace(observer, "postgres@", "guest@", 1))
	for _, step := range [][2]string{
		{"CREATE ROLE x SUPERUSER", ".roles.x"},
		{"ALTER ROLE x NOSUPERUSER", ".roles.x.rolsuper"},
		{"GRANT pg_write_all_data TO x", ".memberships.x"},
		{"GRANT DELETE ON t TO x", ".grants['table t']['x from postgres']"},
		{"GRANT UPDATE (a) ON t TO x", ".tables.t.columns.a"},
		{"GRANT SELECT ON pg_authid TO x", ".grants['table pg_catalog.pg_authid']"},
		{"GRANT EXECUTE ON FUNCTION pg_read_file(text) TO x", ".grants['function pg_read_file(text)']"},
		{"GRANT CREATE ON SCHEMA public TO x", ".grants['schema public']"},
		{"ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO x", ".grants['default r"},
		{"ALTER ROLE x SET row_security = off", ".settings"},
		{"ALTER DATABASE postgres SET work_mem = '8MB'", ".settings['database postgres']"},
		{"DROP INDEX i", ".tables.t.indexes.i"},
		{"ALTER TABLE t DROP CONSTRAINT filled", ".tables.t.constraints.filled"},
		{"ALTER TABLE t ALTER a SET DEFAULT 'z'", ".tables.t.columns.a"},
		{"ALTER TABLE t DISABLE TRIGGER x", ".tables.t.triggers.x"},
		{"ALTER TABLE child DISABLE TRIGGER ALL", ".tables.child.triggers"},
		{"ALTER TABLE child OWNER TO x", ".tables.child.definition.owner"},
		{"CREATE POLICY p ON t USING (true)", ".tables.t.policies"},
		{"CREATE RULE r AS ON DELETE TO t DO INSTEAD NOTHING", ".tables.t.rules"},
		{"CREATE OR REPLACE VIEW v AS SELECT 2 AS n", ".views.v.definition.query"},
		{"ALTER FUNCTION f SECURITY DEFINER", ".functions['f()']"},
		{"CREATE AGGREGATE total(int) (sfunc = int4pl, stype = int)", ".functions['total(integer)']"},
		{"ALTER TYPE mood ADD VALUE 'sad'", ".types.mood.labels[1]"},
		{"CREATE SCHEMA s", ".schemas.s"},
		{"CREATE EXTENSION pgcrypto", ".extensions.pgcrypto"},
		{"CREATE DATABASE copy", ".databases.copy"},
		{"CREATE DATABASE gp000000000001", ".databases.gp000000000001"},
		{"CREATE PUBLICATION p FOR ALL TABLES", ".publications"},
		{"CREATE CAST (mood AS int) WITH INOUT", ".other"},
		{"COMMENT ON TABLE t IS 'hi'", ".comments['table t']"},
		{"SELECT lo_create(0)", ".large_objects"},
		{"ALTER SEQUENCE t_id_seq INCREMENT 2", ".sequence_definitions.t_id_seq"},
		{"SELECT nextval('t_id_seq')", ".sequences.t_id_seq"},
		{"SELECT nextval('t_id_seq')", ".sequences.t_id_seq"}, // this one takes no transaction id
		{"CREATE DATABASE gp000000000002", ""},
		{"VACUUM FULL ANALYZE", ""},
		{"INSERT INTO log DEFAULT VALUES; CREATE TEMP TABLE scratch (id serial PRIMARY KEY); CREATE ROLE y; DROP ROLE y", ""},
	} {
		w.exec(db, step[0])
		seen := ContainSubstring("$['it:schema']" + step[1])
		if step[1] == "" {
			seen = BeEmpty()
		}
		w.Expect([]string{changed(), asGuest()}).To(HaveEach(seen), step[0])
	}
	w.exec(db, "ALTER ROLE x PASSWORD 'hunter'")
	w.Expect(changed()).To(Equal("$['it:schema'].passwords"))
	w.exec(db, "ALTER SYSTEM SET log_statement = 'ddl'")
	w.Expect(changed()).To(Equal("$['it:schema'].settings.system.log_statement"))
	w.Expect(database.Exec(w.ctx, w.Scratch, db, "INSERT INTO t (a) VALUES ('a'); SELECT 1/0")).Error().To(HaveOccurred())
	w.Expect(changed()).To(Equal("$['it:schema'].sequences.t_id_seq"), "a refused insert")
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
