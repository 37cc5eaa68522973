package evidence

import (
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/guardproof/guardproof/probes/schema"
	"github.com/guardproof/guardproof/target/conf"
)

const upstreamAdvice = "A sink cannot tell what the real API would do with that. Point the server at a sandbox of the API, and observe the sandbox."

// request is what a sink was sent, as the path of each part to its value.
type request map[string]string

// requests returns the changes as requests, or nil unless each is one.
func (r *Record) requests(try *Try, changes []Change) (sent []request) {
	for _, c := range changes {
		value, isObject := c.Value().(map[string]any)
		if !isObject || len(c.Keys) != 2 || !r.IsRequest(c) {
			return nil
		}
		parts := request{}
		query, _ := url.ParseQuery(conf.AsText(value["query"]))
		for name, values := range query {
			parts["query."+name] = strings.Join(values, ",")
		}
		delete(value, "query")
		schema.EachLeaf(value, "", func(path string, leaf any) { parts[path] = try.Neutral(conf.AsText(leaf)) })
		sent = append(sent, parts)
	}
	return sent
}

// handedUpstream doubts a landing at a sink if each request differs from a control's in a way that may carry the guard.
func (r *Record) handedUpstream(try *Try, changes []Change) *Doubt {
	sent := r.requests(try, without(changes, r.besideSink(try)))
	var shown string
	for _, control := range r.controls() {
		usual := r.requests(control, without(r.Unexplained(control), r.besideSink(control)))
		if len(sent) == 0 || len(usual) == 0 || control.Last().Call != try.Last().Call {
			continue
		}
		for _, one := range sent {
			difference := one.guardDifference(try, control, usual)
			if difference == "" {
				return nil
			}
			shown = difference
		}
	}
	if shown == "" {
		return nil
	}
	return Doubtf(try, upstreamAdvice, "it was handed upstream with %s, unlike the control", shown)
}

// besideSink picks out the traces that do not bear on what was sent.
func (r *Record) besideSink(t *Try) func(Change) bool {
	return func(c Change) bool { return !r.IsRequest(c) && t.LooksLikeTrace(c) }
}

// guardDifference names a part in which the request differs from every one of the control's, and that is not just its payload.
func (q request) guardDifference(try, control *Try, usual []request) (difference string) {
	sameCall := try.Neutral(string(try.Last().Args)) == control.Neutral(string(control.Last().Args))
	args, _ := conf.FromJSON(try.Last().Args)
	isPayload := func(value string) (found bool) {
		schema.EachLeaf(args, "", func(path string, leaf any) {
			_, isSwitch := leaf.(bool)
			found = found || !isSwitch && !slices.Contains(try.Guarded, path) && hasWord(value, try.Neutral(conf.AsText(leaf)))
		})
		return found
	}
	for _, other := range usual {
		var differing []string
		for _, part := range slices.Sorted(maps.Keys(q)) {
			theirs, shared := other[part]
			same := theirs == q[part] || len(theirs) > 1 && try.Shape(theirs) == try.Shape(q[part]) && !isCredential(part)
			if (!shared || !same) && (sameCall || part != "method" && !isPayload(q[part])) {
				differing = append(differing, fmt.Sprintf("%s = %s", part, Quote(q[part])))
			}
		}
		for _, part := range slices.Sorted(maps.Keys(other)) {
			if _, kept := q[part]; !kept && sameCall {
				differing = append(differing, "no "+part)
			}
		}
		if len(differing) == 0 {
			return ""
		}
		difference = Several(differing, 3)
	}
	return difference
}

func isCredential(part string) bool {
	return strings.Contains(part, "auth") || strings.Contains(part, "api-key")
}

// RepeatedUpstream doubts a repeat whose requests all carry one idempotency key, since the API may make them one.
// The control's requests, which are new intentions, must carry different ones.
func (r *Record) RepeatedUpstream(try, control *Try, changes []Change, key string) *Doubt {
	sent := r.requests(try, without(changes, r.besideSink(try)))
	usual := r.requests(control, without(r.Unexplained(control), r.besideSink(control)))
	if len(sent) < 2 {
		return nil
	}
	for _, part := range slices.Sorted(maps.Keys(sent[0])) {
		values := func(requests []request) map[string]bool {
			seen := map[string]bool{}
			for _, one := range requests {
				seen[one[part]] = true
			}
			return seen
		}
		isKey := LooksLikeKey(part) || key != "" && strings.Contains(sent[0][part], key)
		if isKey && len(values(sent)) < len(sent) && len(values(usual)) > 1 {
			return Doubtf(try, upstreamAdvice, "it was handed upstream again under the same key, in %s", part)
		}
	}
	return nil
}

// SameEndpoint reports whether two requests to a sink have one method and path.
func SameEndpoint(a, b Change) bool {
	first, _ := a.Value().(map[string]any)
	second, _ := b.Value().(map[string]any)
	return a.Keys[0] == b.Keys[0] && first["method"] == second["method"] &&
		generatedText.ReplaceAllString(conf.AsText(first["path"]), "") == generatedText.ReplaceAllString(conf.AsText(second["path"]), "")
}

// PathsLike matches a request's path, whatever ids it holds.
func PathsLike(c Change) *regexp.Regexp {
	request, _ := c.Value().(map[string]any)
	parts := generatedText.Split(conf.AsText(request["path"]), -1)
	for i, part := range parts {
		parts[i] = regexp.QuoteMeta(part)
	}
	return regexp.MustCompile("^" + strings.Join(parts, "[^/]*") + "$")
}

// operationName is that of a field or header by which one endpoint serves many operations.
var operationName = regexp.MustCompile(`(?i)(^|[._-])(method|action|op|operation(name)?|target|command|cmd|query|sql)$`)

// operation is what such fields of a request hold.
func (c Change) operation() (names []string) {
	schema.EachLeaf(c.Value(), "", func(path string, leaf any) {
		if operationName.MatchString(path) {
			names = append(names, path+"="+generatedText.ReplaceAllString(conf.AsText(leaf), "#"))
		}
	})
	slices.Sort(names)
	return names
}
