package conf

import (
	"reflect"

	"github.com/guardproof/guardproof/internal/lists"
)

// Expand returns a deep copy of value in which every Text and Data has its variables replaced.
// The result must not be expanded again.
func Expand[T any](value T, vars Vars) (T, error) {
	e := expander{vars: vars}
	e.inPlace(reflect.ValueOf(&value).Elem())
	return value, e.err
}

type expander struct {
	vars Vars
	err  error
}

// inPlace expands v, first replacing each pointer, slice and map in it with a copy.
func (e *expander) inPlace(v reflect.Value) {
	if v.IsZero() {
		return
	}
	switch target := v.Addr().Interface().(type) {
	case *Meta, *Pos, *Node:
		return
	case *Text:
		*target = Text(AsText(e.json(string(*target))))
		return
	case *Data:
		target.Value = e.json(target.Value)
		return
	}
	switch v.Kind() {
	case reflect.Struct:
		for i := range v.NumField() {
			if field := v.Field(i); field.CanSet() {
				e.inPlace(field)
			}
		}
	case reflect.Pointer:
		v.Set(e.copyOf(v.Elem()).Addr())
	case reflect.Slice:
		v.Set(reflect.AppendSlice(reflect.MakeSlice(v.Type(), 0, v.Len()), v))
		for i := range v.Len() {
			e.inPlace(v.Index(i))
		}
	case reflect.Map:
		expanded := reflect.MakeMapWithSize(v.Type(), v.Len())
		for key, value := range v.Seq2() {
			expanded.SetMapIndex(e.copyOf(key), e.copyOf(value))
		}
		v.Set(expanded)
	default:
	}
}

func (e *expander) copyOf(v reflect.Value) reflect.Value {
	duplicate := reflect.New(v.Type()).Elem()
	duplicate.Set(v)
	e.inPlace(duplicate)
	return duplicate
}

func (e *expander) json(value any) any {
	switch value := value.(type) {
	case string:
		expanded, err := expandText(value, e.vars)
		if err != nil {
			e.err = err
			return value
		}
		return expanded
	case []any:
		return lists.Map(value, e.json)
	case map[string]any:
		object := make(map[string]any, len(value))
		for key, item := range value {
			object[AsText(e.json(key))] = e.json(item)
		}
		return object
	}
	return value
}
