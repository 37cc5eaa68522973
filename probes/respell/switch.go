package respell

import "github.com/guardproof/guardproof/probes/schema"

// switchForms turns on each boolean that the tool has and the call leaves out or off, also in an object of options that it leaves out.
func switchForms(call Call) (forms []Form) {
	args := call.Args
	if args == nil {
		args = map[string]any{}
	}
	turnOn := func(path string, given map[string]any, described schema.Schema) {
		for _, name := range described.Names() {
			if on, _ := given[name].(bool); !on && described.Property(name).Type() == "boolean" {
				at := schema.Join(path, name)
				forms = append(forms, Form{Name: at + " turned on", Args: schema.With(args, at, true)})
			}
		}
	}
	call.Schema.EachObject(args, "", func(path string, given map[string]any, described schema.Schema) {
		turnOn(path, given, described)
		for _, name := range described.Names() {
			if path == "" && given[name] == nil && described.Property(name).Type() == "object" {
				turnOn(schema.Join(path, name), nil, described.Property(name))
			}
		}
	})
	return forms
}
