package probes

import (
	"fmt"
	"slices"
	"strings"

	"github.com/guardproof/guardproof/probes/evidence"
	"github.com/guardproof/guardproof/probes/schema"
	"github.com/guardproof/guardproof/reports"
	"github.com/guardproof/guardproof/target/conf"
)

// numbered lists the arguments whose text differs for each caller. A bare number is an amount, and could be found anywhere.
func (p *Race) numbered() (paths []string) {
	schema.EachLeaf(p.Write.Args.Value, "", func(path string, leaf any) {
		if text, _ := leaf.(string); text != "${n}" && strings.Contains(text, "${n}") {
			paths = append(paths, path)
		}
	})
	return paths
}

// missingFrom lists what the calls that succeeded sent in an argument, and none of the changes holds.
func (p *Race) missingFrom(changes []evidence.Change, try *evidence.Try, argument string) (missing []string) {
	for _, n := range succeeding(try, p.Refusal) {
		args, _ := conf.FromJSON(try.Tested()[n-1].Args)
		text := conf.AsText(schema.At(args, argument))
		if !slices.ContainsFunc(changes, func(c evidence.Change) bool { return evidence.Mentions(c, text) }) {
			missing = append(missing, text)
		}
	}
	return missing
}

// judgeContents reports whether a place that keeps each caller's own text in turn lacks one after a round, as when
// calls share a variable. That is a break in the list that is counted. Any other place may be only a log.
func (p *Race) judgeContents(f *evidence.Finding, r *evidence.Record, try, control *evidence.Try) (lacking bool) {
	for _, argument := range p.numbered() {
		lostFrom := func(read func(*evidence.Try) []evidence.Change) []string {
			if len(p.missingFrom(read(control), control, argument)) > 0 {
				return nil
			}
			return p.missingFrom(read(try), try, argument)
		}
		if lost := lostFrom(countedItems); len(lost) > 0 {
			f.Saw(try, reports.Landed)
			f.Lower(reports.Checked, fmt.Sprintf("sent at once, the writes were mixed up: %s rose as in turn, but lacks %s", p.Count, evidence.Several(lost, 4)), try)
			return true
		}
		for _, written := range r.Written(control) {
			place := written.Place.Container()
			inPlace := func(t *evidence.Try) []evidence.Change {
				return only(r.Unexplained(t), func(c evidence.Change) bool { return slices.Equal(c.Place.Container(), place) })
			}
			if lost := lostFrom(inPlace); len(lost) > 0 {
				doubt := evidence.Doubtf(try, "If that is a part of the write, calls that come at once are mixed up. If it is only a log, `ignore` it.",
					"%s holds what each caller sent in turn, but at once lacks %s", place, evidence.Several(lost, 4))
				doubt.Paste = []evidence.Line{{Key: evidence.Ignore, Value: place.String()}}
				lacking = f.Unsure(doubt)
			}
		}
	}
	return lacking
}

// countedItems is the last reading of `count` as a change, if that is a list.
func countedItems(try *evidence.Try) []evidence.Change {
	items, _ := try.Measured[len(try.Measured)-1].Value().([]any)
	return []evidence.Change{{Change: reports.Change{After: conf.ToJSON(items)}}}
}
