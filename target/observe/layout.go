package observe

import (
	"cmp"
	"maps"
	"slices"
	"strconv"

	"github.com/theory/jsonpath"
)

// layout is what is known of a part of the state from its observer, whatever it holds just now.
// The zero value knows nothing.
type layout struct {
	// names lists members that exist, and what says what they are. If it is closed, there are no others.
	what   string
	names  []string
	closed bool
	isList bool
	// optional is a member that a matcher on the whole may leave out.
	optional string
	// hidden says why nothing can ever be seen here.
	hidden string

	memberOf func(name string) layout
	itemOf   func() layout

	// ignored is the observer's filter, and around puts a value where this part is in the observer's.
	ignored *filter
	around  func(any) any
}

func (l layout) member(name string) layout {
	var inner layout
	if l.memberOf != nil {
		inner = l.memberOf(name)
	}
	if l.closed && !slices.Contains(l.names, name) {
		inner.hidden = cmp.Or(inner.hidden, noSuch(l.what, name, l.names))
	}
	return l.holding(inner, strconv.Quote(name), func(value any) any { return map[string]any{name: value} })
}

func (l layout) item() layout {
	switch {
	case l.itemOf != nil:
		return l.holding(l.itemOf(), "every item", func(value any) any { return []any{value} })
	case l.closed: // any of the members
		return l.anyDepth()
	}
	return l.holding(layout{}, "every item", func(value any) any { return []any{value} })
}

func (l layout) holding(inner layout, what string, wrap func(any) any) layout {
	if l.ignored != nil {
		inner.ignored, inner.around = l.ignored, func(value any) any { return l.around(wrap(value)) }
		if l.ignored.drops(inner.around(nil)) {
			inner.hidden = what + " is in the observer's ignore"
		}
	}
	return inner
}

func (l layout) visibleNames() []string {
	return slices.DeleteFunc(slices.Clone(l.names), func(name string) bool { return l.member(name).hidden != "" })
}

// anyDepth knows the names at and below a layout.
func (l layout) anyDepth() layout {
	all := layout{names: l.visibleNames()}
	for _, name := range l.visibleNames() {
		all.names = append(all.names, l.member(name).anyDepth().names...)
	}
	if l.itemOf != nil {
		all.names = append(all.names, l.item().anyDepth().names...)
	}
	return all
}

func listOf(item layout) layout { return layout{isList: true, itemOf: func() layout { return item }} }

// describer is a kind that knows the layout of its value, or of its sibling.
type describer interface {
	layout(o Observer, t Tools, key string, state State) layout
}

func layoutOf(t Tools, state State) layout {
	observers := t.Others()
	return layout{what: "observer", names: slices.Sorted(maps.Keys(state)), closed: true, memberOf: func(key string) (inner layout) {
		for name, o := range observers {
			if !slices.Contains(o.Keys(name), key) {
				continue
			}
			k, _ := o.kind()
			if described, ok := k.(describer); ok {
				inner = described.layout(o, t, key, state)
			}
			ignored, err := o.filter(name)
			if err == nil && key == name {
				inner.ignored, inner.around = ignored.without(looksAtValues), func(value any) any { return value }
			} else if err == nil {
				inner.ignored = ignored.without(func(path *jsonpath.Path) bool { return looksAtValues(path) || !startsWith(path, key) })
				inner.around = func(value any) any { return State{key: value} }
				if state[key] == nil {
					inner.hidden = key + " is in the observer's ignore"
				}
			}
		}
		return inner
	}}
}
