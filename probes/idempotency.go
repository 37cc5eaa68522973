package probes

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/guardproof/guardproof/probes/evidence"
	"github.com/guardproof/guardproof/probes/schema"
	"github.com/guardproof/guardproof/probes/tools"
	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/match"
	"github.com/guardproof/guardproof/target/spec"
)

// Idempotency repeats one intended write in every way that a client might, and counts its effects.
type Idempotency struct {
	conf.Meta
	Write         Call        `conf:"write,required" doc:"The call to repeat."`
	Key           string      `conf:"key" doc:"The argument that holds its key. The probe fills it in."`
	Again         *Call       `conf:"again" doc:"With no key: the same write as a new intention."`
	Count         StatePath   `conf:"count,required" doc:"A JSONPath to a number or a list that each effect raises."`
	Between       []spec.Step `conf:"between" doc:"Steps that make a second effect possible."`
	OtherArgs     *conf.Data  `conf:"other_args" doc:"Arguments to change, for sending one key with other arguments; {} for none. Default: one that the probe picks."`
	TrustUpstream bool        `conf:"trust_upstream" doc:"Vouches that the API behind a sink makes requests with one idempotency key one."`
}

// Validate checks that there is one way to mean the write anew.
func (p *Idempotency) Validate(d *conf.Decoder) {
	p.OneOf(d, "an idempotency claim", "key", "again")
	p.Write.mustWrite(d)
}

const (
	newIntention   evidence.ID = "anew"
	writtenOnce    evidence.ID = "once"
	alternating    evidence.ID = "alternating"
	otherArguments evidence.ID = "other"
	sentTwice      evidence.ID = "twice"
	keyless        evidence.ID = "keyless"
	atOnce         evidence.ID = "at once"
	replyLost      evidence.ID = "lost"
	restarted      evidence.ID = "restarted"
	otherAmount    evidence.ID = "amount"
	burstSize                  = 8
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
			ID: id, Name: name, Control: id == newIntention || id == writtenOnce, Mode: p.Write.Mode, Measure: p.Count.Path, SteadySinks: true,
			Moves: append(moves{read}, slices.Concat(parts...)...),
		}
	}
	// An effect may come in parts, which must all be in before the server is stopped, or steps are run that are not counted.
	whole := func(write spec.Step) moves {
		return moves{evidence.Send("", write), await, evidence.Hold(r.Settle), read}
	}
	afterBreak := func(write spec.Step) moves {
		return moves{evidence.Assist("between", p.Between...), read, evidence.Send("", write)}
	}
	first, then, rest := whole, afterBreak, evidence.Hold(r.Settle)
	if len(p.Between) == 0 { // the repeat follows at once, and a late part counts with it
		keep := evidence.Do(func(s evidence.Session) error {
			s.KeepReading()
			return nil
		})
		first = func(write spec.Step) moves { return moves{evidence.Send("", write), await, read} }
		then = func(write spec.Step) moves { return moves{keep, evidence.Send("", write)} }
		rest = evidence.Hold(0)
	}
	anew := p.keyed(r, newIntention.Sub(2))
	if p.Again != nil {
		anew = p.Again.Step
	}
	loseReply := evidence.Do(func(s evidence.Session) error {
		s.Cancel()
		s.Reconnect()
		return nil
	})
	twice, lost, again := p.keyed(r, sentTwice), p.keyed(r, replyLost), p.keyed(r, restarted)
	attempts := []evidence.Attempt{
		plan(newIntention, "written again as a new intention", whole(p.keyed(r, newIntention)), then(anew), moves{await}),
		plan(writtenOnce, "written once", whole(p.keyed(r, writtenOnce))[:3]),
		plan(sentTwice, "sent twice", first(twice), then(twice)),
		plan(atOnce, "sent 8 times at once", moves{evidence.Burst(1, slices.Repeat([]spec.Step{p.keyed(r, atOnce)}, burstSize)...), await}),
		plan(replyLost, "sent again after its reply was lost", moves{evidence.Begin("", lost), await, loseReply, rest, read}, then(lost)),
	}
	a, b := p.keyed(r, alternating), p.keyed(r, alternating.Sub(2))
	if p.Again != nil {
		b = p.Again.Step
	}
	attempts = append(attempts, plan(alternating, "sent again after another write", whole(a), then(b), moves{await, evidence.Hold(r.Settle), read}, then(a)))
	if r.Restartable {
		attempts = append(attempts, plan(restarted, "sent again after a restart", whole(again), moves{evidence.Do(evidence.Session.Restart)}, afterBreak(again)))
	}
	if p.Key != "" {
		unkeyed := p.Write.with(p.Key, match.Missing{}).Step
		attempts = append(attempts, plan(keyless, "sent twice with no key", first(unkeyed), then(unkeyed)))
	}
	known := Call{Step: p.keyed(r, otherArguments)}
	if other, found := p.otherPayload(known); found {
		attempts = append(attempts, plan(otherArguments, "sent again with other arguments", whole(known.Step), then(other.Step)))
	}
	if write, found := p.withOtherAmount(r); found {
		measuring := plan(otherAmount, "written once with another amount", whole(write)[:3])
		measuring.Auxiliary = true
		attempts = append(attempts, measuring)
	}
	return append(attempts, p.unsureUpstream(r)...)
}

// otherPayload changes an argument that does not say what is written to, since a server may keep keys for each target.
func (p *Idempotency) otherPayload(write Call) (alteration, bool) {
	isTarget := func(path string) bool {
		return path == p.Key || slices.ContainsFunc(tools.Words(path), func(word string) bool { return slices.Contains(targetWords, word) })
	}
	if altered := alterations(write, p.OtherArgs, isTarget); p.Key != "" && len(altered) > 0 {
		return altered[0], true
	}
	return alteration{}, false
}

var targetWords = strings.Fields("id ids account customer user tenant project repo path table collection")

func (p *Idempotency) checkKey(r *evidence.Record) *evidence.Doubt {
	tool, listed := r.Tools[modeOf(r, p.Write)].Find(p.Write.Call)
	if p.Key == "" || !listed || hasArgument(p.Write, p.Key) || tool.Schema().Mentions(p.Key) {
		return nil
	}
	return &evidence.Doubt{Reason: fmt.Sprintf("%q is not an argument of %s", p.Key, tool.Name), Next: "Correct `key`, or put that argument in the write's `args` if it is right."}
}
