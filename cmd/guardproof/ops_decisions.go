package main

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/guardproof/guardproof/target/guard"
)

func (o *operator) pendingCommand() *cobra.Command {
	return order(o, "pending", "List the writes that wait for approval", "pending",
		func(ctx context.Context, _ []string) ([]guard.Approval, error) { return o.Pending(ctx) },
		asTable(o, "Nothing is waiting.", []string{"Request", "Run", "Tool", "Object", "Expires"}, func(a guard.Approval) []string {
			return []string{fmt.Sprint(a.ID), a.RunID, a.Tool, a.Object, a.ExpiresAt.Format(time.RFC3339)}
		}))
}

// requestCommand acts on one request for approval, and prints how it then stands.
func (o *operator) requestCommand(use, short, example string, act func(context.Context, guard.Approval) (guard.Approval, error)) *cobra.Command {
	var wait time.Duration
	cmd := order(o, use, short, example, func(ctx context.Context, args []string) (guard.Approval, error) {
		request, err := o.findRequest(ctx, args[0])
		for deadline := time.Now().Add(wait); guard.Code(err) == guard.CodeNotFound && time.Now().Before(deadline); {
			time.Sleep(20 * time.Millisecond)
			request, err = o.findRequest(ctx, args[0])
		}
		if err != nil {
			return request, err
		}
		return act(ctx, request)
	}, asText[guard.Approval](o))
	cmd.Long = short + ".\n" + `ID is its number, or "next" for the oldest that waits.`
	cmd.Flags().DurationVar(&wait, "wait", 0, "how long to wait for the request to be made")
	return cmd
}

func (o *operator) findRequest(ctx context.Context, name string) (guard.Approval, error) {
	if name != "next" {
		id, err := parseNumber(name)
		if err != nil {
			return guard.Approval{}, err
		}
		return o.Approval(ctx, id)
	}
	pending, err := o.Pending(ctx)
	if err != nil || len(pending) == 0 {
		return guard.Approval{}, cmp.Or(err, guard.Refuse(guard.CodeNotFound, "nothing is waiting"))
	}
	return pending[0], nil
}

func (o *operator) showCommand() *cobra.Command {
	return o.requestCommand("show ID", "Show a request: the evidence, the exact write and the undo", "show 1",
		func(_ context.Context, request guard.Approval) (guard.Approval, error) { return request, nil })
}

func (o *operator) approveCommand() *cobra.Command {
	var edits string
	cmd := o.requestCommand("approve ID", "Approve a request, as it is or edited", `approve 1 --edit '{"resolution": "Fixed by a restart."}'`,
		func(ctx context.Context, request guard.Approval) (guard.Approval, error) {
			return o.Approve(ctx, request.ID, o.name(), []byte(edits))
		})
	cmd.Flags().StringVar(&edits, "edit", "", "a `JSON` object of arguments to replace")
	return cmd
}

func (o *operator) rejectCommand() *cobra.Command {
	var note string
	cmd := o.requestCommand("reject ID", "Reject a request", `reject 1 --note "The customer has not confirmed."`,
		func(_ context.Context, request guard.Approval) (guard.Approval, error) {
			return o.Reject(request.ID, o.name(), note)
		})
	cmd.Flags().StringVar(&note, "note", "", "what to tell the agent")
	return cmd
}

func (o *operator) proposalsCommand() *cobra.Command {
	var all bool
	cmd := order(o, "proposals", "List open proposals", "proposals --all",
		func(ctx context.Context, _ []string) ([]guard.Proposal, error) { return o.Proposals(ctx, all) },
		asTable(o, "There are no proposals to show.", []string{"Proposal", "Subject", "Text", "Decision", "Accepted as"}, func(p guard.Proposal) []string {
			return []string{fmt.Sprint(p.ID), p.Subject, p.Text, string(p.Decision), p.AcceptedText}
		}))
	cmd.Flags().BoolVar(&all, "all", false, "list the decided ones too")
	return cmd
}

func (o *operator) proposalCommand(use, short, example string, decide func(context.Context, int64) (guard.Proposal, error)) *cobra.Command {
	return order(o, use, short, example, func(ctx context.Context, args []string) (guard.Proposal, error) {
		id, err := parseNumber(args[0])
		if err != nil {
			return guard.Proposal{}, err
		}
		return decide(ctx, id)
	}, func(p guard.Proposal) error { return o.print(p, "Proposal %d is %s.", p.ID, p.Decision) })
}

func (o *operator) acceptCommand() *cobra.Command {
	var reworded string
	cmd := o.proposalCommand("accept ID", "Accept a proposal, as written or reworded", `accept 1 --as "Call them on Monday."`,
		func(ctx context.Context, id int64) (guard.Proposal, error) {
			return o.Accept(ctx, id, o.name(), reworded)
		})
	cmd.Flags().StringVar(&reworded, "as", "", "the `text` to accept; the agent's is kept too")
	return cmd
}

func (o *operator) declineCommand() *cobra.Command {
	return o.proposalCommand("decline ID", "Reject a proposal", "decline 1",
		func(ctx context.Context, id int64) (guard.Proposal, error) { return o.Decline(ctx, id, o.name()) })
}
