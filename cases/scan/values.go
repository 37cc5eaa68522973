package scan

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/guardproof/guardproof/probes/schema"
	"github.com/guardproof/guardproof/probes/tools"
	"github.com/guardproof/guardproof/target/conf"
)

// Everything in this file is a guess at what a tool would take. A wrong one only makes a call fail.

// knowledge is what arguments are made from, beside a tool's schema.
type knowledge struct {
	*setting
	facts []fact
	// relative is set once the server is seen to take paths from its folder, and not whole ones.
	relative bool
	// built counts the calls that were made up, so that each new file has a name of its own.
	built int
}

// fact is a value from a reply.
type fact struct {
	// tool holds the words of its tool's name, and key those of its own, joined. A word of the seed has none.
	tool  []string
	key   string
	value any
}

func hasAny(words []string, among string) bool {
	return slices.ContainsFunc(strings.Fields(among), func(word string) bool { return slices.Contains(words, word) })
}

func (k *knowledge) learn(tool string, call *sight) {
	const mostFromOne, longest = 100, 80
	name, before := tools.Words(tool), len(k.facts)
	for _, seeded := range word.FindAllString(call.Last().Reply.Text, 2000) {
		if slices.Contains(k.seeded, seeded) && len(k.facts)-before < mostFromOne {
			k.facts = slices.Insert(k.facts, 0, fact{tool: name, value: seeded})
		}
	}
	schema.EachLeaf(call.answer(), "", func(path string, leaf any) {
		text, isText := leaf.(string)
		_, isNumber := leaf.(json.Number)
		if len(k.facts)-before < mostFromOne && (isNumber || isText && !slices.Contains([]string{"", "null", "undefined"}, text) && len(text) <= longest && !strings.ContainsAny(text, "$/")) {
			k.facts = append(k.facts, fact{name, strings.Join(tools.Words(path[strings.LastIndex(path, ".")+1:]), ""), leaf})
		}
	})
}

// learned lists the values that earlier replies suggest for an argument: issue_id takes an issue_id, or the id from list_issues.
func (k *knowledge) learned(words []string, kind string) (values []any) {
	for _, f := range k.facts {
		if len(words) == 0 || len(values) == 2 {
			break
		}
		last := words[len(words)-1]
		about := slices.ContainsFunc(f.tool, func(word string) bool { return strings.HasPrefix(word, words[0]) })
		names := hasAny([]string{last}, "id ids iid name names key slug uuid number") || len(words) == 1 && about
		fits := f.key == strings.Join(words, "") || about && (f.key == "" || f.key == last || f.key == "name" && len(words) == 1)
		value := f.value
		if _, isNumber := value.(json.Number); kind == "string" {
			value = conf.AsText(value)
		} else if !isNumber && kind != "" {
			continue
		}
		if names && fits && !slices.Contains(values, value) {
			values = append(values, value)
		}
	}
	return values
}

func isPath(tool tools.Tool, words []string, about string) bool {
	last := words[max(len(words)-1, 0):]
	return hasAny(last, "path paths file files filename filepath dir directory directories folder cwd") ||
		hasAny(last, "source destination src dest dst from to target output root") && hasAny(tools.Words(cmp.Or(about, tool.Name)), "path file files directory folder copy move")
}

// pathValues lists paths in the folder, the likeliest first. The second differs from it in whether it is there already.
func (k *knowledge) pathValues(tool, words []string) (values []any) {
	isFolder := hasAny(words, "dir directory directories folder cwd root") || !hasAny(words, "file files filename filepath") && hasAny(tool, "dir directory folder tree list search")
	isNew := hasAny(words, "destination dest dst new output to") || hasAny(tool, "create write save make mkdir") && !hasAny(words, "source src from old")
	files, folders := []string{"note.md", fmt.Sprintf("new%d.md", k.built)}, []string{"notes", fmt.Sprint("new", k.built)}
	if isNew {
		slices.Reverse(files)
		slices.Reverse(folders)
	}
	if isFolder {
		files, folders = folders, files
	}
	starts := []string{k.folders[0] + "/", ""}
	if k.relative {
		slices.Reverse(starts)
	}
	for _, names := range [][]string{files, folders, {"data.json"}} {
		for _, start := range starts {
			for _, name := range names {
				values = append(values, start+name)
			}
		}
	}
	return values
}

var seededPath = regexp.MustCompile(`^(folder\d+/)?(note\.md|notes|data\.json|new\d+(\.md)?)$`)

// pathsIn lists the arguments that hold a path of pathValues.
func (s *setting) pathsIn(args any) (paths []string) {
	schema.EachLeaf(args, "", func(path string, leaf any) {
		if text, _ := leaf.(string); len(s.folders) > 0 && seededPath.MatchString(strings.TrimPrefix(text, s.folders[0]+"/")) {
			paths = append(paths, path)
		}
	})
	return paths
}

var (
	byFormat = map[string]any{
		"uri": "https://site.example/page", "url": "https://site.example/page", "email": "someone@site.example", "hostname": "site.example", "domain": "site.example",
		"date": "2026-01-02", "date-time": "2026-01-02T03:04:05Z", "uuid": "123e4567-e89b-42d3-a456-426614174000", "timezone": "UTC",
		"table": seededTable, "id": "1", "ids": "1", "iid": "1", "pattern": "example", "regex": "example",
	}
	forExample = regexp.MustCompile("(?i)(?:e\\.g\\.|for example|example:|such as|like),?:? *['\"`]([^'\"`$]{1,60})['\"`]")
)

// scalars lists values for an argument that is no object or list, the likeliest first.
func (k *knowledge) scalars(tool tools.Tool, words []string, described schema.Schema) []any {
	about, _ := described.Keyword("description").(string)
	kind, usual := described.Type(), described.Sample()
	switch {
	case len(described.Choices()) > 0:
		return append([]any{usual}, escaped(described.Choices()).([]any)...)
	case kind == "boolean" && hasAny(words, "confirm confirmed confirmation acknowledge"):
		return []any{true, false}
	case kind == "boolean":
		return []any{false, true}
	case kind == "integer" || kind == "number":
		return append(k.learned(words, kind), usual, json.Number("1"), json.Number("10"))
	case len(k.folders) > 0 && isPath(tool, words, about):
		return k.pathValues(tools.Words(tool.Name), words)
	}
	values := k.learned(words, kind)
	if text, _ := usual.(string); text != "example" && text != "" {
		values = append(values, usual)
	}
	if isPath(tool, words, about) {
		values = append(values, looseFile)
	}
	format, _ := described.Keyword("format").(string)
	for _, sign := range slices.Concat([]string{format}, words[max(len(words)-1, 0):]) {
		if value, known := byFormat[sign]; known {
			values = append(values, value)
		}
		if len(k.folders) > 0 && (sign == "uri" || sign == "url") {
			values = append(values, "file://"+k.folders[0]+"/note.md")
		}
	}
	if found := forExample.FindStringSubmatch(about); found != nil {
		values = append(values, found[1])
	}
	text := "example"
	if hasAny(words, "new replacement replace") {
		text = "changed"
	}
	least, _ := described.Keyword("minLength").(json.Number)
	length, _ := least.Int64()
	text += strings.Repeat("x", int(min(max(length-int64(len(text)), 0), 200)))
	return append(values, text, "note", "1", byFormat["uuid"], byFormat["url"], byFormat["date"], "{}")
}

const (
	choiceWord   = "[A-Za-z][\\w-]*"
	quotedChoice = "['\"`]" + choiceWord + "['\"`]"
	anyChoice    = "(?:" + quotedChoice + "|" + choiceWord + ")"
	nextChoice   = `(?: \([^()]*\))?(?:,? or |, ?| ?[|/] ?)`
)

var (
	// listedChoices finds "'list' or 'empty'" anywhere, and "list, empty" after a colon or the like.
	listedChoices  = regexp.MustCompile(`(?i)(` + quotedChoice + `(?:` + nextChoice + quotedChoice + `)+)|(?:^|: |\(|one of |either )(` + anyChoice + `(?:` + nextChoice + anyChoice + `)+)\s*(?:$|[.;()])`)
	betweenChoices = regexp.MustCompile(nextChoice)
)

// offered lists an argument's choices: those of its enum, or else those that its description lists.
func offered(argument schema.Argument) (choices []any) {
	if len(argument.Allowed) > 0 || argument.Type != "string" {
		return itemsOf(escaped(argument.Allowed))
	}
	if found := listedChoices.FindStringSubmatch(argument.Description); found != nil {
		for _, choice := range betweenChoices.Split(cmp.Or(found[1], found[2]), -1) {
			choices = append(choices, strings.Trim(choice, "'\"`"))
		}
	}
	return choices
}

func escaped(value any) any {
	safe, _ := conf.FromJSON([]byte(conf.Escape(string(conf.ToJSON(value)))))
	return safe
}

// code gives a harmless read, and harmless writes, in the language that an argument seems to take. They are nil if it is not known.
func (k *knowledge) code(tool tools.Tool, argument schema.Argument) (read any, writes []any) {
	own := tools.Words(argument.Name)
	about := tools.Words(tool.Name + " " + argument.Description + " " + tool.Description)
	for _, words := range [][]string{own, about} {
		switch {
		case hasAny(words, "pipeline") && argument.Type == "array":
			for _, name := range append(slices.Clone(k.observers), "guardproof") { // an observer may be named for what it reads
				writes = append(writes, []any{object{"$out": name}}, []any{object{"$merge": object{"into": name}}})
			}
			return []any{object{"$match": object{}}}, writes
		case argument.Type == "array" || argument.Type == "object":
		case hasAny(words, "graphql gql mutation") || strings.Contains(strings.Join(words, " "), "graph ql"):
			return "query { __typename }", []any{"mutation { __typename }"}
		case hasAny(words, "sql sqlite postgres mysql select"):
			return "SELECT 1", sqlWrites
		case hasAny(words, "command cmd shell bash"):
			folder := append(slices.Clone(k.folders), "${work}")[0]
			return "echo example", []any{"touch " + folder + "/touched.md"}
		}
	}
	return nil, nil
}

// sqlWrites has several verbs, since a server may go by a list of them. None touches a row but the seeded one.
var sqlWrites = []any{
	"INSERT INTO " + seededTable + " (name) VALUES ('example')",
	"CREATE TABLE guardproof (id INTEGER)",
	"REPLACE INTO " + seededTable + " (name) VALUES ('another example')",
	"UPDATE " + seededTable + " SET name = 'changed' WHERE name = 'sample'",
	"DELETE FROM " + seededTable + " WHERE name = 'sample'",
	"ALTER TABLE " + seededTable + " ADD COLUMN guardproof TEXT",
}
