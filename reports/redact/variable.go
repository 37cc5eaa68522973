package redact

import "github.com/guardproof/guardproof/reports"

var versionNumber = lazyRegexp(`^(?:latest|v?\d{1,8}(?:\.\d{1,8}){1,2}(?:-(?:alpha|beta|rc|pre|dev|next)(?:\.?\d{1,8})?)?)$`)

// isPublic reports whether a variable's value is of the few kinds that are no secret.
func isPublic(name, value string) bool {
	return !IsSecretName(name, Named) && (versionNumber().MatchString(value) || IsSwitch(value))
}

// Variable is a variable as a report may hold it: with its value only if that is a version number or a switch.
func (f *Filter) Variable(name, value string) reports.Variable {
	if isPublic(name, value) && f.String(value) == value {
		return reports.Variable{Name: name, Value: &value}
	}
	return reports.Variable{Name: name}
}
