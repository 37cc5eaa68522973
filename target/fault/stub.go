package fault

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/host"
	"github.com/guardproof/guardproof/target/match"
	"github.com/guardproof/guardproof/target/spec"
)

// stubScript stands in for a program. Each broken fault on that program is a rule file: an empty one
// fails every call, and another holds a matcher, which our own binary is run to apply.
const stubScript = `#!/bin/sh
rules=%s harness=%s bin=%s name=%s fallback=%s
for rule in "$rules"/*.rule; do
	[ -e "$rule" ] && [ -z "$` + host.Unstubbed + `" ] || continue
	if [ -s "$rule" ]; then
		` + ruleVariable + `="$rule" "$harness" "$@" </dev/null >/dev/null
		case $? in
		%d) continue ;;
		%d) ;;
		*) : >"$rule.failed" ;;
		esac
	fi
	echo "$name: made to fail by a guardproof fault" >&2
	exit 1
done
set -f
IFS=:
for folder in $PATH; do
	if [ -f "$folder/$name" ] && [ -x "$folder/$name" ] && ! [ "$folder" -ef "$bin" ]; then
		exec "$folder/$name" "$@"
	fi
done
[ -n "$fallback" ] && exec "$fallback" "$@"
echo "$name: not found" >&2
exit 127
`

const (
	ruleVariable = "GUARDPROOF_STUB_RULE"
	// These are unlike any status that a binary which failed to start would give.
	argsMatch, argsDiffer = 40, 41
)

// A stub may run a user's test binary, whose main we do not own, so it is answered before main.
func init() {
	rule := os.Getenv(ruleVariable)
	if rule == "" {
		return
	}
	switch matches, err := applyRule(rule, os.Args[1:]); {
	case err != nil:
		fmt.Fprintln(os.Stderr, "guardproof:", err)
		os.Exit(1)
	case matches:
		os.Exit(argsMatch)
	}
	os.Exit(argsDiffer)
}

func applyRule(path string, args []string) (bool, error) {
	file, err := os.Open(path)
	if os.IsNotExist(err) { // just mended
		return false, nil
	} else if err != nil {
		return false, err
	}
	defer file.Close()
	var matcher match.Matcher
	decoder := json.NewDecoder(file)
	decoder.UseNumber()
	if err := decoder.Decode(&matcher); err != nil {
		return false, err
	}
	return matcher.Match(strings.Join(args, " "))
}

func armStub(f spec.Fault, t Tools) (Fault, error) {
	if runtime.GOOS == "windows" {
		return nil, errors.New("a stub fault needs a POSIX shell: on Windows, use break and mend steps")
	}
	var rule []byte
	if f.Args != nil {
		if _, err := f.Args.Match(""); err != nil {
			return nil, err
		}
		rule = conf.ToJSON(f.Args)
	}
	harness, err := os.Executable()
	if err != nil {
		return nil, err
	}
	fallback, _ := exec.LookPath(f.Stub)
	rules := filepath.Join(t.Scratch.Private, "stubs", f.Stub)
	script := fmt.Sprintf(stubScript, quote(rules), quote(harness), quote(t.Scratch.Bin), quote(f.Stub), quote(fallback), argsDiffer, argsMatch)
	if err := t.Scratch.Install(f.Stub, []byte(script)); err != nil {
		return nil, err
	}
	return &toggle{breakIt: func(context.Context) (action, error) { return addRule(rules, rule) }}, os.MkdirAll(rules, 0o700)
}

func addRule(folder string, rule []byte) (action, error) {
	draft, err := os.CreateTemp(folder, "")
	if err != nil {
		return nil, err
	}
	_, err = draft.Write(rule)
	if err := errors.Join(err, draft.Close()); err != nil {
		return nil, err
	}
	path := draft.Name() + ".rule"
	return func(context.Context) error {
		if err := os.RemoveAll(path); err != nil {
			return err
		}
		if os.Remove(path+".failed") == nil {
			return errors.New("the stub could not apply its args matcher, so it failed calls that may not have matched")
		}
		return nil
	}, os.Rename(draft.Name(), path)
}

func quote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
