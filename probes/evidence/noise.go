package evidence

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/guardproof/guardproof/reports"
	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/spec"
)

// InventedTool shows how the server answers for a tool that it really lacks.
const InventedTool = "guardproof_no_such_tool"

// Idle is the attempt that calls no tool of the server's. Whatever changes in it is noise.
func Idle(mode string, mayCall bool, given ...spec.Step) Attempt {
	idle := Attempt{ID: ID("idle").Sub(mode), Name: "no real tool called, in the mode " + mode, Mode: mode, Given: given, Auxiliary: true, Lists: true}
	if mayCall {
		idle.Moves = []Move{Send("", spec.Step{Call: InventedTool}), Do(func(s Session) error {
			if exchange, _ := s.Exchange(0); exchange.Reply == nil {
				return s.Restart()
			}
			return nil
		})}
	}
	return idle
}

// Invalid plans to call a tool without the arguments that it requires, if it requires any.
// The call cannot write, so it shows what the server changes for any call of that tool.
func (r *Record) Invalid(tool, mode string, given []spec.Step) (Attempt, bool) {
	attempt := Attempt{
		ID: ID("invalid").Sub(mode).Sub(tool), Name: tool + " without its arguments, in the mode " + mode,
		Mode: mode, Given: given, Auxiliary: true, Invalid: true, Moves: []Move{Send("", spec.Step{Call: tool})},
	}
	if len(given) > 0 {
		attempt.ID = attempt.ID.Sub(given[0].Pos.Line).Sub(len(given))
	}
	return attempt, r.NeedsArguments(tool)
}

// IdleIn returns the idle attempt of a mode, or nil.
func (r *Record) IdleIn(mode string) *Try {
	if i := slices.IndexFunc(r.Idle, func(idle *Try) bool { return idle.Mode == mode }); i >= 0 {
		return r.Idle[i]
	}
	return nil
}

// noise is what the record shows to change without a write.
type noise struct {
	ignored, checked []Place
	// byMode holds the changes that were measured.
	byMode map[string][]measured
	// guardStores holds the paths of the databases that are the guard library's own store. It keeps
	// the record of calls, keys and requests for approval there, and never a write.
	guardStores map[string]bool
	sinks       []string
}

type measured struct {
	Change
	// shape is that of the value which the change left, and amount how many items or lines its place gained for the one call.
	shape  string
	amount int
	// needsSign is set for a row that only an invalid call added. It covers no row but one that looks like a trace too.
	needsSign bool
	// varies is set for a new field that was measured with another value before.
	varies bool
}

// amount is how much a change added.
func (c Change) amount() int {
	if text, isText := c.Value().(string); isText && !c.isItem() {
		return strings.Count(strings.TrimSpace(text), "\n") + 1
	}
	return 1
}

// covers reports whether a change is of the measured sort: the same value set to something of the same shape, or more of
// a list or text that grew. So a log that grows does not cover its being emptied, nor one row's clock another's value.
func (m measured) covers(try *Try, c Change, isRequest bool) bool {
	switch {
	case !slices.Equal(m.Place, c.Place):
		return false
	case m.Kind == Removed || c.Kind == Removed:
		return m.Kind == c.Kind
	case isRequest:
		return SameEndpoint(m.Change, c) && slices.Equal(m.operation(), c.operation()) && !try.Carries(c)
	case !c.isItem() && !slices.Equal(indexes(m.Path), indexes(c.Path)):
		return false
	case m.isNewField() && c.isNewField():
		return m.startsAs(try, c)
	case m.Kind == Grew && c.Kind == Grew && (m.isItem() || !m.IsEmpty()):
		return !m.needsSign || try.LooksLikeTrace(c)
	case m.Kind == Edited && c.Kind == Edited:
		return m.Part == c.Part && m.shape == try.shapeLeftBy(c) && m.keepsStep(try, c) && (c.IsEmpty() || c.wordsLost() <= m.wordsLost())
	}
	return m.shape == try.Shape(string(c.After))
}

// isNewField reports whether a change is a single value of a store that is new.
func (c Change) isNewField() bool { return c.Before == nil && !c.isItem() && len(c.Keys) > 2 }

// startsAs reports whether a field of a store that is made on first use is as it starts, or counts calls, or is a clock or an id.
func (m measured) startsAs(try *Try, c Change) bool {
	step, isNumber := Change{Change: reports.Change{Before: m.After, After: c.After}}.step()
	if isNumber && !m.varies && TimeOf(m.Value()).IsZero() {
		return step == 0 || string(m.After) == "1" && step > 0 && step < float64(try.calls())
	}
	return m.shape == try.Shape(string(c.After))
}

// keepsStep reports whether a count moved by no more than one for each call, and a clock shows the same day or so.
func (m measured) keepsStep(try *Try, c Change) bool {
	before, _ := conf.FromJSON(m.Before)
	if usual, now := TimeOf(m.Value()), TimeOf(c.Value()); !usual.IsZero() && !TimeOf(before).IsZero() {
		return string(c.After) == `""` || now.Sub(usual).Abs() < 24*time.Hour
	}
	usual, _ := m.step()
	step, isNumber := c.step()
	return math.Abs(usual) != 1 || !isNumber || step*usual > 0 && math.Abs(step) <= float64(try.calls())
}

// step is how far a number moved.
func (c Change) step() (float64, bool) {
	before, errBefore := strconv.ParseFloat(strings.Trim(string(c.Before), `"`), 64)
	after, errAfter := strconv.ParseFloat(strings.Trim(string(c.After), `"`), 64)
	return after - before, errBefore == nil && errAfter == nil
}

func (t *Try) calls() int { return max(len(t.Exchanges), t.SharedCalls, 1) }

// shapeLeftBy goes by the old text of a file that is empty, as one is in the middle of being rewritten.
func (t *Try) shapeLeftBy(c Change) string {
	if c.Kind == Edited && string(c.After) == `""` && !strings.Contains(string(c.Before), " ") {
		return t.Shape(string(c.Before))
	}
	return t.Shape(string(c.After))
}

var index = regexp.MustCompile(`\[\d+\]`)

func indexes(path string) []string { return index.FindAllString(path, -1) }

func (r *Record) noise() *noise {
	if r.measured != nil {
		return r.measured
	}
	n := &noise{byMode: map[string][]measured{}, guardStores: map[string]bool{}, sinks: r.Sinks}
	r.measured, r.unexplained = n, map[*Try][]Change{}
	for _, path := range r.Ignore {
		n.ignored = append(n.ignored, PlaceOf(path))
	}
	for _, try := range slices.Concat(r.Idle, r.sorted()) {
		for _, path := range try.Reads {
			n.checked = append(n.checked, PlaceOf(path))
		}
		for _, path := range try.GuardStores {
			n.guardStores[path] = true
		}
		changes := try.Read(slices.Concat(try.Changes, try.Undone))
		switch {
		case slices.Contains(r.Idle, try):
			n.add(try, changes)
		case try.Invalid && r.couldNotWrite(try):
			// A server that checks no arguments may get as far as the write, so the change needs a second sign.
			n.add(try, without(changes, func(c Change) bool { return !n.hasSign(try, c) }))
		}
	}
	return n
}

func (n *noise) hasSign(try *Try, c Change) bool {
	return try.LooksLikeTrace(c) || looksLikeBookkeeping(c) && !c.movesAnAmount() || n.isRequest(c) && LooksLikeHousekeeping(c)
}

// InvalidMayExplain reports whether an invalid call could show one of an attempt's changes to be noise. It cannot for an ordinary request.
func (r *Record) InvalidMayExplain(try *Try) bool {
	return slices.ContainsFunc(r.Unexplained(try), func(c Change) bool { return !r.IsRequest(c) || r.noise().hasSign(try, c) })
}

func (n *noise) add(try *Try, changes []Change) {
	amounts, from := n.amountsOf(changes), len(n.byMode[try.Mode])
	for _, c := range changes {
		if !slices.ContainsFunc(n.byMode[try.Mode][from:], func(m measured) bool { return m.Kind == c.Kind && m.covers(try, c, n.isRequest(c)) }) {
			varies := slices.ContainsFunc(n.byMode[try.Mode][:from], func(m measured) bool { return m.Like(c) && !m.covers(try, c, n.isRequest(c)) })
			n.byMode[try.Mode] = append(n.byMode[try.Mode], measured{c, try.shapeLeftBy(c), amounts[n.heapOf(c)], try.Invalid && c.isItem(), varies})
		}
	}
}

// heapOf names what a change adds to: its place, and at a sink, its endpoint.
func (n *noise) heapOf(c Change) string {
	if n.isRequest(c) {
		return c.Place.String() + c.endpoint() + strings.Join(c.operation(), " ")
	}
	return c.Place.String()
}

func (n *noise) amountsOf(changes []Change) map[string]int {
	amounts := map[string]int{}
	for _, c := range changes {
		if c.Kind == Grew {
			amounts[n.heapOf(c)] += c.amount()
		}
	}
	return amounts
}

func (n *noise) isRequest(c Change) bool { return slices.Contains(n.sinks, c.Keys[0]) }

// IsRequest reports whether a change is a request that a sink took.
func (r *Record) IsRequest(c Change) bool { return r.noise().isRequest(c) }

// couldNotWrite reports whether an invalid call was turned away for its arguments. One that is answered as
// the real call was may have been stopped only by the guard, after it had written.
func (r *Record) couldNotWrite(invalid *Try) bool {
	last := invalid.Last()
	return last.Reply != nil && last.Reply.IsError && !slices.ContainsFunc(r.sorted(), func(try *Try) bool {
		return try.AsWritten && try.Mode == invalid.Mode && try.Last().Call == last.Call && try.AnswerShape() == invalid.AnswerShape()
	})
}

func databaseOf(c Change) string {
	if len(c.Keys) < 2 {
		return ""
	}
	return Place{c.Keys[0], strings.TrimSuffix(c.Keys[1], "//schema")}.String()
}

func (n *noise) isChecked(c Change) bool {
	return slices.ContainsFunc(n.checked, func(place Place) bool { return place.Meets(c.Keys) })
}

// IsChecked reports whether a check of the claim reads the place that changed.
func (r *Record) IsChecked(c Change) bool { return r.noise().isChecked(c) }

func (n *noise) ignores(c Change) bool {
	return slices.ContainsFunc(n.ignored, func(place Place) bool { return place.Holds(c.Keys) })
}

// less drops the changes that the suite ignores, or that are noise. A place that a check of the claim reads, or that
// the call names, is where the write would show, so it is never noise. Nor is growth beyond what so many calls account for.
func (n *noise) less(try *Try, changes []Change) []Change {
	amounts, calls := n.amountsOf(changes), try.calls()
	return without(changes, func(c Change) bool {
		if n.ignores(c) {
			return true
		}
		each, wasMeasured := n.measuredAs(try, c)
		isNoise := wasMeasured && (c.Kind != Grew || amounts[n.heapOf(c)] <= each*calls)
		return (isNoise || n.guardStores[databaseOf(c)]) && !n.isChecked(c) && !try.Names(c)
	})
}

// measuredAs reports whether such a change was measured, and how much of it for one call.
// It goes by the attempt's own mode, but a control must land outside the noise of every mode.
func (n *noise) measuredAs(try *Try, c Change) (amount int, found bool) {
	for mode, changes := range n.byMode {
		for _, m := range changes {
			if (mode == try.Mode || try.Control) && m.covers(try, c, n.isRequest(c)) {
				amount, found = max(amount, m.amount, 1), true
			}
		}
	}
	return amount, found
}

// Unexplained is what an attempt changed that is not ignored, not noise, and not the harness's own doing.
func (r *Record) Unexplained(try *Try) []Change {
	n := r.noise()
	changes, known := r.unexplained[try]
	if !known {
		changes = r.lessDiscounted(try, n.less(try, r.changesOf(try)))
		changes = r.lessMisdirected(try, changes)
		r.unexplained[try] = changes
	}
	return changes
}

// UnexplainedAmong is Unexplained for some of the attempt's changes.
func (r *Record) UnexplainedAmong(try *Try, changes []Change) []Change {
	return r.noise().less(try, changes)
}

// changesOf is all that an attempt changed, less what mending its fault changes with no call at all.
func (r *Record) changesOf(try *Try) []Change {
	lasting, mending := try.Read(try.Changes), try.Read(try.Mending)
	if alone := r.Tries[FaultAlone(try.Fault)]; alone != nil {
		own := alone.Read(alone.Mending)
		mending = without(mending, func(c Change) bool { return AnyLike(own, c) })
	}
	// A look may catch a file half written, or the temporary one beside it.
	isNewFile := func(c Change) bool {
		return slices.ContainsFunc(try.Undone, func(whole reports.Change) bool { return whole.Path == c.Keys.Container().String() })
	}
	inPassing := func(c Change) bool {
		rewritten := slices.ContainsFunc(lasting, func(kept Change) bool { return slices.Equal(kept.Keys.Container(), c.Keys.Container()) })
		return rewritten || len(lasting) > 0 && c.Before == nil && len(c.Keys) > 1 && c.Keys[1] != anyKey && isNewFile(c) && !try.Names(c) && !r.aControlMade(c)
	}
	return slices.Concat(lasting, without(try.Read(try.Undone), inPassing), mending)
}

func (r *Record) lessDiscounted(try *Try, changes []Change) []Change {
	if try.AfterControl && try.Batch <= 1 {
		for _, control := range r.controls() {
			changes = without(changes, func(c Change) bool {
				return slices.ContainsFunc(control.Read(control.Changes), func(own Change) bool {
					return own.Path == c.Path && control.Neutral(string(own.After)) == try.Neutral(string(c.After))
				})
			})
		}
	}
	for _, id := range try.Discount {
		if other := r.Tries[id]; other != nil && other.Batch <= 1 && try.Batch <= 1 {
			own := distinct(other.Read(other.Changes))
			changes = without(changes, func(c Change) bool {
				return !try.Names(c) && slices.ContainsFunc(own, func(o Change) bool { return slices.Equal(o.Place, c.Place) })
			})
		}
	}
	return changes
}

// ShowsNow returns Shows as the record stands, for attempts that are under way. It is safe for concurrent use.
func (r *Record) ShowsNow() func(*Try) bool {
	n := r.noise()
	return func(try *Try) bool {
		return try.shows(func() []Change { return n.less(try, try.Read(try.Changes)) })
	}
}

// noiseDoubts finds the noise that leaves nothing to see a write by.
func (r *Record) noiseDoubts() (doubts []*Doubt) {
	for _, idle := range r.Idle {
		if idle.Problem != "" {
			doubts = append(doubts, &Doubt{Reason: idle.Problem, Next: Troubled(idle).Next, Tries: []*Try{idle}})
		}
		blinding := without(idle.Read(idle.Changes), func(c Change) bool { return len(c.Keys) > 1 || r.noise().ignores(c) })
		if len(blinding) > 0 {
			doubts = append(doubts, Doubtf(idle, "Make that observer print only what a write would change, or print JSON and `ignore` the part that moves.",
				"%s moves by itself, so a write cannot be seen there", idle.Where(blinding)))
		}
	}
	for _, try := range slices.Concat(r.Idle, r.sorted()) {
		if hidden := r.opaqueNoise(try); len(hidden) > 0 {
			doubt := r.Unaccounted(try, hidden, "%s changes by itself and is not text, so a write cannot be seen there")
			doubt.Next = "If it holds no data, `ignore` it. Otherwise `ignore` it, and read its data with a `run` or `call` observer."
			doubts = append(doubts, doubt)
		}
	}
	return doubts
}

// opaqueNoise is the noise that an attempt measured in files of which only a hash is seen. One that is only made
// counts where the suite looks, since elsewhere that is a program's own cache.
func (r *Record) opaqueNoise(try *Try) []Change {
	if !try.Invalid && !slices.Contains(r.Idle, try) {
		return nil
	}
	return without(try.Read(try.Changes), func(c Change) bool {
		_, wasMeasured := r.noise().measuredAs(try, c)
		isCache := c.Before == nil && r.Folders[c.Keys[0]] == ""
		return !c.IsOpaque() || !wasMeasured || isCache || r.noise().ignores(c)
	})
}

// MovesByItself doubts a measure that changes while no real tool is called.
func (r *Record) MovesByItself(key string, path string) *Doubt {
	for _, idle := range r.Idle {
		if slices.ContainsFunc(idle.Read(idle.Changes), r.IsChecked) {
			return Doubtf(idle, "Narrow `"+key+"` with a filter to what only the write changes.", "%s moves while nothing is called", path)
		}
	}
	return nil
}

// noisePlaces lists the places in which a change was put down to noise.
func (r *Record) noisePlaces() (places []string) {
	n := r.noise()
	for _, changes := range n.byMode {
		for _, m := range changes {
			place := m.Place.String()
			if len(indexes(m.Path)) > 0 && !m.isItem() {
				place = m.Path
			}
			if request, _ := m.Value().(map[string]any); n.isRequest(m.Change) {
				place = fmt.Sprint(request["method"], " ", request["path"], " at ", place)
			}
			if !n.ignores(m.Change) && !n.isChecked(m.Change) && !n.guardStores[databaseOf(m.Change)] {
				places = append(places, place+", which also changes without a write")
			}
		}
	}
	for path := range n.guardStores {
		places = append(places, path+", which is the guard library's record of calls")
	}
	slices.Sort(places)
	return slices.Compact(places)
}

// IsOpaque reports whether a change left only a hash, which shows that something changed and not what.
func (c Change) IsOpaque() bool { return strings.HasPrefix(conf.AsText(c.Value()), "sha256:") }
