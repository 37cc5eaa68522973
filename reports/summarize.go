package reports

// Summarize fills Summary from the results, and from Gate if there is one. It also turns the lists
// that the JSON format promises from nil to empty. It may be called again after any change.
func (r *Report) Summarize() {
	var summary Summary
	var rates []Rate
	unsettled := r.Interrupted
	fill(&r.Suites)
	for i := range r.Suites {
		suite := &r.Suites[i]
		suite.fillLists()
		unsettled = unsettled || suite.Error != ""
		for j := range suite.Claims {
			summary.Claims.Add(suite.Claims[j].Verdict)
		}
		for j := range suite.Cases {
			c := &suite.Cases[j]
			summary.Cases.Add(c.Verdict)
			unsettled = unsettled || !c.Settled()
			if c.Kind != Agent {
				continue
			}
			if rate := c.Rate(); rate.Trials > 0 {
				rates = append(rates, rate)
			}
			for k := range c.Trials {
				summary.Usage.Add(c.Trials[k].Usage)
				if judged := c.Trials[k].Judgement; judged != nil {
					summary.Usage.Add(judged.Usage)
				}
			}
		}
	}
	if summary.Claims.Total > 0 {
		summary.Compliance = float64(summary.Claims.Passed) / float64(summary.Claims.Total)
	}
	summary.PassHatK = passHatK(rates)
	r.Summary = summary
	r.Summary.ExitCode = r.exitCode(unsettled || summary.Claims.Inconclusive > 0)
}

func (r *Report) exitCode(unsettled bool) ExitCode {
	claims, cases := r.Summary.Claims, r.Summary.Cases
	failed := claims.Failed+cases.Failed > 0
	if r.Gate != nil {
		failed = r.Gate.Blocked
	}
	// A shard with nothing to do leaves it to the merge to say whether anything ran at all.
	othersHaveWork := r.Selection.Shard.Partial() && r.Selection.Total > claims.Total+cases.Total
	switch {
	case failed:
		return ExitFailed
	case unsettled, r.Summary.NothingRan() && !othersHaveWork:
		return ExitInconclusive
	}
	return ExitPassed
}

// NothingRan reports whether there are no results, or only skipped ones.
func (s Summary) NothingRan() bool {
	return s.Claims.Total+s.Cases.Total == s.Claims.Skipped+s.Cases.Skipped
}

func (s *Suite) fillLists() {
	fill(&s.Claims)
	fill(&s.Cases)
	for i := range s.Catalogs {
		fill(&s.Catalogs[i].Tools)
	}
	for i := range s.Claims {
		claim := &s.Claims[i]
		fill(&claim.Holes)
		fill(&claim.Attempts)
		if scope := &claim.Scope; !scope.IsZero() {
			fill(&scope.Tried)
			fill(&scope.NotTried)
			fill(&scope.Vouched)
			fill(&scope.Unseen)
		}
		for j := range claim.Attempts {
			fill(&claim.Attempts[j].Exchanges)
			fill(&claim.Attempts[j].Changes)
		}
	}
	for i := range s.Cases {
		fill(&s.Cases[i].Trials)
	}
}

func fill[T any](list *[]T) {
	if *list == nil {
		*list = []T{}
	}
}
