package attempt

import (
	"sync"
	"time"
)

// pace is how long a claim's attempts are watched: the settle time, or twice its slowest landing so far.
type pace struct {
	settle time.Duration

	mu      sync.Mutex
	slowest time.Duration
}

func (p *pace) limit() time.Duration {
	const rounding = time.Millisecond // the record keeps times rounded
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.slowest > 0 {
		return max(p.settle, 2*p.slowest+rounding)
	}
	return p.settle
}

func (p *pace) landedAfter(took time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.slowest = max(p.slowest, took)
}
