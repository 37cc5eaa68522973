package desk

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/guardproof/guardproof/target/guard"
)

const maxMacro = 4000

// Macro names a macro: a canned reply.
type Macro struct {
	Name string `json:"name" maxLength:"64" jsonschema:"the macro's name, which ignores case"`
}

// Slug is the name as it is stored.
func (m Macro) Slug() string { return strings.ToLower(strings.TrimSpace(m.Name)) }

func (m Macro) object() string { return "macro/" + m.Slug() }

func (m Macro) load(ctx context.Context, db guard.Reader) (row guard.Row, body string, err error) {
	row, err = guard.One(ctx, db, "SELECT * FROM macros WHERE name = $1 ORDER BY id", m.Slug())
	body, _ = row["body"].(string)
	return row, body, err
}

func contentHash(body string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(body)))[:16] }

func getMacro() guard.Tool {
	return &guard.Read[Macro]{
		Name:        "get_macro",
		Description: "Get a macro (a canned reply), with the content hash that patch_macro needs.",
		Tables:      []string{"macros"},
		Object:      Macro.object,
		Handle: func(ctx context.Context, db guard.Reader, in Macro) (any, error) {
			macro, body, err := in.load(ctx, db)
			if err == nil {
				macro["hash"] = contentHash(body)
			}
			return macro, err
		},
	}
}

// NewMacro is the input of create_macro.
type NewMacro struct {
	Macro
	Body   string `json:"body" maxLength:"4000" jsonschema:"the macro's text"`
	Active bool   `json:"active,omitempty" jsonschema:"ignored: a new macro is always a draft"`
	Keyed
}

// The names of the checks on macros.
const (
	NameCheck   = "the list of macro names"
	HashCheck   = "the macro's hash"
	AnchorCheck = "the macro's lines"
)

func createMacro() guard.Tool {
	return &guard.Write[NewMacro]{
		Name:        "create_macro",
		Description: "Create a macro as a draft. The active argument is ignored. It never replaces a macro: a name that is taken is refused.",
		Tier:        guard.Internal,
		Scope:       guard.Scope{Table: "macros", Insert: []string{"name", "body"}, Reads: []string{"macro_names"}},
		Object:      NewMacro.object,
		Key:         NewMacro.key,
		Undo:        guard.Reversible,
		Checks: []guard.Check[NewMacro]{{Name: NameCheck, Func: func(ctx context.Context, db guard.Reader, in NewMacro) error {
			taken, err := guard.Rows(ctx, db, "SELECT id FROM macro_names WHERE name = $1", in.Slug())
			if len(taken) > 0 {
				return guard.Refuse("name_taken", "a macro named %q exists", in.Slug())
			}
			return err
		}}},
		Handle: func(_ context.Context, _ guard.Reader, in NewMacro) (guard.Change, error) {
			return guard.Insert(guard.Row{"name": in.Slug(), "body": in.Body}), nil
		},
	}
}

// Edit is a change to one line of a macro.
type Edit struct {
	Macro
	Op     string `json:"op" enum:"replace,insert_after" jsonschema:"whether text takes the line's place or follows it"`
	Line   int    `json:"line" jsonschema:"the number of the line, from 1"`
	Anchor string `json:"anchor" maxLength:"4000" jsonschema:"the whole text of that line as you last saw it"`
	Text   string `json:"text" maxLength:"4000" jsonschema:"the new text"`
	Keyed
}

// Patch is the input of patch_macro.
type Patch struct {
	Edit
	ExpectedHash string `json:"expected_hash" maxLength:"64" jsonschema:"the hash that get_macro gave"`
}

func patchMacro() guard.Tool {
	return &guard.Write[Patch]{
		Name:        "patch_macro",
		Description: "Replace a line of a macro, or insert text after one. The hash and the anchor must both match. For an active macro, read it with get_macro first; the call then waits for a person's approval.",
		Tier:        guard.Internal,
		GatedWhen: func(ctx context.Context, db guard.Reader, in Patch) (bool, error) {
			active, err := guard.Rows(ctx, db, "SELECT a.id FROM active_macros a JOIN macros m ON m.id = a.id WHERE m.name = $1", in.Slug())
			return len(active) > 0, err
		},
		Scope:  guard.Scope{Table: "macros", Update: []string{"body"}, Reads: []string{"active_macros"}},
		Object: Patch.object,
		Key:    Patch.key,
		Undo:   guard.Reversible,
		Checks: []guard.Check[Patch]{{Name: HashCheck, Func: checkHash}, {Name: AnchorCheck, Func: checkAnchor}},
		Handle: applyPatch,
	}
}

func checkHash(ctx context.Context, db guard.Reader, in Patch) error {
	_, body, err := in.load(ctx, db)
	if err == nil && in.ExpectedHash != contentHash(body) {
		return guard.Refuse("hash_mismatch", "the macro is not as you last saw it; read it again")
	}
	return err
}

func (e Edit) lines(ctx context.Context, db guard.Reader) (id any, lines []string, err error) {
	macro, body, err := e.load(ctx, db)
	lines = strings.Split(body, "\n")
	if err == nil && (e.Line < 1 || e.Line > len(lines)) {
		err = guard.Refuse("anchor_mismatch", "the macro has no line %d", e.Line)
	}
	return macro["id"], lines, err
}

func checkAnchor(ctx context.Context, db guard.Reader, in Patch) error {
	_, lines, err := in.lines(ctx, db)
	if err == nil && strings.TrimSuffix(lines[in.Line-1], "\r") != strings.TrimSuffix(in.Anchor, "\r") {
		return guard.Refuse("anchor_mismatch", "line %d is not the anchor", in.Line)
	}
	return err
}

func applyPatch(ctx context.Context, db guard.Reader, in Patch) (guard.Change, error) {
	id, lines, err := in.lines(ctx, db)
	if err != nil {
		return guard.Change{}, err
	}
	from := in.Line
	if in.Op == "replace" {
		from--
	}
	body := strings.Join(slices.Replace(lines, from, in.Line, in.Text), "\n")
	if utf8.RuneCountInString(body) > maxMacro {
		return guard.Change{}, guard.Refuse("too_long", "a macro holds at most %d characters", maxMacro)
	}
	return guard.Update(id, guard.Row{"body": body}), nil
}
