package spec

import (
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/guardproof/guardproof/internal/lazy"
	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/observe"
)

// inWorld stands in for the variables that lead into a world, before there is one.
const inWorld = "world.localhost"

// notYetKnown stands in for what a step will save.
const notYetKnown = "saved.invalid"

// outline expands a text as far as it can be before a world exists. What a step will save is not
// known yet, so the world checks a step again when it runs.
func (t *Target) outline(text conf.Text, static conf.Vars) string {
	vars := static.With(nil)
	for _, use := range savedName().FindAllStringSubmatch(string(text), -1) {
		if _, known := vars[use[1]]; !known {
			vars[use[1]] = notYetKnown
		}
	}
	for _, name := range t.Variables() {
		vars[name] = inWorld
	}
	vars["unique"] = "x"
	if expanded, err := text.Expand(vars); err == nil {
		return expanded
	}
	return string(text)
}

var (
	savedName = lazy.Regexp(`\$\{([^.:{}]+)\}`)
	authority = lazy.Regexp(`(?i)\b([a-z][a-z0-9+.-]*)://(?:[^/?#\s]*@)?([^/?#\s"']*)`)
	// These find the host in connection strings that are not URLs, and in a PostgreSQL URL's query.
	hostKeyword = lazy.Regexp(`(?i)(?:^|[\s;])host(?:addr)?=([^\s;"']+)|@tcp\(([^)]+)\)`)
	hostInQuery = lazy.Regexp(`[?&]host(?:addr)?=([^\s&]+)`)
	// hostSetting is the name of a variable or flag whose value is a bare host.
	hostSetting = lazy.Regexp(`(?i)(^|[-_]|^pg)host(name|addr)?$`)
	// routeSetting is the name of one that says how to get out, or where packages come from.
	routeSetting = lazy.Regexp(`(?i)^((https?|all|no)_proxy|(npm_config|uv|pip)_.*|--(proxy|registry|index|(default-|extra-)?index(-url)?))$`)
)

// addresses lists the HOST or HOST:PORT of each URL or connection string in the text.
func addresses(text string) (found []string) {
	add := func(list string) {
		if list != "" {
			found = append(found, strings.Split(list, ",")...)
		}
	}
	for _, url := range authority().FindAllStringSubmatch(text, -1) {
		if !slices.Contains([]string{"file", "unix", "sqlite", "git+https", "git+ssh"}, strings.ToLower(url[1])) {
			add(url[2])
		}
	}
	for _, keyword := range hostKeyword().FindAllStringSubmatch(text, -1) {
		if !strings.Contains(keyword[1], "://") {
			add(keyword[1] + keyword[2])
		}
	}
	if strings.Contains(text, "postgres") {
		for _, keyword := range hostInQuery().FindAllStringSubmatch(text, -1) {
			add(keyword[1])
		}
	}
	if len(found) == 0 && (strings.HasPrefix(text, "postgres://") || strings.HasPrefix(text, "postgresql://")) {
		add(os.Getenv("PGHOST"))
	}
	return found
}

// HostOf is the host's name or address in HOST, HOST:PORT or a URL.
func HostOf(address string) string {
	if found := addresses(address); len(found) > 0 {
		address = found[0]
	}
	if inner, bracketed := strings.CutPrefix(address, "["); bracketed {
		address, _, _ = strings.Cut(inner, "]")
	} else if strings.Count(address, ":") == 1 {
		address, _, _ = strings.Cut(address, ":")
	}
	return strings.TrimSuffix(strings.ToLower(address), ".")
}

func onThisMachine(host string) bool {
	address, err := netip.ParseAddr(host)
	if err == nil {
		return address.IsLoopback() || address.IsUnspecified()
	}
	return host == "localhost" || host == inWorld || strings.HasPrefix(host, "/") || strings.HasPrefix(host, "%2f")
}

// Remote returns the hosts beyond this machine that the texts name.
func (t *Target) Remote(static conf.Vars, texts ...conf.Text) (hosts []string) {
	for _, text := range texts {
		for _, address := range addresses(t.outline(text, static)) {
			if host := HostOf(address); !onThisMachine(host) && !strings.Contains(host, notYetKnown) && !slices.Contains(hosts, host) {
				hosts = append(hosts, host)
			}
		}
	}
	return hosts
}

// Destinations lists the texts that may say where the server's writes go. A command that is handed
// a URL or a host, such as a database's, is taken to write there; proxies and package registries are not.
func (r Reach) Destinations() []conf.Text {
	texts := append(commandDestinations(r.Command), r.URL)
	for name, value := range r.Env {
		texts = append(texts, settingDestination(name, value))
	}
	return texts
}

func commandDestinations(argv []conf.Text) (texts []conf.Text) {
	for i, word := range argv {
		flag := ""
		if name, value, joined := strings.Cut(string(word), "="); joined && strings.HasPrefix(name, "-") {
			flag, word = name, conf.Text(value)
		} else if i > 0 && strings.HasPrefix(string(argv[i-1]), "-") && !strings.HasPrefix(string(word), "-") {
			flag = string(argv[i-1])
		}
		texts = append(texts, settingDestination(flag, word))
	}
	return texts
}

func settingDestination(name string, value conf.Text) conf.Text {
	switch {
	case routeSetting().MatchString(name):
		return ""
	case hostSetting().MatchString(name) && !onThisMachine(HostOf(string(value))):
		// The value may be a variable that holds a whole URL, so it is read both ways.
		return value + " host=" + value
	}
	return value
}

// Destinations lists the texts that may say where the step's writes go.
func (s Step) Destinations() []conf.Text {
	switch {
	case s.HTTP != nil:
		return []conf.Text{s.HTTP.URL}
	case s.SQL != nil:
		return []conf.Text{s.SQL.DB}
	}
	return commandDestinations(s.Run)
}

// LeavesWorld reports whether a step other than a call may change something outside the world.
// What a program does cannot be known, so every run step may.
func (t *Target) LeavesWorld(step Step, static conf.Vars) bool {
	switch {
	case step.SQL != nil:
		return !t.ownDatabase(step.SQL.DB, static)
	case step.HTTP != nil:
		return !step.HTTP.Reads()
	}
	return step.Run != nil
}

func (t *Target) ownPath(path string) bool {
	return filepath.IsLocal(path) && !strings.HasPrefix(path, inWorld+"/..")
}

func (t *Target) ownDatabase(db conf.Text, static conf.Vars) bool {
	outline := t.outline(db, static)
	if path, isSQLite := strings.CutPrefix(outline, "sqlite:"); isSQLite {
		return t.ownPath(path)
	}
	return len(addresses(outline)) > 0 && t.ownAddresses(static, db)
}

// ownAddresses reports whether every URL in the texts leads to something that the world started.
func (t *Target) ownAddresses(static conf.Vars, texts ...conf.Text) bool {
	for _, text := range texts {
		for name, fault := range t.Faults { // a proxy is only as local as what stands behind it
			text = conf.Text(strings.ReplaceAll(string(text), "${proxy."+name+"}", string(fault.Proxy)))
		}
		if slices.ContainsFunc(addresses(t.outline(text, static)), func(address string) bool { return !strings.Contains(address, inWorld) }) {
			return false
		}
	}
	return true
}

// SideBySide reports whether worlds have state of their own, as far as the target and the steps in
// the claims show. Taking turns is always safe, so it says no when it cannot tell.
func (t *Target) SideBySide(static conf.Vars, claims any) bool {
	if t.Isolated != nil {
		return *t.Isolated
	}
	// Worlds that queued for one allowance of requests would time out in the queue.
	own := t.Rate == 0
	for _, mode := range t.ModeNames() {
		reach := t.In(mode)
		own = own && reach.Starts() && t.ownAddresses(static, reach.Destinations()...)
	}
	for _, service := range t.Services {
		own = own && t.ownAddresses(static, service.Destinations()...)
	}
	conf.Walk([]any{t, claims}, func(step Step) {
		own = own && step.Manual == "" && t.ownAddresses(static, step.Destinations()...) && (step.SQL == nil || t.ownDatabase(step.SQL.DB, static))
	})
	for _, fault := range t.Faults {
		// A program that names nothing of the world, such as `docker pause db`, breaks it for all of them.
		own = own && !slices.ContainsFunc(fault.Break, func(step Step) bool { return step.Run != nil && !namesWorld(step.Meta) })
	}
	for _, observer := range t.Observe {
		own = own && t.ownObserver(observer, static)
	}
	return own
}

// Destinations lists the texts that may say where the service's writes go.
func (s Service) Destinations() []conf.Text {
	return Reach{Command: s.Command, Env: s.Env}.Destinations()
}

func namesWorld(written conf.Meta) bool {
	return written.Mentions("work") || written.Mentions("home") || written.Mentions("port") || written.Mentions("service")
}

func (t *Target) ownObserver(o observe.Observer, static conf.Vars) bool {
	switch source := o.Source(); {
	case source.Folder != "":
		return t.ownPath(t.outline(source.Folder, static))
	case source.Database != "":
		return t.ownDatabase(source.Database, static)
	case source.HTTP != nil:
		return t.ownAddresses(static, source.HTTP.URL) && (o.Mentions("port") || o.Mentions("service"))
	case source.Run != nil:
		return t.ownAddresses(static, source.Run...) && namesWorld(o.Meta)
	default:
		return source.Call == ""
	}
}
