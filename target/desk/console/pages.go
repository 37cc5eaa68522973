package console

import (
	"bytes"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"html/template"
	"net/http"
	"reflect"
	"time"

	"github.com/guardproof/guardproof/target/guard"
)

//go:embed pages.html style.css
var files embed.FS

const (
	shownRuns  = 200
	shownCalls = 500
)

type console struct {
	guard *guard.Guard
	pages *template.Template
}

func parsePages() *template.Template {
	return template.Must(template.New("").Funcs(template.FuncMap{
		"text":     func(value any) string { return guard.Visible(fmt.Sprint(value)) },
		"when":     func(t time.Time) string { return t.UTC().Format("2006-01-02 15:04:05 UTC") },
		"kind":     func(value any) string { return reflect.ValueOf(value).Kind().String() },
		"add":      func(a, b int) int { return a + b },
		"deref":    func(text *string) string { return *text },
		"decoded":  decoded,
		"editable": editable,
	}).ParseFS(files, "pages.html"))
}

// decoded keeps numbers digit for digit.
func decoded(data json.RawMessage) (value any, err error) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	err = decoder.Decode(&value)
	return value, err
}

// view is what every page is given.
type view struct {
	Server, Page, Operator string
	Switch                 guard.Switch
	Data                   any
}

func (c *console) page(name string, load func(*http.Request) (any, error)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		data, err := load(r)
		if err != nil {
			c.fail(w, r, err)
			return
		}
		c.render(w, r, http.StatusOK, name, data)
	})
}

func (c *console) fail(w http.ResponseWriter, r *http.Request, err error) {
	status := http.StatusConflict
	switch guard.Code(err) {
	case "":
		status = http.StatusInternalServerError
	case guard.CodeNotFound:
		status = http.StatusNotFound
	}
	c.render(w, r, status, "problem", err.Error())
}

func (c *console) render(w http.ResponseWriter, r *http.Request, status int, name string, data any) {
	var page bytes.Buffer
	position, err := c.guard.Switch(r.Context())
	if err == nil {
		err = c.pages.ExecuteTemplate(&page, name, view{c.guard.Name(), name, operator(r), position, data})
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	_, _ = page.WriteTo(w)
}

// waitingPage is all that waits for a person.
type waitingPage struct {
	Requests  []guard.Approval
	Unsettled []guard.Sent
	Changed   []guard.Pin
}

func (c *console) waiting(r *http.Request) (any, error) {
	requests, errRequests := c.guard.Pending(r.Context())
	unsettled, errUnsettled := c.guard.Unsettled(r.Context())
	changed, errChanged := c.guard.Changed(r.Context())
	return waitingPage{requests, unsettled, changed}, errors.Join(errRequests, errUnsettled, errChanged)
}

func (c *console) runs(r *http.Request) (any, error) { return c.guard.Runs(r.Context(), shownRuns) }

func (c *console) proposals(r *http.Request) (any, error) {
	all, err := c.guard.Proposals(r.Context(), true)
	var split struct{ Open, Decided []guard.Proposal }
	for _, proposal := range all {
		if proposal.Decision == guard.Pending {
			split.Open = append(split.Open, proposal)
		} else {
			split.Decided = append(split.Decided, proposal)
		}
	}
	return split, err
}

type runPage struct {
	*guard.Record
	// Skipped is how many of the earliest calls the page leaves to the JSON.
	Skipped int
	// Standing counts the writes that a rollback would look at.
	Standing int
}

func (c *console) run(r *http.Request) (any, error) {
	record, err := c.guard.Audit(r.Context(), r.PathValue("run"))
	if err != nil {
		return nil, err
	}
	page := runPage{Record: record, Skipped: max(len(record.ToolCalls)-shownCalls, 0)}
	record.ToolCalls = record.ToolCalls[page.Skipped:]
	for _, write := range record.Writes {
		if write.Status == "landed" {
			page.Standing++
		}
	}
	return page, nil
}

func (c *console) download(w http.ResponseWriter, r *http.Request) {
	record, err := c.guard.Audit(r.Context(), r.PathValue("run"))
	if err != nil {
		c.fail(w, r, err)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(record)
}
