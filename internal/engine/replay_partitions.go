package engine

import (
	"context"

	"github.com/kakehi/kakehi/internal/connector"
	"github.com/kakehi/kakehi/internal/format"
	"github.com/kakehi/kakehi/internal/record"
)

// sparePartitions keeps rows from the partitions that have been replaced since they were rejected.
// Only a row that can be read tells its partition, so the survey cannot retire them.
func (r *replay) sparePartitions(ctx context.Context, d *delivery, target int) error {
	ledger := r.debts(r.targets[target])
	sink, partitioned := r.targets[target].sink.(connector.Partitioned)
	if !partitioned || d.stages[target] == nil || ledger == nil || len(ledger.Partitions) == 0 {
		return nil
	}
	locate, err := sink.Locator(ctx)
	if locate == nil {
		return err
	}
	d.stages[target] = &siftedStage{Stage: d.stages[target], lacks: func(batch *record.Batch, row int) bool {
		at, replaced := r.rowOf(batch.Source, &batch.Origins[row]), ledger.Partitions[locate(batch, row)]
		settled := r.settledBefore[rowTarget{at, target}]
		return replaced <= r.commits[r.rows[at].commit] && (settled == "" || settled < replaced)
	}}
	return nil
}

// siftedStage passes on the rows that its destination lacks, and counts the others as superseded. It has one part.
type siftedStage struct {
	connector.Stage
	lacks      func(batch *record.Batch, row int) bool
	superseded int64
}

func (s *siftedStage) NewPart() format.Part { return siftedPart{s.Stage.NewPart(), s} }

func (s *siftedStage) Close() (connector.Staged, error) {
	staged, err := s.Stage.Close()
	staged.Superseded += s.superseded
	return staged, err
}

type siftedPart struct {
	format.Part
	stage *siftedStage
}

func (p siftedPart) Write(batch *record.Batch) ([]record.BadRow, error) {
	lacking := batch.Pick(func(row int) bool { return p.stage.lacks(batch, row) })
	if p.stage.superseded += int64(batch.Len() - lacking.Len()); lacking.Len() == 0 {
		return nil, nil
	}
	return p.Part.Write(lacking)
}
