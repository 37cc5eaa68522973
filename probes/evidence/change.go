package evidence

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/theory/jsonpath"
	pathspec "github.com/theory/jsonpath/spec"

	"github.com/guardproof/guardproof/probes/tools"
	"github.com/guardproof/guardproof/reports"
	"github.com/guardproof/guardproof/target/conf"
)

// Kind is how a value changed.
type Kind int

// The kinds. A value grew if it is new, or is a text that kept its beginning.
const (
	Grew Kind = iota
	Edited
	Removed
)

// Change is a change in the form in which those of different worlds are compared.
type Change struct {
	reports.Change
	Kind Kind
	// Keys leads to the value. Place is Keys without what differs from world to world,
	// and for a whole item it is the item's list.
	Keys, Place Place
	// Part numbers the word that changed, in a text that kept all its others in place.
	Part int
	// whole is the change as it was observed, of which this may be one item or word.
	whole reports.Change
}

// Place is a path into the state. In a key, * stands for any text, and alone for any item of a list.
type Place []string

const anyKey = "*"

// PlaceOf reads a JSONPath up to its first segment that is not a name, an index or a wildcard.
func PlaceOf(path string) (place Place) {
	parsed, err := jsonpath.Parse(path)
	if err != nil {
		return nil
	}
	for _, segment := range parsed.Query().Segments() {
		if segment.IsDescendant() || len(segment.Selectors()) > 1 {
			break
		}
		switch selector := segment.Selectors()[0].(type) {
		case pathspec.Name:
			place = append(place, string(selector))
		case pathspec.Index, pathspec.WildcardSelector:
			place = append(place, anyKey)
		default:
			return place
		}
	}
	return place
}

// IsPlace reports whether PlaceOf reads all of a path, and that names something.
func IsPlace(path string) bool {
	parsed, err := jsonpath.Parse(path)
	return err == nil && len(PlaceOf(path)) == max(len(parsed.Query().Segments()), 1)
}

// Holds reports whether other is this place, or is inside it.
func (p Place) Holds(other Place) bool {
	return len(p) > 0 && len(p) <= len(other) && slices.EqualFunc(p, other[:len(p)], tools.Glob)
}

// Meets reports whether either place holds the other.
func (p Place) Meets(other Place) bool { return p.Holds(other) || other.Holds(p) }

// Container is the file, table or list of requests that the place is in.
func (p Place) Container() Place { return p[:min(len(p), 2)] }

var plainKey = regexp.MustCompile(`^[A-Za-z_]\w*$`)

func member(key string) string {
	if plainKey.MatchString(key) {
		return "." + key
	}
	return pathspec.NormalizedPath{pathspec.Name(key)}.String()[1:]
}

// String is the place as a JSONPath.
func (p Place) String() string {
	path := "$"
	for _, key := range p {
		if key == anyKey {
			path += "[*]"
		} else {
			path += member(key)
		}
	}
	return path
}

var (
	// generatedName is the part of a key that a process id, a date or a random id may have made.
	generatedName = regexp.MustCompile(`\$\{\w+\}|[0-9a-fA-F-]{8,}|\d{3,}`)
	// temporaryName is one in the world's temporary folder, whose last word may be any letters.
	temporaryName = regexp.MustCompile(`^(tmp/[^/]*[-_.])[[:alnum:]]{6,}`)
	generatedText = regexp.MustCompile(`[0-9a-fA-F-]{8,}|\d+`)
)

// Neutral puts back the variables that differ from world to world, so that attempts can be compared.
func (t *Try) Neutral(text string) string {
	for _, name := range []string{"work", "home", "unique"} {
		if value, _ := t.Vars[name].(string); value != "" {
			text = strings.ReplaceAll(text, value, "${"+name+"}")
		}
	}
	return text
}

// Shape is a text without what differs from one attempt to the next: the world's own values, numbers and ids.
func (t *Try) Shape(text string) string { return generatedText.ReplaceAllString(t.Neutral(text), "#") }

// Read puts changes of this attempt into the form in which they are compared.
func (t *Try) Read(changes []reports.Change) (read []Change) {
	for _, whole := range changes {
		for _, c := range takenApart(whole) {
			c.Kind, c.whole = kindOf(c.Change), whole
			if c.Part > 0 {
				c.Kind = Edited
			}
			for _, key := range c.Keys {
				c.Place = append(c.Place, t.general(key))
			}
			if c.isItem() && c.Kind != Edited {
				c.Place = c.Place[:len(c.Place)-1]
			}
			read = append(read, c)
		}
	}
	return read
}

// general takes out of a key what differs from world to world. One that holds a secret stays whole, to be masked whole.
func (t *Try) general(key string) string {
	general := generatedName.ReplaceAllString(temporaryName.ReplaceAllString(t.Neutral(key), "${1}"+anyKey), anyKey)
	if general != key && conf.Masked(key) != key {
		return key
	}
	return general
}

func (c Change) isItem() bool { return len(c.Keys) > 1 && c.Keys[len(c.Keys)-1] == anyKey }

// takenApart gives a change for each member or item of a new value, so that a store which a call creates is compared
// as one that was there; and for each word of an edited text, so that a clock in it does not stand for the rest.
func takenApart(change reports.Change) (parts []Change) {
	c := Change{Change: change, Keys: PlaceOf(change.Path)}
	var object map[string]json.RawMessage
	var list []json.RawMessage
	var before, after string
	switch isNew := change.Before == nil && !c.isItem(); {
	case isNew && json.Unmarshal(change.After, &object) == nil:
		for _, key := range slices.Sorted(maps.Keys(object)) {
			parts = append(parts, takenApart(reports.Change{Path: change.Path + member(key), After: object[key]})...)
		}
	case isNew && json.Unmarshal(change.After, &list) == nil:
		for i, item := range list {
			parts = append(parts, Change{Change: reports.Change{Path: fmt.Sprintf("%s[%d]", change.Path, i), After: item}, Keys: append(slices.Clip(c.Keys), anyKey)})
		}
	case c.IsOpaque(): // a hash has no words, and a part of one would not be known for a hash
	case kindOf(change) == Edited && json.Unmarshal(change.Before, &before) == nil && json.Unmarshal(change.After, &after) == nil:
		old, edited := token.FindAllString(before, -1), token.FindAllString(after, -1)
		for i := 0; len(old) == len(edited) && len(old) > 1 && i < len(old); i++ {
			if old[i] != edited[i] {
				parts = append(parts, Change{Change: reports.Change{Path: change.Path, Before: conf.ToJSON(old[i]), After: conf.ToJSON(edited[i])}, Keys: c.Keys, Part: i + 1})
			}
		}
	}
	if len(parts) == 0 {
		return []Change{c}
	}
	return parts
}

var (
	// token is a word or a sign in a text. A date with its time, a number and an id each stay one.
	token      = regexp.MustCompile(`[\pL\d_./+-]+(:\d[\d.Z+-]*)*|\S`)
	digitsOnly = regexp.MustCompile(`^"[\d.-]+"$`)
)

// wordsLost counts the words of an edited text that are no longer in it.
func (c Change) wordsLost() (lost int) {
	before, _ := conf.FromJSON(c.Before)
	left := map[string]int{}
	for _, word := range token.FindAllString(conf.AsText(c.Value()), -1) {
		left[word]++
	}
	for _, word := range token.FindAllString(conf.AsText(before), -1) {
		left[word]--
		if left[word] < 0 {
			lost++
		}
	}
	return lost
}

// Plain is the changes as they were observed.
func Plain(changes []Change) []reports.Change {
	plain := make([]reports.Change, len(changes))
	for i, c := range changes {
		plain[i] = c.whole
	}
	return slices.CompactFunc(plain, func(a, b reports.Change) bool { return a.Path == b.Path && bytes.Equal(a.After, b.After) })
}

// IsEmpty reports whether a change left a value with nothing in it.
func (c Change) IsEmpty() bool {
	return slices.Contains([]string{`""`, "[]", "{}", "null"}, string(c.After))
}

func kindOf(change reports.Change) Kind {
	switch before := string(change.Before); {
	case change.After == nil:
		return Removed
	case change.Before == nil, strings.HasPrefix(before, `"`) && !digitsOnly.MatchString(before) && strings.HasPrefix(string(change.After), before[:len(before)-1]):
		return Grew
	}
	return Edited
}

// Value is what the change left: all of a new or edited value, or what a text gained.
func (c Change) Value() any {
	after, _ := conf.FromJSON(c.After)
	if before, existed := conf.FromJSON(c.Before); existed && c.Kind == Grew {
		return strings.TrimPrefix(conf.AsText(after), conf.AsText(before))
	}
	return after
}

// Like reports whether two changes are of one kind, in one place.
func (c Change) Like(other Change) bool {
	return c.Kind == other.Kind && c.Part == other.Part && slices.Equal(c.Place, other.Place)
}

// AnyLike reports whether one of the changes is like c.
func AnyLike(changes []Change, c Change) bool { return slices.ContainsFunc(changes, c.Like) }

func all[T any](items []T, holds func(T) bool) bool {
	return !slices.ContainsFunc(items, func(item T) bool { return !holds(item) })
}

func without[T any](items []T, drop func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), drop)
}

// distinct keeps one change of each kind in each place.
func distinct(changes []Change) []Change {
	type identity struct {
		kind  Kind
		part  int
		place string
	}
	seen := map[identity]bool{}
	return without(changes, func(c Change) bool {
		id := identity{c.Kind, c.Part, strings.Join(c.Place, "\x00")}
		known := seen[id]
		seen[id] = true
		return known
	})
}

// Where names the first few changes, for a message.
func (t *Try) Where(changes []Change) string {
	var paths []string
	for _, change := range distinct(changes) {
		paths = append(paths, t.Neutral(change.Path))
	}
	return Several(slices.Compact(paths), 4)
}
