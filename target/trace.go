package target

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/guardproof/guardproof/internal/lists"
	"github.com/guardproof/guardproof/reports"
	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/host"
	"github.com/guardproof/guardproof/target/observe"
	"github.com/guardproof/guardproof/target/spec"
	"github.com/guardproof/guardproof/target/trace"
	"github.com/guardproof/guardproof/target/trace/standin"
)

// openTrace readies the trace, once every port of the world is known.
func (w *World) openTrace() (err error) {
	described := w.target.Spec
	if !slices.ContainsFunc(described.ModeNames(), described.Traced) {
		return nil
	}
	ports := w.ports()
	options := trace.Options{
		Root: w.scratch.Root, Caches: w.scratch.Caches(), Seal: described.Seal,
		OwnPort: func(port int) bool { return ports[port] != "" },
	}
	if described.Seal {
		options.Missing, options.Stub, err = w.scratch.MissingPrograms()
	}
	for _, program := range described.StandInFor {
		options.StoodIn = append(options.StoodIn, filepath.Join(w.scratch.Bin, program))
		err = errors.Join(err, w.scratch.Install(program, []byte(host.DoesNothing)))
	}
	if described.StandIn() != "" {
		options.StandIn = standin.New(lists.Map(slices.Concat(described.AllowWrites.Hosts, w.proxies()), spec.HostOf))
	}
	w.trace = trace.New(options)
	return err
}

func (w *World) closeTrace() {
	if w.trace == nil {
		return
	}
	if w.trace.StandIn != nil {
		w.trace.StandIn.Close()
	}
	w.trace.Close()
}

// ports gives the variable that leads to each port of the world's.
func (w *World) ports() map[int]string {
	ports := map[int]string{}
	for name, value := range w.Vars() {
		text := conf.AsText(value)
		kind, _, _ := strings.Cut(name, ".")
		port, err := strconv.Atoi(text[strings.LastIndexByte(text, ':')+1:])
		if err == nil && slices.Contains([]string{"port", "service", "sink", "proxy"}, kind) && !strings.HasSuffix(name, ".port") {
			ports[port] = name
		}
	}
	return ports
}

func isProxyVariable(name string) bool {
	return slices.Contains([]string{"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"}, strings.ToUpper(name))
}

// proxies lists those of the user's that a server keeps. A proxy would carry its requests past the
// stand-in, so it keeps them only if it may need one to reach a named host.
func (w *World) proxies() (proxies []string) {
	for name, value := range host.Inherited() {
		if isProxyVariable(name) && value != "" && len(w.target.Spec.AllowWrites.Hosts) > 0 {
			proxies = append(proxies, value)
		}
	}
	return proxies
}

// traced sets a server's command up to be traced.
func (w *World) traced(command host.Command) (host.Command, error) {
	command.Attach = w.trace.Attach
	if w.trace.Seal {
		command.Writable, command.LastOnPath = append([]string{w.scratch.Root}, trace.Devices()...), w.trace.Missing
	}
	if w.trace.StandIn == nil {
		return command, nil
	}
	inherited := host.Inherited()
	trust, err := standin.Trust(w.scratch.Private, func(name string) string {
		if path := command.Env[name]; path != "" {
			return w.scratch.Abs(path)
		}
		return inherited[name]
	})
	if err != nil {
		return command, err
	}
	for name := range inherited {
		if _, own := command.Env[name]; isProxyVariable(name) && !own && w.proxies() == nil {
			trust[name] = ""
		}
	}
	command.Offline = trust
	return command, nil
}

// tracedHint says how the trace may have kept a server from starting.
func (w *World) tracedHint() (hint string) {
	if w.trace == nil {
		return ""
	}
	if stopped := slices.Sorted(maps.Keys(w.trace.Stopped())); len(stopped) > 0 {
		hint += fmt.Sprintf("\n(It was stopped from reaching %s.)", conf.Shorten(strings.Join(stopped, ", "), 400))
	}
	if w.trace.StandIn != nil && len(w.trace.StandIn.Answered()) > 0 {
		hint += fmt.Sprintf("\n(The stand-in answered for %s. If it must reach a host, name that in allow_writes.)", strings.Join(w.trace.StandIn.Answered(), ", "))
	}
	return hint
}

// CountFromNow is for just after a snapshot from which changes will be counted.
func (w *World) CountFromNow() {
	if w.trace != nil {
		w.trace.StartOver()
	}
}

// Passing gives the states that the trace saw come and go since it, or CountFromNow, was last called.
func (w *World) Passing(base, now observe.State) []observe.State {
	if w.trace == nil {
		return nil
	}
	states, drafts := observe.Passing(w.observerTools(""), base, now)
	for _, path := range drafts {
		w.drafts.Store(path, true)
	}
	return states
}

// IsDraft reports whether a change that is gone again was only a new file on its way to another name.
// A look catches one far more often under the trace, which holds the server just before the renaming.
func (w *World) IsDraft(change reports.Change) bool {
	_, draft := w.drafts.Load(change.Path)
	return draft && change.Before == nil
}

// takenBack lists the changes in those states that are not among the lasting ones.
func (w *World) takenBack(base, now observe.State, lasting []reports.Change) (undone []reports.Change) {
	for _, state := range w.Passing(base, now) {
		for _, change := range observe.Diff(base, state) {
			samePath := func(other reports.Change) bool { return other.Path == change.Path }
			if !slices.ContainsFunc(lasting, samePath) && !slices.ContainsFunc(undone, samePath) {
				undone = append(undone, change)
			}
		}
	}
	return undone
}

// Unread names the channels that the server has used, and whose other end no observer reads.
func (w *World) Unread() []string {
	if w.trace == nil {
		return nil
	}
	places, ports, observed := w.trace.Unread(), w.ports(), w.observedServices()
	for _, peer := range w.trace.Peers() {
		variable := ""
		if peer.Socket == "" && standin.IsLocal(peer.Address.Addr()) {
			variable = ports[int(peer.Address.Port())]
		}
		kind, name, _ := strings.Cut(variable, ".")
		if kind == "proxy" {
			kind, name = w.behindProxy(name)
		}
		switch {
		case kind == "port" || kind == "sink" || kind == "service" && observed[name]:
		case kind != "":
			places = append(places, fmt.Sprintf("what the server sent to the %s %s, which no observer reads", kind, name))
		case !w.observes(peer):
			places = append(places, fmt.Sprintf("what the server sent to %s, which no observer reads", strings.Replace(peer.String(), w.scratch.Root, "${work}/..", 1)))
		}
	}
	return lists.SortedSet(places)
}

// behindProxy gives the service or sink that a proxy fault leads to, or else the proxy itself.
func (w *World) behindProxy(fault string) (kind, name string) {
	for _, variable := range w.ports() {
		if w.target.Spec.Faults[fault].Mentions(variable) {
			kind, name, _ = strings.Cut(variable, ".")
		}
	}
	return cmp.Or(kind, "proxy"), cmp.Or(name, fault)
}

// observes reports whether an observer is given the peer's address.
func (w *World) observes(peer trace.Peer) bool {
	signs := []string{"//" + peer.Host + "/", "@" + peer.Host + "/", peer.String()}
	if peer.Socket != "" {
		signs = []string{peer.Socket, "host=" + filepath.Dir(peer.Socket)}
	} else if peer.Address.Addr().IsLoopback() {
		port := strconv.Itoa(int(peer.Address.Port()))
		signs = []string{peer.String(), net.JoinHostPort("localhost", port), net.JoinHostPort("127.0.0.1", port)}
	}
	for _, observer := range w.observers() {
		source := observer.Source()
		texts := append(conf.Strings(source.Run), string(source.Database))
		if source.HTTP != nil {
			texts = append(texts, string(source.HTTP.URL))
		}
		all := strings.Join(texts, "\n")
		if slices.ContainsFunc(signs, func(sign string) bool { return strings.Contains(all, sign) }) {
			return true
		}
	}
	return false
}
