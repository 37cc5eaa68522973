package render

import (
	"bytes"
	"io"
	"os"
	"runtime"
	"slices"
	"strings"

	"github.com/clipperhouse/displaywidth"
	"github.com/olekukonko/tablewriter"
	"github.com/olekukonko/tablewriter/tw"
	"golang.org/x/term"

	"github.com/guardproof/guardproof/internal/lists"
)

const (
	pageWidth = 80
	columnGap = "  "
	cellLimit = 400
)

// Table writes rows under a header within 80 columns, wrapping the widest cells as needed.
// Cells may hold any text.
func Table(w io.Writer, header []string, rows [][]string) error {
	_, err := io.WriteString(w, table(header, rows, nil))
	return err
}

// table lays a table out. paint, if there is one, may colour each line of a cell.
func table(header []string, rows [][]string, paint func(row, column int, text string) string) string {
	cells := make([][]string, 0, len(rows)+1)
	widths := make([]int, len(header))
	for _, row := range append([][]string{header}, rows...) {
		clean := make([]string, len(header))
		for i := range min(len(row), len(header)) {
			clean[i] = oneLine(cut(row[i], cellLimit))
			widths[i] = max(widths[i], displaywidth.String(clean[i]))
		}
		cells = append(cells, clean)
	}
	fit(widths, pageWidth-len(columnGap)*(len(widths)-1))
	for r, row := range cells {
		for c, cell := range row {
			lines := wrap(cell, widths[c])
			for i := range lines {
				lines[i] = escapeCICommands(lines[i])
				if paint != nil && r > 0 {
					lines[i] = paint(r-1, c, lines[i])
				}
			}
			row[c] = strings.Join(lines, "\n")
		}
	}
	rule := lists.Map(widths, func(width int) string { return strings.Repeat("-", width) })

	var laid bytes.Buffer
	writer := tablewriter.NewTable(&laid,
		tablewriter.WithRendition(tw.Rendition{
			Borders:  tw.BorderNone,
			Symbols:  tw.NewSymbols(tw.StyleNone),
			Settings: tw.Settings{Separators: tw.SeparatorsNone, Lines: tw.LinesNone},
		}),
		tablewriter.WithPadding(tw.Padding{Right: columnGap, Overwrite: true}),
		tablewriter.WithRowAutoWrap(tw.WrapNone),
		tablewriter.WithEastAsian(tw.Off),
	)
	// Rows of strings, written to memory, cannot fail.
	_ = writer.Bulk(slices.Insert(cells, 1, rule))
	_ = writer.Render()
	var out strings.Builder
	for line := range strings.Lines(laid.String()) {
		out.WriteString(strings.TrimRight(line, " \n") + "\n")
	}
	return out.String()
}

// fit narrows the widest columns until they add up to room.
func fit(widths []int, room int) {
	excess := -room
	for _, width := range widths {
		excess += width
	}
	for ; excess > 0 && slices.Max(widths) > 2; excess-- {
		widths[slices.Index(widths, slices.Max(widths))]--
	}
}

// screen is what is known about where text will be read.
type screen struct {
	// width is 0 for a file or a pipe, where sentences stay on one line so that they can be searched.
	width  int
	colour bool
}

func screenOf(w io.Writer) screen {
	file, ok := w.(*os.File)
	if !ok || !term.IsTerminal(int(file.Fd())) {
		return screen{}
	}
	width, _, err := term.GetSize(int(file.Fd()))
	if err != nil || width < 40 {
		width = pageWidth
	}
	// The old Windows console prints escapes as they are; newer terminals set one of these.
	escapes := os.Getenv("TERM") != "dumb" && (runtime.GOOS != "windows" || os.Getenv("WT_SESSION")+os.Getenv("TERM") != "")
	return screen{width: min(width, 100), colour: escapes && os.Getenv("NO_COLOR") == ""}
}

// ink is an ANSI style.
type ink string

const (
	noInk  ink = ""
	bold   ink = "1"
	faint  ink = "2"
	red    ink = "1;31"
	green  ink = "32"
	yellow ink = "33"
)

func (s screen) paint(style ink, text string) string {
	if !s.colour || style == noInk || text == "" {
		return text
	}
	return "\x1b[" + string(style) + "m" + text + "\x1b[0m"
}
