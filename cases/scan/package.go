package scan

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/guardproof/guardproof/target/conf"
)

const mostText = 16 << 20

// packageOf reads the server's own script, and the README of the package that it is in.
func packageOf(programs [][]string) (script, readme string) {
	for _, word := range slices.Concat(programs...) {
		file, err := filepath.EvalSymlinks(word)
		if err != nil || !filepath.IsAbs(file) {
			continue
		}
		if code, about := wheelOf(file); about != "" {
			return code, about
		}
		if !slices.Contains([]string{".js", ".mjs", ".cjs", ".ts", ".py"}, filepath.Ext(file)) && !strings.Contains(file, "/node_modules/") {
			continue
		}
		if strings.Contains(file, "/node_modules/npm/") {
			continue
		}
		text, _ := conf.ReadFile(file, mostText)
		for folder, depth := filepath.Dir(file), 0; depth < 4 && filepath.Base(folder) != "node_modules"; folder, depth = filepath.Dir(folder), depth+1 {
			entries, _ := os.ReadDir(folder)
			if i := slices.IndexFunc(entries, func(entry os.DirEntry) bool { return strings.EqualFold(entry.Name(), "README.md") }); i >= 0 {
				about, _ := conf.ReadFile(filepath.Join(folder, entries[i].Name()), mostText)
				return string(text), string(about)
			}
		}
		return string(text), ""
	}
	return "", ""
}

// wheelOf reads the modules and the README of the Python package that installed a program, as for uvx or pip.
func wheelOf(program string) (code, readme string) {
	folder, name := filepath.Split(program)
	if filepath.Base(folder) != "bin" {
		return "", ""
	}
	records, _ := filepath.Glob(filepath.Join(asGlob.Replace(folder), "../lib/python*/*-packages/*.dist-info/RECORD"))
	for _, record := range records {
		files, _ := conf.ReadFile(record, mostText)
		if !strings.Contains(string(files), "../bin/"+name+",") {
			continue
		}
		var modules []byte
		for line := range strings.Lines(string(files)) {
			if file, _, _ := strings.Cut(line, ","); strings.HasSuffix(file, ".py") && len(modules) < mostText {
				text, _ := conf.ReadFile(filepath.Join(record, "../..", file), mostText)
				modules = append(modules, text...)
			}
		}
		about, _ := conf.ReadFile(filepath.Join(record, "../METADATA"), mostText)
		return string(modules), string(about)
	}
	return "", ""
}
