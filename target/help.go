package target

import (
	"context"
	"io"

	"github.com/guardproof/guardproof/target/conf"
)

// Help is what the server's command prints for --help, under the world's trace and seal. It is "" if that will not start.
func (w *World) Help(ctx context.Context) string {
	const most = 1 << 20
	reach, err := conf.Expand(w.target.Spec.In(w.setup.Mode), w.Vars())
	if err != nil {
		return ""
	}
	reach.Command, reach.URL = append(reach.Command, "--help"), ""
	server, err := w.startServer(ctx, reach)
	if err != nil {
		return ""
	}
	defer context.AfterFunc(ctx, server.Kill)()
	go server.Stop(w.target.Spec.Timeout / 3) // one that takes no such flag starts as usual
	printed, _ := io.ReadAll(io.LimitReader(server.Stdout(), most))
	<-server.Done()
	return string(printed) + "\n" + server.Status()
}
