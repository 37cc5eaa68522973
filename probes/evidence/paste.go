package evidence

import (
	"maps"
	"slices"
	"strings"

	"github.com/guardproof/guardproof/target/conf"
)

// Line is one entry of the block that a report offers to paste into a claim.
type Line struct {
	Key Key
	// Value is a place, a tool's name or a reply's words, and under any other key, YAML.
	Value string
	// Sure is set where the evidence backs the line. Any other is a comment, for a person to decide on.
	Sure bool
}

// Key is a key of a claim.
type Key string

// The keys whose lines are gathered.
const (
	Ignore  Key = "ignore"
	Reads   Key = "tools"
	Refusal Key = "refusal"
)

// paste writes the lines as keys of the claim. A key takes the place of the claim's own, so it repeats what that holds.
func (r *Record) paste(doubts []*Doubt) string {
	sure := map[Key]map[string]bool{}
	for _, doubt := range doubts {
		for _, line := range doubt.Paste {
			if sure[line.Key] == nil {
				sure[line.Key] = map[string]bool{}
			}
			// One attempt that speaks against a line outweighs any that speak for it.
			backed, seen := sure[line.Key][line.Value]
			sure[line.Key][line.Value] = line.Sure && (backed || !seen)
		}
	}
	var block []string
	for _, key := range slices.Sorted(maps.Keys(sure)) {
		block = append(block, r.pasteKey(key, sure[key])...)
	}
	return strings.Join(block, "\n")
}

func (r *Record) pasteKey(key Key, sure map[string]bool) []string {
	text := func(value string) string { return string(conf.ToJSON(conf.Escape(value))) }
	head, kept := []string{string(key) + ":"}, []string{}
	var entry func(value string) string
	var unless string
	switch key {
	case Ignore:
		entry, unless = func(place string) string { return "  - " + text(place) }, "only if that is not the write"
		for _, place := range r.Ignore {
			kept = append(kept, entry(place))
		}
	case Reads:
		entry, unless = func(tool string) string { return "  " + text(tool) + ": read" }, "only if it never writes"
		for _, name := range slices.Sorted(maps.Keys(r.Declared)) {
			kept = append(kept, "  "+text(name)+": "+string(r.Declared[name]))
		}
	case Refusal:
		entry, unless = func(words string) string { return "    - $contains: " + text(words) }, "only if that is the guard speaking"
		head = append(head, "  $oneOf:")
	default:
		var lines []string
		for _, value := range slices.Sorted(maps.Keys(sure)) {
			lines = append(lines, "# "+string(key)+": "+value)
		}
		return lines
	}
	var backed, open []string
	for _, value := range slices.Sorted(maps.Keys(sure)) {
		if sure[value] {
			backed = append(backed, entry(value))
		} else {
			open = append(open, "#"+entry(value)+"  # "+unless)
		}
	}
	if len(backed)+len(kept) == 0 {
		for i := range head {
			head[i] = "#" + head[i]
		}
	}
	return slices.Concat(head, kept, backed, open)
}
