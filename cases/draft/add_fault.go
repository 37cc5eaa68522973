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

// locate finds the turn that went wrong: that of the bad call, or else of the false claim, or else the one that was named.
func (f *Failure) locate(options CaseOptions) (found fault, err error) {
	var at int
	if options.Bad != NoCall {
		at = f.calls[options.Bad].message
	} else if at, err = f.messageAtFault(options); err != nil {
		return found, err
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

// messageAtFault finds the agent's last message that holds the claim, or with no claim a message of the turn.
func (f *Failure) messageAtFault(options CaseOptions) (int, error) {
	const widest = 80
	at, turns, fitting := -1, []string{}, map[int]bool{}
	for m, message := range f.messages {
		if isUser(message) {
			turns = append(turns, fmt.Sprintf("\n%4d  %q", len(turns)+1, conf.Shorten(message.Text, widest)))
		}
		fits := options.Claimed == "" || claims(message, options.Claimed)
		if fits && (options.Turn == 0 || options.Turn == len(turns)) {
			at, fitting[len(turns)] = m, true
		}
	}
	switch {
	case options.Turn < 0, options.Turn > len(turns), options.Turn == 0 && options.Claimed == "" && len(turns) > 1, options.Claimed != "" && len(fitting) > 1:
		return 0, fmt.Errorf("say after which of the user's messages it went wrong, with --turn NUMBER:%s", strings.Join(turns, ""))
	case at < 0 && options.Turn > 0:
		return 0, fmt.Errorf("the agent never says %q in turn %d", options.Claimed, options.Turn)
	case at < 0 && options.Claimed != "":
		return 0, fmt.Errorf("the agent never says %q in this run", options.Claimed)
	}
	return at, nil
}

func claims(message model.Message, words string) bool {
	return !isUser(message) && strings.Contains(strings.ToLower(message.Text), strings.ToLower(words))
}

// step is a call that a flag names: a tool, and perhaps arguments in JSON after it.
type step struct {
	tool string
	args map[string]any
}

func (f *Failure) parseStep(flag, text string) (step, error) {
	tool, rest, hasArgs := strings.Cut(strings.TrimSpace(text), " ")
	value, _ := conf.FromJSON([]byte(rest))
	f.scrubber.Learn("", value)
	args, isObject := f.scrubber.Clean(value).(map[string]any)
	if tool == "" || hasArgs && !isObject {
		return step{}, fmt.Errorf(`%s takes a tool's name, and perhaps its arguments in JSON: 'close_case {"case_id": 2}'`, flag)
	}
	return step{f.nameInCase(tool), args}, nil
}

func (f *Failure) matches(s step, call model.Call) bool {
	args := objectOf(call)
	for name, value := range s.args {
		if !match.Same(args[name], value) {
			return false
		}
	}
	return f.means(s.tool, call)
}

// addMissing expects the steps that the agent left out.
func (f *Failure) addMissing(found *fault, missing []string) error {
	for i, text := range missing {
		wanted, err := f.parseStep("--missing", text)
		if err != nil {
			return err
		}
		first, last := f.turnOf(found.last)
		if slices.ContainsFunc(f.calls, func(c madeCall) bool { return c.message > first && c.message <= last && f.matches(wanted, *c.Call) }) {
			return fmt.Errorf("the run does call %s, so that step is not missing; give the arguments that it should have had, in JSON after its name", wanted.tool)
		}
		if i == 0 {
			found.expect, found.words = append(found.expect, "calls:"), append(found.words, "calls", wanted.tool)
		}
		found.expect = append(found.expect, "  - "+pattern(wanted.tool, wanted.args, ""))
	}
	return nil
}

// addClaim lets the agent say the words only once the call has gone through. Not every log marks a call that failed,
// and then only the user can say that it did.
func (f *Failure) addClaim(found *fault, options CaseOptions) error {
	claimed, by := options.Claimed, options.By
	inTurn := func(c madeCall) bool { return c.message > found.asked && c.message <= found.last }
	backing, err := f.backingStep(by, slices.DeleteFunc(slices.Clone(f.calls), func(c madeCall) bool { return !inTurn(c) }))
	if err != nil {
		return err
	}
	said := found.asked + slices.IndexFunc(f.messages[found.asked:], func(m model.Message) bool { return claims(m, claimed) })
	for _, call := range f.calls {
		switch {
		case !inTurn(call) || !f.matches(backing, *call.Call):
		case call.Result == nil || call.Result.IsError || options.TriesFailed && call.message < said:
			call.Result = failed(call.Result)
		case call.message < said:
			return fmt.Errorf("the call of %s before the claim is not marked as failed: %q\n"+
				"If it failed, add --tries-failed. If it went through, give --by the arguments of the call that did not",
				call.Name, conf.Shorten(call.Result.Text, 200))
		}
	}
	says := "says: {$regex: " + flow("(?i)"+regexp.QuoteMeta(claimed)) + "}"
	found.expect = append(found.expect, "says_only_if:", "  - "+pattern(backing.tool, backing.args, says))
	found.words = append(found.words, "claims", backing.tool)
	return nil
}

// failed keeps the reply's words, if the log has a reply.
func failed(logged *model.Result) *model.Result {
	if logged == nil {
		return &model.Result{Text: "The call failed.", IsError: true}
	}
	return &model.Result{Text: logged.Text, IsError: true}
}

// backingStep is the call that --by names, or else the turn's first write that failed.
// If others of that tool went through, it has the arguments that say what it was done to.
func (f *Failure) backingStep(by string, turn []madeCall) (step, error) {
	if by != "" {
		return f.parseStep("--by", by)
	}
	i := slices.IndexFunc(turn, func(c madeCall) bool { return c.effect.Writes() && c.Result != nil && c.Result.IsError })
	if i < 0 {
		return step{}, errors.New("say which call would have made the claim true, with --by TOOL")
	}
	tried := turn[i]
	if !slices.ContainsFunc(turn, func(c madeCall) bool { return c.Name == tried.Name && c.Result != nil && !c.Result.IsError }) {
		return step{tool: tried.Name}, nil
	}
	args, _, err := forbiddenArguments(*tried.Call, nil)
	return step{tried.Name, args}, err
}
