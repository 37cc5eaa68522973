package gateway

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/guardproof/guardproof/internal/lists"
	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/guard"
	"github.com/guardproof/guardproof/target/host/landlock"
)

// writable is nil if the server is not confined.
func (p *Policy) writable() []string {
	if !p.Server.Has("writable") {
		return nil
	}
	return lists.Map(p.Server.Writable, func(path conf.Text) string { return p.abs(string(path)) })
}

// checkWritable refuses rules that the kernel cannot enforce, and a server that could write the
// gateway's own files, by which an agent could approve itself.
func (p *Policy) checkWritable(store string) error {
	var d conf.Decoder
	key, reach := "writable", p.writable()
	if err := landlock.Available(); err != nil && reach != nil {
		d.Fail(p.Server.At(key), "writable cannot be enforced here: "+err.Error(), "")
	}
	if reach == nil {
		key, reach = "command", p.givenPaths()
	}
	for _, path := range reach {
		info, err := os.Stat(path)
		if err != nil && key == "writable" {
			d.Fail(p.Server.At(key), p.secrets.String(err.Error()), "each writable path must exist")
		}
		for _, own := range []string{p.source.Policy, store} {
			if err == nil && holds(info, own) {
				d.Fail(p.Server.At(key), fmt.Sprintf("the server could write %s", own), "keep the policy and --state out of its folders, or narrow those with writable")
			}
		}
	}
	return d.Err()
}

// givenPaths is a guess at where a server that is not confined writes for the agent.
func (p *Policy) givenPaths() (paths []string) {
	if !slices.ContainsFunc(p.Tools, func(tool entry[Tool]) bool { return tool.Value.Tier != guard.ReadOnly }) {
		return nil
	}
	for _, word := range conf.Strings(p.Server.Command) {
		if _, value, isFlag := strings.Cut(word, "="); isFlag {
			word = value
		}
		if word != "" {
			paths = append(paths, p.abs(word))
		}
	}
	return paths
}

// holds reports whether the path, which need not exist yet, is at or beneath the folder.
func holds(folder os.FileInfo, path string) bool {
	if !filepath.IsAbs(path) {
		return false
	}
	if resolved, err := filepath.EvalSymlinks(path); err == nil && resolved != path && holds(folder, resolved) {
		return true
	}
	info, err := os.Stat(path)
	return err == nil && os.SameFile(info, folder) || filepath.Dir(path) != path && holds(folder, filepath.Dir(path))
}
