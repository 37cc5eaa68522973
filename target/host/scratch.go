// Package host runs things on this machine: scratch folders, processes, containers and ports.
// Whatever it starts, it can end. It may change.
package host

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
)

// Scratch is the folders of one world, and the owner of everything that was started in it.
type Scratch struct {
	// Work is the working directory, with symlinks resolved. Home is the HOME of started
	// processes, and Bin is first on their PATH.
	Work, Home, Bin string
	// Root holds them all.
	Root string
	// Private is for the harness's own files.
	Private string
	// Project, if set, is the folder from which the user's own programs and their versions are looked for.
	Project string
	// Umask is the permissions that a new file or folder does not get.
	Umask fs.FileMode

	temp string
	// claim is held until Remove, and tells other runs that the folder is in use.
	claim *os.File

	mu           sync.Mutex
	removed      bool
	trees        int
	processes    []*Process
	installed    []string
	linkedCopies atomic.Int64
	image        string // of the last container, whose engine can remove what it wrote
	shared       sync.Once
}

const scratchPrefix = "guardproof-"

// FolderPattern matches the folder of any Scratch that has the name, such as work.
func FolderPattern(name string) *regexp.Regexp {
	temp, _ := filepath.Abs(os.TempDir())
	if resolved, err := filepath.EvalSymlinks(temp); err == nil {
		temp = resolved
	}
	return regexp.MustCompile(regexp.QuoteMeta(strings.ToValidUTF8(filepath.Join(temp, scratchPrefix), "\uFFFD")) + `\d+[/\\]` + name + `\b`)
}

// NewScratch makes the folders under the system's temporary folder.
func NewScratch() (*Scratch, error) {
	sweptOnce.Do(sweep)
	made, err := os.MkdirTemp("", scratchPrefix)
	if err != nil {
		return nil, fmt.Errorf("make a scratch folder: %w", err)
	}
	s := &Scratch{}
	if err := s.layOut(made); err != nil {
		return nil, errors.Join(fmt.Errorf("make a scratch folder: %w", err), os.RemoveAll(made))
	}
	return s, nil
}

const claimFile = "private/claim"

var sweptOnce sync.Once

// sweep removes the folders of runs that were killed.
func sweep() {
	entries, _ := os.ReadDir(os.TempDir())
	for _, entry := range entries {
		root := filepath.Join(os.TempDir(), entry.Name())
		if entry.IsDir() && strings.HasPrefix(entry.Name(), scratchPrefix) && isAbandoned(root, filepath.Join(root, claimFile)) {
			_ = RemoveAll(root)
		}
	}
}

func (s *Scratch) layOut(root string) (err error) {
	root, err = filepath.Abs(root)
	if err != nil {
		return err
	}
	s.Root, err = filepath.EvalSymlinks(root)
	if err != nil {
		return err
	}
	for name, path := range map[string]*string{"work": &s.Work, "home": &s.Home, "bin": &s.Bin, "tmp": &s.temp, "private": &s.Private} {
		*path = filepath.Join(s.Root, name)
		if err := os.Mkdir(*path, fs.ModePerm); err != nil {
			return err
		}
	}
	info, err := os.Stat(s.Work)
	if err != nil {
		return err
	}
	s.Umask = fs.ModePerm &^ info.Mode()
	s.claim, err = claim(filepath.Join(s.Root, claimFile))
	return err
}

// OwnFiles lists the paths under Root that are the harness's.
func (s *Scratch) OwnFiles() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return append([]string{s.Private}, s.installed...)
}

// Paths lists all that is under Root now, the harness's own files aside, and says which are folders.
func (s *Scratch) Paths() map[string]bool {
	paths := map[string]bool{}
	_ = filepath.WalkDir(s.Root, func(path string, entry fs.DirEntry, _ error) error {
		if path == s.Private {
			return filepath.SkipDir
		}
		paths[path] = entry != nil && entry.IsDir()
		return nil
	})
	return paths
}

var errRemoved = errors.New("the world has ended")

// own hands a process to the scratch, or kills it if Remove came first.
func (s *Scratch) own(p *Process) error {
	s.mu.Lock()
	removed := s.removed
	if !removed {
		s.processes = append(s.processes, p)
	}
	s.mu.Unlock()
	if removed {
		p.Kill()
		return errRemoved
	}
	return nil
}

// Remove ends every process and container that was started here, daemons included,
// and deletes the folders. It may be called again.
func (s *Scratch) Remove() error {
	s.mu.Lock()
	processes, trees, image := s.processes, s.trees, s.image
	s.removed, s.processes, s.trees = true, nil, 0
	s.mu.Unlock()

	var errs []error
	for _, p := range processes {
		p.Kill()
		p.stdout.Close()
		errs = append(errs, p.killErr)
	}
	if trees > 0 {
		errs = append(errs, killStrays(s.marks()))
	}
	defer s.claim.Close()
	if onWindows { // an open file cannot be removed there
		s.claim.Close()
	}
	err := RemoveAll(s.Root)
	if err != nil && image != "" {
		err = s.removeAsEngine(image)
		if err == nil {
			err = RemoveAll(s.Root)
		}
	}
	if err != nil {
		errs = append(errs, fmt.Errorf("remove the scratch folder: %w", err))
	}
	return errors.Join(errs...)
}

// RemoveAll is os.RemoveAll for trees that may have read-only folders.
func RemoveAll(path string) error {
	if os.RemoveAll(path) == nil {
		return nil
	}
	_ = filepath.WalkDir(path, func(path string, entry fs.DirEntry, _ error) error {
		if entry != nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700)
		}
		return nil
	})
	return os.RemoveAll(path)
}
