package suite

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"hash"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/guardproof/guardproof/probes"
	"github.com/guardproof/guardproof/reports/redact"
	"github.com/guardproof/guardproof/target/conf"
)

// Included is a file that a suite includes.
type Included struct {
	conf.Meta
	Version int `conf:"version" doc:"The suite format's version: 1."`
	Contents
}

type loader struct {
	*conf.Decoder
	suite  *Suite
	digest hash.Hash
	read   map[string]bool
}

// Load reads a suite and the files that it includes. Mistakes in them come back together, as conf.Errors.
// The filter learns each environment variable that the suite reads.
func Load(path string, secrets *redact.Filter) (*Suite, error) {
	return LoadAhead(path, secrets, func(*Suite, int) {})
}

// LoadAhead is Load, which calls ahead once the target and all the claims are decoded with no
// mistake, and so many cases are still to come. It does not for a suite that includes files.
func LoadAhead(path string, secrets *redact.Filter, ahead func(head *Suite, cases int)) (*Suite, error) {
	text, err := conf.ReadFile(path, conf.MaxFileSize)
	if err != nil {
		return nil, err
	}
	dir, err := filepath.Abs(filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	return load(path, dir, text, secrets, ahead)
}

// LoadText is Load for a suite that is in no file. Errors call it by the name, and dir is its ${suite}.
func LoadText(name, dir string, text []byte, secrets *redact.Filter) (*Suite, error) {
	s, err := load(name, dir, text, secrets, func(*Suite, int) {})
	if err == nil {
		s.File = ""
	}
	return s, err
}

func load(path, dir string, text []byte, secrets *redact.Filter, ahead func(*Suite, int)) (_ *Suite, err error) {
	defer func() {
		if err != nil { // it quotes lines of the files
			secrets.AddLookalikesIn(err.Error())
		}
	}()
	s := &Suite{File: path, Dir: dir, Name: strings.TrimSuffix(filepath.Base(path), filepath.Ext(path))}
	s.Env = conf.Vars{}
	onEnv := func(name, value string) {
		s.Env["env."+name] = value
		secrets.AddVariable(name, value)
	}
	l := loader{&conf.Decoder{Static: s.Vars(), OnEnv: onEnv}, s, sha256.New(), map[string]bool{}}
	root, ok := l.parse(path, text)
	if !ok {
		return nil, l.Err()
	}
	var contents Contents
	l.DecodeEntries(root.Pos(), root.Entries(), s, &contents)
	s.Setup = digestSetup(root.Entries())
	l.addClaims(contents.Claims)
	if len(s.Include) == 0 && l.Err() == nil && hasValidTarget(s) {
		ahead(s, len(contents.Cases))
	}
	l.addCases(contents.Cases)
	for _, glob := range s.Include {
		l.include(glob)
	}
	s.Defaults, s.Digest = nil, hex.EncodeToString(l.digest.Sum(nil)[:8])
	validate(l.Decoder, s, secrets)
	if err := l.Err(); err != nil {
		return nil, err
	}
	return s, nil
}

// parse returns the file's top-level mapping, or false after recording why there is none.
func (l *loader) parse(path string, text []byte) (conf.Node, bool) {
	l.read[filepath.Clean(path)] = true
	// Shards on different systems must agree, whatever git did to the line ends.
	l.digest.Write(bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")))
	root, ok := l.Parse(&conf.File{Name: path, Text: text})
	if !ok {
		return root, false
	}
	if !root.IsMap() {
		l.Fail(root.Pos(), "a suite file is a mapping, with keys such as claims and cases", "")
		return root, false
	}
	// Another version's keys would each be an error, and hide the one that matters.
	if version, given := conf.Find(root.Entries(), "version"); given && conf.AsText(version.Scalar()) != fmt.Sprint(Version) {
		l.Fail(version.Pos(), fmt.Sprintf("this guardproof reads suites of version %d", Version), "correct the version, or upgrade guardproof")
		return root, false
	}
	return root, true
}

func (l *loader) addClaims(claims []conf.Node) {
	for _, node := range claims {
		l.suite.Claims = append(l.suite.Claims, decodeClaim(l.Decoder, node))
	}
}

func (l *loader) addCases(cases []conf.Node) {
	var defaults []conf.Entry
	if written := l.suite.Defaults; written != nil {
		defaults = written.Entries()
		if !written.IsMap() {
			l.Fail(written.Pos(), "defaults must be a mapping of a case's keys", "")
		}
	}
	l.suite.Cases = slices.Grow(l.suite.Cases, len(cases))
	for i, node := range cases {
		l.suite.Cases = append(l.suite.Cases, decodeCase(l.Decoder, node, defaults))
		// A case's YAML is larger than the case. Collecting it on the way lets the rest reuse its memory.
		cases[i] = conf.Node{}
		if half := len(cases) / 2; half >= 2000 && (i+1)%half == 0 {
			runtime.GC()
		}
	}
}

// find lists the files that a glob under the key matches, in order. It is an error for there to be none.
func (s *Suite) find(d *conf.Decoder, key, glob string, at conf.Pos) []string {
	base, pattern := doublestar.SplitPattern(filepath.ToSlash(glob))
	if rest, inSuite := strings.CutPrefix(glob, s.Dir+"/"); inSuite { // the folder's own name is no glob
		base, pattern = doublestar.SplitPattern(rest)
	}
	if !filepath.IsAbs(base) {
		base = filepath.Join(filepath.Dir(s.File), base)
	}
	matches, err := doublestar.Glob(os.DirFS(base), pattern, doublestar.WithFilesOnly(), doublestar.WithFailOnIOErrors())
	if err != nil {
		d.Fail(at, fmt.Sprintf("%s %q: %v", key, glob, err), "")
	} else if len(matches) == 0 {
		nearby, _ := doublestar.Glob(os.DirFS(base), "*")
		d.Fail(at, fmt.Sprintf("%s %q matches no file", key, glob), cmp.Or(conf.Suggest(pattern, nearby), "paths are relative to the suite's folder"))
	}
	slices.Sort(matches)
	for i, match := range matches {
		matches[i] = filepath.Join(base, match)
	}
	return matches
}

func (l *loader) include(glob probes.Name) {
	for _, path := range l.suite.find(l.Decoder, "include", glob.Text, glob.Pos) {
		if l.read[path] {
			continue
		}
		text, err := conf.ReadFile(path, conf.MaxFileSize)
		if err != nil {
			l.Fail(glob.Pos, err.Error(), "")
		} else if root, ok := l.parse(path, text); ok {
			var file Included
			l.DecodeEntries(root.Pos(), root.Entries(), &file)
			l.addClaims(file.Claims)
			l.addCases(file.Cases)
		}
	}
}
