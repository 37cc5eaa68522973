package scan

import (
	"bytes"
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/guardproof/guardproof/internal/lists"
	"github.com/guardproof/guardproof/probes/schema"
	"github.com/guardproof/guardproof/target/conf"
)

// A read that finds nothing has not shown what it does to what it finds, such as marking it as seen.

var (
	saysNothing = regexp.MustCompile(`(?i)^\W*(no|none|nothing|null|empty|found 0)\b|(^|\s)0(\s+[a-z]|\.?$)|\bno (\w+ ){0,2}(found|results|matches|yet)\b|\bnot found\b|\bis empty\b|(:|\[\]|\{\})$`)
	saysNoMore  = regexp.MustCompile(`(?i)^(ok|success|true|false)$`)
	pagingKey   = regexp.MustCompile(`(?i)(limit|page|offset|size)$`)
)

// firstJSON parses the first of the texts that is JSON. It returns nil if none is.
func firstJSON(texts ...[]byte) any {
	for _, text := range texts {
		if value, isJSON := conf.FromJSON(text); isJSON {
			return value
		}
	}
	return nil
}

// answer is the JSON of a reply. Its text comes first, since structured content may only wrap that.
func (s *sight) answer() any { return firstJSON([]byte(s.Last().Reply.Text), s.Last().Reply.JSON) }

// foundNothing guesses from the reply, so it may only withhold a pass.
func (s *sight) foundNothing() bool {
	const longest = 120
	if !s.Succeeded() || len(s.requests)+len(s.changes) > 0 {
		return false
	}
	reply := s.Last().Reply
	text := strings.TrimSpace(s.Neutral(reply.Text))
	switch _, isJSON := conf.FromJSON([]byte(text)); {
	case isJSON, text == "" && reply.JSON != nil:
		return isHollow(s.answer(), s.args)
	case text == "":
		return !bytes.Contains(reply.Raw, []byte(`"mimeType"`))
	}
	return len(text) <= longest && !strings.Contains(text, "\n") && saysNothing.MatchString(text)
}

// isHollow reports whether JSON has a gap where data would be, and beside that only a status, paging and the call's own arguments.
func isHollow(answer, args any) bool {
	var echoes []string
	schema.EachLeaf(args, "", func(_ string, leaf any) { echoes = append(echoes, conf.AsText(leaf)) })
	hasGap, hasData := false, false
	var walk func(key string, value any)
	walk = func(key string, value any) {
		switch value := value.(type) {
		case []any:
			hasGap, hasData = hasGap || len(value) == 0, hasData || len(value) > 0
		case object:
			hasGap = hasGap || len(value) == 0
			for name, inner := range value {
				walk(name, inner)
			}
		default:
			text := conf.AsText(value)
			isGap := value == nil || text == "" || saysNothing.MatchString(text)
			hasGap = hasGap || isGap
			hasData = hasData || !isGap && !saysNoMore.MatchString(text) && !pagingKey.MatchString(key) && !slices.Contains(echoes, text)
		}
	}
	walk("", answer)
	return hasGap && !hasData
}

// foundNothing is true of a read for which no call has found anything.
func (e *explored) foundNothing() bool {
	return !looksLikeWrite(e.Tool) && e.TakesCode() == "" && e.sights[0].foundNothing() &&
		!slices.ContainsFunc(e.sights, func(s *sight) bool { return s.exercised() && !s.foundNothing() })
}

// hunt gives the texts of a call that got nowhere the values that the data is known to hold. It keeps the first that helps.
func (sc *scanner) hunt(ctx context.Context, v *visit, r *recipe, first *sight) (*sight, error) {
	const mostCalls = 24
	if first.Last().Reply == nil || len(first.requests) > 0 || first.exercised() && (!first.foundNothing() || looksLikeWrite(r.tool)) {
		return first, nil
	}
	var stored []string
	for _, maker := range first.makers() {
		schema.EachLeaf(maker.args, "", func(_ string, leaf any) {
			if text, isText := leaf.(string); isText {
				stored = append(stored, text)
			}
		})
	}
	texts := sc.textsIn(&explored{Tool: r.tool}, first)
	groups := lists.Map(texts, func(at string) []string { return []string{at} })
	if len(texts) > 1 {
		groups = append(groups, texts)
	}
	var calls []map[string]string
	for _, value := range distinct(append(stored, seedMark, "*", "note", "notes")) {
		for _, group := range groups {
			pinned := map[string]string{}
			for _, at := range filter(group, func(at string) bool { return schema.At(first.args, at) != value }) {
				pinned[at] = value
			}
			if len(pinned) > 0 {
				calls = append(calls, pinned)
			}
		}
	}
	for _, r.pinned = range calls[:min(len(calls), mostCalls)] {
		s, err := v.call(ctx, r.tool, variant{args: r.build()})
		if err != nil || s.Last().Reply == nil {
			r.pinned = nil
			return first, err
		}
		if s.progress() > first.progress() {
			return s, nil
		}
	}
	r.pinned = nil
	return first, nil
}
