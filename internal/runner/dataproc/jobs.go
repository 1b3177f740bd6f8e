package dataproc

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	dp "google.golang.org/api/dataproc/v1"
	"google.golang.org/api/option"

	"github.com/kakehi/kakehi/internal/connector"
	"github.com/kakehi/kakehi/internal/fault"
	"github.com/kakehi/kakehi/internal/gcp"
	"github.com/kakehi/kakehi/internal/retry"
	"github.com/kakehi/kakehi/internal/runner/submit"
)

const (
	stateDone      = "DONE"
	stateError     = "ERROR"
	stateCancelled = "CANCELLED"
)

// client reaches the jobs of one project in one region.
type client struct {
	api             *dp.ProjectsRegionsService
	project, region string
	env             *connector.Env
	retry           retry.Policy
}

// NewJobs reaches the Dataproc jobs of env's project in a region.
func NewJobs(ctx context.Context, env *connector.Env, region string) (submit.Jobs, error) {
	if err := submit.CheckRegion("Dataproc", region); err != nil {
		return nil, fault.Usage(err)
	}
	c, err := newClient(ctx, env, region)
	if err != nil {
		return nil, err
	}
	return c, nil
}

func newClient(ctx context.Context, env *connector.Env, region string) (*client, error) {
	project, err := env.Project(ctx)
	if err != nil {
		return nil, err
	}
	options := gcp.RESTOptions("DATAPROC_EMULATOR_HOST",
		option.WithEndpoint("https://"+region+"-dataproc.googleapis.com/"), option.WithScopes(dp.CloudPlatformScope))
	// The client renews its token under this context, and is still needed after an interrupt.
	service, err := dp.NewService(context.WithoutCancel(ctx), options...)
	if err != nil {
		return nil, fmt.Errorf("connecting to Dataproc: %w; %s", err, gcp.Login)
	}
	return &client{api: service.Projects.Regions, project: project, region: region, env: env, retry: env.Retry}, nil
}

func (c *client) List(ctx context.Context) ([]submit.Status, error) {
	var statuses []submit.Status
	request := c.api.Jobs.List(c.project, c.region).Filter("labels." + ownLabel + " = *")
	for {
		page, err := submit.Call(ctx, c.retry, "listing Dataproc's jobs", func(ctx context.Context) (*dp.ListJobsResponse, error) {
			return request.Context(ctx).Do()
		})
		if err != nil {
			return nil, err
		}
		for _, job := range page.Jobs {
			statuses = append(statuses, status(job))
		}
		if page.NextPageToken == "" {
			slices.SortStableFunc(statuses, func(a, b submit.Status) int { return b.Created.Compare(a.Created) })
			return statuses, nil
		}
		request.PageToken(page.NextPageToken)
	}
}

func (c *client) Status(ctx context.Context, id string) (submit.Status, error) {
	job, err := c.get(ctx, id)
	if err != nil {
		return submit.Status{}, err
	}
	return status(job), nil
}

// Drain does nothing: Dataproc has none, and the workers heed the job's folder.
func (c *client) Drain(context.Context, string) error { return nil }

// Cancel takes it as no error that the job has ended, or is on the way there.
func (c *client) Cancel(ctx context.Context, id string) error {
	_, err := submit.Call(ctx, c.retry, "asking Dataproc to cancel the job", func(ctx context.Context) (*dp.Job, error) {
		return c.api.Jobs.Cancel(c.project, c.region, id, &dp.CancelJobRequest{}).Context(ctx).Do()
	})
	if err == nil {
		return nil
	}
	if job, getErr := c.get(ctx, id); getErr != nil || ended(job) || strings.HasPrefix(state(job), "CANCEL") {
		return getErr
	}
	return err
}

func (c *client) get(ctx context.Context, id string) (*dp.Job, error) {
	job, err := submit.Call(ctx, c.retry, "asking Dataproc about the job", func(ctx context.Context) (*dp.Job, error) {
		return c.api.Jobs.Get(c.project, c.region, id).Context(ctx).Do()
	})
	if gcp.HasStatus(err, http.StatusNotFound) {
		return nil, fmt.Errorf("project %s has no Dataproc job %s in %s; `kakehi job list` gives the ids", c.project, fault.Quote(id), c.region)
	}
	return job, err
}

func state(job *dp.Job) string {
	if job.Status == nil {
		return ""
	}
	return job.Status.State
}

func ended(job *dp.Job) bool {
	return slices.Contains([]string{stateDone, stateError, stateCancelled}, state(job))
}

func status(job *dp.Job) submit.Status {
	s := submit.Status{Runner: "dataproc", State: strings.ToLower(state(job)), Ended: ended(job)}
	if job.Reference != nil {
		s.ID, s.Name = job.Reference.JobId, job.Reference.JobId
	}
	if job.SparkJob != nil {
		s.Folder = job.SparkJob.Properties[folderProperty]
	}
	if first := append(slices.Clone(job.StatusHistory), job.Status)[0]; first != nil {
		s.Created, _ = time.Parse(time.RFC3339, first.StateStartTime)
	}
	return s
}
