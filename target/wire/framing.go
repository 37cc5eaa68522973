package wire

import (
	"bufio"
	"bytes"
	"io"
	"strconv"
	"time"
)

// lineReader splits a stream into lines of bounded length. Unlike
// bufio.Scanner it looks at each byte once, and survives a line that is too long.
type lineReader struct {
	in      *bufio.Reader
	limit   int
	endings string // the bytes that end a line
	afterCR bool
}

// next gives a line without its ending. Past the limit it gives ErrTooLarge at
// once, and the rest of that line is then read as the next. At the end of the
// stream it gives what was left along with the error.
func (r *lineReader) next() ([]byte, error) {
	var line []byte
	for {
		if _, err := r.in.Peek(1); err != nil {
			return line, err
		}
		chunk, _ := r.in.Peek(r.in.Buffered())
		if r.afterCR {
			r.afterCR = false
			if chunk[0] == '\n' {
				_, _ = r.in.Discard(1)
				continue
			}
		}
		end := bytes.IndexAny(chunk, r.endings)
		if end >= 0 {
			r.afterCR = chunk[end] == '\r'
			chunk = chunk[:end]
		}
		if room := r.limit - len(line); len(chunk) > room {
			r.afterCR = false
			_, _ = r.in.Discard(room + 1)
			return nil, ErrTooLarge
		}
		line = append(line, chunk...)
		if end >= 0 {
			_, _ = r.in.Discard(end + 1)
			return line, nil
		}
		_, _ = r.in.Discard(len(chunk))
	}
}

// eventReader reads server-sent events. It keeps the id and retry fields
// across streams, which resumption needs and event libraries do not expose.
type eventReader struct {
	lines   lineReader
	limit   int
	started bool
	lastID  string
	retry   time.Duration
}

type event struct {
	name string
	data []byte
}

func newEventReader(body io.Reader, limit int) *eventReader {
	r := &eventReader{limit: limit, retry: time.Second}
	r.continueWith(body)
	return r
}

func (r *eventReader) continueWith(body io.Reader) {
	r.lines = lineReader{in: bufio.NewReader(body), limit: r.limit + len("\ufeffdata: "), endings: "\r\n"}
	r.started = false
}

// next gives the next event that has data. One that is cut short is dropped,
// and its id with it, so that a resumed stream repeats it.
func (r *eventReader) next() (event, error) {
	var ev event
	id := r.lastID
	for {
		line, err := r.lines.next()
		if err != nil {
			return event{}, err
		}
		if !r.started {
			line, r.started = bytes.TrimPrefix(line, []byte("\ufeff")), true
		}
		if len(line) == 0 {
			r.lastID = id
			if len(bytes.TrimSpace(ev.data)) > 0 {
				return ev, nil
			}
			ev = event{}
			continue
		}
		field, value, _ := bytes.Cut(line, []byte(":"))
		value = bytes.TrimPrefix(value, []byte(" "))
		switch string(field) {
		case "event":
			ev.name = string(value)
		case "id":
			id = string(value)
		case "retry":
			if ms, err := strconv.ParseUint(string(value), 10, 31); err == nil {
				r.retry = time.Duration(ms) * time.Millisecond
			}
		case "data":
			if ev.data == nil {
				ev.data = line[len(line)-len(value):] // never nil, even when empty
			} else {
				ev.data = append(append(ev.data, '\n'), value...)
			}
			if len(ev.data) > r.limit {
				return event{}, ErrTooLarge
			}
		}
	}
}

func (e event) isMessage() bool { return e.name == "" || e.name == "message" }
