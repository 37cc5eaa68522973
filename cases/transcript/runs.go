package transcript

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/guardproof/guardproof/cases/model"
	"github.com/guardproof/guardproof/internal/lists"
)

// groupBy splits entries into runs. An entry with no id belongs with the one before it.
func groupBy(entries []value, idOf func(object) string) (runs []*conversation) {
	byID, current := map[string]*conversation{}, newConversation()
	runs = append(runs, current)
	for _, entry := range entries {
		switch id := idOf(objectOf(entry)); {
		case id == "":
		case byID[id] != nil:
			current = byID[id]
		default:
			if len(byID) > 0 {
				current = newConversation()
				runs = append(runs, current)
			}
			current.ID, byID[id] = id, current
		}
		current.source = append(current.source, entry)
	}
	return runs
}

// groupByConversation makes a run of each conversation, with all its traces, and of each trace that names none.
func groupByConversation(entries []value, conversationOf, traceOf func(object) string) []*conversation {
	within, traces := map[string]string{}, map[string][]string{}
	for _, entry := range entries {
		o := objectOf(entry)
		id, trace := conversationOf(o), traceOf(o)
		if id != "" && within[trace] == "" && trace != "" {
			within[trace], traces[id] = id, append(traces[id], trace)
		} else if id != "" && traces[id] == nil {
			traces[id] = []string{}
		}
	}
	runs := groupBy(entries, func(o object) string { return cmp.Or(conversationOf(o), within[traceOf(o)], traceOf(o)) })
	for _, c := range runs {
		c.Traces, c.isNamed = traces[c.ID]
	}
	return runs
}

// messageKey is the same wherever a log repeats a message.
func messageKey(message model.Message) string {
	key := string(message.Role) + strconv.Quote(message.Text)
	for _, call := range message.Calls {
		key += strconv.Quote(call.ID) + callKey(call.Name, call.Args)
	}
	return key
}

// isOpen reports whether a message asks for calls, none of which has been answered.
func isOpen(message model.Message) bool {
	return message.Calls != nil && !slices.ContainsFunc(message.Calls, func(call model.Call) bool { return call.Result != nil })
}

// withoutEarlierSteps drops each run that a later one repeats and goes on from, as in a log of every request or turn.
// Separate runs may begin alike, so it takes a call that is repeated with its id to show that the file is such a log.
func withoutEarlierSteps(runs []*Transcript) (whole []*Transcript) {
	continued, isLog := map[string]int{}, false
	for _, run := range slices.Backward(runs) {
		last, earlier := run.steps()
		if continued[last] > 0 {
			continued[last]--
			isLog = isLog || slices.ContainsFunc(run.calls(), func(call *model.Call) bool { return call.ID != "" })
			continue
		}
		for _, step := range earlier {
			continued[step]++
		}
		whole = append(whole, run)
	}
	if !isLog {
		return runs
	}
	slices.Reverse(whole)
	return whole
}

// steps names the run as it ends, and as it stood at each earlier point.
// A step that waits for a reply goes by the messages alone, as programs shorten old replies.
func (t *Transcript) steps() (last string, earlier []string) {
	var asked, answered string
	if t.isNamed {
		asked = t.ID
	}
	for i, message := range t.Messages {
		if i > 0 {
			earlier = append(earlier, last)
		}
		asked = model.Hash([]byte(asked + messageKey(message)))
		if isOpen(message) {
			last = asked
			continue
		}
		for _, call := range message.Calls {
			answered += fmt.Sprint(call.Result)
		}
		if message.Calls != nil {
			earlier = append(earlier, asked)
		}
		answered = model.Hash([]byte(answered + asked))
		last = answered
	}
	return last, earlier
}

func (t *Transcript) calls() (all []*model.Call) {
	for _, message := range t.Messages {
		for i := range message.Calls {
			all = append(all, &message.Calls[i])
		}
	}
	return all
}

// joined is a conversation that a file keeps in parts, which may overlap as a window on its history does.
type joined struct {
	*Transcript
	keys []string
	// made holds its calls that have ids, and count is how many it has in all.
	made  map[sighting]bool
	count int
}

// joinParts makes one run of those that name the same conversation.
func joinParts(runs []*Transcript) (whole []*Transcript, err error) {
	parts := map[string]int{}
	for _, run := range runs {
		parts[run.ID]++
	}
	byID := map[string]*joined{}
	for _, run := range runs {
		if !run.isNamed || parts[run.ID] == 1 {
			whole = append(whole, run)
			continue
		}
		if byID[run.ID] == nil {
			first := *run
			first.Messages, first.Traces = nil, nil
			byID[run.ID] = &joined{Transcript: &first, made: map[sighting]bool{}}
			whole = append(whole, &first)
		}
		if err := byID[run.ID].add(run); err != nil {
			return nil, fmt.Errorf("the conversation %.64q: %w", run.ID, err)
		}
	}
	return whole, nil
}

func (j *joined) add(part *Transcript) error {
	keys := lists.Map(part.Messages, messageKey)
	shared := j.overlap(keys)
	repeated := (&Transcript{Messages: part.Messages[:shared]}).calls()
	held := (&Transcript{Messages: j.Messages[len(j.Messages)-shared:]}).calls()
	calls := part.calls()
	for _, call := range calls {
		if call.AnsweredAfter > 0 {
			call.AnsweredAfter += j.count - len(held)
		}
	}
	for i, call := range held {
		if call.Result == nil {
			*call = *repeated[i]
		}
	}
	fresh := calls[len(held):]
	if i := slices.IndexFunc(fresh, func(call *model.Call) bool { return j.made[sightingOf(*call)] }); i >= 0 {
		return fmt.Errorf("two of its parts hold the call %.64q of %.64s, and neither goes on from the other, so it may have been made once or twice; "+
			"keep the conversation once and whole, or give separate runs their own ids", fresh[i].ID, fresh[i].Name)
	}
	for _, call := range fresh {
		j.made[sightingOf(*call)] = call.ID != ""
	}
	j.count += len(fresh)
	j.Messages, j.keys = append(j.Messages, part.Messages[shared:]...), append(j.keys, keys[shared:]...)
	j.Traces, j.Unfinished = append(j.Traces, part.Traces...), part.Unfinished
	maps.Copy(j.Defined, part.Defined)
	if j.count > MaxCalls {
		return errTooManyCalls
	}
	return nil
}

// overlap is how many of the last messages a part starts with. One that would add nothing is a turn that was taken again.
func (j *joined) overlap(keys []string) int {
	most := len(keys) - 1
	if len(j.Messages) > 0 && isOpen(j.Messages[len(j.Messages)-1]) {
		most++ // it may add only the reply
	}
	for n := min(most, len(j.keys)); n > 0; n-- {
		if slices.Equal(j.keys[len(j.keys)-n:], keys[:n]) {
			return n
		}
	}
	return 0
}
