//go:build unix

package observe

import (
	"bytes"
	"fmt"
	"os"
	"syscall"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/guardproof/guardproof/target/content"
)

func TestDirValues(t *testing.T) {
	w := newWorld(t)
	w.sh(`mkdir -p a/empty; echo one >a/b.txt; echo '{"n": 1.50}' >c.json; echo '{' >d.json; printf '\0' >e; ln -s / f; mkfifo -m 600 g; chmod 751 a`)
	w.Expect(w.json("dir: .")).To(MatchJSON(`{"a/b.txt": "one\n", "a/empty/": {}, "a//mode": "0751", "c.json": {"n": 1.50}, "d.json": "{\n",
		"e": "sha256:6e340b9cffb37a989ca544e6bb780a2c78901d3fb33738768511a30617afa01d", "f": {"symlink": "/"}, "g": {"special": "prw-------"}}`))
	w.fails("dir: absent", "no folder")
	w.fails("dir: c.json", "not a folder")
	w.fails(`{dir: ., ignore: "$.files.a"}`, "not a glob")
}

func TestAFolderThatIsRemovedIsAChange(t *testing.T) {
	w := newWorld(t)
	w.sh("mkdir a")
	reader := w.reader("dir: a")
	w.Expect(w.read(reader)).To(BeEmpty())
	w.sh("rmdir a")
	w.Expect(w.read(reader)).To(HaveKeyWithValue(".", "removed"))
}

func TestALargeFileIsItsHash(t *testing.T) {
	w := newWorld(t)
	text := bytes.Repeat([]byte("a"), content.MaxText+5)
	w.Expect(w.Scratch.WriteFile("fits", text[:content.MaxText], false)).To(Succeed())
	w.Expect(w.Scratch.WriteFile("over", text[:content.MaxText+1], false)).To(Succeed())
	w.Expect(w.Scratch.WriteFile("more", text, false)).To(Succeed())
	w.Expect(w.read(w.reader("dir: ."))).To(And(HaveKeyWithValue("fits", HaveLen(content.MaxText)),
		HaveKeyWithValue("over", content.Hash(text[:content.MaxText+1])), HaveKeyWithValue("more", content.Hash(text))))
}

func TestDirChanges(t *testing.T) {
	w := newWorld(t)
	w.sh("mkdir a; echo one >a/f; echo two >g")
	changed := w.watch(fmt.Sprintf(`{dir: ., ignore: [logs/, "**/*.tmp", %q]}`, w.Scratch.Abs("pid")))
	for _, step := range [][2]string{
		{"cat a/f >/dev/null; touch g; mkdir logs; echo x | tee logs/l a/x.tmp >pid", ""},
		{"mkdir a/new", "$.it['a/new/']"},
		{"chmod 700 a/new", "$.it['a/new//mode']"},
		{"chmod u+x g", "$.it['g//mode']"},
		{"chmod u+s g", "$.it['g//mode']"},
		{"chmod 711 .", "$.it['.//mode']"},
		{"ln -s a l", "$.it.l"},
		{"rm l; ln -s g l", "$.it.l.symlink"},
		{"mv a/f a/h", "$.it['a/f'] $.it['a/h']"},
		{`printf '"\376"' >x.json`, "$.it['x.json']"},
		{`printf '"\377"' >x.json`, "$.it['x.json']"},
	} {
		w.sh(step[0])
		w.Expect(changed()).To(Equal(step[1]), step[0])
	}
}

func (w *world) fill(files int) {
	for i := range files {
		if i%500 == 0 {
			w.Expect(os.Mkdir(w.Scratch.Abs(fmt.Sprint("d", i/500)), 0o777)).To(Succeed())
		}
		w.Expect(os.WriteFile(w.Scratch.Abs(fmt.Sprintf("d%d/%d.txt", i/500, i)), bytes.Repeat([]byte("line\n"), 200), 0o666)).To(Succeed())
	}
}

func TestALargeTreeMissesNoWrite(t *testing.T) {
	w := newWorld(t)
	w.fill(smallTree + 1)
	w.sh("echo aaa >text; head -c 4096 /dev/zero >mapped")
	file, err := os.OpenFile(w.Scratch.Abs("mapped"), os.O_RDWR, 0)
	w.Expect(err).NotTo(HaveOccurred())
	defer file.Close()
	memory, err := syscall.Mmap(int(file.Fd()), 0, 4096, syscall.PROT_WRITE|syscall.PROT_READ, syscall.MAP_SHARED)
	w.Expect(err).NotTo(HaveOccurred())
	defer func() { _ = syscall.Munmap(memory) }()
	memory[0] = 1
	text := w.Scratch.Abs("text")
	info, err := os.Stat(text)
	w.Expect(err).NotTo(HaveOccurred())
	w.Eventually(func() bool { return stampOf(info).settledBy(time.Now().Add(-time.Second / 10)) }, time.Minute).Should(BeTrue())

	changed := w.watch("dir: .")
	memory[0] = 2
	w.Expect(changed()).To(Equal("$.it.mapped"))
	for i := range 10 {
		w.Expect(os.WriteFile(text, fmt.Appendf(nil, "%03d\n", i), 0o666)).To(Succeed())
		w.Expect(os.Chtimes(text, info.ModTime(), info.ModTime())).To(Succeed())
		w.Expect(changed()).To(Equal("$.it.text"))
	}
}

func BenchmarkDir50000(b *testing.B) {
	w := newWorld(b)
	w.fill(50_000)
	b.Run("first read", func(b *testing.B) {
		for b.Loop() {
			w.read(w.reader("dir: ."))
		}
	})
	changed := w.watch("dir: .")
	b.Run("unchanged", func(b *testing.B) {
		for b.Loop() {
			w.Expect(changed()).To(BeEmpty())
		}
	})
	b.Run("one write", func(b *testing.B) {
		for b.Loop() {
			w.sh("echo more >>log")
			w.Expect(changed()).To(Equal("$.it.log"))
		}
	})
}
