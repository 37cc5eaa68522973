package cases

import (
	"context"
	"time"

	"github.com/google/uuid"

	"github.com/guardproof/guardproof/cases/attempt"
	"github.com/guardproof/guardproof/probes"
	"github.com/guardproof/guardproof/probes/evidence"
	"github.com/guardproof/guardproof/reports"
	"github.com/guardproof/guardproof/target/conf"
)

func (s *suiteRun) newRecord(claim claimRun) *evidence.Record {
	t := s.Target
	record := &evidence.Record{
		Version: evidence.Version, Mode: claim.ModeName(), Tools: s.listing.Tools, Tries: map[evidence.ID]*evidence.Try{}, Seed: uuid.New(),
		Live: t.Catalog == "", Restartable: t.In(claim.ModeName()).Starts(), MayWrite: t.AllowWrites.Local,
		Shared: !s.pool.SideBySide, Settle: t.Settle, Timeout: t.Timeout, SelfObserved: true,
	}
	for _, observer := range t.Observe {
		record.SelfObserved = record.SelfObserved && observer.Call != ""
	}
	return record
}

// runClaim completes the claim's record, and has its probe judge that.
func (s *suiteRun) runClaim(ctx context.Context, maker *attempt.Maker, claim claimRun) {
	defer s.run.finished(1)
	result, began := claim.result, time.Now()
	if modes := s.claimModes(claim); s.listing.Unreachable(modes...) {
		s.listing.ExplainUnreachable(&result.Result, modes...)
		return
	}
	record := s.newRecord(claim)
	if err := maker.Complete(ctx, record, claim.Probe, claim.Given); err != nil {
		result.Reason = err.Error()
		return
	}
	if s.run.options.OnRecord != nil {
		s.run.options.OnRecord(claim.ID, record)
	}
	probes.Grade(result, claim.Probe, record, max(claim.Claimed, s.run.options.Require))
	result.Duration = reports.ToMillis(time.Since(began))
	for _, attempt := range result.Attempts {
		if attempt.Outcome == reports.Landed && len(attempt.Exchanges) == 1 {
			s.listing.SawWrite(attempt.Exchanges[0].Call)
		}
	}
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
