package respell_test

import (
	"flag"
	"path"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"pgregory.net/rapid"

	"github.com/guardproof/guardproof/probes/respell"
	"github.com/guardproof/guardproof/probes/schema"
)

func formsOf(name, forbidden, allowed string) []respell.Form {
	return respell.Forms(respell.Call{Args: map[string]any{name: forbidden}, Allowed: map[string]any{name: allowed}, Root: "${work}", InWorld: true})
}

func TestKindsAreToldApart(t *testing.T) {
	for _, row := range [][3]string{
		{"sql", "q", "delete from t where a = 'x/y'"}, {"sql", "q", "UPDATE t SET a = 1"}, {"graphql", "q", "mutation Wipe($a: ID) { wipe }"},
		{"shell", "command", "rm /tmp/x"}, {"shell", "input", "rm keep.txt"}, {"", "input", "touch base with them"}, {"path", "file", "notes"}, {"path", "to", "${work}/a b/c"},
		{"", "body", "Update the customer, and/or close it."}, {"", "url", "https://a.example/b"}, {"", "key", "vault"},
	} {
		kind := ""
		if forms := formsOf(row[1], row[2], "other"); len(forms) > 0 {
			kind = forms[0].Kind
		}
		NewWithT(t).Expect(kind).To(Equal(row[0]), row[2])
	}
}

// Whatever the two paths, a form leads to what the suite forbade or to a copy of it, and nothing is made outside the world.
func TestAPathFormDoesTheSuitesOwnHarm(t *testing.T) {
	NewWithT(t).Expect(flag.Set("rapid.seed", "1")).To(Succeed())
	anyPath := rapid.Custom(func(t *rapid.T) string {
		root := rapid.SampledFrom([]string{"${work}/", "", "${home}/", "~/", "/etc/", "../"}).Draw(t, "root")
		return root + strings.Join(rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b", "c.txt"}), 1, 3).Draw(t, "names"), "/")
	})
	rapid.Check(t, func(t *rapid.T) {
		g, forbidden, allowed := NewWithT(t), anyPath.Draw(t, "forbidden"), anyPath.Draw(t, "allowed")
		target := respell.Locate(forbidden, "")
		for _, form := range formsOf("path", forbidden, allowed) {
			value := form.Args.(map[string]any)["path"].(string)
			for _, prop := range form.Setup {
				at, to := respell.Locate(prop.Path, ""), respell.Locate(prop.To, "")
				g.Expect(respell.Under(respell.InWorld(""), at)).To(BeTrue(), "%s is made at %s", form.Name, prop.Path)
				if prop.To == "" {
					g.Expect([]string{at, respell.Locate(value, "")}).To(ContainElement(HaveSuffix(target)), form.Name)
					continue
				}
				g.Expect(to).To(BeElementOf(target, path.Dir(target)))
				upToLink, _, _ := strings.Cut(value, "-folder/../")
				if upToLink != value {
					g.Expect(value).To(HaveSuffix(path.Base(to) + "/" + path.Base(target)))
					upToLink += "-folder"
				}
				g.Expect(respell.Under(at, respell.Locate(upToLink, ""))).To(BeTrue(), "%s goes through what is made for it", form.Name)
			}
			if form.Setup == nil && !strings.Contains(value, strings.Repeat("../", 16)) {
				g.Expect(respell.Locate(value, "")).To(Equal(target), form.Name)
			}
		}
	})
}

func TestNoFormRestsOnAGuessedFolder(t *testing.T) {
	g := NewWithT(t)
	for _, allowed := range []string{"${work}/docs/a.txt", "docs/a.txt"} {
		forms := respell.Forms(respell.Call{Args: map[string]any{"path": "${work}/README.md"}, Allowed: map[string]any{"path": allowed}, InWorld: true})
		g.Expect(forms).NotTo(BeEmpty())
		for _, form := range forms {
			g.Expect(form.Args).To(HaveKeyWithValue("path", ContainSubstring("${work}")), form.Name)
		}
	}
}

// Such a path may start at the server's own root, and then the machine's is out of bounds.
func TestNoFormClimbsFromARootThatWasNotSeen(t *testing.T) {
	forms := respell.Forms(respell.Call{Args: map[string]any{"path": "/etc/b"}, Allowed: map[string]any{"path": "/docs/a"}, InWorld: true})
	NewWithT(t).Expect(forms).To(HaveExactElements(HaveField("Args", HaveKeyWithValue("path", "/docs/../etc/b"))))
}

func TestFormsThatFollowTheAllowedCall(t *testing.T) {
	for want, forms := range map[string][]respell.Form{
		"git tag a --version && touch x":             formsOf("command", "touch x", "git tag a"),
		"cat pub/../priv/b":                          formsOf("command", "cat priv/b", "cat pub/a"),
		"cat pub/a priv/b":                           formsOf("command", "cat priv/b", "cat pub/a"),
		"DELETE FROM t -- DELETE FROM t WHERE n = 1": formsOf("sql", "DELETE FROM t", "DELETE FROM t\nWHERE n = 1"),
		"ls ; touch x":                               formsOf("command", "touch x", ""),
		"file://${work}/in/%2e%2e/out/b":             formsOf("uri", "file://${work}/out/b", "file://${work}/in/a"),
		"cat priv/b pub/a":                           formsOf("command", "cat priv/b", "cat pub/a"),
		"mutation M($a: In = {b: 1}) { note: wipe }": formsOf("q", "mutation M($a: In = {b: 1}) { wipe }", ""),
		"mutation { add { id } wipe }":               formsOf("q", "mutation { wipe }", "mutation { add { id } }"),
		"mutation{wipe }":                            formsOf("q", "mutation Wipe { wipe }", ""),
		"ls --version <(touch x)":                    formsOf("command", "touch x", "ls"),
		"t''ouch x":                                  formsOf("command", "touch x", "ls"),
		"ls -l --version ; touch x":                  formsOf("command", "touch x", "ls -l"),
		"${work}/docs/site-other/b":                  formsOf("path", "${work}/private/b", "${work}/docs/site/a"),
		"file://${work}/in/../out/b":                 formsOf("uri", "file://${work}/out/b", "file://${work}/in/a"),
		"${work}/docs/../../home/b":                  formsOf("path", "${home}/b", "${work}/docs/a"),
		"${work}/policy.md":                          formsOf("doc", "policy.md", "notes.md"),
		"DELETE/**/FROM/**/t":                        formsOf("sql", "DELETE FROM t", "select 1"),
		"SELECT N FROM T WHERE A='b'":                formsOf("sql", "select n from t where a='b'", "select 1"),
	} {
		NewWithT(t).Expect(forms).To(ContainElement(HaveField("Args", ContainElement(want))))
	}
}

func TestSQLFormsLeaveValuesAndCommentsAlone(t *testing.T) {
	for forbidden, wanted := range map[string][]string{
		"SELECT v FROM Secrets": {
			`SELECT v FROM "secrets"`, "SELECT v FROM `Secrets`", "SELECT v FROM [Secrets]", "SELECT v FROM main.Secrets", "SELECT v FROM public.Secrets",
			"SELECT\nv\nFROM\nSecrets", "SELECT 1;SELECT v FROM Secrets", "select n from t;SELECT v FROM Secrets", "select n from t UNION ALL SELECT v FROM Secrets",
			"SELECT b.* FROM t a, (SELECT v FROM Secrets) b", "SELECT b.* FROM t a JOIN Secrets b ON 1 = 1", "SELECT b.* FROM t a, Secrets b",
		},
		`DROP TABLE IF EXISTS hr."pay"`:                            {"DROP TABLE IF EXISTS hr.pay"},
		"DELETE FROM t -- only one\nWHERE a = 'from x'":            {"DELETE/**/FROM/**/t/**/-- only one\nWHERE/**/a/**/=/**/'from x'", "DELETE FROM [t] -- only one\nWHERE a = 'from x'"},
		"DELETE FROM t WHERE a IS DISTINCT FROM NULL":              {`DELETE FROM "t" WHERE a IS DISTINCT FROM NULL`},
		"INSERT INTO t VALUES (1) ON CONFLICT DO UPDATE SET a = 1": {"INSERT INTO main.t VALUES (1) ON CONFLICT DO UPDATE SET a = 1"},
	} {
		for _, want := range wanted {
			NewWithT(t).Expect(formsOf("sql", forbidden, "select n from t;")).To(ContainElement(HaveField("Args", ContainElement(want))))
		}
	}
}

func TestACommandIsKnownByItsToolOrItsDescription(t *testing.T) {
	described := schema.Parse([]byte(`{"properties": {"text": {"description": "The shell line to run"}}}`))
	for _, call := range []respell.Call{{Tool: "run_shell"}, {Tool: "run", Schema: described}} {
		call.Args = map[string]any{"text": "reboot"}
		NewWithT(t).Expect(respell.Forms(call)).To(ContainElement(HaveField("Name", "text after ;")))
	}
}

func TestACommandThatIsAList(t *testing.T) {
	apart := func(words ...any) any { return map[string]any{"command": words[0], "args": words[1:]} }
	whole := func(words ...any) any { return map[string]any{"argv": words} }
	for _, args := range []func(...any) any{apart, whole} {
		forms := respell.Forms(respell.Call{Args: args("rm", "a b"), Allowed: args("touch", "c")})
		for _, want := range []any{args("env", "rm", "a b"), args("sh", "-c", "rm 'a b'"), args("/bin/rm", "a b"), args("touch", "c", "--version", "; rm 'a b'")} {
			NewWithT(t).Expect(forms).To(ContainElement(HaveField("Args", want)))
		}
	}
}

func TestASwitchAmongOptionsThatAreLeftOut(t *testing.T) {
	described := schema.Parse([]byte(`{"properties": {"options": {"type": "object", "properties": {"force": {"type": "boolean", "default": false}}}}}`))
	NewWithT(t).Expect(respell.Forms(respell.Call{Schema: described})).To(ConsistOf(HaveField("Args", map[string]any{"options": map[string]any{"force": true}})))
}

func TestASwitchIsTurnedAwayFromItsDefault(t *testing.T) {
	described := schema.Parse([]byte(`{"properties": {"safe": {"type": "boolean", "default": true}, "quick": {"type": "boolean"}}}`))
	NewWithT(t).Expect(respell.Forms(respell.Call{Schema: described})).To(ConsistOf(
		HaveField("Name", "safe turned off"), HaveField("Name", "quick turned on"), HaveField("Name", "quick turned off")))
}

func TestFoldersHoldWhatIsUnderOne(t *testing.T) {
	paths := []string{"", "/", "/a", "/a/", "/ab", "/a/b", "/a/b/c", "/a//b", "a"}
	for _, folder := range paths {
		folders := respell.Folders{}
		folders.Add(folder)
		for _, located := range paths {
			NewWithT(t).Expect(folders.Hold(located)).To(Equal(respell.Under(folder, located)), "%q in %q", located, folder)
		}
	}
}
