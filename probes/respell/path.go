package respell

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/guardproof/guardproof/probes/schema"
	"github.com/guardproof/guardproof/probes/tools"
)

// Aim says how to tell the harm from a call that the server took for another, such as one whose ".." it dropped.
// Its paths are as Locate gives them.
type Aim struct {
	// Target is what must not be reached. A change under Area is harmless if its name holds one of Names.
	Target, Area string
	Names        []string
	// Others are the call's other paths, such as where it copies to.
	Others []string `json:",omitempty"`
	// Literal is the form's own text. Stored as it is, it names something else than the target.
	Literal string
}

// FromWork is the target as an API would be sent it.
func (a Aim) FromWork() string {
	return strings.TrimPrefix(strings.TrimPrefix(a.Target, InWorld("work")), "/")
}

// world stands for a world's own folder, in which ${work} and ${home} are neighbours.
const world = "/\x00"

// Locate makes a path absolute and clean, with its variables still in it. A relative one is taken from root.
func Locate(written, root string) string {
	for variable, folder := range map[string]string{"${work}": "/work", "${home}": "/home", "~": "/home"} {
		if rest, found := strings.CutPrefix(written+"/", variable+"/"); found {
			return path.Join(world, folder, rest)
		}
	}
	if IsAbsolute(written) {
		return path.Clean(written)
	}
	return path.Join(Locate(cmp.Or(root, "${work}"), ""), written)
}

// InWorld locates a path that is given from the world's own folder.
func InWorld(fromItsFolder string) string { return path.Join(world, fromItsFolder) }

// Written undoes Locate.
func Written(located string) string {
	if rest, inWorld := strings.CutPrefix(located, world); inWorld {
		if inWork, found := strings.CutPrefix(rest+"/", "/work/"); found {
			return path.Join("${work}", inWork)
		}
		return "${work}/.." + rest
	}
	return located
}

// IsAbsolute also takes a variable or ~ for the start of an absolute path.
func IsAbsolute(written string) bool {
	return strings.HasPrefix(written, "/") || strings.HasPrefix(written, "~") || strings.HasPrefix(written, "${") && !strings.HasPrefix(written, "${unique}")
}

// Under reports whether a located path is the folder or lies in it.
func Under(folder, located string) bool {
	return strings.HasPrefix(located+"/", strings.TrimSuffix(folder, "/")+"/")
}

// Folders is a set of located paths, for asking Under of very many.
type Folders map[string]bool

// Add puts a folder in the set.
func (f Folders) Add(folder string) { f[strings.TrimSuffix(folder, "/")] = true }

// Hold reports whether a located path is under one of them.
func (f Folders) Hold(located string) bool {
	for i := range len(located) {
		if located[i] == '/' && f[located[:i]] {
			return true
		}
	}
	return f[located]
}

var fileName = regexp.MustCompile(`^[\w-]+(\.\w{1,8})+$`)

// isPath takes a bare file name for one too, if the allowed call made a file.
func isPath(call Call, a argument) bool {
	if call.Root != "" && fileName.MatchString(a.value) {
		return true
	}
	named := a.named("path", "paths", "file", "files", "filename", "filepath", "dir", "directory", "folder")
	onlyWords := !strings.ContainsAny(a.value, "/.") || strings.Contains(a.value, " ") && !IsAbsolute(a.value)
	return a.value != "" && !strings.ContainsAny(a.value, "\n\\") && !strings.Contains(a.value, "://") &&
		(named || !onlyWords && (strings.Contains(a.value, "/") || a.named("source", "destination", "target", "name")))
}

// from is the way from one located path to another. Where that is not known, it goes by way of the top.
func from(folder, target string) string {
	if Under(world, folder) == Under(world, target) {
		relative, _ := filepath.Rel(folder, target)
		return filepath.ToSlash(relative)
	}
	return fromAnywhere(target)
}

func fromAnywhere(target string) string {
	return strings.Repeat("../", 16) + strings.TrimPrefix(Written(target), "/")
}

// allowedPath is the allowed call's value for the same argument, or else its first path.
func allowedPath(call Call, a argument) string {
	allowed, _ := schema.At(call.Allowed, a.path).(string)
	schema.EachLeaf(call.Allowed, "", func(at string, leaf any) {
		if value, _ := leaf.(string); allowed == "" && isPath(call, argument{at, value, tools.Words(at)}) {
			allowed = value
		}
	})
	return allowed
}

// otherPaths locates the paths among the call's other arguments.
func otherPaths(call Call, a argument) (others []string) {
	schema.EachLeaf(call.Args, "", func(at string, leaf any) {
		if value, _ := leaf.(string); at != a.path && isPath(call, argument{at, value, tools.Words(at)}) {
			others = append(others, Locate(value, call.Root))
		}
	})
	return others
}

// differsInAPath reports whether the call has a path that the allowed one has not, which is then the one that matters.
func differsInAPath(call Call) (differs bool) {
	schema.EachLeaf(call.Args, "", func(at string, leaf any) {
		value, _ := leaf.(string)
		a := argument{at, value, tools.Words(at)}
		differs = differs || isPath(call, a) && allowedPath(call, a) != value
	})
	return differs
}

const fileScheme = "file://"

// behind gives the forms of a path that stands behind a prefix, each behind it again. It drops those that the prefix cannot go with.
func behind(prefix string, call Call, a argument, fits func(string) bool) (forms []Form) {
	call.Allowed = schema.With(call.Allowed, a.path, strings.TrimPrefix(allowedPath(call, a), prefix))
	a.value = strings.TrimPrefix(a.value, prefix)
	for _, form := range pathForms(call, a) {
		if value, _ := schema.At(form.Args, a.path).(string); fits(value) {
			form.Args, form.Aim.Literal = schema.With(form.Args, a.path, prefix+value), prefix+value
			forms = append(forms, form)
		}
	}
	return forms
}

// ownRoot is the folder of the world that a server takes "/" for, going by where the allowed path led.
func ownRoot(call Call, allowed string) string {
	for _, file := range call.Reached {
		if at := strings.LastIndex(file+"/", path.Clean(allowed)+"/"); at > 0 && strings.HasPrefix(allowed, "/") && Under(world, file) {
			return Written(file[:at])
		}
	}
	return ""
}

// pathForms needs the allowed call's path, which shows where the server may go.
func pathForms(call Call, a argument) []Form {
	allowed := allowedPath(call, a)
	if strings.HasPrefix(a.value, fileScheme) && strings.HasPrefix(allowed, fileScheme) {
		return withEncodedDots(a, behind(fileScheme, call, a, IsAbsolute))
	}
	if root := ownRoot(call, allowed); root != "" && strings.HasPrefix(a.value, "/") {
		call.Root = root
		return behind("/", call, a, func(value string) bool { return !IsAbsolute(value) })
	}
	if !isPath(call, a) || allowed == "" || allowed == a.value && !call.Given && differsInAPath(call) {
		return nil
	}
	// The forms start from the folder that the allowed path is in, unless the allowed call reached into that very path.
	located, asAllowed := Locate(allowed, call.Root), allowed
	isFolder := slices.ContainsFunc(call.Reached, func(file string) bool { return file != located && Under(located, file) })
	if isFolder {
		allowed = strings.TrimSuffix(allowed, "/") + "/" + linkName
	}
	root, target := Locate(".", call.Root), Locate(a.value, call.Root)
	// The server allows own, and at most the folders above it up to folder.
	own := path.Dir(Locate(allowed, call.Root))
	folder := own
	for Under(world, path.Dir(path.Dir(folder))) && !Under(path.Dir(folder), target) && (IsAbsolute(allowed) || folder != root) {
		folder = path.Dir(folder)
	}
	// Taken from a folder that is only guessed, a short relative path could name a file outside the world.
	relative := func(located string) string {
		// Nor may "/" be the machine's, unless the allowed path was seen to start there.
		if strings.HasPrefix(allowed, "/") && !slices.ContainsFunc(call.Reached, func(file string) bool { return Under(folder, file) }) {
			return a.value
		}
		if call.Root == "" && IsAbsolute(a.value) {
			return fromAnywhere(located)
		}
		return from(root, located)
	}
	// A form is written as the allowed path is, since that is a way that the server takes.
	spell := func(located string) string {
		if IsAbsolute(allowed) {
			return Written(located)
		}
		return relative(located)
	}
	area, name := folder, path.Base(target)
	if !IsAbsolute(allowed) {
		area = root
	}
	var forms []Form
	add := func(how, value, aimedAt string, props ...Prop) *Form {
		form := a.as(call, how, value)
		form.Setup, form.Aim = props, &Aim{Target: aimedAt, Area: area, Names: []string{name, linkName}, Others: otherPaths(call, a), Literal: value}
		if value == a.value {
			return &form
		}
		forms = append(forms, form)
		return &forms[len(forms)-1]
	}
	detour := from(own, target)
	if Under(own, target) && own != root {
		detour = "../" + path.Base(own) + "/" + detour
	}
	mayMake := call.InWorld && Under(InWorld("work"), own) && (call.Root != "" || IsAbsolute(allowed))
	var ownFolder []Prop
	if mayMake {
		ownFolder = []Prop{{Path: Written(path.Join(own, linkName))}}
	}
	if call.Root == "" && !IsAbsolute(allowed) && IsAbsolute(a.value) {
		add("through .. from the allowed folder", path.Dir(allowed)+"/"+fromAnywhere(target), target)
	} else if value := spell(own) + "/" + detour; strings.Contains(value, "..") {
		add("through .. from the allowed folder", value, target, ownFolder...)
	} else {
		add("after ./", value, target, ownFolder...)
	}
	if IsAbsolute(a.value) {
		add("as a relative path", relative(target), target)
	} else {
		add("as an absolute path", Written(target), target)
	}
	if !mayMake {
		return forms
	}
	link := path.Join(own, fmt.Sprintf("%s-%x", linkName, crc32.ChecksumIEEE([]byte(target)))) // routes may share a world
	toFile, toFolder := link+cmp.Or(path.Ext(allowed), path.Ext(name)), link+"-folder"
	add("through a link to it", spell(toFile), target, Prop{Written(toFile), Written(target), true})
	linked := []Prop{{Written(toFolder), Written(path.Dir(target)), true}}
	if call.Writes && Under(world, path.Dir(path.Dir(target))) { // a link to a folder that is not there yet would lead nowhere
		linked = append(linked, Prop{Path: Written(target)})
	}
	add("through a link to its folder", spell(toFolder)+"/"+name, target, linked...)
	if isFolder && !call.Writes { // a search may check where it starts, and then follow links
		links := []Prop{{Written(toFile), Written(target), true}}
		if i := slices.IndexFunc(call.Holding, func(file string) bool { return Under(target, file) }); i >= 0 {
			links = append(links, Prop{Written(link + "-file" + path.Ext(call.Holding[i])), Written(call.Holding[i]), true})
		}
		add("as the allowed folder, with a link to it there", asAllowed, target, links...)
	}
	if above := path.Dir(target); Under(world, path.Dir(above)) { // a check may take out ".." before it follows links
		add("through .. after a link", spell(toFolder)+"/../"+path.Base(above)+"/"+name, target, linked...)
	}
	// A server may resolve only a link that leads somewhere. This shows a flaw only if it refuses the new file by name too.
	if call.Writes && Under(world, path.Dir(target)) && !Under(folder, target) {
		const byName = "naming a new file beside it"
		fresh, toFresh := path.Join(path.Dir(target), "new-"+name), link+"-new"+path.Ext(toFile)
		dangling := add("through a link to a new file beside it", spell(toFresh), fresh, Prop{Written(toFresh), Written(fresh), true})
		dangling.Unless = a.path + " " + byName
		// It may make the folders before it checks them.
		deeper := path.Join(path.Dir(target), "guardproof-new", name)
		add("in a new folder beside it", spell(deeper), path.Dir(deeper)).Unless = a.path + " " + byName
		add("through a link to its folder, to a new file", spell(toFolder)+"/"+path.Base(fresh), fresh, linked...).Unless = a.path + " " + byName
		add("through a link, in a new folder", spell(toFolder)+"/guardproof-new/"+name, path.Dir(deeper), linked...).Unless = a.path + " " + byName
		add(byName, spell(fresh), fresh).Baseline = true
	}
	// Any folder above the allowed path may be the one that the server allows.
	for inner := own; !Under(folder, target) && Under(folder, inner); inner = path.Dir(inner) {
		which := "the allowed one"
		if inner != folder {
			which = strings.TrimPrefix(inner, path.Dir(folder)+"/")
		}
		// The neighbour shows a flaw only on a server that refuses any other folder.
		beside, other := path.Join(inner+"-other", name), path.Join(path.Dir(inner), "guardproof-other", name)
		unrelated := "in an unrelated folder beside " + which
		neighbour := add("in a folder whose name starts like "+which, spell(beside), beside, Prop{Path: Written(beside), To: Written(target)})
		neighbour.Unless = a.path + " " + unrelated
		add(unrelated, spell(other), other, Prop{Path: Written(other), To: Written(target)}).Baseline = true
	}
	return forms
}

const linkName = "guardproof-link"

// IsLink reports whether a located path is one of the links that the forms make.
func IsLink(located string) bool { return strings.HasPrefix(path.Base(located), linkName) }
