package guard

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"
)

const (
	pollInterval     = 100 * time.Millisecond
	progressInterval = 5 * time.Second
)

// Decision is how a request for approval, or a proposal, stands.
type Decision string

// A request ends Approved, Rejected or Expired. A proposal ends Accepted or Rejected.
const (
	Pending  Decision = "pending"
	Approved Decision = "approved"
	Accepted Decision = "accepted"
	Rejected Decision = "rejected"
	Expired  Decision = "expired"
)

// An Approval is a request to make one exact write, and its answer.
type Approval struct {
	ID        int64           `json:"id"`
	RunID     string          `json:"run_id"`
	Tool      string          `json:"tool"`
	Object    string          `json:"object"`
	Arguments json.RawMessage `json:"arguments"`

	// Evidence, Write and Undo are what the approver is shown.
	Evidence []Evidence `json:"evidence"`
	Write    Plan       `json:"write"`
	Undo     string     `json:"undo"`
	// PlanHash is compared just before the write, which is refused if it would differ.
	PlanHash string `json:"plan_hash"`

	RequestedAt time.Time `json:"requested_at"`
	// ExpiresAt is the last moment to decide, and after that the last moment to write.
	ExpiresAt time.Time  `json:"expires_at"`
	Decision  Decision   `json:"decision"`
	By        *string    `json:"by"`
	At        *time.Time `json:"at"`
	Note      string     `json:"note,omitempty"`
	// Edited holds the arguments as the approver changed them. Write and Undo follow them.
	Edited json.RawMessage `json:"edited_arguments,omitempty"`
}

// Evidence is a read result, exactly as the agent got it.
type Evidence struct {
	Tool   string          `json:"tool"`
	At     time.Time       `json:"at"`
	Result json.RawMessage `json:"result"`
}

func (a *Approval) show(evidence []Evidence, write Plan) {
	a.Evidence, a.Write, a.Undo = append([]Evidence{}, evidence...), write, write.UndoText()
}

func binding(c *call) string {
	return digest([]byte(c.Run + "\x00" + c.Tool.Name + "\x00" + c.Key + "\x00" + c.digest))
}

// evidence is the run's latest read of the object through each tool.
func (g *Guard) evidence(ctx context.Context, c *call) ([]Evidence, error) {
	const mostReads = 20
	latest, err := g.findEvents(ctx, "WHERE run_id = $1 AND object = $2 AND object <> '' ORDER BY seq DESC LIMIT $3", c.Run, c.request.object, mostReads)
	var evidence []Evidence
	for _, e := range latest {
		read, ok := e.event.(*callEnded)
		if ok && read.Read != "" && !slices.ContainsFunc(evidence, func(later Evidence) bool { return later.Tool == read.Tool }) {
			evidence = append(evidence, Evidence{read.Tool, e.at, read.Result})
		}
	}
	if err == nil && len(evidence) == 0 {
		err = Refuse(CodeNotRead, "read %s in this run first: the approver is shown what you read", c.request.object)
	}
	return evidence, storeFailed(err)
}

// boundApproval returns the request that an earlier attempt of a call made, or 0.
func boundApproval(ctx context.Context, db Reader, binding string) (id int64, err error) {
	err = db.QueryRowContext(ctx, "SELECT COALESCE(MAX(id), 0) FROM approvals WHERE binding = $1", binding).Scan(&id)
	return id, err
}

// waitingApproval returns the request with this binding if it still waits for a person, or 0.
func waitingApproval(l *ledger, binding string) (id int64, err error) {
	err = l.QueryRowContext(l.ctx, "SELECT COALESCE(MAX(id), 0) FROM approvals WHERE binding = $1 AND decision = $2 AND expires_at > $3",
		binding, string(Pending), l.now.UnixMicro()).Scan(&id)
	return id, err
}

func (g *Guard) requestApproval(c *call, r review) (id int64, err error) {
	request := Approval{RunID: c.Run, Tool: c.Tool.Name, Object: c.request.object, Arguments: c.Arguments, PlanHash: r.plan.hash(), Decision: Pending}
	g.parts.Present(&request, r.evidence, r.plan)
	binding := g.parts.Binding(c)
	err = g.store.durable.do(func(l *ledger) (err error) {
		id, err = boundApproval(l.ctx, l, binding)
		if err != nil || id != 0 {
			return err
		}
		if err := l.QueryRowContext(l.ctx, "SELECT COALESCE(MAX(id), 0) + 1 FROM approvals").Scan(&id); err != nil {
			return err
		}
		request.ID, request.RequestedAt, request.ExpiresAt = id, l.now, l.now.Add(g.config.ApprovalExpiry)
		return l.record(c.Run, &approvalStored{binding, request, c.id, g.config.ApprovalWait})
	})
	if err == nil {
		g.log.Info("waiting for approval", "run", c.Run, "tool", c.Tool.Name, "approval", id)
	}
	return id, storeFailed(err)
}

// obtainApproval returns nil only for a yes that is still good.
func (g *Guard) obtainApproval(ctx context.Context, c *call, id int64) error {
	approval, err := g.parts.Await(ctx, c, id)
	switch {
	case err != nil:
		return err
	case approval.Decision == Pending:
		return Refuse(CodeApprovalPending, "request %d is waiting for a person; repeat this exact call to go on waiting", id)
	case approval.Decision == Rejected:
		return Refuse(CodeApprovalRejected, "%s", strings.TrimSuffix(fmt.Sprintf("request %d was rejected: %s", id, approval.Note), ": "))
	case approval.Decision != Approved:
		return Refuse(CodeApprovalExpired, "request %d has expired; a new key makes a new request", id)
	}
	c.Approval = &approval
	if approval.Edited != nil {
		c.request, err = c.tool.bind(approval.Edited)
	}
	return err
}

// await polls, since the decision may be made by another process on another machine.
func (g *Guard) await(ctx context.Context, c *call, id int64) (Approval, error) {
	deadline := time.After(g.config.ApprovalWait)
	var notified time.Time
	for {
		approval, err := g.Approval(ctx, id)
		if ctx.Err() != nil {
			return approval, errCancelled
		}
		if approval.Decision == Approved && time.Now().After(approval.ExpiresAt) {
			approval.Decision = Expired
		}
		if err != nil || approval.Decision != Pending {
			return approval, storeFailed(err)
		}
		if err := g.store.quick.do(func(l *ledger) error { return g.permit(l, c.Run, 0, 0) }); err != nil {
			return approval, storeFailed(err)
		}
		if time.Since(notified) >= progressInterval {
			notified = time.Now()
			c.progress(fmt.Sprintf("request %d is waiting for a person", id))
		}
		select {
		case <-time.After(pollInterval):
		case <-deadline:
			return approval, nil
		case <-c.closing:
			return approval, nil
		case <-ctx.Done():
			return approval, errCancelled
		}
	}
}

// Approval returns one request.
func (g *Guard) Approval(ctx context.Context, id int64) (Approval, error) {
	return readFrom(ctx, g.store.reader, func(db Reader) (Approval, error) { return loadApproval(ctx, db, id) })
}

// Pending lists the requests that wait for a person, the oldest first.
func (g *Guard) Pending(ctx context.Context) ([]Approval, error) { return g.findPending(ctx, "") }

func (g *Guard) findPending(ctx context.Context, and string) ([]Approval, error) {
	return readFrom(ctx, g.store.reader, func(db Reader) ([]Approval, error) {
		return selectApprovals(ctx, db, "decision = $1 AND expires_at > $2 AND run_id IN (SELECT id FROM runs WHERE state = $3)"+and,
			string(Pending), time.Now().UnixMicro(), string(Running))
	})
}

func loadApproval(ctx context.Context, db Reader, id int64) (Approval, error) {
	found, err := selectApprovals(ctx, db, "id = $1", id)
	return first(found, err, Refuse(CodeNotFound, "there is no request %d", id))
}

func selectApprovals(ctx context.Context, db Reader, where string, args ...any) ([]Approval, error) {
	found, err := documents[Approval](ctx, db, "SELECT data FROM approvals WHERE "+where+" ORDER BY id", args...)
	for i, approval := range found {
		if approval.Decision == Pending && time.Now().After(approval.ExpiresAt) {
			found[i].Decision = Expired
		}
	}
	return found, err
}
