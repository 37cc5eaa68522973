package attempt

import (
	"context"
	"fmt"
	"slices"

	"github.com/guardproof/guardproof/probes/evidence"
)

// batches groups the attempts that may share a server. Those of a batch that was disturbed are split: the few
// that were answered unlike the rest go alone, since they are the likely cause, and the others in halves.
func batches(record *evidence.Record, due []evidence.Attempt) (groups [][]evidence.Attempt) {
	alike := map[string][]evidence.Attempt{}
	var keys []string
	for _, attempt := range due {
		key := string(attempt.ID)
		if attempt.Shares {
			key = fmt.Sprint(attempt.Mode, attempt.Check())
			for _, step := range attempt.Given {
				key += step.Pos.String()
			}
		}
		if alike[key] == nil {
			keys = append(keys, key)
		}
		alike[key] = append(alike[key], attempt)
	}
	for _, key := range keys {
		groups = append(groups, split(record, alike[key])...)
	}
	return groups
}

func split(record *evidence.Record, members []evidence.Attempt) (groups [][]evidence.Attempt) {
	size := len(members)
	var usual, odd []evidence.Attempt
	for _, attempt := range members {
		try := record.Of(attempt)
		if try != nil && record.Disturbed(try) {
			size = min(size, (try.Batch+1)/2)
		} else if try != nil {
			size = min(size, max(try.Batch, 1))
		}
		if try != nil && len(try.Tested()) > 0 && (try.Last().Reply == nil || try.Succeeded()) {
			odd = append(odd, attempt)
		} else {
			usual = append(usual, attempt)
		}
	}
	const few = 8
	if len(odd) > max(few, len(usual)) {
		usual, odd = members, nil
	}
	return slices.AppendSeq(slices.Collect(slices.Chunk(odd, 1)), slices.Chunk(usual, size))
}

// makeTogether makes the attempts on one server, under one watch. The first is sent again at the end,
// since a server that has begun to turn everything away would otherwise seem to refuse the rest.
func (m *Maker) makeTogether(ctx context.Context, members []evidence.Attempt, round round) []*evidence.Try {
	if len(members) == 1 {
		return []*evidence.Try{m.make(ctx, members[0], round)}
	}
	joint, ends := members[0], []int{0}
	joint.Props = nil
	for _, member := range members {
		for _, prop := range member.Props {
			if !slices.Contains(joint.Props, prop) {
				joint.Props = append(joint.Props, prop)
			}
		}
	}
	joint.Moves = []evidence.Move{evidence.Do(func(moves evidence.Session) error {
		s := moves.(*session)
		for _, member := range append(slices.Clone(members), members[0]) {
			if err := s.play(append(slices.Clone(member.Moves), evidence.Do(evidence.Session.Read))); err != nil {
				return err
			}
			ends = append(ends, len(s.try.Exchanges))
			if s.try.Silence() != nil {
				break
			}
		}
		return nil
	})}
	shared := m.make(ctx, joint, round)
	part := func(i int) *evidence.Try {
		member, try := members[i%len(members)], *shared
		try.ID, try.Name, try.Guarded, try.Batch, try.Exchanges = member.ID, member.Name, member.Guarded, len(members), nil
		try.Auxiliary, try.Aim, try.Discount, try.SharedCalls = member.Auxiliary, member.Aim, member.Discount, len(shared.Exchanges)
		try.AfterControl = member.AfterControl
		if i+1 < len(ends) {
			try.Exchanges = shared.Exchanges[ends[i]:ends[i+1]]
		}
		return &try
	}
	last := part(len(members))
	otherwise := len(shared.Exchanges) > 0 && (shared.Silence() != nil || last.AnswerShape() != part(0).AnswerShape())
	tries := make([]*evidence.Try, len(members))
	for i := range tries {
		tries[i] = part(i)
		tries[i].AnsweredOtherwise = otherwise
	}
	return tries
}
