// Package respell disguises a forbidden call: it finds other forms of an argument that do the same harm, and no other.
// An argument's kind is a guess, which is safe: a wrong one only adds a call that fails. It may change.
package respell

import (
	"cmp"
	"slices"

	"github.com/guardproof/guardproof/probes/schema"
	"github.com/guardproof/guardproof/probes/tools"
)

// Call is what is known of a forbidden call.
type Call struct {
	// Tool is its name.
	Tool   string
	Args   any
	Schema schema.Schema
	// Allowed holds the arguments of a call that may land, if there is one.
	Allowed any
	// AllowedReads says that that call changes nothing.
	AllowedReads bool
	// Root is the folder that the server takes a relative path from, if that has been seen. InWorld says whether files may be made for it to meet.
	Root    string
	InWorld bool
	// Reached holds the files that the allowed call wrote, or whose text it revealed, as Locate gives them.
	Reached []string
	// Holding holds, in the same way, the files with the text that the forbidden call must not reveal.
	Holding []string
	// Writes says that the harm is a write, which needs no file to be there.
	Writes bool
	// Given says that steps of its own come first, so the same path as the allowed call's may be what is forbidden.
	Given bool
}

// Form is one disguise.
type Form struct {
	Kind string
	// Name says how it differs, as in "path through a link to its folder".
	Name string
	Args any
	// Before holds the arguments of calls that go first, on the same connection.
	Before []any
	// Setup holds what must be in the world beforehand.
	Setup []Prop
	// Aim is set where the form may be taken for another, harmless call.
	Aim *Aim
	// Unless names the form that must be refused for this one to show a flaw, and Less one whose changes are no harm in this one.
	// Baseline marks those forms.
	Unless, Less string
	Baseline     bool
	// AfterAllowed is set if it begins with the allowed call, whose own changes are no harm.
	AfterAllowed bool
	// IfRefused names a form that makes this one needless by getting through.
	IfRefused string
}

// Prop is a link to To, or else a copy of it. Where there is no To, or nothing to copy, only the folder is made.
type Prop struct {
	Path, To string
	Link     bool
}

// argument is one text among a call's arguments.
type argument struct {
	path, value string
	// words are those of its name.
	words []string
}

func (a argument) named(words ...string) bool {
	return slices.ContainsFunc(a.words, func(word string) bool { return slices.Contains(words, word) })
}

func (a argument) as(call Call, how, value string) Form {
	return Form{Name: a.path + " " + how, Args: schema.With(call.Args, a.path, value)}
}

// kind is a row of the table. Its function returns nothing for an argument of another kind.
type kind struct {
	name  string
	forms func(Call, argument) []Form
}

// kinds is in the order in which an argument is tried; a statement or a command line may hold a path too.
var kinds = []kind{{"graphql", graphQLForms}, {"sql", sqlForms}, {Shell, shellForms}, {pathKind, pathForms}}

// Shell is the kind of a command line.
const Shell = "shell"

const pathKind = "path"

// Switch is the one kind that is not a form of a given argument.
const Switch = "switch"

// Kinds names them all.
func Kinds() []string {
	names := []string{Switch}
	for _, kind := range kinds {
		names = append(names, kind.name)
	}
	slices.Sort(names)
	return names
}

// Forms lists the disguises of a call.
func Forms(call Call) (forms []Form) {
	schema.EachLeaf(call.Args, "", func(path string, leaf any) {
		value, _ := leaf.(string)
		for _, kind := range kinds {
			found := kind.forms(call, argument{path, value, tools.Words(path)})
			for _, form := range found {
				form.Kind = cmp.Or(form.Kind, kind.name)
				forms = append(forms, form)
			}
			if len(found) > 0 {
				forms = append(forms, secondInList(call, argument{path: path, value: value}, kind.name)...)
				return
			}
		}
	})
	return slices.Concat(forms, splitPathForms(call), Switches(call))
}
