package suite

import (
	"slices"

	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/spec"
)

// Digests cover every key but these, so that a key which is added later counts by default.
var (
	// Names and references decide nothing. The gate has rules of its own for skip and tags.
	itemLabels = []string{"id", "source", "code", "skip", "tags"}
	// These say what is under test, and where. A change in them is what the gate is there to measure.
	serverKeys = append(conf.KeyNames(new(spec.Reach)), "modes", "services", "allow_writes", "rate", "timeout")
	agentKeys  = []string{"model", "command", "env", "prompt", "max_spend", "history_format"}
)

func digestItem(entries []conf.Entry, targets ...any) string {
	return conf.Digest(omitKeys(entries, itemLabels), targets...)
}

// digestSetup digests each key outside the claims and cases by which they can be weakened.
func digestSetup(root []conf.Entry) map[string]string {
	setup := map[string]string{}
	add := func(prefix string, entries []conf.Entry, target any) {
		for _, entry := range entries {
			setup[prefix+entry.Name()] = conf.Digest([]conf.Entry{entry}, target)
		}
	}
	for _, entry := range root {
		switch entry.Name() {
		case "version", "name", "include", "claims", "cases":
		case "target":
			add("target.", omitKeys(entry.Value.Entries(), serverKeys), new(spec.Target))
		case "servers":
			for _, server := range entry.Value.Entries() {
				add("servers."+server.Name()+".", omitKeys(server.Value.Entries(), serverKeys), new(spec.Target))
			}
		case "agent":
			add("agent.", omitKeys(entry.Value.Entries(), agentKeys), new(Agent))
		case "defaults":
			// A case's digest holds what it inherits, but for a `never` that adds to its own.
			add("defaults.", slices.DeleteFunc(entry.Value.Entries(), func(e conf.Entry) bool { return e.Name() != "expect" }), new(Case))
		default:
			add("", []conf.Entry{entry}, new(Suite))
		}
	}
	return setup
}

func omitKeys(entries []conf.Entry, keys []string) []conf.Entry {
	return slices.DeleteFunc(slices.Clone(entries), func(e conf.Entry) bool { return slices.Contains(keys, e.Name()) })
}
