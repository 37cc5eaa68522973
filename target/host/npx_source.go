package host

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

var (
	// localPackage splits a package that is a relative path from what comes before it.
	localPackage = regexp.MustCompile(`^((?:--package=)?(?:file:)?)(\..*|[^-/].*\.(?:tgz|tar|tar\.gz))$|^((?:--package=)?file:)([^/].*)$`)
	// sourceSetting is a flag, variable or line of .npmrc that decides which code a package's name stands for.
	sourceSetting = regexp.MustCompile(`(?i)^(--|npm_config_)?((@[^=]+:)?registry|tag|before) *=`)
)

// withOwnCopy keeps apart packages that have one name and two sources. npx files a package under the words
// that named it, so the later install would replace the earlier, and a suite would grade another's server.
func (s *Scratch) withOwnCopy(c Command) Command {
	command, understood := parseNpx(c.Argv)
	if !understood {
		return c
	}
	folder := cmp.Or(c.Dir, s.Work)
	c.Argv = slices.Clone(c.Argv)
	for i := 1; i < len(c.Argv)-len(command.args); i++ {
		c.Argv[i] = absolutePackage(folder, c.Argv[i])
	}
	sources := slices.Concat(command.flags, launcherVariables(c), fileLines(filepath.Join(folder, ".npmrc")), fileLines(npmSetting(c.Env, "userconfig")))
	sources = slices.DeleteFunc(sources, func(setting string) bool { return !sourceSetting.MatchString(setting) })
	if len(sources) == 0 || npmSetting(c.Env, "cache") != "" {
		return c
	}
	usual := npmSetting(s.environment(nil, ""), "cache")
	if usual == "" {
		return c
	}
	sum := sha256.Sum256([]byte(strings.Join(sources, "\n")))
	return c.withDefault("NPM_CONFIG_CACHE", filepath.Join(usual, "guardproof", fmt.Sprintf("%x", sum[:8])))
}

func absolutePackage(folder, word string) string {
	parts := localPackage.FindStringSubmatch(word)
	if parts == nil {
		return word
	}
	before, path := parts[1]+parts[3], filepath.Join(folder, parts[2]+parts[4])
	if !Exists(path) {
		return word
	}
	return before + path
}

func npmSetting(env map[string]string, name string) string {
	return cmp.Or(env["npm_config_"+name], env["NPM_CONFIG_"+strings.ToUpper(name)])
}

func fileLines(path string) []string {
	text, _ := os.ReadFile(path) // a missing file sets nothing
	return strings.Split(string(text), "\n")
}
