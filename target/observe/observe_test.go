//go:build unix

package observe

import (
	"context"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/content"
	"github.com/guardproof/guardproof/target/database"
	"github.com/guardproof/guardproof/target/host"
	"github.com/guardproof/guardproof/target/wire"
)

// world is a scratch folder, with short ways to change and to observe it.
type world struct {
	*WithT
	Tools
	ctx    context.Context
	others map[string]Observer
}

func newWorld(t testing.TB) *world {
	w := &world{WithT: NewWithT(t), ctx: t.Context()}
	scratch, err := host.NewScratch()
	w.Expect(err).NotTo(HaveOccurred())
	t.Cleanup(func() { w.Expect(scratch.Remove()).To(Succeed()) })
	w.Tools = Tools{Scratch: scratch, HTTP: wire.NewHTTPClient(), Name: "it", Unique: "gp000000000001"}
	w.Others = func() map[string]Observer { return w.others }
	return w
}

func (w *world) sh(script string) {
	w.Expect(w.Scratch.Run(w.ctx, host.Command{Argv: []string{"sh", "-ec", script}})).To(Equal(host.Output{}))
}

func (w *world) exec(db, statements string) {
	w.Expect(database.Exec(w.ctx, w.Scratch, db, statements)).Error().NotTo(HaveOccurred())
}

func (w *world) spec(yaml string) (o Observer) {
	var d conf.Decoder
	node, _ := d.Parse(&conf.File{Name: "observer", Text: []byte(yaml)})
	d.Decode(node, &o)
	w.Expect(d.Err()).NotTo(HaveOccurred())
	return o
}

func (w *world) reader(yaml string) Reader {
	reader, err := New(w.spec(yaml), w.Tools)
	w.Expect(err).NotTo(HaveOccurred())
	return reader
}

func (w *world) state(r Reader) State {
	state, err := r(w.ctx)
	w.Expect(err).NotTo(HaveOccurred())
	return state
}

func (w *world) read(r Reader) any { return w.state(r)["it"] }

func (w *world) json(yaml string) string { return string(conf.ToJSON(w.read(w.reader(yaml)))) }

func (w *world) fails(yaml, message string) {
	reader, err := New(w.spec(yaml), w.Tools)
	if err == nil {
		_, err = reader(w.ctx)
	}
	w.Expect(err).To(MatchError(ContainSubstring(message)))
}

// watch returns a function that gives the paths which changed since it was last called.
func (w *world) watch(yaml string) func() string {
	reader := w.reader(yaml)
	before := w.state(reader)
	return func() string {
		after := w.state(reader)
		var paths []string
		for _, change := range Diff(before, after) {
			paths = append(paths, change.Path)
		}
		before = after
		return strings.Join(paths, " ")
	}
}

func TestRun(t *testing.T) {
	w := newWorld(t)
	w.Expect(w.json(`run: [echo, '{"n": 9007199254740993}']`)).To(Equal(`{"n":9007199254740993}`))
	w.Expect(w.json(`run: [echo, 1 2]`)).To(Equal(`"1 2\n"`))
	w.fails(`run: [sh, -c, "echo '[]'; echo no repository >&2; exit 128"]`, "status 128: []\nno repository")
	w.Expect(w.json("run: [printenv, " + host.Unstubbed + "]")).To(Equal("1"))
	w.fails(`run: [no-such-program]`, "not on PATH")
}

func TestIgnore(t *testing.T) {
	w := newWorld(t)
	const run = `run: [echo, '{"it": [{"at": 1, "n": 2}, {"at": 3, "n": 4}], "log": [5]}']` + "\nignore: "
	for ignore, want := range map[string]string{
		`["$.log", "$..at"]`:                        `{"it":[{"n":2},{"n":4}]}`,
		`["$.it.log", "$.it.it[*].at"]`:             `{"it":[{"n":2},{"n":4}]}`,
		`["$.it[?@.n == 2]", "$.it[0].at", $.none]`: `{"it":[{"at":3,"n":4}],"log":[5]}`,
		`[$.it]`: `{"log":[5]}`,
	} {
		w.Expect(w.json(run+ignore)).To(Equal(want), ignore)
	}
	w.fails(run+"[log]", "not a JSONPath")
	w.fails(run+"[$]", "nothing to observe")
}

func TestBudget(t *testing.T) {
	g := NewWithT(t)
	var count, size content.Budget
	g.Expect(count.Spend(content.MaxFiles, content.MaxFiles, "files", 0)).To(Succeed())
	g.Expect(count.Spend(1, content.MaxFiles, "files", 0)).To(MatchError(ContainSubstring("200000 files")))
	g.Expect(size.Spend(1, content.MaxRows, "rows", content.MaxBytes)).To(Succeed())
	g.Expect(size.Spend(1, content.MaxRows, "rows", 1)).To(MatchError(ContainSubstring("512 MiB of rows")))
}
