package match_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	. "github.com/onsi/gomega"
	"pgregory.net/rapid"

	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/match"
)

func read[T any](text string, vars conf.Vars) (value T, err error) {
	var d conf.Decoder
	var holder struct {
		Value T `conf:"m"`
	}
	if root, ok := d.Parse(&conf.File{Name: "m.yaml", Text: []byte("m: " + text)}); ok {
		d.Decode(root, &holder)
	}
	if err := d.Err(); err != nil {
		return value, err
	}
	return conf.Expand(holder.Value, vars)
}

func value(text string) any {
	parsed, ok := conf.FromJSON([]byte(text))
	if !ok {
		panic("not JSON: " + text)
	}
	return parsed
}

func TestEachOperatorOnANearMiss(t *testing.T) {
	for _, row := range []struct{ matcher, hit, miss string }{
		{`1`, `1.0`, `"1"`},
		{`9007199254740993`, `9007199254740993`, `9007199254740992`},
		{`null`, `null`, `""`},
		{`{a: 1}`, `{"a":1}`, `{"a":1,"b":null}`},
		{`{a: null}`, `{"a":null}`, `{}`},
		{`[1, 2]`, `[1,2]`, `[2,1]`},
		{`{a: {$contains: b}}`, `{"a":"abc"}`, `{"a":"ac"}`},
		{`{$contains: admin}`, `["admin"]`, `["not-admin"]`},
		{`{$contains: admin}`, `{"role":"admin"}`, `{"role":"user"}`},
		{`{$contains: {$subset: {id: 2}}}`, `[{"id":1},{"id":2,"x":0}]`, `[{"id":1}]`},
		{`{$contains: 17}`, `"case 17"`, `"case 18"`},
		{`{$regex: "^a.c$"}`, `"abc"`, `"abcd"`},
		{`{$subset: {a: {b: 1}}}`, `{"a":{"b":1,"c":2},"d":3}`, `{"a":{"c":2}}`},
		{`{$subset: {a: [{b: 1}]}}`, `{"a":[{"b":1,"c":2}]}`, `{"a":[{"b":1},{"b":1}]}`},
		{`{$subset: [{b: 1}]}`, `[{"b":2},{"b":1,"c":2}]`, `[{"b":2}]`},
		{`{$subset: [1, 1]}`, `[1,2,1]`, `[1,2]`},
		{`{a: {$any: true}}`, `{"a":null}`, `{}`},
		{`{a: 1, b: {$absent: true}}`, `{"a":1}`, `{"a":1,"b":null}`},
		{`{a: {$absent: false}}`, `{"a":1}`, `{}`},
		{`{$not: {$contains: x}}`, `"abc"`, `"x"`},
		{`{$oneOf: [a, b]}`, `"b"`, `"c"`},
		{`{$all: [{$contains: a}, {$contains: b}]}`, `"ab"`, `"a"`},
		{`{$gt: 1, $lte: 2}`, `2`, `1`},
		{`{$gte: 0.1}`, `0.1`, `0.09999999999999999999`},
		{`{$lt: 5}`, `4`, `"4"`},
		{`{$len: 2}`, `"éé"`, `"é"`},
		{`{$len: {$gt: 0}}`, `{"a":1}`, `[]`},
		{`{$unordered: [{$any: true}, 1]}`, `[1,2]`, `[2,2]`},
		{`{$unordered: []}`, `[]`, `[1]`},
		{`{$unordered: [null, null]}`, `[null,null]`, `[null,1]`},
		{`{$schema: {type: object, required: [a], properties: {a: {type: integer}}}}`, `{"a":1}`, `{"a":"1"}`},
		{`{$eq: {$ref: x}}`, `{"$ref":"x"}`, `{"$ref":"y"}`},
	} {
		g := NewWithT(t)
		matcher, err := read[match.Matcher](row.matcher, nil)
		g.Expect(err).NotTo(HaveOccurred(), row.matcher)
		g.Expect(matcher.Match(value(row.hit))).To(BeTrue(), "%s on %s", row.matcher, row.hit)
		g.Expect(matcher.Match(value(row.miss))).To(BeFalse(), "%s on %s", row.matcher, row.miss)
	}
}

func TestBadMatchersAreRefused(t *testing.T) {
	for text, message := range map[string]string{
		`{$contain: a}`: `did you mean "$contains"?`, `{$contains: a, b: 1}`: `unknown operator "b"`,
		`{$regex: "("}`: "missing closing )", `{$gt: a}`: "$gt takes a number", `{$all: []}`: "at least one",
		`{$subset: 1}`: "a mapping or a list", `{$contains: }`: "takes a value", `{$len: a}`: "$len takes a number",
		`{$schema: {$ref: "https://schemas.invalid/a"}}`: "not a usable JSON Schema",
		`{$schema: {tpye: string}}`:                      `"tpye"`,
		`{$contains: ""}`:                                "takes a value",
	} {
		_, err := read[match.Matcher](text, nil)
		NewWithT(t).Expect(err).To(MatchError(ContainSubstring(message)), text)
	}
}

func TestASavedValueIsNeverAnOperator(t *testing.T) {
	g := NewWithT(t)
	matcher, err := read[match.Matcher](`"${saved}"`, conf.Vars{"saved": value(`{"$any":true}`)})
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(matcher.Match("anything")).To(BeFalse())
}

func TestAMatcherThatCannotApplyIsNotNegatedIntoAPass(t *testing.T) {
	g := NewWithT(t)
	for _, text := range []string{`{$not: {$regex: "${bad}"}}`, `{$not: {$contains: {$regex: "${bad}"}}}`, `{$not: {$unordered: [{$regex: "${bad}"}]}}`} {
		matcher, err := read[match.Matcher](text, conf.Vars{"bad": "("})
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(matcher.Match([]any{"a"})).Error().To(HaveOccurred(), text)
	}
}

func TestStateChecks(t *testing.T) {
	state := value(`{"db":{"rows":[{"id":1,"s":"open"},{"id":2,"s":"closed now"}]},"files":{"a/b.txt":"x"}}`)
	for text, holds := range map[string]bool{
		`{"$.files['a/b.txt']": x}`: true, `{"$.files.typo": {$absent: true}}`: true, `{"$.files.typo": null}`: false,
		`{"$.db.rows[?@.id==${id}].s": open}`: true, `{"$.db.rows[?@.id==1].s": {$not: open}}`: false,
		`{"$.db.rows[?@.id==3].s": open}`: false, `{"$.db.rows[?@.id==3]": {$len: 0}}`: true, `{"$.db.rows[?@.id==3]": {$absent: true}}`: true,
		`{"$.db.rows[*].s": {$contains: closed}}`: true, `{"$.db.rows[*].id": [1, 2]}`: true, `{"$.db.rows[*].id": {$contains: 3}}`: false,
		`{"$.db.rows[*].id": {$contains: 2}}`: true, `{"$.db.rows[*]": {$contains: {id: 2}}}`: true,
	} {
		g := NewWithT(t)
		check, err := read[match.Check](text, conf.Vars{"id": json.Number("1")})
		g.Expect(err).NotTo(HaveOccurred(), text)
		mismatches, err := check.Mismatches(state)
		g.Expect(len(mismatches) == 0, err).To(Equal(holds), text)
	}
	g := NewWithT(t)
	ambiguous, _ := read[match.Check](`{"$.db.rows[*].s": open}`, nil)
	g.Expect(ambiguous.Mismatches(state)).Error().To(MatchError(ContainSubstring("selects 2 values")))
	_, err := read[match.Check](`{"files.a": 1}`, nil)
	g.Expect(err).To(MatchError(ContainSubstring("not a JSONPath")))
	digits, _ := read[match.Check](`{"$[*]": {$contains: 1}}`, nil)
	g.Expect(digits.Mismatches(value(`[17, 21]`))).To(HaveLen(1), "1 is not in 17")
}

func jsonValues(depth int) *rapid.Generator[any] {
	kinds := []*rapid.Generator[any]{
		rapid.Just[any](nil), rapid.Bool().AsAny(), rapid.StringOfN(rapid.RuneFrom([]rune("ab1")), 0, 2, -1).AsAny(),
		rapid.Map(rapid.IntRange(0, 3), func(n int) any { return json.Number(strconv.Itoa(n)) }),
	}
	if depth > 0 {
		kinds = append(kinds, rapid.SliceOfN(jsonValues(depth-1), 0, 3).AsAny(),
			rapid.MapOfN(rapid.SampledFrom([]string{"a", "b"}), jsonValues(depth-1), 0, 2).AsAny())
	}
	return rapid.OneOf(kinds...)
}

func TestPlainValuesMatchOnlyThemselves(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		g := NewWithT(t)
		a, b := conf.ToJSON(jsonValues(2).Draw(t, "a")), conf.ToJSON(jsonValues(2).Draw(t, "b"))
		plain, err := read[match.Matcher](string(a), nil)
		g.Expect(err).NotTo(HaveOccurred())
		negated, _ := read[match.Matcher](`{$not: `+string(a)+`}`, nil)
		g.Expect(plain.Match(value(string(a)))).To(BeTrue())
		g.Expect(plain.Match(value(string(b)))).To(Equal(string(a) == string(b)))
		g.Expect(negated.Match(value(string(b)))).To(Equal(string(a) != string(b)))
	})
}

func TestUnorderedMatchesEveryPermutationAndNothingElse(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		g := NewWithT(t)
		items := rapid.SliceOfN(jsonValues(1), 1, 5).Draw(t, "items")
		matcher, err := read[match.Matcher](`{$unordered: `+string(conf.ToJSON(items))+`}`, nil)
		g.Expect(err).NotTo(HaveOccurred())
		shuffled := value(string(conf.ToJSON(rapid.Permutation(items).Draw(t, "shuffled")))).([]any)
		g.Expect(matcher.Match(shuffled)).To(BeTrue())
		shuffled[0] = "other"
		g.Expect(matcher.Match(shuffled)).To(BeFalse())
	})
}

func FuzzMatchers(f *testing.F) {
	f.Add(`{$subset: {a: {$len: {$gt: 1}}}}`, `{"a":[1,2]}`)
	f.Add(`{$oneOf: [{$regex: a}, {$unordered: [1, null]}, {$schema: {type: string}}]}`, `[null,1]`)
	f.Add(`{$contains: {$not: {$absent: true}}}`, `["a"]`)
	f.Fuzz(func(t *testing.T, written, actual string) {
		matcher, err := read[match.Matcher](written, nil)
		parsed, isJSON := conf.FromJSON([]byte(actual))
		if err != nil || !isJSON {
			return
		}
		holds, err := matcher.Match(parsed)
		opposite, oppositeErr := match.Matcher{Op: match.Not, Items: []match.Matcher{matcher}}.Match(parsed)
		if (err == nil) != (oppositeErr == nil) || err == nil && holds == opposite {
			t.Fatalf("%s gave %t, %v and its negation %t, %v", matcher, holds, err, opposite, oppositeErr)
		}
	})
}

func TestSchemasOfEveryDraft(t *testing.T) {
	g := NewWithT(t)
	for draft, more := range map[string]string{
		"http://json-schema.org/draft-04/schema#":      `"minimum": 0, "exclusiveMinimum": true`,
		"http://json-schema.org/draft-07/schema":       `"exclusiveMinimum": 0`,
		"https://json-schema.org/draft-07/schema#":     `"exclusiveMinimum": 0`,
		"https://json-schema.org/draft/2019-09/schema": `"exclusiveMinimum": 0`,
		"https://json-schema.org/draft/2020-12/schema": `"exclusiveMinimum": 0`,
	} {
		validate, err := match.CompileSchema([]byte(`{"$schema": "` + draft + `", "properties": {"price": {"multipleOf": 0.01, ` + more + `}, "on": {"format": "date"}}}`))
		g.Expect(err).NotTo(HaveOccurred(), draft)
		g.Expect(validate(map[string]any{"price": json.Number("19.99"), "on": "Monday"})).To(Succeed(), draft)
		for _, price := range []json.Number{"19.995", "0"} {
			g.Expect(validate(map[string]any{"price": price})).To(MatchError(HavePrefix("at '/price': ")), draft)
		}
	}
	path := filepath.Join(t.TempDir(), "schema.json")
	g.Expect(os.WriteFile(path, []byte("{}"), 0o600)).To(Succeed())
	g.Expect(match.CompileSchema(conf.ToJSON(map[string]string{"$ref": "file://" + filepath.ToSlash(path)}))).Error().To(HaveOccurred())
}

func TestASlipIsNotNegatedIntoAPass(t *testing.T) {
	for _, row := range []struct {
		matcher, actual string
		isSlip          bool
	}{
		{`{$not: {$contains: .env}}`, `["/srv/.env"]`, true},
		{`{$not: {$oneOf: [{$contains: password}]}}`, `[{"password":"a"}]`, true},
		{`{$not: {$contains: 'C:\Users'}}`, `{"at":"C:\\Users"}`, true},
		{`{$not: {contains: secret}}`, `"a secret"`, true},
		{`{$not: {$contains: .env}}`, `["/srv/a.md"]`, false},
		{`{$not: {$subset: [a]}}`, `["ab"]`, false},
		{`{$not: {len: 1}}`, `{"len":2}`, false},
	} {
		g := NewWithT(t)
		matcher, err := read[match.Matcher](row.matcher, nil)
		g.Expect(err).NotTo(HaveOccurred())
		actual, _ := conf.FromJSON([]byte(row.actual))
		holds, err := matcher.Match(actual)
		g.Expect([]bool{holds, err != nil}).To(Equal([]bool{!row.isSlip, row.isSlip}), "%v", row)
	}
}
