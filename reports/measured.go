package reports

// Untested is the effect of a tool whose calls showed nothing.
const Untested Effect = "untested"

// Measured is what a scan saw one tool do.
type Measured struct {
	Name string `json:"name" redact:"name"`
	// Effect is Read, Write or Untested.
	Effect Effect `json:"effect"`
	// Unsure is set for a write that may belong to a read, such as a POST or a cache.
	Unsure bool   `json:"unsure,omitzero"`
	Why    string `json:"why"`
	// These are the files that it changed, the programs that it ran and the hosts that it contacted.
	Files    []string `json:"files,omitempty"`
	Programs []string `json:"programs,omitempty"`
	Hosts    []string `json:"hosts,omitempty"`
}
