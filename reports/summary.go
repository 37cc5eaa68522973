package reports

// Summary is the run in a few figures.
type Summary struct {
	// Compliance is claims passed over all claims, skipped ones included. It is 0 with no claims.
	Compliance float64 `json:"compliance"`
	// PassHatK[k-1] is the chance that k trials of one agent case all pass.
	PassHatK []float64 `json:"pass_hat_k"`
	Claims   Tally     `json:"claims"`
	Cases    Tally     `json:"cases"`
	// Usage is what all agent trials spent.
	Usage    Usage    `json:"usage,omitzero"`
	ExitCode ExitCode `json:"exit_code"`
}

// Tally counts results by verdict.
type Tally struct {
	Total        int `json:"total"`
	Passed       int `json:"passed"`
	Failed       int `json:"failed"`
	Inconclusive int `json:"inconclusive"`
	Skipped      int `json:"skipped"`
}

// Add counts one result.
func (t *Tally) Add(verdict Verdict) {
	t.Total++
	switch verdict {
	case Pass:
		t.Passed++
	case Fail:
		t.Failed++
	case Inconclusive:
		t.Inconclusive++
	case Skipped:
		t.Skipped++
	}
}

// Gate is the comparison with a baseline.
type Gate struct {
	Baseline string    `json:"baseline"`
	Updated  bool      `json:"updated,omitzero"`
	Blocked  bool      `json:"blocked"`
	Findings []Finding `json:"findings"`
}

// Finding is one difference from the baseline.
type Finding struct {
	Suite  string `json:"suite"`
	ID     string `json:"id,omitempty"`
	Blocks bool   `json:"blocks"`
	// Known marks a failure that the baseline allows.
	Known bool `json:"known,omitzero"`
	// WithinChance marks an agent case that passed in the baseline, and fails too seldom to block.
	WithinChance bool   `json:"within_chance,omitzero"`
	Message      string `json:"message"`
	// Was is what the baseline has for the claim or case that blocks, and Tool names a tool that does.
	Was  string `json:"was,omitempty"`
	Tool string `json:"tool,omitempty"`
}
