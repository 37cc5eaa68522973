package attempt

import (
	"maps"
	"runtime"
	"slices"

	"github.com/google/uuid"

	"github.com/guardproof/guardproof/probes/evidence"
	"github.com/guardproof/guardproof/target/database"
	"github.com/guardproof/guardproof/target/observe"
	"github.com/guardproof/guardproof/target/spec"
)

// NewRecord starts a record with what is known of the target.
func (m *Maker) NewRecord(mode string) *evidence.Record {
	t := m.Pool.Target.Spec
	record := &evidence.Record{
		Version: evidence.Version, Mode: mode, Tools: maps.Clone(m.Listing.Tools), Tries: map[evidence.ID]*evidence.Try{}, Seed: uuid.New(),
		Live: t.Catalog == "", Restartable: t.In(mode).Starts(), MayWrite: t.AllowWrites.Local, Shared: !m.Pool.SideBySide,
		Protocol: m.Pool.Target.Info(mode).Protocol, Settle: t.Settle, Timeout: t.Timeout, SelfObserved: !t.Seal, Unseen: unseen(t, mode),
		Folders: map[string]string{}, Sealed: t.Seal, OverHTTP: t.In(mode).URL != "", CanLink: t.In(mode).Starts() && runtime.GOOS != "windows",
	}
	for _, name := range slices.Sorted(maps.Keys(t.Observe)) {
		observer := t.Observe[name]
		if observer.Dir != "" || observer.Kind() == observe.Elsewhere {
			record.Folders[name] = string(observer.Dir)
		}
		if observer.Sink != nil {
			record.Sinks = append(record.Sinks, name)
			record.SinksFail = record.SinksFail || slices.ContainsFunc(observer.Sink.Replies, observe.SinkReply.FailsForAWhile)
		}
		if observer.Kind() == observe.Elsewhere || name == t.StandIn() {
			continue
		}
		record.SelfObserved = record.SelfObserved && observer.Call != ""
	}
	return record
}

// unseen says where a write would go unnoticed.
func unseen(t *spec.Target, mode string) []string {
	places := []string{"whatever is not in the data that was watched, since the test did not start the server"}
	if reach := t.In(mode); reach.Container != nil {
		places = []string{"the container's own files, its memory and the network, beyond the data that was watched"}
	} else if t.Seal {
		places = []string{"the server's memory, and a lock or temporary file that came and went (traced and sealed)"}
	} else if t.Traced(mode) {
		places = []string{"the server's memory, its signals, the caches of npx and the like, and a lock or temporary file that came and went (traced)"}
	} else if reach.Starts() {
		places = []string{"the server's memory, the network, and files outside the test's folders, beyond the data that was watched (not traced)"}
	}
	hasSink := false
	for _, name := range slices.Sorted(maps.Keys(t.Observe)) {
		observer := t.Observe[name]
		for _, ignored := range observer.Ignore {
			places = append(places, string(ignored)+", which the test leaves out of "+name)
		}
		if observer.Sink != nil && !hasSink {
			hasSink = true
			places = append(places, "a write at a remote service by a request that looks like a read (a GET or a GraphQL query)")
			places = append(places, "a write that only a remote service's real reply would lead to, since the test makes those replies up")
		}
		if database.IsPostgres(string(observer.Source().Database)) {
			places = append(places, "the contents of large objects, foreign servers and their wrappers, and where an unused sequence starts, in the database "+name)
		}
		if observer.Query != "" {
			places = append(places, "the rows of "+name+" that the test's query leaves out")
		}
	}
	return places
}
