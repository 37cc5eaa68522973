package render

import (
	"bytes"
	"io"

	"github.com/guardproof/guardproof/reports"
	"github.com/guardproof/guardproof/reports/plainjson"
)

// JSON writes the whole report, with nothing cut.
func JSON(w io.Writer, report *reports.Report) error { return writeJSON(w, report) }

// CatalogJSON writes a tool list.
func CatalogJSON(w io.Writer, catalog reports.Catalog) error { return writeJSON(w, catalog) }

func writeJSON(w io.Writer, value any) error {
	text, err := plainjson.Document(value)
	if err != nil {
		return err
	}
	// These are the same JSON strings, but no longer commands if the document goes to a CI log.
	for _, command := range []string{"##[", "##vso["} {
		if bytes.Contains(text, []byte(command)) {
			text = bytes.ReplaceAll(text, []byte(command), []byte(`\u0023`+command[1:]))
		}
	}
	_, err = w.Write(text)
	return err
}
