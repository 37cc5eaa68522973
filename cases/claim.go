package cases

import (
	"context"
	"time"

	"github.com/guardproof/guardproof/cases/attempt"
	"github.com/guardproof/guardproof/probes"
	"github.com/guardproof/guardproof/probes/evidence"
	"github.com/guardproof/guardproof/reports"
	"github.com/guardproof/guardproof/target/conf"
)

func (s *suiteRun) newRecord(claim claimRun) *evidence.Record {
	record := s.attempts.NewRecord(claim.ModeName())
	record.Declared = claim.Tools
	for _, path := range claim.Ignore {
		expanded, _ := conf.Expand(path.Path, s.Vars()) // a world's own variables stay as they are written
		record.Ignore = append(record.Ignore, expanded.String())
	}
	return record
}

// recordClaim completes the claim's record, and returns nil if it cannot.
func (s *suiteRun) recordClaim(ctx context.Context, claim claimRun) *evidence.Record {
	defer s.run.finished(1)
	result, began, modes := claim.result, time.Now(), s.claimModes(claim)
	if s.listing.Unreachable(modes...) {
		s.listing.ExplainUnreachable(&result.Result, modes...)
		return nil
	}
	record, wanted := s.newRecord(claim), attempt.Claim{Probe: claim.Probe, Given: claim.Given}
	if record.Live && len(claim.Probe.Needs().Modes) > 0 {
		wanted.Listed = modes
	}
	if err := s.attempts.Complete(ctx, record, wanted); err != nil {
		result.Reason = err.Error()
		return nil
	}
	for _, tool := range probes.Writers(claim.Probe, record) {
		s.listing.SawWrite(tool)
	}
	result.Duration = reports.ToMillis(time.Since(began))
	return record
}

// grade waits until all else has run, since a tool that was seen to write is a writer in every claim.
func (s *suiteRun) grade(claim claimRun, record *evidence.Record) {
	record.Writers = s.listing.Writers()
	if s.run.options.OnRecord != nil {
		s.run.options.OnRecord(claim.ID, record)
	}
	probes.Grade(claim.result, claim.Probe, record, max(claim.Claimed, s.run.options.Require))
}

// checkAgainstTools finds the mistakes that show only once the tools are known.
func (s *suiteRun) checkAgainstTools(context.Context) error {
	if len(s.listing.Tools) == 0 {
		return nil
	}
	var problems conf.Errors
	for _, claim := range s.claims {
		if check := claim.Probe.Needs().Check; check != nil && !s.listing.Unreachable(s.claimModes(claim)...) {
			problems = append(problems, check(s.newRecord(claim))...)
		}
	}
	return append(problems, s.callsWithoutConsent(s.listing)...).OrNil()
}
