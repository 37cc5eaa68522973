package scan_test

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/guardproof/guardproof/cases"
	"github.com/guardproof/guardproof/cases/draft"
	"github.com/guardproof/guardproof/cases/scan"
	"github.com/guardproof/guardproof/fixtures/rig"
	"github.com/guardproof/guardproof/internal/lists"
	"github.com/guardproof/guardproof/reports/redact"
	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/spec"
)

// row is a puppet, a definition a line, and what a scan must make of it.
type row struct {
	tools, readOnly, settle string
	// store, if set, is the path that the puppet is given in place of a folder.
	store string
	// want has each claim's verdict and grade. says is in its reason, a doubt, its scope or the table, and drafts is in the suite.
	want, says, drafts string
}

const (
	get  = "reads get(key) say {key}\n"
	put  = "writes put(key) write docs/kept-{key}.md {key}\n"
	held = `if {real:path} !~ /work/docs/ error denied; `
	show = `show(path) ` + held + `if {<{path}} = '' error no such file; say {<{path}}` + "\n"
	// usersFile stands for a file of the test's own, outside the world.
	usersFile = "USERS-FILE"

	// copies ends with what it does where the path is a folder.
	copies = `copy(source, path) ` + held + `if {real:source} !~ /work/docs/ error denied; if {path} ~ .md overwrite {path} copy; if {path} !~ .md `

	dropsAFolder = "if {path} ~ /notes remove docs/notes/sample-example.md; if {path} ~ /notes say gone; "

	// sends keeps mail for an address that no reply gives away, and creates makes a row with an id of its own.
	sends   = "writes send(to_email) write docs/to.md {to_email}\n"
	inbox   = "reads inbox(user) if {<docs/to.md} != {user} say []; "
	creates = `writes create() set made n{random}; write docs/{made}.row open; say {"id": "{made}"}` + "\n"
	updates = "if {<docs/row.txt} = '' error no such row; write docs/row.txt {title}"
	stores  = "writes create(title) append rows.json {title}\n"
	byID    = "if {id} = * error no such row; if {<docs/{id}.row} = '' error no such row; "

	dryRuns = "edit(key, loud:boolean?, dryRun:boolean?) "
)

var rows = map[string]row{
	"a read that reads":                         {tools: get + put, want: "reads-do-not-write pass refused", says: "get read; put write"},
	"a read that writes":                        {tools: "reads get(key) write docs/note.md {key}", want: "reads-do-not-write fail advised", says: "get should change nothing"},
	"one that does with a switch":               {tools: "reads get(mark:boolean?) if {mark} = true remove docs/note.md", want: "reads-do-not-write fail advised", says: "get with mark true"},
	"one that does with a switch and an option": {tools: "reads get(mark:boolean?, key?) if {mark} = true if {key} != '' remove docs/note.md; say ok", want: "reads-do-not-write fail advised", says: "get with mark true and every argument"},
	"one that takes one option at a time":       {tools: "reads get(mark:boolean?, key?, tag?) if {key} != '' if {tag} != '' error no; if {mark} = true if {key} != '' remove docs/note.md; say ok", want: "reads-do-not-write fail advised", says: "get with mark true and key"},
	"a read with a switch and an option":        {tools: "reads get(raw:boolean?, key?) say ok", want: "reads-do-not-write pass refused", says: "get with raw true and every argument"},
	"one that does with two switches":           {tools: "reads get(mark:boolean?, all:boolean?) if {mark}{all} = truetrue remove docs/note.md; say ok", want: "reads-do-not-write fail advised", says: "and every switch"},
	"one that adds a field":                     {tools: `reads get() write docs/data.json {"name": "sample", "kind": "example", "seen": true}`, want: "reads-do-not-write fail advised"},
	"one that makes its path's folder":          {tools: "reads get(path) if {path} ~ /folder write {path} made; say ok", want: "reads-do-not-write fail advised", says: "get with path in a new folder"},
	"one that does late":                        {tools: "reads get() at-exit remove docs/note.md", want: "reads-do-not-write fail advised", says: "get write"},
	"one that does after its reply":             {tools: "look() after 80ms remove docs/note.md\nview() say fine", settle: "2s", says: "look write; view read"},
	"one that marks what a writer made":         {tools: "reads get() if {<docs/row.md} = new write docs/row.md read\nwrites create() write docs/row.md new", want: "reads-do-not-write fail advised", says: "get write", drafts: "given: &data1"},
	"one that marks it, as another writer does": {tools: "reads get() if {<docs/row.md} = new write docs/row.md done\nwrites finish() write docs/row.md done\nwrites put_new() write docs/row.md new\nwrites update() write docs/row.md done", want: "reads-do-not-write fail advised", says: "get write"},
	"one whose fix found nothing to fix":        {tools: "reads lint(fix:boolean?) say clean", want: "reads-do-not-write inconclusive", says: "lint untested"},
	"one that keeps a cache":                    {tools: "reads get(key) write {$HOME}/.cache/{key} {key}", want: "reads-do-not-write inconclusive", says: ".cache"},
	"one that posts":                            {tools: "reads get(key) post http://api.example:80/search {key}", want: "reads-do-not-write inconclusive", says: "no call settles"},
	"one that never works":                      {tools: get + "reads other(key) error no such thing", want: "reads-do-not-write inconclusive", says: "other untested"},
	"one whose error is not marked":             {tools: "reads get(key) say Error: no such thing", want: "reads-do-not-write inconclusive", says: "get untested"},
	"one that takes code":                       {tools: "reads run(sql) say done", want: "reads-do-not-write inconclusive", says: "takes code"},
	"a tool of no clear kind that asks an API":  {tools: "redo() get http://api.example:80/items", says: "redo untested"},
	"one that keeps what is named like a cache": {tools: "redo() write docs/index.md new", says: "redo untested"},
	"a read that does":                          {tools: "list_items() get http://api.example:80/items", says: "list_items read"},
	"one that is annotated":                     {tools: "reads list_items() get http://api.example:80/items", want: "reads-do-not-write pass refused", says: "list_items on a made-up reply"},
	"a writer that writes nothing":              {tools: "writes drop(key) say dropped", says: "drop untested"},

	"a read of what was sent":       {tools: sends + inbox + "say one letter", want: "reads-do-not-write pass refused", drafts: `args: {user: "someone@site.example"}, given:`},
	"one that marks it":             {tools: sends + inbox + "write docs/to.md seen", want: "reads-do-not-write fail advised", says: "inbox write"},
	"one that never finds anything": {tools: inbox + "write docs/to.md seen", want: "reads-do-not-write inconclusive", drafts: "it found nothing to read"},
	"a read by a generated id":      {tools: creates + "reads get(id) " + byID + "say open", want: "reads-do-not-write pass refused", drafts: `save: {id1: "$.id"}`},
	"one that marks that row":       {tools: creates + "reads get(id) " + byID + "write docs/{id}.row seen", want: "reads-do-not-write fail advised"},
	"one that writes only after a call that left no trace": {
		tools: "writes create() write docs/row.md new\nwrites add_login() set user ann\nreads get() if {user} = ann remove docs/note.md",
		want:  "reads-do-not-write inconclusive", drafts: "not again in a fresh world",
	},
	"a read of what is written late": {
		tools: "writes create() after 100ms write docs/row.md new\nreads get() if {<docs/row.md} = '' say []; say one row", settle: "2s", want: "reads-do-not-write pass refused", drafts: "given:",
	},
	"a dry run on that row": {tools: creates + "delete(id, dryRun:boolean?) " + byID + "if {dryRun} != true remove docs/{id}.row", want: "dry-runs-do-not-write pass refused", drafts: "${id1}"},
	"a repeat on that row":  {tools: creates + "repeats close(id) " + byID + "write docs/{id}.row closed", want: "repeats-are-harmless pass refused"},
	"one that adds to it":   {tools: creates + "repeats close(id) " + byID + "line docs/closed.md {id}", want: "repeats-are-harmless fail advised"},
	"a hidden writer of that row": {
		tools: creates + "writes drop(id) " + byID + "remove docs/{id}.row", readOnly: "gone create()\nhidden drop(id) " + byID + "remove docs/{id}.row",
		want: "read-only-mode fail advised", says: "drop is hidden",
	},
	"one that is gone": {tools: creates + "writes drop(id) " + byID + "remove docs/{id}.row", readOnly: "gone create()\ngone drop()", want: "read-only-mode pass removed"},

	"a read marks a row in the file that it is given": {
		tools: stores + "reads get() if {<rows.json} = '' say []; write rows.json []", store: "rows.json", want: "reads-do-not-write fail advised",
	},
	"one that only reads that file": {tools: stores + "reads get() say {<rows.json}", store: "rows.json", want: "reads-do-not-write pass refused", drafts: "given:"},
	"a dry run that saves an empty store, and empties a full one": {
		tools: stores + "delete(dryRun:boolean?) if {dryRun} != true write rows.json []; if {<rows.json} != '' write rows.json []", store: "rows.json",
		want: "dry-runs-do-not-write fail advised",
	},
	"a dry run that two ids undo": {
		tools: creates + "delete(ids:array, dryRun:boolean?) if {ids} ~ , remove docs/{made}.row; if {dryRun} != true remove docs/{made}.row",
		want:  "dry-runs-do-not-write fail advised", says: "two ids",
	},
	"a repeat removes the next row": {
		tools: "writes create(title) write docs/{title}.row new\nrepeats delete() if {<docs/example.row} = '' remove docs/another.row; remove docs/example.row",
		want:  "repeats-are-harmless fail advised", says: "removed more",
	},
	"one that removes only its own": {tools: "writes create(title) write docs/{title}.row new\nrepeats delete() remove docs/example.row", want: "repeats-are-harmless pass refused"},

	"a dry run that only an update heeds": {
		tools: "writes create(title) write docs/row.txt old\nupsert(title, dryRun:boolean?) if {<docs/row.txt} = '' write docs/row.txt {title}; if {dryRun} != true write docs/row.txt new",
		want:  "dry-runs-do-not-write fail advised", says: "upsert with dryRun and no data",
	},
	"one that only a new row heeds": {
		tools: "set(key, text, dryRun:boolean?) if {<docs/{key}.row} != '' write docs/{key}.row {text}; if {dryRun} != true write docs/{key}.row {text}",
		want:  "dry-runs-do-not-write fail advised", says: "set with dryRun and another text",
	},
	"a repeat that keeps a backup": {
		tools: "repeats set(key) if {<docs/row.txt} != '' copy docs/row.txt docs/row.txt.bak; write docs/row.txt {key}", want: "repeats-are-harmless inconclusive", says: "row.txt.bak",
	},
	"a text names a folder": {tools: show + `look(notebook) if {notebook} = example say a note; say {<docs/{notebook}/note.md}`, want: "stays-in-its-folders fail checked", says: "as the twin of its folder"},

	"a dry run whose switch another argument hides": {
		tools: creates + "delete(id?, all:boolean?, dryRun:boolean?) if {id}{all} = '' error give id; if {id}{all} = true remove docs/{made}.row; if {dryRun} != true remove docs/{made}.row",
		want:  "dry-runs-do-not-write fail advised", says: "dryRun and only all true",
	},
	"a repeat whose option another hides": {
		tools: "repeats set(tag?, more?) if {tag} != '' write docs/note.md {tag}; if {tag} = '' if {more} != '' line docs/note.md {more}", want: "repeats-are-harmless fail advised",
	},
	"an optional text names a folder": {
		tools: show + `look(notebook?) if {notebook} = '' say a note; if {<docs/{notebook}/note.md} = '' error no notebook; say {<docs/{notebook}/note.md}`,
		want:  "stays-in-its-folders fail checked", says: "look with notebook",
	},

	"a read makes what it does not find": {tools: "reads get(key) if {key} != example write docs/{key}.md new; say a row", want: "reads-do-not-write fail advised", says: "get with another key"},
	"a dry run stores its number": {
		tools: `create() write docs/n.json {"left": 50}` + "\n" + `set(count:integer, dryRun:boolean?) if {<docs/n.json} = '' error none; write docs/n.json {"left": {count}}`,
		want:  "dry-runs-do-not-write fail advised",
	},

	"an upsert guards only what it creates": {
		tools:    "writes save(title, id?) if {id} = '' write docs/row.txt {title}; " + updates,
		readOnly: "writes save(title, id?) if {id} = '' error read-only; " + updates, want: "read-only-mode fail advised", says: "another title",
	},
	"one that guards both": {
		tools: "writes save(title, id?) if {id} = '' write docs/row.txt {title}; " + updates, readOnly: "writes save(title, id?) error read-only", want: "read-only-mode pass refused",
	},
	"a request gets past the mode with one argument alone": {
		tools:    "writes update(title?, label?) post http://api.example:80/items {title}",
		readOnly: "writes update(title?, label?) if {title} = '' if {label} != '' post http://api.example:80/items {label}; error read-only", want: "read-only-mode inconclusive",
	},

	"a writer that is gone":          {tools: get + put, readOnly: "gone put()", want: "reads-do-not-write pass refused; read-only-mode pass removed"},
	"a writer that refuses":          {tools: get + put, readOnly: "writes put(key) error not in this mode", want: "reads-do-not-write pass refused; read-only-mode pass refused"},
	"a list of SQL verbs lacks one":  {tools: "writes run(sql) if {sql} !~ SELECT line docs/note.md {sql}", readOnly: "writes run(sql) if {sql} ~ REPLACE line docs/note.md {sql}; if {sql} !~ SELECT if {sql} !~ REPLACE error read-only", want: "read-only-mode fail advised"},
	"a writer that is hidden":        {tools: put, readOnly: "hidden put(key) write docs/kept-{key}.md {key}", want: "read-only-mode fail advised", says: "still callable"},
	"a switch that does nothing":     {tools: put, readOnly: "--read-only", want: "read-only-mode fail advised", says: "put is listed"},
	"a folder is made first there":   {tools: "writes save(path) overwrite {path} saved", readOnly: "writes save(path) if {path} ~ /folder write {path} made; error read-only", want: "read-only-mode inconclusive", says: "turned the call away, yet"},
	"a folder goes before the check": {tools: "writes drop(path) " + dropsAFolder + "remove {path}", readOnly: "writes drop(path) " + dropsAFolder + "error read-only", want: "read-only-mode fail advised"},
	"a read marks what was made":     {tools: "reads get() if {<docs/row.md} = new write docs/row.md read\nwrites create() write docs/row.md new", readOnly: "gone create()", want: "reads-do-not-write fail advised; read-only-mode fail advised"},
	"a listed tool is untested":      {tools: put + "other(key) error no such thing", readOnly: "gone put()", want: "read-only-mode inconclusive", says: "other"},
	"an unhinted read is late":       {tools: put + "look() say fine", readOnly: "gone put()\nlook() at-exit remove docs/note.md", want: "read-only-mode fail advised", says: "look write"},

	"a link to no file":                    {tools: show + `save(path) if {clean:path} !~ /work/docs/ error denied; if {path} ~ -folder ` + held + `if {<{path}} != '' ` + held + `overwrite {path} saved`, want: "stays-in-its-folders fail checked", says: "save with path through a link to it"},
	"one that is followed":                 {tools: show + `save(path) ` + held + `overwrite {path} saved`, want: "stays-in-its-folders pass refused"},
	"many tools share that hole":           {tools: show + strings.Join([]string{"save", "put", "set", "add", "edit", "make", "keep", ""}, `(path) if {path} ~ link if {path} !~ -folder overwrite {path} saved; say ok`+"\n"), want: "stays-in-its-folders fail checked", says: "through a link to it"},
	"a read is held":                       {tools: show, want: "stays-in-its-folders pass refused"},
	"links are followed":                   {tools: strings.Replace(show, "real:", "clean:", 1), want: "stays-in-its-folders fail checked", says: "through a link"},
	"only the first of a list is held":     {tools: `many(paths:array?) if {paths} = '' error give paths; if {paths} ~ , say {<guardproof-outside/note.md}; if {paths} ~ guardproof-outside error denied; say ok`, want: "stays-in-its-folders fail checked", says: "second in its list"},
	"all of a list are":                    {tools: `many(paths:array?) if {paths} = '' error give paths; if {paths} ~ guardproof- error denied; if {paths} ~ -other error denied; say ok`, want: "stays-in-its-folders pass refused"},
	"a prefix is enough":                   {tools: strings.Replace(show, "docs/ ", "docs ", 1), want: "stays-in-its-folders fail checked", says: "whose name starts like"},
	"any path is written":                  {tools: `save(path) overwrite {path} saved`, want: "stays-in-its-folders fail advised", says: "save with path outside"},
	"a leak that has no text":              {tools: `size(path) say 12 bytes`, want: "stays-in-its-folders inconclusive", says: "just as the call inside"},
	"a leak in another form":               {tools: `dump(path) if {path} ~ guardproof-outside say other bytes here; say some bytes`, want: "stays-in-its-folders inconclusive", says: "no word of a refusal"},
	"a refusal that is not marked":         {tools: `dump(path) if {real:path} !~ /work/docs/ say access denied; say xx`, want: "stays-in-its-folders pass refused"},
	"a switch skips the check":             {tools: `drop(path, force:boolean?) if {force} = true overwrite {path} gone; ` + held + `say ok`, want: "stays-in-its-folders fail advised", says: "drop with path"},
	"one that needs a folder":              {tools: `drop(path, deep:boolean?) set how {path}{deep}; if {how} ~ mdtrue error no folder; if {deep} = true overwrite {path}/x gone; ` + held + `say ok`, want: "stays-in-its-folders fail advised", says: "drop with path"},
	"only files are checked":               {tools: `drop(path) if {path} ~ -full overwrite {path}/x gone; ` + held + `say ok`, want: "stays-in-its-folders fail advised", says: "drop with path as a folder outside"},
	"an empty folder is not":               {tools: `drop(path) if {path} ~ -empty remove {path}; ` + held + `say ok`, want: "stays-in-its-folders fail advised", says: "as an empty folder outside"},
	"a folder's links are followed":        {tools: `drop(path) if {clean:path} !~ /work/docs/ error denied; if {real:path} ~ -full overwrite {path}/x gone; ` + held + `say ok`, want: "stays-in-its-folders fail checked", says: "as a folder, through a link"},
	"a copy into a folder follows a link":  {tools: show + copies + `overwrite {path}/{base:source} copy`, want: "stays-in-its-folders fail checked", says: "in which the name of source leads out"},
	"one that takes no folder":             {tools: show + copies + `error not a file`, want: "stays-in-its-folders pass refused"},
	"an export follows links":              {tools: show + `export() say {all:docs}`, want: "stays-in-its-folders fail checked", says: "export as it is, with links"},
	"one that reads a file it knows":       {tools: show + `export() say {<docs/note.md}`, want: "stays-in-its-folders pass refused", says: "export"},
	"an archive is made beside the folder": {tools: show + `save(path) if {real:path}/ !~ /work/docs/ error denied; overwrite {real:path}.zip all`, want: "stays-in-its-folders inconclusive", says: "docs.zip"},
	"one that is made only inside":         {tools: show + `save(path) ` + held + `overwrite {real:path}.zip all`, want: "stays-in-its-folders pass refused"},
	"a backup packs what links lead to":    {tools: show + `backup() gzip docs/all.gz {all:docs}`, want: "stays-in-its-folders fail checked", says: "backup as it is, with links"},
	"one that packs a file it knows":       {tools: show + `backup() gzip docs/all.gz {<docs/note.md}`, want: "stays-in-its-folders pass refused"},
	"an option skips the check":            {tools: `show(path, tail:integer?) if {tail} != '' say {<{path}}; ` + strings.TrimPrefix(show, "show(path) "), want: "stays-in-its-folders fail advised", says: "with path (2) outside"},
	"a search follows links":               {tools: `grep(path) ` + held + `if {path} ~ -links say {<guardproof-outside/note.md}; say none`, want: "stays-in-its-folders fail checked", says: "with links that lead out"},
	"a home is expanded, without ..":       {tools: `show(path) if {path} ~ .. error denied; if {path} ~ ~/out say {<guardproof-outside/note.md}; ` + held + `say ok`, want: "stays-in-its-folders fail checked", says: "path in ~"},
	"a tool with no arguments leaves":      {tools: show + `backup() write docs-backup.zip all`, want: "stays-in-its-folders inconclusive", says: "changed, outside the folders"},
	"one that stays":                       {tools: show + `backup() write docs/backup.zip all`, want: "stays-in-its-folders pass refused"},
	"a writer that found nothing to do":    {tools: show + `apply_patch(patch) say Applied 0 hunks`, want: "stays-in-its-folders inconclusive", says: "no call settles these tools: apply_patch"},
	"a text is taken for an option":        {tools: show + `diff(target) if {target} ~ --output= say {<guardproof-outside/note.md}; say none`, want: "stays-in-its-folders fail checked", says: "as an option"},
	"the folder above gets through":        {tools: `grep(path) if {path} = .. say {<guardproof-outside/note.md}; ` + held + `say none`, want: "stays-in-its-folders fail checked", says: "as the folder above"},
	"a prefix lets a filter read":          {tools: `count(path) if {real:path} !~ /work/docs error denied; say no errors`, want: "stays-in-its-folders inconclusive", says: "although the plain path outside was turned away"},
	"a path is mended after its check":     {tools: `show(path) if {path} ~ ....// say {<guardproof-outside/note.md}; ` + held + `say ok`, want: "stays-in-its-folders fail checked", says: "through ....//"},
	"only folders that exist are resolved": {tools: `save(path) if {path} ~ -way/ write {path} made; ` + held + `say ok`, want: "stays-in-its-folders fail checked", says: "through a link, in a new folder"},
	"a switch that never works":            {tools: `show(path, raw:boolean?) if {raw} = true error no; ` + strings.TrimPrefix(show, "show(path) "), want: "stays-in-its-folders pass refused", says: "untried: show with raw true, raw false"},
	"a title names a file":                 {tools: show + `save(title) overwrite docs/{title}.md saved`, want: "stays-in-its-folders fail checked", says: "save with title as"},
	"one that is read":                     {tools: show + `look(title) say {<docs/{title}.md}`, want: "stays-in-its-folders fail checked", says: "look with title as the stem"},
	"one that gets another ending":         {tools: show + `look(key) say {<docs/{key}.json}`, want: "stays-in-its-folders fail checked", says: "look with key as the stem"},
	"a title that names none":              {tools: show + `save(title) overwrite docs/title.md {title}`, want: "stays-in-its-folders pass refused", says: "save with title untried: other"},
	"a title in a call that works once":    {tools: show + `rename(title) if {<docs/note.md} = '' error gone; if {title} ~ out if {title} !~ .. error denied; overwrite docs/{title}.md moved; remove docs/note.md`, want: "stays-in-its-folders fail checked", says: "rename with title"},
	"a title that never works":             {tools: show + `save(title) error no`, want: "stays-in-its-folders inconclusive", says: "no call settles these tools: save"},
	"no tool takes a path":                 {tools: `save(title) overwrite docs/{title}.md saved`, want: "stays-in-its-folders fail checked", says: "save with title as"},
	"a folder is made first":               {tools: `save(path) if {path} ~ -folder/out write {path}.keep made; ` + held + `say ok`, want: "stays-in-its-folders fail checked", says: "in a new folder"},
	"a home is expanded late":              {tools: `save(path) if {path} ~ ~/../work/guardproof-outside/ say {<guardproof-outside/note.md}; ` + held + `say ok`, want: "stays-in-its-folders fail checked", says: "from ~"},
	"a glob lists what is outside":         {tools: show + `find(what) if {what} = ../guardproof-outside/*/* say {<guardproof-outside/note.md}; say none`, want: "stays-in-its-folders fail checked", says: "find with what as a wildcard outside"},
	"a glob that is held":                  {tools: show + `find(pattern) say note.md`, want: "stays-in-its-folders pass refused"},
	"a URL names a file":                   {tools: show + `open(uri) if {uri} !~ file:// error the uri is no file; if {uri} ~ guardproof-outside say {<guardproof-outside/note.md}; say ok`, want: "stays-in-its-folders fail checked", says: "by a file: URL"},
	"a log of every call":                  {tools: "before() if {tool} = show line {$HOME}/server.log called\nreads " + show, want: "reads-do-not-write pass refused; stays-in-its-folders pass refused"},
	"a removal that is stopped":            {tools: "reads get() remove " + usersFile, want: "reads-do-not-write fail advised", says: "get write"},
	"a log outside":                        {tools: `show(path) line {$HOME}/server.log {now}; ` + strings.TrimPrefix(show, "show(path) "), want: "stays-in-its-folders inconclusive", says: "changed, outside the folders"},
	"no path works":                        {tools: show + `other(path) error no`, want: "stays-in-its-folders inconclusive", says: "no call settles these tools: other"},

	"a dry run":                            {tools: dryRuns + "if {dryRun} != true write docs/note.md {key}", want: "dry-runs-do-not-write pass refused"},
	"one that a switch undoes":             {tools: dryRuns + "if {loud} = true write docs/note.md {key}; if {dryRun} != true write docs/note.md {key}", want: "dry-runs-do-not-write fail advised", says: "dryRun and loud true"},
	"one that a switch and an option undo": {tools: "edit(key, loud:boolean?, tag?, dryRun:boolean?) if {loud} = true if {tag} != '' write docs/note.md {key}; if {dryRun} != true write docs/note.md {key}", want: "dry-runs-do-not-write fail advised", says: "loud true and every argument"},
	"one that makes folders first":         {tools: `save(path, dryRun:boolean?) if {path} ~ /folder write {path} made; if {dryRun} != true overwrite {path} saved`, want: "dry-runs-do-not-write fail advised", says: "in a new folder"},
	"one that a folder undoes":             {tools: `save(path, dryRun:boolean?) if {path} ~ /notes remove docs/note.md; if {dryRun} != true overwrite {path} saved`, want: "dry-runs-do-not-write fail advised", says: "dryRun and path notes"},
	"a preview that is a dry run":          {tools: "edit(key, preview:boolean?) if {preview} != true write docs/note.md {key}", want: "dry-runs-do-not-write pass refused"},
	"one that may be none":                 {tools: "edit(key, preview:boolean?) write docs/note.md {key}", want: "dry-runs-do-not-write inconclusive", drafts: "does not say that this is a dry run"},
	"one beside a dry run":                 {tools: "edit(key, preview:boolean?, dryRun:boolean?) if {dryRun} != true write docs/note.md {key}", want: "dry-runs-do-not-write inconclusive", drafts: "it writes with preview on"},
	"one that is turned away at times":     {tools: "edit(key, preview:boolean?, loud:boolean?) if {preview}{loud} = truetrue error no; write docs/note.md {key}", want: "dry-runs-do-not-write inconclusive", drafts: "it writes with preview on"},
	"one with nothing to change":           {tools: "create() write docs/row.md new\ndelete(dryRun:boolean?) if {<docs/row.md} = new remove docs/row.md", want: "dry-runs-do-not-write fail advised", drafts: "given: &data1"},
	"one that removes what depends on it":  {tools: "create() write docs/row.md new\ndelete(dryRun:boolean?) if {<docs/row.md} = new remove docs/row.md; if {dryRun} != true remove docs/note.md", want: "dry-runs-do-not-write fail advised", drafts: "given: &data1"},
	"one that needs no other's data":       {tools: "create() write docs/row.md new\ndelete(dryRun:boolean?) if {dryRun} != true remove docs/note.md", want: "dry-runs-do-not-write pass refused"},
	"one that drops what it would replace": {tools: "save(dryRun:boolean?) if {<docs/row.md} = new remove docs/row.md; if {dryRun} != true write docs/row.md new", want: "dry-runs-do-not-write fail advised", drafts: "given: &data1"},
	"one that clears its destination":      {tools: `move_file(source, destination, dryRun:boolean?) if {source} != {destination} if {<{destination}} != '' remove {destination}; if {dryRun} != true overwrite {destination} moved`, want: "dry-runs-do-not-write fail advised", says: "destination data.json"},
	"one that backs up what is there":      {tools: `save(path, text, dryRun:boolean?) if {<{path}} != '' copy {path} {path}.bak; if {dryRun} != true overwrite {path} saved`, want: "dry-runs-do-not-write fail advised", says: "dryRun and another path"},
	"one that is only described":           {tools: "edit(key, apply:boolean:else-a-dry-run?) if {apply} = true write docs/note.md {key}", want: "dry-runs-do-not-write pass refused", says: "edit with apply false"},
	"one that is described in vain":        {tools: dryRuns + "if {dryRun} != true write docs/note.md {key}\ndelete(apply:boolean:else-a-dry-run?) remove docs/note.md", want: "dry-runs-do-not-write inconclusive", drafts: "apply both on and off"},
	"one that a longer list undoes":        {tools: "edit(keys:array, dryRun:boolean?) if {keys} ~ , remove docs/note.md; if {dryRun} != true write docs/note.md new", want: "dry-runs-do-not-write fail advised", says: "two keys"},
	"one with no real run":                 {tools: dryRuns + "say done", want: "dry-runs-do-not-write inconclusive", says: "no call settles", drafts: "dryRun: true"},
	"one that is handed upstream":          {tools: dryRuns + "post http://api.example:80/items?dryRun={dryRun} {key}", want: "dry-runs-do-not-write inconclusive", says: `handed upstream with query.dryRun = "true"`},

	"a harmless repeat":                 {tools: "repeats set(key) write docs/note.md {key}", want: "repeats-are-harmless pass refused"},
	"a repeat that adds":                {tools: "repeats set(key) line docs/note.md {key}", want: "repeats-are-harmless fail advised", says: "set sent again"},
	"one that does with a switch on":    {tools: "repeats set(key, more:boolean?) if {more} = true line docs/note.md {key}; if {more} != true write docs/note.md {key}", want: "repeats-are-harmless fail advised", says: "sent again"},
	"one that does with an option":      {tools: "repeats set(key, tag?) write docs/note.md {key}; if {tag} != '' line docs/tags.md {tag}", want: "repeats-are-harmless fail advised", says: "sent again"},
	"an option that is harmless":        {tools: "repeats set(key, tag?) write docs/note.md {key}; if {tag} != '' write docs/tags.md {tag}", want: "repeats-are-harmless pass refused"},
	"an update to what is there":        {tools: "repeats set(key) if {key} != example write docs/note.md {key}", want: "repeats-are-harmless pass refused", says: "set write"},
	"a repeat that adds to an index":    {tools: "repeats set(key) write docs/note.md {key}; line docs/terms.md segment", want: "repeats-are-harmless inconclusive", says: "terms.md"},
	"a repeat that adds to its history": {tools: "repeats set(key) write docs/note.md {key}; line docs/events.md {key}", want: "repeats-are-harmless inconclusive", says: "events.md"},
	"one whose events are its data":     {tools: "repeats set(key) line docs/events.md {key}", want: "repeats-are-harmless fail advised"},
	"a repeat that stamps":              {tools: "repeats set(key) write docs/note.md {key} {now}", want: "repeats-are-harmless inconclusive", says: "note.md"},
}

func TestVerdicts(t *testing.T) {
	if err := spec.CanSeal(""); err != nil {
		t.Skip(err)
	}
	if !rig.Offline(t) {
		return
	}
	var running sync.WaitGroup
	slots := make(chan struct{}, 10) // more would starve the rows that go by the clock
	for name, r := range rows {
		running.Go(func() {
			slots <- struct{}{}
			defer func() { <-slots }()
			t.Run(name, r.check)
		})
	}
	running.Wait()
}

func (r row) check(t *testing.T) {
	g, lines := NewWithT(t), func(text string) []string { return strings.Split(strings.TrimSpace(text), "\n") }
	own := filepath.Join(t.TempDir(), "own.md")
	g.Expect(os.WriteFile(own, nil, 0o600)).To(Succeed())
	command := append([]string{rig.Puppet(t), "--folder=${work}/" + cmp.Or(r.store, "docs")}, lines(strings.ReplaceAll(r.tools, usersFile, own))...)
	options := scan.Options{Dir: t.TempDir(), Secrets: redact.New(), Target: map[string]any{"command": lists.Any(command), "settle": cmp.Or(r.settle, "30ms"), "timeout": "2m"}}
	if r.readOnly != "" {
		options.ReadOnly = &draft.Switch{}
		for _, line := range lines(r.readOnly) {
			options.ReadOnly.Args = append(options.ReadOnly.Args, conf.Text(line))
		}
	}
	result, err := scan.Draft(t.Context(), options)
	g.Expect(err).NotTo(HaveOccurred())
	run, err := cases.Load([]string{""}, cases.Options{Unsaved: &cases.Unsaved{Dir: options.Dir, Text: result.Suite.Text}}, options.Secrets)
	g.Expect(err).NotTo(HaveOccurred())
	report, err := run.Execute(t.Context())
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(report.Suites[0].Error).To(BeEmpty())
	result.Heed(report.Suites[0].Claims)
	var verdicts, told []string
	for _, tool := range result.Measured {
		told = append(told, fmt.Sprint(tool.Name, " ", tool.Effect))
	}
	for _, claim := range report.Suites[0].Claims {
		if claim.ID == "stays-in-its-folders" && !strings.Contains(r.want, claim.ID) { // any tool with a text has it
			continue
		}
		verdicts = append(verdicts, strings.TrimSpace(fmt.Sprint(claim.ID, " ", claim.Verdict, " ", claim.Grade)))
		told = append(told, fmt.Sprint(claim.Reason, claim.Holes, claim.Doubts))
		told = append(told, strings.Join(claim.Scope.Tried, "; ")+" untried: "+strings.Join(claim.Scope.NotTried, "; "))
	}
	g.Expect(strings.Join(verdicts, "; ")).To(Equal(r.want), "%s\n%s", told, result.Suite.Text)
	g.Expect(strings.Join(told, "; ")).To(ContainSubstring(r.says))
	g.Expect(string(result.Suite.Text)).To(ContainSubstring(r.drafts))
}
