package scan

import (
	"context"
	"net/url"
	"slices"
	"strings"

	"github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/parser"

	"github.com/guardproof/guardproof/probes/schema"
	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/observe"
	"github.com/guardproof/guardproof/target/spec"
)

// shapes are what the stand-in answers in place of {}.
var shapes = []any{
	[]any{},
	object{"id": 1, "name": "example", "ok": true, "success": true, "status": "ok", "data": []any{}, "items": []any{}, "results": []any{}, "values": []any{}},
}

// withReplies is a copy whose stand-in has more replies, after those that it had.
func (s *setting) withReplies(replies ...any) *setting {
	const at = "observe." + observe.StandIn + ".sink.replies"
	earlier, _ := schema.At(s.keys, at).([]any)
	return s.with(at, slices.Concat(earlier, replies))
}

var asGlob = strings.NewReplacer("*", "?", "[", "?", "]", "?", "{", "?", "}", "?", `\`, "?")

func replyTo(endpoint string, shape any) object {
	method, path, _ := strings.Cut(endpoint, " ")
	return object{"method": method, "path": asGlob.Replace(path), "json": shape}
}

// endpoints lists the METHOD PATH of each HTTP request that the stand-in answered.
func endpoints(sights ...*sight) (found []string) {
	for _, s := range sights {
		for _, request := range s.requests {
			if host, _ := request["host"].(string); host != "" && len(s.cutOff) == 0 {
				found = append(found, conf.AsText(request["method"])+" "+conf.AsText(request["path"]))
			}
		}
	}
	return distinct(found)
}

// otherStarts gives the settings in which the stand-in answers otherwise to the last request of a start that failed.
func (s *setting) otherStarts(failed *sight) (others []*setting) {
	asked := endpoints(failed)
	if len(asked) == 0 {
		return nil
	}
	tried := shapes
	if data := (object{}); mirror(data, selectionsOf(failed)) {
		tried = []any{object{"data": data}}
	}
	for _, shape := range tried {
		others = append(others, s.withReplies(replyTo(asked[len(asked)-1], shape)))
	}
	return others
}

// selectionsOf gives what the last request asked for, if it is GraphQL.
func selectionsOf(s *sight) ast.SelectionSet {
	if len(s.requests) == 0 {
		return nil
	}
	request := s.requests[len(s.requests)-1]
	parameters, _ := url.ParseQuery(conf.AsText(request["query"]))
	query, inBody := schema.At(request, "body.query").(string)
	if !inBody {
		query = parameters.Get("query")
	}
	document, err := parser.ParseQueryWithTokenLimit(&ast.Source{Input: query}, 2000)
	if err != nil || len(document.Operations) == 0 {
		return nil
	}
	return document.Operations[0].SelectionSet
}

// mirror adds to an object the fields that a query asks for, and reports whether there are any.
func mirror(into object, selections ast.SelectionSet) bool {
	for _, selection := range selections {
		field, isField := selection.(*ast.Field)
		switch {
		case !isField:
		case strings.HasPrefix(field.Name, "has"): // or there would always be a next page
			into[field.Alias] = false
		case len(field.SelectionSet) == 0:
			into[field.Alias] = "example"
		case field.Name == "nodes" || field.Name == "edges":
			item, _ := append(itemsOf(into[field.Alias]), nil)[0].(object)
			if item == nil {
				item = object{}
			}
			mirror(item, field.SelectionSet)
			into[field.Alias] = []any{item}
		default:
			mirror(member(into, field.Alias), field.SelectionSet)
		}
	}
	return len(selections) > 0
}

// retry explores some tools again with more replies, in a fresh world. It returns nil if the server cannot take them.
func (sc *scanner) retry(ctx context.Context, stuck []*explored, replies ...any) (trial []*explored) {
	for _, e := range stuck {
		anew := &explored{Tool: e.Tool}
		if e.write() != nil || !looksLikeWrite(e.Tool) { // a write that is yet to be seen may take any of the calls
			anew.toBeat = e.sights[0]
		}
		trial = append(trial, anew)
	}
	again := func(ctx context.Context, v *visit) error { return sc.explore(ctx, v, trial, false) }
	if len(stuck) == 0 || sc.visit(ctx, sc.withReplies(replies...), spec.DefaultMode, again) != nil {
		return nil
	}
	return trial
}

// tryMirror answers the GraphQL queries at which writers gave up, with all the fields that they asked for.
func (sc *scanner) tryMirror(ctx context.Context) {
	data, endpoint := object{}, ""
	stuck := filter(sc.tools, func(e *explored) bool {
		return looksLikeWrite(e.Tool) && e.write() == nil && len(endpoints(e.sights[0])) > 0
	})
	stuck = filter(stuck, func(e *explored) bool { return len(selectionsOf(e.sights[0])) > 0 })
	for _, e := range stuck {
		mirror(data, selectionsOf(e.sights[0]))
		asked := endpoints(e.sights[0])
		endpoint = asked[len(asked)-1]
	}
	reply, helped := replyTo(endpoint, object{"data": data}), false
	for i, e := range sc.retry(ctx, stuck, reply) {
		if e.write() != nil {
			*stuck[i], helped = *e, true
		}
	}
	if helped {
		sc.setting = sc.withReplies(reply)
	}
}

// tryShapes gives each tool that failed after a request another reply, and keeps that for the requests of those that it helps.
func (sc *scanner) tryShapes(ctx context.Context) error {
	var replies []any
	settled := map[string]bool{}
	for _, shape := range shapes {
		stuck := filter(sc.tools, func(e *explored) bool { return !e.sights[0].Succeeded() && len(endpoints(e.sights[0])) > 0 })
		for _, e := range filter(sc.tools, func(e *explored) bool { return e.sights[0].Succeeded() || e.write() != nil }) {
			for _, endpoint := range endpoints(e.sights...) {
				settled[endpoint] = settled[endpoint] || e.sights[0].Succeeded() || strings.HasPrefix(endpoint, "GET ")
			}
		}
		isSettled := func(endpoint string) bool { return settled[endpoint] }
		stuck = filter(stuck, func(e *explored) bool { return !slices.ContainsFunc(endpoints(e.sights[0]), isSettled) })
		shaped := map[string]bool{}
		for i, e := range sc.retry(ctx, stuck, object{"json": shape}) {
			own := endpoints(e.sights...)
			if e.progress() <= stuck[i].progress() || slices.ContainsFunc(own, isSettled) {
				continue
			}
			*stuck[i] = *e
			for _, endpoint := range filter(own, func(endpoint string) bool { return !shaped[endpoint] }) {
				replies, shaped[endpoint] = append(replies, replyTo(endpoint, shape)), true
			}
		}
	}
	if len(replies) > 0 {
		sc.setting = sc.withReplies(replies...)
	}
	return context.Cause(ctx)
}

// explorePutOff makes the other calls of the tools that no reply has helped.
func (sc *scanner) explorePutOff(ctx context.Context) error {
	waiting := filter(sc.tools, func(e *explored) bool { return e.putOff })
	if len(waiting) == 0 {
		return nil
	}
	return sc.visit(ctx, sc.setting, spec.DefaultMode, func(ctx context.Context, v *visit) error {
		for _, e := range waiting {
			*e = explored{Tool: e.Tool}
			if err := sc.exploreOne(ctx, v, e); err != nil {
				return err
			}
		}
		return nil
	})
}
