package console

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/guardproof/guardproof/target/guard"
)

// A card is one thing that a person can decide, as it stands. Its address is /Kind/Key.
type card struct {
	Kind, Key string
	// Open is whether there is still something to decide.
	Open bool
	// Awaited marks a decision whose outcome is still to come.
	Awaited bool
	// State changes whenever the decision would be another. It comes from the store alone.
	State string
	// Current is what a look at the data added to that.
	Current string
	// Status is one line on how it stands, and Tone is "", "good" or "bad".
	Status, Tone string
	Data         any

	// Refusal is why an order was not carried out, and Typed what came with it.
	Refusal string
	Typed   url.Values
}

// A kind is how the cards of one sort are listed, read and decided.
type kind struct {
	// open lists the keys of those that wait, the oldest first.
	open func(context.Context) ([]string, error)
	load func(ctx context.Context, key string) (*card, error)
	// look, if set, adds what is too dear to ask for every few seconds.
	look   func(context.Context, *card)
	orders map[string]order
}

// An order is carried out only on a card that is as the person saw it, unless it is one that can
// do no harm.
type order struct {
	act      func(*http.Request, *card) error
	harmless bool
}

// Path is the card's own page.
func (c *card) Path() string { return "/" + c.Kind + "/" + c.Key }

// Seen goes with an order, to say what the person saw.
func (c *card) Seen() string { return digest(c.Path(), c.State, c.Current) }

// Version tells a page that is left open whether it is behind. It is "" once the page can stop asking.
func (c *card) Version() string {
	if !c.Open && !c.Awaited {
		return ""
	}
	return digest(c.State, c.Status)
}

// Draft is what was typed in a field before a refusal, or else the field's first value.
func (c *card) Draft(name, first string) string {
	if c.Typed.Has(name) {
		return unixLines(c.Typed.Get(name))
	}
	return first
}

func digest(parts ...string) string {
	return fmt.Sprintf("%.8x", sha256.Sum256(fmt.Appendf(nil, "%q", parts)))
}

// number is 0, which nothing has as its id, if key is no number.
func number(key string) int64 {
	id, _ := strconv.ParseInt(key, 10, 64)
	return id
}

func keys[T any](items []T, err error, key func(T) any) ([]string, error) {
	all := make([]string, len(items))
	for i, item := range items {
		all[i] = fmt.Sprint(key(item))
	}
	return all, err
}

// glance reads a card from the store alone.
func (c *console) glance(ctx context.Context, kind, key string) (*card, error) {
	sort, known := c.kinds[kind]
	if !known {
		return nil, guard.Refuse(guard.CodeNotFound, "there is no such page")
	}
	found, err := sort.load(ctx, key)
	if err != nil {
		return nil, err
	}
	found.Kind, found.Key = kind, key
	return found, nil
}

func (c *console) look(ctx context.Context, cards ...*card) {
	ctx, cancel := context.WithTimeout(ctx, lookTimeout)
	defer cancel()
	for _, found := range cards {
		if look := c.kinds[found.Kind].look; look != nil && found.Open {
			look(ctx, found)
		}
	}
}

// card reads the card that the request's path names.
func (c *console) card(r *http.Request) (*card, error) {
	found, err := c.glance(r.Context(), r.PathValue("kind"), r.PathValue("key"))
	if err == nil {
		c.look(r.Context(), found)
	}
	return found, err
}

func (c *console) show(w http.ResponseWriter, r *http.Request) {
	found, err := c.card(r)
	if err != nil {
		c.fail(w, r, err)
		return
	}
	c.render(w, r, http.StatusOK, "single", found)
}

// decide carries out an order. The answer is that card's own page, where no other decision can
// be under the pointer.
func (c *console) decide(w http.ResponseWriter, r *http.Request) {
	// A form that was cut short must not pass for one with no edits.
	if err := r.ParseForm(); err != nil {
		c.render(w, r, http.StatusBadRequest, "problem", "the form could not be read: "+err.Error())
		return
	}
	asked, known := c.kinds[r.PathValue("kind")].orders[r.PathValue("order")]
	if !known {
		c.fail(w, r, guard.Refuse(guard.CodeNotFound, "there is no such order"))
		return
	}
	before, err := c.card(r)
	if err != nil {
		c.fail(w, r, err)
		return
	}
	refusal := asked.carryOut(r, before)
	if refusal == nil {
		http.Redirect(w, r, before.Path(), http.StatusSeeOther)
		return
	}
	after, err := c.card(r)
	if err != nil {
		c.fail(w, r, refusal)
		return
	}
	r.PostForm.Del("seen")
	after.Refusal, after.Typed = explain(refusal), r.PostForm
	c.render(w, r, statusOf(refusal), "single", after)
}

func (o order) carryOut(r *http.Request, now *card) error {
	switch {
	case !now.Open:
		return guard.Refuse(guard.CodeAlreadyDecided, "it was already over, by an earlier click or as it says below")
	case !o.harmless && field(r, "seen") != now.Seen():
		return guard.Refuse(guard.CodeApprovalStale, "this has changed since you saw it, so look at it again")
	}
	return o.act(r, now)
}

// explain leaves out a refusal's code.
func explain(err error) string {
	if refusal, ok := errors.AsType[*guard.Refusal](err); ok {
		return refusal.Message
	}
	return err.Error()
}

// unixLines undoes what a browser does to the line breaks of a form.
func unixLines(text string) string {
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)
}

func field(r *http.Request, name string) string { return unixLines(r.PostForm.Get(name)) }
