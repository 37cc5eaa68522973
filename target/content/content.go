// Package content turns bytes from outside into values of the state, within limits. It may change.
package content

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/guardproof/guardproof/target/conf"
)

// Limits on what one observer reads. Past one, the read is an error.
const (
	// MaxFiles counts files and folders.
	MaxFiles = 200_000
	// MaxRows counts rows, the items of all pages, or the requests to a sink.
	MaxRows = 2_000_000
	// MaxBytes counts the text of files, cells, pages or requests.
	MaxBytes = 512 << 20
)

// MaxText is the size past which a file or a request's body stands as its hash.
const MaxText = 1 << 20

// Parse is the text's value if it is JSON, and else the text.
func Parse(text string) any {
	// Decoding would turn every invalid byte into the same character.
	if utf8.ValidString(text) {
		if value, ok := conf.FromJSON([]byte(strings.TrimPrefix(text, "\uFEFF"))); ok {
			return value
		}
	}
	return text
}

// IsText reports whether the data stands as itself, and not as its hash.
func IsText(data []byte) bool {
	return len(data) <= MaxText && utf8.Valid(data) && bytes.IndexByte(data, 0) < 0
}

// FormatHash writes a SHA-256 sum.
func FormatHash(sum []byte) string { return fmt.Sprintf("sha256:%x", sum) }

// Hash stands for data that is not text.
func Hash(data []byte) string {
	sum := sha256.Sum256(data)
	return FormatHash(sum[:])
}

// Budget counts what one read has taken in.
type Budget struct{ items, bytes int }

// Spend adds to the counts, and fails past a limit.
func (b *Budget) Spend(items, limit int, what string, size int) error {
	b.items, b.bytes = b.items+items, b.bytes+size
	switch {
	case b.items > limit:
		return fmt.Errorf("more than the limit of %d %s: observe less, or use ignore", limit, what)
	case b.bytes > MaxBytes:
		return fmt.Errorf("more than the limit of %d MiB of %s: observe less, or use ignore", MaxBytes>>20, what)
	}
	return nil
}
