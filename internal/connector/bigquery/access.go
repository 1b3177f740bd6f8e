package bigquery

import (
	"cmp"
	"context"
	"net/http"

	"github.com/kakehi/kakehi/internal/connector"
	"github.com/kakehi/kakehi/internal/record"
)

const (
	mayCreateTables = "bigquery.tables.create"
	mayGetDataset   = "bigquery.datasets.get"
)

// Needs implements [connector.Guarded].
func (c *Config) Needs(ctx context.Context, env *connector.Env, schema record.Schema, feed connector.Feed) ([]connector.Need, error) {
	name, err := resolveTableName(ctx, env, c.Table)
	if err != nil {
		return nil, err
	}
	write := connector.Need{
		Purpose: "write the table", APIs: []string{"bigquery.googleapis.com"}, Role: "roles/bigquery.dataEditor",
		On:          connector.Resource{Kind: connector.OnTable, Project: name.Project, Name: name.String()},
		Permissions: []string{"bigquery.tables.get", "bigquery.tables.updateData"},
	}
	if feed != connector.FromQueue || c.Write == Upsert { // for a label or a load job
		write.Permissions = append(write.Permissions, "bigquery.tables.update")
	}
	// Columns that are not known yet may be ones that a load job cannot fill.
	merges := !feed.Streams() && (c.Write == Upsert || c.Write == ReplacePartitions || schema == nil || needsStandIns(schema))
	if merges {
		write.Purpose = "write the table through a staging table"
		write.Permissions = append(write.Permissions, "bigquery.tables.getData", "bigquery.tables.delete")
	}
	onTable := write.Permissions
	if merges || c.Create == CreateIfNeeded {
		write.On.Kind, write.On.Name = connector.OnDataset, name.datasetName()
		write.Permissions = append(write.Permissions, mayCreateTables)
	}
	if c.Create == CreateIfNeeded {
		write.Permissions = append(write.Permissions, mayGetDataset)
		project, dataset := "--project_id="+name.Project, name.Project+":"+name.Dataset
		write.Setup = &connector.Setup{
			Find:   []string{"bq", project, "show", "--dataset", dataset},
			Create: []string{"bq", project, "--location=" + cmp.Or(c.Location, defaultLocation), "mk", "--dataset", dataset},
		}
	}
	write.Test = func(ctx context.Context) (connector.Verdict, error) {
		s, err := openService(ctx, env, name.Project)
		if err != nil {
			return connector.Verdict{}, err
		}
		defer s.driver.close()
		t, err := s.table(ctx, name)
		if err == nil && t == nil {
			return c.testCreation(ctx, s, name, write)
		}
		if err != nil && !hasStatus(err, http.StatusForbidden) {
			return connector.Verdict{}, err
		}
		verdict, err := s.testTable(ctx, name, onTable)
		if merges {
			verdict.Untested = append(verdict.Untested, mayCreateTables)
		}
		return verdict, err
	}
	if feed.Streams() {
		write.APIs = append(write.APIs, "bigquerystorage.googleapis.com")
		return []connector.Need{write}, nil
	}
	return []connector.Need{write, {
		Purpose: "run jobs", On: connector.ProjectResource(name.Project), Role: "roles/bigquery.jobUser", Permissions: []string{"bigquery.jobs.create"},
	}}, nil
}

// testCreation is for a table that does not exist. A dataset cannot be asked about permissions.
func (c *Config) testCreation(ctx context.Context, s *service, name tableName, write connector.Need) (connector.Verdict, error) {
	if c.Create == CreateNever {
		_, err := (&sink{config: c, name: name}).planTable(ctx)
		return connector.Verdict{}, err
	}
	_, exists, err := s.datasetLocation(ctx, name)
	if exists {
		write.Test, write.Permissions = nil, connector.Without(write.Permissions, []string{mayGetDataset})
		return connector.Verdict{Missing: "table " + name.String(), Instead: []connector.Need{write}}, nil
	}
	// Whoever creates a dataset owns it.
	return connector.Verdict{Missing: "dataset " + name.datasetName(), Instead: []connector.Need{{
		Purpose: "create the dataset", On: connector.ProjectResource(name.Project), Role: "roles/bigquery.user", Permissions: []string{"bigquery.datasets.create"},
	}}}, err
}

func (s *service) testTable(ctx context.Context, name tableName, permissions []string) (connector.Verdict, error) {
	d, inCloud := s.driver.(*cloudDriver)
	if !inCloud {
		return connector.Verdict{}, nil
	}
	var held []string
	err := s.retry(ctx, func() error {
		return d.call(ctx, func(ctx context.Context) (err error) {
			held, err = d.tableOf(name).IAM().TestPermissions(ctx, permissions)
			return err
		})
	})
	if d.emulated && (isNotFound(err) || hasStatus(err, http.StatusNotImplemented)) {
		return connector.Verdict{Untested: permissions}, nil
	}
	return connector.Verdict{Lacking: connector.Without(permissions, held)}, err
}

// Stages implements [connector.Stager].
func (c *Config) Stages(feed connector.Feed) bool {
	return (&sink{config: c, feed: feed}).effect() != connector.Emits
}
