package draft

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/guardproof/guardproof/cases/suite"
	"github.com/guardproof/guardproof/probes/schema"
	"github.com/guardproof/guardproof/probes/tools"
	"github.com/guardproof/guardproof/reports"
	"github.com/guardproof/guardproof/reports/redact"
	"github.com/guardproof/guardproof/target/conf"
)

// SchemaFile is the name of the JSON Schema that is kept beside a drafted suite, for editors.
const SchemaFile = "suite.schema.json"

// NewSuite is a drafted suite.
type NewSuite struct {
	Text []byte
	// Claims counts the drafted claims. Case is the id of the case that runs at once, if there is one.
	Claims int
	Case   string
}

// Draft writes a suite for the server. As written, it allows no write and skips every claim.
func (s *Server) Draft(listing *Listing) (*NewSuite, error) {
	d := &drafter{ids: map[string]int{}, quoted: map[string]bool{}}
	readOnly, mode, found := s.readOnly(listing, d)
	if found {
		d.claims = append(d.claims, readOnly)
	}
	d.addFolders(s.written, listing.Tools)
	for _, tool := range listing.Tools {
		if !surelyReads(tool) {
			d.addTool(tool)
		}
	}
	d.addInstructions(listing.Instructions)
	if i := slices.IndexFunc(listing.Tools, func(t tools.Tool) bool { return t.Class.Effect != reports.Read }); i >= 0 && len(d.claims) == 0 {
		example := sampled{listing.Tools[i].Name, schema.Parse(listing.Tools[i].InputSchema).Arguments()}.guard()
		example.ID, example.Needs = d.newID("first claim"), "something that the vendor says cannot happen, and a value for each FILL_IN"
		d.claims = append(d.claims, example)
	}

	var out page
	out.comment("", "Drafted by guardproof init, which called no tool. To grade a claim: allow writes,\nreplace each FILL_IN in the claim, and remove its skip.")
	out.line("version: %d", suite.Version)
	if name := cmp.Or(s.name, listing.Name); name != "" {
		out.line("name: %s", flow(excerpt(name)))
	}
	s.writeTarget(&out, mode)
	writeTools(&out, listing.Tools)
	writeClaims(&out, d.claims)
	made := &NewSuite{Claims: len(d.claims)}
	if tool, found := harmlessCall(listing.Tools); found {
		made.Case = d.newID(tool, "answers")
		out.line("\ncases:\n  - id: %s\n    steps:\n      - {call: %s, expect: {error: false}}", made.Case, plainKey(tool))
	}
	made.Text = out.Bytes()
	return made, made.check()
}

func (n *NewSuite) check() error {
	var reader conf.Decoder
	if _, ok := reader.Parse(&conf.File{Name: "the draft", Text: n.Text}); !ok || len(n.Text) > conf.MaxFileSize {
		return errors.New("this tool list does not fit in a suite: a name in it, or the whole, is too long")
	}
	return nil
}

// surelyReads is true if the inference says so, and any hint agrees.
func surelyReads(tool tools.Tool) bool {
	if tool.Class.Effect != reports.Read {
		return false
	}
	inferred, _ := tools.Infer(tool.Tool)
	return inferred == reports.Read
}

// harmlessCall picks a tool that a case may call with no arguments and without allow_writes.
func harmlessCall(listed tools.List) (name string, found bool) {
	for _, tool := range listed {
		arguments := schema.Parse(tool.InputSchema).Arguments()
		words := tools.Words(tool.Name)
		revealing := redact.IsSecretName(tool.Name, redact.Named) || slices.Contains(words, "env") || slices.Contains(words, "config")
		needsValue := slices.ContainsFunc(arguments, func(a schema.Argument) bool { return a.Required && a.Path == a.Name })
		if !tool.IsRead() || needsValue || revealing || found && len(arguments) > 0 || !surelyReads(tool) {
			continue
		}
		name, found = tool.Name, true
		if len(arguments) == 0 {
			break
		}
	}
	return name, found
}

// Save writes the suite, and beside it the schema that its first line names. It replaces no file,
// and reports whether a schema that was already there differs from this version's.
func (n *NewSuite) Save(path string) (staleSchema bool, err error) {
	err = createFile(path, slices.Concat([]byte("# yaml-language-server: $schema=./"+SchemaFile+"\n"), n.Text))
	if errors.Is(err, fs.ErrExist) {
		return false, Exists(path)
	} else if err != nil {
		return false, err
	}
	schemaPath, schema := filepath.Join(filepath.Dir(path), SchemaFile), suite.Schema()
	err = createFile(schemaPath, schema)
	if errors.Is(err, fs.ErrExist) {
		there, _ := conf.ReadFile(schemaPath, conf.MaxFileSize)
		return strings.ReplaceAll(string(there), "\r\n", "\n") != string(schema), nil
	}
	return false, err
}

// Exists is the refusal to write a suite over a file.
func Exists(path string) error {
	return fmt.Errorf("%s exists and was left as it is; choose another name with --output", path)
}

// createFile writes a new file whole or not at all. If there is one already, the error is fs.ErrExist.
func createFile(path string, text []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	_, err = file.Write(text)
	err = errors.Join(err, file.Close())
	if err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}
