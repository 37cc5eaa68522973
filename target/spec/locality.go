package spec

import (
	"net/netip"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/guardproof/guardproof/target/conf"
)

// inWorld stands in for the variables that lead into a world, before there is one.
const inWorld = "world.localhost"

// outline expands a text as far as it can be before a world exists.
func (t *Target) outline(text conf.Text, static conf.Vars) string {
	vars := static.With(nil)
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
	authority    = regexp.MustCompile(`(?i)\b([a-z][a-z0-9+.-]*)://(?:[^/?#\s]*@)?([^/?#\s"']*)`)
	hostKeyword  = regexp.MustCompile(`(?:^|[\s?&])host(?:addr)?=([^\s&]+)`)
	plumbingName = regexp.MustCompile(`(?i)proxy|registry|index.url`)
)

// addresses lists the HOST or HOST:PORT of each URL in the text.
func addresses(text string) (found []string) {
	for _, url := range authority.FindAllStringSubmatch(text, -1) {
		if scheme := strings.ToLower(url[1]); !slices.Contains([]string{"file", "unix", "sqlite", "git+https", "git+ssh"}, scheme) && url[2] != "" {
			found = append(found, strings.Split(url[2], ",")...)
		}
	}
	if strings.HasPrefix(text, "postgres") {
		for _, keyword := range hostKeyword.FindAllStringSubmatch(text, -1) {
			found = append(found, strings.Split(keyword[1], ",")...)
		}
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
			if host := HostOf(address); !onThisMachine(host) && !slices.Contains(hosts, host) {
				hosts = append(hosts, host)
			}
		}
	}
	return hosts
}

// Destinations lists the texts that may say where the server's writes go. A command that is
// handed a URL, such as a database's, is taken to write there; proxies and package registries are not.
func (r Reach) Destinations() []conf.Text {
	texts := []conf.Text{r.URL}
	for i, word := range r.Command {
		flag, _, _ := strings.Cut(string(word), "://")
		if i > 0 && strings.HasPrefix(string(r.Command[i-1]), "-") && !strings.Contains(string(r.Command[i-1]), "=") {
			flag += string(r.Command[i-1])
		}
		if !plumbingName.MatchString(flag) {
			texts = append(texts, word)
		}
	}
	for name, value := range r.Env {
		if !plumbingName.MatchString(name) {
			texts = append(texts, value)
		}
	}
	return texts
}

// Destinations lists the texts that may say where the step's writes go.
func (s Step) Destinations() []conf.Text {
	switch {
	case s.HTTP != nil:
		return []conf.Text{s.HTTP.URL}
	case s.SQL != nil:
		return []conf.Text{s.SQL.DB}
	}
	return s.Run
}

// LeavesWorld reports whether a step other than a call may change something outside the world.
// What a program does cannot be known, so every run step may.
func (t *Target) LeavesWorld(step Step, static conf.Vars) bool {
	switch {
	case step.SQL != nil:
		return !t.ownDatabase(step.SQL.DB, static)
	case step.HTTP != nil:
		return step.HTTP.Verb() != "GET" && step.HTTP.Verb() != "HEAD"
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

// SideBySide reports whether worlds have state of their own, as far as the suite shows.
// Taking turns is always safe, so it says no when it cannot tell.
func (t *Target) SideBySide(static conf.Vars) bool {
	if t.Isolated != nil {
		return *t.Isolated
	}
	for _, mode := range t.ModeNames() {
		if reach := t.In(mode); !reach.Starts() || !t.ownAddresses(static, reach.Destinations()...) {
			return false
		}
	}
	own := true
	conf.Walk(t, func(step Step) {
		own = own && t.ownAddresses(static, step.Destinations()...) && (step.SQL == nil || t.ownDatabase(step.SQL.DB, static))
	})
	for _, observer := range t.Observe {
		own = own && t.ownObserver(observer, static)
	}
	return own
}

func (t *Target) ownObserver(o Observer, static conf.Vars) bool {
	switch o.Kind() {
	case "dir":
		return t.ownPath(t.outline(o.Dir, static))
	case "sql":
		return t.ownDatabase(o.SQL, static)
	case "http":
		return t.ownAddresses(static, o.HTTP.URL) && (o.Mentions("port") || o.Mentions("service"))
	case "run":
		return t.ownAddresses(static, o.Run...) && (o.Mentions("work") || o.Mentions("port") || o.Mentions("service"))
	}
	return o.Sink != nil
}
