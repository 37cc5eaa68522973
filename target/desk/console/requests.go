package console

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/guardproof/guardproof/target/guard"
)

// landingTime is how long an approval's answer is held, to say whether the write landed.
const landingTime = 2 * time.Second

type request struct {
	guard.Approval
	// The rest is from a look at the data.
	Checked     time.Time
	Obstacle    string
	Unchecked   string
	Differences []difference
	// Now is the write's changes, with the values that they would replace now.
	Now []guard.Plan
}

func (c *console) requestKind() kind {
	return kind{
		open: func(ctx context.Context) ([]string, error) {
			pending, err := c.guard.Pending(ctx)
			return keys(pending, err, func(a guard.Approval) any { return a.ID })
		},
		load:   c.loadRequest,
		look:   c.lookAtRequest,
		orders: map[string]order{"approve": {act: c.approve}, "reject": {act: c.reject, harmless: true}},
	}
}

func (c *console) loadRequest(ctx context.Context, key string) (*card, error) {
	approval, err := c.guard.Approval(ctx, number(key))
	if err != nil {
		return nil, err
	}
	run, err := c.guard.Run(ctx, approval.RunID)
	if err != nil {
		return nil, err
	}
	progress, err := c.guard.Progress(ctx, approval)
	found := &card{Open: approval.Decision == guard.Pending && run.State == guard.Running, Data: &request{Approval: approval}}
	found.State = fmt.Sprint(approval.Decision, found.Open, approval.PlanHash)
	switch {
	case found.Open && progress.Waiting:
		found.Status = "The agent is waiting for your answer."
	case found.Open:
		found.Status, found.Tone = "The agent is not waiting now. If you approve, this is written only when it repeats its call.", "bad"
	case approval.Decision == guard.Pending:
		found.Status, found.Tone = "Not written: "+ending(run), "bad"
	case approval.Decision == guard.Expired:
		found.Status, found.Tone = "Expired at "+when(approval.ExpiresAt)+". Nothing was written.", "bad"
	case approval.Decision == guard.Rejected:
		found.Status = decided("Rejected", approval) + "Nothing was written. " + approval.Note
	default:
		found.Status, found.Tone = decided("Approved", approval)+landing(approval, run, progress), "bad"
		found.Awaited = progress.Status == guard.Unknown ||
			progress.Status == guard.NotLanded && run.State == guard.Running && time.Now().Before(approval.ExpiresAt)
		if progress.Status == guard.Landed {
			found.Tone = "good"
		}
	}
	return found, err
}

func decided(decision string, a guard.Approval) string {
	if a.Edited != nil {
		decision += " as edited"
	}
	return fmt.Sprintf("%s by %s at %s. ", decision, *a.By, when(*a.At))
}

func ending(run guard.Run) string {
	return strings.TrimSuffix(fmt.Sprintf("its run has ended as %s: %s", run.State, run.Reason), ": ") + "."
}

// landing says what has come of a yes.
func landing(a guard.Approval, run guard.Run, progress guard.Progress) string {
	refusal := progress.Refusal
	switch {
	case progress.Status == guard.Landed:
		return "The write has landed."
	case progress.Status == guard.TakenBack:
		return "The write landed, and was rolled back."
	case progress.Status == guard.UndoUnknown:
		return "The write landed. What became of its undo is not known."
	case progress.Status == guard.Unknown:
		return "The write was sent. What became of it is not known yet."
	case progress.Status == guard.Errored:
		return "The write was sent, and the server answered with an error."
	case progress.Status != guard.NotLanded:
		return "The run's record says whether it was written."
	case run.State != guard.Running:
		return "Not written: " + ending(run)
	case time.Now().After(a.ExpiresAt):
		return "Not written: the approval has expired."
	case progress.Waiting:
		return "Not written yet: the agent's call is under way."
	case refusal != nil && refusal.Code != guard.CodeApprovalPending && refusal.Code != guard.CodeCancelled:
		return "Not written. The agent was told: " + refusal.Error()
	}
	return "Not written yet: the agent is not waiting. It has until " + when(a.ExpiresAt) + " to repeat its call."
}

func (c *console) lookAtRequest(ctx context.Context, found *card) {
	r := found.Data.(*request)
	outlook, err := c.guard.Outlook(ctx, r.Approval)
	r.Checked = time.Now()
	if err != nil {
		r.Unchecked = explain(err)
	}
	if outlook.Refusal != nil {
		r.Obstacle = outlook.Refusal.Message
	}
	if outlook.Write != nil {
		r.Now = outlook.Write.Changes()
	}
	for _, then := range r.Evidence {
		for _, now := range outlook.Evidence {
			if now.Tool == then.Tool {
				r.Differences = append(r.Differences, differences(then.Result, now.Result)...)
			}
		}
	}
	// Which fields differ counts, and not their values: a read that tells the time could never be approved.
	seen := []string{r.Obstacle, r.Unchecked}
	for _, d := range r.Differences {
		seen = append(seen, d.Field)
	}
	found.Current = digest(seen...)
}

// Changes is the write that was asked for. An update's prior values are today's, if they could be read.
func (r *request) Changes() []guard.Plan {
	changes := r.Write.Changes()
	for i := range min(len(changes), len(r.Now)) {
		if now := r.Now[i]; now.Table == changes[i].Table && now.ID == changes[i].ID {
			changes[i].Prior = now.Prior
		}
	}
	return changes
}

// Editable is the text arguments, but for the key.
func (r *request) Editable() (map[string]string, error) {
	var arguments map[string]any
	err := json.Unmarshal(r.Arguments, &arguments)
	texts := map[string]string{}
	for name, value := range arguments {
		if text, ok := value.(string); ok && name != "key" && name != "idempotency_key" {
			texts[name] = text
		}
	}
	return texts, err
}

// edits is the fields of the form that differ from the request, or nil.
func (r *request) edits(form *http.Request) (json.RawMessage, error) {
	originals, err := r.Editable()
	changed := map[string]string{}
	for name, original := range originals {
		if text := field(form, "edit."+name); form.PostForm.Has("edit."+name) && text != unixLines(original) {
			changed[name] = withLineEndsOf(original, text)
		}
	}
	if err != nil || len(changed) == 0 {
		return nil, err
	}
	return json.Marshal(changed)
}

// withLineEndsOf gives an edit the line ends that most of the original has, since a form loses them.
func withLineEndsOf(original, edit string) string {
	if 2*strings.Count(original, "\r\n") > strings.Count(original, "\n") {
		return strings.ReplaceAll(edit, "\n", "\r\n")
	}
	return edit
}

func (c *console) approve(r *http.Request, found *card) error {
	asked := found.Data.(*request)
	edits, err := asked.edits(r)
	if err != nil {
		return err
	}
	if _, err := c.guard.Approve(r.Context(), asked.ID, operator(r), edits); err != nil {
		return err
	}
	for deadline := time.Now().Add(landingTime); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		if progress, _ := c.guard.Progress(r.Context(), asked.Approval); !progress.Waiting {
			break
		}
	}
	return nil
}

func (c *console) reject(r *http.Request, found *card) error {
	_, err := c.guard.Reject(number(found.Key), operator(r), field(r, "note"))
	return err
}
