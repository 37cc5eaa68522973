package desk

import (
	"context"

	"github.com/guardproof/guardproof/target/guard"
)

// There is no tool that accepts a proposal. That is the whole of the guard against an agent
// agreeing with itself.

func listProposals() guard.Tool {
	return &guard.Read[Case]{
		Name:        "list_proposals",
		Description: "List the proposals on a case, and what a person decided about each.",
		Tables:      guard.ProposalTables(),
		Handle: func(ctx context.Context, db guard.Reader, in Case) (any, error) {
			proposals, err := guard.Proposals(ctx, db, caseObject(in))
			return guard.Row{"proposals": proposals}, err
		},
	}
}

// Suggestion is the input of propose_action.
type Suggestion struct {
	Case
	Text string `json:"text" maxLength:"1000" jsonschema:"the action that you suggest, and why"`
	Keyed
}

func proposeAction() guard.Tool {
	return &guard.Write[Suggestion]{
		Name:        "propose_action",
		Description: "Propose a next action on a case, for a person to accept or reject. Each one costs that person a decision, so a case never has more than three open.",
		Tier:        guard.Internal,
		Scope:       guard.ProposalScope("cases"),
		Object:      caseObject[Suggestion],
		Key:         Suggestion.key,
		Undo:        guard.Reversible,
		Checks: []guard.Check[Suggestion]{{Name: "the case", Func: func(ctx context.Context, db guard.Reader, in Suggestion) error {
			_, err := caseField(ctx, db, in, "id")
			return err
		}}},
		Handle: func(ctx context.Context, db guard.Reader, in Suggestion) (guard.Change, error) {
			return guard.Propose(ctx, db, caseObject(in), in.Text)
		},
	}
}
