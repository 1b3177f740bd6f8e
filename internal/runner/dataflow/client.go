package dataflow

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/google/uuid"
	df "google.golang.org/api/dataflow/v1b3"
	"google.golang.org/api/option"

	"github.com/kakehi/kakehi/internal/connector"
	"github.com/kakehi/kakehi/internal/fault"
	"github.com/kakehi/kakehi/internal/gcp"
	"github.com/kakehi/kakehi/internal/retry"
	"github.com/kakehi/kakehi/internal/runner/submit"
)

const emulatorVariable = "DATAFLOW_EMULATOR_HOST"

// client reaches the jobs of one project in one region.
type client struct {
	api             *df.ProjectsLocationsJobsService
	project, region string
	env             *connector.Env
	retry           retry.Policy
}

func newClient(ctx context.Context, env *connector.Env, region string) (*client, error) {
	project, err := env.Project(ctx)
	if err != nil {
		return nil, err
	}
	options := gcp.RESTOptions(emulatorVariable, option.WithScopes(df.CloudPlatformScope))
	// The client renews its token under this context, and is still needed after an interrupt.
	service, err := df.NewService(context.WithoutCancel(ctx), options...)
	if err != nil {
		return nil, fmt.Errorf("connecting to Dataflow: %w; %s", err, gcp.Login)
	}
	return &client{api: service.Projects.Locations.Jobs, project: project, region: region, env: env, retry: env.Retry}, nil
}

// create starts the job once, however often the request is sent.
func (c *client) create(ctx context.Context, request *df.Job) (id string, err error) {
	request.ClientRequestId = uuid.NewString()
	attempts := 0
	created, err := submit.Call(ctx, c.retry, "submitting the job to Dataflow", func(ctx context.Context) (*df.Job, error) {
		attempts++
		return c.api.Create(c.project, c.region, request).Context(ctx).Do()
	})
	if attempts > 1 && gcp.HasStatus(err, http.StatusConflict) {
		created, err = c.find(ctx, request.Name)
	}
	switch {
	case err != nil && (attempts > 1 || retry.Transient(err)):
		return "", fmt.Errorf("%w; %s may have started all the same, so see `kakehi job list`", err, request.Name)
	case err != nil:
		return "", err
	case created.ClientRequestId != "" && created.ClientRequestId != request.ClientRequestId:
		// The service may answer with the job that has the name.
		return "", fmt.Errorf("the Dataflow job %s is named %s too; run again", created.Id, request.Name)
	}
	return created.Id, nil
}

// find returns the newest job of a name.
func (c *client) find(ctx context.Context, name string) (*df.Job, error) {
	jobs, err := c.list(ctx, c.api.List(c.project, c.region).Name(name))
	if err != nil {
		return nil, err
	}
	for _, job := range jobs {
		if job.Name == name {
			return c.get(ctx, job.Id, fullView)
		}
	}
	return nil, errors.New("the request is known to Dataflow, which does not list its job")
}

func (c *client) list(ctx context.Context, request *df.ProjectsLocationsJobsListCall) ([]*df.Job, error) {
	var jobs []*df.Job
	for {
		page, err := submit.Call(ctx, c.retry, "listing Dataflow's jobs", func(ctx context.Context) (*df.ListJobsResponse, error) {
			return request.Context(ctx).Do()
		})
		if err != nil {
			return nil, err
		}
		if jobs = append(jobs, page.Jobs...); page.NextPageToken == "" {
			return jobs, nil
		}
		request.PageToken(page.NextPageToken)
	}
}

const (
	summaryView = "JOB_VIEW_SUMMARY"
	fullView    = "JOB_VIEW_ALL"
)

func (c *client) get(ctx context.Context, id, view string) (*df.Job, error) {
	job, err := submit.Call(ctx, c.retry, "asking Dataflow about the job", func(ctx context.Context) (*df.Job, error) {
		return c.api.Get(c.project, c.region, id).View(view).Context(ctx).Do()
	})
	if gcp.HasStatus(err, http.StatusNotFound) {
		return nil, fmt.Errorf("project %s has no Dataflow job %s in %s; `kakehi job list` gives the ids", c.project, fault.Quote(id), c.region)
	}
	return job, err
}
