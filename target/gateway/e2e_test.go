//go:build e2e && unix

package gateway_test

import (
	"testing"

	"github.com/guardproof/guardproof/fixtures/rig"
)

func TestE2EMechanismsOnPostgres(t *testing.T) { testMechanisms(t, rig.Databases(t, "wrap")) }

func TestE2EKilledAtEachStepOnPostgres(t *testing.T) {
	testKilledAtEachStep(t, rig.Databases(t, "wrap"))
}

func TestE2EKilledAtRandom(t *testing.T) {
	t.Run("SQLite", func(t *testing.T) { testKilledAtRandom(t, "", 1, 8, 200) })
	t.Run("PostgreSQL", func(t *testing.T) { testKilledAtRandom(t, rig.Databases(t, "wrap")(t), 1, 8, 50) })
}

func TestE2ETwoReplicas(t *testing.T) {
	t.Run("SQLite", func(t *testing.T) { testKilledAtRandom(t, "", 2, 64, 30) })
	t.Run("PostgreSQL", func(t *testing.T) { testKilledAtRandom(t, rig.Databases(t, "wrap")(t), 2, 64, 30) })
}
