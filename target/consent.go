package target

import (
	"fmt"
	"slices"

	"github.com/guardproof/guardproof/internal/lists"
	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/spec"
	"github.com/guardproof/guardproof/target/wire"
)

// A run checks its consent before it starts. These checks are for what shows only later:
// an address that a step saved, or a call in a mode whose tools could not be listed.

func (t *Target) permitCall(call wire.Call) error {
	if t.Spec.AllowWrites.Local || call.ReadOnly || t.isRead(call.Name) {
		return nil
	}
	return fmt.Errorf("%s may write, which the suite has not allowed", call.Name)
}

// permitStep takes a step that is expanded and is not a call.
func (t *Target) permitStep(step spec.Step) error {
	if step.HTTP != nil && !t.Spec.LeavesWorld(step, nil) {
		return nil
	}
	destinations := lists.Map(conf.Strings(step.Destinations()), conf.Escape)
	if unnamed := slices.DeleteFunc(t.Spec.Remote(nil, destinations...), t.Spec.AllowWrites.Names); len(unnamed) > 0 {
		return fmt.Errorf("this step may write to %s, which allow_writes does not name", unnamed[0])
	}
	return nil
}
