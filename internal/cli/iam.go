package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/kakehi/kakehi/internal/connector"
	"github.com/kakehi/kakehi/internal/fault"
	"github.com/kakehi/kakehi/internal/iam"
	"github.com/kakehi/kakehi/internal/runner"
	"github.com/kakehi/kakehi/internal/spec"
)

const accountFlag = "service_account_email"

type iamCommand struct {
	runCommand
	submitter string
}

func newIAM() *cobra.Command {
	var c iamCommand
	command := &cobra.Command{
		Use:   "iam FILE...",
		Short: "Print the commands that enable the APIs and grant the least access that a run needs",
		Long: `Print a script for sh that enables the APIs and grants the least access that a run needs.
Give it the flags that you would give run. It touches nothing.

In one process there is one account. On Dataflow and Dataproc there are two: the workers' does
the pipeline's work, and the submitter's only lists the input and starts and follows the job.

The script also makes a missing service account, dataset or subscription, so that a run needs
no right to create them.`,
		Example: `  kakehi iam examples/pubsub-to-firestore.yaml --project p > grant.sh
  kakehi iam examples/csv-to-bigquery.yaml -p input='gs://b/in/*.csv' --project p \
    --runner DataflowRunner --region asia-northeast1 --temp_location gs://b/tmp/ \
    --service_account_email loader@p.iam.gserviceaccount.com --submitter ann@example.com`,
		Args: cobra.MinimumNArgs(1),
		RunE: c.print,
	}
	c.add(command)
	c.runner.users[accountFlag] = runner.Names
	command.Flags().Lookup(accountFlag).Usage = "the `account` that does the work, on any runner (default: a new one, named after the pipeline)"
	command.Flags().StringVar(&c.submitter, "submitter", "", "who starts the run, as an `email` or group:EMAIL (default: whoever runs the script)")
	return command
}

func (c *iamCommand) print(command *cobra.Command, paths []string) error {
	if c.local {
		return fault.Usage(errors.New("a run with --local needs no access; leave it out"))
	}
	pipelines, err := c.load(paths)
	if err != nil {
		return err
	}
	worker, workerErr := member(accountFlag, c.runner.options.ServiceAccount)
	submitter, submitterErr := member("submitter", c.submitter)
	c.runner.options.ServiceAccount = "" // which run takes only for Dataflow
	_, _, err = c.host(command, pipelines, plainLog(command))
	if err := errors.Join(workerErr, submitterErr, err); err != nil {
		return err
	}
	works, submits, err := c.needs(command, pipelines, worker)
	switch {
	case err != nil:
		return err
	case len(works) == 0:
		_, err := fmt.Fprintln(command.OutOrStdout(), "# Nothing here needs access to Google Cloud.")
		return err
	case submits == nil && worker != "" && submitter != "":
		return fault.Usage(fmt.Errorf("this run is one process, with one account; give --%s or --submitter, not both", accountFlag))
	case submits == nil:
		worker = cmp.Or(worker, submitter)
	}

	env, err := c.env(command, plainLog(command))
	if err != nil {
		return err
	}
	project, err := env.Project(command.Context())
	if err != nil {
		return err
	}
	identities := []iam.Identity{{Title: "The account that does the work", Member: worker, Needs: works}}
	if worker == "" {
		if worker, err = iam.NewAccount(project, pipelines[0].Name); err != nil {
			return fault.Usage(err)
		}
		identities[0].Member = worker
		plainLog(command).Info("no --"+accountFlag+" is given, so the script makes one; run under it", "account", worker.Email())
		// The submitter's needs name the account.
		if _, submits, err = c.needs(command, pipelines, worker); err != nil {
			return err
		}
	}
	if submits != nil {
		identities = append(identities, iam.Identity{Title: "The submitter", Member: submitter, Needs: submits})
	}
	script, err := iam.Script(project, identities...)
	if err == nil {
		_, err = io.WriteString(command.OutOrStdout(), script)
	}
	return err
}

// needs returns what can be granted of the pipelines' needs.
func (c *iamCommand) needs(command *cobra.Command, pipelines []*spec.Pipeline, account iam.Member) (worker, submitter []connector.Need, err error) {
	for _, pipeline := range pipelines {
		a, err := c.accessOf(command, pipeline, account)
		if err != nil {
			return nil, nil, err
		}
		for _, component := range a.worker {
			worker = append(worker, component.Needs...)
		}
		if a.submitter != nil {
			submitter = append(submitter, a.submitter.Needs...)
		}
	}
	onDisk := func(need connector.Need) bool { return need.On.Kind == connector.OnDisk }
	return slices.DeleteFunc(worker, onDisk), slices.DeleteFunc(submitter, onDisk), nil
}

// member parses a flag's value, if it is given.
func member(flag, text string) (iam.Member, error) {
	if text == "" {
		return "", nil
	}
	m, err := iam.ParseMember(text)
	if err != nil {
		return "", fault.Usage(fmt.Errorf("--%s: %w", flag, err))
	}
	return m, nil
}
