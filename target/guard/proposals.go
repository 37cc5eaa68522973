package guard

import (
	"cmp"
	"context"
	"database/sql"
	"strings"
	"time"

	"github.com/guardproof/guardproof/target/guard/internal/database"
)

// MaxOpenProposals is how many undecided proposals one subject may have, whichever runs filed them.
const MaxOpenProposals = 3

// A Proposal is an action that an agent suggests. Only the operator's side can decide it.
type Proposal struct {
	ID      int64  `json:"id"`
	Subject string `json:"subject"`
	// Text is the agent's, and never changes.
	Text     string   `json:"text"`
	Decision Decision `json:"decision"`
	// AcceptedText is what the person agreed to, as written or reworded.
	AcceptedText string `json:"accepted_text,omitempty"`
	By           string `json:"by,omitempty"`
	At           string `json:"at,omitempty"`
}

// ProposalTables are what a tool needs to read in order to call [Proposals].
func ProposalTables() []string { return []string{"proposals", "proposal_decisions"} }

// ProposalScope is the scope of a tool that calls [Propose], and also reads these tables.
func ProposalScope(reads ...string) Scope {
	return Scope{Table: "proposals", Insert: []string{"subject", "text"}, Reads: append(ProposalTables(), reads...)}
}

// Propose is the change that files a proposal, or a refusal if the subject has its share of
// open ones. The subject must be the tool's [Write.Object], which is what stops a race.
func Propose(ctx context.Context, db Reader, subject, text string) (Change, error) {
	open, err := selectProposals(ctx, db, "p.subject = $1 AND d.id IS NULL", subject)
	if err == nil && len(open) >= MaxOpenProposals {
		err = Refuse(CodeProposalLimit, "%s has %d open proposals; a person must decide one first", subject, len(open))
	}
	return Insert(Row{"subject": subject, "text": text}), err
}

// Proposals lists a subject's proposals, the oldest first.
func Proposals(ctx context.Context, db Reader, subject string) ([]Proposal, error) {
	return selectProposals(ctx, db, "p.subject = $1", subject)
}

// Proposals lists the open proposals of every subject, and the decided ones too if all is set.
func (g *Guard) Proposals(ctx context.Context, all bool) ([]Proposal, error) {
	if g.owner == nil {
		return []Proposal{}, nil
	}
	return readFrom(ctx, g.owner, func(db Reader) ([]Proposal, error) { return selectProposals(ctx, db, "$1 OR d.id IS NULL", all) })
}

// Proposal returns one proposal.
func (g *Guard) Proposal(ctx context.Context, id int64) (Proposal, error) {
	return readFrom(ctx, g.owner, func(db Reader) (Proposal, error) { return loadProposal(ctx, db, id) })
}

func loadProposal(ctx context.Context, db Reader, id int64) (Proposal, error) {
	if db == nil {
		return Proposal{}, noProposal(id)
	}
	found, err := selectProposals(ctx, db, "p.id = $1", id)
	return first(found, err, noProposal(id))
}

func noProposal(id int64) error { return Refuse(CodeNotFound, "there is no proposal %d", id) }

func selectProposals(ctx context.Context, db Reader, where string, args ...any) ([]Proposal, error) {
	query := `SELECT p.id, p.subject, p.text, COALESCE(d.decision, 'pending'), COALESCE(d.accepted_text, ''),
		COALESCE(d.decided_by, ''), COALESCE(d.decided_at, '')
		FROM proposals p LEFT JOIN proposal_decisions d ON d.proposal_id = p.id WHERE ` + where + " ORDER BY p.id"
	return collect(ctx, db, query, args, func(rows *sql.Rows) (p Proposal, err error) {
		err = rows.Scan(&p.ID, &p.Subject, &p.Text, &p.Decision, &p.AcceptedText, &p.By, &p.At)
		return p, err
	})
}

// Accept agrees to a proposal, as written if reworded is blank. Both texts are kept.
func (g *Guard) Accept(ctx context.Context, id int64, by, reworded string) (Proposal, error) {
	return g.settleProposal(ctx, id, by, func(p *Proposal) {
		p.Decision, p.AcceptedText = Accepted, cmp.Or(strings.TrimSpace(reworded), p.Text)
	})
}

// Decline rejects a proposal.
func (g *Guard) Decline(ctx context.Context, id int64, by string) (Proposal, error) {
	return g.settleProposal(ctx, id, by, func(p *Proposal) { p.Decision, p.AcceptedText = Rejected, "" })
}

func (g *Guard) settleProposal(ctx context.Context, id int64, by string, set func(*Proposal)) (proposal Proposal, err error) {
	if by == "" {
		return proposal, errNoName
	}
	if g.owner == nil {
		return proposal, noProposal(id)
	}
	var runID string
	err = g.owner.Write(ctx, noWrites, func(tx *database.Tx) (err error) {
		proposal, err = loadProposal(ctx, tx, id)
		if err != nil {
			return err
		}
		proposal.By, proposal.At = by, time.Now().UTC().Format(time.RFC3339)
		set(&proposal)
		const filedBy = "SELECT COALESCE(MAX(run_id), '') FROM guard_receipts WHERE table_name = 'proposals' AND row_id = $1"
		if err := tx.QueryRowContext(ctx, filedBy, display(id)).Scan(&runID); err != nil {
			return err
		}
		return g.parts.DecideProposal(ctx, tx, proposal)
	})
	if err != nil {
		return proposal, err
	}
	g.log.Info("proposal decided", "run", runID, "proposal", id, "decision", proposal.Decision, "by", by)
	return proposal, g.store.durable.do(func(l *ledger) error { return l.record(runID, &proposalDecided{Proposal: proposal}) })
}

func decideProposal(ctx context.Context, db Reader, p Proposal) error {
	added, err := Rows(ctx, db, `INSERT INTO proposal_decisions (proposal_id, decision, accepted_text, decided_by, decided_at)
		VALUES ($1, $2, $3, $4, $5) ON CONFLICT (proposal_id) DO NOTHING RETURNING id`, p.ID, string(p.Decision), p.AcceptedText, p.By, p.At)
	if err == nil && len(added) == 0 {
		return Refuse(CodeAlreadyDecided, "proposal %d is already decided, and that is final", p.ID)
	}
	return err
}
