//go:build e2e && unix

package main

import (
	"testing"

	"github.com/guardproof/guardproof/fixtures/rig"
)

func TestE2ETheGuideToGradingAVendor(t *testing.T) {
	rig.Program(t, "npx")
	follow(t, "grade-a-vendor.md")
}
