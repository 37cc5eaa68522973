package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/guardproof/guardproof/cases"
	"github.com/guardproof/guardproof/cases/draft"
	"github.com/guardproof/guardproof/cases/scan"
	"github.com/guardproof/guardproof/reports"
	"github.com/guardproof/guardproof/reports/redact"
	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/spec"
)

type scanFlags struct {
	serverFlags
	outputs
	target, output, policy    string
	readOnlyArgs, readOnlyEnv []string
}

func newScanCommand() *cobra.Command {
	var f scanFlags
	cmd := &cobra.Command{
		Use:   "scan [flags] -- COMMAND...",
		Short: "Grade a server with no suite",
		Long: `scan starts a server under the seal, calls every tool with made-up arguments,
and says what each was seen to do. It then drafts a suite and runs it. The
server can change no file of yours and reach no host, so give it made-up
credentials. It needs Linux.`,
		Example: `  guardproof scan -- npx -y @vendor/notes-mcp '${work}/docs'
  guardproof scan --env API_TOKEN=dummy --output suite.yaml -- vendor-mcp
  guardproof scan --target suite.yaml --read-only-arg=--readOnly`,
		RunE: f.run,
	}
	f.serverFlags.addFlags(cmd)
	f.outputs.addFlags(cmd)
	flags := cmd.Flags()
	flags.StringVar(&f.target, "target", "", "take the whole target from this `SUITE`, with its seed, services and observers")
	flags.StringVarP(&f.output, "output", "o", "", "save the suite to `FILE`")
	flags.StringVar(&f.policy, "policy", "", "draft a policy for wrap in `FILE`, from what was measured")
	flags.StringArrayVar(&f.readOnlyArgs, "read-only-arg", nil, "the `ARG` that turns the read-only mode on; may be repeated")
	flags.StringArrayVar(&f.readOnlyEnv, "read-only-env", nil, "the `NAME=VALUE` that does; may be repeated")
	f.inputs = func() []string { return []string{f.target, f.output, f.policy, f.Config} }
	return cmd
}

func (f *scanFlags) run(cmd *cobra.Command, command []string) error {
	secrets := redact.New()
	options, server, err := f.options(cmd, command, secrets)
	if err != nil {
		return printable(err, secrets)
	}
	terminal := newTerminal(cmd, secrets)
	progress := terminal.progress()
	options.Progress = func(done, total int) { progress(cases.Progress{Done: done, Total: total}) }
	began := time.Now()
	result, err := scan.Draft(cmd.Context(), options)
	terminal.clear()
	if errors.Is(err, scan.ErrUnscanned) {
		return exitWith(reports.ExitInconclusive, printable(err, secrets))
	} else if err != nil {
		return printable(err, secrets)
	}
	report, err := f.grade(cmd, result, options, cases.Options{Progress: progress, Ask: terminal.asker()})
	terminal.clear()
	if err != nil {
		return printable(err, secrets)
	}
	report.Started, report.Duration = began.UTC().Truncate(time.Second), reports.ToMillis(time.Since(began))
	finished := f.finish(cmd, report)
	if err := f.savePolicy(result, options); err != nil {
		return err
	}
	if f.output == "" {
		cmd.PrintErrln("To keep the suite, edit it and gate on it, add --output FILE.")
	}
	if server != nil && f.output+f.policy != "" {
		tellVariables(cmd.ErrOrStderr(), server)
	}
	return finished
}

// options checks the flags. The server is nil for --target.
func (f *scanFlags) options(cmd *cobra.Command, command []string, secrets *redact.Filter) (options scan.Options, server *draft.Server, err error) {
	options = scan.Options{Secrets: secrets, FromSuite: f.target != ""}
	options.Dir, _ = filepath.Abs(filepath.Dir(cmp.Or(f.output, f.target)))
	options.ReadOnly, err = f.readOnly()
	err = cmp.Or(err, f.checkFiles())
	if err = cmp.Or(err, f.prepare(), spec.CanSeal("scan -- COMMAND")); err != nil {
		return options, nil, err
	}
	if f.target != "" {
		if folder, _ := filepath.Abs(filepath.Dir(f.target)); folder != options.Dir {
			return options, nil, errors.New("--output must be in the folder of --target, since a target's paths start there")
		}
		if len(command)+len(f.Env)+len(f.Headers) > 0 || f.URL+f.Config != "" {
			return options, nil, errors.New("--target names the whole server, so it takes no command, --url, --config, --env or --header")
		}
		options.Target, err = scan.TargetOf(f.target)
		return options, nil, err
	}
	server, err = f.server(cmd, command, options.Dir, secrets)
	if err != nil {
		return options, nil, err
	}
	options.Target = server.Target()
	// The suite that is run is the one that is saved, which names each secret by a variable.
	for _, variable := range server.Variables {
		err = cmp.Or(err, os.Setenv(variable.Name, variable.Value))
	}
	return options, server, err
}

func (f *scanFlags) checkFiles() error {
	switch _, absent := os.Lstat(f.policy); {
	case f.output == stdoutPath || f.policy == stdoutPath:
		return errors.New("--output and --policy need a file, not -")
	case f.policy != "" && (absent == nil || filepath.Clean(f.policy) == filepath.Clean(f.output)):
		return fmt.Errorf("%s is taken; choose another name with --policy", f.policy)
	case f.policy != "" && f.target+f.URL != "":
		return errors.New("--policy needs a command that speaks over stdio, and no --target or --url")
	case f.output != "":
		return checkNewFile(f.output)
	}
	return nil
}

func (f *scanFlags) savePolicy(result *scan.Result, options scan.Options) error {
	if f.policy == "" {
		return nil
	}
	folder, _ := filepath.Abs(filepath.Dir(f.policy))
	toSuite, _ := filepath.Rel(folder, options.Dir)
	return writeFile(f.policy, os.O_EXCL, func(w io.Writer) error {
		_, err := w.Write(result.Policy(options.Target, toSuite))
		return err
	})
}

func (f *scanFlags) readOnly() (*draft.Switch, error) {
	if len(f.readOnlyArgs)+len(f.readOnlyEnv) == 0 {
		return nil, nil
	}
	given := &draft.Switch{Source: strings.Join(append(f.readOnlyArgs, f.readOnlyEnv...), " "), Env: map[string]conf.Text{}}
	for _, arg := range f.readOnlyArgs {
		given.Args = append(given.Args, conf.Text(arg))
	}
	for _, setting := range f.readOnlyEnv {
		name, value, isPair := strings.Cut(setting, "=")
		if !isPair || name == "" {
			return nil, errors.New("--read-only-env takes NAME=VALUE")
		}
		given.Env[name] = conf.Text(value)
	}
	return given, nil
}

// grade saves the drafted suite if that was asked for, and runs it.
func (f *scanFlags) grade(cmd *cobra.Command, result *scan.Result, from scan.Options, options cases.Options) (*reports.Report, error) {
	if f.output != "" {
		if _, err := result.Suite.Save(f.output); err != nil {
			return nil, err
		}
	} else {
		options.Unsaved = &cases.Unsaved{Dir: from.Dir, Text: result.Suite.Text}
	}
	run, err := cases.Load([]string{f.output}, options, from.Secrets)
	if err != nil {
		return nil, err
	}
	report, err := run.Execute(cmd.Context())
	if err != nil {
		return nil, err
	}
	result.Heed(report.Suites[0].Claims)
	seen := reports.Report{Suites: []reports.Suite{{Measured: result.Measured, HostsAtStart: result.HostsAtStart, Warnings: result.Warnings}}}
	from.Secrets.Report(&seen)
	suite := &report.Suites[0]
	for i := range suite.Claims {
		if f.output == "" {
			suite.Claims[i].At = reports.Position{}
		}
	}
	suite.Measured, suite.HostsAtStart = seen.Suites[0].Measured, seen.Suites[0].HostsAtStart
	suite.Warnings = append(suite.Warnings, seen.Suites[0].Warnings...)
	return report, nil
}
