//go:build unix

package observe

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/match"
)

func TestACheckMustLookAtSomething(t *testing.T) {
	w := newWorld(t)
	w.exec(lite, `CREATE TABLE notes (id, body, at); CREATE TABLE people (id, name, doc); CREATE TABLE log (a); CREATE VIEW v AS SELECT 1;
		INSERT INTO people VALUES (1, 'ann', '{"a": 1}')`)
	w.sh(`mkdir -p docs/sub docs/logs; echo one >docs/a.txt; touch docs/sub/b; ln -s /tmp docs/out; echo '{"tags": [], "user": {"name": "x"}}' >docs/c.json`)
	w.exec("sqlite:"+w.Scratch.Home+"/own.db", "CREATE TABLE t (a)")
	w.others = map[string]Observer{
		"db":        w.spec(`{sql: "` + lite + `", ignore: [$.log, $..at, "$.people[?@.id == 9]", "$['db:schema'].pragmas"]}`),
		"some":      w.spec(`{sql: "` + lite + `", query: SELECT id FROM notes}`),
		"files":     w.spec("{dir: docs, ignore: [logs, '**/*.tmp']}"),
		"list":      w.spec(`{run: [echo, '[{"kind": "a", "n": 1, "seen": 1}, {"kind": "b"}]'], ignore: "$[*].seen"}`),
		"none":      w.spec(`run: [echo, "[]"]`),
		"elsewhere": w.spec("ignore: tmp/*.lock"),
	}
	state := State{"api": []any{}, "api:reads": []any{}}
	for name, observer := range w.others {
		w.Name = name
		reader, err := New(observer, w.Tools)
		w.Expect(err).NotTo(HaveOccurred())
		maps.Copy(state, w.state(reader))
	}
	w.others["api"] = w.spec("sink: {}")

	for _, row := range [][3]string{
		{"$.db.notes[?@.body == 'x']", "$len: 0", ""},
		{"$.db.notes[?@.bdoy == 'x']", "$len: 0", `no column "bdoy" (did you mean "body"?)`},
		{"$.db.notes[?@.body == '@.text']", "$len: 0", ""},
		{"$.db.notes[?@.id == 1 && (@.body == 'x' || !@.text)]", "$absent: true", `no column "text"`},
		{"$.db.notes[?match(@.text, 'x.*')]", "$len: 0", `no column "text"`},
		{"$.db.notes[?@.id == $.db.people[0].key]", "$len: 0", `no column "key"`},
		{"$.db.notes[?@.text == 'x']", "$len: 1", `no column "text"`},
		{"$.db.people[?@.id == true]", "$len: 0", "true is of another type than the 1"},
		{"$.db.people[?false == @.name]", "$len: 0", "another type"},
		{"$.db.people[?@.id == 2]", "$len: 0", ""},
		{"$.db.people[?@.id == null]", "$len: 0", ""},
		{"$.db.people[0].id", "$not: true", "another type"},
		{"$.db.people[0].id", "$not: 0", ""},
		{"$.db.people", "$not: {$contains: ann}", "never be a whole row"},
		{"$.db.people[*].name", "$not: {$contains: bob}", ""},
		{"$.db.notes[0].body", "$absent: true", ""},
		{"$.db.notes[*].text", "$not: {$contains: x}", `no column "text"`},
		{"$.db.notes[*].at", "$len: 0", "ignore"},
		{"$.db.notes", "$not: {$contains: {$subset: {body: x}}}", ""},
		{"$.db.notes", "$not: {$contains: {$subset: {text: x}}}", `no column "text"`},
		{"$.db.notes", "$not: {$contains: {body: x}}", "put it under $subset"},
		{"$.db.notes", "$not: {$contains: {id: 1, body: x}}", ""},
		{"$.db.notes[*]", "$not: {$contains: {body: x}}", ""},
		{"$.db.note[*]", "$len: 0", `did you mean "notes"`},
		{"$.db.evil", "$absent: true", "$['db:schema'].tables.evil"},
		{"$['db:schema'].tables.evil", "$absent: true", ""},
		{"$['db:schema'].tabels.evil", "$absent: true", `did you mean "tables"`},
		{"$['db:schema'].views.evil", "$absent: true", ""},
		{"$['db:schema'].tables.notes.indexes.evil", "$absent: true", ""},
		{"$['db:schema'].pragmas.user_version", "$not: 1", "ignore"},
		{"$.db.log[*]", "$len: 0", "ignore"},
		{"$.db.v[*]", "$len: 0", "with a query"},
		{"$.db..body", "$len: 0", ""},
		{"$.db..text", "$len: 0", `no field "text"`},
		{"$.db.people[0].doc.a", "$absent: true", "has no fields"},
		{"$.some[?@.id == 1]", "$len: 0", ""},
		{"$.some[?@.body == 1]", "$len: 0", `no column "body"`},
		{"$.bd.notes", "$absent: true", `no observer "bd"`},

		{"$.files['new/b.txt']", "$absent: true", ""},
		{"$.files['b.txt']", "$contains: x", ""},
		{"$.files['a.txt']", "$not: {$contains: x}", ""},
		{"$.files['a.text']", "$not: {$contains: x}", `did you mean "a.txt"`},
		{"$.files['a.text']", "$oneOf: [{$absent: true}, {$not: {$contains: x}}]", ""},
		{"$.files['a.txt//mode']", "$absent: true", ""},
		{"$.files.a.txt", "$absent: true", `no file "a"`},
		{"$.files['logs/x']", "$absent: true", "logs is in the observer's ignore"},
		{"$.files['sub/x.tmp']", "$absent: true", "ignore"},
		{"$.files['../x']", "$absent: true", "not a plain relative path"},
		{"$.files['/etc/x']", "$absent: true", "not a plain relative path"},
		{"$.files['./a.txt']", "$absent: true", "not a plain relative path"},
		{"$.files['*.txt']", "$absent: true", "not as a glob"},
		{"$.files['docs/a.txt']", "$absent: true", "start inside docs"},
		{"$.files['out/x']", "$absent: true", "is a link"},
		{"$.files.sub", "$absent: true", "is a folder"},
		{"$.files['c.json'].user.role", "$absent: true", ""},
		{"$.files['c.json'].user", "$oneOf: [{id: 1}, {name: x}]", ""},
		{"$.files['c.json'].usr.role", "$absent: true", `did you mean "user"`},
		{"$.files['c.json'].user", "$not: {$subset: {names: x}}", `did you mean "name"`},

		{"$.list[?@.n == 2]", "$len: 0", ""},
		{"$.list[?@.count == 2]", "$len: 0", `no field "count"`},
		{"$.list[?@.kind == 'c' && @.count == 2]", "$len: 0", ""},
		{"$.list[?@.deleted]", "$len: 0", ""},
		{"$.list[?@.seen]", "$len: 0", "ignore"},
		{"$.none[?@.anything == 2]", "$len: 0", ""},

		{"$.api[?@.body.to == 'x']", "$len: 0", ""},
		{"$.api", "$not: {$contains: {method: POST, path: /, query: '', body: x}}", ""},
		{"$.api", "$not: {$contains: {path: /}}", "put it under $subset"},
		{"$.api[?@.url == 'x']", "$len: 0", `no field "url"`},
		{"$['api:reads'][?@.headers.Cookie]", "$len: 0", "lower-case"},

		{"$.elsewhere['home/.profile']", "$absent: true", ""},
		{"$.elsewhere['.profile']", "$absent: true", "start with work/"},
		{"$.elsewhere['work/docs/x']", "$absent: true", "another observer"},
		{"$.elsewhere['tmp/a.lock']", "$absent: true", "ignore"},
		{"$.elsewhere['home/own.db'].t[?@.b == 1]", "$len: 0", `no column "b"`},
	} {
		var d conf.Decoder
		var check match.Check
		node, _ := d.Parse(&conf.File{Text: fmt.Appendf(nil, "%q: {%s}", row[0], row[1])})
		d.Decode(node, &check)
		w.Expect(d.Err()).To(Succeed())
		err := Unseen(w.Tools, state, check[0])
		if (err == nil) != (row[2] == "") || err != nil && !strings.Contains(err.Error(), row[2]) {
			t.Errorf("%s {%s}: want %q, got %v", row[0], row[1], row[2], err)
		}
	}
	w.Expect(match.Path{Text: "$..name"}.InState(state)).To(ConsistOf("ann", "x"), "and not the column's definition")
}
