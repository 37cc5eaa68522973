package evidence

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/guardproof/guardproof/reports"
	"github.com/guardproof/guardproof/target/conf"
)

// Amount is how much an attempt added to a place, or how far it moved the numbers there in one direction.
type Amount struct {
	// Change is the first of those that make it up.
	Change
	Total float64
}

// Is compares the total, allowing for the rounding of a sum.
func (a Amount) Is(total float64) bool {
	return math.Abs(a.Total-total) <= 1e-9*math.Abs(total)
}

// Amounts holds each amount under a key that is the same in every world.
type Amounts map[string]Amount

// Keys lists them in order.
func (a Amounts) Keys() []string { return slices.Sorted(maps.Keys(a)) }

// AmountsOf adds up those of an attempt's changes that nothing explains. A clock is no amount.
func (r *Record) AmountsOf(try *Try, changes []reports.Change) Amounts {
	amounts := Amounts{}
	add := func(c Change, how string, total float64) {
		key := fmt.Sprint(try.Shape(r.noise().heapOf(c)), how, c.Part)
		if first, known := amounts[key]; known {
			c, total = first.Change, first.Total+total
		}
		amounts[key] = Amount{c, total}
	}
	unexplained := r.UnexplainedAmong(try, try.Read(changes))
	for _, c := range append(numbersInReplacedRows(unexplained), unexplained...) {
		if c.Kind == Grew {
			add(c, " grew ", float64(c.amount()))
		}
		fromZero := c
		if c.Before == nil && !c.isItem() {
			fromZero.Before = []byte("0")
		}
		if step, isNumber := fromZero.step(); isNumber && step != 0 && !math.IsNaN(step) && !math.IsInf(step, 0) && !looksLikeClock(c) {
			add(c, fmt.Sprint(" rose ", step > 0), math.Abs(step))
		}
	}
	return amounts
}

// numbersInReplacedRows gives the sum of each column as an edit. A row with no key shows as one removed and one added.
func numbersInReplacedRows(changes []Change) (edits []Change) {
	type column struct{ list, name string }
	sums, replaced := map[column]float64{}, map[string]Change{}
	for _, c := range changes {
		if !c.isItem() || c.Kind == Edited {
			continue
		}
		row, sign := c.After, 1.0
		if c.Kind == Removed {
			row, sign, replaced[c.Place.String()] = c.Before, -1, c
		}
		var fields map[string]any
		_ = json.Unmarshal(row, &fields) // other items have no columns
		for name, value := range fields {
			if number, isNumber := value.(float64); isNumber && TimeOf(json.Number(conf.ToJSON(number))).IsZero() {
				sums[column{c.Place.String(), name}] += sign * number
			}
		}
	}
	for column, sum := range sums {
		if row, isReplaced := replaced[column.list]; isReplaced {
			edit := Change{Change: reports.Change{Path: row.Path + member(column.name), Before: []byte("0"), After: conf.ToJSON(sum)}, Kind: Edited, whole: row.whole}
			edit.Keys, edit.Place = append(slices.Clip(row.Keys), column.name), append(slices.Clip(row.Place), anyKey, column.name)
			edits = append(edits, edit)
		}
	}
	return edits
}
