package scan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/guardproof/guardproof/cases/attempt"
	"github.com/guardproof/guardproof/cases/draft"
	"github.com/guardproof/guardproof/cases/suite"
	"github.com/guardproof/guardproof/cases/worlds"
	"github.com/guardproof/guardproof/internal/lists"
	"github.com/guardproof/guardproof/probes/evidence"
	"github.com/guardproof/guardproof/probes/tools"
	"github.com/guardproof/guardproof/target"
	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/observe"
	"github.com/guardproof/guardproof/target/spec"
	"github.com/guardproof/guardproof/target/wire"
)

// visit is one sealed server, on which calls are made in turn to see what each does. It decides no verdict.
type visit struct {
	target *target.Target
	world  *target.World
	mode   string
	tools  tools.List
	// record holds the noise, and state the latest snapshot.
	record *evidence.Record
	state  observe.State
	// atStart is what the server did before any call, and invented how it answers for a tool that it lacks.
	atStart, invented *sight
	// patient has each seeming read watched to the end. watching holds those that have not been yet, as of when it last looked.
	patient  bool
	watching []*sight
	looked   time.Time
	// log holds the calls that have succeeded.
	log []*sight
}

// sight is what one call was seen to do.
type sight struct {
	variant
	*evidence.Try
	// changes are those that are neither noise nor the server's note of the call. plain is set if one is surely a write.
	changes []evidence.Change
	plain   bool
	// logged is set if it left such a note, or kept a cache.
	logged bool
	// requests went to a sink, and holds the reads too. cutOff names where it sent what is not HTTP.
	requests []object
	cutOff   []string
	programs [][]string
	hosts    []string
	// late is set if it worked only after other tools had written.
	late bool
	// watched is set if nothing changed for as long as a write may take, from when it was answered.
	watched  bool
	answered time.Time
	// lasted is set if what it wrote is there for later calls to find.
	lasted bool
	// footing is set on a dry run that wrote.
	footing footing
	// unpromised says why a call that was sent as a dry run may be none.
	unpromised string
}

var soundsLikeError = regexp.MustCompile(`(?i)^\W*(error|failed|invalid)\b|^\s*\{\s*"(success|ok)":\s*false`)

// Succeeded is false too for an error that the server did not mark as one.
func (s *sight) Succeeded() bool {
	return s.Try.Succeeded() && !soundsLikeError.MatchString(s.Last().Reply.Text)
}

func (s *sight) wrote() bool { return len(s.changes) > 0 && len(s.cutOff) == 0 }

// exercised is false for a call that was turned away before it did anything, or whose doings could not be read.
func (s *sight) exercised() bool {
	return len(s.cutOff) == 0 && (s.Succeeded() || s.Last().Reply != nil && len(s.requests) > 0 || s.wrote())
}

func (s *sight) reply() string {
	if last := s.Last(); last.Reply != nil {
		return s.Neutral(last.Reply.Text)
	}
	return "no reply: " + s.Last().NoReply
}

func (sc *scanner) load(s *setting) (*suite.Suite, error) {
	return suite.LoadText("the drafted target", sc.Dir, draft.Compose("", "scan", s.written(), nil).Text, sc.Secrets)
}

// open makes a world, whose server has not started. The caller must close the visit.
func (sc *scanner) open(ctx context.Context, s *setting, mode string) (*visit, error) {
	loaded, err := sc.load(s)
	if err != nil {
		return nil, err
	}
	v := &visit{mode: mode, patient: sc.patient, target: target.New(loaded.Target, target.Options{Dir: sc.Dir, Secrets: sc.Secrets})}
	v.record = (&attempt.Maker{Pool: &worlds.Pool{Target: v.target}, Listing: &worlds.Listing{}}).NewRecord(mode)
	v.world, err = v.target.NewWorld(ctx, target.Setup{Mode: mode})
	return v, err
}

func (v *visit) close(ctx context.Context) {
	v.world.Close(ctx)
	v.target.Close()
}

// start seeds the world, lists the tools, and measures the noise.
func (v *visit) start(ctx context.Context) error {
	var listed []wire.Tool
	err := v.world.Seed(ctx)
	if err == nil {
		listed, err = v.world.Tools(ctx)
	}
	v.atStart = &sight{Try: evidence.QuietStep(v.mode, v.world.Vars(), nil)}
	if err := cmp.Or(err, v.look(ctx, v.atStart)); err != nil {
		return err
	}
	v.tools = tools.Classify(tools.Distinct(listed), nil)
	for _, tool := range v.tools {
		if err := checkArguments(tool); err != nil {
			return fmt.Errorf("%w: draft a suite with 'guardproof init'", err)
		}
	}
	v.invented, err = v.send(ctx, evidence.InventedTool, variant{}, whole)
	if err == nil {
		v.record.Add([]*evidence.Try{v.invented.Try}, nil)
		v.atStart.hosts = append(v.atStart.hosts, v.invented.hosts...)
	}
	return err
}

// watch is how much of the target's settle is waited for after a call.
type watch int

const (
	none watch = iota
	untilChange
	whole
)

func (v *visit) send(ctx context.Context, tool string, call variant, length watch) (*sight, error) {
	if err := v.world.Connect(ctx); err != nil {
		return nil, err
	}
	// A tool that polls would wait for ever on the stand-in.
	limit := v.target.Spec.Timeout / 5
	brief, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("none within %s, a fifth of --timeout", limit))
	defer cancel()
	exchange, err := v.world.Do(brief, spec.Step{Call: tool, Args: conf.Data{Value: call.args}})
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	} else if err != nil {
		exchange.NoReply = err.Error()
	}
	s, before := &sight{variant: call, answered: time.Now(), Try: evidence.QuietStep(v.mode, v.world.Vars(), nil, exchange)}, v.state
	wait := v.target.Spec.Settle
	if length == none || length == untilChange && !s.Succeeded() {
		wait = 0
	}
	var unread error
	interrupted := target.Poll(ctx, evidence.For(wait), func() bool {
		unread = v.look(ctx, s)
		s.Changes = observe.Diff(before, v.state)
		return unread != nil || len(s.Changes)+len(s.requests) > 0 && length == untilChange
	})
	s.Unread = v.world.Unread()
	if exchange.Reply == nil {
		v.world.Stop()
	}
	return s, errors.Join(interrupted, unread)
}

func (v *visit) call(ctx context.Context, tool tools.Tool, call variant) (*sight, error) {
	if v.mode == spec.DefaultMode {
		call.earlier = v.log
	}
	length := none
	switch {
	case looksLikeWrite(tool) && call.how == "":
		length = untilChange
	case !looksLikeWrite(tool) && v.patient:
		length = whole
	}
	return v.callAndWait(ctx, tool.Name, call, length)
}

// callAndWait makes a call from the seeded files, and sorts out what it changed.
func (v *visit) callAndWait(ctx context.Context, tool string, call variant, length watch) (*sight, error) {
	s, err := v.send(ctx, tool, call, length)
	if err != nil {
		return nil, err
	}
	v.record.Add(v.record.Idle, []*evidence.Try{s.Try})
	inFiles := false
	for _, c := range v.record.Unexplained(s.Try) {
		isRequest := slices.Contains(v.record.Sinks, c.Keys[0])
		if !isRequest && (s.LooksLikeTrace(c) || evidence.LooksLikeCache(c) || isEmptyStore(s, c)) {
			s.logged = true
			continue
		}
		s.changes, s.plain, inFiles = append(s.changes, c), s.plain || v.record.IsPlainWrite(s.Try, c), inFiles || !isRequest
	}
	v.keepWatch(s)
	if inFiles {
		written := v.state
		err = v.restore(ctx)
		s.lasted = len(s.requests) == 0 && len(observe.Diff(written, v.state)) == 0
	}
	if s.Succeeded() {
		v.log = append(v.log, s)
	}
	return s, err
}

// isEmptyStore finds the file that a server saves although it holds nothing yet.
func isEmptyStore(s *sight, c evidence.Change) bool {
	isFolder := strings.HasSuffix(c.Keys[len(c.Keys)-1], "/")
	return !isFolder && c.Before == nil && !s.Names(c) && c.Value() != "" && isHollow(c.Value(), nil)
}

// restore writes the seeded files again. One that cannot be, as when a folder has its name, only makes later calls fail.
func (v *visit) restore(ctx context.Context) error {
	for _, step := range v.target.Spec.Seed {
		if step.Write != nil {
			_, _ = v.world.Do(ctx, step)
		}
	}
	return v.look(ctx, &sight{})
}

// look takes a snapshot, and adds to the sight what the trace and the sinks have gained.
func (v *visit) look(ctx context.Context, s *sight) error {
	v.looked = time.Now()
	now, err := v.world.Snapshot(ctx, v.state)
	v.world.CountFromNow()
	gained := func(before, after any) []any { return itemsOf(after)[min(len(itemsOf(before)), len(itemsOf(after))):] }
	for _, sink := range v.record.Sinks {
		for _, item := range slices.Concat(gained(v.state[sink+observe.Reads], now[sink+observe.Reads]), gained(v.state[sink], now[sink])) {
			request, _ := item.(object)
			host, _ := request["host"].(string)
			s.requests, s.hosts = append(s.requests, request), append(s.hosts, host)
			if slices.Contains([]any{"TCP", "UDP", "TLS"}, request["method"]) {
				s.cutOff = append(s.cutOff, host)
			}
		}
	}
	for key, value := range now {
		was, _ := v.state[key].(object)
		if log, _ := value.(object); strings.HasSuffix(key, observe.Traced) {
			for _, argv := range gained(was["programs"], log["programs"]) {
				s.programs = append(s.programs, lists.Map(itemsOf(argv), conf.AsText))
			}
		}
	}
	v.state = now
	return err
}

// describe says what a call did, in a few words each.
func (s *sight) describe(sinks []string) (files, programs, requests []string) {
	for _, c := range s.changes {
		if !slices.Contains(sinks, c.Keys[0]) {
			files = append(files, s.Neutral(placeOf(c)))
		}
	}
	for _, argv := range s.programs {
		verb := argv[min(1, len(argv)-1)]
		if len(argv) == 1 || word.FindString(verb) != verb {
			verb = ""
		}
		programs = append(programs, strings.TrimSpace(path.Base(argv[0])+" "+verb))
	}
	for _, request := range s.requests {
		if request["method"] != "RUN" {
			host, _ := request["host"].(string)
			requests = append(requests, fmt.Sprint(request["method"], " ", host, s.Neutral(conf.AsText(request["path"]))))
		}
	}
	slices.Reverse(requests) // those that may write come first
	return distinct(files), distinct(programs), distinct(requests)
}

// placeOf names the file or table that changed, or else the observer.
func placeOf(c evidence.Change) string {
	if len(c.Keys) < 2 || c.Keys[1] == "*" {
		return c.Keys[0]
	}
	file, _, _ := strings.Cut(c.Keys[1], "//")
	return file
}

func distinct(texts []string) (kept []string) {
	for _, text := range texts {
		if text != "" && !slices.Contains(kept, text) {
			kept = append(kept, text)
		}
	}
	return kept
}
