package schema

// Keyword is what the first branch that has a keyword says under it, or nil.
func (s Schema) Keyword(name string) any {
	for _, branch := range s.branches {
		if value, given := branch[name]; given {
			return value
		}
	}
	return nil
}
