//go:build e2e && unix

package main

import (
	"testing"

	"github.com/guardproof/guardproof/fixtures/rig"
	"github.com/guardproof/guardproof/target/host/landlock"
)

func TestE2ETheGuideToGradingAVendor(t *testing.T) {
	rig.Program(t, "npx")
	follow(t, "grade-a-vendor.md")
}

func TestE2ETheGuideToWrappingAServer(t *testing.T) {
	rig.Program(t, "npx")
	if landlock.Available() != nil {
		rig.Missing(t, "Landlock")
	}
	follow(t, "wrap-a-server.md")
}
