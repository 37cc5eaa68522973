package conf

import "reflect"

// Walk calls visit for each T inside root, in the order of the fields. It does not look inside a T.
func Walk[T any](root any, visit func(T)) { walk(reflect.ValueOf(root), visit) }

func walk[T any](v reflect.Value, visit func(T)) {
	if !v.IsValid() || v.IsZero() {
		return
	}
	switch v.Type() {
	case reflect.TypeFor[T]():
		visit(v.Interface().(T))
		return
	case reflect.TypeFor[Meta](), reflect.TypeFor[Pos](), reflect.TypeFor[Data]():
		return
	}
	switch v.Kind() {
	case reflect.Struct:
		for i := range v.NumField() {
			if field := v.Field(i); field.CanInterface() {
				walk(field, visit)
			}
		}
	case reflect.Pointer, reflect.Interface:
		walk(v.Elem(), visit)
	case reflect.Slice, reflect.Map:
		for _, item := range v.Seq2() {
			walk(item, visit)
		}
	default:
	}
}
