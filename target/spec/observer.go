package spec

import (
	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/match"
)

// Observer is one reader of the state.
type Observer struct {
	conf.Meta
	Dir    conf.Text   `conf:"dir" doc:"A folder, read as relative path to content."`
	SQL    conf.Text   `conf:"sql" doc:"sqlite:PATH or a PostgreSQL URL, read as table name to rows."`
	Query  conf.Text   `conf:"query" doc:"With sql: read this query's rows instead."`
	Run    []conf.Text `conf:"run" doc:"A program whose output is the value."`
	HTTP   *Request    `conf:"http" doc:"A request whose reply is the value."`
	Call   string      `conf:"call" doc:"A tool whose reply is the value. The weakest kind: the server speaks for itself."`
	Args   conf.Data   `conf:"args"`
	Mode   string      `conf:"mode" doc:"The mode to call in. Default: the mode under test."`
	Pages  *Pages      `conf:"pages" doc:"How an http or call observer follows pages."`
	Sink   *Sink       `conf:"sink" doc:"A loopback server at ${sink.NAME} that records what is sent to it."`
	Ignore []conf.Text `conf:"ignore" doc:"Globs of paths for dir; JSONPaths for the rest."`
}

// Pages says how to read a list that comes in pages. The observer's value is then all the items.
type Pages struct {
	Items match.Path `conf:"items,required" doc:"The JSONPath of the list in a page."`
	Next  match.Path `conf:"next" doc:"The JSONPath of the next page's cursor or URL. For http, the default is the Link header."`
	Param string     `conf:"param" doc:"The argument or query parameter that takes the cursor."`
}

// Sink is a loopback server that stands in for whatever the target sends to.
type Sink struct {
	Replies []SinkReply `conf:"replies" doc:"Canned replies; the first that fits is given. Default 200 with {}."`
}

// DecodeConf also reads a bare `sink:` or `sink: true`.
func (s *Sink) DecodeConf(d *conf.Decoder, n conf.Node) {
	if !n.IsMap() && !n.IsNull() && n.Scalar() != true {
		d.Fail(n.Pos(), "a sink is {} or a mapping with replies", "")
	}
	d.DecodeEntries(n.Pos(), n.Entries(), s)
}

// SinkReply is a canned reply.
type SinkReply struct {
	Method string     `conf:"method" doc:"Default: any."`
	Path   conf.Text  `conf:"path" doc:"A glob. Default: any."`
	Status int        `conf:"status" doc:"Default 200."`
	JSON   *conf.Data `conf:"json"`
	Text   conf.Text  `conf:"text"`
}

// Kind is dir, sql, run, http, call or sink.
func (o Observer) Kind() string {
	switch {
	case o.SQL != "":
		return "sql"
	case o.Run != nil:
		return "run"
	case o.HTTP != nil:
		return "http"
	case o.Call != "":
		return "call"
	case o.Sink != nil:
		return "sink"
	}
	return "dir"
}

// Validate checks that the observer is of exactly one kind.
func (o *Observer) Validate(d *conf.Decoder) {
	kind := o.OneOf(d, "an observer", "dir", "sql", "run", "http", "call", "sink")
	o.OnlyWith(d, kind == "sql", "a sql observer", "query")
	o.OnlyWith(d, kind == "call", "a call observer", "args")
	o.OnlyWith(d, kind == "call" || kind == "http", "a call or http observer", "pages", "mode")
}
