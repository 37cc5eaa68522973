package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

// stdoutPath is the file name that stands for standard output.
const stdoutPath = "-"

// destination is where a flag sends one format: a file, stdoutPath, or nowhere if path is empty.
type destination struct{ flag, path string }

func (d *destination) addFlag(cmd *cobra.Command, what string) {
	cmd.Flags().StringVar(&d.path, d.flag, "", "write "+what+" to `FILE`, or to stdout with -")
}

// checkDestinations refuses, before any work is done, what could not be written or would overwrite
// an input or another output. It changes no file.
func checkDestinations(destinations []destination, inputs []string) error {
	for i, d := range destinations {
		if d.path == "" {
			continue
		}
		for _, earlier := range destinations[:i] {
			if d.path == stdoutPath && earlier.path == stdoutPath {
				return fmt.Errorf("--%s and --%s cannot both go to stdout: give one of them a file", earlier.flag, d.flag)
			}
			if sameFile(d.path, earlier.path) {
				return fmt.Errorf("--%s and --%s both name %s", earlier.flag, d.flag, d.path)
			}
		}
		if d.path == stdoutPath {
			continue
		}
		for _, input := range inputs {
			if sameFile(d.path, input) {
				return fmt.Errorf("--%s would overwrite %s, which this command reads", d.flag, input)
			}
		}
		// In 'run --json *.yaml' the flag swallows the first suite, and in '--json --html x' a flag.
		if ext := strings.ToLower(filepath.Ext(d.path)); ext == ".yaml" || ext == ".yml" || strings.HasPrefix(d.path, "--") {
			return fmt.Errorf("--%s needs a file to write, or - for stdout, but is followed by %s", d.flag, d.path)
		}
		if err := checkWritable(d.path); err != nil {
			return fmt.Errorf("--%s: %w", d.flag, err)
		}
	}
	return nil
}

func sameFile(a, b string) bool {
	if a == "" || b == "" {
		return false
	}
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	if errA == nil && errB == nil {
		return infoA.Mode().IsRegular() && os.SameFile(infoA, infoB)
	}
	absA, _ := filepath.Abs(a)
	absB, _ := filepath.Abs(b)
	return absA == absB
}

func checkWritable(path string) error {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return checkFolderWritable(path)
	case info.IsDir():
		return fmt.Errorf("cannot write %s: it is a folder", path)
	case !info.Mode().IsRegular():
		return nil // a device, or a pipe whose reader would take our closing it for the end
	}
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return cannotWrite(path, err)
	}
	return file.Close()
}

func checkFolderWritable(path string) error {
	file, err := os.CreateTemp(filepath.Dir(path), ".guardproof-")
	if err != nil {
		return cannotWrite(path, err)
	}
	return errors.Join(file.Close(), os.Remove(file.Name()))
}

func cannotWrite(path string, err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("cannot write %s: the folder %s does not exist", path, filepath.Dir(path))
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return fmt.Errorf("cannot write %s: %w", path, err)
}

// write renders to the destination, if there is one.
func (d destination) write(cmd *cobra.Command, render func(io.Writer) error) error {
	switch d.path {
	case "":
		return nil
	case stdoutPath:
		return render(cmd.OutOrStdout())
	}
	return writeFile(d.path, os.O_TRUNC, render)
}

// writeFile renders into a file that is opened with mode, os.O_TRUNC or os.O_APPEND.
func writeFile(path string, mode int, render func(io.Writer) error) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|mode, 0o666)
	if err != nil {
		return cannotWrite(path, err)
	}
	buffered := bufio.NewWriterSize(file, 1<<16)
	if err := errors.Join(render(buffered), buffered.Flush(), file.Close()); err != nil {
		return cannotWrite(path, err)
	}
	return nil
}

// humanOutput is where the text for a person goes: stderr, if a report has taken stdout.
func humanOutput(cmd *cobra.Command, destinations []destination) io.Writer {
	if slices.ContainsFunc(destinations, func(d destination) bool { return d.path == stdoutPath }) {
		return cmd.ErrOrStderr()
	}
	return cmd.OutOrStdout()
}
