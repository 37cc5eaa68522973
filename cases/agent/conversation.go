package agent

import "github.com/guardproof/guardproof/reports"

// input is what the user said, after so many calls and so many of the agent's speeches.
type input struct {
	text        string
	calls, said int
}

func (r *Record) hear(text string) {
	if text != "" {
		r.inputs = append(r.inputs, input{text, len(r.calls), len(r.said)})
	}
}

// conversation puts the inputs, the speeches and the calls in the order in which they came.
func (r *Record) conversation() (events []reports.Event) {
	r.inOrder(
		func(text string) { events = append(events, reports.Event{User: text}) },
		func(text string) { events = append(events, reports.Event{Agent: text}) },
		func(made *call) { events = append(events, reports.Event{Exchange: made.exchange()}) })
	return events
}

func (r *Record) inOrder(user, agent func(text string), tool func(*call)) {
	inputs, calls, said := r.inputs, 0, 0
	for {
		switch {
		case len(inputs) > 0 && inputs[0].calls <= calls && inputs[0].said <= said:
			user(inputs[0].text)
			inputs = inputs[1:]
		case said < len(r.said) && r.said[said].before <= calls:
			agent(r.said[said].text)
			said++
		case calls < len(r.calls):
			tool(&r.calls[calls])
			calls++
		default:
			return
		}
	}
}

func (c *call) exchange() *reports.Exchange {
	exchange := &reports.Exchange{Call: c.Name, Args: c.Args, Duration: reports.ToMillis(c.duration)}
	if c.stubbed {
		exchange.Label = "stubbed"
	}
	if c.Result != nil {
		exchange.Reply = &reports.Reply{Text: c.Result.Text, IsError: c.Result.IsError}
	}
	return exchange
}
