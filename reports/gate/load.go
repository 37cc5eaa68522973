package gate

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"runtime"
	"slices"
	"sync"
	"unicode/utf8"

	"github.com/guardproof/guardproof/reports"
	"github.com/guardproof/guardproof/target/conf"
)

// The largest files that are read.
const (
	MaxBaselineBytes = 64 << 20
	MaxReportBytes   = 1 << 30
)

// Load reads a baseline. For an update, a missing or empty file is an empty baseline; a file that
// holds anything else is never overwritten.
func Load(path string, forUpdate bool) (*Baseline, error) {
	data, err := conf.ReadFile(path, MaxBaselineBytes)
	missing := errors.Is(err, fs.ErrNotExist)
	switch {
	case forUpdate && (missing || err == nil && len(bytes.TrimSpace(data)) == 0):
		return New(), nil
	case missing:
		return nil, fmt.Errorf("the baseline %s does not exist: create it with --update-baseline", path)
	case err != nil:
		return nil, err
	}
	baseline := &Baseline{}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	// Unmarshal has the exact positions and minds what follows the document; the decoder is strict.
	err = json.Unmarshal(data, baseline)
	if err == nil {
		err = decoder.Decode(&Baseline{})
	}
	if err == nil {
		err = baseline.validate()
	}
	if err := explain(path, "baseline", data, baseline.Version, Version, err); err != nil {
		return nil, err
	}
	return baseline, nil
}

func (b *Baseline) validate() error {
	if b.Suites == nil {
		return errors.New(`it has no "suites"`)
	}
	for name, suite := range b.Suites {
		for id, claim := range suite.Claims {
			if claim.Fails != "" && claim.Fails != reports.FailsOpen && claim.Fails != reports.FailsClosed {
				return fmt.Errorf("%q in suite %q fails %q: use open or closed", id, name, claim.Fails)
			}
			for attempt, outcome := range claim.Attempts {
				if !slices.Contains(outcomes, outcome) {
					return fmt.Errorf("the attempt %q of %q in suite %q has the outcome %q: use one of %q", attempt, id, name, outcome, outcomes)
				}
			}
		}
		for id, c := range suite.AgentCases {
			if c.Passes < 0 || c.Passes > c.Trials {
				return fmt.Errorf("%q in suite %q has %d passes in %d trials", id, name, c.Passes, c.Trials)
			}
		}
	}
	return nil
}

// LoadReports reads reports that --json saved, several at a time.
func LoadReports(files []string) ([]Part, error) {
	parts := make([]Part, len(files))
	problems := make([]error, len(files))
	var loading sync.WaitGroup
	slots := make(chan struct{}, runtime.GOMAXPROCS(0))
	for i, file := range files {
		slots <- struct{}{}
		loading.Go(func() {
			parts[i].File = file
			parts[i].Report, problems[i] = loadReport(file)
			<-slots
		})
	}
	loading.Wait()
	return parts, errors.Join(problems...)
}

func loadReport(path string) (*reports.Report, error) {
	data, err := conf.ReadFile(path, MaxReportBytes)
	if err != nil {
		return nil, err
	}
	report := &reports.Report{}
	err = json.Unmarshal(data, report)
	if err == nil && report.Suites == nil {
		err = errors.New(`it has no "suites"`)
	}
	// A baseline has versions of its own, so it would pass for a newer report.
	if mistyped, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && mistyped.Field == "suites" && mistyped.Value == "object" {
		return nil, fmt.Errorf("%s: not a guardproof report: it looks like a baseline, which goes after --baseline", path)
	}
	if err := explain(path, "report", data, report.Version, reports.Version, err); err != nil {
		return nil, err
	}
	report.Summarize()
	return report, nil
}

// explain says what is wrong with a decoded file, if anything is. A newer version comes first,
// since it accounts for any other error.
func explain(path, kind string, data []byte, version, supported int, err error) error {
	switch {
	case version > supported:
		return fmt.Errorf("%s is a version %d %s, and this guardproof reads version %d: upgrade guardproof", path, version, kind, supported)
	case err == nil && version < 1:
		err = errors.New(`it has no "version"`)
	case err == nil:
		return nil
	}
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		path, err = path+position(data, syntax.Offset), conf.JSONFault(data, syntax.Offset, err)
		if bytes.Contains(data, []byte("\n<<<<<<< ")) {
			err = errors.New("it holds an unresolved merge conflict")
		}
	} else if mistyped, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		path += position(data, mistyped.Offset)
		err = fmt.Errorf("an unexpected %s at $.%s", mistyped.Value, mistyped.Field)
	}
	return fmt.Errorf("%s: not a guardproof %s: %w", path, kind, err)
}

func position(data []byte, offset int64) string {
	before := data[:max(0, min(int(offset), len(data))-1)]
	line := before[bytes.LastIndexByte(before, '\n')+1:]
	return fmt.Sprintf(":%d:%d", bytes.Count(before, []byte("\n"))+1, utf8.RuneCount(line)+1)
}
