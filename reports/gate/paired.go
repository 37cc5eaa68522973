package gate

import "math"

// negligible is the probability below which a tail is dropped, which keeps large suites quick.
const negligible = 1e-15

// chanceOfDrop is the one-sided p-value of an exact permutation test, paired by case (the exact
// form of the Cochran-Mantel-Haenszel test). If nothing changed, each case's failures were as likely
// to fall on any of its trials, old or new. This is the chance that at least as many as were seen
// would then fall on the new ones. It assumes nothing about how the cases' rates are spread.
func chanceOfDrop(pairs []pair) float64 {
	// total[i] is the chance that the new trials hold exactly least+i failures.
	total, least, observed := []float64{1}, 0, 0
	var spare []float64
	for _, p := range pairs {
		observed += p.now.Trials - p.now.Passes
		chances, from := newFailures(p)
		least += from
		if len(chances) == 1 {
			continue
		}
		next := append(spare[:0], make([]float64, len(total)+len(chances)-1)...)
		for j, chance := range chances {
			for i, sofar := range total {
				next[i+j] += sofar * chance
			}
		}
		for next[0] < negligible {
			next, least = next[1:], least+1
		}
		for next[len(next)-1] < negligible {
			next = next[:len(next)-1]
		}
		total, spare = next, total
	}
	tail := 0.0
	for i, chance := range total {
		if least+i >= observed {
			tail += chance
		}
	}
	return min(1, max(tail, negligible))
}

// newFailures is the hypergeometric distribution of how many of a case's failures fall on its new
// trials: chances[i] is the chance of from+i.
func newFailures(p pair) (chances []float64, from int) {
	both := p.was.Plus(p.now)
	failures := both.Trials - both.Passes
	from = max(0, failures-p.was.Trials)
	for k := from; k <= min(failures, p.now.Trials); k++ {
		chances = append(chances, math.Exp(logChoose(p.now.Trials, k)+logChoose(p.was.Trials, failures-k)-logChoose(both.Trials, failures)))
	}
	return chances, from
}

func logChoose(n, k int) float64 { return logFactorial(n) - logFactorial(k) - logFactorial(n-k) }

func logFactorial(n int) float64 {
	value, _ := math.Lgamma(float64(n + 1))
	return value
}
