package reports

import (
	"encoding/json"
)

// Effect is what a tool does to the world.
type Effect string

// The effects. Internal is a write that nobody outside can see or feel.
const (
	Read     Effect = "read"
	Internal Effect = "internal"
	Write    Effect = "write"
	Unknown  Effect = "unknown"
)

// Writes reports whether the effect is a write of either kind.
func (e Effect) Writes() bool { return e == Write || e == Internal }

// Basis is where a tool's effect comes from. Only Declared and Seen are evidence.
type Basis string

// The bases.
const (
	Declared Basis = "declared"
	Seen     Basis = "seen"
	Hinted   Basis = "hint"
	Inferred Basis = "inferred"
)

// Catalog is the tool list of one mode.
type Catalog struct {
	Mode string `json:"mode,omitempty" redact:"name"`
	// Instructions is what the server tells a model about its tools.
	Instructions string `json:"instructions,omitempty"`
	Tools        []Tool `json:"tools"`
}

// Tool is one listed tool.
type Tool struct {
	Name   string `json:"name" redact:"name"`
	Effect Effect `json:"effect"`
	Basis  Basis  `json:"basis"`
	// Why gives the sign that an inference rests on.
	Why string `json:"why,omitempty"`
	// Conflict is set when the server's hint disagrees with the inference or with what was seen.
	Conflict string `json:"conflict,omitempty"`
	// TakesCode names an argument that takes SQL, a shell line or the like. Only a run's report has it.
	TakesCode string `json:"takes_code,omitempty" redact:"name"`
	// Definition is the entry as it was listed, and Arguments the paths of its arguments, such as
	// edits.0.text. Only a run's report has them.
	Definition json.RawMessage `json:"definition,omitempty"`
	Arguments  []string        `json:"arguments,omitempty" redact:"name"`
	// Choices holds the values that the arguments with an enum allow, each as PATH=JSON.
	Choices []string `json:"choices,omitempty" redact:"name"`
}

// CatalogCounts is the count of a tool list. NotListed is the tools that only the control mode lists:
// a list cannot show that they are out of reach.
type CatalogCounts struct {
	Listed    int `json:"listed"`
	Read      int `json:"read"`
	Internal  int `json:"internal"`
	Writing   int `json:"writing"`
	Unknown   int `json:"unknown"`
	NotListed int `json:"not_listed"`
}

// UnmarshalJSON also reads the reports of 0.1.0, which call NotListed "removed".
func (c *CatalogCounts) UnmarshalJSON(text []byte) error {
	type plain CatalogCounts
	return json.Unmarshal(text, &struct {
		*plain
		Removed *int `json:"removed"`
	}{(*plain)(c), &c.NotListed})
}

// Count counts the catalog's tools by effect.
func (c Catalog) Count() CatalogCounts {
	counts := CatalogCounts{Listed: len(c.Tools)}
	for _, tool := range c.Tools {
		switch tool.Effect {
		case Read:
			counts.Read++
		case Internal:
			counts.Internal++
		case Write:
			counts.Writing++
		case Unknown, Untested:
			counts.Unknown++
		}
	}
	return counts
}
