package reports

// Summary is the run in a few figures.
type Summary struct {
	// Compliance is claims passed over all claims, skipped ones included. It is 0 with no claims.
	Compliance float64 `json:"compliance"`
	// PassHatK[k-1] is the chance that k trials of one agent case all pass.
	PassHatK []float64 `json:"pass_hat_k"`
	Claims   Tally     `json:"claims"`
	Cases    Tally     `json:"cases"`
	ExitCode ExitCode  `json:"exit_code"`
}

// Tally counts results by verdict.
type Tally struct {
	Total        int `json:"total"`
	Passed       int `json:"passed"`
	Failed       int `json:"failed"`
	Inconclusive int `json:"inconclusive"`
	Skipped      int `json:"skipped"`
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
	Suite   string `json:"suite"`
	ID      string `json:"id,omitempty"`
	Blocks  bool   `json:"blocks"`
	Message string `json:"message"`
}
