package guard

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/guardproof/guardproof/target/guard/internal/database"
)

// tool is a checked definition, without its input type.
type tool struct {
	Info
	description string
	scopes      []Scope
	undo        Undo
	outward     bool
	cost        float64
	input       *inputSchema
	bind        func(arguments []byte) (*request, error)
	remote      *remote // set if it writes in another system
	relay       Relay   // set if it is another server's
	keyArgument string  // of a relay's tool

	effect effect
	db     *database.DB
}

// request is a tool's own code, bound to valid arguments.
type request struct {
	arguments   []byte // in one canonical spelling
	object, key string
	read        func(context.Context, Reader) (any, error)
	check       func(context.Context, Reader) error
	gated       func(context.Context, Reader) (bool, error)
	change      func(context.Context, Reader) (Change, error) // of a write to the database
	action      func(context.Context, Reader) (Plan, error)   // of any other
}

// Info implements [Tool].
func (r *Read[In]) Info() Info { return Info{r.Name, ReadOnly, cmp.Or(r.Credential, r.Name)} }

// Info implements [Tool].
func (w *Write[In]) Info() Info { return Info{w.Name, w.Tier, cmp.Or(w.Credential, w.Name)} }

func (r *Read[In]) define() (*tool, error) {
	input, err := newInputSchema[In]()
	t := &tool{Info: r.Info(), description: r.Description, scopes: []Scope{{Reads: r.Tables}}, cost: r.Cost, input: input}
	t.bind = func(arguments []byte) (*request, error) {
		in, canonical, err := decode[In](input, arguments)
		if err != nil {
			return nil, err
		}
		bound := &request{arguments: canonical}
		bound.read = func(ctx context.Context, db Reader) (any, error) { return r.Handle(ctx, db, in) }
		if r.Object != nil {
			bound.object = indexable(r.Object(in))
		}
		return bound, nil
	}
	return t, errors.Join(err, require(r.Handle != nil, "it has no Handle"), require(r.Cost >= 0, "its Cost is negative"))
}

func (w *Write[In]) define() (*tool, error) {
	t, err := w.defineWriter(func(r *request, in In) {
		r.change = func(ctx context.Context, db Reader) (Change, error) { return w.Handle(ctx, db, in) }
	})
	t.scopes = append([]Scope{w.Scope}, w.Also...)
	if w.Tier == Inactive {
		return t, err
	}
	for _, scope := range t.scopes {
		inserts, updates := len(scope.Insert) > 0, len(scope.Update) > 0
		oneAction := inserts != updates && !scope.Delete || scope.Delete && !inserts && !updates
		err = errors.Join(err,
			require(scope.Table != "" && oneAction, "its Scope needs a Table and either Insert or Update or Delete"),
			require(!slices.Contains(scope.Update, "id"), "it updates id, by which a rollback finds the row"))
	}
	return t, errors.Join(err, require(w.Handle != nil, "it has no Handle"))
}

// defineWriter holds the rules for any tool that writes, wherever it does. plans tells a request
// how to make its plan.
func (w *Write[In]) defineWriter(plans func(*request, In)) (*tool, error) {
	input, err := newInputSchema[In]()
	t := &tool{Info: w.Info(), description: w.Description, undo: w.Undo, outward: w.Outward, cost: w.Cost, input: input}
	if w.Tier == Inactive {
		return t, err
	}
	t.bind = func(arguments []byte) (*request, error) {
		in, canonical, err := decode[In](input, arguments)
		if err != nil {
			return nil, err
		}
		r, err := w.bind(in, canonical)
		if err == nil {
			plans(r, in)
		}
		return r, err
	}
	return t, errors.Join(err,
		require(w.Tier == Internal || w.Tier == Gated, "its Tier must be Internal, Gated or Inactive"),
		require(!w.Outward || w.Tier == Gated, "it is Outward, so it must be Gated"),
		require(w.Undo == Reversible || w.Undo == Irreversible, "its Undo must be Reversible or Irreversible"),
		require(w.Undo != Irreversible || w.Tier == Gated, "it is Irreversible, so it must be Gated"),
		require(w.GatedWhen == nil || w.Tier != Gated, "it is always Gated, so GatedWhen would be ignored"),
		require(w.Key != nil, "it has no Key, so a retry would write twice"),
		require(w.Object != nil, "it has no Object"),
		require(w.Cost >= 0, "its Cost is negative"),
		require(!slices.ContainsFunc(w.Checks, func(c Check[In]) bool { return c.Func == nil }), "a check has no Func"),
	)
}

func (w *Write[In]) bind(in In, canonical []byte) (*request, error) {
	key := w.Key(in)
	if key == "" {
		return nil, errNoKey
	}
	return &request{
		arguments: canonical,
		object:    indexable(w.Object(in)),
		key:       indexable(key),
		check: func(ctx context.Context, db Reader) error {
			for _, check := range w.Checks {
				if err := check.Func(ctx, db, in); err != nil {
					return readFailed(err, cmp.Or(check.Name, "what a check depends on"))
				}
			}
			return nil
		},
		gated: func(ctx context.Context, db Reader) (bool, error) {
			if w.GatedWhen == nil {
				return w.Tier == Gated, nil
			}
			gated, err := w.GatedWhen(ctx, db, in)
			return gated, readFailed(err, "whether this write needs approval")
		},
	}, nil
}

func require(holds bool, problem string) error {
	if holds {
		return nil
	}
	return errors.New(problem)
}

// grant is the scopes, plus the receipt that commits with each write.
func (t *tool) grant() database.Grant {
	grant := database.Grant{Credential: t.Credential, Insert: map[string][]string{}, Update: map[string][]string{}}
	for _, scope := range t.scopes {
		grant.Select = append(grant.Select, scope.Reads...)
		switch {
		case scope.Table == "":
			continue
		case scope.Delete:
			grant.Delete = append(grant.Delete, scope.Table)
		case len(scope.Insert) > 0:
			grant.Insert[scope.Table] = append(grant.Insert[scope.Table], scope.Insert...)
		default:
			grant.Update[scope.Table] = append(grant.Update[scope.Table], scope.Update...)
		}
		grant.Select = append(grant.Select, scope.Table, receiptTable)
		grant.Insert[receiptTable] = receiptColumns
	}
	return grant
}

// defineAll checks the declared tools. Only those that are to be served must name their database.
func (g *Guard) defineAll(serving bool) ([]*tool, error) {
	validName := regexp.MustCompile(`^[A-Za-z0-9_.-]+$`)
	var tools []*tool
	var problems []error
	for _, declaration := range g.config.Tools {
		t, err := declaration.define()
		t.effect = rowEffect{g}
		if t.remote != nil {
			t.effect = outsideEffect{g}
		}
		named := t.relay != nil || validName.MatchString(t.Name) // another server chooses its own names
		err = errors.Join(err, require(named && len(t.Name) <= maxToolName, "its Name must be 1 to 128 letters, digits, '_', '.' or '-'"))
		err = errors.Join(err, require(!serving || g.config.Database != "" || len(t.grant().Select) == 0, "it uses tables, and there is no Database"))
		for _, scope := range t.scopes {
			err = errors.Join(err, require(g.parts.Writable(scope.Table), "no tool may write "+scope.Table))
		}
		for _, other := range tools {
			err = errors.Join(err,
				require(other.Name != t.Name, "another tool has its name"),
				require(other.Name == t.Name || other.Credential != t.Credential, "it shares a credential with "+other.Name))
		}
		if err != nil {
			problems = append(problems, fmt.Errorf("tool %q: %w", t.Name, err))
		}
		tools = append(tools, t)
	}
	return tools, errors.Join(problems...)
}

func (t *tool) plan(ctx context.Context, db Reader, r *request) (Plan, error) {
	return t.effect.plan(ctx, db, t, r)
}
