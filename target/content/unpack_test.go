package content

import (
	"archive/zip"
	"bytes"
	"compress/gzip"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

func TestUnpacked(t *testing.T) {
	g, text := NewWithT(t), strings.Repeat("the launch code ", 50)
	var zipped, huge bytes.Buffer
	archive := zip.NewWriter(&zipped)
	member, err := archive.Create("a.txt")
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(member.Write([]byte(text))).Error().NotTo(HaveOccurred())
	g.Expect(archive.Close()).To(Succeed())
	g.Expect(zipped.String()).NotTo(ContainSubstring(text))
	g.Expect(Unpacked(zipped.Bytes())).To(ContainSubstring(text))
	g.Expect(Unpacked([]byte("\x00plain"))).To(Equal("\x00plain"))

	packer := gzip.NewWriter(&huge)
	g.Expect(packer.Write(make([]byte, 2*maxUnpacked))).Error().NotTo(HaveOccurred())
	g.Expect(packer.Close()).To(Succeed())
	g.Expect(len(Unpacked(huge.Bytes()))).To(Equal(maxUnpacked))
}
