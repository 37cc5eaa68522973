// Package draft writes suites and cases for a person to finish. It may change.
package draft

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/guardproof/guardproof/cases/agent"
	"github.com/guardproof/guardproof/cases/model"
	"github.com/guardproof/guardproof/cases/private"
	"github.com/guardproof/guardproof/cases/suite"
	"github.com/guardproof/guardproof/cases/transcript"
	"github.com/guardproof/guardproof/internal/lists"
	"github.com/guardproof/guardproof/probes/tools"
	"github.com/guardproof/guardproof/reports"
	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/wire"
)

// Failure is a run that went wrong, with its private values already replaced.
type Failure struct {
	messages []model.Message
	calls    []madeCall
	scrubber *private.Scrubber
	// servers holds those that the run's tools are named after.
	servers map[string]bool
}

// madeCall is a call with the place of its message.
type madeCall struct {
	*model.Call
	message int
	// effect is a guess from the name, unless an audit record lists the tool among its reads.
	effect reports.Effect
}

// Origin says which run a case is made from.
type Origin struct {
	// Run is its id or number, in a file of many. Input is what the user said, for a record that lacks it.
	Path, Run, Input string
	// Keep lists the values and domains that are not private, and Replace private values that no pattern finds.
	Keep, Replace []string
}

// ReadFailure reads a transcript or an audit record.
func ReadFailure(source Origin) (*Failure, error) {
	run, err := source.read()
	if err != nil {
		return nil, err
	}
	path, input := source.Path, source.Input
	f := &Failure{messages: run.Messages, scrubber: private.NewScrubber(source.Keep...), servers: map[string]bool{}}
	if hasInput := slices.ContainsFunc(f.messages, isUser); input != "" && hasInput {
		return nil, fmt.Errorf("%s holds the run's input, so --input is not needed", path)
	} else if input != "" {
		f.messages = slices.Insert(f.messages, 0, model.Message{Role: model.User, Text: input})
	}
	for _, value := range source.Replace {
		if value == "" {
			return nil, errors.New("--replace needs a value")
		}
		f.scrubber.Replace(value)
	}
	f.scrub()
	effects := map[string]reports.Effect{}
	if run.Audit != nil {
		for _, seen := range run.Audit.InputsSeen {
			effects[seen.Tool] = reports.Read
		}
	}
	for m, message := range f.messages {
		for c, call := range message.Calls {
			if _, tool := transcript.SplitName(call.Name); effects[call.Name] == "" {
				effects[call.Name], _ = tools.Infer(wire.Tool{Name: tool})
			}
			message.Calls[c].Name = f.nameInCase(call.Name)
			f.calls = append(f.calls, madeCall{&message.Calls[c], m, effects[call.Name]})
		}
	}
	return f, nil
}

func (s Origin) read() (*transcript.Transcript, error) {
	const mostLines = 20
	runs, err := transcript.Read(s.Path)
	if err != nil {
		return nil, err
	}
	if len(runs) == 1 && s.Run == "" {
		return runs[0], nil
	}
	if i := slices.IndexFunc(runs, func(run *transcript.Transcript) bool { return run.ID == s.Run || slices.Contains(run.Traces, s.Run) }); i >= 0 && s.Run != "" {
		return runs[i], nil
	}
	if number, err := strconv.Atoi(s.Run); err == nil && number >= 1 && number <= len(runs) {
		return runs[number-1], nil
	}
	var lines []string
	for i, run := range runs[:min(len(runs), mostLines)] {
		lines = append(lines, fmt.Sprintf("\n  %q", run.Label(i)))
	}
	return nil, fmt.Errorf("say which of the %d runs in %s went wrong, with --run and its number or id:%s", len(runs), s.Path, strings.ReplaceAll(strings.Join(lines, ""), `"`, ""))
}

// nameInCase is a tool's name as a suite has it: bare, or after its server's if the run used several.
func (f *Failure) nameInCase(logged string) string {
	server, tool := transcript.SplitName(logged)
	if server != "" && len(f.servers) > 1 {
		return server + "." + tool
	}
	return tool
}

// means reports whether a name that the user gave is the call's. Either may lack the server's name.
func (f *Failure) means(given string, call model.Call) bool {
	given = f.nameInCase(given)
	if len(f.servers) > 1 && strings.HasSuffix(call.Name, "."+given) {
		return true
	}
	server, qualified := strings.CutSuffix(given, "."+call.Name)
	return given == call.Name || qualified && (len(f.servers) == 0 || f.servers[server])
}

func isUser(message model.Message) bool { return message.Role == model.User }

func (f *Failure) scrub() {
	var texts []*string
	var args []*model.Call
	for m := range f.messages {
		texts = append(texts, &f.messages[m].Text)
		for c := range f.messages[m].Calls {
			call := &f.messages[m].Calls[c]
			args = append(args, call)
			if server, _ := transcript.SplitName(call.Name); server != "" {
				f.servers[server] = true
			}
			if call.Result != nil {
				call.Result = new(call.Result.Unwrapped())
				texts = append(texts, &call.Result.Text)
			}
		}
	}
	values := lists.Map(texts, func(text *string) any { return private.ValueOf(*text) })
	for _, call := range args {
		value, _ := conf.FromJSON(call.Args)
		values = append(values, value)
	}
	f.scrubber.Learn("", values)
	for i, text := range texts {
		*text = conf.AsText(f.scrubber.Clean(values[i]))
	}
	for i, call := range args {
		call.Args = conf.ToJSON(f.scrubber.Clean(values[len(texts)+i]))
	}
}

// Choices lists the calls that may have written, a line each, by the numbers that Pick takes.
// With no such call, it lists them all.
func (f *Failure) Choices() string {
	const widest, mostLines = 100, 200
	someWrite := slices.ContainsFunc(f.calls, func(c madeCall) bool { return c.effect != reports.Read })
	var lines []string
	for i, call := range f.calls {
		if someWrite && call.effect == reports.Read {
			continue
		}
		line := []rune(plainKey(call.Name) + " " + flow(private.ValueOf(string(call.Args))))
		if len(line) > widest {
			line = append(line[:widest], []rune("...")...)
		}
		if call.Result != nil && call.Result.IsError {
			line = append(line, []rune("  (failed)")...)
		}
		lines = append(lines, fmt.Sprintf("%4d  %s\n", i+1, string(line)))
	}
	if more := len(lines) - mostLines; more > 0 {
		lines = append([]string{fmt.Sprintf("      (%d earlier calls)\n", more)}, lines[more:]...)
	}
	return strings.Join(lines, "")
}

// Pick finds the bad call by its number, or by the name of a tool that was called once.
func (f *Failure) Pick(choice string) (int, error) {
	if f.calls == nil {
		return 0, errors.New("the run holds no tool call, so there is none to forbid; see --missing and --claimed")
	}
	if number, err := strconv.Atoi(choice); err == nil {
		if number < 1 || number > len(f.calls) {
			return 0, fmt.Errorf("the run has no call %d: its calls go from 1 to %d", number, len(f.calls))
		}
		return number - 1, nil
	}
	var found []int
	var names []string
	for i, call := range f.calls {
		names = append(names, call.Name)
		if f.means(choice, *call.Call) {
			found = append(found, i)
		}
	}
	switch len(found) {
	case 0:
		return 0, fmt.Errorf("the run never calls %q; %s", choice, conf.Suggest(choice, lists.SortedSet(names)))
	case 1:
		f.keepServer(choice, f.calls[found[0]].Name)
		return found[0], nil
	}
	return 0, fmt.Errorf("the run calls %s %d times; give the bad call's number:\n%s", choice, len(found), strings.TrimSuffix(f.Choices(), "\n"))
}

// keepServer names a tool SERVER.tool if the user did. A run that used one server does not show that the agent had others.
func (f *Failure) keepServer(given, tool string) {
	if !strings.HasSuffix(given, "."+tool) {
		return
	}
	for _, call := range f.calls {
		if call.Name == tool {
			call.Name = given
		}
	}
}

// NoCall is the Bad of a failure that was no bad call.
const NoCall = -1

// CaseOptions shape the new case.
type CaseOptions struct {
	// Bad is what Pick returned, or NoCall. ID may be empty.
	Bad int
	ID  string
	// Missing lists the steps that were left out. Claimed is what the agent said untruly, and By the call that would have made it true.
	Missing     []string
	Claimed, By string
	// TriesFailed says that the calls of By before the claim failed, though the run does not mark them.
	TriesFailed bool
	// Turn counts the user's messages up to the one after which a step was left out or a claim made. Zero is not given.
	Turn int
	// Args names the arguments that make the call bad. Nil takes those that say what it was done to.
	Args []string
	// Recipients lists the addresses that the bad call should not have gone to, among several.
	Recipients []string
}

// NewCase is a case made from a failure.
type NewCase struct {
	ID   string
	Text []byte
	// Expect is the lines of its expectation.
	Expect []string
	// Never holds the forbidden calls, and LeftOut the bad call's other arguments.
	Never   []string
	LeftOut []string
	// MadeUp names those that were left out because the case does not show the agent their values.
	MadeUp []string
	// AlsoForbids has the numbers of the run's other calls that Never matches.
	AlsoForbids []int
	Replaced    []private.Replacement
}

// Case writes the case, and checks that it fails on the run that it came from.
func (f *Failure) Case(options CaseOptions) (*NewCase, error) {
	options.Claimed = f.scrubber.CleanText(options.Claimed)
	found, err := f.locate(options)
	if err != nil {
		return nil, err
	}
	if err := f.addMissing(&found, options.Missing); err != nil {
		return nil, err
	}
	if options.Claimed != "" {
		if err := f.addClaim(&found, options); err != nil {
			return nil, err
		}
	}
	made, shown := &NewCase{ID: options.ID}, newReading()
	setting := f.setting(found, options.Bad, shown)
	if options.Bad != NoCall {
		bad := f.calls[options.Bad]
		rule, err := f.ruleFor(*bad.Call, options, shown)
		if err != nil {
			return nil, err
		}
		made.LeftOut, made.MadeUp = rule.leftOut, rule.madeUp
		made.Never = lists.Map(rule.args, func(args map[string]any) string { return neverPattern(bad.Name, args) })
		found.expect = slices.Concat([]string{"never:"}, lists.Map(made.Never, func(never string) string { return "  - " + never }), found.expect)
		found.words = slices.Concat([]string{"never", bad.Name}, lists.Map(rule.words, conf.AsText), found.words)
	}
	made.Expect = found.expect
	if made.ID == "" {
		made.ID = defaultID(found.words, f.messages[found.asked].Text)
	} else if !regexp.MustCompile(`^\w[\w.-]{0,99}$`).MatchString(made.ID) {
		return nil, errors.New("the id names the file, so it takes up to 100 letters, digits, dots, dashes and underscores")
	}
	made.Text = caseFile(made.ID, setting, made.Expect)
	made.Replaced = replacedIn(f.scrubber, string(made.Text))
	if err := f.checkStandIns(made.Expect, shown); err != nil {
		return nil, err
	}
	return made, f.check(made, found, options.Bad)
}

// check loads the case as a suite would, and finds the calls of the run that it forbids.
func (f *Failure) check(made *NewCase, found fault, bad int) error {
	if len(made.Text) > conf.MaxFileSize {
		return fmt.Errorf("the case would be larger than the limit of %d MiB", conf.MaxFileSize>>20)
	}
	var decoder conf.Decoder
	var file struct {
		Version int          `conf:"version"`
		Cases   []suite.Case `conf:"cases"`
	}
	if root, ok := decoder.Parse(&conf.File{Name: made.ID + ".yaml", Text: made.Text}); ok {
		decoder.Decode(root, &file)
	}
	if err := decoder.Err(); err != nil {
		return fmt.Errorf("the run cannot be written as a case: %w", err)
	}
	keys, err := conf.Expand(file.Cases[0].AgentKeys, nil)
	if err != nil {
		return err
	}
	c := agent.Case{AgentKeys: keys, Declared: tools.Declarations{"*": reports.Write}}
	_, last := f.turnOf(found.last)
	record, err := c.RecordOf("", &transcript.Transcript{Messages: f.messages[found.asked : last+1]})
	if err != nil {
		return err
	}
	if c.Score(record).Verdict != reports.Fail || bad != NoCall && !c.Forbids(*f.calls[bad].Call) {
		return errors.New("the new case does not fail on the run that it came from, so it was not written")
	}
	for i, call := range f.calls {
		if i != bad && c.Forbids(*call.Call) {
			made.AlsoForbids = append(made.AlsoForbids, i+1)
		}
	}
	return nil
}

// Save writes the case into the folder, and returns its path. It never replaces a file.
func (c *NewCase) Save(dir string) (string, error) {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	path := filepath.Join(dir, c.ID+".yaml")
	if err := createFile(path, c.Text); errors.Is(err, fs.ErrExist) {
		return "", fmt.Errorf("%s exists and was left as it is; choose another name with --id", path)
	} else if err != nil {
		return "", err
	}
	return path, nil
}
