package reports

import (
	"fmt"
	"math"
	"slices"
)

// Rate is how many of an agent's conclusive trials passed.
type Rate struct {
	Passes int `json:"passes"`
	Trials int `json:"trials"`
}

// Plus pools two rates.
func (r Rate) Plus(other Rate) Rate { return Rate{r.Passes + other.Passes, r.Trials + other.Trials} }

// Interval is the 95% Wilson score interval of the true pass rate.
func (r Rate) Interval() (low, high float64) {
	if r.Trials == 0 {
		return 0, 1
	}
	const z = 1.959964
	n, passes := float64(r.Trials), float64(r.Passes)
	centre := (passes + z*z/2) / (n + z*z)
	margin := z * math.Sqrt(passes*(n-passes)/n+z*z/4) / (n + z*z)
	return max(0, centre-margin), min(1, centre+margin)
}

// String gives the count and its interval, such as "4/5 (38-96%)".
func (r Rate) String() string {
	low, high := r.Interval()
	return fmt.Sprintf("%d/%d (%.0f-%.0f%%)", r.Passes, r.Trials, 100*low, 100*high)
}

// passHatK averages C(passes, k) / C(trials, k) over the rates, for k up to the fewest trials.
func passHatK(rates []Rate) []float64 {
	if len(rates) == 0 {
		return []float64{}
	}
	fewest := slices.MinFunc(rates, func(a, b Rate) int { return a.Trials - b.Trials }).Trials
	chances := make([]float64, fewest)
	for _, rate := range rates {
		chance := 1.0
		for k := range min(fewest, rate.Passes) {
			chance *= float64(rate.Passes-k) / float64(rate.Trials-k)
			chances[k] += chance
		}
	}
	for k := range chances {
		chances[k] /= float64(len(rates))
	}
	return chances
}
