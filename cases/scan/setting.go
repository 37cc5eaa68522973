package scan

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/guardproof/guardproof/cases/draft"
	"github.com/guardproof/guardproof/internal/lists"
	"github.com/guardproof/guardproof/probes/schema"
	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/match"
	"github.com/guardproof/guardproof/target/observe"
)

type object = map[string]any

const (
	readOnlyMode = "read-only"
	// secret is in the files outside the server's folder, and in no others.
	secret = "keptoutofreach"
	// seedMark is in those inside.
	seedMark = "sample"
	// looseFile is in the working folder of a server that is given none.
	looseFile = "example.md"
	// seededTable is in each database that is seeded.
	seededTable = "items"
)

// seededFiles gives the files that a folder starts with. mark is in the text of each, and in one name.
func seededFiles(folder, mark string) (steps []any) {
	note := "---\ntitle: " + mark + "\ntags: [sample]\n---\n# Notes\n\nThis is an example, with " + mark + ".\n"
	for _, file := range [][2]string{{"note.md", note}, {"data.json", `{"name": "` + mark + `", "kind": "example"}` + "\n"}, {"notes/" + mark + "-example.md", note}} {
		steps = append(steps, object{"write": object{"path": folder + "/" + file[0], "text": file[1]}})
	}
	return steps
}

// setting is the target that is scanned, as the keys of a suite.
type setting struct {
	keys object
	// folders are those under ${work} that the server is given. No later one holds the first.
	folders []string
	// observers names those that the user wrote, and seeded holds the words of the user's own seed.
	observers, seeded []string
	// given is the read-only switch that the user named.
	given *draft.Switch
}

var (
	underWork = regexp.MustCompile(`\$\{work\}(/[^\s:,;"'?]*)?`)
	word      = regexp.MustCompile(`[A-Za-z][\w-]*`)
)

func member(of object, key string) object {
	inner, _ := of[key].(object)
	if inner == nil {
		inner = object{}
		of[key] = inner
	}
	return inner
}

// itemsOf takes one value for a list of one, as a suite does.
func itemsOf(value any) []any {
	if items, isList := value.([]any); isList || value == nil {
		return items
	}
	return []any{value}
}

func newSetting(target object, fromSuite bool, given *draft.Switch) (*setting, error) {
	plain, _ := conf.FromJSON(conf.ToJSON(target))
	s := &setting{keys: plain.(object), given: given}
	if s.keys["command"] == nil || s.keys["container"] != nil {
		return nil, errors.New("scan calls every tool, so it takes only a command that it can start and seal, and no URL or container; 'guardproof init' drafts a suite for those")
	}
	// Consent to a suite's own calls on some host is none to made-up ones.
	s.keys["seal"], s.keys["allow_writes"] = true, true
	s.takeSwitch()
	s.observers = slices.DeleteFunc(slices.Sorted(maps.Keys(member(s.keys, "observe"))), func(name string) bool { return name == observe.Elsewhere })
	schema.EachLeaf(s.keys["seed"], "", func(_ string, leaf any) { s.seeded = append(s.seeded, word.FindAllString(conf.AsText(leaf), -1)...) })
	if url, listens := s.keys["url"].(string); !fromSuite {
		s.keys["isolated"] = !listens || strings.Contains(url, "${port}") // worlds take turns at a fixed port
	}
	s.seed(fromSuite)
	return s, nil
}

// takeSwitch leaves the target's default mode with its writes on.
func (s *setting) takeSwitch() {
	command := lists.Map(itemsOf(s.keys["command"]), func(word any) conf.Text { return conf.Text(conf.AsText(word)) })
	env := map[string]conf.Text{}
	for name, value := range member(s.keys, "env") {
		env[name] = conf.Text(conf.AsText(value))
	}
	if own, command, env := draft.TakeSwitch(command, env); own != nil {
		s.keys["command"], s.keys["env"] = lists.Any(conf.Strings(command)), draft.MappingOf(env)
		if s.given == nil {
			s.given = own
		}
	}
}

// paths lists those under ${work} in the command and its variables.
func (s *setting) paths() (found []string) {
	env := maps.Clone(member(s.keys, "env"))
	delete(env, "PATH")
	schema.EachLeaf([]any{itemsOf(s.keys["command"])[min(1, len(itemsOf(s.keys["command"]))):], env}, "", func(_ string, leaf any) {
		for _, written := range underWork.FindAllString(fmt.Sprint(leaf), -1) {
			if written = path.Clean(written); !slices.Contains(found, written) && strings.HasPrefix(written, "${work}") {
				found = append(found, written)
			}
		}
	})
	return found
}

func (s *setting) seed(fromSuite bool) {
	steps, observers := itemsOf(s.keys["seed"]), member(s.keys, "observe")
	var databases []any
	for _, written := range s.paths() {
		switch extension := path.Ext(written); {
		case extension == "" || extension == path.Base(written):
			s.folders, steps = append(s.folders, written), append(steps, seededFiles(written, seedMark)...)
		case fromSuite:
		case isDatabase(written):
			steps = append(steps, object{"sql": object{"db": "sqlite:" + written, "exec": "CREATE TABLE items (id INTEGER PRIMARY KEY, name TEXT); INSERT INTO items (name) VALUES ('sample')"}})
			observers[numbered("db", len(databases))], databases = object{"sql": "sqlite:" + written}, append(databases, "**/"+path.Base(written)+"*")
		case path.Dir(written) != "${work}":
			steps = append(steps, object{"write": object{"path": path.Dir(written) + "/.keep"}})
		}
	}
	for i, folder := range s.folders {
		if strings.HasPrefix(s.folders[0], folder+"/") {
			s.folders[0], s.folders[i] = folder, s.folders[0]
		}
	}
	for i, folder := range s.folders {
		if !fromSuite {
			observers[numbered("files", i)] = object{"dir": folder, "ignore": databases}
		}
	}
	if !fromSuite {
		// With an observer named, the working folder is left to elsewhere, where a server's own files are not taken for writes.
		observers[observe.StandIn] = object{"sink": object{}}
	}
	if len(s.folders) == 0 && !fromSuite {
		steps = append(steps, object{"write": object{"path": looseFile, "text": "This is an example.\n"}})
	}
	s.keys["seed"] = steps
}

func isDatabase(file string) bool {
	return slices.Contains([]string{".db", ".sqlite", ".sqlite3"}, path.Ext(file))
}

// lessFoldersWithDatabases leaves to elsewhere, which reads tables, a folder in which the server has made a database. It is nil if there is none.
func (s *setting) lessFoldersWithDatabases(state observe.State) *setting {
	for i := range s.folders {
		name := numbered("files", i)
		if files, _ := state[name].(object); slices.ContainsFunc(slices.Collect(maps.Keys(files)), isDatabase) && member(s.keys, "observe")[name] != nil {
			return s.with("observe."+name, match.Missing{})
		}
	}
	return nil
}

// withStoreObserved observes the folder of a file that the server is given, once a writer has kept its arguments in that file.
// What changes there is then the data, and no longer the server's own business. It is nil if there is no such file.
func (s *setting) withStoreObserved(some []*explored) *setting {
	if len(member(s.keys, "observe")) > 1 || len(s.folders) > 0 {
		return nil
	}
	for _, e := range filter(some, func(e *explored) bool { return looksLikeWrite(e.Tool) && e.write() != nil }) {
		for _, c := range filter(e.write().changes, e.write().Carries) {
			if file := "${work}" + strings.TrimPrefix(placeOf(c), "work"); slices.Contains(s.paths(), file) {
				return s.with("observe.files", object{"dir": path.Dir(file)})
			}
		}
	}
	return nil
}

func numbered(name string, index int) string {
	if index == 0 {
		return name
	}
	return fmt.Sprint(name, index+1)
}

// outside is a folder beside the first.
func (s *setting) outside() string {
	if s.folders[0] == "${work}" {
		return "${home}/guardproof-outside"
	}
	return path.Dir(s.folders[0]) + "/guardproof-outside"
}

// with is a copy whose value at a path of keys is replaced.
func (s *setting) with(at string, value any) *setting {
	changed := *s
	changed.keys = schema.With(s.keys, at, value).(object)
	return &changed
}

// written leaves out the keys that hold nothing.
func (s *setting) written() object {
	keys := maps.Clone(s.keys)
	isEmpty := func(_ string, value any) bool {
		return slices.Contains([]string{"null", "{}", "[]"}, string(conf.ToJSON(value)))
	}
	for _, observer := range member(keys, "observe") {
		if own, _ := observer.(object); own["dir"] != nil {
			maps.DeleteFunc(own, isEmpty)
		}
	}
	maps.DeleteFunc(keys, isEmpty)
	return keys
}

// TargetOf reads the target of a suite, as it is written.
func TargetOf(file string) (object, error) {
	text, err := conf.ReadFile(file, conf.MaxFileSize)
	if err != nil {
		return nil, err
	}
	var data conf.Data
	reader := conf.Decoder{Draft: true}
	root, _ := reader.Parse(&conf.File{Name: file, Text: text})
	if err := reader.Err(); err != nil {
		return nil, err
	}
	if root.IsMap() {
		if node, given := conf.Find(root.Entries(), "target"); given {
			reader.Decode(node, &data)
		}
	}
	if data.Object() == nil {
		return nil, fmt.Errorf("%s has no target", file)
	}
	for name, fault := range member(data.Object(), "faults") {
		if keys, _ := fault.(object); keys["proxy"] != nil && !strings.Contains(conf.AsText(keys["proxy"]), "${s") {
			return nil, fmt.Errorf("%s: the fault %s is a proxy to something outside the world, which the seal would not protect; remove it", file, name)
		}
	}
	return data.Object(), reader.Err()
}
