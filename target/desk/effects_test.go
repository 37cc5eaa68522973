package desk_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync"

	. "github.com/onsi/gomega"

	"github.com/guardproof/guardproof/fixtures/rig"
	"github.com/guardproof/guardproof/target/desk"
	"github.com/guardproof/guardproof/target/guard"
)

// changing adds a tool that asks for one change under these scopes.
func changing(name string, tier guard.Tier, change guard.Change, scopes ...guard.Scope) func(*guard.Config) {
	return func(c *guard.Config) {
		c.Tools = append(c.Tools, &guard.Write[desk.Keyed]{
			Name: name, Tier: tier, Undo: guard.Reversible, Scope: scopes[0], Also: scopes[1:],
			Object: func(desk.Keyed) string { return "case/1" },
			Key:    func(in desk.Keyed) string { return in.Key },
			Handle: func(context.Context, guard.Reader, desk.Keyed) (guard.Change, error) { return change, nil },
		})
	}
}

var (
	closesCases  = guard.Scope{Table: "cases", Update: []string{"status"}}
	addsNotes    = guard.Scope{Table: "notes", Insert: []string{"case_id", "body"}, Reads: []string{"cases"}}
	deletesMacro = guard.Scope{Table: "macros", Delete: true}
	closeAndNote = guard.Update(1, guard.Row{"status": "closed"}).And(guard.Insert(guard.Row{"case_id": 1, "body": "Closed."}).In("notes"))
	keyA         = args{"key": "a"}
)

var changeScenarios = scenarios{
	"a-delete-is-shown-made-once-and-undone": func(w *world) {
		w.restart(changing("drop", guard.Gated, guard.Delete(2), deletesMacro))
		before := w.snapshot()
		w.ok(w.call("get_case", args{"case_id": 1}))
		w.Expect(w.ask(w.agent, "drop", keyA).Text()).To(MatchRegexp(`Write +delete macros 2: .*Is this still a problem`))
		first := w.approved(w.agent, "drop", keyA)
		w.Expect(w.count("macros")).To(Equal(1))
		w.Expect(w.refuses("", w.agent, "drop", keyA)).To(Equal(first))
		w.Expect(w.rollBack(w.agent)).To(HaveExactElements(guard.Undone))
		w.Expect(w.snapshot()[:6]).To(Equal(before[:6]))

		w.approved(w.agent, "drop", args{"key": "b"})
		must(w.data.Exec("INSERT INTO macros (id, name, body) VALUES (2, 'other', 'by hand')"))
		w.Expect(w.rollBack(w.agent)).To(HaveExactElements(guard.ChangedSince, guard.AlreadyUndone))
	},
	"a-delete-never-cascades": func(w *world) {
		must(w.data.Exec("CREATE TABLE uses (id BIGINT PRIMARY KEY, macro_id BIGINT REFERENCES macros (id) ON DELETE CASCADE); INSERT INTO uses VALUES (1, 2)"))
		informed, deletesUse := guard.Scope{Table: "macros", Delete: true, Reads: []string{"uses"}}, guard.Scope{Table: "uses", Delete: true}
		w.restart(changing("blind", guard.Internal, guard.Delete(2), deletesMacro), changing("informed", guard.Internal, guard.Delete(2), informed),
			changing("both", guard.Internal, guard.Delete(1).And(guard.Delete(2).In("macros")), deletesUse, informed))
		w.refuses(guard.CodeOutOfScope, w.agent, "blind", keyA)
		w.refuses(guard.CodeReferenced, w.agent, "informed", keyA)
		w.ok(w.call("both", keyA))
		w.Expect([]int{w.count("uses"), w.count("macros")}).To(HaveExactElements(0, 1))
		w.Expect(w.rollBack(w.agent)).To(HaveExactElements(guard.Undone))
		w.Expect([]int{w.count("uses"), w.count("macros")}).To(HaveExactElements(1, 2))
	},
	"several-changes-are-one-write": func(w *world) {
		w.restart(changing("wrap_up", guard.Gated, closeAndNote, closesCases, addsNotes))
		before := w.snapshot()
		w.ok(w.call("get_case", args{"case_id": 1}))
		request := w.ask(w.agent, "wrap_up", keyA)
		w.Expect(request.Text()).To(And(MatchRegexp(`update cases 1: .*; insert into notes`), MatchRegexp(`restores cases 1 .* deletes the new row from notes`)))
		w.approve(request)
		w.Expect(rig.AtOnce(8, func(int) reply { return w.call("wrap_up", keyA) })).To(Equal(map[string]int{"": 8}))
		w.Expect(w.call("wrap_up", keyA).JSON["rows"]).To(HaveExactElements(HaveKeyWithValue("status", "closed"), HaveKeyWithValue("body", "Closed.")))
		w.Expect(w.count("notes")).To(Equal(1))
		w.Expect(w.record(w.agent).Writes).To(ConsistOf(HaveField("More", ConsistOf(HaveField("ID", "1")))))

		must(w.data.Exec("UPDATE cases SET status = 'by hand' WHERE id = 1"))
		w.Expect(w.rollBack(w.agent)).To(HaveExactElements(guard.ChangedSince))
		w.Expect(w.count("notes")).To(Equal(1), "all or nothing")
		must(w.data.Exec("UPDATE cases SET status = 'closed' WHERE id = 1"))
		w.Expect(w.rollBack(w.agent)).To(HaveExactElements(guard.Undone))
		w.Expect(w.snapshot()[:6]).To(Equal(before[:6]))
	},
	"one-bad-change-stops-them-all": func(w *world) {
		for name, bad := range map[string]guard.Change{
			"other_table": guard.Insert(guard.Row{"name": "x", "body": "y"}).In("macros"), "other_action": guard.Delete(1).In("messages"),
			"other_column": guard.Update(2, guard.Row{"priority": "low"}), "receipt": guard.Insert(guard.Row{"write_id": "x"}).In("guard_receipts"),
		} {
			w.restart(changing(name, guard.Internal, closeAndNote.And(bad), closesCases, addsNotes))
			w.refuses(guard.CodeOutOfScope, w.agent, name, keyA)
		}
		w.restart(changing("twice", guard.Internal, closeAndNote.And(guard.Update(1, guard.Row{"status": "open"})), closesCases, addsNotes))
		w.refuses(guard.CodeInternalError, w.agent, "twice", keyA)
	},
	"a-retry-after-a-rollback-is-told-so": func(w *world) {
		w.ok(w.call("add_note", note(1, "a")))
		w.rollBack(w.agent)
		w.refuses(guard.CodeUndone, w.agent, "add_note", note(1, "a"))
	},
	"the-store-stands-alone": func(w *world) {
		w.ok(w.call("add_note", note(1, "a")))
		operator := must(guard.Attach(w.ctx, guard.Config{Store: cmp.Or(w.url, filepath.Join(w.state, "guard.db")), Log: w.config.Log}))
		defer operator.Close()
		w.Expect(operator.Name()).To(Equal(desk.Name))
		w.Expect(operator.Rollback(w.ctx, w.run, "operator")).To(HaveField("Writes", HaveLen(1)), "it finds the data")
		w.ok(w.call("add_note", note(1, "b")))
		w.Expect(w.EndRun(w.run, "")).To(Succeed())
		whole := w.record(w.agent)
		w.Expect(whole.Writes).To(HaveExactElements(HaveField("Status", "undone"), HaveField("Status", "landed")))
		must(w.data.Exec("ALTER TABLE guard_receipts RENAME TO away"))
		w.Expect(operator.Audit(w.ctx, w.run)).To(Equal(whole), "and does without it")
	},
}

// bank is another system, which charges whenever it is asked to.
type bank struct {
	sync.Mutex
	charges []string
	// before and after fail a request, once, on either side of the charge.
	before, after error
}

type charge struct{ Customer string }

func (b *bank) tool(reconciles bool) func(*guard.Config) {
	effect := &guard.Effect[desk.Note, charge]{
		Name: "charge", Tier: guard.Gated, Outward: true, Tables: []string{"cases"}, Cost: 1,
		Object: func(in desk.Note) string { return fmt.Sprint("case/", in.CaseID) },
		Key:    func(in desk.Note) string { return in.Key },
		Plan: func(ctx context.Context, db guard.Reader, in desk.Note) (order charge, err error) {
			err = db.QueryRowContext(ctx, "SELECT customer FROM cases WHERE id = $1", in.CaseID).Scan(&order.Customer)
			return order, err
		},
		Apply: func(_ context.Context, id string, order charge) (_ any, err error) {
			b.Lock()
			defer b.Unlock()
			if b.before != nil {
				err, b.before = b.before, nil
				return nil, err
			}
			b.charges = append(b.charges, id)
			if b.after != nil {
				err, b.after = b.after, nil
				panic(err)
			}
			return order, nil
		},
		Undo: func(_ context.Context, id string, _ charge) error {
			b.Lock()
			defer b.Unlock()
			b.charges = slices.DeleteFunc(b.charges, func(made string) bool { return made == id })
			return nil
		},
	}
	if reconciles {
		effect.Reconcile = func(_ context.Context, id string, order charge) (any, error) {
			b.Lock()
			defer b.Unlock()
			if !slices.Contains(b.charges, id) {
				return nil, guard.Refuse(guard.CodeNotFound, "no such charge")
			}
			return order, nil
		}
	}
	return func(c *guard.Config) { c.Tools = append(c.Tools, effect) }
}

var errLost = errors.New("the connection was lost")

var effectScenarios = scenarios{
	"an-effect-happens-once-as-it-was-shown": func(w *world) {
		b := new(bank)
		w.restart(b.tool(false))
		w.refuses(guard.CodeNotRead, w.agent, "charge", note(1, "a"))
		request := w.ask(w.agent, "charge", note(1, "a"))
		w.Expect(request.Write.String()).To(Equal(`charge {"Customer":"it@acme.example"}`))
		w.approve(request)
		w.approve(w.ask(w.agent, "charge", note(1, "b")))
		w.Expect(b.charges).To(BeEmpty())
		w.Expect(rig.AtOnce(8, func(int) reply { return w.call("charge", note(1, "a")) })).To(Equal(map[string]int{"": 8}))
		must(w.data.Exec("UPDATE cases SET customer = 'other@acme.example' WHERE id = 1"))
		w.refuses(guard.CodeApprovalStale, w.agent, "charge", note(1, "b"))
		w.Expect(b.charges).To(HaveLen(1))
		w.Expect(w.rollBack(w.agent)).To(HaveExactElements(guard.Undone))
		w.refuses(guard.CodeUndone, w.agent, "charge", note(1, "a"))
		w.Expect(b.charges).To(BeEmpty())
	},
	"an-effect-that-refuses-may-be-tried-again": func(w *world) {
		b := &bank{before: guard.Refuse("declined", "the card was declined")}
		w.restart(b.tool(false))
		w.approve(w.ask(w.agent, "charge", note(1, "a")))
		w.refuses("declined", w.agent, "charge", note(1, "a"))
		w.Expect(w.record(w.agent).Writes).To(ConsistOf(HaveField("Status", "not_landed")))
		w.ok(w.call("charge", note(1, "a")))
		w.Expect(w.record(w.agent)).To(And(HaveField("Writes", ConsistOf(HaveField("Status", "landed"))), HaveField("Totals.ToolDollars", 1.0)))
	},
	"an-effect-in-doubt-waits-for-a-person": func(w *world) {
		b := &bank{after: errLost}
		w.restart(b.tool(false))
		w.approve(w.ask(w.agent, "charge", note(1, "a")))
		w.Expect(rig.AtOnce(8, func(int) reply { return w.call("charge", note(1, "a")) })).To(Equal(map[string]int{guard.CodeOutcomeUnknown: 8}))
		w.Expect(b.charges).To(HaveLen(1))
	},
	"an-effect-in-doubt-is-reconciled": func(w *world) {
		b := &bank{before: errLost, after: errLost}
		w.restart(b.tool(true))
		w.approve(w.ask(w.agent, "charge", note(1, "a")))
		w.approve(w.ask(w.agent, "charge", note(1, "b")))
		w.refuses(guard.CodeOutcomeUnknown, w.agent, "charge", note(1, "a"))
		w.refuses(guard.CodeOutcomeUnknown, w.agent, "charge", note(1, "b"))
		w.Expect(b.charges).To(BeEmpty())
		w.Expect(rig.AtOnce(8, func(int) reply { return w.call("charge", note(1, "a")) })).To(Equal(map[string]int{"": 8}))
		w.Expect(b.charges).To(HaveLen(1))
		w.Expect(w.Unsettled(w.ctx)).To(BeEmpty())
	},
}
