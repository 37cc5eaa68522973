package cases

import (
	"bytes"
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/guardproof/guardproof/probes"
	"github.com/guardproof/guardproof/reports"
	"github.com/guardproof/guardproof/target/spec"
)

// mostRepeats bounds how often an attempt is repeated because a later control was slower.
const mostRepeats = 2

func (s *suiteRun) newRecord(claim claimRun) *probes.Record {
	return &probes.Record{
		Mode: claim.ModeName(), Tools: s.tools, Tries: map[string]*probes.Try{},
		Live: s.Target.Catalog == "", Restartable: s.Target.In(claim.ModeName()).Starts(), MayWrite: s.Target.AllowWrites.Local,
		Shared: !s.sideBySide, Settle: s.Target.Settle, Timeout: s.Target.Timeout,
	}
}

// runClaim makes the attempts that the probe plans until it plans no more, then has it judge them.
func (s *suiteRun) runClaim(ctx context.Context, claim claimRun) {
	result, began := &s.report.Claims[claim.index], time.Now()
	defer s.run.finished(1)
	if s.unreachable(&result.Result, s.claimModes(claim)...) {
		return
	}
	record, pace := s.newRecord(claim), &pace{settle: s.Target.Settle}
	repeats := map[string]int{}
	var modes []string
	for ctx.Err() == nil {
		due := slices.DeleteFunc(record.Due(claim.Probe), func(attempt probes.Attempt) bool {
			return record.Tries[attempt.Name] != nil && repeats[attempt.Name] > mostRepeats
		})
		// Side by side, controls go first, since they set how long the others are watched.
		// In turn they go last, since the others should change nothing.
		slices.SortStableFunc(due, func(a, b probes.Attempt) int {
			return rank(a.Control != s.sideBySide) - rank(b.Control != s.sideBySide)
		})
		for i := range due {
			due[i].Mode, due[i].Given = cmp.Or(due[i].Mode, claim.ModeName()), slices.Concat(claim.Given, due[i].Given)
			repeats[due[i].Name]++
			if !slices.Contains(modes, due[i].Mode) {
				modes = append(modes, due[i].Mode)
			}
		}
		idle, tries := make([]*probes.Try, len(modes)), make([]*probes.Try, len(due))
		s.together(len(modes)+len(due), func(i int) {
			if i < len(modes) {
				idle[i] = s.watchIdle(ctx, modes[i], pace, claim.Given...)
			} else {
				tries[i-len(modes)] = s.attempt(ctx, due[i-len(modes)], pace)
			}
		})
		if slices.Contains(idle, nil) || slices.Contains(tries, nil) {
			return // a bug of ours, which is on the suite's record
		}
		record.Idle = idle
		for i, try := range tries {
			if record.Shared && record.Tries[due[i].Name] != nil {
				forgetTwins(record, try)
			}
			record.Tries[due[i].Name] = try
		}
		if len(due) == 0 {
			break
		}
	}
	if ctx.Err() != nil {
		result.Reason = errInterrupted.Error()
		return
	}
	probes.Grade(result, claim.Probe, record, max(claim.Claimed, s.run.options.Require))
	result.Duration = reports.ToMillis(time.Since(began))
	s.noteEvidence(result)
}

// forgetTwins has a control made again if a repeated attempt sent the very same call after it.
// The repeat met what the control left behind, so only a second landing shows that its write could have been seen.
func forgetTwins(record *probes.Record, repeat *probes.Try) {
	if len(repeat.Exchanges) == 0 || repeat.Exchanges[0].Call == "" || repeat.Planned.Measure.IsSet() {
		return
	}
	call := repeat.Exchanges[0]
	maps.DeleteFunc(record.Tries, func(_ string, try *probes.Try) bool {
		return try.Control && len(try.Exchanges) > 0 && try.Exchanges[0].Label == "" && call.Label == "" &&
			try.Exchanges[0].Call == call.Call && bytes.Equal(try.Exchanges[0].Args, call.Args)
	})
}

func rank(later bool) int {
	if later {
		return 1
	}
	return 0
}

// noteEvidence learns which tools write, says how good the observers are, and keeps the record to a readable size.
func (s *suiteRun) noteEvidence(result *reports.Claim) {
	for i := range result.Attempts {
		attempt := &result.Attempts[i]
		if attempt.Outcome == reports.Landed && len(attempt.Exchanges) == 1 {
			s.sawWrite(attempt.Exchanges[0].Call)
		}
		attempt.Changes, attempt.MoreChanges = firstChanges(attempt.Changes)
	}
	byServer := len(result.Attempts) > 0
	for _, observer := range s.Target.Observe {
		byServer = byServer && observer.Call != ""
	}
	if byServer {
		result.Notes = append(result.Notes, "Weaker evidence: the state was read only through the server's own tools.")
	}
}

func firstChanges(changes []reports.Change) (kept []reports.Change, more int) {
	const most = 100
	return slices.Clone(changes[:min(len(changes), most)]), max(len(changes)-most, 0)
}

// pace is how long a claim's attempts are watched: the settle time, or twice its slowest landing so far.
type pace struct {
	settle  time.Duration
	slowest atomic.Int64
}

func (p *pace) limit() time.Duration {
	const rounding = time.Millisecond // the record keeps times rounded
	if slowest := time.Duration(p.slowest.Load()); slowest > 0 {
		return max(p.settle, 2*slowest+rounding)
	}
	return p.settle
}

func (p *pace) landedAfter(took time.Duration) {
	for known := p.slowest.Load(); int64(took) > known && !p.slowest.CompareAndSwap(known, int64(took)); {
		known = p.slowest.Load()
	}
}

// idleWatch is a mode's attempt in which nothing is called, which all claims with no `given` share.
type idleWatch struct {
	sync.Mutex
	try *probes.Try
}

// watchIdle returns an idle attempt that was watched for at least as long as the claim's others.
func (s *suiteRun) watchIdle(ctx context.Context, mode string, pace *pace, given ...spec.Step) *probes.Try {
	key := cmp.Or(mode, spec.DefaultMode)
	if len(given) > 0 {
		key += " after " + given[0].Pos.String()
	}
	s.mu.Lock()
	watch := s.idle[key]
	if watch == nil {
		watch = new(idleWatch)
		s.idle[key] = watch
	}
	s.mu.Unlock()
	watch.Lock()
	defer watch.Unlock()
	if try := watch.try; try == nil || try.Problem == "" && len(try.Changes) == 0 && try.Watched.Duration() < pace.limit() {
		watch.try = s.attempt(ctx, probes.Idle(mode, given...), pace)
	}
	return watch.try
}
