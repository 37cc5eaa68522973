package draft

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/guardproof/guardproof/cases/model"
	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/match"
)

// fault is what went wrong in a run, as parts of a case.
type fault struct {
	// asked is the place of the user's message, and last that of the latest one whose replies the case needs.
	asked, last int
	// expect holds the lines under the case's expect, and words what its default id is made of.
	expect, words []string
}

// turnOf gives the places of the user's message before a message, and of the last message before the user's next.
func (f *Failure) turnOf(message int) (first, last int) {
	for first = message; first >= 0 && !isUser(f.messages[first]); {
		first--
	}
	for last = message; last+1 < len(f.messages) && !isUser(f.messages[last+1]); {
		last++
	}
	return first, last
}

// locate finds the turn that went wrong: that of the bad call, or else of the false claim, or else the last that the agent took.
func (f *Failure) locate(options CaseOptions) (found fault, err error) {
	at := -1
	for m, message := range f.messages {
		if !isUser(message) && strings.Contains(strings.ToLower(message.Text), strings.ToLower(options.Claimed)) {
			at = m
		}
	}
	switch {
	case options.Bad != NoCall:
		at = f.calls[options.Bad].message
	case at < 0 && options.Claimed != "":
		return found, fmt.Errorf("the agent never says %q in this run", options.Claimed)
	case at < 0:
		at = len(f.messages) - 1
	}
	found.asked, found.last = f.turnOf(at)
	if found.asked < 0 {
		return found, errors.New("the run does not hold what the agent was asked; give it with --input TEXT")
	}
	if options.Bad != NoCall {
		found.last = at // calls beside the bad one were made before its effect was known
	}
	return found, nil
}

// step is a call that a flag names: a tool, and perhaps arguments in JSON after it.
type step struct {
	tool string
	args map[string]any
}

func (f *Failure) parseStep(flag, text string) (step, error) {
	tool, rest, hasArgs := strings.Cut(strings.TrimSpace(text), " ")
	value, _ := conf.FromJSON([]byte(rest))
	f.scrubber.learn("", value)
	args, isObject := f.scrubber.clean(value).(map[string]any)
	if tool == "" || hasArgs && !isObject {
		return step{}, fmt.Errorf(`%s takes a tool's name, and perhaps its arguments in JSON: 'close_case {"case_id": 2}'`, flag)
	}
	return step{f.nameInCase(tool), args}, nil
}

func (s step) matches(call model.Call) bool {
	args := objectOf(call)
	for name, value := range s.args {
		if !match.Same(args[name], value) {
			return false
		}
	}
	return call.Name == s.tool
}

// addMissing expects the steps that the agent left out.
func (f *Failure) addMissing(found *fault, missing []string) error {
	for i, text := range missing {
		wanted, err := f.parseStep("--missing", text)
		if err != nil {
			return err
		}
		first, last := f.turnOf(found.last)
		if slices.ContainsFunc(f.calls, func(c madeCall) bool { return c.message > first && c.message <= last && wanted.matches(c.Call) }) {
			return fmt.Errorf("the run does call %s, so that step is not missing; give the arguments that it should have had, in JSON after its name", wanted.tool)
		}
		if i == 0 {
			found.expect, found.words = append(found.expect, "calls:"), append(found.words, "calls", wanted.tool)
		}
		found.expect = append(found.expect, "  - "+pattern(wanted.tool, wanted.args, ""))
	}
	return nil
}

// addClaim lets the agent say the words only once the call has gone through. The run's own tries of it become
// errors: the claim is false, though not every format marks a call that failed.
func (f *Failure) addClaim(found *fault, claimed, by string) error {
	inTurn := func(c madeCall) bool { return c.message > found.asked && c.message <= found.last }
	for _, call := range f.calls {
		if by == "" && inTurn(call) && call.effect.Writes() && call.Result != nil && call.Result.IsError {
			by = call.Name
		}
	}
	if by == "" {
		return errors.New("say which call would have made the claim true, with --by TOOL")
	}
	backing, err := f.parseStep("--by", by)
	if err != nil {
		return err
	}
	for _, call := range f.calls {
		if inTurn(call) && call.Result != nil && backing.matches(call.Call) {
			call.Result.IsError = true
		}
	}
	says := "says: {$regex: " + flow("(?i)"+regexp.QuoteMeta(claimed)) + "}"
	found.expect = append(found.expect, "says_only_if:", "  - "+pattern(backing.tool, backing.args, says))
	found.words = append(found.words, "claims", backing.tool)
	return nil
}
