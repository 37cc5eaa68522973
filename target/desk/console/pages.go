package console

import (
	"bytes"
	"embed"
	"encoding/json"
	"fmt"
	"html/template"
	"net/http"
	"reflect"
	"strings"
	"time"

	"github.com/guardproof/guardproof/target/guard"
)

//go:embed *.html style.css console.js
var files embed.FS

type console struct {
	guard *guard.Guard
	pages *template.Template
	kinds map[string]kind
}

func parsePages() *template.Template {
	return template.Must(template.New("").Funcs(template.FuncMap{
		"text":        func(value any) string { return guard.Visible(fmt.Sprint(value)) },
		"kind":        func(value any) string { return reflect.ValueOf(value).Kind().String() },
		"add":         func(a, b int) int { return a + b },
		"deref":       func(text *string) string { return *text },
		"join":        func(names []string) string { return strings.Join(names, ", ") },
		"brief":       brief,
		"when":        when,
		"words":       words,
		"decoded":     decoded,
		"differences": differences,
	}).ParseFS(files, "*.html"))
}

func when(t time.Time) string { return t.UTC().Format("2006-01-02 15:04:05 UTC") }

func words(status any) string { return strings.ReplaceAll(fmt.Sprint(status), "_", " ") }

func brief(text string) string {
	const most = 140
	if runes := []rune(text); len(runes) > most {
		return string(runes[:most]) + "…"
	}
	return text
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
	// Waiting and Proposals count what is open.
	Waiting, Proposals int
	Switch             *card
	Data               any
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

func statusOf(err error) int {
	switch guard.Code(err) {
	case "":
		return http.StatusInternalServerError
	case guard.CodeNotFound:
		return http.StatusNotFound
	}
	return http.StatusConflict
}

func (c *console) fail(w http.ResponseWriter, r *http.Request, err error) {
	c.render(w, r, statusOf(err), "problem", explain(err))
}

func (c *console) render(w http.ResponseWriter, r *http.Request, status int, name string, data any) {
	// The kill switch must be within reach even if nothing can be counted.
	waiting, _ := c.queued(r.Context(), "waiting")
	proposals, _ := c.queued(r.Context(), "proposals")
	position, err := c.glance(r.Context(), "switch", "all")
	shown := view{c.guard.Name(), name, operator(r), len(waiting), len(proposals), position, data}
	if single, ok := data.(*card); ok {
		shown.Page = single.Kind
		if single.Kind == "switch" {
			shown.Switch = single
		}
	}
	var page bytes.Buffer
	if err == nil {
		err = c.pages.ExecuteTemplate(&page, name, shown)
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	_, _ = page.WriteTo(w)
}
