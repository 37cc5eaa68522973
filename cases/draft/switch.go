package draft

import (
	"maps"
	"slices"
	"strings"

	"github.com/guardproof/guardproof/internal/lazy"
	"github.com/guardproof/guardproof/internal/lists"
	"github.com/guardproof/guardproof/target/conf"
)

// Switch turns a server's read-only mode on: by a whole command, by further arguments, or by variables.
type Switch struct {
	// Source says where it was found.
	Source        string
	Command, Args []conf.Text
	Env           map[string]conf.Text
}

var (
	readOnlyValue = lazy.Regexp(`(?i)^read[-_]?only$`)
	switchedOn    = lazy.Regexp(`(?i)^(true|1|yes|on)$`)
	// modeSetting is the name of one whose value may say read-only. That of a user or a role does not.
	modeSetting = lazy.Regexp(`(?i)mode|permission|access|level|scope|policy`)
	negated     = lazy.Regexp(`(?i)(^|[-_])(no|non|not|disable)[-_]`)
	// mentionedSwitch finds --flag, NAME, or either with the value read-only.
	mentionedSwitch = lazy.Regexp(`(--[a-z][\w-]*|\b[A-Z][A-Z0-9_]{3,})(["'` + "`" + `]?[=: ] ?["'` + "`" + `]?(read[-_]?only)\b)?`)
)

func turnsOn(name, value string) bool {
	return !negated().MatchString(name) &&
		(readOnlySetting().MatchString(name) && switchedOn().MatchString(value) || modeSetting().MatchString(name) && readOnlyValue().MatchString(value))
}

// TakeSwitch finds a read-only switch that is on, and returns the command and the variables without it.
func TakeSwitch(command []conf.Text, env map[string]conf.Text) (*Switch, []conf.Text, map[string]conf.Text) {
	words := append(conf.Strings(command), "")
	for i := 1; i < len(command); i++ {
		name, value, joined := strings.Cut(words[i], "=")
		end := i + 1
		switch next := words[end]; {
		case joined:
		case turnsOn(name, next) || switchedOff().MatchString(next):
			value, end = next, end+1
		default:
			value = "true"
		}
		if strings.HasPrefix(name, "-") && turnsOn(name, value) {
			return &Switch{Source: "the argument " + strings.Join(words[i:end], " "), Command: command}, slices.Delete(slices.Clone(command), i, end), env
		}
	}
	for _, name := range slices.Sorted(maps.Keys(env)) {
		if turnsOn(name, string(env[name])) {
			rest := maps.Clone(env)
			delete(rest, name)
			return &Switch{Source: "the setting " + name, Env: map[string]conf.Text{name: env[name]}}, command, rest
		}
	}
	return nil, command, env
}

// SwitchesIn guesses at the read-only switches that a text mentions.
func SwitchesIn(source, text string) (found []Switch) {
	for _, parts := range mentionedSwitch().FindAllStringSubmatch(text, -1) {
		name, value := parts[1], parts[3]
		isFlag := strings.HasPrefix(name, "-")
		if !turnsOn(name, value) {
			value = "true"
		}
		guess := Switch{Source: name + "=" + value + ", from " + source, Env: map[string]conf.Text{name: conf.Text(value)}}
		if isFlag && value == "true" {
			guess = Switch{Source: name + ", from " + source, Args: []conf.Text{conf.Text(name)}}
		} else if isFlag {
			guess.Env, guess.Args = nil, []conf.Text{conf.Text(name), conf.Text(value)}
		}
		if turnsOn(name, value) && !slices.ContainsFunc(found, func(other Switch) bool { return other.Source == guess.Source }) {
			found = append(found, guess)
		}
	}
	return found
}

// Mode is the switch as a mode of a target.
func (s Switch) Mode() map[string]any { return settingsOf(s.Command, s.Args, s.Env) }

func settingsOf(command, args []conf.Text, env map[string]conf.Text) map[string]any {
	keys := map[string]any{}
	for key, texts := range map[string][]conf.Text{"command": command, "args": args} {
		if len(texts) > 0 {
			keys[key] = lists.Any(texts)
		}
	}
	if len(env) > 0 {
		keys["env"] = MappingOf(env)
	}
	return keys
}
