package scan

import (
	"os"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"
)

func TestAPythonProgramLeadsToItsOwnPackage(t *testing.T) {
	g, env := NewWithT(t), t.TempDir()
	const site = "lib/python3.12/site-packages/"
	for file, text := range map[string]string{
		"bin/notes":                           "from notes import main",
		site + "notes/server.py":              "the code",
		site + "notes-1.dist-info/METADATA":   "the README",
		site + "notes-1.dist-info/RECORD":     "../../../bin/notes,,\nnotes/server.py,,\n",
		site + "another-1.dist-info/METADATA": "another README",
		site + "another-1.dist-info/RECORD":   "../../../bin/notes-admin,,\n",
	} {
		g.Expect(os.MkdirAll(filepath.Dir(filepath.Join(env, file)), 0o700)).To(Succeed())
		g.Expect(os.WriteFile(filepath.Join(env, file), []byte(text), 0o600)).To(Succeed())
	}
	code, readme := packageOf([][]string{{filepath.Join(env, "bin/notes")}})
	g.Expect([]string{code, readme}).To(Equal([]string{"the code", "the README"}))
}
