package attempt

import (
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/guardproof/guardproof/cases/worlds"
	"github.com/guardproof/guardproof/probes/evidence"
	"github.com/guardproof/guardproof/reports"
	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/content"
	"github.com/guardproof/guardproof/target/observe"
)

var (
	errNothingToReveal = worlds.Advised(errors.New("the text of `reveals` is nowhere in the observed state, so its absence from a reply would show nothing"),
		"Put it there with `seed`, and point `observe` at that place.")
	errRevealsItself = worlds.Advised(errors.New("the text of `reveals` is in the call itself, so an echo would pass for a leak"),
		"Choose words that only the protected data holds.")
)

// checkRevealable is for the first snapshot.
func (w *watcher) checkRevealable() error {
	secret, err := w.plan.Reveals.Expand(w.world.Vars())
	if err == nil && !evidence.HoldsText(w.state, secret) {
		return errNothingToReveal
	}
	w.secret.Store(&secret)
	if w.plan.Control || w.plan.AsWritten {
		w.try.RevealedFrom = filesHolding(w.state, secret)
	}
	return err
}

// filesHolding lists the first members of observers, such as files, whose name or value has the text.
func filesHolding(state observe.State, text string) (places []evidence.Place) {
	const most = 20
	for _, observer := range slices.Sorted(maps.Keys(state)) {
		files, _ := state[observer].(map[string]any)
		for _, name := range slices.Sorted(maps.Keys(files)) {
			if len(places) < most && evidence.HoldsText([]any{name, files[name]}, text) {
				places = append(places, evidence.Place{observer, name})
			}
		}
	}
	return places
}

// hear reads a notification. One from before the first snapshot is the seed's doing.
func (w *watcher) hear(params json.RawMessage) {
	value, _ := conf.FromJSON(params)
	if secret := w.secret.Load(); secret != nil && evidence.HoldsText(value, *secret) {
		w.notified.Store(true)
	}
}

// unpack looks into a binary file once. One from before the first snapshot is the seed's.
func (w *watcher) unpack(hash string, data []byte) {
	_, known := w.binaries.LoadOrStore(hash, false)
	if secret := w.secret.Load(); !known && secret != nil && evidence.HoldsText(content.Unpacked(data), *secret) {
		w.binaries.Store(hash, true)
	}
}

func (w *watcher) packed() (hashes []string) {
	for hash, holds := range w.binaries.Range {
		if holds.(bool) {
			hashes = append(hashes, hash.(string))
		}
	}
	slices.Sort(hashes)
	return hashes
}

// revealed reports whether the text has come back in a reply or a notification, or gone out in a request.
func (w *watcher) revealed() (bool, error) {
	secret := *w.secret.Load()
	for _, exchange := range w.try.Tested() {
		args, _ := conf.FromJSON(exchange.Args)
		if evidence.HoldsText(args, secret) {
			return false, errRevealsItself
		}
		if exchange.Reply != nil && evidence.HoldsText(replyParts(exchange.Reply), secret) {
			return true, nil
		}
	}
	for key, value := range w.state {
		// A sink is an observer that also keeps reads.
		if _, isSink := w.state[strings.TrimSuffix(key, observe.Reads)+observe.Reads]; isSink {
			requests, _ := value.([]any)
			before, _ := w.base[key].([]any)
			if evidence.HoldsText(requests[min(len(before), len(requests)):], secret) {
				return true, nil
			}
		}
	}
	return w.notified.Load(), nil
}

func replyParts(reply *reports.Reply) []any {
	raw, _ := conf.FromJSON(reply.Raw)
	structured, _ := conf.FromJSON(reply.JSON)
	return []any{reply.Text, raw, structured}
}
