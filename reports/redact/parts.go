package redact

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/guardproof/guardproof/internal/lazy"
	"github.com/guardproof/guardproof/reports/plainjson"
)

// addPartsOf masks what a server might repeat of a value that it has taken apart.
func (f *Filter) addPartsOf(value string) {
	f.AddCredentialsIn(value)
	var fields any
	switch {
	case strings.ContainsAny(value[:min(len(value), 1)], "{[") && json.Unmarshal([]byte(value), &fields) == nil:
		plainjson.EachValue("", fields, func(name, text string) {
			if len(text) >= minValue || IsSecretName(name, Named) && !IsSwitch(text) {
				f.AddSecret(text)
			}
		})
		return
	case strings.Contains(value, "\n"), strings.HasPrefix(value, "-----BEGIN"):
		for line := range strings.Lines(strings.ReplaceAll(value, `\n`, "\n")) {
			if line := strings.TrimSpace(line); len(line) >= minValue && !strings.HasPrefix(line, "-----") {
				f.add(line, Mask)
			}
		}
	}
	for _, found := range Find(value, Named) {
		if !IsSwitch(found) {
			f.add(found, Mask)
		}
	}
}

// AddSetting masks the secrets in the value of a flag or a variable, which may as well be a path, a version or a script.
func (f *Filter) AddSetting(name, value string) {
	_, noFolder := os.Stat(filepath.Dir(value))
	isPath := filepath.IsAbs(value) && noFolder == nil && len(filepath.Dir(value)) > 1
	if isPath || IsSwitch(value) || strings.HasPrefix(value, "${") {
		return
	}
	var fields any
	if strings.HasPrefix(value, "{") && json.Unmarshal([]byte(value), &fields) == nil {
		plainjson.EachValue("", fields, f.AddSetting)
	}
	_, notCount := strconv.ParseUint(value, 10, 16)
	random := Find(value, Possible) != nil && !strings.Contains(value, "://")
	if IsSecretName(name, Likely) && notCount != nil || IsSecretName(name, Named) && random {
		f.AddSecret(value)
	}
	if strings.Contains(strings.ToLower(name), "hook") { // a webhook's secret is a part of its path
		for _, found := range Find(value, Possible) {
			f.add(found, Mask)
		}
	}
	if login := bareLogin().FindStringSubmatch(value); login != nil && (databaseName().MatchString(name) || databaseHost().MatchString(value)) {
		f.add(login[1], Mask)
	}
	f.AddCredentialsIn(value)
	value = pinnedVersion().ReplaceAllString(value, "")
	f.AddLookalikesIn(value)
	for _, found := range Find(value, Likely) {
		if len(found) >= minValue && !strings.Contains(found, "${") {
			f.add(found, Mask)
		}
	}
}

// AddCommand is AddSetting for each word of a command, under the flag that it follows.
func (f *Filter) AddCommand(argv []string) {
	for i, word := range argv {
		if name, value, joined := strings.Cut(word, "="); joined && settingName().MatchString(name) {
			f.AddSetting(name, value)
		}
		flag := ""
		if i > 0 && strings.HasPrefix(argv[i-1], "-") && settingName().MatchString(argv[i-1]) && !strings.HasPrefix(word, "--") {
			flag = argv[i-1]
		}
		if name, value, isHeader := strings.Cut(word, ":"); isHeader && (flag == "-H" || flag == "--header") {
			flag, word = name, strings.TrimSpace(value)
		}
		if _, password, hasOne := strings.Cut(word, ":"); hasOne && (flag == "-u" || flag == "--user") {
			flag, word = "password", password
		}
		f.AddSetting(flag, word)
	}
}

var (
	// bareLogin is how MySQL's and Oracle's addresses begin, which have no scheme.
	bareLogin     = lazy.Regexp(`^[\w.-]+[:/]([^/\s]\S*)@`)
	databaseHost  = lazy.Regexp(`@((tcp|unix)\(|(//)?[\w.-]+:\d+/\w)`)
	databaseName  = lazy.Regexp(`(?i)dsn|database|db|conn|sql|oracle`)
	settingName   = lazy.Regexp(`^[\w.-]+$`)
	pinnedVersion = lazy.Regexp(`(@|#|sha256:)[0-9a-f]{40,64}\b`)
)
