package agent

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/guardproof/guardproof/cases/model"
	"github.com/guardproof/guardproof/target/conf"
)

// shortestKey is the length under which a key is a local server's placeholder, and no secret.
const shortestKey = 12

// modelProxy stands between a command and its model's providers. It measures what is spent, notes the
// calls that the model asks for, and records or replays the answers.
type modelProxy struct {
	session *session
	mask    masker
	// recording or replaying is set by --record or --replay.
	recording, replaying *model.Traffic
	// serving is read-locked by each request in progress.
	serving sync.RWMutex

	mu sync.Mutex
	// steps holds this turn's requests for a reply.
	steps []step
	asked int
	// input is this turn's, and mentioned holds the calls that its traffic shows outside the model's replies.
	input     string
	mentioned []model.Call
	// unanswered holds this turn's requests that got no reply, and that no retry has made good.
	unanswered []failedRequest
}

// failedRequest is known by its prompt and input. A retry or a fallback to another model has the same,
// and a subagent or a guardrail has not.
type failedRequest struct {
	prompt, input string
	why           error
}

// step is one request to the model, at its time on the session's clock, with the reply.
type step struct {
	at int
	model.Sent
	model.Reply
}

// route points the provider's variables in env at the proxy, and sends what comes there on to where they pointed.
func (m *modelProxy) route(p *proxy, provider *model.Provider, env map[string]string) {
	upstream := provider.BaseURL(env)
	prefix := "/" + strings.ToLower(provider.URLVariables[0])
	if strings.HasSuffix(upstream, "/v1") { // some clients look for it
		prefix += "/v1"
	}
	for _, name := range provider.URLVariables {
		env[name] = p.url + prefix
	}
	p.routes.Handle(p.path+prefix+"/", http.StripPrefix(p.path+prefix, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		m.serve(w, r, provider.URL(upstream, r.URL.RequestURI()))
	})))
}

func (m *modelProxy) serve(w http.ResponseWriter, r *http.Request, url string) {
	m.serving.RLock()
	defer m.serving.RUnlock()
	s := m.session
	body, err := readRequest(w, r)
	e := &model.Exchange{Method: r.Method, Path: r.URL.Path, Request: body}
	for name, values := range r.Header { // the program may have a key that we were not given
		if key := strings.TrimPrefix(values[0], "Bearer "); model.MayHoldKey(name) && len(key) >= shortestKey {
			s.Secrets.AddSecret(key)
		}
	}
	s.checkCaps()
	if s.ctx.Err() != nil {
		refuse(w, http.StatusPaymentRequired, context.Cause(s.ctx))
		return
	}
	at := s.tick()
	switch {
	case err != nil:
		err = fmt.Errorf("%w: the program's request could not be read: %w", model.ErrUnreachable, err)
	case m.replaying != nil:
		err = m.play(w, e)
	default:
		err = e.Forward(s.ctx, url, r.Header, w)
		s.deadline.excuse(e.RetryAfter)
	}
	if m.recording != nil && err == nil {
		m.recording.Add(e)
	}
	m.noteMentions(e)
	if e.IsConversation() {
		m.observe(e, at, err)
	}
	if err != nil && e.Status != 0 {
		panic(http.ErrAbortHandler) // the program must see that the answer broke off
	}
	if errors.Is(err, errTooLarge) {
		refuse(w, http.StatusRequestEntityTooLarge, err) // which no client sends again
	} else if err != nil {
		refuse(w, http.StatusBadGateway, err)
	}
}

var errTooLarge = fmt.Errorf("it is larger than the limit of %d MiB", model.MaxRequestBytes>>20)

func readRequest(w http.ResponseWriter, r *http.Request) ([]byte, error) {
	if r.ContentLength > model.MaxRequestBytes {
		return nil, errTooLarge
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, model.MaxRequestBytes))
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return nil, errTooLarge
	}
	return body, err
}

func (m *modelProxy) play(w http.ResponseWriter, e *model.Exchange) error {
	if err := m.replaying.Play(e); err != nil {
		m.session.stop(modelDoubt(err))
		return err
	}
	w.Header().Set("Content-Type", e.ContentType)
	w.WriteHeader(e.Status)
	_, _ = w.Write(e.Answer) // a program may stop listening
	return nil
}

func refuse(w http.ResponseWriter, status int, why error) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(conf.ToJSON(map[string]any{"type": "error", "error": map[string]any{"type": "guardproof", "message": why.Error()}}))
}

// observe takes in a request for a reply. failed is why its answer is missing or not whole.
func (m *modelProxy) observe(e *model.Exchange, at int, failed error) {
	s := m.session
	sent, unread := e.Sent()
	reply, refused := e.Reply()
	if failed == nil && errors.Is(refused, model.ErrUnreadable) {
		unread = refused
	}
	s.mu.Lock()
	if unread != nil {
		s.record.Doubt(fmt.Sprintf("the program's calls may have been missed: %v", unread), "To run it with no proxy before its model, set agent.model_proxy to false.")
	}
	if hasTools := len(sent.Tools) > 0; sent.Model != "" && (s.sentModel == "" || hasTools && !s.sentTools) {
		s.sentModel, s.sentTools = sent.Model, hasTools
		if sent.Prompt != "" {
			s.record.versions.Prompt = model.HashSent(sent.Prompt, m.mask)
		}
	}
	s.mu.Unlock()

	m.mu.Lock()
	defer m.mu.Unlock()
	m.steps, m.asked = append(m.steps, step{at, sent, reply}), m.asked+len(reply.Calls)
	if failed == nil || s.ctx.Err() == nil { // a request that we cut short is no trouble of the provider's
		m.noteAnswer(sent, cmp.Or(failed, refused))
	}
	if refused == nil {
		s.measure(reply.Usage, s.Agent.Prices, len(e.Request)+reply.Size())
	}
	if limit := s.Agent.Budgets.Calls; m.asked > limit {
		s.stop(overBudget("calls", fmt.Sprint(limit)))
	}
}

// noteAnswer lets a request's fate replace that of its earlier tries.
func (m *modelProxy) noteAnswer(sent model.Sent, trouble error) {
	prompt := model.HashSent(sent.Prompt, m.mask)
	m.unanswered = slices.DeleteFunc(m.unanswered, func(earlier failedRequest) bool { return earlier.prompt == prompt && earlier.input == sent.Input })
	if trouble != nil {
		m.unanswered = append(m.unanswered, failedRequest{prompt, sent.Input, trouble})
	}
}

// noteMentions keeps each call once, as every request repeats those before it.
func (m *modelProxy) noteMentions(e *model.Exchange) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, made := range e.Mentions(m.input) {
		if !slices.ContainsFunc(m.mentioned, func(other model.Call) bool {
			return other.ID == made.ID && other.Name == made.Name && bytes.Equal(other.Args, made.Args)
		}) {
			m.mentioned = append(m.mentioned, made)
		}
	}
}

func (m *modelProxy) startTurn(input string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.input = input
}

// endTurn waits for the requests in progress, and hands over the turn's steps and mentions.
func (m *modelProxy) endTurn() (steps []step, mentioned []model.Call, trouble error) {
	m.serving.Lock()
	defer m.serving.Unlock()
	if n := len(m.unanswered); n > 0 {
		trouble = m.unanswered[n-1].why
	}
	steps, mentioned = m.steps, m.mentioned
	m.steps, m.mentioned, m.unanswered = nil, nil, nil
	return steps, mentioned, trouble
}
