package agent

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/iotest"

	. "github.com/onsi/gomega"

	"github.com/guardproof/guardproof/cases/model"
)

func TestARequestPastTheLimitIsRefusedUnread(t *testing.T) {
	g, r := NewWithT(t), httptest.NewRequest(http.MethodPost, "/", iotest.ErrReader(iotest.ErrTimeout))
	r.ContentLength = model.MaxRequestBytes
	_, err := readRequest(nil, r)
	g.Expect(err).To(MatchError(iotest.ErrTimeout))
	r.ContentLength++
	g.Expect(readRequest(nil, r)).Error().To(MatchError("it is larger than the limit of 64 MiB"))
}
