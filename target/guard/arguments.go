package guard

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/google/jsonschema-go/jsonschema"
)

// MaxArguments is the most that a call's arguments may take, in bytes of JSON.
const MaxArguments = 64 << 10

const (
	maxToolName = 128
	maxIndexed  = 256
	maxProblem  = 400
)

type inputSchema struct {
	schema   *jsonschema.Schema
	resolved *jsonschema.Resolved
}

func newInputSchema[In any]() (*inputSchema, error) {
	typ := reflect.TypeFor[In]()
	if typ.Kind() != reflect.Struct {
		return nil, errors.New("its input type must be a struct")
	}
	schema, err := jsonschema.For[In](nil)
	if err != nil {
		return nil, err
	}
	for _, field := range reflect.VisibleFields(typ) {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		name = cmp.Or(name, field.Name)
		if property := schema.Properties[name]; property != nil {
			if err := limit(property, field.Tag, slices.Contains(schema.Required, name)); err != nil {
				return nil, fmt.Errorf("field %s: %w", field.Name, err)
			}
		}
	}
	resolved, err := schema.Resolve(nil)
	return &inputSchema{schema, resolved}, err
}

func limit(property *jsonschema.Schema, tag reflect.StructTag, required bool) error {
	if required && property.Type == "string" {
		property.MinLength = new(1)
	}
	for value := range strings.FieldsFuncSeq(tag.Get("enum"), func(r rune) bool { return r == ',' }) {
		property.Enum = append(property.Enum, value)
	}
	if text, ok := tag.Lookup("maxLength"); ok {
		most, err := strconv.Atoi(text)
		property.MaxLength = &most
		return err
	}
	return nil
}

// decode returns the typed input, and the one spelling that equal inputs share.
func decode[In any](input *inputSchema, arguments []byte) (in In, canonical []byte, err error) {
	err = input.validate(arguments)
	if err == nil {
		err = json.Unmarshal(arguments, &in)
	}
	if err == nil {
		canonical, err = json.Marshal(in)
	}
	if err != nil {
		return in, nil, Refuse(CodeInvalidArguments, "%s", abridge(strings.TrimPrefix(err.Error(), "validating root: "), maxProblem))
	}
	return in, canonical, nil
}

// parseArguments refuses JSON that two readers could take in two ways.
func parseArguments(arguments []byte, limit int) (values map[string]any, err error) {
	if len(arguments) > limit {
		return nil, fmt.Errorf("the arguments take %d bytes, and the limit is %d", len(arguments), limit)
	}
	if !utf8.Valid(arguments) {
		return nil, errors.New("the arguments are not UTF-8")
	}
	// Go would merge two values of one name, and the schema would see only the last.
	if err := scan(json.NewDecoder(bytes.NewReader(arguments))); err != nil {
		return nil, err
	}
	if err := json.Unmarshal(arguments, &values); err != nil || values == nil {
		return nil, errors.New("the arguments must be a JSON object")
	}
	return values, nil
}

func (input *inputSchema) validate(arguments []byte) error {
	values, err := parseArguments(arguments, MaxArguments)
	if err != nil {
		return err
	}
	if err := input.resolved.Validate(values); err != nil {
		return err
	}
	for _, name := range input.schema.Required {
		if text, ok := values[name].(string); ok && strings.TrimSpace(text) == "" {
			return fmt.Errorf("%s is blank", name)
		}
	}
	return nil
}

// scan reads one value, and rejects a repeated name or a NUL, which PostgreSQL cannot store.
func scan(decoder *json.Decoder) error {
	token, err := decoder.Token()
	if text, ok := token.(string); ok && strings.ContainsRune(text, 0) {
		return errors.New("a string holds a NUL character")
	}
	opening, ok := token.(json.Delim)
	if !ok {
		return err
	}
	seen := map[json.Token]bool{}
	for decoder.More() {
		if opening == '{' {
			name, err := decoder.Token()
			if err != nil {
				return err
			}
			if seen[name] {
				return fmt.Errorf("%q is given twice", name)
			}
			seen[name] = true
		}
		if err := scan(decoder); err != nil {
			return err
		}
	}
	_, err = decoder.Token()
	return err
}

// auditable is JSON as the audit record keeps it, whatever was sent.
func auditable(value []byte, limit int) json.RawMessage {
	if len(value) > limit || !utf8.Valid(value) || !json.Valid(value) {
		return fmt.Appendf(nil, `{"omitted_bytes":%d,"sha256":%q}`, len(value), digest(value))
	}
	return value
}

// abridge keeps both ends of a long text, since a schema error has the cause after the value.
func abridge(text string, most int) string {
	if len(text) <= most {
		return text
	}
	return strings.ToValidUTF8(text[:most/2]+"…"+text[len(text)-most/2:], "")
}

// indexable replaces a name that is too long for an index with its hash.
func indexable(name string) string {
	if len(name) > maxIndexed {
		return digest([]byte(name))
	}
	return name
}

func digest(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }
