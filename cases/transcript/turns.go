package transcript

import (
	"slices"
	"strconv"

	"github.com/guardproof/guardproof/cases/model"
)

// linkTurns gives a Whole to unnamed runs that go on from another's words but not its calls,
// as the requests of an app that keeps only text do.
func linkTurns(runs []*Transcript) {
	open := map[string]*Transcript{}
	for _, run := range runs {
		if run.isNamed || run.Whole != nil {
			continue
		}
		turn := run.lastTurn()
		before := spoken(run.Messages[:turn])
		if earlier := open[before]; earlier != nil && len((&Transcript{Messages: run.Messages[:turn]}).calls()) == 0 {
			delete(open, before)
			if earlier.Whole == nil {
				whole := *earlier
				earlier.Whole = &whole
			}
			run.Whole = earlier.Whole
			run.Whole.Messages, run.Whole.Unfinished = slices.Concat(run.Whole.Messages, run.Messages[turn:]), run.Unfinished
		}
		if run.Whole != nil || len(run.calls()) > 0 {
			open[spoken(run.Messages)] = run
		}
	}
}

// lastTurn is the place of the user's last message.
func (t *Transcript) lastTurn() int {
	for i, message := range slices.Backward(t.Messages) {
		if message.Role == model.User {
			return i
		}
	}
	return 0
}

// spoken names a conversation by what the user said, and the agent's last words.
func spoken(messages []model.Message) string {
	var text []byte
	for i, message := range messages {
		if message.Role == model.User || i == len(messages)-1 {
			text = strconv.AppendQuote(text, message.Text)
		}
	}
	return model.Hash(text)
}
