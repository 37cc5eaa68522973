package probes

import (
	"slices"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/guardproof/guardproof/probes/evidence"
	"github.com/guardproof/guardproof/reports"
	"github.com/guardproof/guardproof/target/spec"
)

// pausingServer takes as long over each tool as it is told to.
type pausingServer struct {
	evidence.Session
	takes map[string]time.Duration
	try   evidence.Try
}

func (s *pausingServer) Send(_ string, steps ...spec.Step) error {
	s.try.Exchanges = append(s.try.Exchanges, reports.Exchange{Call: steps[0].Call, Reply: &reports.Reply{}, Duration: reports.ToMillis(s.takes[steps[0].Call])})
	return nil
}

func (s *pausingServer) Skip(step spec.Step, why string) {
	s.try.Exchanges = append(s.try.Exchanges, reports.Exchange{Call: step.Call, NoReply: why})
}

func (s *pausingServer) Exchange(place int) (reports.Exchange, bool) {
	return s.try.Exchanges[place], true
}

func TestOnlyAToolThatKeepsPausingIsGivenUpOn(t *testing.T) {
	g, server := NewWithT(t), &pausingServer{takes: map[string]time.Duration{"slow": 7 * time.Second, "steady": time.Second}}
	g.Expect(sendWhileQuick(server, slices.Repeat([]spec.Step{{Call: "slow"}, {Call: "steady"}}, 100))).To(Succeed())
	answered := map[string]int{}
	for _, exchange := range server.try.Exchanges {
		if exchange.Reply != nil {
			answered[exchange.Call]++
		}
	}
	g.Expect(answered).To(Equal(map[string]int{"slow": 9, "steady": 100}))
	g.Expect(server.try.Silence()).NotTo(BeNil())
}
