// Package conf reads strict YAML into typed values, keeping positions for error messages,
// and expands the variables in them. It may change.
package conf

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"gopkg.in/yaml.v3"
)

// Limits on one YAML file.
const (
	MaxFileSize = 32 << 20
	MaxDepth    = 100
	// MaxMarks bounds the values of a file before it is parsed, when each would cost some 200 bytes.
	// It counts the marks that can start one.
	MaxMarks = 3_000_000
	// MaxAliased is how many values aliases may add to a file.
	MaxAliased = 2_000_000
)

// ReadFile reads a user's text file as UTF-8, whatever byte-order mark it has.
// It refuses one of more than limit bytes.
func ReadFile(path string, limit int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	tooLarge := func() error { return fmt.Errorf("%s is larger than the limit of %d MiB", path, limit>>20) }
	var raw bytes.Buffer
	if info, err := file.Stat(); err == nil {
		if info.Size() > limit {
			return nil, tooLarge()
		}
		raw.Grow(int(info.Size()) + bytes.MinRead)
	}
	if _, err := raw.ReadFrom(io.LimitReader(file, limit+1)); err != nil {
		return nil, err
	}
	if int64(raw.Len()) > limit {
		return nil, tooLarge()
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), raw.Bytes())
	return text, err
}

// File is a YAML source.
type File struct {
	Name string
	Text []byte
}

// Parse returns the file's one document. It reports false after recording an error.
func (d *Decoder) Parse(file *File) (Node, bool) {
	marks := 0
	for _, mark := range []string{",", ":", "[", "{", "- ", "? ", "\n"} {
		marks += bytes.Count(file.Text, []byte(mark))
	}
	if marks > MaxMarks {
		d.Fail(Pos{file, 1, 1}, fmt.Sprintf("the file has more than the limit of %d line ends, commas, colons, brackets and dashes", MaxMarks), "split it, and join the parts with include")
		return Node{}, false
	}
	var root *yaml.Node
	parser := yaml.NewDecoder(bytes.NewReader(file.Text))
	for {
		var document yaml.Node
		err := parser.Decode(&document)
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			d.errors = append(d.errors, syntaxError(file, err))
			return Node{}, false
		}
		content := Node{yaml: document.Content[0], file: file}
		if content.IsNull() {
			continue
		}
		if root != nil {
			d.Fail(content.Pos(), "a second YAML document starts here", "put it in a file of its own, and name both files or use include")
			return Node{}, false
		}
		root = content.yaml
	}
	if root == nil {
		d.Fail(Pos{file, 1, 1}, "the file is empty", "")
		return Node{}, false
	}
	shape := shapeCheck{decoder: d, file: file, sizes: map[*yaml.Node]extent{}}
	shape.measure(root, 1)
	return Node{yaml: root, file: file}, !shape.refused
}

// JSONFault says why JSON does not parse at an offset, which is that of a json.SyntaxError. The parser names only a byte.
func JSONFault(data []byte, offset int64, err error) error {
	switch rest := data[min(max(offset-1, 0), int64(len(data))):]; {
	case bytes.HasPrefix(rest, []byte(noBreakSpace)):
		return fmt.Errorf("%s; %s", noBreakMessage, noBreakHint)
	case bytes.HasPrefix(rest, []byte("```")):
		return errors.New("a Markdown fence is not JSON; delete the lines that start with ```")
	}
	return err
}
