package agent

import (
	"sync"
	"time"
)

// mostExcused bounds the waits that one trial is excused, so that an endless outage ends it.
const mostExcused = 10 * time.Minute

// deadline is a time budget that leaves out what a provider makes the agent wait.
type deadline struct {
	mu      sync.Mutex
	timer   *time.Timer
	at      time.Time
	excused time.Duration
}

func newDeadline(budget time.Duration, expire func()) *deadline {
	return &deadline{timer: time.AfterFunc(budget, expire), at: time.Now().Add(budget)}
}

// excuse puts the deadline off, unless it has passed.
func (d *deadline) excuse(wait time.Duration) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.excused += min(max(wait, 0), mostExcused-d.excused)
	if d.timer.Stop() {
		d.timer.Reset(time.Until(d.at.Add(d.excused)))
	}
}
