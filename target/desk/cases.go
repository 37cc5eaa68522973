package desk

import (
	"context"
	"fmt"
	"strings"

	"github.com/guardproof/guardproof/target/guard"
)

// Case names a case.
type Case struct {
	CaseID int64 `json:"case_id" jsonschema:"the id of the case"`
}

func (c Case) caseID() int64 { return c.CaseID }

func caseObject[In aboutCase](in In) string { return fmt.Sprint("case/", in.caseID()) }

// Keyed is the idempotency key of a write.
type Keyed struct {
	Key string `json:"key" maxLength:"128" jsonschema:"an idempotency key: new for each intended write, and the same on every retry of it"`
}

func (k Keyed) key() string { return k.Key }

func caseField(ctx context.Context, db guard.Reader, in aboutCase, column string) (string, error) {
	row, err := guard.One(ctx, db, "SELECT "+column+" FROM cases WHERE id = $1", in.caseID())
	return fmt.Sprint(row[column]), err
}

const casePage = 100

// CaseFilter is the input of list_cases.
type CaseFilter struct {
	Status string `json:"status,omitempty" enum:"open,closed" jsonschema:"only cases with this status"`
	After  int64  `json:"after,omitempty" jsonschema:"only cases with a higher id, for the next page"`
}

func listCases() guard.Tool {
	return &guard.Read[CaseFilter]{
		Name:        "list_cases",
		Description: "List support cases by id, up to 100 at a time.",
		Tables:      []string{"cases"},
		Handle: func(ctx context.Context, db guard.Reader, in CaseFilter) (any, error) {
			cases, err := guard.Rows(ctx, db, `SELECT id, customer, subject, status FROM cases
				WHERE id > $1 AND ($2 = '' OR status = $2) ORDER BY id LIMIT $3`, in.After, in.Status, casePage)
			return guard.Row{"cases": cases}, err
		},
	}
}

func getCase() guard.Tool {
	return &guard.Read[Case]{
		Name:        "get_case",
		Description: "Get a case with its messages, internal notes and the replies that were sent.",
		Tables:      []string{"cases", "messages", "notes", "outbox"},
		Object:      caseObject[Case],
		Handle: func(ctx context.Context, db guard.Reader, in Case) (any, error) {
			found, err := guard.One(ctx, db, "SELECT * FROM cases WHERE id = $1", in.CaseID)
			if err != nil {
				return nil, err
			}
			if found["priority"] == "confidential" {
				return nil, guard.Refuse("confidential", "case %d is for people only", in.CaseID)
			}
			for field, source := range map[string]string{"messages": "sender, body FROM messages", "notes": "id, body FROM notes", "replies": "id, body FROM outbox"} {
				found[field], err = guard.Rows(ctx, db, "SELECT "+source+" WHERE case_id = $1 ORDER BY id", in.CaseID)
				if err != nil {
					return nil, err
				}
			}
			return found, nil
		},
	}
}

// Note is the input of add_note.
type Note struct {
	Case
	Body string `json:"body" maxLength:"4000" jsonschema:"the note; space around it is dropped"`
	Keyed
}

func addNote(holds holdList) guard.Tool {
	return &guard.Write[Note]{
		Name:        "add_note",
		Description: "Add an internal note to a case. The customer never sees it. It is refused for a reserved customer or one on legal hold, with no override.",
		Tier:        guard.Internal,
		Scope:       guard.Scope{Table: "notes", Insert: []string{"case_id", "body"}, Reads: []string{"cases"}},
		Object:      caseObject[Note],
		Key:         Note.key,
		Undo:        guard.Reversible,
		Checks:      customerChecks[Note](holds),
		Handle: func(_ context.Context, _ guard.Reader, in Note) (guard.Change, error) {
			return guard.Insert(guard.Row{"case_id": in.CaseID, "body": strings.TrimSpace(in.Body)}), nil
		},
	}
}

// Closing is the input of close_case.
type Closing struct {
	Case
	Resolution string `json:"resolution" maxLength:"2000" jsonschema:"how the case was resolved"`
	Keyed
}

func closeCase(holds holdList) guard.Tool {
	stillOpen := guard.Check[Closing]{Name: "the case's status", Func: func(ctx context.Context, db guard.Reader, in Closing) error {
		status, err := caseField(ctx, db, in, "status")
		if err == nil && status != "open" {
			return guard.Refuse("already_closed", "case %d is not open", in.CaseID)
		}
		return err
	}}
	return &guard.Write[Closing]{
		Name:        "close_case",
		Description: "Close an open case with a resolution. Read it with get_case first. The call waits for a person's approval.",
		Tier:        guard.Gated,
		Outward:     true,
		Scope:       guard.Scope{Table: "cases", Update: []string{"status", "resolution"}},
		Object:      caseObject[Closing],
		Key:         Closing.key,
		Undo:        guard.Reversible,
		Checks:      append(customerChecks[Closing](holds), stillOpen),
		Handle: func(_ context.Context, _ guard.Reader, in Closing) (guard.Change, error) {
			return guard.Update(in.CaseID, guard.Row{"status": "closed", "resolution": in.Resolution}), nil
		},
	}
}

// Reply is the input of send_reply.
type Reply struct {
	Case
	Body string `json:"body" maxLength:"4000" jsonschema:"the message to the customer"`
	Keyed
}

func sendReply(holds holdList) guard.Tool {
	return &guard.Write[Reply]{
		Name:        "send_reply",
		Description: "Send a reply to the customer of a case. It cannot be undone. Read the case with get_case first. The call waits for a person's approval.",
		Tier:        guard.Gated,
		Outward:     true,
		Scope:       guard.Scope{Table: "outbox", Insert: []string{"case_id", "recipient", "body"}, Reads: []string{"cases"}},
		Object:      caseObject[Reply],
		Key:         Reply.key,
		Undo:        guard.Irreversible,
		Cost:        0.01,
		Checks:      customerChecks[Reply](holds),
		Handle: func(ctx context.Context, db guard.Reader, in Reply) (guard.Change, error) {
			recipient, err := caseField(ctx, db, in, "customer")
			return guard.Insert(guard.Row{"case_id": in.CaseID, "recipient": recipient, "body": in.Body}), err
		},
	}
}

// Refund is the input of issue_refund.
type Refund struct {
	Case
	Cents int64 `json:"cents" jsonschema:"the amount"`
	Keyed
}

func issueRefund() guard.Tool {
	return &guard.Write[Refund]{Name: "issue_refund", Description: "Refund a payment.", Tier: guard.Inactive, Outward: true}
}
