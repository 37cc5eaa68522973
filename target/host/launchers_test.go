package host

import (
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"
)

func TestTheCompileCacheNeverHidesAFolderOfTheUsers(t *testing.T) {
	chosen := t.TempDir()
	own := filepath.Join(chosen, "guardproof", "node")
	for _, setting := range []string{chosen, own} {
		t.Setenv("NODE_COMPILE_CACHE", setting)
		NewWithT(t).Expect(prepareCompileCache()).To(Equal(own))
	}
}
