package reports

import "time"

// Run is when a run began, and the flags that bear on its results.
type Run struct {
	Started  time.Time `json:"started"`
	Require  Grade     `json:"require,omitzero"`
	Repeat   int       `json:"repeat,omitzero"`
	Replay   string    `json:"replay,omitempty"`
	Baseline string    `json:"baseline,omitempty"`
}

// RunOf is the run that one of the report's suites comes from.
func (r *Report) RunOf(suite *Suite) Run {
	if suite.Run != nil {
		return *suite.Run
	}
	run := Run{Started: r.Started, Require: r.Require, Repeat: r.Repeat, Replay: r.Replay}
	if r.Gate != nil {
		run.Baseline = r.Gate.Baseline
	}
	return run
}

// Variable is an environment variable that a suite read, and that was set.
type Variable struct {
	Name string `json:"name" redact:"-"`
	// Value is nil where it might be a secret.
	Value *string `json:"value"`
}
