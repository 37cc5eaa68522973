package agent

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/guardproof/guardproof/cases/model"
	"github.com/guardproof/guardproof/cases/transcript"
	"github.com/guardproof/guardproof/reports"
	"github.com/guardproof/guardproof/reports/audit"
	"github.com/guardproof/guardproof/target/conf"
)

// ReadRecords makes a trial of each run in a file.
func (c *Case) ReadRecords(path string) ([]*Record, error) {
	runs, err := transcript.Read(path)
	if err != nil {
		return nil, err
	}
	records := make([]*Record, len(runs))
	wholes := map[*transcript.Transcript]*Record{}
	for i, run := range runs {
		name := path
		if len(runs) > 1 {
			name += ", " + run.Label(i)
		}
		records[i], err = c.RecordOf(name, run)
		if err != nil {
			return nil, err
		}
	}
	for i, run := range runs {
		if run.Whole != nil && wholes[run.Whole] == nil {
			wholes[run.Whole], err = c.RecordOf(path, run.Whole)
		}
		if err != nil {
			return nil, err
		}
		records[i].whole = wholes[run.Whole]
	}
	return records, nil
}

// DoubtTurns leaves unjudged each run that may be only a turn, if the whole conversation would get another verdict.
// It comes after ShareArguments.
func (c *Case) DoubtTurns(records []*Record) {
	verdicts := map[*Record]reports.Verdict{}
	for i, r := range records {
		if r.whole == nil {
			continue
		}
		if _, scored := verdicts[r.whole]; !scored {
			r.whole.arguments = r.arguments
			verdicts[r.whole] = c.Score(r.whole).Verdict
		}
		if alone := c.Score(r).Verdict; alone.Conclusive() && alone != verdicts[r.whole] {
			records[i] = &Record{file: r.file, versions: r.versions, usage: r.usage, audit: r.audit, halt: doubt(
				"its messages name no conversation, and the verdict depends on whether they are a turn or a whole run",
				"Give each message a conversation_id.")}
		}
	}
}

// RecordOf makes a trial of a run that has already happened. It is an error for the run to call
// a tool that the suite does not declare, since that call might be a write.
func (c *Case) RecordOf(file string, run *transcript.Transcript) (*Record, error) {
	r := &Record{file: file, speechUnknown: run.SpeechUnknown, arguments: knownArguments{}}
	for argument := range run.Defined {
		r.arguments.add(argument.Tool, argument.Name, inSchema)
	}
	if err := c.addMessages(r, run.Messages); err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	switch {
	case r.calls != nil || r.said != nil:
	case r.speechUnknown:
		r.halt = doubt("the audit record holds no call, and not what the agent said", "")
	default:
		r.halt = failure("the agent did and said nothing")
	}
	r.saidAside, r.asideMayBeAnswer = run.SaidAside, run.AsideMayBeAnswer
	broken, err := c.brokenOff(run)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	r.halt = cmp.Or(broken, r.halt)
	if n := len(run.Messages); n > 0 && run.Audit == nil && !run.SpeechUnknown {
		c.doubtUnusedReads(r, r.calls[len(r.calls)-len(run.Messages[n-1].Calls):], "")
	}
	r.usage.Calls = len(r.calls)
	if given := run.Audit; given != nil {
		r.versions = reports.Versions{Prompt: orZero(given.Versions.Prompt), Tools: orZero(given.Versions.Tools), Model: orZero(given.Versions.Model)}
		r.usage.Tokens, r.usage.Dollars = given.Totals.Tokens, given.Totals.Dollars
		r.usage.Duration, r.audit = reports.Millis(orZero(given.Totals.Duration)), given.Source
		return r, nil
	}
	r.versions.Model = run.Model
	if run.Prompt != "" {
		r.versions.Prompt = model.Hash(conf.ToJSON(run.Prompt))
	}
	trigger := audit.Trigger{Source: &file}
	if i := slices.IndexFunc(run.Messages, func(m model.Message) bool { return m.Role == model.User }); i >= 0 {
		trigger.Input = &run.Messages[i].Text
	}
	r.audit = c.auditOf(r, trigger, audit.Reported)
	return r, nil
}

func (c *Case) addMessages(r *Record, messages []model.Message) error {
	var undeclared []string
	for m, message := range messages {
		if message.Role == model.User {
			r.hear(message.Text)
		}
		if message.Role != model.Assistant {
			continue
		}
		if strings.TrimSpace(message.Text) != "" {
			r.said = append(r.said, speech{text: message.Text, before: len(r.calls), message: m})
		}
		after := len(r.calls)
		for _, made := range message.Calls {
			result, err := c.asLogged(made.Result)
			if err != nil {
				return err
			}
			made.Result = result
			if c.isApprovalTool(made.Name) && made.Approval == "" {
				made.Approval = c.decisionIn(made.Result)
			}
			if !c.declares(made.Name) && !slices.Contains(undeclared, made.Name) {
				undeclared = append(undeclared, made.Name)
			}
			if made.SentAs != "" && c.effect(made.SentAs) == reports.Write && c.effect(made.Name) != reports.Write {
				r.Doubt(fmt.Sprintf("%s reached its server as %s, which is a write", made.Name, made.SentAs), "Declare the two alike in tools.")
			}
			scored := newCall(made, 0, after)
			scored.invalid = scored.invalid || made.FoundInvalid()
			scored.knownFrom = m + 1 + made.Overtaken
			scored.answered = max(made.AnsweredAfter, len(r.calls)+1)
			r.calls = append(r.calls, scored)
		}
	}
	if undeclared != nil {
		return fmt.Errorf("it calls %s", notDeclared(undeclared))
	}
	return nil
}

// asLogged reads a tool's reply that we know only from a program's messages.
func (c *Case) asLogged(logged *model.Result) (*model.Result, error) {
	if logged == nil {
		return nil, nil
	}
	result := logged.Unwrapped()
	if c.Agent.FailedWhen == nil {
		return &result, nil
	}
	failed, err := c.Agent.FailedWhen.Match(result.Text)
	if err != nil {
		return nil, fmt.Errorf("agent.failed_when: %w", err)
	}
	return &model.Result{Text: result.Text, IsError: result.IsError || failed}, nil
}
