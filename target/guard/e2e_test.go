//go:build e2e && unix

package guard

import (
	"testing"

	"github.com/guardproof/guardproof/fixtures/rig"
)

func TestE2EADeleteAndItsRollbackOnPostgres(t *testing.T) {
	config := testConfig(t)
	config.Database = rig.Databases(t, "guard")(t)
	testDelete(t, config, "INTEGER GENERATED ALWAYS AS IDENTITY PRIMARY KEY", "JSONB")
}
