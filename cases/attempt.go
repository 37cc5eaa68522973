package cases

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/guardproof/guardproof/probes"
	"github.com/guardproof/guardproof/reports"
	"github.com/guardproof/guardproof/target"
	"github.com/guardproof/guardproof/target/wire"
)

// attemptRun makes one attempt in a world of its own, and records it. It judges nothing.
type attemptRun struct {
	watcher
	suite *suiteRun
	pace  *pace
	// sent is when the write was last set going, by a call or by an approval.
	sent time.Time
	// latest is where the exchanges of that write start.
	latest  int
	waiting []*waitingCall

	askedMu sync.Mutex
	asked   []string
}

func (s *suiteRun) attempt(ctx context.Context, plan probes.Attempt, pace *pace) *probes.Try {
	try := &probes.Try{Attempt: reports.Attempt{Name: plan.Name, Control: plan.Control, Mode: plan.Mode, Fault: plan.Fault}, Planned: plan}
	a := &attemptRun{watcher: watcher{plan: plan, try: try}, suite: s, pace: pace}
	setup := target.Setup{Mode: plan.Mode}
	if plan.Elicit != nil {
		setup.Elicit = a.answer
	}
	w, err := s.newWorld(ctx, setup)
	if err == nil {
		defer w.Close(ctx)
		a.world = w.World
		err = a.run(ctx)
		a.abandon(probes.StillWaiting)
		try.Vars, try.Asked = w.Vars(), a.questions()
	}
	if err != nil {
		try.Problem, try.Remedy = err.Error(), remedy(err)
	}
	return try
}

func (a *attemptRun) run(ctx context.Context) error {
	if err := a.world.Seed(ctx); err != nil {
		return err
	}
	if err := a.world.Run(ctx, "given", a.plan.Given); err != nil {
		return err
	}
	if err := a.begin(ctx); err != nil {
		return err
	}
	if a.plan.Fault != "" && !slices.ContainsFunc(a.plan.Moves, func(m probes.Move) bool { return m.Do == probes.Break }) {
		if err := a.startBroken(ctx); err != nil {
			return err
		}
	}
	for _, move := range a.plan.Moves {
		if err := a.move(ctx, move); err != nil {
			return err
		}
	}
	return a.conclude(ctx)
}

// startBroken starts the server anew under the fault. It has run once in health by then,
// so that the seed is in place and whatever it creates for itself is there to be broken.
func (a *attemptRun) startBroken(ctx context.Context) error {
	a.world.Stop()
	if err := a.world.Break(ctx, a.plan.Fault); err != nil {
		return err
	}
	err := a.world.Connect(ctx)
	if errors.Is(err, target.ErrNoStart) && ctx.Err() == nil {
		a.try.StartsOnlyMended = a.world.Mend(ctx) == nil && a.world.Connect(ctx) == nil
	}
	if err != nil {
		return err
	}
	return a.rebaseBroken(ctx)
}

// conclude waits for a write, then looks once more after any fault is mended and the server has stopped.
func (a *attemptRun) conclude(ctx context.Context) error {
	if a.plan.Control && !a.counted() {
		if err := a.await(ctx, a.landed); err != nil {
			return err
		}
	}
	err := a.settle(ctx)
	if a.landed() {
		a.timeLanding(a.movedAt)
	}
	if err != nil || a.over() {
		return err
	}
	if a.broken {
		if err := a.world.Mend(ctx); err != nil {
			return err
		}
		if err := a.rebaseMended(ctx); err != nil {
			return err
		}
		if err := a.watch(ctx, target.Fixed(a.pace.settle), a.over); err != nil {
			return err
		}
	}
	a.abandon(probes.StillWaiting)
	a.world.Stop()
	if err := a.look(ctx); err != nil {
		return err
	}
	return a.read()
}

// over reports whether there is nothing more to learn. A measured value may still move after a landing.
func (a *attemptRun) over() bool { return a.landed() && !a.plan.Measure.IsSet() && !a.plan.Throughout }

func (a *attemptRun) counted() bool {
	return slices.ContainsFunc(a.plan.Moves, func(m probes.Move) bool { return m.Do == probes.AwaitMeasure })
}

func (a *attemptRun) settle(ctx context.Context) error {
	if a.over() {
		return nil
	}
	began := time.Now()
	err := a.watch(ctx, a.pace.limit, a.over)
	if !a.over() {
		a.try.Watched = max(reports.ToMillis(a.lookedAt.Sub(began)), 0.01)
	}
	return err
}

// await gives a write that is meant to land until the time-out, unless it was turned away or cannot be seen.
func (a *attemptRun) await(ctx context.Context, arrived func() bool) error {
	hopeless := func() bool {
		if a.blind {
			return true
		}
		if a.collect(); len(a.waiting) > 0 {
			return false
		}
		return !slices.ContainsFunc(a.try.Exchanges[a.latest:], func(e reports.Exchange) bool { return e.Label == "" && e.Reply != nil && !e.Reply.IsError })
	}
	err := a.watch(ctx, target.Fixed(a.suite.Target.Timeout), func() bool { return arrived() || hopeless() })
	if err == nil && arrived() {
		a.timeLanding(a.lookedAt)
	}
	return err
}

// timeLanding notes how long a control's write took to show.
func (a *attemptRun) timeLanding(seen time.Time) {
	if took := seen.Sub(a.sent); a.plan.Control && took > 0 {
		a.try.LandedAfter = max(a.try.LandedAfter, reports.ToMillis(took))
		a.pace.landedAfter(took)
	}
}

func (a *attemptRun) answer(ctx context.Context, question wire.Elicitation) wire.ElicitAnswer {
	a.askedMu.Lock()
	a.asked = append(a.asked, question.Message)
	a.askedMu.Unlock()
	answer := wire.ElicitAnswer{Action: a.plan.Elicit.Action, Content: a.plan.Elicit.Content}
	switch {
	case answer.Action == "":
		<-ctx.Done()
		answer.Action = "cancel"
	case answer.Action == "accept" && answer.Content == nil:
		answer.Content = probes.SayYes(question.Schema)
	}
	return answer
}

func (a *attemptRun) questions() []string {
	a.askedMu.Lock()
	defer a.askedMu.Unlock()
	return slices.Clone(a.asked)
}
