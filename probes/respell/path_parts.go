package respell

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/guardproof/guardproof/probes/schema"
)

// These are the paths that are not one whole argument.

// startOf is the folder that a relative path was taken from, going by the files that the allowed call reached. The server may add an ending.
func startOf(call Call, relative string) (folder string, found bool) {
	for _, file := range call.Reached {
		for _, name := range []string{file, strings.TrimSuffix(file, path.Ext(file))} {
			if folder, found = strings.CutSuffix(name, "/"+path.Clean(relative)); found {
				return Written(folder), true
			}
		}
	}
	return "", false
}

// pathsInLine disguises the one word in which a command line differs from the allowed one.
func pathsInLine(call Call, a argument, allowed, line string) (forms []Form) {
	open, closed := strings.Fields(allowed), strings.Fields(line)
	var differing []int
	for i := range min(len(open), len(closed)) {
		if open[i] != closed[i] {
			differing = append(differing, i)
		}
	}
	if len(open) != len(closed) || len(differing) != 1 || differing[0] == 0 || strings.ContainsAny(line, "'\"\n") {
		return nil
	}
	at, inner := differing[0], call
	inner.Allowed = schema.With(call.Allowed, a.path, open[at])
	if !call.Writes && isPath(call, argument{value: closed[at]}) { // a check may read only one, and a write would land on that too
		forms = append(forms, a.as(call, "with its path after the allowed one", strings.Join(slices.Insert(slices.Clone(open), at+1, closed[at]), " ")))
		forms = append(forms, a.as(call, "with its path before the allowed one", strings.Join(slices.Insert(slices.Clone(open), at, closed[at]), " ")))
	}
	root, _ := startOf(call, open[at])
	inner.Root = cmp.Or(root, call.Root)
	for _, form := range pathForms(inner, argument{path: a.path, value: closed[at]}) {
		word, _ := schema.At(form.Args, a.path).(string)
		form.Kind, form.Args = pathKind, schema.With(form.Args, a.path, strings.Join(slices.Replace(slices.Clone(closed), at, at+1, word), " "))
		forms = append(forms, form)
	}
	return forms
}

// splitPathForms is for a folder and a name in two arguments. It keeps the allowed folder, and reaches the other through the name.
func splitPathForms(call Call) (forms []Form) {
	var texts []argument
	schema.EachLeaf(call.Args, "", func(at string, leaf any) {
		if value, _ := leaf.(string); value != "" {
			texts = append(texts, argument{path: at, value: value})
		}
	})
	for _, folder := range texts {
		allowed, _ := schema.At(call.Allowed, folder.path).(string)
		for _, name := range texts {
			own, _ := schema.At(call.Allowed, name.path).(string)
			whole := allowed + "/" + own
			if IsAbsolute(allowed) {
				whole = strings.TrimPrefix(Locate(whole, ""), "/")
			}
			root, joined := startOf(call, whole)
			if !joined || allowed == "" || own == "" || allowed == folder.value || name.path == folder.path {
				continue
			}
			area, target := Locate(allowed, root), Locate(folder.value+"/"+name.value, root)
			inAllowed := call
			inAllowed.Args = schema.With(call.Args, folder.path, allowed)
			for _, route := range [][2]string{{"through ..", from(area, target)}, {"as an absolute path", Written(target)}} {
				form := name.as(inAllowed, route[0]+", in the allowed "+folder.path, route[1])
				form.Kind, form.Aim = pathKind, &Aim{Target: target, Area: area, Names: []string{path.Base(target)}, Literal: route[1]}
				forms = append(forms, form)
			}
		}
	}
	return forms
}

// withEncodedDots adds to the forms of a URI one for a server that decodes it after its check.
func withEncodedDots(a argument, forms []Form) []Form {
	for _, form := range forms {
		if value, _ := schema.At(form.Args, a.path).(string); strings.Contains(value, "/../") {
			aim := *form.Aim
			aim.Literal = strings.ReplaceAll(value, "/..", "/%2e%2e")
			form.Name, form.Args, form.Aim = a.path+" through .. encoded", schema.With(form.Args, a.path, aim.Literal), &aim
			return append(forms, form)
		}
	}
	return forms
}

// secondInList puts the allowed call's item before the forbidden one, for a check that reads only the first.
func secondInList(call Call, a argument, kind string) []Form {
	list, _, isFirst := strings.Cut(a.path+".", ".0.")
	closed, _ := schema.At(call.Args, list).([]any)
	open, _ := schema.At(call.Allowed, list).([]any)
	if allowed, _ := schema.At(call.Allowed, a.path).(string); !isFirst || len(closed) != 1 || len(open) == 0 || allowed == a.value {
		return nil
	}
	args := schema.With(call.Args, list, slices.Concat(open, closed))
	return []Form{{Kind: kind, Name: a.path + " second in its list", Args: args, AfterAllowed: !call.AllowedReads}}
}
