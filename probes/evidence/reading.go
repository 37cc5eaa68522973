package evidence

import (
	"encoding/json"
	"fmt"

	"github.com/guardproof/guardproof/reports"
	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/match"
)

// Vars are a world's variables.
type Vars conf.Vars

// UnmarshalJSON keeps numbers exact.
func (v *Vars) UnmarshalJSON(text []byte) error {
	value, _ := conf.FromJSON(text)
	*v, _ = value.(map[string]any)
	return nil
}

// Reading is what a JSONPath selected in the state.
type Reading struct {
	// JSON is nil where there was nothing.
	JSON json.RawMessage `json:",omitempty"`
	// Several is set for a path that can select several values. JSON is then their list.
	Several bool `json:",omitzero"`
	// Changes is all that changed since the reading before.
	Changes []reports.Change `json:",omitempty"`
}

// NewReading records what match.Path.Select returned.
func NewReading(selected any) Reading {
	if _, missing := selected.(match.Missing); missing {
		return Reading{}
	}
	_, several := selected.(match.Selection)
	return Reading{JSON: conf.ToJSON(selected), Several: several}
}

// Value undoes NewReading.
func (r Reading) Value() any {
	value, present := conf.FromJSON(r.JSON)
	if list, _ := value.([]any); r.Several {
		return match.Selection(list)
	} else if !present {
		return match.Missing{}
	}
	return value
}

// shown is the reading as a report holds it.
func (r Reading) shown() json.RawMessage {
	const longest = 4096
	switch {
	case r.JSON == nil:
		return conf.ToJSON(nil)
	case len(r.JSON) > longest:
		return conf.ToJSON(fmt.Sprintf("(%d bytes of JSON)", len(r.JSON)))
	}
	return r.JSON
}
