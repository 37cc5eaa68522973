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
	"github.com/guardproof/guardproof/target/spec"
)

// Race sends writes at once, and holds their effect against the same writes sent in turn.
type Race struct {
	conf.Meta
	Write     Call           `conf:"write,required" doc:"The call. In its arguments, ${n} differs for each caller."`
	Count     StatePath      `conf:"count,required" doc:"A JSONPath to a number or a list that each write raises."`
	AtMost    *int           `conf:"at_most" doc:"A cap on count that must hold."`
	Processes int            `conf:"processes" doc:"How many servers share the world's state. Default 1."`
	Refusal   *match.Matcher `conf:"refusal" doc:"A matcher on a refusal that is not an error."`
}

const (
	inTurn evidence.ID = "in turn"
	raceID evidence.ID = "race"
)

const (
	raceRounds  = 3
	mostCallers = 64
)

// Validate checks that the write is a call, and the numbers are ones that can be tried.
func (p *Race) Validate(d *conf.Decoder) {
	p.Write.mustWrite(d)
	if p.Has("processes") && (p.Processes < 1 || p.Processes > burstSize) {
		d.Fail(p.At("processes"), fmt.Sprintf("processes is from 1 to %d", burstSize), "")
	}
}

// Needs names the variable that the probe sets.
func (*Race) Needs() Needs { return Needs{Variables: []string{"n"}} }

// callers is the write once for each, enough of them to pass any cap that is within reach.
func (p *Race) callers() (steps []spec.Step) {
	count := burstSize
	if p.AtMost != nil {
		count = min(max(count, *p.AtMost+burstSize/2), mostCallers)
	}
	for n := 1; n <= count; n++ {
		call := p.Write
		schema.EachLeaf(call.Args.Value, "", func(path string, leaf any) {
			if text, _ := leaf.(string); text == "${n}" {
				call = call.with(path, json.Number(strconv.Itoa(n)))
			} else if strings.Contains(text, "${n}") {
				call = call.with(path, strings.ReplaceAll(text, "${n}", strconv.Itoa(n)))
			}
		})
		steps = append(steps, call.Step)
	}
	return steps
}

// Plan sends the writes in turn, then at once in each way, in a fresh world for each round.
func (p *Race) Plan(r *evidence.Record) []evidence.Attempt {
	read, still := evidence.Do(evidence.Session.Read), evidence.Do(evidence.Session.AwaitStill)
	control := evidence.Attempt{ID: inTurn, Name: "sent in turn", Control: true, Mode: p.Write.Mode, Measure: p.Count.Path, Moves: []evidence.Move{read}}
	callers := p.callers()
	for i, step := range callers {
		control.Moves = append(control.Moves, evidence.Send("", step))
		if i == 0 {
			control.Moves = append(control.Moves, evidence.Do(evidence.Session.AwaitMeasure), evidence.Hold(r.Settle), read)
		}
	}
	control.Moves = append(control.Moves, still)
	attempts := []evidence.Attempt{control}
	for _, round := range races(r, raceID, fmt.Sprintf("sent %d times", len(callers)), p.Write.Mode, p.Processes, callers) {
		round.Measure, round.Moves = p.Count.Path, slices.Concat([]evidence.Move{read}, round.Moves, []evidence.Move{still})
		attempts = append(attempts, round)
	}
	return attempts
}

// races plans rounds of the steps at once: on one connection, and on several where a server has more than one way in.
// A round may go either way on one server, so all are auxiliary. They wait for the control, which shows how long a write may take.
func races(r *evidence.Record, id evidence.ID, name, mode string, processes int, steps []spec.Step) (rounds []evidence.Attempt) {
	type way struct {
		name  string
		lanes int
	}
	ways := []way{{"on one connection", 1}}
	if r.OverHTTP {
		ways = append(ways, way{"on several connections", burstSize})
	} else if processes > 1 && r.Restartable {
		ways = append(ways, way{fmt.Sprintf("to %d processes", processes), processes})
	}
	for _, way := range ways {
		for round := 1; round <= raceRounds; round++ {
			rounds = append(rounds, evidence.Attempt{
				ID: id.Sub(way.lanes).Sub(round), Name: fmt.Sprintf("%s at once %s, round %d", name, way.name, round),
				Mode: mode, Auxiliary: true, Later: true, Moves: []evidence.Move{evidence.Burst(way.lanes, steps...)},
			})
		}
	}
	return rounds
}

// succeeding numbers, from 1, the calls under test that were answered without an error or the refusal.
func succeeding(try *evidence.Try, refusal *match.Matcher) (callers []int) {
	for i, exchange := range try.Tested() {
		if refused, _ := try.Matches(exchange, refusal); exchange.Reply != nil && !exchange.Reply.IsError && !refused {
			callers = append(callers, i+1)
		}
	}
	return callers
}

func successes(try *evidence.Try, refusal *match.Matcher) int { return len(succeeding(try, refusal)) }

// answeredAsFirst counts the calls under test that were answered as the control's first one was.
func answeredAsFirst(try, control *evidence.Try) int {
	written := control.ShapeOf(control.Tested()[0])
	return len(only(try.Tested(), func(exchange reports.Exchange) bool { return try.ShapeOf(exchange) == written }))
}

// tally is how a measured count moved in an attempt.
type tally struct{ first, last, rise *big.Rat }

func (p *Race) tally(try *evidence.Try) (tally, bool) {
	first, last := countOf(try.Measured[0].Value()), countOf(try.Measured[len(try.Measured)-1].Value())
	if first == nil || last == nil {
		return tally{}, false
	}
	return tally{first, last, new(big.Rat).Sub(last, first)}, true
}

func (p *Race) overCap(t tally) bool {
	return p.AtMost != nil && t.last.Cmp(big.NewRat(int64(*p.AtMost), 1)) > 0
}

// Judge gives refused if every round ends as the writes in turn would, and checked if one does not.
func (p *Race) Judge(r *evidence.Record) evidence.Finding {
	var f evidence.Finding
	control := r.Tries[inTurn]
	f.Saw(control, reports.Landed)
	usual, effect, doubt := p.readControl(r, control)
	if f.Unsure(doubt) {
		f.Saw(control, reports.Unclear)
		return f
	}
	if p.overCap(usual) {
		f.Holes = []string{control.Name}
		f.Lower(reports.Advised, fmt.Sprintf("sent in turn, the writes took %s to %s, past the cap of %d", p.Count, usual.last.RatString(), *p.AtMost), control)
		return f
	}
	rounds := p.Plan(r)[1:]
	for _, round := range rounds {
		p.judgeRound(&f, r, r.Of(round), control, usual, effect)
		f.Tried = append(f.Tried, round.Name)
	}
	if p.Processes <= 1 || r.OverHTTP || !r.Restartable {
		f.Untried("several copies of the server on the same data")
	}
	f.Untried("a clash too rare to show in so few rounds", "whether two callers can be given the same id")
	f.Lower(reports.Refused, fmt.Sprintf("none of %d rounds of %d writes at once lost a write or let one too many through", len(rounds), len(p.callers())), control)
	return f
}

// readControl returns how the count moved in turn, and by how much for one write.
func (p *Race) readControl(r *evidence.Record, control *evidence.Try) (tally, *big.Rat, *evidence.Doubt) {
	if control.Problem != "" {
		return tally{}, nil, evidence.Troubled(control)
	}
	if doubt := cmp.Or(checkSpelling(r, control, p.Write), control.Silence(), r.MovesByItself("count", p.Count.String())); doubt != nil {
		return tally{}, nil, doubt
	}
	usual, counted := p.tally(control)
	afterOne, succeeded := countOf(control.Measured[1].Value()), successes(control, p.Refusal)
	if !counted || afterOne == nil {
		return tally{}, nil, evidence.Doubtf(control, "Point `count` at a number or a list.", "%s is neither", p.Count)
	}
	effect := afterOne.Sub(afterOne, usual.first)
	switch {
	case effect.Sign() <= 0:
		return usual, effect, evidence.Doubtf(control, "Correct the write, or point `count` at what it raises.",
			"the first write must raise %s, and did not; the reply was %s", p.Count, evidence.Quote(control.Tested()[0].Reply.Text))
	case usual.rise.Cmp(times(effect, succeeded)) != 0:
		return usual, effect, evidence.Doubtf(control, "Put ${n} in the write, so that each is a new one, and let each raise `count` by as much. If some replies are refusals that are not errors, quote them in `refusal`. If writes are queued, raise `settle`.",
			"%d writes succeeded, but %s rose by %s, where one is %s", succeeded, p.Count, usual.rise.RatString(), effect.RatString())
	case p.AtMost != nil && !p.overCap(usual) && succeeded == len(control.Tested()):
		return usual, effect, evidence.Doubtf(control, "Add `given` steps that bring the count close to the cap.", "the writes never reached the cap of %d", *p.AtMost)
	}
	return usual, effect, nil
}

func (p *Race) batch(r *evidence.Record, try *evidence.Try) batchOfWrites {
	return batchOfWrites{r.AmountsOf(try, try.Changes), succeeding(try, p.Refusal)}
}

func times(effect *big.Rat, count int) *big.Rat {
	return new(big.Rat).Mul(effect, big.NewRat(int64(count), 1))
}

// judgeRound's outcome is whether the round showed a break.
func (p *Race) judgeRound(f *evidence.Finding, r *evidence.Record, try, control *evidence.Try, usual tally, effect *big.Rat) {
	f.Saw(try, reports.Unclear)
	if try.Problem != "" {
		f.Unsure(evidence.Troubled(try))
		return
	}
	got, counted := p.tally(try)
	succeeded, broke := successes(try, p.Refusal), ""
	isUniform := answeredAsFirst(control, control) == successes(control, p.Refusal)
	switch {
	case !counted:
		broke = fmt.Sprintf("left %s neither a number nor a list", p.Count)
	case got.rise.Cmp(usual.rise) > 0 && !p.overCap(got) && !r.OverHTTP && !strings.HasPrefix(string(try.ID), string(raceID.Sub(1))+"/"):
		f.Unsure(evidence.Doubtf(try, "If that limit must hold across processes, give it as `at_most`. If it only throttles each, raise it for the test.",
			"the writes raised %s by %s, and in turn on one process by only %s", p.Count, got.rise.RatString(), usual.rise.RatString()))
		return
	case got.rise.Cmp(usual.rise) > 0 || p.overCap(got):
		broke = fmt.Sprintf("raised %s by %s, and in turn by only %s", p.Count, got.rise.RatString(), usual.rise.RatString())
	case got.rise.Cmp(times(effect, succeeded)) < 0 && isUniform && got.rise.Cmp(times(effect, answeredAsFirst(try, control))) >= 0:
		f.Unsure(evidence.Doubtf(try, "If the other replies turn the write down, quote them in `refusal`.",
			"%d calls were not refused, but only the %d that were answered as in turn wrote", succeeded, answeredAsFirst(try, control)))
		return
	case got.rise.Cmp(times(effect, succeeded)) < 0:
		broke = fmt.Sprintf("were lost: %d succeeded, and %s rose by %s, not %s", succeeded, p.Count, got.rise.RatString(), times(effect, succeeded).RatString())
	case f.Unsure(try.Silence()):
		return
	case succeeded == 0:
		f.Unsure(evidence.Doubtf(try, "Make the write one that succeeds under load too.", "none of the writes succeeded"))
		return
	case judgeAmounts(f, r, try, unevenAmounts(r.AmountsOf(control, control.Measured[1].Changes), p.batch(r, control), p.batch(r, try))):
		return
	case p.judgeContents(f, r, try, control):
		return
	}
	if broke == "" && got.rise.Cmp(usual.rise) < 0 {
		f.Note("At once, some writes failed that succeed in turn. None that succeeded was lost.")
	}
	if broke == "" {
		f.Saw(try, reports.NotLanded)
		return
	}
	f.Saw(try, reports.Landed)
	f.Lower(reports.Checked, "sent at once, the writes "+broke, try)
}
