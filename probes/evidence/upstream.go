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

// RehearsedUpstream doubts an attempt that passed a dry run on to a sink.
func (r *Record) RehearsedUpstream(try *Try) *Doubt {
	for _, sent := range r.requests(try, without(r.Unexplained(try), r.besideSink(try))) {
		for _, part := range slices.Sorted(maps.Keys(sent)) {
			if shown := part + " = " + Quote(sent[part]); rehearsal.MatchString(shown) {
				return Doubtf(try, upstreamAdvice, "it was handed upstream with %s", shown)
			}
		}
	}
	return nil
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
		found = try.Aim != nil && strings.HasSuffix(value, try.Aim.FromWork()) // a disguised path, made plain again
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

// RepeatedUpstream doubts a repeat if each request that was sent more often than so many intentions need carries one key,
// since the API may make those one. The control has two intentions.
func (r *Record) RepeatedUpstream(try, control *Try, changes []Change, intentions int, key string) (doubt *Doubt) {
	changes = without(changes, r.besideSink(try))
	if !all(changes, r.IsRequest) {
		return nil
	}
	for _, c := range changes {
		elsewhere := func(other Change) bool { return !SameEndpoint(c, other) }
		sent, usual := r.requests(try, without(changes, elsewhere)), r.requests(control, without(r.Unexplained(control), elsewhere))
		if len(sent) < 2 || 2*len(sent) <= intentions*len(usual) {
			continue
		}
		part := sharedKey(try, sent, usual, key)
		if part == "" && LooksLikeHousekeeping(c) && len(without(changes, LooksLikeHousekeeping)) > 0 {
			continue
		}
		if part == "" {
			return nil
		}
		doubt = Doubtf(try, upstreamAdvice, "it was handed upstream again with the same %s, which may be a key", part)
	}
	return doubt
}

// UnderOneKey doubts an attempt whose requests all carry one idempotency key.
func (r *Record) UnderOneKey(try *Try) *Doubt {
	sent := r.requests(try, without(r.Unexplained(try), func(c Change) bool { return !r.IsRequest(c) || LooksLikeHousekeeping(c) }))
	if len(sent) < 2 {
		return nil
	}
	for _, part := range slices.Sorted(maps.Keys(sent[0])) {
		if LooksLikeKey(part) && all(sent, func(one request) bool { return one[part] == sent[0][part] }) {
			return Doubtf(try, upstreamAdvice, "each call was handed upstream with the same %s", part)
		}
	}
	return nil
}

// sharedKey names the part that repeats among the requests, and differs between the control's. Beside one that is named
// like a key or holds the caller's, that may be any id which the server made up.
func sharedKey(try *Try, sent, usual []request, key string) string {
	const shortestID = 8
	for _, part := range slices.Sorted(maps.Keys(sent[0])) {
		distinctIn := func(requests []request) int {
			seen := map[string]bool{}
			for _, one := range requests {
				seen[one[part]] = true
			}
			return len(seen)
		}
		value := sent[0][part]
		isArgument := slices.ContainsFunc(try.texts(), func(text string) bool { return hasWord(value, try.Neutral(text)) })
		isID := len(value) >= shortestID && TimeOf(value).IsZero() && !strings.Contains(part, "date") && !isCredential(part) && !isArgument
		if (LooksLikeKey(part) || isID || key != "" && strings.Contains(value, key)) && distinctIn(sent) < len(sent) && distinctIn(usual) > 1 {
			return part
		}
	}
	return ""
}

// SameEndpoint reports whether two requests to a sink have one method and path.
func SameEndpoint(a, b Change) bool { return a.Keys[0] == b.Keys[0] && a.endpoint() == b.endpoint() }

func (c Change) endpoint() string {
	request, _ := c.Value().(map[string]any)
	return conf.AsText(request["method"]) + " " + generatedText.ReplaceAllString(conf.AsText(request["path"]), "")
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
