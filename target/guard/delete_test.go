package guard

import (
	"context"
	"fmt"
	"testing"

	. "github.com/onsi/gomega"
)

func TestADeleteAndItsRollback(t *testing.T) {
	testDelete(t, testConfig(t), "INTEGER PRIMARY KEY", "TEXT")
}

func testDelete(t *testing.T, config Config, idType, jsonType string) {
	g := NewWithT(t)
	config.Migrations = []string{fmt.Sprintf(`
		CREATE TABLE users (id %[1]s, mail TEXT UNIQUE, team TEXT, seen TIMESTAMP, extra %[2]s,
			shout TEXT GENERATED ALWAYS AS (upper(mail)) STORED, UNIQUE (team, mail));
		CREATE TABLE posts (id %[1]s, author INTEGER REFERENCES users ON DELETE CASCADE);
		CREATE TABLE likes (id %[1]s, post INTEGER REFERENCES posts ON DELETE CASCADE);
		CREATE TABLE logins (id %[1]s, mail TEXT REFERENCES users (mail) ON DELETE CASCADE);
		CREATE TABLE seats (id %[1]s, team TEXT, mail TEXT, FOREIGN KEY (team, mail) REFERENCES users (team, mail) ON DELETE SET NULL);
		INSERT INTO users (mail, team, seen, extra) VALUES ('a', 't', NULL, NULL), ('b', 't', NULL, NULL), ('c', 't', NULL, NULL), ('d', 't', '2026-01-02 03:04:05', '[1]');
		INSERT INTO posts (author) VALUES (1);
		INSERT INTO logins (mail) VALUES ('b');
		INSERT INTO seats (team, mail) VALUES ('t', 'c')`, idType, jsonType)}
	config.Tools = []Tool{&Write[setting]{
		Name: "drop", Tier: Internal, Undo: Reversible,
		Scope:  Scope{Table: "users", Delete: true, Reads: []string{"posts", "logins", "seats"}},
		Object: func(setting) string { return "users" },
		Key:    func(in setting) string { return in.Key },
		Handle: func(_ context.Context, _ Reader, in setting) (Change, error) {
			return Delete(in.Count).In(in.Text), nil
		},
	}}
	guard, err := Open(t.Context(), config)
	g.Expect(err).NotTo(HaveOccurred())
	defer guard.Close()
	run, _, err := guard.StartRun(RunSpec{})
	g.Expect(err).NotTo(HaveOccurred())
	drop := func(table string, id int) *Refusal {
		arguments := fmt.Appendf(nil, `{"key": "%[1]s%[2]d", "text": %[1]q, "count": %[2]d}`, table, id)
		_, refusal := guard.call(t.Context(), &call{Run: run.ID, Mode: run.Mode, Tool: Info{Name: "drop"}, Arguments: arguments})
		return refusal
	}
	users := func() ([]Row, error) {
		return readFrom(t.Context(), guard.owner, func(db Reader) ([]Row, error) {
			return Rows(t.Context(), db, "SELECT *, CAST(seen AS TEXT) AS spelled FROM users ORDER BY id")
		})
	}
	before, err := users()
	g.Expect(before, err).To(ContainElement(HaveKeyWithValue("extra", "[1]")))

	for id := 1; id <= 3; id++ {
		g.Expect(drop("users", id)).To(HaveField("Code", CodeReferenced), "user %d", id)
	}
	g.Expect(drop("logins", 1)).To(HaveField("Code", CodeOutOfScope))
	g.Expect(drop("users", 4)).To(BeNil())
	g.Expect(users()).To(HaveLen(3))
	g.Expect(guard.Rollback(t.Context(), run.ID, "operator")).To(HaveField("Writes", ConsistOf(HaveField("Result", Undone))))
	g.Expect(users()).To(Equal(before))
}
