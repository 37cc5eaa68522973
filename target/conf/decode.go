package conf

import (
	"encoding"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Decoder fills typed values from nodes, and gathers every error instead of stopping at the first.
type Decoder struct {
	// Static holds the variables that are known while loading.
	Static Vars
	// OnEnv, if set, is told of each environment variable that is read, and of its value.
	OnEnv func(name, value string)
	// Draft accepts unfinished values: missing keys, unset variables, and what Validators would refuse.
	Draft bool

	errors Errors
	uses   []Use
}

// Custom is a type that reads itself.
type Custom interface{ DecodeConf(d *Decoder, n Node) }

// Validator is a struct with rules that span its keys. It is called once they are decoded.
type Validator interface{ Validate(d *Decoder) }

// Fail records an error. The hint may be empty.
func (d *Decoder) Fail(at Pos, message, hint string) {
	d.errors = append(d.errors, Error{at, message, hint})
}

// Err returns every error so far as Errors, or nil.
func (d *Decoder) Err() error { return slices.Clone(d.errors).OrNil() }

// Decode fills the value that target points to.
func (d *Decoder) Decode(n Node, target any) { d.decode(n, reflect.ValueOf(target).Elem()) }

func (d *Decoder) decode(n Node, v reflect.Value) {
	if v.Kind() == reflect.Pointer {
		v.Set(reflect.New(v.Type().Elem()))
		v = v.Elem()
	}
	switch target := v.Addr().Interface().(type) {
	case Custom:
		target.DecodeConf(d, n)
	case *Node:
		*target = n
	case *time.Duration:
		if text, ok := d.word(n, "a duration"); ok {
			var err error
			*target, err = time.ParseDuration(text)
			if err != nil || *target < 0 {
				d.mismatch(n, "a duration", "write it with a unit, such as 500ms, 30s or 2m")
			}
		}
	case encoding.TextUnmarshaler:
		if text, ok := d.word(n, "text"); ok {
			if err := target.UnmarshalText([]byte(text)); err != nil {
				d.Fail(n.Pos(), err.Error(), "")
			}
		}
	default:
		d.decodeKind(n, v)
	}
}

func (d *Decoder) decodeKind(n Node, v reflect.Value) {
	switch v.Kind() {
	case reflect.Struct:
		d.decodeStruct(n, v)
	case reflect.Slice:
		if n.IsNull() {
			d.mismatch(n, "a list", "write [] for an empty one")
			return
		}
		items := n.Items()
		v.Set(reflect.MakeSlice(v.Type(), len(items), len(items)))
		for i, item := range items {
			d.decode(item, v.Index(i))
		}
	case reflect.Map:
		if !n.IsMap() {
			d.mismatch(n, "a mapping", "")
			return
		}
		v.Set(reflect.MakeMap(v.Type()))
		for _, entry := range n.Entries() {
			key, value := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
			d.decode(entry.Key, key)
			d.decode(entry.Value, value)
			v.SetMapIndex(key, value)
		}
	case reflect.String:
		text, _ := d.word(n, "text")
		v.SetString(text)
	case reflect.Bool:
		if text, ok := d.word(n, "true or false"); ok {
			if !strings.EqualFold(text, "true") && !strings.EqualFold(text, "false") {
				d.mismatch(n, "true or false", "")
			}
			v.SetBool(strings.EqualFold(text, "true"))
		}
	case reflect.Int:
		if text, ok := d.word(n, "a whole number"); ok {
			number, err := strconv.Atoi(text)
			if err != nil || number < 0 {
				d.mismatch(n, "a whole number", "")
			}
			v.SetInt(int64(number))
		}
	case reflect.Float64:
		if text, ok := d.word(n, "a number"); ok {
			number, err := strconv.ParseFloat(text, 64)
			if err != nil || number < 0 || strings.ContainsAny(text, "nN") { // NaN and Inf
				d.mismatch(n, "a number, zero or more", "")
			}
			v.SetFloat(number)
		}
	default:
		panic("conf: cannot decode into " + v.Type().String())
	}
}

// scalar returns a value's text as typed.
func (d *Decoder) scalar(n Node, want string) (string, bool) {
	if n.IsMap() || n.IsList() || n.IsNull() {
		d.mismatch(n, want, "")
		return "", false
	}
	d.checkTag(n)
	return n.yaml.Value, true
}

// checkTag catches text such as `!important`, which YAML reads as a tag and drops.
func (d *Decoder) checkTag(n Node) {
	if !slices.Contains([]string{"!!str", "!!int", "!!float", "!!bool", "!!null", "!!timestamp", "!!map", "!!seq", mergeTag}, n.yaml.Tag) {
		d.Fail(n.Pos(), fmt.Sprintf("unknown YAML tag %s", n.yaml.Tag), "quote text that starts with !")
	}
}

// word returns a scalar that is needed while loading, so only static variables may be in it.
func (d *Decoder) word(n Node, want string) (string, bool) {
	text, ok := d.scalar(n, want)
	if !ok || !strings.Contains(text, "${") {
		return text, ok
	}
	errorsBefore, usesBefore := len(d.errors), len(d.uses)
	d.scanVariables(text, n.Pos())
	for _, use := range d.uses[usesBefore:] {
		d.Fail(use.Pos, fmt.Sprintf("${%s} cannot be used here", use.Name), "only ${env.NAME} and ${suite} can; write $${ for the characters ${")
	}
	d.uses = d.uses[:usesBefore]
	text, _ = Text(text).Expand(d.Static)
	return text, len(d.errors) == errorsBefore
}

func (d *Decoder) mismatch(n Node, want, hint string) {
	d.Fail(n.Pos(), fmt.Sprintf("expected %s, found %s", want, n.describe()), hint)
}
