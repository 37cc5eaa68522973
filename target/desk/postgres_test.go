//go:build e2e

package desk_test

import (
	"fmt"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/guardproof/guardproof/fixtures/rig"
	"github.com/guardproof/guardproof/target/guard"
)

func postgres(t *testing.T) func(*testing.T) string { return rig.Databases(t, "desk") }

func TestE2EMechanismsOnPostgres(t *testing.T) { testMechanisms(t, postgres(t)) }

func TestE2ESearchingRunsOnPostgres(t *testing.T) { testSearchingRuns(t, postgres(t)(t)) }

func TestE2ERolesHoldTheirScopeAndNoMore(t *testing.T) {
	w := newWorld(t, postgres(t)(t))
	must(w.data.Exec("GRANT DELETE ON cases TO desk1_close_case"))
	w.restart()
	for statement, allowed := range map[string]bool{
		"UPDATE cases SET status = 'closed'":                 true,
		"UPDATE cases SET priority = 'low'":                  false,
		"DELETE FROM cases":                                  false,
		"INSERT INTO notes (case_id, body) VALUES (1, 'a')":  false,
		"INSERT INTO guard_receipts (db_role) VALUES ('me')": false,
		"UPDATE guard.kill_switch SET engaged = FALSE":       false,
		"SELECT token_hash FROM guard.runs":                  false,
	} {
		_, err := w.data.Exec("SET LOCAL ROLE desk1_close_case; " + statement)
		if allowed {
			w.Expect(err).NotTo(HaveOccurred())
		} else {
			w.Expect(err).To(MatchError(ContainSubstring("permission denied")), statement)
		}
	}
}

func TestE2EAWriteWaitsForAnotherProgramAndChecksAgain(t *testing.T) {
	w := newWorld(t, postgres(t)(t))
	patch, other := w.patch(w.agent, "follow-up", "Hi,"), must(w.data.Begin())
	must(other.Exec("UPDATE macros SET body = 'by hand' WHERE id = 2"))
	answered := make(chan reply)
	go func() { answered <- w.call("patch_macro", patch) }()
	w.Eventually(w.rows).WithArguments("SELECT pid FROM pg_locks WHERE NOT granted").ShouldNot(BeEmpty())
	w.Expect(other.Commit()).To(Succeed())
	w.Expect((<-answered).Code).To(Equal("hash_mismatch"))
	w.Expect(w.value("SELECT body FROM macros WHERE id = 2")).To(Equal("by hand"))
}

func TestE2EKilledAtEachStepOnPostgres(t *testing.T) { testKilledAtEachStep(t, postgres(t)) }

func TestE2EKilledAtRandom(t *testing.T) {
	t.Run("SQLite", func(t *testing.T) { t.Parallel(); testKilledAtRandom(t, "", 200) })
	t.Run("PostgreSQL", func(t *testing.T) { t.Parallel(); testKilledAtRandom(t, postgres(t)(t), 50) })
}

func TestE2ETwoReplicas(t *testing.T) {
	const clients = 64
	w := newWorld(t, postgres(t)(t))
	binary := rig.Build(t, "./cmd/guardproof")
	replicas := []*rig.Process{w.serve(binary), w.serve(binary)}
	on := func(a agent, i int) agent {
		a.url = func() string { return replicas[i%2].URL }
		return a
	}

	for round := range 10 {
		key := fmt.Sprint(round)
		w.Expect(rig.AtOnce(clients, func(i int) reply { return on(w.agent, i).call("add_note", note(1, key)) })).To(Equal(map[string]int{"": clients}))
		w.Expect(w.count("notes")).To(Equal(round+1), "one key writes once")
	}

	runs := make([]agent, clients)
	for i := range runs {
		runs[i] = on(w.start(guard.RunSpec{}), i)
	}
	for round := range 10 {
		codes := rig.AtOnce(clients, func(i int) reply { return runs[i].call("propose_action", proposal(fmt.Sprint(round))) })
		w.Expect(codes).To(Equal(map[string]int{"": 3, guard.CodeProposalLimit: clients - 3}))
		open := must(w.Proposals(w.ctx, false))
		w.Expect(open).To(HaveLen(3))
		for _, p := range open {
			must(w.Decline(w.ctx, p.ID, "operator"))
		}
	}

	counted := w.budgeted(guard.Budgets{Calls: 20})
	codes := rig.AtOnce(clients, func(i int) reply { return on(counted, i).call("list_cases", nil) })
	w.Expect(codes).To(Equal(map[string]int{"": 20, guard.CodeBudgetExceeded: 1, guard.CodeRunEnded: clients - 21}))

	paying := w.budgeted(guard.Budgets{Dollars: 0.1})
	for i := range clients {
		w.approve(w.ask(paying, "send_reply", answer(fmt.Sprint(i))))
	}
	rig.AtOnce(clients, func(i int) reply { return on(paying, i).call("send_reply", answer(fmt.Sprint(i))) })
	w.Expect(w.count("outbox")).To(Equal(10))
	w.Expect(w.record(paying).Totals.ToolDollars).To(Equal(0.1))

	for round := range 5 {
		start, ended := w.count("notes"), make(chan map[string]int)
		go func() {
			ended <- rig.AtOnce(clients, func(i int) reply {
				for n := 0; ; n++ {
					if r := runs[i].call("add_note", note(1+i%2, fmt.Sprint(round, "-", n))); r.Code != "" {
						return r
					}
				}
			})
		}()
		w.Eventually(w.count).WithArguments("notes").Should(BeNumerically(">", start+clients))
		w.Expect(w.Kill(w.ctx, "operator", "")).To(Succeed())
		atKill := w.count("notes")
		w.Expect(<-ended).To(Equal(map[string]int{guard.CodeKilled: clients}))
		w.Expect(w.count("notes")).To(Equal(atKill), "nothing lands once Kill has returned")
		w.Expect(guard.Rows(w.ctx, w.store, `SELECT seq FROM events WHERE kind = 'write_journalled'
			AND seq > (SELECT MAX(seq) FROM events WHERE kind = 'switch_flipped')`)).To(BeEmpty(), "no write starts after the flip")
		w.Expect(w.Resume("operator")).To(Succeed())
	}
	w.replays()
}
