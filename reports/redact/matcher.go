package redact

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

// matcher finds every spelling of every value in one pass. Unlike strings.Replacer it sees matches
// that overlap, of which the later would otherwise be left half showing.
type matcher struct {
	// byPrefix holds the patterns by their first minWord bytes; starts rules most places out sooner.
	byPrefix map[string][]pattern
	starts   [1 << 16]bool
	// secrets is the patterns that are not stand-ins.
	secrets []string
	aliases []Alias
}

type pattern struct{ text, standIn string }

type span struct {
	start, end int
	standIn    string
}

func compile(standIns map[string]string) *matcher {
	m := &matcher{byPrefix: map[string][]pattern{}}
	for _, value := range slices.Sorted(maps.Keys(standIns)) {
		standIn := standIns[value]
		for _, spelling := range spellings(value) {
			m.add(pattern{spelling, standIn})
			m.secrets = append(m.secrets, spelling)
		}
		if standIn != Mask {
			m.add(pattern{standIn, standIn}) // so that filtering twice changes nothing more
		}
	}
	return m
}

func (m *matcher) add(p pattern) {
	if len(p.text) >= minWord {
		m.byPrefix[p.text[:minWord]] = append(m.byPrefix[p.text[:minWord]], p)
		m.starts[firstTwo(p.text)] = true
	}
}

func firstTwo(text string) uint16 { return uint16(text[0])<<8 | uint16(text[1]) }

func (m *matcher) find(text string) []span {
	var spans []span
	for i := 0; len(m.byPrefix) > 0 && i+minWord <= len(text); i++ {
		if !m.starts[firstTwo(text[i:])] {
			continue
		}
		for _, p := range m.byPrefix[text[i:i+minWord]] {
			end := i + len(p.text)
			if strings.HasPrefix(text[i:], p.text) && (len(p.text) >= minValue || !inWord(text, i-1) && !inWord(text, end)) {
				spans = append(spans, span{i, end, p.standIn})
			}
		}
	}
	for _, alias := range m.aliases {
		if start, _ := alias.Pattern.LiteralPrefix(); strings.Contains(text, start) {
			for _, at := range alias.Pattern.FindAllStringIndex(text, -1) {
				spans = append(spans, span{at[0], at[1], alias.Name})
			}
		}
	}
	spans = append(spans, m.findCut(text, "…")...)
	spans = append(spans, m.findCut(text, "...")...)
	return append(spans, detect(text, Certain)...)
}

// findCut finds what is left of a secret on either side of a mark where its text was shortened,
// whether by a server or by a message of ours that quotes a reply.
func (m *matcher) findCut(text, mark string) []span {
	var spans []span
	for end := 0; len(m.secrets) > 0; {
		next := strings.Index(text[end:], mark)
		if next < 0 {
			break
		}
		start := end + next
		end = start + len(mark)
		for _, secret := range m.secrets {
			for kept := minWord; len(secret) >= minValue && kept < len(secret); kept++ {
				if strings.HasSuffix(text[:start], secret[:kept]) {
					spans = append(spans, span{start - kept, start, Mask})
				}
				if strings.HasPrefix(text[end:], secret[len(secret)-kept:]) {
					spans = append(spans, span{end, end + kept, Mask})
				}
			}
		}
	}
	return spans
}

// inWord reports whether text has a letter or digit at i, other than the n of an escape such as \n.
func inWord(text string, i int) bool {
	if i < 0 || i >= len(text) || i > 0 && text[i-1] == '\\' {
		return false
	}
	c := text[i]
	return '0' <= c && c <= '9' || 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z'
}

func (m *matcher) replace(text string) string {
	spans := m.find(text)
	if len(spans) == 0 {
		return text
	}
	slices.SortStableFunc(spans, func(a, b span) int { return cmp.Or(a.start-b.start, b.end-a.end) })
	var out strings.Builder
	done := 0
	for _, s := range spans {
		if s.end > done {
			out.WriteString(text[done:max(done, s.start)])
			out.WriteString(s.standIn)
			done = s.end
		}
	}
	out.WriteString(text[done:])
	return out.String()
}
