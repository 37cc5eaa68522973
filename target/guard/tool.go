package guard

import (
	"context"
	"fmt"
	"slices"
)

// Tier is how far a tool's effect reaches.
type Tier string

const (
	// ReadOnly is the tier of every [Read].
	ReadOnly Tier = "read"
	// Internal writes are seen by nobody outside and can be undone, so they need no approval.
	Internal Tier = "internal"
	// Gated writes wait for a person.
	Gated Tier = "gated"
	// Inactive tools are never registered.
	Inactive Tier = "inactive"
)

// Undo says what a rollback can do about a write.
type Undo string

const (
	// Reversible writes are rolled back by deleting a new row, or restoring the prior values.
	Reversible Undo = "reversible"
	// Irreversible writes, such as a message that has gone out, are only reported by a rollback.
	Irreversible Undo = "irreversible"
)

// Scope is something that a writing tool's credential allows: one action on one table, whose
// primary key is the column "id".
type Scope struct {
	Table string
	// Insert or Update lists the columns that the tool may set. Give exactly one.
	Insert, Update []string
	// Delete, in their place, lets it delete rows that no other row refers to. Reads must list
	// the tables that have a foreign key to this one.
	Delete bool
	// Reads lists other tables and views, for its checks and handler.
	Reads []string
}

// A Change is what a write handler asks for: a new row, new values for the row with this ID, or
// its deletion.
type Change struct {
	ID     string `json:"id,omitempty"`
	Fields Row    `json:"fields,omitzero"`
	Delete bool   `json:"delete,omitempty"`

	table string
	more  []Change
}

// Insert asks for a new row.
func Insert(fields Row) Change { return Change{Fields: fields} }

// Update asks for new values in the row with this id.
func Update(id any, fields Row) Change { return Change{ID: fmt.Sprint(id), Fields: fields} }

// Delete asks for the deletion of the row with this id.
func Delete(id any) Change { return Change{ID: fmt.Sprint(id), Delete: true} }

// In aims the change at a table of [Write.Also], in place of that of [Write.Scope].
func (c Change) In(table string) Change {
	c.table = table
	return c
}

// And adds changes to other rows. All are one write: approved, made in order and undone together.
// Its result is {"rows": [...]}.
func (c Change) And(more ...Change) Change {
	for _, next := range more {
		c.more = slices.Concat(c.more, []Change{next}, next.more)
	}
	return c
}

// A Tool is a *[Read], a *[Write], an *[Effect] or a *[Forward].
type Tool interface {
	// Info describes the tool.
	Info() Info
	define() (*tool, error)
}

// Info is what can be known of a tool without its input type.
type Info struct {
	Name       string
	Tier       Tier
	Credential string
}

// A Read declares a tool that changes nothing.
//
// In is a struct, from which the input schema is made. A field is required unless it is
// omitempty, a required string may not be blank, and unknown arguments are refused. The tag
// `jsonschema:"text"` describes a field, and `maxLength:"80"` and `enum:"a,b"` limit a string.
type Read[In any] struct {
	Name, Description string
	// Credential names the tool's database role. The default is Name.
	Credential string
	// Tables lists the tables and views that it may select from.
	Tables []string
	// Object names what was read, such as "case/17". The result is then the evidence for a
	// gated write to the same object in this run. It may be nil.
	Object func(In) string
	// Cost is what one call costs, in dollars.
	Cost float64
	// Handle returns a value to be sent as JSON.
	Handle func(context.Context, Reader, In) (any, error)
}

// A Write declares a tool that changes rows of the database. In is as for [Read].
type Write[In any] struct {
	Name, Description string
	Tier              Tier
	// Outward marks an effect that can be seen or felt outside. Such a tool must be [Gated].
	Outward bool
	// GatedWhen makes some calls of an [Internal] tool wait for approval. An error refuses.
	GatedWhen func(context.Context, Reader, In) (bool, error)
	// Credential names the tool's database role. The default is Name.
	Credential string
	Scope      Scope
	// Also lists further actions and tables, for a write of several changes.
	Also []Scope
	// Object names what the call acts on, such as "case/17". Writes to one object take turns,
	// so what their checks saw still holds when they commit.
	Object func(In) string
	// Key is the same on every retry of one intended write. The guard adds the run and the tool.
	Key  func(In) string
	Undo Undo
	// Cost is what one write costs, in dollars.
	Cost float64
	// Checks run in order before approval, and again in the transaction that writes.
	Checks []Check[In]
	// Handle says what to write. It runs more than once for a call, so it must have no effect
	// of its own, and must give the same answer while the data stays the same.
	Handle func(context.Context, Reader, In) (Change, error)
}

// A Check is a precondition of a write. Any error refuses the call.
type Check[In any] struct {
	// Name is what the check reads, for the message when it cannot: "the hold list".
	Name string
	Func func(context.Context, Reader, In) error
}
