package spec

import (
	"encoding/json"
	"time"

	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/match"
	"github.com/guardproof/guardproof/target/web"
)

// Step is one action in a world.
type Step struct {
	conf.Meta
	Call   string                `conf:"call" doc:"The tool to call."`
	Args   conf.Data             `conf:"args" doc:"The call's arguments."`
	Mode   string                `conf:"mode" doc:"The mode to call in."`
	Run    []conf.Text           `conf:"run" doc:"A program and its arguments, run in ${work} with no shell."`
	Write  *WriteFile            `conf:"write" doc:"Writes a file inside ${work} or ${home}."`
	Copy   *CopyFiles            `conf:"copy" doc:"Copies a file or a folder into ${work}."`
	SQL    *Statement            `conf:"sql" doc:"Runs SQL."`
	HTTP   *web.Request          `conf:"http" doc:"Sends an HTTP request."`
	Manual conf.Text             `conf:"manual" doc:"Asks the person at the terminal to do something."`
	Expect *Expect               `conf:"expect"`
	Save   map[string]match.Path `conf:"save" doc:"Variables to set from JSONPaths into the reply."`
	Times  int                   `conf:"times" doc:"How many times to run the step. Default 1."`
	Within time.Duration         `conf:"within" doc:"Polls until expect holds, for at most this long."`
}

// WriteFile is a file to create, with its folders.
type WriteFile struct {
	Path       conf.Text `conf:"path,required" doc:"The file's path, inside ${work} or ${home}."`
	Text       conf.Text `conf:"text"`
	Executable bool      `conf:"executable"`
}

// CopyFiles is a file or folder to copy.
type CopyFiles struct {
	From conf.Text `conf:"from,required" doc:"What to copy, relative to the suite's folder."`
	To   conf.Text `conf:"to,required" doc:"Its new path, inside ${work} or ${home}."`
}

// Statement is SQL to run.
type Statement struct {
	DB   conf.Text `conf:"db,required" doc:"sqlite:PATH, or a PostgreSQL URL."`
	Exec conf.Text `conf:"exec,required" doc:"One or more statements."`
}

// Expect is what should come of a step.
type Expect struct {
	conf.Meta
	Error   *ErrorExpectation `conf:"error" doc:"true, or a matcher on the error's text."`
	Text    *match.Matcher    `conf:"text" doc:"A matcher on the reply's text."`
	JSON    *match.Matcher    `conf:"json" doc:"A matcher on the structured content, or on the text parsed."`
	State   match.Check       `conf:"state" doc:"A state check."`
	Changes string            `conf:"changes" enum:"none" doc:"none: the step must change nothing."`
}

// ErrorExpectation says whether a step should fail, and with what text.
type ErrorExpectation struct {
	Wanted bool
	Text   *match.Matcher
}

// DecodeConf reads true, false or a matcher.
func (e *ErrorExpectation) DecodeConf(d *conf.Decoder, n conf.Node) {
	var isBool bool
	e.Wanted, isBool = n.Scalar().(bool)
	if !isBool {
		e.Wanted = true
		d.Decode(n, &e.Text)
	}
}

// Validate checks that the step is of exactly one kind.
func (s *Step) Validate(d *conf.Decoder) {
	kind := s.OneOf(d, "a step", "call", "run", "write", "copy", "sql", "http", "manual")
	s.OnlyWith(d, kind == "call" || kind == "", "a call", "args")
	s.OnlyWith(d, kind == "call" || kind == "http" || kind == "", "a call or an http step", "mode")
	if s.Args.Value != nil && s.Args.Object() == nil {
		d.Fail(s.At("args"), "args must be a mapping of argument names to values", "")
	}
	if s.Has("times") && s.Times == 0 {
		d.Fail(s.At("times"), "times must be at least 1", "")
	}
	if kind == "run" && s.Run != nil && len(s.Run) == 0 {
		d.Fail(s.At("run"), "run needs a program", "")
	}
}

// Arguments is the call's arguments as a JSON object.
func (s Step) Arguments() json.RawMessage {
	if s.Args.Value == nil {
		return json.RawMessage("{}")
	}
	return conf.ToJSON(s.Args.Value)
}

// String describes the step in a line.
func (s Step) String() string {
	switch {
	case s.Call != "":
		return "call " + s.Call + " " + string(s.Arguments())
	case s.Run != nil:
		return "run " + string(conf.ToJSON(s.Run))
	case s.Write != nil:
		return "write " + string(s.Write.Path)
	case s.Copy != nil:
		return "copy " + string(s.Copy.From) + " to " + string(s.Copy.To)
	case s.SQL != nil:
		return "sql " + string(s.SQL.Exec) + " on " + string(s.SQL.DB)
	case s.HTTP != nil:
		return "http " + s.HTTP.Verb() + " " + string(s.HTTP.URL)
	}
	return "manual: " + string(s.Manual)
}
