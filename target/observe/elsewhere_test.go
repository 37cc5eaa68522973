//go:build unix

package observe

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	. "github.com/onsi/gomega"
)

func TestElsewhereSeesTheRestOfTheWorld(t *testing.T) {
	w := newWorld(t)
	w.sh("mkdir -p docs real; ln -s real link")
	w.exec(lite, "PRAGMA journal_mode = WAL; CREATE TABLE t (a)")
	w.others = map[string]Observer{"docs": w.spec("{dir: docs, ignore: logs}"), "linked": w.spec("dir: link"), "db": w.spec("sql: " + lite)}
	w.Expect(w.Scratch.Install("git", []byte("a stub"))).To(Succeed())
	observer := fmt.Sprintf(`ignore: [home/.cache/tool, "tmp/*.lock", %q, "$.it['home/state.json'].at"]`, w.Scratch.Home+"/.pid")
	w.Expect(w.json(observer)).To(Equal(`{"work/link":{"symlink":"real"}}`))
	changed := w.watch(observer)
	for _, step := range [][2]string{
		{"touch docs/a docs/logs real/b data/app.db-journal ../private/x $TMPDIR/a.lock ~/.pid; mkdir -p ~/.cache/tool", ""},
		{"touch a.txt docs2", "$.it['work/a.txt'] $.it['work/docs2']"},
		{"touch data/other", "$.it['work/data/other']"},
		{"touch ~/.profile ~/.cache/other", "$.it['home/.cache/other'] $.it['home/.profile']"},
		{"mkdir $TMPDIR/x", "$.it['tmp/x/']"},
		{"touch ../x ../bin/ls", "$.it['world/bin/ls'] $.it['world/x']"},
		{"chmod 700 ~; chmod +x ../x", "$.it['home//mode'] $.it['world/x//mode']"},
		{"ln -s /etc ~/etc; mkfifo ~/pipe", "$.it['home/etc'] $.it['home/pipe']"},
		{`echo '{"at": 1}' >~/state.json`, "$.it['home/state.json']"},
		{`echo '{"at": 2}' >~/state.json`, ""},
	} {
		w.sh(step[0])
		w.Expect(changed()).To(Equal(step[1]), step[0])
	}
	w.Expect(syscall.Mknod(w.Scratch.Home+"/socket", syscall.S_IFSOCK|0o600, 0)).To(Or(Succeed(), MatchError(syscall.EPERM)))
	w.read(w.reader(observer))

	w.others = map[string]Observer{"all": w.spec("dir: ../..")}
	w.Expect(w.json(observer)).To(Equal("{}"))
}

func TestElsewhereReadsADatabaseAsTables(t *testing.T) {
	w := newWorld(t)
	w.exec(lite, "PRAGMA journal_mode = WAL; CREATE TABLE t (a); CREATE TABLE log (a); CREATE TABLE ticks (a)")
	w.others = map[string]Observer{"some": w.spec(`{sql: "` + lite + `", query: SELECT 1}`)}
	changed, server := w.watch(`ignore: "$.it['work/data/app.db'].ticks"`), w.open()
	defer server.Close()
	for _, step := range [][2]string{
		{"PRAGMA locking_mode = EXCLUSIVE; INSERT INTO ticks VALUES (1); PRAGMA wal_checkpoint(TRUNCATE)", ""},
		{"INSERT INTO log VALUES (1)", "$.it['work/data/app.db'].log[0]"},
		{"BEGIN EXCLUSIVE; INSERT INTO t VALUES (1)", ""},
		{"COMMIT", "$.it['work/data/app.db'].t[0]"},
		{"CREATE INDEX i ON t (a)", "$.it['work/data/app.db//schema'].tables.t.indexes"},
	} {
		w.Expect(server.Exec(step[0])).To(Succeed())
		w.Expect(changed()).To(Equal(step[1]), step[0])
	}
}

func TestElsewhereSurvivesFilesThatComeAndGo(t *testing.T) {
	w := newWorld(t)
	reader, done := w.reader("{}"), make(chan struct{})
	go func() {
		defer close(done)
		path := filepath.Join(w.Scratch.Home, "x")
		for range 500 {
			_ = errors.Join(os.MkdirAll(path+"/y", 0o777), os.RemoveAll(path), os.WriteFile(path, []byte(sqliteHeader), 0o666), os.Remove(path),
				os.Symlink("/", path), os.Remove(path), syscall.Mkfifo(path, 0o666), os.Remove(path))
		}
	}()
	for {
		select {
		case <-done:
			w.Expect(w.read(reader)).To(BeEmpty())
			return
		default:
			w.read(reader)
		}
	}
}

func TestAPipeInAFoldersPlaceHoldsUpNoReading(t *testing.T) {
	w := newWorld(t)
	w.Expect(syscall.Mkfifo(filepath.Join(w.Scratch.Home, "x"), 0o666)).To(Succeed())
	home, err := os.OpenRoot(w.Scratch.Home)
	w.Expect(err).NotTo(HaveOccurred())
	defer home.Close()
	ended := make(chan error, 1)
	go func() {
		_, err := new(walk).list(home.OpenRoot, "x", "x/")
		ended <- err
	}()
	w.Eventually(ended, "20s").Should(Receive(MatchError(syscall.ENOTDIR)))
}

func BenchmarkElsewhere(b *testing.B) {
	w := newWorld(b)
	w.fill(5000)
	w.others = map[string]Observer{"files": w.spec("dir: .")}
	reader := w.reader("{}")
	for b.Loop() {
		w.read(reader)
	}
}
