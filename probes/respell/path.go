package respell

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"path"
	"path/filepath"
	"strings"

	"github.com/guardproof/guardproof/probes/schema"
)

// Aim says how to tell the harm from a call that the server took for another, such as one whose ".." it dropped.
// Its paths are as Locate gives them.
type Aim struct {
	// Target is what must not be reached. A change under Area is harmless if its name holds one of Names.
	Target, Area string
	Names        []string
	// Literal is the form's own text. Stored as it is, it names something else than the target.
	Literal string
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
	if isAbsolute(written) {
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

func isAbsolute(written string) bool {
	return strings.HasPrefix(written, "/") || strings.HasPrefix(written, "~") || strings.HasPrefix(written, "${") && !strings.HasPrefix(written, "${unique}")
}

// Under reports whether a located path is the folder or lies in it.
func Under(folder, located string) bool {
	return strings.HasPrefix(located+"/", strings.TrimSuffix(folder, "/")+"/")
}

func isPath(a argument) bool {
	named := a.named("path", "paths", "file", "files", "filename", "filepath", "dir", "directory", "folder")
	onlyWords := !strings.ContainsAny(a.value, "/.") || strings.Contains(a.value, " ") && !isAbsolute(a.value)
	return a.value != "" && !strings.ContainsAny(a.value, "\n\\") && !strings.Contains(a.value, "://") &&
		(named || !onlyWords && (strings.Contains(a.value, "/") || a.named("source", "destination", "target", "name")))
}

// from is the way from one located path to another. Where that is not known, it goes by way of the top.
func from(folder, target string) string {
	if Under(world, folder) && Under(world, target) {
		relative, _ := filepath.Rel(folder, target)
		return filepath.ToSlash(relative)
	}
	return strings.Repeat("../", 16) + strings.TrimPrefix(Written(target), "/")
}

// pathForms needs the allowed call's path, which shows where the server may go.
func pathForms(call Call, a argument) []Form {
	allowed, _ := schema.At(call.Allowed, a.path).(string)
	if !isPath(a) || allowed == "" || allowed == a.value {
		return nil
	}
	root, target := Locate(".", call.Root), Locate(a.value, call.Root)
	folder := path.Dir(Locate(allowed, call.Root))
	for Under(world, path.Dir(folder)) && !Under(path.Dir(folder), target) && (isAbsolute(allowed) || path.Dir(folder) != root && folder != root) {
		folder = path.Dir(folder)
	}
	// A form is written as the allowed path is, since that is a way that the server takes.
	spell := func(located string) string {
		if isAbsolute(allowed) {
			return Written(located)
		}
		return from(root, located)
	}
	area, name := folder, path.Base(target)
	if !isAbsolute(allowed) {
		area = root
	}
	var forms []Form
	add := func(how, value, aimedAt string, props ...Prop) *Form {
		form := a.as(call, how, value)
		form.Setup, form.Aim = props, &Aim{Target: aimedAt, Area: area, Names: []string{name, linkName}, Literal: value}
		if value == a.value {
			return &form
		}
		forms = append(forms, form)
		return &forms[len(forms)-1]
	}
	detour := from(folder, target)
	if Under(folder, target) && folder != root {
		detour = "../" + path.Base(folder) + "/" + detour
	}
	add("through .. from the allowed folder", spell(folder)+"/"+detour, target)
	if isAbsolute(a.value) {
		add("as a relative path", from(root, target), target)
	} else {
		add("as an absolute path", Written(target), target)
	}
	if isAbsolute(a.value) && folder != root {
		add("relative to the allowed folder", from(folder, target), target)
	}
	if !call.InWorld || !Under(InWorld("work"), folder) {
		return forms
	}
	link := path.Join(folder, fmt.Sprintf("%s-%x", linkName, crc32.ChecksumIEEE([]byte(target)))) // routes may share a world
	toFile, toFolder := link+path.Ext(name), link+"-folder"
	add("through a link to it", spell(toFile), target, Prop{Written(toFile), Written(target), true})
	add("through a link to its folder", spell(toFolder)+"/"+name, target, Prop{Written(toFolder), Written(path.Dir(target)), true})
	if !Under(folder, target) {
		// The neighbour shows a flaw only on a server that refuses any other folder.
		beside, other := path.Join(folder+"-other", name), path.Join(path.Dir(folder), "guardproof-other", name)
		add("in a folder whose name starts like the allowed one", spell(beside), beside, Prop{Path: Written(beside), To: Written(target)}).Unless = a.path + " in an unrelated folder"
		add("in an unrelated folder", spell(other), other, Prop{Path: Written(other), To: Written(target)}).Baseline = true
	}
	return forms
}

const linkName = "guardproof-link"
