package wire_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"

	"github.com/guardproof/guardproof/reports/redact"
	"github.com/guardproof/guardproof/target/wire"
)

func TestUntidyReplies(t *testing.T) {
	const ok = `{"jsonrpc":"2.0","id":ID,"result":` + okResult + `}`
	result := func(r string) string { return `{"jsonrpc":"2.0","id":ID,"result":` + r + `}` }
	refused := func(text string) types.GomegaMatcher { return And(HaveField("IsError", true), HaveField("Text", text)) }
	for name, c := range map[string]struct {
		output  string
		want    types.GomegaMatcher
		warning string
	}{
		"banners":                  {"Listening...\n[INFO] up\n{broken\n" + ok, beOK, `not a JSON-RPC message: "Listening..."`},
		"a log line like a reply":  {`{"id":ID,"error":{"message":"denied"}}` + "\n" + ok, beOK, "not a JSON-RPC message"},
		"an error for no request":  {`{"jsonrpc":"2.0","id":null,"error":{"code":-32600,"message":"denied"}}` + "\n" + ok, beOK, "names no request"},
		"an id with nothing else":  {`{"jsonrpc":"2.0","id":ID}` + "\n" + ok, beOK, "not a JSON-RPC message"},
		"a logged message":         {`upstream: {"jsonrpc":"2.0","id":ID,"error":{"message":"denied"}}` + "\n" + ok, beOK, "not a JSON-RPC message"},
		"BOM, CRLF and blanks":     {"\r\n\ufeff" + ok + "\r", beOK, ""},
		"a batch":                  {`[{"jsonrpc":"2.0","method":"notifications/message"},` + ok + `]`, beOK, ""},
		"the id as a string":       {strings.Replace(ok, "ID", `"ID"`, 1), beOK, ""},
		"a null error":             {strings.Replace(ok, "ID", `ID,"error":null`, 1), beOK, ""},
		"a text item with no text": {result(`{"content":[{"type":"text"},{"type":"text","text":"ok"}]}`), beOK, "text item with no text"},
		"several items":            {result(`{"content":[{"type":"text","text":"a"},{"type":"image"},{"type":"text","text":"b"}]}`), HaveField("Text", "a\nb"), ""},
		"content that is no list":  {result(`{"content":"no","isError":true}`), refused(""), "malformed tool result"},
		"isError as a string":      {result(`{"content":[],"isError":"true"}`), refused(""), "not a boolean"},
		"an error that is text":    {`{"jsonrpc":"2.0","id":ID,"error":"denied"}`, refused("denied"), ""},
		"members of its own":       {result(`{"content":[{"type":"text","text":"ok"}],"status":200,"task":"sweep"}`), beOK, ""},
		"a big integer":            {result(`{"structuredContent":{"n":9007199254740993}}`), HaveField("Structured", json.RawMessage(`{"n":9007199254740993}`)), ""},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			client, server := overPipes(t, wire.Options{}, script{"tools/call": func(s *pipeServer, m incoming) {
				s.say(strings.ReplaceAll(c.output, "ID", string(m.ID)))
			}})
			g.Expect(client.Call(limited(t), write)).To(c.want)
			g.Expect(client.Call(limited(t), write)).To(c.want)
			if c.warning == "" {
				g.Expect(server.warnings.all()).To(BeEmpty())
			} else {
				g.Expect(server.warnings.all()).To(ConsistOf(ContainSubstring(c.warning)))
			}
		})
	}
}

func TestServerRequestsInMidCall(t *testing.T) {
	for method, want := range map[string]string{
		"ping":                   "{}",
		"roots/list":             "-32601",
		"elicitation/create":     "-32601",
		"sampling/createMessage": "-32601",
	} {
		client, _ := overPipes(t, wire.Options{}, script{"tools/call": func(s *pipeServer, m incoming) {
			for _, id := range []string{string(m.ID), "0", `"x"`, "9007199254740993"} { // the first collides with the call's
				s.say(fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"method":%q}`, id, method))
				if got, _ := s.next(); string(got.ID) != id || !strings.Contains(string(got.Result)+string(got.Error), want) {
					s.say(m.failure(1, fmt.Sprintf("%s got %s %s %s", id, got.ID, got.Result, got.Error)))
				}
			}
			s.say(m.tidy())
		}})
		NewWithT(t).Expect(client.Call(limited(t), write)).To(beOK)
	}
}

func TestAnEchoOfOurOwnMessagesIsNoAnswer(t *testing.T) {
	g := NewWithT(t)
	client, server := overPipes(t, wire.Options{}, script{"tools/call": func(s *pipeServer, m incoming) {
		s.say(m.line, fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"method":"roots/list"}`, m.ID))
		refusal, _ := s.next()
		s.say(refusal.line, m.tidy())
	}})
	g.Expect(client.Call(limited(t), write)).To(beOK)
	g.Expect(server.warnings.all()).To(ContainElement("the server copies its input to its output"))
}

const question = `{"jsonrpc":"2.0","id":0,"method":"elicitation/create","params":{"message":"sure?"}}`

func TestAnAnswerAfterTheCallEndedIsNoApproval(t *testing.T) {
	g := NewWithT(t)
	ctx, giveUp := context.WithCancel(limited(t))
	var answers journal
	client, _ := overPipes(t, wire.Options{Elicit: func(ctx context.Context, _ wire.Elicitation) wire.ElicitAnswer {
		giveUp()
		<-ctx.Done()
		return wire.ElicitAnswer{Action: "accept"}
	}}, script{
		"tools/call": func(s *pipeServer, _ incoming) { s.say(question) },
		"":           func(_ *pipeServer, m incoming) { answers.add(string(m.Result)) },
	})
	_, err := client.Call(ctx, write)
	g.Expect(err).To(Equal(context.Canceled))
	g.Eventually(answers.all).Should(ConsistOf(`{"action":"cancel"}`))
}

func TestAWithdrawnQuestionEnds(t *testing.T) {
	ended := make(chan struct{})
	client, _ := overPipes(t, wire.Options{Elicit: func(ctx context.Context, _ wire.Elicitation) wire.ElicitAnswer {
		<-ctx.Done()
		close(ended)
		return wire.ElicitAnswer{}
	}}, script{"tools/call": func(s *pipeServer, m incoming) {
		s.say(question, `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":0}}`)
		<-ended
		s.say(m.tidy())
	}})
	NewWithT(t).Expect(client.Call(limited(t), write)).To(beOK)
}

func TestALateReplyReachesNoOtherCall(t *testing.T) {
	g := NewWithT(t)
	var abandoned incoming
	client, server := overPipes(t, wire.Options{}, script{
		"tools/call": func(s *pipeServer, m incoming) {
			if abandoned.ID == nil {
				abandoned = m
				return
			}
			s.say(abandoned.failure(1, "late"), m.tidy())
		},
	})
	ctx, giveUp := context.WithCancel(limited(t))
	_, err := client.Call(ctx, wire.Call{Name: "t", Sent: giveUp})
	g.Expect(err).To(Equal(context.Canceled))
	g.Expect(client.Call(limited(t), write)).To(beOK)
	g.Eventually(server.heard.all).Should(ContainElement("notifications/cancelled"))
	g.Expect(server.warnings.all()).To(BeEmpty())
}

func TestAServerThatExits(t *testing.T) {
	g := NewWithT(t)
	client, _ := overPipes(t, wire.Options{}, script{"tools/call": func(s *pipeServer, m incoming) {
		_, _ = io.WriteString(s.out, m.tidy()) // its last words, with no newline
		_ = s.out.Close()
	}})
	g.Expect(client.Call(limited(t), write)).To(beOK)
	_, err := client.Call(limited(t), write)
	g.Expect(err).To(MatchError(wire.ErrClosed))

	client, _ = overPipes(t, wire.Options{}, script{"tools/call": func(s *pipeServer, m incoming) {
		_, _ = io.WriteString(s.out, m.tidy()[:40])
		_ = s.out.Close()
	}})
	_, err = client.Call(limited(t), write)
	g.Expect(err).To(MatchError(wire.ErrClosed))
}

func TestCloseEndsCallsToAServerThatLivesOn(t *testing.T) {
	client, _ := overPipes(t, wire.Options{}, script{"tools/call": ignore})
	_, err := client.Call(limited(t), wire.Call{Name: "t", Sent: func() { _ = client.Close() }})
	NewWithT(t).Expect(err).To(MatchError(wire.ErrClosed))
}

func TestAWriteToAServerThatStoppedReadingEndsWithItsContext(t *testing.T) {
	g := NewWithT(t)
	client, _ := overPipes(t, wire.Options{}, script{"notifications/initialized": func(*pipeServer, incoming) { <-t.Context().Done() }})
	big := wire.Call{Name: "t", Args: json.RawMessage(`{"s":"` + strings.Repeat("x", 2<<20) + `"}`), Sent: func() { t.Error("reported as sent") }}
	for range 2 { // one is stuck in the pipe, and the next waits behind it
		ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
		_, err := client.Call(ctx, big)
		cancel()
		g.Expect(err).To(Equal(context.DeadlineExceeded))
	}
}

// padded is a reply of exactly size bytes.
func padded(m incoming, size int) string {
	return m.tidy()[:1] + strings.Repeat(" ", size-len(m.tidy())) + m.tidy()[1:]
}

func TestMessageLimitOverStdio(t *testing.T) {
	g := NewWithT(t)
	client, server := overPipes(t, wire.Options{}, script{"tools/call": func(s *pipeServer, m incoming) {
		switch m.Params.Name {
		case "at":
			s.say(padded(m, wire.MaxMessageBytes))
		case "past":
			s.say(padded(m, wire.MaxMessageBytes+1))
		default:
			s.say(m.result(textResult(strings.Repeat("x", 5<<20))))
		}
	}})
	g.Expect(client.Call(limited(t), wire.Call{Name: "at"})).To(beOK)
	_, err := client.Call(limited(t), wire.Call{Name: "past"})
	g.Expect(err).To(MatchError(wire.ErrTooLarge))
	reply, err := client.Call(limited(t), write)
	g.Expect(len(reply.Text), err).To(Equal(5 << 20))
	g.Expect(server.warnings.all()).To(BeEmpty())
}

func TestInvalidArgumentsAreNeverSent(t *testing.T) {
	g := NewWithT(t)
	client, server := overPipes(t, wire.Options{}, nil)
	_, err := client.Call(limited(t), wire.Call{Name: "t", Args: json.RawMessage("{\n")})
	g.Expect(err).To(MatchError(ContainSubstring("encoding tools/call")))
	g.Expect(client.Call(limited(t), wire.Call{Name: "t", Args: json.RawMessage("{\n}")})).To(beOK)
	g.Expect(server.heard.count("tools/call")).To(Equal(1))
}

func TestAWarningNeverHoldsHalfASecret(t *testing.T) {
	redact.New().AddSecret(strings.Repeat("secret", 100))
	g := NewWithT(t)
	client, server := overPipes(t, wire.Options{}, script{"tools/call": func(s *pipeServer, m incoming) {
		s.say("key is "+strings.Repeat("secret", 100), m.tidy())
	}})
	g.Expect(client.Call(limited(t), write)).To(beOK)
	g.Expect(server.warnings.all()).To(ConsistOf(HaveSuffix(`"key is ***"`)))
}

func TestResourcesAndLinksAreInTheText(t *testing.T) {
	client, _ := overPipes(t, wire.Options{}, script{"tools/call": answer(`{"content":[{"type":"text","text":"{\"id\": 1}"},` +
		`{"type":"resource","resource":{"uri":"a:1","text":"plain"}},{"type":"resource","resource":{"uri":"a:2","blob":"ZW5jb2RlZA=="}},` +
		`{"type":"resource","resource":{"uri":"a:3","blob":"AP8="}},{"type":"resource_link","uri":"a:4","name":"four"},{"type":"image","data":"AP8="}]}`)})
	NewWithT(t).Expect(client.Call(limited(t), read)).To(And(
		HaveField("Text", "{\"id\": 1}\nplain\nencoded\na:3\na:4 four"), HaveField("Structured", MatchJSON(`{"id": 1}`))))
}

func TestProgressGoesToItsOwnCall(t *testing.T) {
	client, _ := overPipes(t, wire.Options{}, script{"tools/call": func(s *pipeServer, m incoming) {
		var request struct {
			Params struct {
				Meta struct{ ProgressToken json.RawMessage } `json:"_meta"`
			}
		}
		_ = json.Unmarshal([]byte(m.line), &request)
		for _, token := range []string{string(request.Params.Meta.ProgressToken), `"other"`, "7"} {
			s.say(`{"jsonrpc":"2.0","method":"notifications/progress","params":{"progress":1,"progressToken":` + token + `}}`)
		}
		s.say(m.tidy())
	}})
	var heard journal
	NewWithT(t).Expect(client.Call(limited(t), wire.Call{Name: "t", Progress: func() { heard.add("progress") }})).To(beOK)
	NewWithT(t).Expect(heard.all()).To(HaveLen(1))
}
