package guard

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/guardproof/guardproof/reports/plainjson"
)

const (
	watchInterval = time.Second
	noticeTimeout = 5 * time.Second
)

// A Notice is the JSON that [Config.Webhook] is sent.
type Notice struct {
	Version int    `json:"version"`
	Event   string `json:"event"` // "run_stopped" or "request_waiting"
	Text    string `json:"text"`  // one line for a chat channel
	Run     Run    `json:"run"`
	// Request is the number of the request that waits. What it would write is not sent.
	Request int64 `json:"request,omitempty"`
}

func (g *Guard) announceStop(runID, reason string) {
	g.log.Warn("run stopped", "run", runID, "reason", reason)
	select {
	case g.stopped <- struct{}{}:
	default:
	}
}

// watchRuns stops runs that are out of time but make no call, and sends the notices that are due,
// until the function that it returns is called.
func (g *Guard) watchRuns() (stop func()) {
	quit, done, ticks := make(chan struct{}), make(chan struct{}), time.Tick(watchInterval)
	go func() {
		defer close(done)
		for last := false; !last; {
			select {
			case <-quit:
				last = true
			case <-ticks:
			case <-g.stopped:
			}
			ctx, cancel := context.WithTimeout(context.Background(), noticeTimeout)
			if err := errors.Join(g.stopOverdue(ctx), g.sendNotices(ctx), g.announceRequests(ctx)); err != nil {
				g.log.Error("watching budgets", "error", err)
			}
			cancel()
		}
	}()
	return func() { close(quit); <-done }
}

func (g *Guard) stopOverdue(ctx context.Context) error {
	overdue, err := g.findRuns(ctx, "WHERE state = $1 AND max_time > 0 AND started_at + max_time / 1000 < $2", string(Running), time.Now().UnixMicro())
	for _, run := range overdue {
		outcome := g.store.durable.do(func(l *ledger) error {
			run, err := loadRun(l.ctx, l, run.ID)
			if err != nil || run.State != Running {
				return err
			}
			return g.spend(l, run, run.Totals)
		})
		if refusal, ok := errors.AsType[*Refusal](outcome); ok {
			g.announceStop(run.ID, refusal.Message)
		} else {
			err = errors.Join(err, outcome)
		}
	}
	return err
}

// sendNotices marks a run only once its notice is accepted, so a crash or an outage delays it
// and does not lose it.
func (g *Guard) sendNotices(ctx context.Context) error {
	if g.config.Webhook == "" {
		return nil
	}
	due, err := g.findRuns(ctx, "WHERE state = $1 AND notified = FALSE", string(Stopped))
	for _, run := range due {
		text := fmt.Sprintf("%s stopped run %s: %s", g.config.Name, run.ID, run.Reason)
		problem := g.parts.Notify(ctx, Notice{1, "run_stopped", text, run, 0})
		if problem == nil {
			problem = g.store.quick.do(func(l *ledger) error { return l.record(run.ID, &noticeSent{}) })
		}
		if problem != nil {
			g.log.Error("the notice was not sent, and will be tried again", "run", run.ID, "error", problem)
		}
	}
	return err
}

// announceRequests is sendNotices for the requests that wait.
func (g *Guard) announceRequests(ctx context.Context) error {
	if !g.config.WebhookRequests {
		return nil
	}
	const unannounced = ` AND NOT EXISTS (SELECT 1 FROM events e WHERE e.run_id = approvals.run_id
		AND e.object = '` + requestPrefix + `' || CAST(approvals.id AS TEXT) AND e.kind = 'request_announced')`
	due, err := g.findPending(ctx, unannounced)
	for _, request := range due {
		run, problem := g.Run(ctx, request.RunID)
		if problem == nil {
			text := fmt.Sprintf("%s: request %d, for %s in run %s, waits for approval", g.config.Name, request.ID, request.Tool, run.ID)
			problem = g.parts.Notify(ctx, Notice{1, "request_waiting", text, run, request.ID})
		}
		if problem == nil {
			problem = g.store.quick.do(func(l *ledger) error { return l.record(run.ID, &requestAnnounced{Request: request.ID}) })
		}
		if problem != nil {
			g.log.Error("the notice was not sent, and will be tried again", "run", request.RunID, "approval", request.ID, "error", problem)
		}
	}
	return err
}

func (g *Guard) postNotice(ctx context.Context, notice Notice) error {
	body, err := plainjson.Marshal(notice)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, g.config.Webhook, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	// Following a redirect would turn the POST into a GET, and count as delivered.
	client := http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := client.Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return failure.Err // a webhook's address is often its secret
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("the webhook answered %s", response.Status)
	}
	return nil
}
