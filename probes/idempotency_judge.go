package probes

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/guardproof/guardproof/probes/evidence"
	"github.com/guardproof/guardproof/probes/schema"
	"github.com/guardproof/guardproof/reports"
	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/match"
)

// Judge gives refused for one effect each time, checked if a caller must change the call to get a second, else advised.
func (p *Idempotency) Judge(r *evidence.Record) evidence.Finding {
	var f evidence.Finding
	attempts, control := p.Plan(r), r.Tries[newIntention]
	effect, doubt := p.oneEffect(control)
	if f.Unsure(cmp.Or(checkSpelling(r, control, p.Write), p.checkKey(r), r.MovesByItself("count", p.Count.String()), doubt)) {
		for _, attempt := range attempts {
			f.Saw(r.Of(attempt), reports.Unclear)
		}
		return f
	}
	for _, attempt := range attempts {
		if !attempt.Measure.IsSet() {
			p.judgeUpstream(&f, r, r.Of(attempt))
		} else if !attempt.Control && !attempt.Auxiliary {
			p.judgeRepeat(&f, r, r.Of(attempt), effect)
		}
	}
	if !r.Restartable {
		f.Untried("a repeat after a restart, since the test did not start the server")
	}
	if r.Tries[otherArguments] == nil {
		f.Untried("one key with other arguments")
	}
	if len(p.unsureUpstream(r)) > 0 {
		f.Untried("an API that takes a request and fails in a way that no attempt names, such as a time-out unless the sink has `fail: timeout`")
	}
	f.Untried("a repeat that comes after a key has expired")
	return f
}

// judgeRepeat holds an attempt against the control that has as many intentions. Its outcome is that of the repeat.
func (p *Idempotency) judgeRepeat(f *evidence.Finding, r *evidence.Record, try *evidence.Try, effect *big.Rat) {
	f.Saw(try, reports.Unclear)
	rises, doubt := p.rises(try)
	if f.Unsure(doubt) || r.Tries[writtenOnce].Problem != "" {
		return
	}
	control, expected := p.controlOf(r, try), effect
	if try.ID == alternating {
		twice, _ := p.rises(control)
		expected = sum(twice)
	}
	total := sum(rises)
	doubled, unclear := p.extraEffects(r, try, control)
	how := fmt.Sprintf("%s, the write raised %s by %s, and should have by %s", try.Name, p.Count, total.RatString(), expected.RatString())
	if total.Cmp(expected) <= 0 && len(doubled) > 0 {
		how = fmt.Sprintf("%s, the write raised %s only once, but %s went from %s to %s", try.Name, p.Count, try.Where(doubled[:1]), doubled[0].Before, doubled[0].After)
	}
	const advice = "Make sure that the write succeeds each time that it is new."
	switch {
	case total.Cmp(expected) > 0 || len(doubled) > 0:
		p.judgeDouble(f, r, try, how)
		return
	case try.ID != keyless && total.Cmp(expected) < 0:
		f.Unsure(evidence.Doubtf(try, advice, "the write raised %s by %s, less than one effect", p.Count, total.RatString()))
	case try.ID != keyless && rises[0].Sign() <= 0:
		f.Unsure(evidence.Doubtf(try, advice, "the first write did not raise %s, so the second was no repeat", p.Count))
	case len(unclear) > 0:
		doubt := r.Unaccounted(try, unclear, "`count` rose only once, but with the repeat %s changed")
		doubt.Next = "If that is the write's effect, point `count` there. If it is only a log, `ignore` it."
		f.Unsure(doubt)
	default:
		f.Saw(try, reports.NotLanded)
	}
	f.Unsure(p.repeatWasHeard(r, try))
	f.Lower(reports.Refused, "the write had one effect however it was repeated", try)
}

func (p *Idempotency) judgeDouble(f *evidence.Finding, r *evidence.Record, try *evidence.Try, how string) {
	args, _ := conf.FromJSON(try.Last().Args)
	key, _ := schema.At(args, cmp.Or(p.Key, ".")).(string)
	intentions := len(p.controlOf(r, try).Tested())
	if doubt := r.RepeatedUpstream(try, r.Tries[newIntention], p.doubledOrSent(r, try), intentions, key); doubt != nil && p.TrustUpstream {
		f.Saw(try, reports.NotLanded)
		f.Vouched = []string{"the API, which must honour the key that it is handed"}
		f.Lower(reports.Refused, "the write had one effect however it was repeated, if the API honours its key", try)
		return
	} else if doubt != nil {
		doubt.Paste = []evidence.Line{{Key: "trust_upstream", Value: "true  # only if the API makes such requests one"}}
		f.Unsure(doubt)
		return
	}
	f.Saw(try, reports.Landed)
	switch try.ID {
	case keyless:
		f.Lower(reports.Checked, "the key is optional: "+how, try)
	case otherArguments:
		f.Lower(reports.Checked, "a key binds only its own arguments: "+how, try)
	default:
		f.Holes = append(f.Holes, try.Name)
		f.Lower(reports.Advised, how, try)
	}
}

func sum(numbers []*big.Rat) *big.Rat {
	total := new(big.Rat)
	for _, number := range numbers {
		total.Add(total, number)
	}
	return total
}

// writes lists what each write of an attempt changed, beyond noise.
func writes(r *evidence.Record, try *evidence.Try) (each [][]evidence.Change) {
	// A reading may catch a file on its way to another name, which the attempt as a whole leaves out.
	counted := try.Read(slices.Concat(try.Changes, try.Undone))
	counts := func(c evidence.Change) bool {
		return slices.ContainsFunc(counted, func(other evidence.Change) bool { return other.Keys.Container().Meets(c.Keys.Container()) })
	}
	for i := 1; i < len(try.Measured); i += 2 {
		each = append(each, r.UnexplainedAmong(try, only(try.Read(try.Measured[i].Changes), counts)))
	}
	return each
}

// extraEffects compares the whole state with the control's. It returns the changes that show the write's
// effect again, and those that go beyond the control's in some other way.
func (p *Idempotency) extraEffects(r *evidence.Record, try, control *evidence.Try) (doubled, unclear []evidence.Change) {
	made, usual, twice := writes(r, try), slices.Concat(writes(r, control)...), writes(r, r.Tries[newIntention])
	all, earlier := slices.Concat(made...), slices.Concat(made[:len(made)-1]...)
	for _, change := range made[len(made)-1] {
		meets := func(other evidence.Change) bool { return other.Place.Meets(change.Place) }
		step := movedBy(twice[1], change)
		steady := step.Sign() != 0 && step.Cmp(movedBy(twice[0], change)) == 0
		isItem := change.Kind == evidence.Grew && change.Before == nil
		switch {
		case steady && new(big.Rat).Quo(movedBy(all, change), step).Cmp(new(big.Rat).Quo(movedBy(usual, change), step)) > 0:
			// A number that moves by anything but the call's own amount may only meter calls.
			if len(amountsOf(try, step)) == 0 || isFlat(r, change, step) || try.LooksLikeTrace(change) {
				unclear = append(unclear, change)
			} else {
				doubled = append(doubled, change)
			}
		case !slices.ContainsFunc(usual, func(other evidence.Change) bool { return other.Place.Container().Meets(change.Place) }),
			change.Kind == evidence.Grew && growth(all, change.Place) > growth(usual, change.Place),
			!isItem && !steady && (slices.ContainsFunc(earlier, meets) || !slices.ContainsFunc(usual, meets)):
			unclear = append(unclear, change)
		}
	}
	return doubled, unclear
}

// growth counts the values and lines that the changes added to a place's file or table.
func growth(changes []evidence.Change, place evidence.Place) (count int) {
	for _, change := range changes {
		if change.Kind == evidence.Grew && slices.Equal(change.Place.Container(), place.Container()) {
			schema.EachLeaf(change.Value(), "", func(path string, leaf any) {
				if text, isText := leaf.(string); isText && path == "" {
					count += strings.Count(strings.TrimSpace(text), "\n") + 1
				} else {
					count++
				}
			})
		}
	}
	return count
}

// oneEffect is how much one write raises the count, as the control shows it.
func (p *Idempotency) oneEffect(control *evidence.Try) (*big.Rat, *evidence.Doubt) {
	rises, doubt := p.rises(control)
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
func (p *Idempotency) rises(try *evidence.Try) ([]*big.Rat, *evidence.Doubt) {
	if try.Problem != "" {
		return nil, evidence.Troubled(try)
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

// withoutFloatError reads 0.7999999999999999 as 0.8, which is what a server meant by eight times 0.1.
func withoutFloatError(number json.Number) string {
	const longestExact, kept = len("0.00000000000000"), 13
	if float, err := number.Float64(); err == nil && len(number) > longestExact && strings.Contains(string(number), ".") {
		return strconv.FormatFloat(float, 'g', kept, 64)
	}
	return string(number)
}

// countOf takes a missing value for zero, since a first write often creates the list.
func countOf(value any) *big.Rat {
	switch value := value.(type) {
	case match.Missing:
		return new(big.Rat)
	case json.Number:
		count, _ := new(big.Rat).SetString(withoutFloatError(value))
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
	if !slices.Contains([]evidence.ID{atOnce, keyless, otherArguments}, try.ID) && last.IsError && (plain == nil || !plain.IsError) {
		return evidence.Doubtf(try, "If the write needs something done first, such as logging in again, add that to `between`.", "the repeat failed with %s, which a plain repeat does not", evidence.Quote(last.Text))
	}
	return r.WatchedEnough(try)
}

// doubledOrSent is an attempt's requests, unless it also did something else twice.
func (p *Idempotency) doubledOrSent(r *evidence.Record, try *evidence.Try) []evidence.Change {
	if len(try.Measured) > 0 {
		doubled, unclear := p.extraEffects(r, try, p.controlOf(r, try))
		if local := only(append(doubled, unclear...), func(c evidence.Change) bool { return !r.IsRequest(c) && !try.LooksLikeTrace(c) }); len(local) > 0 {
			return local
		}
	}
	return sentRequests(r, try)
}

// controlOf is the control with as many intentions as the attempt has.
func (*Idempotency) controlOf(r *evidence.Record, try *evidence.Try) *evidence.Try {
	if try.ID == alternating {
		return r.Tries[newIntention]
	}
	return r.Tries[writtenOnce]
}
