package guard

import (
	"fmt"
	"slices"
	"strings"

	"github.com/guardproof/guardproof/target/guard/internal/database"
)

// storeSchema is the event log, and the tables that its events build. Times are Unix microseconds.
func storeSchema(source string) database.Schema {
	// No event is deleted, so SQLite need not write down the last number that it gave.
	sequence := strings.TrimSuffix(database.Serial(source), " AUTOINCREMENT")
	return database.Schema{Name: "the guard's store", Scripts: []string{`
CREATE TABLE events (
	seq ` + sequence + `, at BIGINT NOT NULL, run_id TEXT NOT NULL,
	kind TEXT NOT NULL, object TEXT NOT NULL, data TEXT NOT NULL);
CREATE INDEX events_by_run ON events (run_id, object, seq);
CREATE TABLE runs (
	id TEXT PRIMARY KEY, mode TEXT NOT NULL, token_hash TEXT UNIQUE,
	max_tokens BIGINT NOT NULL, max_calls BIGINT NOT NULL, max_time BIGINT NOT NULL, max_dollars DOUBLE PRECISION NOT NULL,
	started_at BIGINT NOT NULL, ended_at BIGINT, state TEXT NOT NULL, reason TEXT NOT NULL DEFAULT '',
	calls BIGINT NOT NULL DEFAULT 0, tool_cost DOUBLE PRECISION NOT NULL DEFAULT 0,
	tokens BIGINT, dollars DOUBLE PRECISION, notified BOOLEAN NOT NULL DEFAULT FALSE);
CREATE INDEX runs_by_state ON runs (state, notified);
CREATE TABLE kill_switch (engaged BOOLEAN NOT NULL, flipped_by TEXT NOT NULL, reason TEXT NOT NULL, at BIGINT NOT NULL);
INSERT INTO kill_switch VALUES (FALSE, '', '', 0);
CREATE TABLE keys (name TEXT PRIMARY KEY, digest TEXT NOT NULL, write_id TEXT NOT NULL, result TEXT);
CREATE TABLE journal (write_id TEXT PRIMARY KEY, data TEXT NOT NULL);
CREATE TABLE approvals (
	id BIGINT PRIMARY KEY, binding TEXT NOT NULL UNIQUE, run_id TEXT NOT NULL,
	decision TEXT NOT NULL, expires_at BIGINT NOT NULL, data TEXT NOT NULL);
CREATE INDEX approvals_by_run ON approvals (run_id);
CREATE INDEX approvals_pending ON approvals (decision, expires_at);
` + database.AppendOnly(source, "events"), `
CREATE TABLE sent (
	id BIGINT NOT NULL UNIQUE, write_id TEXT PRIMARY KEY, run_id TEXT NOT NULL, key_name TEXT NOT NULL, action TEXT NOT NULL,
	at BIGINT NOT NULL, status TEXT NOT NULL, mark TEXT NOT NULL DEFAULT '', moves BIGINT NOT NULL DEFAULT 1);
CREATE INDEX sent_by_run ON sent (run_id);
CREATE INDEX sent_by_status ON sent (status, action);
CREATE INDEX runs_by_start ON runs (started_at, id);
CREATE TABLE pins (tool TEXT PRIMARY KEY, pinned TEXT NOT NULL, offered TEXT NOT NULL);
CREATE TABLE origin (data TEXT NOT NULL);
INSERT INTO origin VALUES ('{}');
CREATE TABLE turned_away (run_id TEXT PRIMARY KEY, calls BIGINT NOT NULL);
`}}
}

// derivedTables are those that a replay of the events must rebuild. turned_away is not,
// since it counts calls in order to keep them out of the log.
var derivedTables = []string{"runs", "kill_switch", "keys", "journal", "approvals", "sent", "pins", "origin"}

const receiptTable = "guard_receipts"

// receiptColumns leaves out the credential, which PostgreSQL fills in by itself.
var receiptColumns = []string{"write_id", "run_id", "tool", "table_name", "row_id", "stored"}

func writable(table string) bool {
	return !slices.Contains([]string{receiptTable, "proposal_decisions", "guard_versions"}, strings.ToLower(table))
}

// dataSchema is what must commit together with the application's own rows.
func dataSchema(source string) database.Schema {
	credential := "NULL"
	if database.IsPostgres(source) {
		credential = "current_user"
	}
	return database.Schema{Name: "the guard's tables", Scripts: []string{fmt.Sprintf(`
CREATE TABLE guard_receipts (
	id %[1]s, write_id TEXT NOT NULL UNIQUE, run_id TEXT NOT NULL, tool TEXT NOT NULL,
	table_name TEXT NOT NULL, row_id TEXT NOT NULL, stored TEXT NOT NULL,
	db_role TEXT DEFAULT %[2]s, undone BOOLEAN NOT NULL DEFAULT FALSE);
CREATE INDEX guard_receipts_by_run ON guard_receipts (run_id);
CREATE INDEX guard_receipts_of_proposals ON guard_receipts (row_id) WHERE table_name = 'proposals';
CREATE TABLE proposals (id %[1]s, subject TEXT NOT NULL, text TEXT NOT NULL);
CREATE INDEX proposals_by_subject ON proposals (subject);
CREATE TABLE proposal_decisions (
	id %[1]s, proposal_id BIGINT NOT NULL UNIQUE REFERENCES proposals (id),
	decision TEXT NOT NULL, accepted_text TEXT NOT NULL, decided_by TEXT NOT NULL, decided_at TEXT NOT NULL);
`, database.Serial(source), credential) + database.AppendOnly(source, "proposal_decisions")}}
}
