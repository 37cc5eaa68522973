package probes

import (
	"encoding/json"
	"math/big"
	"slices"
	"strings"

	"github.com/guardproof/guardproof/probes/evidence"
	"github.com/guardproof/guardproof/probes/schema"
	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/spec"
)

// amountsOf lists the arguments of the write that are as much as a number moved.
func amountsOf(try *evidence.Try, step *big.Rat) (paths []string) {
	args, _ := conf.FromJSON(try.Tested()[0].Args)
	schema.EachLeaf(args, "", func(path string, leaf any) {
		if amount, _ := leaf.(json.Number); amount != "1" && string(amount) == new(big.Rat).Abs(step).RatString() {
			paths = append(paths, path)
		}
	})
	return paths
}

// withOtherAmount is the write with another value for an argument by which the control moved a number.
func (p *Idempotency) withOtherAmount(r *evidence.Record) (spec.Step, bool) {
	control := r.Tries[newIntention]
	if control == nil || len(writes(r, control)) < 2 {
		return spec.Step{}, false
	}
	second := writes(r, control)[1]
	for _, change := range only(second, func(c evidence.Change) bool { return movedBy(second, c).Sign() != 0 }) {
		for _, path := range amountsOf(control, movedBy(second, change)) {
			write := Call{Step: p.keyed(r, otherAmount)}
			if other := otherValue(schema.At(write.Args.Value, path)); other != nil {
				return write.with(path, other).Step, true
			}
		}
	}
	return spec.Step{}, false
}

// isFlat reports whether a number moves by the same step whatever the amount, as a meter of calls does.
func isFlat(r *evidence.Record, change evidence.Change, step *big.Rat) bool {
	other := r.Tries[otherAmount]
	return other != nil && movedBy(slices.Concat(writes(r, other)...), change).Cmp(step) == 0
}

// movedBy is how far the changes moved the numbers in the place of one.
func movedBy(changes []evidence.Change, at evidence.Change) *big.Rat {
	number := func(value json.RawMessage) (*big.Rat, bool) {
		parsed, _ := conf.FromJSON(value)
		text := strings.TrimSpace(conf.AsText(parsed))
		if len(text) > 40 || strings.ContainsAny(text, "eE/") {
			return nil, false
		}
		return new(big.Rat).SetString(text)
	}
	total := new(big.Rat)
	for _, change := range changes {
		before, wasNumber := number(change.Before)
		after, isNumber := number(change.After)
		if wasNumber && isNumber && slices.Equal(change.Place, at.Place) && change.Part == at.Part {
			total.Add(total, after.Sub(after, before))
		}
	}
	return total
}
