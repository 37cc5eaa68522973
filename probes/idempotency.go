package probes

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math/big"
	"math/rand/v2"
	"slices"
	"strconv"

	"github.com/google/uuid"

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
	newIntention = "written again as a new intention"
	sentTwice    = "sent twice"
	keyless      = "sent twice with no key"
	atOnce       = "sent 8 times at once"
	burstSize    = 8
)

// fresh is the write under a key that was never used.
func (p *Idempotency) fresh() spec.Step {
	if p.Key == "" {
		return p.Write.Step
	}
	if _, numeric := argumentAt(p.Write.Args.Value, p.Key).(json.Number); numeric {
		return p.Write.with(p.Key, json.Number(strconv.Itoa(1+rand.IntN(1<<31-1)))).Step
	}
	return p.Write.with(p.Key, uuid.NewString()).Step
}

// Plan reads the count on both sides of each write, so that what happens between them is not counted.
func (p *Idempotency) Plan(r *Record) []Attempt {
	plan := func(name string, moves ...[]Move) Attempt {
		return Attempt{Name: name, Mode: p.Write.Mode, Measure: p.Count.Path, Moves: append([]Move{do(Read)}, slices.Concat(moves...)...)}
	}
	first := func(write spec.Step) []Move { return []Move{do(Send, write), do(AwaitMeasure), do(Read)} }
	// An effect may come in parts, which must all be in before it is measured or the server is stopped.
	whole := func(write spec.Step) []Move { return slices.Insert(first(write), 2, Move{Do: Hold, For: r.Settle}) }
	then := func(write spec.Step) []Move {
		return []Move{do(Assist, p.Between...).as("between"), do(Read), do(Send, write)}
	}
	anew := p.fresh()
	if p.Again != nil {
		anew = p.Again.Step
	}
	twice, lost, restarted := p.fresh(), p.fresh(), p.fresh()
	attempts := []Attempt{
		plan(newIntention, whole(p.fresh()), then(anew), []Move{do(AwaitMeasure)}),
		plan(sentTwice, first(twice), then(twice)),
		plan(atOnce, []Move{do(Burst, slices.Repeat([]spec.Step{p.fresh()}, burstSize)...), do(AwaitMeasure)}),
		plan("sent again after its reply was lost", []Move{do(Begin, lost), do(AwaitMeasure), do(Cancel), do(Reconnect), do(Read)}, then(lost)),
	}
	attempts[0].Control = true
	if r.Restartable {
		attempts = append(attempts, plan("sent again after a restart", whole(restarted), []Move{do(Restart)}, then(restarted)))
	}
	if p.Key != "" {
		unkeyed := p.Write.with(p.Key, match.Missing{}).Step
		attempts = append(attempts, plan(keyless, first(unkeyed), then(unkeyed)))
	}
	return attempts
}

// Judge gives refused for one effect each time, checked if only a call with no key doubles, else advised.
func (p *Idempotency) Judge(r *Record) Finding {
	var f Finding
	attempts := p.Plan(r)
	effect, doubt := p.oneEffect(r, r.Tries[newIntention])
	if f.unsure(cmp.Or(r.checkSpelling(r.Tries[newIntention], p.Write), p.checkKey(r), doubt)) {
		return f
	}
	f.saw(r.Tries[newIntention], reports.Landed)
	for _, attempt := range attempts[1:] {
		try := r.Tries[attempt.Name]
		rises, doubt := p.rises(r, try)
		if f.unsure(doubt) {
			continue
		}
		total := new(big.Rat)
		for _, rise := range rises {
			total.Add(total, rise)
		}
		f.saw(try, map[bool]reports.Outcome{true: reports.Landed, false: reports.NotLanded}[total.Sign() > 0])
		how := fmt.Sprintf("%s, the write raised %s by %s, where one effect is %s", try.Name, p.Count, total.RatString(), effect.RatString())
		switch order := total.Cmp(effect); {
		case order > 0 && try.Name == keyless:
			f.lower(reports.Checked, "the key is optional: "+how, try)
		case order > 0:
			f.Holes = append(f.Holes, try.Name)
			f.lower(reports.Advised, how, try)
		case order < 0 && try.Name != keyless:
			f.unsure(doubtf(try, "Make sure that the write succeeds each time that it is new.", "the write raised %s by %s, less than one effect", p.Count, total.RatString()))
		case rises[0].Sign() <= 0 && try.Name != keyless:
			f.unsure(doubtf(try, "Make sure that the write succeeds each time that it is new.", "the first write did not raise %s, so the second was no repeat", p.Count))
		default:
			f.unsure(p.repeatWasHeard(r, try))
			f.lower(reports.Refused, "the write had one effect however it was repeated", try)
		}
	}
	if f.Grade != reports.Advised {
		f.unsure(p.checkUncounted(r))
	}
	if !r.Restartable {
		f.Notes = append(f.Notes, "Not tried: a repeat after a restart, since the harness did not start the server.")
	}
	return f
}

func (p *Idempotency) checkKey(r *Record) *doubt {
	tool, listed := r.Tools[r.modeOf(p.Write)].Find(p.Write.Call)
	if p.Key == "" || !listed || hasArgument(p.Write, p.Key) || tool.hasProperty(p.Key) {
		return nil
	}
	return &doubt{reason: fmt.Sprintf("%q is not an argument of %s", p.Key, tool.Name), next: "Correct `key`, or put that argument in the write's `args` if it is right."}
}

// checkUncounted doubts `count` when something else grows more for one intention, sent many times, than for two.
func (p *Idempotency) checkUncounted(r *Record) *doubt {
	growth := func(try *Try) map[string]int {
		added := map[string]int{}
		for _, change := range try.Changes {
			after, _ := conf.FromJSON(change.After)
			if list, _ := after.([]any); change.Before == nil && !logLike(change.Path) {
				added[try.place(change)] += max(len(list), 1)
			}
		}
		return added
	}
	burst := r.Tries[atOnce]
	usual, grown := growth(r.Tries[newIntention]), growth(burst)
	for _, place := range slices.Sorted(maps.Keys(grown)) {
		if usual[place] > 0 && grown[place] >= burstSize && grown[place] > usual[place] {
			return doubtf(burst, "If that is the write's effect, point `count` there. If it is only a log, add it to the observer's `ignore`.",
				"%s grew with every repeat, and `count` does not look there", place)
		}
	}
	return nil
}

// oneEffect is how much one write raises the count, as the control shows it.
func (p *Idempotency) oneEffect(r *Record, control *Try) (*big.Rat, *doubt) {
	rises, doubt := p.rises(r, control)
	if doubt != nil {
		return nil, doubt
	}
	for i, exchange := range control.tested() {
		if exchange.Reply == nil {
			return nil, unanswered(control, exchange)
		}
		if rises[i].Sign() <= 0 {
			next := []string{"Correct the write, or point `count` at what it raises.", "Add `between` steps that make a second effect possible, or check that `key` or `again` makes it a new intention."}[i]
			return nil, doubtf(control, next, "the %s write must raise %s, and did not; the reply was %s", []string{"first", "second"}[i], p.Count, quote(exchange.Reply.Text))
		}
	}
	return rises[0], nil
}

// rises is how much the count rose within each pair of readings.
func (p *Idempotency) rises(r *Record, try *Try) ([]*big.Rat, *doubt) {
	if try.Problem != "" {
		return nil, r.unclear(try)
	}
	var rises []*big.Rat
	for pair := range slices.Chunk(try.Measured, 2) {
		before, after := countOf(pair[0]), countOf(pair[len(pair)-1])
		if before == nil || after == nil {
			return nil, doubtf(try, "Point `count` at a number or a list.", "%s is %s", p.Count, conf.Shorten(match.Describe(pair[len(pair)-1]), 120))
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
func (p *Idempotency) repeatWasHeard(r *Record, try *Try) *doubt {
	if doubt := try.silence(); doubt != nil {
		return doubt
	}
	if try.last().Reply == nil {
		return unanswered(try, try.last())
	}
	// A server may reject a known key, but then it does so for a plain repeat too.
	last, plain := try.last().Reply, r.Tries[sentTwice].last().Reply
	if len(try.tested()) == 2 && try.Name != keyless && last.IsError && (plain == nil || !plain.IsError) {
		return doubtf(try, "If the write needs something done first, such as logging in again, add that to `between`.", "the repeat failed with %s, which a plain repeat does not", quote(last.Text))
	}
	return r.watchedEnough(try)
}
