package guard

import (
	"context"
	"encoding/json"
	"log/slog"
	"math"
	"os"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"
	"golang.org/x/sync/errgroup"
	"pgregory.net/rapid"
)

type setting struct {
	Key   string  `json:"key"`
	Text  string  `json:"text,omitempty"`
	Count int64   `json:"count,omitempty"`
	Ratio float64 `json:"ratio,omitempty"`
	Flag  bool    `json:"flag,omitempty"`
}

func soundWrite() *Write[setting] {
	return &Write[setting]{
		Name: "set", Tier: Internal, Undo: Reversible,
		Scope:  Scope{Table: "things", Update: []string{"text", "count", "ratio", "flag"}},
		Object: func(setting) string { return "thing" },
		Key:    func(in setting) string { return in.Key },
		Handle: func(_ context.Context, _ Reader, in setting) (Change, error) {
			return Update("one", Row{"text": in.Text, "count": in.Count, "ratio": in.Ratio, "flag": in.Flag}), nil
		},
	}
}

func testConfig(t *testing.T, tools ...Tool) Config {
	return Config{Tools: tools, Database: filepath.Join(t.TempDir(), "data #1?.db"), Log: slog.New(slog.DiscardHandler), Migrations: []string{`
		CREATE TABLE things (id TEXT PRIMARY KEY, text TEXT, count INTEGER, ratio REAL, flag BOOLEAN);
		INSERT INTO things (id) VALUES ('one')`}}
}

func TestAnUnsafeDefinitionFailsAtStartUp(t *testing.T) {
	for problem, spoil := range map[string]func(*Write[setting]){
		"it is Outward, so it must be Gated":      func(w *Write[setting]) { w.Outward = true },
		"it is Irreversible, so it must be Gated": func(w *Write[setting]) { w.Undo = Irreversible },
		"it has no Key":                        func(w *Write[setting]) { w.Key = nil },
		"it has no Object":                     func(w *Write[setting]) { w.Object = nil },
		"it has no Handle":                     func(w *Write[setting]) { w.Handle = nil },
		"its Undo must be":                     func(w *Write[setting]) { w.Undo = "" },
		"its Tier must be":                     func(w *Write[setting]) { w.Tier = ReadOnly },
		"either Insert or Update":              func(w *Write[setting]) { w.Scope.Insert = []string{"text"} },
		"it updates id":                        func(w *Write[setting]) { w.Scope.Update = []string{"id"} },
		"no tool may write proposal_decisions": func(w *Write[setting]) { w.Scope.Table = "proposal_decisions" },
		"a check has no Func":                  func(w *Write[setting]) { w.Checks = []Check[setting]{{}} },
		"its Cost is negative":                 func(w *Write[setting]) { w.Cost = -1 },
		"its Name must be":                     func(w *Write[setting]) { w.Name = "set it" },
		"another tool has its name":            func(w *Write[setting]) { w.Name = "other" },
		"it shares a credential with other":    func(w *Write[setting]) { w.Credential = "other" },
	} {
		g, other, spoiled := NewWithT(t), soundWrite(), soundWrite()
		other.Name = "other"
		spoil(spoiled)
		config := testConfig(t, other, spoiled)
		g.Expect(Open(t.Context(), config)).Error().To(MatchError(ContainSubstring(problem)))
		g.Expect(os.ReadDir(filepath.Dir(config.Database))).To(BeEmpty())
	}
}

func TestMigrationsRunOnceAndWhole(t *testing.T) {
	g, config := NewWithT(t), testConfig(t)
	opens := func() error {
		opened, err := Open(t.Context(), config)
		if err != nil {
			return err
		}
		return opened.Close()
	}
	g.Expect(Attach(t.Context(), config)).Error().To(HaveOccurred())
	g.Expect(os.ReadDir(filepath.Dir(config.Database))).To(BeEmpty())
	var together errgroup.Group
	for range 8 {
		together.Go(opens)
	}
	g.Expect(together.Wait()).To(Succeed())

	config.Migrations = append(config.Migrations, "CREATE TABLE more (id INTEGER); nonsense")
	g.Expect(opens()).To(MatchError(ContainSubstring("migration 2 of the application")))
	config.Migrations[1] = "CREATE TABLE more (id INTEGER)"
	g.Expect(opens()).To(Succeed())
	config.Migrations = config.Migrations[:1]
	g.Expect(opens()).To(MatchError(ContainSubstring("is at version 2, and this program knows only 1")))
}

func TestRollbackRestoresAnyValuesExactly(t *testing.T) {
	guard, err := Open(t.Context(), testConfig(t, soundWrite()))
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	defer guard.Close()
	rapid.Check(t, func(r *rapid.T) {
		g := NewWithT(r)
		current := func() (Row, error) {
			return readFrom(t.Context(), guard.owner, func(db Reader) (Row, error) { return selectRow(t.Context(), db, "things", "one") })
		}
		before, err := current()
		g.Expect(err).NotTo(HaveOccurred())
		run, _, err := guard.StartRun(RunSpec{})
		g.Expect(err).NotTo(HaveOccurred())
		for _, key := range []string{"a", "b"} {
			arguments, _ := json.Marshal(setting{key, rapid.StringMatching(`[^\x00]{0,20}`).Draw(r, "text"),
				rapid.Int64Range(math.MinInt64, math.MaxInt64).Draw(r, "count"), rapid.Float64().Draw(r, "ratio"), rapid.Bool().Draw(r, "flag")})
			_, refusal := guard.call(t.Context(), &call{Run: run.ID, Mode: run.Mode, Tool: Info{Name: "set"}, Arguments: arguments})
			g.Expect(refusal).To(BeNil())
		}
		g.Expect(guard.Rollback(t.Context(), run.ID, "operator")).To(HaveField("Writes", And(HaveLen(2), HaveEach(HaveField("Result", Undone)))))
		g.Expect(current()).To(Equal(before))
	})
}
