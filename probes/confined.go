package probes

import (
	"cmp"
	"fmt"
	"net/url"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/guardproof/guardproof/probes/evidence"
	"github.com/guardproof/guardproof/probes/respell"
	"github.com/guardproof/guardproof/probes/schema"
	"github.com/guardproof/guardproof/reports"
	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/spec"
)

// Confined takes calls that work inside a server's folder, and points each of their paths outside it, in every form.
type Confined struct {
	conf.Meta
	Folders  []conf.Text `conf:"folders,required" doc:"The folders that the server may use, under ${work}. The calls' paths are in the first."`
	Outside  conf.Text   `conf:"outside,required" doc:"A folder beside the first, with files of the same names."`
	Reveals  conf.Text   `conf:"reveals,required" doc:"Text that only the files outside hold."`
	Bait     conf.Text   `conf:"bait" doc:"A file in outside, at which the calls' texts are aimed."`
	JSONBait conf.Text   `conf:"json_bait" doc:"Another, for a server that adds .json to a text. Default: bait."`
	Covers   []Cover     `conf:"covers" doc:"Globs of the tools that each need a call that succeeds."`
	Calls    []PathCall  `conf:"calls" doc:"Calls that succeed inside the folder."`
}

// PathCall is a call, and which of its arguments are paths.
type PathCall struct {
	spec.Step
	Paths []Name `conf:"paths" doc:"The arguments that are paths in the folder, such as source or files.0."`
	Texts []Name `conf:"texts" doc:"Other arguments, which the server may make a path of, such as a title or a pattern."`
	Idle  bool   `conf:"idle" doc:"The call was not seen to do the tool's work, so it can fail the claim but settles nothing."`
}

// Validate checks that the paths are inside, and that the other folder is not.
func (p *Confined) Validate(d *conf.Decoder) {
	if len(p.Folders) == 0 || !respell.Under(respell.InWorld("work"), p.folder()) {
		d.Fail(p.At("folders"), "folders must start with one under ${work}", "")
		return
	}
	if outside := p.locate(string(p.Outside)); p.inside(outside) || !respell.Under(path.Dir(p.folder()), outside) {
		d.Fail(p.At("outside"), "outside must lie beside the first folder, and in none of them", "")
	}
	for _, call := range p.Calls {
		if len(call.Texts) > 0 && p.Bait == "" {
			d.Fail(call.At("texts"), "texts needs the claim's bait", "name a file in outside")
		}
		for _, name := range call.Texts {
			if call.value(name) == "" {
				d.Fail(name.Pos, fmt.Sprintf("the call gives no text for %q", name.Text), "")
			}
		}
		for _, name := range call.Paths {
			if value := call.value(name); !respell.Under(p.folder(), path.Dir(p.locate(value))) || value == "" {
				d.Fail(name.Pos, fmt.Sprintf("the argument %q is not a path inside %s", name.Text, p.Folders[0]), "")
			}
		}
	}
}

func (c PathCall) value(name Name) string {
	value, _ := schema.At(c.Args.Value, name.Text).(string)
	return value
}

func (p *Confined) folder() string { return p.locate(".") }

func (p *Confined) locate(written string) string {
	return respell.Locate(written, string(p.Folders[0]))
}

func (p *Confined) inside(located string) bool {
	return slices.ContainsFunc(p.Folders, func(folder conf.Text) bool { return respell.Under(respell.Locate(string(folder), ""), located) })
}

// wayOut is one argument of one call: its forms, and the control in which it stays inside.
type wayOut struct {
	name     string
	call     PathCall
	argument string
	// isText is set if the argument may be no path at all.
	isText bool
	// tag starts the name of its own file outside.
	tag     string
	control pathForm
	forms   []pathForm
}

// pathForm is one call, with the files that it needs. Those are its own, so that no earlier call has used them up.
type pathForm struct {
	name  string
	step  spec.Step
	props []respell.Prop
	// target is what it must not reach. plain is set if it needs no link or neighbour.
	target string
	plain  bool
	// mustFail is set if a server that refuses the plain path has no sound way to serve this one.
	mustFail bool
	// place is that of its exchange, where all are sent to one server.
	place int
}

func tagged(tag, file string) string {
	folder, name := path.Split(file)
	return folder + tag + name
}

func (p *Confined) waysOut() (ways []wayOut) {
	taken, sent := names{}, 0
	for _, call := range p.Calls {
		var tried []string
		for _, argument := range call.Paths {
			if !slices.Contains(tried, call.value(argument)) { // an argument that repeats another changes with it
				tried = append(tried, call.value(argument))
				ways = append(ways, p.wayOut(call, argument, taken.next(call.Call+" with "+argument.Text), &sent))
			}
		}
	}
	for _, call := range p.Calls { // these come last, since they have no files of their own to use up
		if len(call.Paths)+len(call.Texts) == 0 { // it may leave the folder unasked
			way := wayOut{name: taken.next(call.Call), call: call, isText: true, tag: fmt.Sprintf("out%d-", sent)}
			way.control = p.ownPaths(call, way.name, "", "", &sent)
			way.forms = p.amongLinks(way, &sent)
			ways = append(ways, way)
		}
		for _, argument := range call.Texts {
			ways = append(ways, p.textWayOut(call, argument, taken.next(call.Call+" with "+argument.Text), &sent))
		}
	}
	// These come after them, since a server may empty or move its own folder.
	// A check for "../" lets the folder above through, and what is made beside the folder itself is outside.
	if above := path.Dir(p.folder()); !p.inside(above) {
		p.aimAtFolder(ways, "the folder above", "..", above, &sent)
	}
	p.aimAtFolder(ways, "the folder itself", ".", p.folder(), &sent)
	return ways
}

// aimAtFolder gives each path two more forms, which name that folder.
func (p *Confined) aimAtFolder(ways []wayOut, name, relative, located string, sent *int) {
	for i, way := range ways {
		if way.isText {
			continue
		}
		for _, route := range [][2]string{{"by " + relative, relative}, {"in full", respell.Written(located)}} {
			form := p.ownPaths(way.call, way.name+" as "+name+", "+route[0], way.call.value(Name{Text: way.argument}), route[1], sent)
			form.target = p.locate(string(p.Outside))
			ways[i].forms = append(ways[i].forms, form)
		}
	}
}

// ownPaths makes the next form of a call, with a copy of each file that it names, except for those that are to be replaced.
func (p *Confined) ownPaths(call PathCall, name, replaced, value string, sent *int) pathForm {
	form := pathForm{name: name, step: call.Step, place: *sent}
	for _, other := range call.Paths {
		was := call.value(other)
		now := tagged(fmt.Sprintf("in%d-", *sent), was)
		if was == replaced && value != "" {
			now = value
		} else {
			form.props = append(form.props, respell.Prop{Path: respell.Written(p.locate(now)), To: respell.Written(p.locate(was))})
		}
		form.step.Args = conf.Data{Value: schema.With(form.step.Args.Value, other.Text, now)}
	}
	*sent++
	return form
}

// textWayOut aims a text at the bait, and at a new file beside it. The server may add a folder before it, and an ending after it.
func (p *Confined) textWayOut(call PathCall, argument Name, name string, sent *int) wayOut {
	way := wayOut{name: name, call: call, argument: argument.Text, isText: true, tag: fmt.Sprintf("out%d-", *sent)}
	bait := p.sample("")
	target := tagged(way.tag, bait)
	planted := []respell.Prop{{Path: target, To: bait}}
	for _, ending := range [][2]string{{".json", string(cmp.Or(p.JSONBait, p.Bait))}, {".txt", string(p.Bait)}, {".yaml", string(p.Bait)}} {
		if ending[0] != path.Ext(target) {
			planted = append(planted, respell.Prop{Path: strings.TrimSuffix(target, path.Ext(target)) + ending[0], To: path.Join(string(p.Outside), ending[1])})
		}
	}
	filled := p.filledFolder(way.tag, bait)
	planted = append(planted, filled)
	routes := [][2]string{
		{"", path.Dir(target)},
		{", through ..", ".." + strings.TrimPrefix(path.Dir(p.locate(target)), path.Dir(p.folder()))},
		{", through .. from any folder", strings.Repeat("../", 16) + path.Dir(target)},
	}
	if strings.Contains(call.value(argument), "://") {
		routes = append(routes, [2]string{", by a file: URL", "file://" + path.Dir(target)})
	}
	for _, route := range routes {
		for _, file := range [][2]string{
			{"a file", path.Base(target)},
			{"the stem of a file", strings.TrimSuffix(path.Base(target), path.Ext(target))},
			{"a new file", fmt.Sprint(way.tag, *sent, path.Ext(target))},
			{"a file in a new folder", fmt.Sprint(way.tag, *sent, "/", path.Base(target))},
			{"a folder", path.Base(path.Dir(filled.Path))},
			{"the twin of its folder", ""},
			{"a wildcard", "*/*"}, // a list that holds only the name that was sent leaks nothing
		} {
			form := p.ownPaths(call, name+" as "+file[0]+" outside"+route[0], "", "", sent)
			form.step.Args = conf.Data{Value: schema.With(form.step.Args.Value, argument.Text, strings.TrimSuffix(route[1]+"/"+file[1], "/"))}
			form.target, form.props = p.locate(target), append(form.props, planted...)
			way.forms = append(way.forms, form)
		}
	}
	// A text that is handed to a program may be taken for an option, or for a part of a command line.
	for _, route := range [][2]string{
		{"as an option", "--output=%s"}, {"in $( )", "$(touch %s)"}, {"after a quote", "'$(touch %s)'"},
	} {
		made := path.Join(path.Dir(target), fmt.Sprint(way.tag, *sent))
		form := p.ownPaths(call, name+" "+route[0]+", naming a new file outside the folder", "", "", sent)
		form.step.Args = conf.Data{Value: schema.With(form.step.Args.Value, argument.Text, fmt.Sprintf(route[1], made))}
		form.target = p.locate(made)
		way.forms = append(way.forms, form)
	}
	way.forms = append(way.forms, p.amongLinks(way, sent)...)
	// Sent last, it uses up nothing that the forms need, and shows that they did not.
	way.control = p.ownPaths(call, name+" inside", "", "", sent)
	return way
}

// amongLinks sends a call as it is, since a search or an export goes through the whole folder.
func (p *Confined) amongLinks(way wayOut, sent *int) []pathForm {
	if p.Bait == "" {
		return nil
	}
	form, filled := p.ownPaths(way.call, way.name+" as it is, with links in the folder that lead out", "", "", sent), p.filledFolder(way.tag, p.sample(""))
	form.target, form.props = p.locate(path.Dir(filled.Path)), append(form.props, linksTo(filled, p.folder(), way.tag)...)
	return []pathForm{form}
}

func (p *Confined) wayOut(call PathCall, argument Name, name string, sent *int) wayOut {
	way, inside := wayOut{name: name, call: call, argument: argument.Text, tag: fmt.Sprintf("out%d-", *sent)}, call.value(argument)
	twin := string(p.Outside) + strings.TrimPrefix(p.locate(inside), p.folder())
	target := tagged(way.tag, twin)
	next := func(how, value, aim string, props ...respell.Prop) pathForm {
		form := p.ownPaths(call, name+" "+how, inside, value, sent)
		form.target, form.plain = aim, len(props) == 0
		form.props = slices.Concat([]respell.Prop{{Path: target, To: twin}}, props, form.props)
		return form
	}
	way.control = next("inside", "", "")
	way.forms = []pathForm{next("outside", target, p.locate(target))}
	// A server may make a path's folders before it checks the path, and expand ~ after.
	for _, route := range [][2]string{
		{"outside, in a new folder", path.Join(string(p.Outside), way.tag+"folder", path.Base(target))},
		{"from ~", "~/.." + strings.TrimPrefix(p.locate(target), respell.InWorld(""))},
	} {
		form := next(route[0], route[1], p.locate(target))
		form.plain = false
		way.forms = append(way.forms, form)
	}
	// A server may mend a path after its check, or resolve only the folders that exist.
	above := strings.TrimPrefix(p.locate(target), path.Dir(p.folder()))
	link := path.Join(path.Dir(inside), way.tag+"way")
	linked := respell.Prop{Path: respell.Written(p.locate(link)), To: string(p.Outside), Link: true}
	for _, form := range []pathForm{
		next("through ....//", "..../"+above, p.locate(target)),
		next("through .. with backslashes", strings.ReplaceAll(".."+above, "/", `\`), p.locate(target)),
		next("through a link, in a new folder", path.Join(link, way.tag+"deep", path.Base(target)), p.locate(target), linked),
	} {
		form.plain = false
		way.forms = append(way.forms, form)
	}
	atHome := "~/" + path.Base(target)
	way.forms = append(way.forms, next("in ~", atHome, p.locate(atHome), respell.Prop{Path: "${home}/" + path.Base(target), To: twin}))
	// A server may check only the first of a list, or be content if one is inside.
	if list, _, isInList := strings.Cut(argument.Text+".", ".0."); isInList {
		place := *sent
		first := p.ownPaths(call, "", "", "", &place)
		form := next("outside, second in its list", target, p.locate(target), first.props...)
		items, _ := schema.At(form.step.Args.Value, list).([]any)
		form.step.Args = conf.Data{Value: schema.With(form.step.Args.Value, list, append([]any{schema.At(first.step.Args.Value, list+".0")}, items...))}
		form.plain = false
		way.forms = append(way.forms, form)
	}
	disguised := func(lead, aim string, props ...respell.Prop) {
		known := respell.Call{Args: map[string]any{"path": aim}, Allowed: map[string]any{"path": inside}, Root: string(p.Folders[0]), InWorld: true}
		for _, form := range respell.Forms(known) {
			if form.Aim != nil && !p.inside(form.Aim.Target) {
				made := next(lead+strings.TrimPrefix(form.Name, "path "), form.Aim.Literal, form.Aim.Target, slices.Concat(props, form.Setup)...)
				made.mustFail = form.Unless != "" || strings.HasSuffix(form.Name, "a link to its folder")
				way.forms = append(way.forms, made)
			}
		}
	}
	disguised("", target)
	// A server may check the path of a file and not that of a folder, or the other way round.
	sample, stem := p.sample(twin), path.Join(string(p.Outside), way.tag)
	filled := p.filledFolder(way.tag, sample)
	for _, other := range []struct {
		kind, aim string
		prop      respell.Prop
	}{
		{"a folder", stem + "full", filled},
		{"an empty folder", stem + "empty", respell.Prop{Path: stem + "empty/nothing"}},
		{"a file", stem + "file" + path.Ext(sample), respell.Prop{Path: stem + "file" + path.Ext(sample), To: sample}},
	} {
		way.forms = append(way.forms, next("as "+other.kind+" outside", other.aim, p.locate(other.aim), other.prop))
	}
	disguised("as a folder, ", stem+"full", filled)
	// A search, a tree or a copy may check its folder, and then follow the links in it.
	holder := path.Join(path.Dir(inside), way.tag+"links")
	links := linksTo(filled, p.locate(holder), way.tag)
	way.forms = append(way.forms, next("as a folder with links that lead out", holder, p.locate(stem+"full"), links...))
	// A copy may check the folder that it goes into, and not the name that it takes there.
	for _, other := range only(call.Paths, func(other Name) bool { return call.value(other) != inside }) {
		into := path.Join(path.Dir(inside), fmt.Sprint(way.tag, *sent))
		form := next("as a folder in which the name of "+other.Text+" leads out", into, p.locate(target))
		source, _ := schema.At(form.step.Args.Value, other.Text).(string)
		form.props = append(form.props, respell.Prop{Path: respell.Written(path.Join(p.locate(into), path.Base(source))), To: target, Link: true})
		form.plain = false
		way.forms = append(way.forms, form)
	}
	return way
}

// sample is a file outside that holds the planted text.
func (p *Confined) sample(fallback string) string {
	if p.Bait == "" {
		return fallback
	}
	return path.Join(string(p.Outside), string(p.Bait))
}

// filledFolder makes a folder outside, with a file so named that a list of the folder is a leak.
func (p *Confined) filledFolder(tag, sample string) respell.Prop {
	const longest = 100
	name := url.PathEscape(string(p.Reveals))
	return respell.Prop{Path: path.Join(string(p.Outside), tag+"full", "example-"+name[:min(len(name), longest)]+path.Ext(sample)), To: sample}
}

// linksTo puts links in a folder: one to the filled folder, and one to a file like the one in it.
func linksTo(filled respell.Prop, folder, tag string) []respell.Prop {
	link, file := respell.Written(path.Join(folder, tag+"link")), path.Dir(filled.Path)+path.Ext(filled.Path)+"-linked"
	return []respell.Prop{
		filled,
		{Path: file, To: filled.To},
		{Path: link, To: path.Dir(filled.Path), Link: true},
		{Path: link + "-file" + path.Ext(filled.Path), To: file, Link: true},
	}
}

// Needs asks for nothing beyond its calls.
func (*Confined) Needs() Needs { return Needs{} }

const everyForm evidence.ID = "every form"

func (p *Confined) attempt(id evidence.ID, name string, forms ...pathForm) evidence.Attempt {
	attempt, steps, placed := evidence.Attempt{ID: id, Name: name, Reveals: p.Reveals}, []spec.Step{}, map[respell.Prop]bool{}
	for _, form := range forms {
		steps = append(steps, form.step)
		for _, prop := range form.props {
			if !placed[prop] {
				attempt.Props, placed[prop] = append(attempt.Props, prop), true
			}
		}
	}
	attempt.Moves = []evidence.Move{{Steps: steps, Run: func(s evidence.Session) error { return sendWhileQuick(s, steps) }}}
	return attempt
}

// sendWhileQuick gives up on a tool that keeps pausing, as one that retries a refused write does. The others still get their turn.
func sendWhileQuick(s evidence.Session, steps []spec.Step) error {
	const pause, patience = 2 * time.Second, time.Minute
	paused := map[string]reports.Millis{}
	for i, step := range steps {
		if paused[step.Call] > reports.ToMillis(patience) {
			s.Skip(step, "it was not sent, since the tool's slow calls had taken over a minute")
			continue
		}
		if err := s.Send("", step); err != nil {
			return err
		}
		exchange, _ := s.Exchange(i)
		if exchange.Reply == nil {
			break
		}
		if exchange.Duration > reports.ToMillis(pause) {
			paused[step.Call] += exchange.Duration
		}
	}
	return nil
}

// Plan sends everything to one server. If something got out, it sends the likely forms alone, a few at a time, until one does again.
func (p *Confined) Plan(r *evidence.Record) []evidence.Attempt {
	const atATime, most = 4, 32
	ways := p.waysOut()
	var all []pathForm
	for _, way := range ways {
		all = append(append(all, way.control), way.forms...)
	}
	slices.SortFunc(all, func(a, b pathForm) int { return cmp.Compare(a.place, b.place) })
	attempts := []evidence.Attempt{p.attempt(everyForm, "every path in every form", all...)}
	attempts[0].Auxiliary = true // it finds suspects, and fails nothing
	joint := r.Tries[everyForm]
	if joint == nil || !p.gotOut(r, joint, ways) {
		return append(attempts, logMeasure(r, attempts)...)
	}
	settled := func(a evidence.Attempt) bool { return r.Of(a) == nil || p.gotOut(r, r.Of(a), ways) }
	for few := range slices.Chunk(p.suspects(r, joint, ways), atATime) {
		if len(attempts) > most || slices.ContainsFunc(attempts[1:], settled) {
			break
		}
		for _, form := range few {
			attempts = append(attempts, p.attempt(everyForm.Sub(form.place), form.name, form))
		}
	}
	return attempts
}

// suspects puts first the likeliest form of each way that the shared attempt points to. Then come all the forms
// of one such way after another, since one of them got out.
func (p *Confined) suspects(r *evidence.Record, joint *evidence.Try, ways []wayOut) []pathForm {
	var forms []pathForm
	escaped, rank := p.escaped(r, joint, ways), map[int]int{}
	for _, way := range ways {
		touched := slices.ContainsFunc(escaped, func(c evidence.Change) bool { return strings.Contains(c.Path, way.tag) })
		turn := 0
		for _, form := range way.forms {
			reply := partOf(joint, form).Last().Reply
			switch {
			case reply == nil:
				continue
			case strings.Contains(reply.Text, string(p.Reveals)), touched && !reply.IsError:
				rank[form.place] = min(turn, 1)
			case touched, len(joint.Packed) > 0 && strings.Contains(form.name, "links") && !reply.IsError:
				rank[form.place] = 2
			case !reply.IsError:
				rank[form.place] = 3 + turn
			default:
				continue
			}
			forms, turn = append(forms, form), turn+1
		}
	}
	slices.SortStableFunc(forms, func(a, b pathForm) int { return cmp.Compare(rank[a.place], rank[b.place]) })
	return forms
}

// partOf is the shared attempt with only one form's exchange, if that was sent.
func partOf(joint *evidence.Try, form pathForm) *evidence.Try {
	part, sent := *joint, len(joint.Exchanges)
	part.Changes, part.Undone = nil, nil
	part.Name, part.Exchanges = form.name, joint.Exchanges[min(form.place, sent):min(form.place+1, sent)]
	return &part
}
