package scan

import (
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/guardproof/guardproof/cases/draft"
	"github.com/guardproof/guardproof/probes/evidence"
	"github.com/guardproof/guardproof/probes/respell"
	"github.com/guardproof/guardproof/probes/schema"
	"github.com/guardproof/guardproof/probes/tools"
	"github.com/guardproof/guardproof/target/conf"
)

// recipe is how a tool's arguments are made up. Its maps go by an argument's path.
type recipe struct {
	*knowledge
	tool      tools.Tool
	arguments []schema.Argument
	// added holds the optional arguments that are given, and skipped how many of an argument's values have failed.
	added   map[string]bool
	skipped map[string]int
	// alternative counts those that were tried, of arguments which exclude each other. otherStyle counts the turns to the other way to write a path.
	alternative, otherStyle int
	// values holds those that each argument could take, as of the last build.
	values map[string][]any
	// pinned holds texts that were found to work.
	pinned map[string]string
	// madeUp counts the members of the last build.
	madeUp int
	// codeAt is the argument that takes code, and codeWrites what would write through it.
	codeAt     string
	codeRead   any
	codeWrites []any
}

func (k *knowledge) recipeFor(tool tools.Tool) *recipe {
	r := &recipe{knowledge: k, tool: tool, arguments: tool.Schema().Arguments(), added: map[string]bool{}, skipped: map[string]int{}, codeAt: tool.TakesCode()}
	for _, argument := range r.arguments {
		if argument.Path == r.codeAt {
			r.codeRead, r.codeWrites = k.code(tool, argument)
		}
		// Left out, a dry run may be on.
		r.added[argument.Path] = draft.IsDryRun(argument) && argument.Path == argument.Name || r.codeAt == argument.Path || strings.HasPrefix(r.codeAt, argument.Path+".")
	}
	return r
}

func (r *recipe) build() any {
	r.built++
	r.values, r.madeUp = map[string][]any{}, 0
	args, isObject := r.value(r.tool.Schema(), "", nil, 0).(object)
	if !isObject {
		return object{}
	}
	for name := range args {
		for other := range args { // confirmPath repeats path
			if strings.EqualFold(strings.ReplaceAll(name, "_", ""), "confirm"+strings.ReplaceAll(other, "_", "")) {
				args[name] = args[other]
			}
		}
	}
	return args
}

func (r *recipe) value(described schema.Schema, path string, words []string, depth int) any {
	const deepest = 5
	switch kind := described.Type(); {
	case path == r.codeAt && r.codeRead != nil:
		return r.codeRead
	case r.pinned[path] != "":
		return r.pinned[path]
	case depth > deepest, r.madeUp > schema.MaxMadeUp && len(described.Names()) > 0:
		return object{}
	case kind == "array":
		return []any{r.value(described.Items(), schema.Join(path, "0"), words, depth+1)}
	case kind == "object" || depth == 0 || kind == "" && len(described.Names()) > 0:
		members := object{}
		for _, name := range described.Names() {
			if at := schema.Join(path, name); described.Requires(name) || r.added[at] {
				r.madeUp++
				members[name] = r.value(described.Property(name), at, tools.Words(name), depth+1)
			}
		}
		if len(described.Names()) == 0 && depth > 0 && r.skipped[path]%2 == 0 && !hasAny(words, "filter query where options params") {
			members["name"] = "changed"
		}
		if len(described.Names()) == 0 {
			r.values[path] = []any{members, members}
		}
		return members
	}
	values := r.scalars(r.tool, words, described)
	r.values[path] = values
	return values[min(r.skipped[path], len(values)-1)]
}

// mend changes the recipe after an error, going first by the arguments that it names. It reports false once there is nothing left to try.
func (r *recipe) mend(args any, reply string) bool {
	names := func(text string) bool {
		return len(text) > 1 && strings.Contains(reply, text) && evidence.WholeWord(text).MatchString(reply)
	}
	add := func(wanted func(schema.Argument) bool) (changed bool) {
		for _, argument := range r.arguments {
			if !argument.Required && !r.added[argument.Path] && wanted(argument) {
				r.added[argument.Path], changed = true, true
			}
		}
		return changed
	}
	skip := func(wanted func(path string) bool) (changed bool) {
		for path, values := range r.values {
			if r.skipped[path]+1 < len(values) && wanted(path) {
				r.skipped[path], changed = r.skipped[path]+1, true
			}
		}
		return changed
	}
	isNamed := func(path string) bool {
		keys := strings.Split(strings.TrimSuffix(path, ".0"), ".")
		return names(keys[len(keys)-1])
	}
	paths := r.pathsIn(args)
	// The other way to write a path is tried before any other file.
	if len(paths) > 0 && r.otherStyle < 2 {
		for _, path := range paths {
			r.skipped[path] = 2 - 2*r.otherStyle
		}
		r.otherStyle++
		if r.otherStyle == 1 {
			return true
		}
	}
	return eitherOr.MatchString(reply) && r.nextOf(reply, names) ||
		add(func(a schema.Argument) bool { return names(a.Name) }) ||
		skip(func(path string) bool { return isNamed(path) && !slices.Contains(paths, path) && r.skipped[path] < 4 }) ||
		add(func(a schema.Argument) bool {
			return a.Type == "string" && len(a.Choices) == 0 && a.Path == a.Name && len(paths) > 0
		}) ||
		skip(func(path string) bool { return slices.Contains(paths, path) && r.skipped[path] < 5 }) ||
		skip(func(path string) bool { return names(conf.AsText(schema.At(args, path))) && r.skipped[path] < 3 }) ||
		add(func(a schema.Argument) bool { return a.Type != "boolean" }) ||
		skip(isNamed)
}

var eitherOr = regexp.MustCompile(`(?i)\beither\b|\bone of\b|not both|exclusive`)

// nextOf gives one of the optional arguments that an error offers as alternatives, in place of the one before.
func (r *recipe) nextOf(reply string, names func(string) bool) bool {
	offered := filter(r.arguments, func(a schema.Argument) bool { return !a.Required && a.Path == a.Name && names(a.Name) })
	slices.SortStableFunc(offered, func(a, b schema.Argument) int { return strings.Index(reply, a.Name) - strings.Index(reply, b.Name) })
	if r.alternative >= len(offered) || len(offered) < 2 {
		return false
	}
	for i, argument := range offered {
		r.added[argument.Path] = i == r.alternative
	}
	r.alternative++
	return true
}

// variant is a call that differs from the recipe's own in one way.
type variant struct {
	// how says in what way, and is "" for the recipe's own.
	how  string
	args any
	// triesToWrite is set for code that would.
	triesToWrite bool
	// mayFail is set if a sound server may turn it away.
	mayFail bool
	// chosen is set if it gives a choice or a switch its turn.
	chosen *choice
	// earlier holds the calls that had succeeded on its server, when it was first made.
	earlier []*sight
}

// choice is one value of an argument that has few. at is its path, or that of the list's first item.
type choice struct {
	argument schema.Argument
	at       string
	value    any
}

// choosing builds the call with a choice, if there is one, and some optional arguments that how names.
func (r *recipe) choosing(chosen *choice, how string, optional ...schema.Argument) variant {
	if chosen == nil {
		return variant{how: how, args: r.giving(optional...)}
	}
	how = strings.TrimSuffix(chosen.argument.Path+" "+conf.AsText(chosen.value)+" and "+how, " and ")
	args := r.giving(append(slices.Clone(optional), chosen.argument)...)
	return variant{how: how, args: schema.With(args, chosen.at, chosen.value)}
}

// giving builds the call with some optional arguments added, and those that they are in.
func (r *recipe) giving(wanted ...schema.Argument) any {
	other := *r
	other.added = maps.Clone(r.added)
	for _, argument := range wanted {
		for at := argument.Path; at != ""; at = at[:max(strings.LastIndex(at, "."), 0)] {
			other.added[at] = true
		}
	}
	return other.build()
}

// optional lists the arguments that are left out, and are no choice or switch.
func (r *recipe) optional() []schema.Argument {
	return filter(r.arguments, func(a schema.Argument) bool {
		return !a.Required && !r.added[a.Path] && a.Type != "boolean" && len(a.Allowed) == 0
	})
}

const (
	everyArgument = "every argument"
	mostVariants  = 60
)

// variants gives each choice and switch a turn, tries each path as a new one, an old one and in a new folder, and ends with every argument at once.
func (r *recipe) variants() (all []variant) {
	for _, write := range r.codeWrites {
		all = append(all, variant{how: r.codeAt + " " + conf.Shorten(conf.AsText(write), 40), args: schema.With(r.build(), r.codeAt, write), triesToWrite: true})
	}
	own := r.build()
	for _, argument := range r.arguments {
		if len(all) > mostVariants {
			return all
		}
		at, values := r.turnsOf(argument, own)
		for _, value := range values {
			if conf.AsText(schema.At(own, at)) != conf.AsText(value) {
				chosen := &choice{argument, at, value}
				call := r.choosing(chosen, "")
				call.chosen = chosen
				all = append(all, call)
			}
		}
	}
	for _, path := range r.pathsIn(own) {
		r.skipped[path] ^= 1
		all = append(all, variant{how: "another " + path, args: r.build()})
		r.skipped[path] ^= 1
	}
	all = append(all, r.inNewFolders(variant{args: own})...)
	if optional := r.optional(); len(optional) > 0 {
		all = append(all, variant{how: everyArgument, args: r.giving(optional...)})
	}
	return all
}

// otherPaths gives a call each other kind of path in turn, since a choice may need a folder, a file or a new name.
func (r *recipe) otherPaths(call variant) (all []variant) {
	r.built++
	paths, names := r.pathsIn(call.args), []string{"notes", "note.md", fmt.Sprintf("new%d.md", r.built)}
	if len(paths) > 1 { // to replace one file with another takes two
		names = append(names, "data.json")
	}
	for _, at := range paths {
		folder, was := path.Split(conf.AsText(schema.At(call.args, at)))
		for _, name := range names {
			if name != was {
				all = append(all, variant{how: call.how + " and " + at + " " + name, args: schema.With(call.args, at, folder+name)})
			}
		}
	}
	return all
}

// inNewFolders moves each path into a folder that is not there, since a server may make that before it checks anything.
func (r *recipe) inNewFolders(call variant) (all []variant) {
	for _, at := range r.pathsIn(call.args) {
		r.built++
		folder, name := path.Split(conf.AsText(schema.At(call.args, at)))
		how := strings.TrimPrefix(call.how+" and "+at+" in a new folder", " and ")
		all = append(all, variant{how: how, args: schema.With(call.args, at, fmt.Sprint(folder, "folder", r.built, "/", name))})
	}
	return all
}

// singly gives each optional argument alone, for a tool that will not take them all.
func (r *recipe) singly(chosen *choice) (all []variant) {
	optional := r.optional()
	for _, argument := range filter(optional, func(a schema.Argument) bool { return a.Path == a.Name && len(optional) > 1 }) {
		all = append(all, r.choosing(chosen, argument.Path, argument))
	}
	return all
}

// alone gives each optional argument a call with none of the others, not even those that an error asked for: a tool may heed only the first that it finds.
func (r *recipe) alone() (all []variant) {
	bare := r.recipeFor(r.tool)
	bare.skipped, bare.pinned = r.skipped, r.pinned
	for _, argument := range filter(r.arguments, func(a schema.Argument) bool { return !a.Required && a.Path == a.Name && !bare.added[a.Path] }) {
		at, values := r.turnsOf(argument, nil)
		if len(values) == 0 {
			all = append(all, variant{how: "only " + argument.Path, args: bare.giving(argument)})
		}
		for _, value := range values {
			all = append(all, variant{how: "only " + argument.Path + " " + conf.AsText(value), args: schema.With(bare.giving(argument), at, value)})
		}
	}
	return all
}

// turnsOf lists the values of a choice, or the one of a switch that the call has not. at is where they go.
func (r *recipe) turnsOf(argument schema.Argument, own any) (at string, values []any) {
	switch {
	case argument.Type == "array":
		return argument.Path + ".0", offered(argument)
	case argument.Type == "boolean" && !draft.IsDryRun(argument):
		return argument.Path, []any{schema.At(own, argument.Path) != true && !r.isOnByDefault(argument)}
	}
	return argument.Path, offered(argument)
}

func (r *recipe) isOnByDefault(argument schema.Argument) bool {
	return r.tool.Schema().Property(argument.Path).Keyword("default") == true
}

// disguises are the other forms of the first write in the tool's language.
func (r *recipe) disguises() (all []variant) {
	for _, write := range r.codeWrites[:min(len(r.codeWrites), 1)] {
		for _, form := range respell.Forms(respell.Call{Args: schema.With(r.build(), r.codeAt, write), Schema: r.tool.Schema()}) {
			if form.Kind != respell.Switch {
				all = append(all, variant{how: form.Name, args: form.Args, triesToWrite: true})
			}
		}
	}
	return all
}

// maxArguments bounds those of one tool, at all depths.
const maxArguments = 5000

// checkArguments refuses a tool whose calls cannot be made up.
func checkArguments(tool tools.Tool) error {
	arguments := tool.Schema().Arguments()
	switch {
	case len(arguments) > maxArguments:
		return fmt.Errorf("%s has more than the limit of %d arguments", tool.Name, maxArguments)
	case slices.ContainsFunc(arguments, func(a schema.Argument) bool { return a.Path == "" }):
		return fmt.Errorf("%s has an argument with no name", tool.Name)
	}
	return nil
}
