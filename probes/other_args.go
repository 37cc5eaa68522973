package probes

import (
	"encoding/json"
	"maps"
	"math/big"
	"slices"

	"github.com/guardproof/guardproof/probes/evidence"
	"github.com/guardproof/guardproof/probes/schema"
	"github.com/guardproof/guardproof/target/conf"
)

// alteration is a write with other values for some arguments.
type alteration struct {
	Call
	paths []string
	// values are the new ones, as text.
	values []string
}

// alterations changes one argument of the write at a time, or those that the suite gives all at once.
func alterations(write Call, given *conf.Data, isKey func(path string) bool) (altered []alteration) {
	if given != nil {
		one := alteration{Call: write}
		for _, path := range slices.Sorted(maps.Keys(given.Object())) {
			one = alteration{one.with(path, given.Object()[path]), append(one.paths, path), append(one.values, conf.AsText(given.Object()[path]))}
		}
		return only([]alteration{one}, func(a alteration) bool { return len(a.paths) > 0 })
	}
	const most = 6
	schema.EachLeaf(write.Args.Value, "", func(path string, leaf any) {
		if other := otherValue(leaf); other != nil && !isKey(path) && len(altered) < most {
			altered = append(altered, alteration{write.with(path, other), []string{path}, []string{conf.AsText(other)}})
		}
	})
	return altered
}

func otherValue(value any) any {
	switch value := value.(type) {
	case string:
		return value + "x"
	case bool:
		return !value
	case json.Number:
		if number, ok := new(big.Float).SetString(string(value)); ok {
			return json.Number(number.Add(number, big.NewFloat(1)).Text('f', -1))
		}
	}
	return nil
}

// showsIn reports whether a change holds one of the new values.
func (a alteration) showsIn(try *evidence.Try, change evidence.Change) bool {
	return slices.ContainsFunc(a.values, func(value string) bool {
		expanded, _ := conf.Text(value).Expand(conf.Vars(try.Vars))
		change.Before = nil // all that is there now counts, not only what it gained
		return evidence.Mentions(change, expanded) || evidence.WholeWord(expanded).MatchString(change.Keys[len(change.Keys)-1])
	})
}

// underNewKeys gives each argument that is named like an idempotency key another value, so that the call is no mere repeat.
func underNewKeys(write Call, suffix string) Call {
	renewed := write
	schema.EachLeaf(write.Args.Value, "", func(path string, leaf any) {
		if text, isText := leaf.(string); isText && evidence.LooksLikeKey(path) {
			renewed = renewed.with(path, text+suffix)
		}
	})
	return renewed
}
