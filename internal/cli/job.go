package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/kakehi/kakehi/internal/connector"
	"github.com/kakehi/kakehi/internal/engine"
	"github.com/kakehi/kakehi/internal/fault"
	"github.com/kakehi/kakehi/internal/runner"
	"github.com/kakehi/kakehi/internal/runner/dataflow"
	"github.com/kakehi/kakehi/internal/runner/dataproc"
	"github.com/kakehi/kakehi/internal/runner/submit"
	"github.com/kakehi/kakehi/internal/status"
	"github.com/kakehi/kakehi/internal/table"
)

var jobServices = map[string]func(context.Context, *connector.Env, string) (submit.Jobs, error){
	runner.Dataflow: dataflow.NewJobs,
	runner.Dataproc: dataproc.NewJobs,
}

type jobCommand struct {
	cloud          cloudFlags
	runner, region string
	json           bool

	env  *connector.Env
	jobs submit.Jobs
}

func newJob() *cobra.Command {
	var c jobCommand
	group := &cobra.Command{
		Use: "job", Short: "List, follow and stop jobs on Dataflow and Dataproc", Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return command.Help() },
	}
	flags := group.PersistentFlags()
	flags.StringVar(&c.cloud.project, "project", "", "the jobs' project (default: GOOGLE_CLOUD_PROJECT, else the credentials')")
	flags.StringVar(&c.region, "region", "", "the jobs' region, such as asia-northeast1")
	flags.StringVar(&c.runner, "runner", runner.Dataflow, "the service: dataflow or dataproc")
	flags.BoolVar(&c.json, "json", false, "print JSON Lines")
	group.AddCommand(
		&cobra.Command{
			Use: "list", Short: "List a region's jobs, newest first", Args: cobra.NoArgs, RunE: c.list,
			Example: "  kakehi job list --region asia-northeast1",
		},
		&cobra.Command{
			Use: "status ID", Short: "Print a job's state and, once it has ended, its summary", Args: cobra.ExactArgs(1), RunE: c.onJob(nil),
			Example: "  kakehi job status 2027-01-02_03_04_05-123 --region asia-northeast1 --json",
		},
		&cobra.Command{
			Use: "drain ID", Short: "Let a stream commit what it has read, and end", Args: cobra.ExactArgs(1), RunE: c.onJob(c.drain),
			Long:    "Let a stream commit what it has read, and end. A load gives up, and publishes nothing. It does not wait for the end.",
			Example: "  kakehi job drain 2027-01-02_03_04_05-123 --region asia-northeast1",
		},
		&cobra.Command{
			Use: "cancel ID", Short: "End a job at once", Args: cobra.ExactArgs(1), RunE: c.onJob(c.cancel),
			Long:    "End a job at once, and remove its copy of the pipeline file from the bucket. What it has not committed comes again in the next run.",
			Example: "  kakehi job cancel sample-20270102-030405-abcdef --runner dataproc --region asia-northeast1",
		})
	return group
}

func (c *jobCommand) connect(command *cobra.Command) (err error) {
	name, _ := runner.Name(c.runner)
	open := jobServices[name]
	if open == nil {
		return fault.Usage(fmt.Errorf("--runner %s keeps no list of jobs; use dataflow or dataproc", fault.Quote(c.runner)))
	}
	if c.env, err = c.cloud.env(command, plainLog(command)); err == nil {
		c.jobs, err = open(command.Context(), c.env, c.region)
	}
	return err
}

func (c *jobCommand) list(command *cobra.Command, _ []string) error {
	if err := c.connect(command); err != nil {
		return err
	}
	jobs, err := c.jobs.List(command.Context())
	if err != nil {
		return err
	}
	if !c.json {
		return c.printTable(jobs...)
	}
	for _, job := range jobs {
		if err := printJSON(c.env.Stdout, job); err != nil {
			return err
		}
	}
	return nil
}

// onJob returns a command that does act, if there is one, to a job, and prints the job as it then is.
func (c *jobCommand) onJob(act func(context.Context, submit.Status) error) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, args []string) error {
		if err := c.connect(command); err != nil {
			return err
		}
		ctx, id := command.Context(), args[0]
		job, err := c.jobs.Status(ctx, id)
		if err == nil && act != nil {
			if err = act(ctx, job); err == nil {
				job, err = c.jobs.Status(ctx, id)
			}
		}
		if err != nil {
			return err
		}
		return c.printJob(ctx, job)
	}
}

func (c *jobCommand) drain(ctx context.Context, job submit.Status) error {
	if job.Ended {
		return nil
	}
	if job.Folder == "" {
		return fmt.Errorf("job %s has not started yet, or is not Kakehi's; try again once it runs, or use `kakehi job cancel`", job.ID)
	}
	if err := engine.StopJob(ctx, c.env.Blobs, job.Folder); err != nil {
		return err
	}
	return c.jobs.Drain(ctx, job.ID)
}

func (c *jobCommand) cancel(ctx context.Context, job submit.Status) (err error) {
	var stopErr error
	if !job.Ended {
		// Workers outlive the request by a while, in which a load must not publish.
		if job.Folder != "" {
			stopErr = engine.StopJob(ctx, c.env.Blobs, job.Folder)
		}
		if err := c.jobs.Cancel(ctx, job.ID); err != nil {
			return errors.Join(stopErr, err)
		}
	}
	// Dataflow tells the folder only once a job is past pending.
	for pause := time.Duration(0); job.Folder == "" && !job.Ended; pause = time.Second {
		time.Sleep(pause)
		if job, err = c.jobs.Status(ctx, job.ID); err != nil {
			return err
		}
	}
	if job.Folder == "" {
		return nil
	}
	if err := errors.Join(stopErr, runner.RemoveBundle(ctx, c.env.Blobs, job.Folder)); err != nil {
		return fmt.Errorf("the job is cancelled, but its folder may still hold the pipeline's secrets: %w; run this again", err)
	}
	return nil
}

func (c *jobCommand) printJob(ctx context.Context, job submit.Status) error {
	var summary *status.Summary
	if job.Folder != "" {
		outcome, err := engine.JobOutcome(ctx, c.env.Blobs, job.Folder)
		if err != nil {
			c.env.Log.Warn("cannot read the job's summary", "error", err)
		} else if outcome != nil {
			summary = outcome.Summary
		}
	}
	if c.json {
		return printJSON(c.env.Stdout, struct {
			submit.Status
			Summary *status.Summary `json:"summary,omitempty"`
		}{job, summary})
	}
	err := c.printTable(job)
	if summary != nil {
		printLines(c.env.Stdout, summary.Lines())
		if summary.Error != "" {
			printLines(c.env.Stdout, strings.Split("failed: "+summary.Error, "\n"))
		}
	}
	return err
}

func (c *jobCommand) printTable(jobs ...submit.Status) error {
	rows := make([][]string, len(jobs))
	for i, job := range jobs {
		rows[i] = []string{job.ID, job.Name, job.State, job.Created.UTC().Format(time.RFC3339)}
	}
	return table.Write(c.env.Stdout, []string{"id", "name", "state", "created"}, rows)
}
