package observe

import (
	"context"
	"errors"
	"maps"

	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/content"
)

// CallKeys is an observer that asks a tool.
type CallKeys struct {
	Call string    `conf:"call" doc:"A tool whose reply is the value. The weakest kind: the server speaks for itself."`
	Args conf.Data `conf:"args"`
}

func (k CallKeys) source() Source { return Source{Call: k.Call, Args: k.Args} }

func (CallKeys) open(o Observer, t Tools) (readFunc, error) {
	if o.Pages != nil && (!o.Pages.Next.IsSet() || o.Pages.Param == "") {
		return nil, errors.New("the pages of a call need next, the path of the cursor, and param, the argument that takes it")
	}
	return paged(o.Pages, func(ctx context.Context, cursor string) (page, error) {
		args := map[string]any{}
		maps.Copy(args, o.Args.Object())
		if cursor != "" {
			args[o.Pages.Param] = content.Parse(cursor)
		}
		reply, err := t.Call(ctx, o.Mode, o.Call, conf.ToJSON(args))
		if err != nil {
			return page{}, err
		}
		if reply.IsError {
			return page{}, failure(o.Call+" answered with an error", reply.Text)
		}
		text := reply.Text
		if len(reply.JSON) > 0 {
			text = string(reply.JSON)
		}
		read := page{value: content.Parse(text), size: len(text)}
		if o.Pages == nil {
			return read, nil
		}
		next, err := nextCursor(o.Pages, read.value)
		if next != nil {
			read.next = string(conf.ToJSON(next))
		}
		return read, err
	}), nil
}
