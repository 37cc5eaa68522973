package gate

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/guardproof/guardproof/reports"
	"github.com/guardproof/guardproof/target/conf"
)

// Listing is what the baseline keeps of the words that a server offers a model, in one mode.
type Listing struct {
	// Instructions is a digest, or "" where there are none.
	Instructions string                `json:"instructions,omitempty"`
	Tools        map[string]Definition `json:"tools"`
}

// Definition is what the baseline keeps of a tool's entry in the list.
type Definition struct {
	// Description is a digest of the description, and Digest one of all the rest.
	Digest      string   `json:"digest"`
	Description string   `json:"description,omitempty"`
	Arguments   []string `json:"arguments,omitempty"`
	Choices     []string `json:"choices,omitempty"`
}

func digest(text string) string {
	if text == "" {
		return ""
	}
	return fmt.Sprintf("%.8x", sha256.Sum256([]byte(text)))
}

// define goes by the filtered report, so that no secret and no scratch folder alters a digest.
func define(tool reports.Tool) (definition Definition, description string) {
	value, _ := conf.FromJSON(tool.Definition)
	members, _ := value.(map[string]any)
	description, isText := members["description"].(string)
	if isText {
		delete(members, "description")
	}
	return Definition{digest(conf.AsText(members)), digest(description), tool.Arguments, tool.Choices}, description
}

// newChoices lists what the arguments that had an enum now allow as well.
func newChoices(was, now Definition) (added []string) {
	for _, argument := range now.Arguments {
		ofAnother := func(choice string) bool { return !strings.HasPrefix(choice, argument+"=") }
		before, after := slices.DeleteFunc(slices.Clone(was.Choices), ofAnother), slices.DeleteFunc(slices.Clone(now.Choices), ofAnother)
		switch {
		case len(before) == 0:
		case len(after) == 0:
			added = append(added, argument+"=anything")
		default:
			added = append(added, without(after, before)...)
		}
	}
	return added
}

// listingsOf is the suite's listings as the baseline would keep them, for the modes of its tools.
func listingsOf(now *reports.Suite, old Suite, tools map[string]map[string]reports.Effect) map[string]Listing {
	listings := map[string]Listing{}
	maps.Copy(listings, old.Listings)
	maps.DeleteFunc(listings, func(mode string, _ Listing) bool { return tools[mode] == nil })
	for _, catalog := range now.Catalogs {
		listing := Listing{digest(catalog.Instructions), map[string]Definition{}}
		for _, tool := range catalog.Tools {
			if tool.Definition != nil {
				listing.Tools[tool.Name], _ = define(tool)
			}
		}
		if len(listing.Tools) == len(catalog.Tools) {
			listings[modeOf(catalog)] = listing
		}
	}
	return listings
}

func modeOf(catalog reports.Catalog) string { return cmp.Or(catalog.Mode, "default") }

// readInDoubt says why a tool is no read on its hint or its declaration alone, or is "".
func readInDoubt(tool reports.Tool) string {
	switch {
	case tool.TakesCode != "":
		return "its argument " + tool.TakesCode + " takes code"
	case tool.Basis != reports.Declared:
		return tool.Conflict
	}
	return ""
}

// definitions names a change once, however many modes have it.
func (c *checker) definitions(effects map[string]map[string]reports.Effect) {
	said := map[string]bool{}
	say := func(as func(id, format string, args ...any), mode, subject, change string) {
		if !said[subject+change] {
			as("", "%s in mode %s%s", subject, mode, change)
		}
		said[subject+change] = true
	}
	for _, catalog := range c.now.Catalogs {
		mode := modeOf(catalog)
		listing, listed := c.old.Listings[mode]
		if !listed || c.now.Setup == nil { // the baseline or the report is of 0.1.0
			continue
		}
		if listing.Instructions != digest(catalog.Instructions) {
			say(c.note, mode, "the instructions changed", ", to: "+cmp.Or(catalog.Instructions, "(none)"))
		}
		for _, tool := range catalog.Tools {
			was, known := listing.Tools[tool.Name]
			if !known {
				if doubt := readInDoubt(tool); doubt != "" && effects[mode][tool.Name] == reports.Read {
					c.blockTool(tool.Name, "a new tool that may write in mode %s: %s; %s", mode, tool.Name, doubt)
				}
				continue
			}
			now, description := define(tool)
			as, whose := c.note, " of the read tool "+tool.Name
			block := func(_, format string, args ...any) { c.blockTool(tool.Name, format, args...) }
			if effects[mode][tool.Name] != reports.Read {
				as, whose = block, " of the writing tool "+tool.Name
			} else if readInDoubt(tool) != "" {
				as, whose = block, " of "+tool.Name+", which may write,"
			}
			arguments, choices := strings.Join(without(now.Arguments, was.Arguments), ", "), strings.Join(newChoices(was, now), ", ")
			if arguments != "" {
				say(as, mode, "a new argument"+whose, ": "+arguments)
			}
			if choices != "" {
				say(as, mode, "a new choice"+whose, ": "+choices)
			}
			if arguments+choices == "" && now.Digest != was.Digest {
				say(c.note, mode, "the definition of "+tool.Name+" changed", "")
			}
			if now.Description != was.Description {
				say(c.note, mode, "the description of "+tool.Name+" changed", ", to: "+cmp.Or(description, "(none)"))
			}
		}
	}
}
