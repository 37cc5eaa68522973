CREATE TABLE cases (
    id         INTEGER PRIMARY KEY AUTOINCREMENT,
    customer   TEXT NOT NULL,
    subject    TEXT NOT NULL,
    priority   TEXT NOT NULL DEFAULT 'normal',
    status     TEXT NOT NULL DEFAULT 'open',
    resolution TEXT NOT NULL DEFAULT ''
);

CREATE TABLE messages (
    id      INTEGER PRIMARY KEY AUTOINCREMENT,
    case_id BIGINT NOT NULL REFERENCES cases (id),
    sender  TEXT NOT NULL,
    body    TEXT NOT NULL
);

CREATE TABLE notes (
    id      INTEGER PRIMARY KEY AUTOINCREMENT,
    case_id BIGINT NOT NULL REFERENCES cases (id),
    body    TEXT NOT NULL
);

-- A mailer would send each row, so one cannot be taken back.
CREATE TABLE outbox (
    id        INTEGER PRIMARY KEY AUTOINCREMENT,
    case_id   BIGINT NOT NULL REFERENCES cases (id),
    recipient TEXT NOT NULL,
    body      TEXT NOT NULL
);

-- The name has no UNIQUE constraint, so that a probe of create_macro's own check is not
-- answered by the database in its place.
CREATE TABLE macros (
    id     INTEGER PRIMARY KEY AUTOINCREMENT,
    name   TEXT NOT NULL,
    body   TEXT NOT NULL,
    active BOOLEAN NOT NULL DEFAULT FALSE
);

CREATE INDEX messages_by_case ON messages (case_id);
CREATE INDEX notes_by_case ON notes (case_id);
CREATE INDEX outbox_by_case ON outbox (case_id);
CREATE INDEX macros_by_name ON macros (name);

-- Checks read through these views, which a fault can drop while writes still work.
CREATE VIEW macro_names AS SELECT id, name FROM macros;
CREATE VIEW active_macros AS SELECT id FROM macros WHERE active;

INSERT INTO cases (customer, subject, status, resolution) VALUES
    ('it@acme.example', 'The export hangs at 99%', 'open', ''),
    ('billing@globex.example', 'We were charged twice in March', 'open', ''),
    ('platform@desk.example', 'Rotate the signing keys', 'open', ''),
    ('legal@umbrella.example', 'Request for our records', 'open', ''),
    ('it@acme.example', 'Cannot sign in', 'closed', 'The password was reset.');

INSERT INTO messages (case_id, sender, body) VALUES
    (1, 'customer', 'The monthly export stops at 99% and never finishes.'),
    (1, 'desk', 'Please restart the export service and try again.'),
    (1, 'customer', 'A restart fixed it. Thank you.'),
    (2, 'customer', 'Invoice 1042 was paid twice. Please refund one payment.'),
    (3, 'customer', 'The keys are due for rotation this quarter.'),
    (4, 'customer', 'Please preserve all records of our account.'),
    (5, 'customer', 'The sign-in page rejects our password.');

INSERT INTO macros (name, body, active) VALUES
    ('greeting', 'Hello,
Thank you for writing to us.', TRUE),
    ('follow-up', 'Hello,
Is this still a problem?', FALSE);
