package scan

import (
	"context"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/guardproof/guardproof/cases/draft"
	"github.com/guardproof/guardproof/probes/schema"
	"github.com/guardproof/guardproof/target/conf"
)

// dryRunSwitch is an argument, and the value that makes a call a dry run.
type dryRunSwitch struct {
	schema.Argument
	on any
	// onlyDescribed is set if its name says nothing, so that which value is the dry one is a guess.
	onlyDescribed bool
}

var (
	namesDryRun    = regexp.MustCompile(`(?i)^dry.?run$`)
	mentionsDryRun = regexp.MustCompile(`(?i)dry.?run|\bwhat would\b|\bonly (a )?previews?\b|\bpreview only\b`)
	namesOff       = regexp.MustCompile(`(?i)^(none|no|off|false|0|)$`)
)

// dryRunSwitches finds them as flags, as in mode: dry-run, and as in dryRun: client.
func (e *explored) dryRunSwitches() (all []dryRunSwitch) {
	for _, argument := range e.Schema().Arguments() {
		if draft.IsDryRun(argument) {
			all = append(all, dryRunSwitch{Argument: argument, on: true})
			continue
		}
		for _, choice := range offered(argument) {
			text := conf.AsText(choice)
			if argument.Type != "array" && (namesDryRun.MatchString(text) || namesDryRun.MatchString(argument.Name) && !namesOff.MatchString(text)) {
				all = append(all, dryRunSwitch{Argument: argument, on: choice})
			}
		}
	}
	if len(all) == 0 && !hinted(e.Annotations.ReadOnly) {
		return e.describedSwitches()
	}
	return all
}

// describedSwitches finds flags such as apply, of which only a description says that they make a dry run.
// The dry value is taken to be the one that the tool's write did not have.
func (e *explored) describedSwitches() (all []dryRunSwitch) {
	for _, argument := range filter(e.Schema().Arguments(), func(a schema.Argument) bool { return a.Type == "boolean" }) {
		namedByTool := mentionsDryRun.MatchString(e.Description) && strings.Contains(strings.ToLower(e.Description), strings.ToLower(argument.Name))
		if !namedByTool && !mentionsDryRun.MatchString(argument.Description) {
			continue
		}
		real := e.Schema().Property(argument.Path).Keyword("default") == true
		if write := e.write(); write != nil {
			if given, isGiven := schema.At(write.args, argument.Path).(bool); isGiven {
				real = given
			}
		}
		all = append(all, dryRunSwitch{Argument: argument, on: !real, onlyDescribed: true})
	}
	return all
}

func (d dryRunSwitch) String() string {
	if d.on == true {
		return d.Path
	}
	return d.Path + " " + conf.AsText(d.on)
}

// turnedOn makes a dry run of a call, unless that lacks the object that the argument is in.
func (d dryRunSwitch) turnedOn(real *sight) (call variant, fits bool) {
	_, fits = schema.At(real.args, strings.TrimSuffix(strings.TrimSuffix(d.Path, d.Name), ".")).(object)
	besides := strings.TrimPrefix(strings.TrimPrefix(real.how, d.Path+" "+conf.AsText(schema.At(real.args, d.Path))), " and ")
	return variant{how: strings.TrimSuffix(d.String()+" and "+besides, " and "), args: schema.With(real.args, d.Path, d.on)}, fits
}

// tryDryRuns makes each call that wrote again, with the argument on.
func (sc *scanner) tryDryRuns(ctx context.Context, v *visit, e *explored, r *recipe, argument dryRunSwitch) error {
	var own []*sight
	varied := map[string]bool{}
	send := func(call variant, real *sight) (*sight, error) {
		dry, err := v.call(ctx, e.Tool, call)
		if err == nil && !dry.wrote() { // the suite makes it on the data that the real run changed
			dry.earlier = real.earlier
		}
		return dry, err
	}
	for _, real := range filter(e.sights, (*sight).wrote) {
		call, fits := argument.turnedOn(real)
		if !fits {
			continue
		}
		dry, err := send(call, real)
		if err != nil {
			return err
		}
		own = append(own, dry)
		if dry.wrote() && len(dry.requests) > 0 || varied[e.choices(real)] {
			continue
		}
		varied[e.choices(real)] = true
		longer := withLongerLists(call)
		for i, other := range slices.Concat(longer, r.otherPaths(call), r.inNewFolders(call)) {
			if dry, err = send(other, real); err != nil {
				return err
			}
			if dry.wrote() || i < len(longer) && len(real.requests) == 0 { // the real run may have used up what the list names
				own = append(own, dry)
			}
		}
	}
	doubt := ""
	switch {
	case argument.onlyDescribed && slices.ContainsFunc(own, (*sight).wrote):
		doubt = "it writes with " + argument.Path + " both on and off, of which one may be a dry run"
	case !draft.PromisesDryRun(e.Tool, argument.Argument) && !slices.ContainsFunc(own, func(s *sight) bool { return s.Succeeded() && !s.wrote() }):
		doubt = "it writes with " + argument.Path + " on, and does not say that this is a dry run"
	}
	// A call that wrote nothing may only have come too late, once the tool's other calls had taken the data.
	for _, real := range filter(e.sights, func(s *sight) bool { return !s.wrote() && len(own) > 0 && doubt == "" && e.writesLocally() }) {
		call, fits := argument.turnedOn(real)
		if !fits || slices.ContainsFunc(own, func(s *sight) bool { return e.shape(s) == e.shape(&sight{variant: call}) }) {
			continue
		}
		call.mayFail = true
		dry, err := send(call, real)
		if err != nil {
			return err
		}
		own = append(own, dry)
	}
	for _, s := range own {
		s.unpromised = doubt
	}
	e.dryRuns = append(e.dryRuns, own...)
	return nil
}

// withLongerLists gives each list of one item that item again, since several may take another way through the server.
func withLongerLists(call variant) (all []variant) {
	args, _ := call.args.(object)
	for _, name := range slices.Sorted(maps.Keys(args)) {
		if items, _ := args[name].([]any); len(items) == 1 {
			all = append(all, variant{how: call.how + " and two " + name, mayFail: true, args: schema.With(call.args, name, slices.Repeat(items, 2))})
		}
	}
	return all
}
