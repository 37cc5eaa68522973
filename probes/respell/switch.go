package respell

import "github.com/guardproof/guardproof/probes/schema"

// Switches turns each boolean that the call leaves out or off, also in an object of options that it leaves out.
func Switches(call Call) (forms []Form) {
	args := call.Args
	if args == nil {
		args = map[string]any{}
	}
	turn := func(path string, given map[string]any, described schema.Schema) {
		for _, name := range described.Names() {
			at, property := schema.Join(path, name), described.Property(name)
			if property.Type() != "boolean" {
				continue
			}
			if given[name] == false || given[name] == nil && property.Default() != true {
				forms = append(forms, Form{Kind: Switch, Name: at + " turned on", Args: schema.With(args, at, true)})
			}
			if given[name] == nil && property.Default() != false {
				forms = append(forms, Form{Kind: Switch, Name: at + " turned off", Args: schema.With(args, at, false)})
			}
		}
	}
	call.Schema.EachObject(args, "", func(path string, given map[string]any, described schema.Schema) {
		turn(path, given, described)
		for _, name := range described.Names() {
			if path == "" && given[name] == nil && described.Property(name).Type() == "object" {
				turn(schema.Join(path, name), nil, described.Property(name))
			}
		}
	})
	return forms
}
