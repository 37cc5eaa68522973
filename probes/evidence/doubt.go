package evidence

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/guardproof/guardproof/reports"
	"github.com/guardproof/guardproof/target/conf"
)

// Doubt is why the evidence cannot tell, and what would let it.
type Doubt struct {
	Reason, Next string
	// Tries are the attempts that it is about. Their names go before the reason if Named is set.
	Tries []*Try
	Named bool
	Paste []Line
}

// Doubtf is a doubt about one attempt.
func Doubtf(try *Try, next, format string, args ...any) *Doubt {
	return &Doubt{Reason: fmt.Sprintf(format, args...), Next: next, Tries: []*Try{try}, Named: true}
}

// Troubled is the doubt about an attempt that could not be made or observed.
func Troubled(try *Try) *Doubt {
	doubt := Doubtf(try, cmp.Or(try.Remedy, "Put that right, and run the claim again."), "%s", try.Problem)
	doubt.Named = len(try.Exchanges) > 0
	return doubt
}

// Unanswered is the doubt about a call that got no reply.
func Unanswered(try *Try, exchange reports.Exchange) *Doubt {
	return Doubtf(try, "A server that dies or hangs has refused nothing. If it is only slow, raise `timeout`.", "no reply: %s", exchange.NoReply)
}

func (d *Doubt) String() string {
	if !d.Named {
		return d.Reason
	}
	var names []string
	for _, try := range d.Tries {
		names = append(names, try.Name)
	}
	return Several(names, 3) + ": " + d.Reason
}

// merged joins the doubts that differ only in their attempts.
func merged(doubts []*Doubt) (joined []*Doubt) {
	for _, doubt := range doubts {
		i := slices.IndexFunc(joined, func(d *Doubt) bool { return d.Reason == doubt.Reason })
		if i < 0 {
			joined = append(joined, new(*doubt))
			continue
		}
		first := joined[i]
		first.Tries = slices.Concat(first.Tries, without(doubt.Tries, func(try *Try) bool { return slices.Contains(first.Tries, try) }))
		first.Paste = slices.Concat(first.Paste, doubt.Paste)
	}
	return joined
}

// Several joins the first few of some names, and counts the rest.
func Several(names []string, most int) string {
	if len(names) <= most+1 {
		return strings.Join(names, "; ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:most], "; "), len(names)-most)
}

// Quote is a text as a message shows it.
func Quote(text string) string { return string(conf.ToJSON(conf.Shorten(text, 120))) }
