package model

import (
	"encoding/json"
	"fmt"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/guardproof/guardproof/reports/plainjson"
)

type unmasked struct{}

func (unmasked) HideWorld(text json.RawMessage) json.RawMessage { return text }
func (unmasked) HideAll(text json.RawMessage) json.RawMessage   { return text }
func (unmasked) Restore(text json.RawMessage) json.RawMessage   { return text }

func TestVersion1MayHaveWordedARefusalOtherwise(t *testing.T) {
	first := Request{Messages: []Message{{Role: User, Text: "hello"}}}
	for _, row := range []struct {
		version int
		reply   string
		fits    bool
	}{{1, InvalidArguments + "missing id", true}, {1, "another order", false}, {2, InvalidArguments + "missing id", false}} {
		t.Run(fmt.Sprint(row.version, row.reply), func(t *testing.T) {
			g, tape := NewWithT(t), newTape("m", first, unmasked{})
			tape.Version = row.version
			tape.Steps = []tapeStep{{(&cursor{masker: unmasked{}}).shown(first), json.RawMessage("{}")}, {"what it was shown then", json.RawMessage("{}")}}
			player, err := Replay(plainjson.Must(tape), nil, "m", unmasked{})
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(player.Next(t.Context(), first)).Error().NotTo(HaveOccurred())
			called := Message{Role: Assistant, Calls: []Call{{Name: "get", Result: &Result{Text: row.reply, IsError: true}}}}
			_, err = player.Next(t.Context(), Request{Messages: []Message{first.Messages[0], called}})
			g.Expect(err == nil).To(Equal(row.fits), "%v", err)
		})
	}
}

func TestReplayKeepsTheOrderOfArguments(t *testing.T) {
	g, first := NewWithT(t), Request{Messages: []Message{{Role: User, Text: "hello"}}}
	const args = `{"id":1,"amount":5}`
	tape := newTape("m", first, unmasked{})
	reply := Reply{Message: Message{Calls: []Call{{Name: "refund", Args: json.RawMessage(args)}}}}
	tape.Steps = []tapeStep{{(&cursor{masker: unmasked{}}).shown(first), plainjson.Must(reply)}}
	saved, err := plainjson.Document(tape)
	g.Expect(err).NotTo(HaveOccurred())
	player, err := Replay(saved, nil, "m", unmasked{})
	g.Expect(err).NotTo(HaveOccurred())
	played, err := player.Next(t.Context(), first)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(string(played.Calls[0].Args)).To(Equal(args))
}
