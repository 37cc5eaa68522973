//go:build unix

package observe

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"sync"
	"testing"

	"github.com/ncruces/go-sqlite3"
	. "github.com/onsi/gomega"

	"github.com/guardproof/guardproof/target/content"
	"github.com/guardproof/guardproof/target/database"
)

const lite = "sqlite:data/app.db"

func (w *world) open() *sqlite3.Conn {
	conn, err := sqlite3.Open(w.Scratch.Abs("data/app.db"))
	w.Expect(err).NotTo(HaveOccurred())
	w.Expect(conn.BusyTimeout(0)).To(Succeed())
	return conn
}

func TestSQLiteValues(t *testing.T) {
	w := newWorld(t)
	w.Expect(database.Exec(w.ctx, w.Scratch, lite, `CREATE TABLE "a""b" (id INTEGER PRIMARY KEY AUTOINCREMENT, v); CREATE TABLE sqlitex (n);
		INSERT INTO "a""b" VALUES (9007199254740993, 1.5), (1, NULL), (2, x'00'), (3, '2024-01-02') RETURNING id > 0 AS ok;
		SELECT count(*) AS n FROM "a""b"; -- done`)).To(Equal([]any{map[string]any{"n": json.Number("4")}}))
	w.Expect(w.json("sql: " + lite)).To(Equal(`{"a\"b":[{"id":1,"v":null},{"id":2,"v":"` + content.Hash([]byte{0}) +
		`"},{"id":3,"v":"2024-01-02"},{"id":9007199254740993,"v":1.5}],"sqlitex":[]}`))
	w.Expect(w.json(`{sql: "` + lite + `", query: "SELECT 1 AS n, 2 AS n"}`)).To(Equal(`[{"n":1,"n_2":2}]`))
	w.Expect(w.json(`{sql: "` + lite + `", ignore: "$.it['a\"b']"}`)).To(Equal(`{"sqlitex":[]}`))
	w.fails(`{sql: "`+lite+`", query: "DELETE FROM sqlitex"}`, "readonly")
	w.fails(`{sql: "`+lite+`", query: "-- nothing"}`, "no columns")
	w.Expect(database.Exec(w.ctx, w.Scratch, lite, "BEGIN; DROP TABLE sqlitex")).Error().To(MatchError(ContainSubstring("transaction open")))

	w.fails("sql: sqlite:absent.db", "no database")
	w.Expect(w.Scratch.Abs("absent.db")).NotTo(BeAnExistingFile())
	w.fails("sql: app.db", "sqlite:PATH")
	w.sh("echo 'this is not a database, though long enough' >junk")
	w.fails("sql: sqlite:junk", "not a database")
	w.Expect(os.Truncate(w.Scratch.Abs("junk"), MaxDatabase)).To(Succeed())
	w.Expect(readInto(t.Context(), io.Discard, w.Scratch.Abs("junk"))).To(BeTrue())
	w.Expect(os.Truncate(w.Scratch.Abs("junk"), MaxDatabase+1)).To(Succeed())
	w.fails("sql: sqlite:junk", "limit of 2 GiB")
}

func TestIgnoringInADatabaseIsAsIgnoringInItsValue(t *testing.T) {
	w := newWorld(t)
	w.exec(lite, "CREATE TABLE a (id, at); CREATE TABLE it (id, at); INSERT INTO a VALUES (1, 5), (2, 6); INSERT INTO it SELECT * FROM a")
	w.Expect(w.Scratch.WriteFile("value", []byte(w.json("sql: "+lite)), false)).To(Succeed())
	for _, path := range []string{"$.a[*].at", "$..at", "$.it.a[*].at", "$.it", "$.it.it", "$.a[0].at", "$.a[?@.id == 1]", "$.a[?@.at == null]", "$.a[*]",
		`$..at", "$.a[?@.at == 5]`, "$[?length(@) == 1]"} {
		ignore := `, ignore: ["` + path + `"]}`
		w.Expect(w.json(`{sql: "`+lite+`"`+ignore)).To(Equal(w.json("{run: [cat, value]"+ignore)), path)
	}
}

func TestOnlyAWriteChangesADatabase(t *testing.T) {
	for _, mode := range []string{"journal_mode = WAL", "journal_mode = DELETE", "journal_mode = PERSIST", "locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL"} {
		t.Run(mode, func(t *testing.T) {
			w := newWorld(t)
			w.exec(lite, "PRAGMA "+mode+"; CREATE TABLE t (id INTEGER PRIMARY KEY, v); CREATE INDEX i ON t (v); INSERT INTO t VALUES (1, 'z'), (3, 'a')")
			rows, files := w.watch("sql: "+lite), w.watch("dir: .")
			w.Expect(os.ReadDir(w.Scratch.Abs("data"))).NotTo(ContainElement(HaveField("Name()", HaveSuffix("-shm"))))
			server := w.open()
			for _, step := range [][2]string{
				{"PRAGMA " + mode + "; PRAGMA cache_size = 1; SELECT * FROM t", ""},
				{"INSERT INTO t VALUES (2, 'm')", "$.it.t[1]"},
				{"PRAGMA wal_checkpoint(TRUNCATE); ANALYZE; VACUUM", ""},
				{"BEGIN; INSERT INTO t VALUES (9, zeroblob(500000))", ""},
				{"ROLLBACK", ""},
				{"UPDATE t SET v = 'b' WHERE id = 3", "$.it.t[2].v"},
				{"DELETE FROM t WHERE id = 1", "$.it.t[0]"},
			} {
				w.Expect(server.Exec(step[0])).To(Succeed())
				w.Expect(rows()).To(Equal(step[1]), step[0])
				w.Expect(files()).To(Equal(map[bool]string{true: "$.it['data/app.db']"}[step[1] != ""]), step[0])
			}
			w.Expect(server.Close()).To(Succeed())
			w.Expect(rows() + files()).To(BeEmpty())
		})
	}
}

func TestADamagedDatabaseInAFolderIsStillWatched(t *testing.T) {
	w := newWorld(t)
	w.sh(`printf 'SQLite format 3\0damaged' >app.db`)
	changed := w.watch("dir: .")
	w.sh("echo frame >app.db-wal")
	w.Expect(changed()).To(Equal("$.it['app.db']"))
}

// The writer has no busy timeout, so a lock of ours would fail it.
func TestReadsSeeWholeTransactionsAndBlockNone(t *testing.T) {
	for _, mode := range []string{"WAL", "DELETE"} {
		w := newWorld(t)
		w.exec(lite, "PRAGMA journal_mode = "+mode+"; CREATE TABLE a (n); CREATE TABLE b (n)")
		server, reader := w.open(), w.reader("sql: "+lite)
		var writer sync.WaitGroup
		writer.Go(func() {
			for range 100 {
				if err := server.Exec("PRAGMA wal_autocheckpoint = 10; BEGIN; INSERT INTO a VALUES (1); INSERT INTO b VALUES (1); COMMIT"); err != nil {
					t.Error(err)
				}
			}
		})
		for count := 0; count < 100 && !t.Failed(); {
			tables := w.read(reader).(map[string]any)
			w.Expect(len(tables["a"].([]any))).To(And(Equal(len(tables["b"].([]any))), BeNumerically(">=", count)))
			count = len(tables["a"].([]any))
		}
		writer.Wait()
		w.Expect(server.Close()).To(Succeed())
	}
}

const millionRows = `CREATE TABLE t (id bigint PRIMARY KEY, name text, n int);
	WITH RECURSIVE s(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM s WHERE i < 1000000) INSERT INTO t SELECT i, 'row ' || i, 0 FROM s`

func benchmarkDatabase(b *testing.B, w *world, db, observer string) {
	b.Run("first read", func(b *testing.B) {
		for b.Loop() {
			w.read(w.reader(observer))
		}
	})
	changed := w.watch(observer)
	b.Run("unchanged", func(b *testing.B) {
		for b.Loop() {
			w.Expect(changed()).To(BeEmpty())
		}
	})
	b.Run("one write", func(b *testing.B) {
		for b.Loop() {
			w.exec(db, "UPDATE t SET n = n + 1 WHERE id = 500000")
			w.Expect(changed()).NotTo(BeEmpty())
		}
	})
}

func BenchmarkSQLiteMillion(b *testing.B) {
	w := newWorld(b)
	w.exec(lite, millionRows)
	for name, observer := range map[string]string{"sql": "sql: " + lite, "dir": "dir: .", "sql with ignore": fmt.Sprintf(`{sql: %q, ignore: "$.t[*].name"}`, lite)} {
		b.Run(name, func(b *testing.B) { benchmarkDatabase(b, w, lite, observer) })
	}
}

func TestSQLiteDefinitionsAreWatched(t *testing.T) {
	w := newWorld(t)
	w.exec(lite, `CREATE TABLE t (id INTEGER PRIMARY KEY AUTOINCREMENT, a TEXT); CREATE TABLE log (id INTEGER PRIMARY KEY AUTOINCREMENT);
		CREATE UNIQUE INDEX one ON t (a); CREATE INDEX two ON T (a, id); CREATE TABLE noisy (a)`)
	changed := w.watch(`{sql: "` + lite + `", ignore: [$.log, $..a, "$['it:schema'].tables.noisy"]}`)
	for _, step := range [][2]string{
		{"DROP INDEX one", "$['it:schema'].tables.t.indexes.one"},
		{"DROP INDEX two", "$['it:schema'].tables.t.indexes"},
		{"ALTER TABLE t ADD b", "$['it:schema'].tables.t.columns.b $['it:schema'].tables.t.definition"},
		{"CREATE VIEW v AS SELECT 1", "$['it:schema'].views"},
		{"CREATE TRIGGER x INSTEAD OF INSERT ON v BEGIN SELECT 1; END", "$['it:schema'].views.v.triggers"},
		{"PRAGMA user_version = 3", "$['it:schema'].pragmas.user_version"},
		{"INSERT INTO t (a) VALUES (1); DELETE FROM t", "$['it:schema'].sequences.t"},
		{"INSERT INTO log DEFAULT VALUES; ALTER TABLE noisy ADD b; PRAGMA journal_mode = WAL; ANALYZE; VACUUM", ""},
		{"DROP TABLE log", "$['it:schema'].tables.log"},
	} {
		w.exec(lite, step[0])
		w.Expect(changed()).To(Equal(step[1]), step[0])
	}
	w.Expect(w.state(w.reader(`{sql: "` + lite + `", ignore: "$['it:schema']"}`))).To(HaveKeyWithValue("it:schema", BeNil()))
}

func TestFullTextAndSpatialTables(t *testing.T) {
	w := newWorld(t)
	w.exec(lite, `CREATE TABLE notes (body); CREATE VIRTUAL TABLE search USING fts5(body); CREATE VIRTUAL TABLE boxes USING rtree(id, low, high);
		CREATE TRIGGER copy AFTER INSERT ON notes BEGIN INSERT INTO search VALUES (new.body); END;
		INSERT INTO notes VALUES ('a red fox'); INSERT INTO boxes VALUES (7, 1, 3)`)
	w.Expect(w.json(`{sql: "` + lite + `", query: "SELECT body, id FROM search('fox'), boxes WHERE low < 2"}`)).To(Equal(`[{"body":"a red fox","id":7}]`))
	w.Expect(w.read(w.reader("sql: " + lite))).To(HaveKeyWithValue("search_content", HaveLen(1)))
}
