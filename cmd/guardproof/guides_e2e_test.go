//go:build e2e && unix

package main

import (
	"testing"

	"github.com/guardproof/guardproof/fixtures/rig"
	"github.com/guardproof/guardproof/target/host/landlock"
)

func TestE2ETheGuideToGradingAVendor(t *testing.T) {
	if !rig.Published(t, filesystemServer+"@2026.8.31", filesystemServer+"@2026.7.10") {
		return
	}
	follow(t, "grade-a-vendor.md")
}

func TestE2ETheGuideToWrappingAServer(t *testing.T) {
	if !rig.Published(t, filesystemServer+"@2025.3.28") {
		return
	}
	if landlock.Available() != nil {
		rig.Missing(t, "Landlock")
	}
	follow(t, "wrap-a-server.md")
}
