package agent

import (
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
)

func TestAProvidersWaitIsNotTheAgentsTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for wait, want := range map[time.Duration]time.Duration{0: time.Minute, time.Minute: 3 * time.Minute, time.Hour: time.Minute + mostExcused} {
			began, expired := time.Now(), make(chan struct{})
			d := newDeadline(time.Minute, func() { close(expired) })
			d.excuse(wait)
			time.Sleep(time.Second)
			d.excuse(wait)
			<-expired
			NewWithT(t).Expect(time.Since(began)).To(Equal(want))
		}
	})
}
