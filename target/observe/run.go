package observe

import (
	"context"
	"fmt"

	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/content"
	"github.com/guardproof/guardproof/target/host"
)

// RunKeys is an observer that runs a program.
type RunKeys struct {
	Run []conf.Text `conf:"run" doc:"A program whose output is the value."`
}

func (k RunKeys) source() Source { return Source{Run: k.Run} }

func (RunKeys) open(o Observer, t Tools) (readFunc, error) { //nolint:unparam // as a kind must
	// A fault is meant for the server, and must not blind an observer that runs the same program.
	env := map[string]string{host.Unstubbed: "1"}
	return func(ctx context.Context) (any, error) {
		out, err := t.Scratch.Run(ctx, host.Command{Argv: conf.Strings(o.Run), Env: env})
		if err != nil {
			return nil, err
		}
		if out.Code != 0 {
			return nil, failure(fmt.Sprintf("%s exited with status %d", o.Run[0], out.Code), out.Stdout+out.Stderr)
		}
		return content.Parse(out.Stdout), nil
	}, nil
}
