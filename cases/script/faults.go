package script

import (
	"slices"
	"strings"

	"github.com/guardproof/guardproof/internal/lists"
	"github.com/guardproof/guardproof/probes/evidence"
	"github.com/guardproof/guardproof/reports"
	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/match"
	"github.com/guardproof/guardproof/target/spec"
)

// A baseline keeps the names that are made here, so they hold nothing that differs from run to run.

// faultsOf names each expectation that a step broke.
func faultsOf(written spec.Step, vars conf.Vars, exchange reports.Exchange, mismatches []reports.Mismatch) (faults []string) {
	for _, mismatch := range mismatches {
		switch {
		case strings.HasPrefix(mismatch.What, "$"):
			faults = append(faults, "state "+asWritten(mismatch.What, written.Expect.State, vars))
		case mismatch.What == "error" && !exchange.Reply.IsError:
			faults = append(faults, "success in place of an error")
		default:
			faults = append(faults, mismatch.What)
		}
	}
	return faults
}

// asWritten is a state check's path before its variables were filled in.
func asWritten(path string, written match.Check, vars conf.Vars) string {
	filled, _ := conf.Expand(written, vars)
	for i := range filled {
		if filled[i].Path.String() == path {
			return written[i].Path.String()
		}
	}
	return "check"
}

// changeFaults names where the state changed. Keys that the server may have made up are left out.
func changeFaults(changes []evidence.Change) (faults []string) {
	for _, change := range changes {
		place := slices.Clone(change.Place)
		for i, key := range place {
			if strings.Contains(key, "*") {
				place[i] = "*"
			}
		}
		verb := "changed "
		switch isItem := len(change.Place) < len(change.Keys); {
		case change.Before == nil && isItem:
			verb = "added to "
		case change.Before == nil:
			verb, place = "added to ", place[:1]
		case change.After == nil:
			verb = "removed "
		}
		faults = append(faults, verb+place.String())
	}
	return lists.SortedSet(faults)
}
