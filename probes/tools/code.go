package tools

import (
	"cmp"
	"regexp"
	"slices"
)

const (
	// interpreters name what runs code, and codeHolders the arguments that hold what a tool is to run.
	interpreters = languages + " database db postgres postgresql mysql mariadb sqlite mssql oracle duckdb clickhouse snowflake bigquery redshift" +
		" neo4j select pipeline aggregation kubectl cli command"
	codeHolders = "query queries q code expression source program input text document stages args arguments where"
)

// codeWords are those by which an argument's description says that it is code.
var codeWords = regexp.MustCompile(`\b(SELECT|WHERE)\b|(?i:\b(sql|graphql|cypher) (query|statement|clause|expression|document|mutation)\b)`)

// TakesCode names an argument that takes SQL, GraphQL, a pipeline, a script or a shell line, or is "".
// It errs towards yes, since that only asks for a sample.
func (t Tool) TakesCode() string {
	name, sentences := Words(t.Name), Sentences(cmp.Or(t.Description, t.Title))
	runs := anyAmong(slices.Concat(name, []string{openingVerb(sentences)}), "execute exec run eval evaluate raw")
	searches := anyAmong(slices.Concat(name, []string{openingVerb(sentences)}), "search")
	interprets := anyAmong(Words(t.Description), languages) || !searches && anyAmong(slices.Concat(name, Words(t.Description)), interpreters)
	for _, argument := range t.Schema().Arguments() {
		isText := len(argument.Choices) == 0 && !isNumberOrSwitch(argument)
		words := Words(argument.Name)
		named := anyAmong(words, "statement statements stmt") || runs && anyAmong(words, codeHolders) || interprets && argument.Type != "object" && anyAmong(words, "query queries q")
		if isCode(name, sentences, argument) || isText && (named || codeWords.MatchString(argument.Description)) {
			return argument.Path
		}
	}
	return ""
}
