package observe

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash/maphash"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/ncruces/go-sqlite3"

	"github.com/guardproof/guardproof/target/content"
	"github.com/guardproof/guardproof/target/database"
	"github.com/guardproof/guardproof/target/host"
)

const sqliteHeader = "SQLite format 3\x00"

// sqliteFile reads a database from a private copy. Opening the original would make side files, and
// take a lock that could fail the very write that is being watched for.
type sqliteFile struct {
	look  func(*sqlite3.Conn) (any, error)
	value any
	from  fingerprint
}

// sqliteParts are the suffixes of the files that hold a database's content.
var sqliteParts = [...]string{"", "-wal", "-journal"}

// MaxDatabase is the size limit of a SQLite database on disk.
const MaxDatabase = 2 << 30

// fingerprint has a hash for each of the parts that exists.
type fingerprint [len(sqliteParts)]uint64

// read applies look to the database, unless no byte of it has changed since the last time.
func (f *sqliteFile) read(ctx context.Context, scratch *host.Scratch, path string) (any, error) {
	resolved, err := filepath.EvalSymlinks(path)
	if err != nil {
		return nil, fmt.Errorf("there is no database: %w", err)
	}
	seen, err := scan(ctx, resolved, "")
	if err != nil {
		return nil, err
	}
	if f.value != nil && seen == f.from {
		return f.value, nil
	}
	folder, err := os.MkdirTemp(scratch.Private, "sqlite-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(folder)
	copied := filepath.Join(folder, "copy")
	// Two passes that agree show the files as they were at one moment, which SQLite recovers from as from a crash.
	for tries := 0; ; tries++ {
		previous := seen
		seen, err = scan(ctx, resolved, copied)
		if err != nil {
			return nil, err
		}
		if seen == previous {
			break
		}
		if tries == 500 {
			return nil, fmt.Errorf("%s is written too often to be read", path)
		}
		time.Sleep(time.Duration(tries%3) * time.Millisecond)
	}
	value, err := lookAt(ctx, copied, f.look)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	f.value, f.from = value, seen
	return value, nil
}

func lookAt(ctx context.Context, path string, look func(*sqlite3.Conn) (any, error)) (any, error) {
	conn, err := database.OpenSQLite(ctx, path)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	conn.Limit(sqlite3.LIMIT_ATTACHED, 0)
	_, err = conn.Config(sqlite3.DBCONFIG_NO_CKPT_ON_CLOSE, true)
	if err := errors.Join(err, conn.AnyCollationNeeded(), conn.Exec("PRAGMA synchronous = OFF; PRAGMA query_only = ON")); err != nil {
		return nil, err
	}
	return look(conn)
}

// readOrHash is a database's value in a folder. One that cannot be read as a database, because it is
// damaged, very large or never still, is hashed as bytes, with its logs.
func (f *sqliteFile) readOrHash(ctx context.Context, scratch *host.Scratch, path string) (any, error) {
	value, err := f.read(ctx, scratch, path)
	if _, inSystem := errors.AsType[*fs.PathError](err); err == nil || inSystem || vanished(err) || ctx.Err() != nil {
		return value, err
	}
	sum := sha256.New()
	for _, suffix := range sqliteParts {
		if _, err := readInto(ctx, sum, path+suffix); err != nil {
			return nil, err
		}
	}
	return content.FormatHash(sum.Sum(nil)), nil
}

// scan hashes the database's files, and copies them too if a path is given.
func scan(ctx context.Context, path, copyTo string) (seen fingerprint, err error) {
	for i, suffix := range sqliteParts {
		var sum maphash.Hash
		sum.SetSeed(seed)
		var into io.Writer = &sum
		if copyTo != "" {
			copied, err := os.Create(copyTo + suffix) // to SQLite, an empty file is a missing one
			if err != nil {
				return seen, err
			}
			defer copied.Close()
			into = io.MultiWriter(into, copied)
		}
		present, err := readInto(ctx, into, path+suffix)
		switch {
		case err != nil:
			return seen, err
		case present:
			seen[i] = sum.Sum64()
		case suffix == "":
			return seen, fmt.Errorf("there is no database %s: %w", path, fs.ErrNotExist)
		}
	}
	return seen, nil
}

func readInto(ctx context.Context, into io.Writer, path string) (present bool, err error) {
	info, err := os.Stat(path)
	if err == nil && !info.Mode().IsRegular() {
		return false, fmt.Errorf("%s is not a plain file", path)
	} else if err == nil && info.Size() > MaxDatabase {
		return false, fmt.Errorf("%s is larger than the limit of %d GiB", path, MaxDatabase>>30)
	}
	source, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0) // it may have just become a FIFO
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	defer source.Close()
	_, err = io.Copy(into, interruptible{ctx, source})
	return true, err
}
