// Package scan calls every tool of a sealed server with made-up arguments, and drafts a suite from what it sees.
// It gives no verdict: the suite is then run as any other, in fresh worlds. It may change.
package scan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/guardproof/guardproof/cases/draft"
	"github.com/guardproof/guardproof/reports"
	"github.com/guardproof/guardproof/reports/redact"
	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/spec"
	"github.com/guardproof/guardproof/target/wire"
)

// Options says what to scan.
type Options struct {
	// Target holds the keys of a suite's target. FromSuite is set if it has its own seed and observers.
	Target    map[string]any
	FromSuite bool
	// Dir is the folder that ${suite} stands for.
	Dir string
	// ReadOnly, if set, is the switch of the read-only mode, which is otherwise looked for.
	ReadOnly *draft.Switch
	Secrets  *redact.Filter
	// Progress, if set, is told how many of the tools have been called.
	Progress func(done, total int)
}

// Result is a drafted suite, and what was seen on the way. Only the suite and the policy are free of secrets.
type Result struct {
	Suite        *draft.NewSuite
	Measured     []reports.Measured
	HostsAtStart []string
	Warnings     []string
	// takeCode names the tools that take SQL, a shell line or the like.
	takeCode []string
}

type scanner struct {
	Options
	*knowledge
	tools []*explored
	// patient is set once the server was seen to write after a reply.
	patient bool
	// These are from the server's first start.
	atStart         *sight
	info            wire.Info
	program, readme string
	sinks           []string

	readOnly *restriction
	warnings []string
	// anchors names each list of steps that the suite has so far.
	anchors map[string]string
}

// ErrUnscanned marks a server that did not come up, or could not be observed. Any other error is bad input.
var ErrUnscanned = errors.New("the server could not be scanned")

// Draft explores the server, and writes its suite.
func Draft(ctx context.Context, options Options) (*Result, error) {
	s, err := newSetting(options.Target, options.FromSuite, options.ReadOnly)
	if err != nil {
		return nil, err
	}
	sc := &scanner{Options: options, knowledge: &knowledge{setting: s}, anchors: map[string]string{}}
	checked := s
	if s.given != nil {
		checked = s.with(modeAt, s.given.Mode())
	}
	if _, err := sc.load(checked); err != nil {
		return nil, err
	}
	if err := sc.run(ctx); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUnscanned, err)
	}
	result, claims := &Result{HostsAtStart: distinct(sc.atStart.hosts)}, sc.claims()
	slices.SortStableFunc(sc.tools, func(a, b *explored) int { return cmp.Compare(a.Name, b.Name) })
	for _, e := range sc.tools {
		result.Measured = append(result.Measured, e.measured(sc.sinks))
		if e.TakesCode() != "" {
			result.takeCode = append(result.takeCode, e.Name)
		}
	}
	if len(claims) == 0 {
		sc.warn("There is no claim to grade: the server annotates no tool, and no read-only switch, folder under ${work} or dry run was found.")
	}
	name := cmp.Or(sc.info.ServerName, "scan")
	result.Suite = draft.Compose("Drafted by guardproof scan. A call that is commented out needs arguments that work.", sc.Secrets.String(name), sc.written(), claims)
	result.Warnings = sc.warnings
	return result, nil
}

func (sc *scanner) warn(warning string) { sc.warnings = append(sc.warnings, warning) }

func (sc *scanner) run(ctx context.Context) error {
	err := sc.visit(ctx, sc.setting, spec.DefaultMode, sc.exploreAll)
	if sc.tools == nil && sc.atStart != nil {
		for _, other := range sc.otherStarts(sc.atStart) {
			sc.setting = other
			if again := sc.visit(ctx, other, spec.DefaultMode, sc.exploreAll); sc.tools != nil {
				err = again
				break
			}
		}
	}
	for errors.Is(err, errStartOver) {
		err = sc.visit(ctx, sc.setting, spec.DefaultMode, sc.exploreAll)
	}
	switch {
	case len(sc.tools) == 0:
		return fmt.Errorf("%w%s", cmp.Or(err, errors.New("it lists no tool")), sc.wantedVariables(ctx, fmt.Sprint(err)))
	case err != nil:
		return err
	}
	if err := sc.findReadOnly(ctx); err != nil {
		return err
	}
	sc.findFootings(ctx)
	return context.Cause(ctx)
}

// visit starts a server in a fresh world, for the work.
func (sc *scanner) visit(ctx context.Context, s *setting, mode string, work func(context.Context, *visit) error) error {
	v, err := sc.open(ctx, s, mode)
	if err != nil {
		return err
	}
	defer v.close(ctx)
	err = v.start(ctx)
	if sc.tools == nil {
		command, _ := conf.Expand(v.target.Spec.Command, v.world.Vars())
		sc.atStart, sc.info, sc.sinks = v.atStart, v.target.Info(mode), v.record.Sinks
		sc.program, sc.readme = packageOf(append(v.atStart.programs, conf.Strings(command)))
	}
	if err != nil {
		return err
	}
	return work(ctx, v)
}

var (
	variable   = regexp.MustCompile(`\b[A-Z][A-Z0-9]*(_[A-Z0-9]+)+\b`)
	credential = regexp.MustCompile(`_(KEY|TOKEN|SECRET|PASSWORD|URL|URI|STRING)$`)
	notSetting = regexp.MustCompile(`^(ERR|NODE|NPM|MODULE|YOUR)_`)
)

// wantedVariables names those that a server which would not start may lack: by its own output, or else by its README.
func (sc *scanner) wantedVariables(ctx context.Context, failure string) string {
	const most = 4
	given := member(sc.keys, "env")
	unset := func(text string) []string {
		return filter(distinct(variable.FindAllString(text, -1)), func(name string) bool { return given[name] == nil && !notSetting.MatchString(name) })
	}
	source, names := "output", unset(failure)
	names = distinct(append(filter(names, credential.MatchString), names...)) // the likeliest first
	if len(names) == 0 {                                                      // it may have asked on stdout, which the failure does not hold
		names = filter(unset(sc.help(ctx)), credential.MatchString)
	}
	if len(names) == 0 {
		source, names = "README", filter(unset(sc.readme), credential.MatchString)
	}
	if len(names) == 0 {
		return ""
	}
	return fmt.Sprintf("\nIts %s names %s. Give what it needs a made-up value, as in --env %s=dummy.", source, strings.Join(names[:min(len(names), most)], ", "), names[0])
}
