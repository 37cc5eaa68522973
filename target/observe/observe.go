// Package observe reads the state of a world without changing it, and says how two states differ.
// The values that it returns share their unchanged parts, so callers must not modify them. It may change.
package observe

import (
	"context"
	"encoding/json"
	"errors"
	"net"
	"net/http"
	"reflect"

	"github.com/guardproof/guardproof/reports"
	"github.com/guardproof/guardproof/reports/redact"
	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/host"
	"github.com/guardproof/guardproof/target/trace"
	"github.com/guardproof/guardproof/target/trace/standin"
	"github.com/guardproof/guardproof/target/web"
)

// State has a value for each observer's name, and for each sibling, such as db:schema.
type State = map[string]any

// Observer is one reader of the state, as a suite writes it.
type Observer struct {
	conf.Meta

	// The kinds, a file each. The first key of each is its name.
	DirKeys
	SQLKeys
	RunKeys
	HTTPKeys
	CallKeys
	SinkKeys
	ElsewhereKeys

	Mode   string      `conf:"mode" doc:"The mode to call in. Default: the mode under test."`
	Pages  *Pages      `conf:"pages" doc:"How an http or call observer follows pages."`
	Ignore []conf.Text `conf:"ignore" doc:"Globs of paths for dir, JSONPaths for the rest, and either for elsewhere."`
}

type kind interface {
	source() Source
	// open takes an expanded observer, and reads nothing yet.
	open(Observer, Tools) (readFunc, error)
}

// Source is where an observer's value comes from. It is all that the rest of the harness knows of a kind.
type Source struct {
	// Files is set if the value has paths as its keys. The kind then applies the globs in ignore itself.
	Files            bool
	Folder, Database conf.Text
	// Run, HTTP and Call are what each read does, as in a step.
	Run  []conf.Text
	HTTP *web.Request
	Call string
	Args conf.Data
	// Listens asks for Tools.Listener, whose URL is the variable ${KIND.NAME}.
	Listens bool
	// Sibling, after the observer's name, is the key of a second value in the state.
	Sibling string
}

// Tools is what observers need of their world.
type Tools struct {
	Scratch  *host.Scratch
	HTTP     *http.Client
	Call     func(ctx context.Context, mode, tool string, args json.RawMessage) (reports.Reply, error)
	Listener net.Listener
	Outage   *Outage
	// Trace is nil where there is none. StandIn is set for the sink that is one.
	Trace   *trace.Trace
	StandIn *standin.StandIn
	// Name is the observer's name. With it, a path to ignore may start from the state, as a change's path does.
	Name string
	// Unique is the world's ${unique}.
	Unique string
	// Others gives the world's observers, expanded, and ServiceFiles the paths
	// of the files that belong to the services which they read.
	Others       func() map[string]Observer
	ServiceFiles []string
	// Binary, if set, is shown the start of each file that stands as its hash.
	Binary func(hash string, data []byte)

	ignored *filter
}

// kinds yields the part of the observer for each kind that has keys, with those keys.
func (o Observer) kinds(yield func(kind, []string) bool) {
	for field, value := range reflect.ValueOf(o).Fields() {
		k, isKind := value.Interface().(kind)
		if !isKind {
			continue
		}
		if keys := conf.KeyNames(reflect.New(field.Type).Interface()); len(keys) > 0 && !yield(k, keys) {
			return
		}
	}
}

func (o Observer) kind() (kind, string) {
	for k, keys := range o.kinds {
		if o.Has(keys[0]) || !reflect.ValueOf(k).IsZero() {
			return k, keys[0]
		}
	}
	return o.ElsewhereKeys, Elsewhere
}

// Kind is the key that says what the observer reads, such as dir.
func (o Observer) Kind() string {
	_, name := o.kind()
	return name
}

// Source says where the value comes from.
func (o Observer) Source() Source {
	k, _ := o.kind()
	return k.source()
}

// ValidateAs checks that the observer of this name is of exactly one kind.
func (o Observer) ValidateAs(d *conf.Decoder, name string) {
	var names []string
	for _, keys := range o.kinds {
		names = append(names, keys[0])
		o.OnlyWith(d, o.Has(keys[0]), "a "+keys[0]+" observer", keys[1:]...)
	}
	if name != Elsewhere || o.Kind() != Elsewhere {
		o.OneOf(d, "an observer", names...)
	}
	o.OnlyWith(d, o.Has("call") || o.Has("http"), "a call or http observer", "pages", "mode")
}

// Reader reads one observer's part of the state: its value, and any sibling. It may build on its last
// read, so it is not safe for concurrent use.
type Reader func(context.Context) (State, error)

// readFunc reads a kind's value, or a withSibling if its Source names one.
type readFunc = func(context.Context) (any, error)

type withSibling struct{ value, sibling any }

// Keys lists the keys of the state that an observer of this name fills.
func (o Observer) Keys(name string) []string {
	if sibling := o.Source().Sibling; sibling != "" {
		return []string{name, name + sibling}
	}
	return []string{name}
}

// New makes the reader for an expanded observer. It reads nothing yet.
func New(o Observer, t Tools) (Reader, error) {
	var err error
	t.ignored, err = o.filter(t.Name)
	if err != nil {
		return nil, err
	}
	k, _ := o.kind()
	read, err := k.open(o, t)
	if err != nil {
		return nil, err
	}
	keys := o.Keys(t.Name)
	return func(ctx context.Context) (State, error) {
		value, err := read(ctx)
		if err != nil {
			return nil, err
		}
		if both, ok := value.(withSibling); ok {
			return State{keys[0]: t.ignored.apply(both.value), keys[1]: t.ignored.applyToSibling(keys[1], both.sibling)}, nil
		}
		return State{keys[0]: t.ignored.apply(value)}, nil
	}, nil
}

func failure(what, output string) error {
	if tail := redact.Ends(output); tail != "" {
		what += ": " + tail
	}
	return errors.New(what)
}
