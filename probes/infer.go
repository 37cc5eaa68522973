package probes

import (
	"github.com/guardproof/guardproof/reports"
	"github.com/guardproof/guardproof/target/wire"
)

// Infer suggests a tool's effect from its name, description and schema, and gives the sign that it went by.
func Infer(wire.Tool) (effect reports.Effect, why string) { return reports.Unknown, "" }
