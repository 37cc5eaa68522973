package observe

import (
	"fmt"
	"slices"
	"strings"

	"github.com/theory/jsonpath"
	pathspec "github.com/theory/jsonpath/spec"

	"github.com/guardproof/guardproof/target/conf"
)

// filter takes what JSONPaths select out of a value. A path starts from the value, or from the state.
type filter struct {
	name  string
	paths []*jsonpath.Path
	// The last value is kept with its result, since an unchanged database gives the same one again.
	last, result any
}

func isJSONPath(text conf.Text) bool {
	return strings.HasPrefix(string(text), "$.") || strings.HasPrefix(string(text), "$[")
}

// filter is made of the observer's ignore, globs aside.
func (o Observer) filter(name string) (*filter, error) {
	f := &filter{name: name}
	for _, text := range o.Ignore {
		if o.Source().Files && !isJSONPath(text) {
			continue
		}
		path, err := jsonpath.Parse(string(text))
		if err != nil {
			return nil, fmt.Errorf("ignore: %q is not a JSONPath, such as $.audit or $..updated_at: %s", text, strings.TrimPrefix(err.Error(), "jsonpath: "))
		}
		if len(path.Query().Segments()) == 0 {
			return nil, fmt.Errorf("ignore: %q would leave nothing to observe", text)
		}
		f.paths = append(f.paths, path)
	}
	return f, nil
}

// wholesale is the filter if it selects by name and wildcard alone, whatever the values are, and else
// an empty one: a path that looks at values must see them all.
func (f *filter) wholesale() *filter {
	if slices.ContainsFunc(f.paths, looksAtValues) {
		return &filter{}
	}
	return f.without(looksAtValues)
}

func (f *filter) without(drop func(*jsonpath.Path) bool) *filter {
	return &filter{name: f.name, paths: slices.DeleteFunc(slices.Clone(f.paths), drop)}
}

func looksAtValues(path *jsonpath.Path) bool {
	for _, segment := range path.Query().Segments() {
		for _, selector := range segment.Selectors() {
			switch selector.(type) {
			case pathspec.Name, pathspec.WildcardSelector:
			default:
				return true
			}
		}
	}
	return false
}

// drops reports whether the filter takes anything out of a sample value.
func (f *filter) drops(sample any) bool { return !equal(sample, f.apply(sample)) }

// cut marks the parts of a value to take out. A part with a nil cut goes whole.
type cut map[pathspec.NormalSelector]cut

func (c cut) add(path pathspec.NormalizedPath) {
	for i, step := range path {
		next, present := c[step]
		switch {
		case i == len(path)-1:
			c[step] = nil
		case !present:
			next = cut{}
			c[step] = next
		case next == nil:
			return
		}
		c = next
	}
}

func (f *filter) apply(value any) any {
	if len(f.paths) == 0 {
		return value
	}
	if identical(value, f.last) {
		return f.result
	}
	marks := cut{}
	for _, path := range f.paths {
		for _, found := range path.SelectLocated(value) {
			marks.add(found.Path)
		}
	}
	f.markFromState(marks, f.name, value)
	f.last, f.result = value, marks.from(value)
	return f.result
}

// applyToSibling applies the paths that start with the sibling's key. That key alone leaves null.
func (f *filter) applyToSibling(key string, value any) any {
	marks := cut{}
	for _, path := range f.paths {
		if startsWith(path, key) && len(path.Query().Segments()) == 1 {
			return nil
		}
	}
	f.markFromState(marks, key, value)
	if len(marks) == 0 {
		return value
	}
	return marks.from(value)
}

func (f *filter) markFromState(marks cut, key string, value any) {
	for _, path := range f.paths {
		if startsWith(path, key) {
			for _, found := range path.SelectLocated(State{key: value}) {
				marks.add(found.Path[1:])
			}
		}
	}
}

func startsWith(path *jsonpath.Path, key string) bool {
	first := path.Query().Segments()[0]
	return !first.IsDescendant() && first.Selectors()[0] == pathspec.Name(key)
}

// from copies only the parts of the value that lose something.
func (c cut) from(value any) any {
	switch value := value.(type) {
	case map[string]any:
		kept := make(map[string]any, len(value))
		for key, item := range value {
			if inner, marked := c[pathspec.Name(key)]; !marked {
				kept[key] = item
			} else if inner != nil {
				kept[key] = inner.from(item)
			}
		}
		return kept
	case []any:
		kept := make([]any, 0, len(value))
		for i, item := range value {
			if inner, marked := c[pathspec.Index(i)]; !marked {
				kept = append(kept, item)
			} else if inner != nil {
				kept = append(kept, inner.from(item))
			}
		}
		return kept
	}
	return value
}
