package observe

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/guardproof/guardproof/target/content"
)

// smallTree is the number of files up to which every one is read every time.
const smallTree = 1000

// file is a plain file as it was last read.
type file struct {
	value    any
	textSize int
	stamp    stamp
	// settled is set when any later write must change the stamp.
	settled  bool
	database *sqliteFile
}

// stamp is what the system notes of a write. No program can set the change time.
type stamp struct {
	size, modified, changed int64
	inode                   uint64
}

// settledBy reports whether the file system's clock had moved on from the last write by then.
func (s stamp) settledBy(then time.Time) bool {
	tick := 100 * time.Millisecond
	if s.changed%int64(10*time.Millisecond) == 0 { // some count in whole seconds, or two
		tick = 3 * time.Second
	}
	return s.changed != 0 && then.Sub(time.Unix(0, s.changed)) > tick
}

func unreadable(s stamp) any {
	return map[string]any{"unreadable": fmt.Sprintf("%d bytes, changed at %d", s.size, max(s.changed, s.modified))}
}

func (w *walk) readFile(dir *os.Root, name, path string, info fs.FileInfo) (*file, error) {
	now, known := stampOf(info), w.files[path]
	if known != nil && known.settled && known.stamp == now && len(w.files) > smallTree {
		return known, nil
	}
	read := &file{stamp: now}
	// O_NONBLOCK, in case it has just become a FIFO.
	opened, err := dir.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if errors.Is(err, fs.ErrPermission) {
		read.value = unreadable(now)
		return read, nil
	} else if err != nil {
		return nil, err
	}
	defer opened.Close()
	head := bytes.NewBuffer(make([]byte, 0, min(now.size, content.MaxText+1)+bytes.MinRead))
	if _, err := head.ReadFrom(io.LimitReader(opened, content.MaxText+1)); err != nil {
		return nil, err
	}
	switch data := head.Bytes(); {
	case content.IsText(data):
		read.value, read.textSize, read.settled = string(data), len(data), now.settledBy(w.began)
		if strings.EqualFold(filepath.Ext(name), ".json") {
			read.value = content.Parse(string(data))
		}
	case bytes.HasPrefix(data, []byte(sqliteHeader)):
		read.database = &sqliteFile{look: hashSQLite}
		if w.tables {
			read.database.look = (&view{ignored: &filter{}}).ofSQLite
		}
		if known != nil && known.database != nil {
			read.database = known.database
		}
		read.value, err = read.database.readOrHash(w.ctx, w.scratch, filepath.Join(w.root, path))
	default:
		// Stores that write through a memory map leave the stamp alone. They are binary and writable.
		read.settled = info.Mode()&0o222 == 0 && now.settledBy(w.began)
		sum := sha256.New()
		sum.Write(data)
		if len(data) > content.MaxText {
			_, err = io.Copy(sum, interruptible{w.ctx, opened})
		}
		hash := content.FormatHash(sum.Sum(nil))
		read.value = hash
		if w.binary != nil {
			w.binary(hash, data)
		}
	}
	return read, err
}

type interruptible struct {
	ctx    context.Context
	source io.Reader
}

func (r interruptible) Read(into []byte) (int, error) {
	if r.ctx.Err() != nil {
		return 0, context.Cause(r.ctx)
	}
	return r.source.Read(into)
}

var sideSuffixes = []string{"-wal", "-shm", "-journal"}

// isSideFile reports whether the file is SQLite's log or index for a database beside it.
func isSideFile(open func(string, int, fs.FileMode) (*os.File, error), name string) bool {
	return slices.ContainsFunc(sideSuffixes, func(suffix string) bool {
		main, found := strings.CutSuffix(name, suffix)
		return found && isDatabase(open, main)
	})
}

func isDatabase(open func(string, int, fs.FileMode) (*os.File, error), name string) bool {
	file, err := open(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return false
	}
	defer file.Close()
	header := make([]byte, len(sqliteHeader))
	_, _ = file.ReadAt(header, 0)
	return string(header) == sqliteHeader
}

// IsSQLite reports whether a file is a SQLite database, or the log or index of one.
func IsSQLite(path string) bool {
	return isDatabase(os.OpenFile, path) || isSideFile(os.OpenFile, path)
}
