package bigquery

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"time"

	"github.com/kakehi/kakehi/internal/connector"
)

// stagingLife is how long a staging table outlives a run that died. It is above the six hours that a job may take.
const stagingLife = 24 * time.Hour

// publication is one call of Publish.
type publication struct {
	*sink
	plan
	staged connector.Staged
	rows   int64
	// id names the job that changes the table, and the staging table if there is one.
	id       string
	location string
}

func (s *sink) Publish(ctx context.Context, commit string, staged connector.Staged) error {
	p := &publication{sink: s, staged: staged, rows: staged.Rows}
	if err := json.Unmarshal(staged.Detail, &p.plan); err != nil || p.Version != planVersion || p.Stream == "" && len(staged.Files) == 0 {
		return fmt.Errorf("commit %s was recorded in a form that this release cannot read; finish it with the release that began it", commit)
	}
	if p.Stream != "" {
		return p.flush(ctx)
	}
	p.id = "kakehi_" + strings.ReplaceAll(commit, "-", "_") + "_" + p.Tag
	if err := p.run(ctx); err != nil {
		return fmt.Errorf("loading %s: %w", p.Table, err)
	}
	return nil
}

func (p *publication) run(ctx context.Context) error {
	if p.rows == 0 && p.Write != Replace {
		return nil // a job would change nothing, and count against the table's quota
	}
	if err := p.locate(ctx); err != nil {
		return err
	}
	var rows int64
	var err error
	if len(p.Columns) == 0 {
		rows, err = p.load(ctx, p.id, p.Table, p.Write)
	} else {
		rows, err = p.merge(ctx)
	}
	// How many rows an upsert adds depends on the table. Its staging table was counted.
	if err == nil && rows != p.rows && p.Upsert == nil {
		return fmt.Errorf("%w: job %s added %d rows, but %d were staged; look at the job with `bq show -j`, and compare the table with the input. "+
			"The input counts as loaded: to load it once more, remove its rows and run with --again", connector.ErrDoubtful, p.id, rows, p.rows)
	}
	return err
}

// locate finds where the jobs run. The table is asked first, since access to it need not extend to its dataset.
func (p *publication) locate(ctx context.Context) error {
	t, err := p.table(ctx, p.Table)
	if err != nil {
		return err
	}
	if t != nil {
		p.location = t.location
		return nil
	}
	var exists bool
	if p.location, exists, err = p.datasetLocation(ctx, p.Table); err == nil && !exists {
		return unpublished("dataset %s was deleted; run again", p.Table.datasetName())
	}
	return err
}

func (p *publication) ref(id string) jobRef {
	return jobRef{project: p.Table.Project, location: p.location, id: id}
}

func (p *publication) load(ctx context.Context, id string, into tableName, write WriteMode) (int64, error) {
	return p.runJob(ctx, p.ref(id), func() (startFunc, error) {
		start := func(ref jobRef) error {
			return p.driver.startLoad(ctx, ref, load{table: into, paths: p.staged.Paths(), write: write, defaulted: p.Defaulted})
		}
		return start, connector.Each(ctx, p.staged.Files, p.checkFile)
	})
}

func (p *publication) checkFile(ctx context.Context, _ int, file connector.StagedFile) error {
	object, err := p.blobs.Stat(ctx, file.Path)
	if errors.Is(err, fs.ErrNotExist) {
		return unpublished("the staged file %s is gone; run again", file.Path)
	}
	if err != nil {
		return err
	}
	sum, err := p.blobs.CRC32C(ctx, object)
	if err == nil && (object.Size != file.Size || sum != file.CRC32C) {
		return unpublished("the staged file %s is damaged; run again", file.Path)
	}
	return err
}

func (p *publication) merge(ctx context.Context) (int64, error) {
	staging := p.Table
	staging.Table = p.id
	rows, err := p.runJob(ctx, p.ref(p.id), func() (startFunc, error) {
		m, err := p.prepareMerge(ctx, staging)
		return func(ref jobRef) error { return p.driver.startMerge(ctx, ref, m) }, err
	})
	if err == nil || errors.Is(err, connector.ErrUnpublished) {
		if err := p.retry(ctx, func() error { return p.driver.deleteTable(ctx, staging) }); err != nil && !isNotFound(err) {
			p.log.Warn("a staging table is left to expire", "table", staging.String(), "error", err)
		}
	}
	return rows, err
}

func (p *publication) prepareMerge(ctx context.Context, staging tableName) (merge, error) {
	m := merge{target: p.Table, source: staging, deleteAll: p.Write == Replace, replaced: p.Replaced, by: p.Upsert}
	t, err := p.table(ctx, p.Table)
	switch {
	case err != nil:
		return m, err
	case t == nil:
		return m, unpublished("the table was deleted; run again")
	case p.Write == IfEmpty && t.hasRows:
		return m, unpublished("the table has rows, and write is if_empty; empty it, or choose another mode")
	}
	if t.needsFilter {
		m.filterColumn = cmp.Or(t.Partitioning.Column, loadTimeColumn)
	}
	for _, name := range p.Columns {
		at := t.Schema.Index(name)
		if at < 0 {
			return m, unpublished("the table has lost its column %q; run again", name)
		}
		m.columns = append(m.columns, t.Schema[at])
		if strings.EqualFold(name, p.PartitionColumn) {
			m.partitionColumn = &t.Schema[at]
		}
	}
	staged := m.columns
	if m.by != nil {
		staged = slices.Concat(staged, orderColumns)
	}
	// The staged rows keep the table's policy tags and encryption key.
	spec := tableSpec{Schema: withStandIns(staged), EncryptionKey: t.EncryptionKey, Expires: time.Now().Add(stagingLife).Unix()}
	return m, p.fillStaging(ctx, staging, spec)
}

func (p *publication) fillStaging(ctx context.Context, name tableName, spec tableSpec) error {
	if err := p.create(ctx, func() error { return p.driver.createTable(ctx, name, spec) }); err != nil {
		return stepError("creating staging table "+name.String(), err)
	}
	t, err := p.table(ctx, name)
	if err != nil {
		return err
	}
	if t == nil {
		return fmt.Errorf("staging table %s was deleted; run again", name)
	}
	// The id holds the table's creation time. Otherwise, the job that filled
	// a table which has since expired would vouch for this empty one.
	rows, err := p.load(ctx, p.id+"_into_"+t.created, name, Append)
	if err == nil && rows != p.rows {
		return unpublished("staging table %s took %d rows, but %d were staged; run again", name, rows, p.rows)
	}
	return err
}
