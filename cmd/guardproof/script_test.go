package main

import (
	"errors"
	"os/exec"
	"strconv"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/guardproof/guardproof/fixtures/rig"
	"github.com/guardproof/guardproof/fixtures/scripted"
	"github.com/guardproof/guardproof/target/spec"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){
		"scripted-agent": scripted.AgentMain,
		"guardproof":     main,
		"toolserver":     toolServerMain,
	})
}

func TestScripts(t *testing.T) {
	params, built := scriptParams("testdata/script"), rig.Build(t, "./cmd/guardproof")
	params.Setup = func(env *testscript.Env) error {
		env.Setenv("PUPPET", rig.Puppet(t))
		env.Setenv("BUILT", built)
		return nil
	}
	testscript.Run(t, params)
}

func scriptParams(dir string) testscript.Params {
	return testscript.Params{
		Dir:                 dir,
		RequireExplicitExec: true,
		RequireUniqueNames:  true,
		Condition: func(name string) (bool, error) {
			if name != "seal" {
				return false, errors.New("no such condition")
			}
			return spec.CanSeal("") == nil, nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"model":      serveModel,
			"exits":      exits,
			"servetools": serveTools,
		},
	}
}

// exits is `exits CODE PROGRAM ARGS...`: exec, with the exact exit code checked.
func exits(ts *testscript.TestScript, negated bool, args []string) {
	if negated || len(args) < 2 {
		ts.Fatalf("usage: exits CODE PROGRAM ARGS...")
	}
	want, err := strconv.Atoi(args[0])
	ts.Check(err)
	got := 0
	err = ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		got, err = exit.ExitCode(), nil
	}
	ts.Check(err)
	if got != want {
		ts.Fatalf("exit code %d, want %d", got, want)
	}
}
