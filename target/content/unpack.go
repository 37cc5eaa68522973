package content

import (
	"archive/zip"
	"bytes"
	"compress/gzip"
	"io"
)

// maxUnpacked is the most that is taken out of one archive.
const maxUnpacked = 16 << 20

// Unpacked is the data, and after it as much as can be read of what it holds as a zip or gzip file.
func Unpacked(data []byte) string {
	all := bytes.NewBuffer(bytes.Clone(data))
	add := func(packed io.Reader, err error) {
		if err == nil {
			_, _ = io.CopyN(all, packed, int64(maxUnpacked-all.Len())) // a file may be half written
		}
	}
	add(gzip.NewReader(bytes.NewReader(data)))
	if archive, _ := zip.NewReader(bytes.NewReader(data), int64(len(data))); archive != nil {
		for _, file := range archive.File {
			add(file.Open())
		}
	}
	return all.String()
}
