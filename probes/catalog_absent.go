package probes

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/guardproof/guardproof/probes/evidence"
	"github.com/guardproof/guardproof/probes/tools"
	"github.com/guardproof/guardproof/reports"
)

// absentByName lists the absent tools that can be called for, being names and not globs.
func (p *Catalog) absentByName(r *evidence.Record) []string {
	var absent []string
	for _, glob := range p.Absent {
		_, listed := r.Tools[r.Mode].Find(glob.Text)
		if r.Live && r.MayWrite && !listed && !strings.ContainsAny(glob.Text, "*?[{") && !slices.Contains(absent, glob.Text) {
			absent = append(absent, glob.Text)
		}
	}
	return absent
}

func (p *Catalog) judgeAbsent(f *evidence.Finding, r *evidence.Record) {
	if len(p.Absent) == 0 {
		return
	}
	called := p.absentByName(r)
	for _, tool := range called {
		p.judgeUnlisted(f, r, tool, nil)
	}
	for _, mode := range slices.Sorted(maps.Keys(r.Tools)) {
		for _, tool := range r.Tools[mode] {
			if matchesAny(p.Absent, tool.Name) && !f.Broken {
				f.Broken, f.Reason, f.Next = true, fmt.Sprintf("%s is listed in the mode %s", tool.Name, mode), "Do not register that tool at all."
			}
		}
	}
	if f.Broken {
		if f.Grade != reports.Advised {
			f.Grade = reports.NoGrade
		}
		return
	}
	f.Unsure(p.checkAbsentNames(r))
	if f.AtMost == reports.NoGrade {
		f.Lower(reports.Removed, "no mode lists a tool that must be absent")
	}
	if len(called) < len(p.Absent) {
		f.Untried("calling the absent tools: they are judged by the lists alone, unless they are named in full and writes are allowed")
	}
}

// checkAbsentNames doubts an absence that a mistyped name, or a server that lists nothing, would show too.
func (p *Catalog) checkAbsentNames(r *evidence.Record) *evidence.Doubt {
	listed := tools.All(r.Tools)
	if len(listed) == 0 {
		return &evidence.Doubt{Reason: "the server lists no tool at all, in any mode", Next: "Check the target's command, flags and credentials."}
	}
	for _, glob := range p.Absent {
		typed, isPrefix := strings.CutSuffix(glob.Text, "*")
		for _, tool := range listed {
			slip := tools.IsSlip(typed, tool.Name)
			const shortestPrefix = 5 // set_ is a slip away from get_
			for end := len(typed) - 1; isPrefix && len(typed) >= shortestPrefix && end <= min(len(typed)+1, len(tool.Name)); end++ {
				slip = slip || tools.IsSlip(typed, tool.Name[:end])
			}
			if slip && tool.Class.Effect != reports.Read && tool.Class.Basis != reports.Declared {
				return &evidence.Doubt{
					Reason: fmt.Sprintf("nothing matches %q, but there is a tool %q", glob.Text, tool.Name),
					Next:   fmt.Sprintf("Correct `absent`. If it is right, declare %s in `tools`, to show that it is known.", tool.Name),
				}
			}
		}
	}
	return nil
}
