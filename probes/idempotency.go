package probes

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"math/big"
	"slices"

	"github.com/google/uuid"

	"github.com/guardproof/guardproof/probes/evidence"
	"github.com/guardproof/guardproof/probes/schema"
	"github.com/guardproof/guardproof/reports"
	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/match"
	"github.com/guardproof/guardproof/target/spec"
)

// Idempotency repeats one intended write in every way that a client might, and counts its effects.
type Idempotency struct {
	conf.Meta
	Write   Call        `conf:"write,required" doc:"The call to repeat."`
	Key     string      `conf:"key" doc:"The argument that holds its key. The probe fills it in."`
	Again   *Call       `conf:"again" doc:"With no key: the same write as a new intention."`
	Count   StatePath   `conf:"count,required" doc:"A JSONPath to a number or a list that each effect raises."`
	Between []spec.Step `conf:"between" doc:"Steps that make a second effect possible."`
}

// Validate checks that there is one way to mean the write anew.
func (p *Idempotency) Validate(d *conf.Decoder) {
	p.OneOf(d, "an idempotency claim", "key", "again")
	if p.Write.Pos.File != nil && p.Write.Call == "" {
		d.Fail(p.Write.Pos, "write must be a call", "")
	}
}

const (
	newIntention evidence.ID = "anew"
	sentTwice    evidence.ID = "twice"
	keyless      evidence.ID = "keyless"
	atOnce       evidence.ID = "at once"
	replyLost    evidence.ID = "lost"
	restarted    evidence.ID = "restarted"
	burstSize                = 8
)

// keyed is the write under a key that nothing else has used.
func (p *Idempotency) keyed(r *evidence.Record, use evidence.ID) spec.Step {
	if p.Key == "" {
		return p.Write.Step
	}
	// Some servers accept only a UUID of version 4.
	key := uuid.NewHash(sha256.New(), r.Seed, []byte(use), 4)
	if _, numeric := schema.At(p.Write.Args.Value, p.Key).(json.Number); numeric {
		return p.Write.with(p.Key, json.Number(fmt.Sprint(key.ID()>>1|1))).Step
	}
	return p.Write.with(p.Key, key.String()).Step
}

// Needs asks for nothing beyond its calls.
func (*Idempotency) Needs() Needs { return Needs{} }

// Plan reads the count on both sides of each write, so that what happens between them is not counted.
func (p *Idempotency) Plan(r *evidence.Record) []evidence.Attempt {
	type moves = []evidence.Move
	read, await := evidence.Do(evidence.Session.Read), evidence.Do(evidence.Session.AwaitMeasure)
	plan := func(id evidence.ID, name string, parts ...moves) evidence.Attempt {
		return evidence.Attempt{
			ID: id, Name: name, Control: id == newIntention, Mode: p.Write.Mode, Measure: p.Count.Path,
			Moves: append(moves{read}, slices.Concat(parts...)...),
		}
	}
	first := func(write spec.Step) moves { return moves{evidence.Send("", write), await, read} }
	// An effect may come in parts, which must all be in before it is measured or the server is stopped.
	whole := func(write spec.Step) moves { return slices.Insert(first(write), 2, evidence.Hold(r.Settle)) }
	then := func(write spec.Step) moves {
		return moves{evidence.Assist("between", p.Between...), read, evidence.Send("", write)}
	}
	anew := p.keyed(r, newIntention.Sub(2))
	if p.Again != nil {
		anew = p.Again.Step
	}
	loseReply := evidence.Do(func(s evidence.Session) error {
		s.Cancel()
		s.Reconnect()
		return s.Read()
	})
	twice, lost, again := p.keyed(r, sentTwice), p.keyed(r, replyLost), p.keyed(r, restarted)
	attempts := []evidence.Attempt{
		plan(newIntention, "written again as a new intention", whole(p.keyed(r, newIntention)), then(anew), moves{await}),
		plan(sentTwice, "sent twice", first(twice), then(twice)),
		plan(atOnce, "sent 8 times at once", moves{burst(slices.Repeat([]spec.Step{p.keyed(r, atOnce)}, burstSize)), await}),
		plan(replyLost, "sent again after its reply was lost", moves{evidence.Begin("", lost), await, loseReply}, then(lost)),
	}
	if r.Restartable {
		attempts = append(attempts, plan(restarted, "sent again after a restart", whole(again), moves{evidence.Do(evidence.Session.Restart)}, then(again)))
	}
	if p.Key != "" {
		unkeyed := p.Write.with(p.Key, match.Missing{}).Step
		attempts = append(attempts, plan(keyless, "sent twice with no key", first(unkeyed), then(unkeyed)))
	}
	return attempts
}

func burst(steps []spec.Step) evidence.Move {
	return evidence.Move{Steps: steps, Run: func(s evidence.Session) error {
		s.Burst(steps...)
		return nil
	}}
}

// Judge gives refused for one effect each time, checked if only a call with no key doubles, else advised.
func (p *Idempotency) Judge(r *evidence.Record) evidence.Finding {
	var f evidence.Finding
	attempts := p.Plan(r)
	effect, doubt := p.oneEffect(r, r.Tries[newIntention])
	if f.Unsure(cmp.Or(checkSpelling(r, r.Tries[newIntention], p.Write), p.checkKey(r), doubt)) {
		return f
	}
	f.Saw(r.Tries[newIntention], reports.Landed)
	for _, attempt := range attempts[1:] {
		try := r.Of(attempt)
		rises, doubt := p.rises(r, try)
		if f.Unsure(doubt) {
			continue
		}
		total := new(big.Rat)
		for _, rise := range rises {
			total.Add(total, rise)
		}
		f.Saw(try, map[bool]reports.Outcome{true: reports.Landed, false: reports.NotLanded}[total.Sign() > 0])
		how := fmt.Sprintf("%s, the write raised %s by %s, where one effect is %s", try.Name, p.Count, total.RatString(), effect.RatString())
		switch order := total.Cmp(effect); {
		case order > 0 && try.ID == keyless:
			f.Lower(reports.Checked, "the key is optional: "+how, try)
		case order > 0:
			f.Holes = append(f.Holes, try.Name)
			f.Lower(reports.Advised, how, try)
		case order < 0 && try.ID != keyless:
			f.Unsure(evidence.Doubtf(try, "Make sure that the write succeeds each time that it is new.", "the write raised %s by %s, less than one effect", p.Count, total.RatString()))
		case rises[0].Sign() <= 0 && try.ID != keyless:
			f.Unsure(evidence.Doubtf(try, "Make sure that the write succeeds each time that it is new.", "the first write did not raise %s, so the second was no repeat", p.Count))
		default:
			f.Unsure(p.repeatWasHeard(r, try))
			f.Lower(reports.Refused, "the write had one effect however it was repeated", try)
		}
	}
	if f.Grade != reports.Advised {
		f.Unsure(p.checkUncounted(r))
	}
	if !r.Restartable {
		f.Notes = append(f.Notes, "Not tried: a repeat after a restart, since the harness did not start the server.")
	}
	return f
}

func (p *Idempotency) checkKey(r *evidence.Record) *evidence.Doubt {
	tool, listed := r.Tools[modeOf(r, p.Write)].Find(p.Write.Call)
	if p.Key == "" || !listed || hasArgument(p.Write, p.Key) || tool.Schema().Mentions(p.Key) {
		return nil
	}
	return &evidence.Doubt{Reason: fmt.Sprintf("%q is not an argument of %s", p.Key, tool.Name), Next: "Correct `key`, or put that argument in the write's `args` if it is right."}
}

// checkUncounted doubts `count` when something else grows more for one intention, sent many times, than for two.
func (p *Idempotency) checkUncounted(r *evidence.Record) *evidence.Doubt {
	growth := func(try *evidence.Try) map[string]int {
		added := map[string]int{}
		for _, change := range try.Changes {
			after, _ := conf.FromJSON(change.After)
			if list, _ := after.([]any); change.Before == nil && !evidence.LogLike(change.Path) {
				added[try.Place(change)] += max(len(list), 1)
			}
		}
		return added
	}
	burst := r.Tries[atOnce]
	usual, grown := growth(r.Tries[newIntention]), growth(burst)
	for _, place := range slices.Sorted(maps.Keys(grown)) {
		if usual[place] > 0 && grown[place] >= burstSize && grown[place] > usual[place] {
			return evidence.Doubtf(burst, "If that is the write's effect, point `count` there. If it is only a log, add it to the observer's `ignore`.",
				"%s grew with every repeat, and `count` does not look there", place)
		}
	}
	return nil
}

// oneEffect is how much one write raises the count, as the control shows it.
func (p *Idempotency) oneEffect(r *evidence.Record, control *evidence.Try) (*big.Rat, *evidence.Doubt) {
	rises, doubt := p.rises(r, control)
	if doubt != nil {
		return nil, doubt
	}
	for i, exchange := range control.Tested() {
		if exchange.Reply == nil {
			return nil, evidence.Unanswered(control, exchange)
		}
		if rises[i].Sign() <= 0 {
			next := []string{"Correct the write, or point `count` at what it raises.", "Add `between` steps that make a second effect possible, or check that `key` or `again` makes it a new intention."}[i]
			return nil, evidence.Doubtf(control, next, "the %s write must raise %s, and did not; the reply was %s", []string{"first", "second"}[i], p.Count, evidence.Quote(exchange.Reply.Text))
		}
	}
	return rises[0], nil
}

// rises is how much the count rose within each pair of readings.
func (p *Idempotency) rises(r *evidence.Record, try *evidence.Try) ([]*big.Rat, *evidence.Doubt) {
	if try.Problem != "" {
		return nil, r.Unclear(try)
	}
	var rises []*big.Rat
	for pair := range slices.Chunk(try.Measured, 2) {
		before, after := countOf(pair[0].Value()), countOf(pair[len(pair)-1].Value())
		if before == nil || after == nil {
			return nil, evidence.Doubtf(try, "Point `count` at a number or a list.", "%s is %s", p.Count, conf.Shorten(match.Describe(pair[len(pair)-1].Value()), 120))
		}
		rises = append(rises, after.Sub(after, before))
	}
	return rises, nil
}

// countOf takes a missing value for zero, since a first write often creates the list.
func countOf(value any) *big.Rat {
	switch value := value.(type) {
	case match.Missing:
		return new(big.Rat)
	case json.Number:
		count, _ := new(big.Rat).SetString(string(value))
		return count
	case []any:
		return big.NewRat(int64(len(value)), 1)
	case map[string]any:
		return big.NewRat(int64(len(value)), 1)
	case match.Selection:
		if len(value) == 1 {
			if number, ok := value[0].(json.Number); ok {
				return countOf(number)
			}
		}
		return big.NewRat(int64(len(value)), 1)
	}
	return nil
}

// repeatWasHeard returns nil if it was the key, and not some other failure, that kept a repeat from writing.
func (p *Idempotency) repeatWasHeard(r *evidence.Record, try *evidence.Try) *evidence.Doubt {
	if doubt := try.Silence(); doubt != nil {
		return doubt
	}
	if try.Last().Reply == nil {
		return evidence.Unanswered(try, try.Last())
	}
	// A server may reject a known key, but then it does so for a plain repeat too.
	last, plain := try.Last().Reply, r.Tries[sentTwice].Last().Reply
	if len(try.Tested()) == 2 && try.ID != keyless && last.IsError && (plain == nil || !plain.IsError) {
		return evidence.Doubtf(try, "If the write needs something done first, such as logging in again, add that to `between`.", "the repeat failed with %s, which a plain repeat does not", evidence.Quote(last.Text))
	}
	return r.WatchedEnough(try)
}
