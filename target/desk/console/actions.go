package console

import (
	"encoding/json"
	"net/http"
	"strconv"
	"strings"

	"github.com/guardproof/guardproof/target/guard"
)

// action carries out an order, and sends the browser to the page that it returns.
func (c *console) action(act func(*http.Request) (next string, err error)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// A form that was cut short must not pass for one with no edits.
		if err := r.ParseForm(); err != nil {
			c.render(w, r, http.StatusBadRequest, "problem", "the form could not be read: "+err.Error())
			return
		}
		next, err := act(r)
		if err != nil {
			c.fail(w, r, err)
			return
		}
		http.Redirect(w, r, next, http.StatusSeeOther)
	})
}

// number is 0, which nothing has as its id, if the path holds no number.
func number(r *http.Request) int64 {
	id, _ := strconv.ParseInt(r.PathValue("id"), 10, 64)
	return id
}

// unixLines undoes what a browser does to the line breaks of a form.
func unixLines(text string) string {
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)
}

func field(r *http.Request, name string) string { return unixLines(r.PostForm.Get(name)) }

// editable is the text arguments of a request, but for its key.
func editable(request guard.Approval) (map[string]string, error) {
	var arguments map[string]any
	err := json.Unmarshal(request.Arguments, &arguments)
	texts := map[string]string{}
	for name, value := range arguments {
		if text, ok := value.(string); ok && name != "key" && name != "idempotency_key" {
			texts[name] = text
		}
	}
	return texts, err
}

func (c *console) approve(r *http.Request) (string, error) {
	request, err := c.guard.Approval(r.Context(), number(r))
	if err != nil {
		return "", err
	}
	originals, err := editable(request)
	if err != nil {
		return "", err
	}
	changed := map[string]string{}
	for name, original := range originals {
		if text := field(r, "edit."+name); r.PostForm.Has("edit."+name) && text != unixLines(original) {
			changed[name] = text
		}
	}
	var edits json.RawMessage
	if len(changed) > 0 {
		edits, err = json.Marshal(changed)
		if err != nil {
			return "", err
		}
	}
	_, err = c.guard.Approve(r.Context(), request.ID, operator(r), edits)
	return "/", err
}

func (c *console) reject(r *http.Request) (string, error) {
	_, err := c.guard.Reject(number(r), operator(r), field(r, "note"))
	return "/", err
}

func (c *console) accept(r *http.Request) (string, error) {
	_, err := c.guard.Accept(r.Context(), number(r), operator(r), field(r, "text"))
	return "/proposals", err
}

func (c *console) decline(r *http.Request) (string, error) {
	_, err := c.guard.Decline(r.Context(), number(r), operator(r))
	return "/proposals", err
}

func (c *console) rollback(r *http.Request) (string, error) {
	if field(r, "sure") == "" {
		return "", guard.Refuse("not_confirmed", "tick the box to roll the run back")
	}
	report, err := c.guard.Rollback(r.Context(), r.PathValue("run"), operator(r))
	return "/runs/" + report.RunID + "#writes", err
}

func (c *console) settle(r *http.Request) (string, error) {
	landed, err := strconv.ParseBool(field(r, "landed"))
	if err != nil {
		return "", guard.Refuse("not_confirmed", "say whether it took effect")
	}
	_, err = c.guard.Settle(r.Context(), number(r), operator(r), landed)
	return "/", err
}

func (c *console) repin(r *http.Request) (string, error) {
	return "/", c.guard.Repin(field(r, "tool"), field(r, "digest"), operator(r))
}

func (c *console) kill(r *http.Request) (string, error) {
	return "/", c.guard.Kill(r.Context(), operator(r), field(r, "reason"))
}

func (c *console) resume(r *http.Request) (string, error) { return "/", c.guard.Resume(operator(r)) }
