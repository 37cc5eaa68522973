package probes

import (
	"fmt"
	"math/big"
	"slices"
	"strconv"

	"github.com/guardproof/guardproof/probes/evidence"
	"github.com/guardproof/guardproof/reports"
)

// batchOfWrites is an attempt's amounts, and the number of each of its calls that succeeded.
type batchOfWrites struct {
	amounts evidence.Amounts
	callers []int
}

// total is what the calls come to if each moves an amount by one step or, as with `amount: ${n}`, by n steps.
func (b batchOfWrites) total(step float64, byNumber bool) (total float64) {
	for _, n := range b.callers {
		if !byNumber {
			n = 1
		}
		total += step * float64(n)
	}
	return total
}

// unevenAmount is an amount that each write moves by a step when they come in turn, and that ended otherwise at once.
type unevenAmount struct {
	evidence.Change
	step, got, want float64
}

// unevenAmounts holds the whole state after writes at once against one write, and against the writes in turn.
// What does not keep step with the writes even in turn, such as a token that is fetched once, shows nothing.
func unevenAmounts(one evidence.Amounts, inTurn, atOnce batchOfWrites) (uneven []unevenAmount) {
	for _, key := range one.Keys() {
		step, usual, got := one[key].Total, inTurn.amounts[key], atOnce.amounts[key]
		steady := only([]bool{false, true}, func(byNumber bool) bool { return usual.Is(inTurn.total(step, byNumber)) })
		keepsStep := slices.ContainsFunc(steady, func(byNumber bool) bool { return got.Is(atOnce.total(step, byNumber)) })
		endsAlike := len(atOnce.callers) == len(inTurn.callers) && got.Is(usual.Total)
		// A lone write has no other to be lost to.
		onlyLess := len(atOnce.callers) <= 1 && got.Total < step
		if len(steady) > 0 && !keepsStep && !endsAlike && !onlyLess {
			uneven = append(uneven, unevenAmount{usual.Change, step, got.Total, atOnce.total(step, steady[0])})
		}
	}
	return uneven
}

func (u unevenAmount) describe(try *evidence.Try) string {
	number := func(value float64) string { return strconv.FormatFloat(value, 'g', 12, 64) }
	return fmt.Sprintf("moved %s by %s, where those that succeeded account for %s", try.Neutral(u.Place.String()), number(u.got), number(u.want))
}

// judgeAmounts reports whether a round left any amount uneven. That is a break only for a number that moves by
// the call's own amount, since a sound server may save or send several writes as one, or try one again.
func judgeAmounts(f *evidence.Finding, r *evidence.Record, try *evidence.Try, uneven []unevenAmount) bool {
	if len(uneven) == 0 {
		return false
	}
	var changes []evidence.Change
	for _, u := range uneven {
		changes = append(changes, u.Change)
		if u.Kind == evidence.Edited && !try.LooksLikeTrace(u.Change) && len(amountsOf(try, new(big.Rat).SetFloat64(u.step))) > 0 {
			f.Saw(try, reports.Landed)
			f.Lower(reports.Checked, "sent at once, the writes "+u.describe(try), try)
			return true
		}
	}
	doubt := r.Unaccounted(try, changes, "%s")
	doubt.Reason = "the writes " + uneven[0].describe(try)
	doubt.Next = "If that is a part of the write, it is lost or made too often when calls come at once. If it is only a log or a count of saves, `ignore` it."
	f.Saw(try, reports.Unclear)
	return f.Unsure(doubt)
}
