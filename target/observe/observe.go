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
	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/host"
	"github.com/guardproof/guardproof/target/web"
)

// State has a value for each observer's name.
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

	Mode   string      `conf:"mode" doc:"The mode to call in. Default: the mode under test."`
	Pages  *Pages      `conf:"pages" doc:"How an http or call observer follows pages."`
	Ignore []conf.Text `conf:"ignore" doc:"Globs of paths for dir; JSONPaths for the rest."`
}

type kind interface {
	source() Source
	// open takes an expanded observer, and reads nothing yet.
	open(Observer, Tools) (Reader, error)
}

// Source is where an observer's value comes from. It is all that the rest of the harness knows of a kind.
type Source struct {
	// Files is set if the value has paths as its keys. The kind then applies ignore itself, as globs.
	Files            bool
	Folder, Database conf.Text
	// Run, HTTP and Call are what each read does, as in a step.
	Run  []conf.Text
	HTTP *web.Request
	Call string
	Args conf.Data
	// Listens asks for Tools.Listener, whose URL is the variable ${KIND.NAME}.
	Listens bool
}

// Tools is what observers need of their world.
type Tools struct {
	Scratch  *host.Scratch
	HTTP     *http.Client
	Call     func(ctx context.Context, mode, tool string, args json.RawMessage) (reports.Reply, error)
	Listener net.Listener
	// Name is the observer's name. With it, a path to ignore may start from the state, as a change's path does.
	Name string

	ignored *filter
}

// kinds yields each kind's part of the observer, with its keys.
func (o Observer) kinds(yield func(kind, []string) bool) {
	for field, value := range reflect.ValueOf(o).Fields() {
		if k, ok := value.Interface().(kind); ok && !yield(k, conf.KeyNames(reflect.New(field.Type).Interface())) {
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
	return o.DirKeys, "dir"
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

// Validate checks that the observer is of exactly one kind.
func (o *Observer) Validate(d *conf.Decoder) {
	var names []string
	for _, keys := range o.kinds {
		names = append(names, keys[0])
		o.OnlyWith(d, o.Has(keys[0]), "a "+keys[0]+" observer", keys[1:]...)
	}
	name := o.OneOf(d, "an observer", names...)
	o.OnlyWith(d, name == "call" || name == "http", "a call or http observer", "pages", "mode")
}

// Reader reads one observer's value, and may build on its last read. It is not safe for concurrent use.
type Reader func(context.Context) (any, error)

// New makes the reader for an expanded observer. It reads nothing yet.
func New(o Observer, t Tools) (_ Reader, err error) {
	k, _ := o.kind()
	if k.source().Files {
		return k.open(o, t)
	}
	t.ignored, err = newFilter(o.Ignore, t.Name)
	if err != nil {
		return nil, err
	}
	read, err := k.open(o, t)
	return func(ctx context.Context) (any, error) {
		value, err := read(ctx)
		return t.ignored.apply(value), err
	}, err
}

func failure(what, output string) error {
	if tail := host.Tail(output); tail != "" {
		what += ": " + tail
	}
	return errors.New(what)
}
