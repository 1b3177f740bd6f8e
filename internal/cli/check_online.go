package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/kakehi/kakehi/internal/engine"
	"github.com/kakehi/kakehi/internal/fault"
	"github.com/kakehi/kakehi/internal/iam"
	"github.com/kakehi/kakehi/internal/retry"
	"github.com/kakehi/kakehi/internal/spec"
	"github.com/kakehi/kakehi/internal/status"
)

// onlinePatience is how long a check tries a call again that fails at once.
const onlinePatience = 3 * time.Second

type onlineFlags struct {
	on      bool
	timeout time.Duration
}

func (f *onlineFlags) add(command *cobra.Command) {
	command.Flags().BoolVar(&f.on, "online", false, "also check that resources exist, schemas fit and permissions suffice")
	command.Flags().DurationVar(&f.timeout, "timeout", 20*time.Second, "how long --online waits for the services")
}

// verdicts are the findings about one component of a pipeline.
type verdicts struct {
	path, component string
	findings        []iam.Finding
}

// check tests all the pipelines' components side by side. It prints what is not a fault, and returns the faults.
func (f *onlineFlags) check(command *cobra.Command, flags *runCommand, pipelines []*spec.Pipeline) error {
	if f.timeout <= 0 {
		return fault.Usage(errors.New("--timeout leaves no time; give one such as 20s"))
	}
	account, err := member(accountFlag, flags.runner.options.ServiceAccount)
	if err != nil {
		return err
	}
	accesses := make([]*access, len(pipelines))
	for i, pipeline := range pipelines {
		if accesses[i], err = flags.accessOf(command, pipeline, account); err != nil {
			return err
		}
	}

	ctx, cancel := context.WithTimeout(command.Context(), f.timeout)
	defer cancel()
	var report []*verdicts
	var all sync.WaitGroup
	for i, a := range accesses {
		a.env.Retry = retry.Policy{Patience: onlinePatience}
		test := func(component *engine.Component, forAnother bool) {
			v := &verdicts{path: pipelines[i].Path, component: component.Name}
			report = append(report, v)
			all.Go(func() { v.findings = component.Test(ctx, iam.Judge{Env: a.env, ForAnother: forAnother}) })
		}
		for _, component := range a.worker {
			test(&component, a.submitter != nil)
		}
		if a.submitter != nil {
			report = append(report, &verdicts{pipelines[i].Path, "workers", []iam.Finding{iam.Findf(iam.Unchecked,
				"their permissions, since a service tells only the caller's; check under their account, with --state and without --runner")}})
			test(a.submitter, false)
		}
	}
	all.Wait()
	if err := context.Cause(command.Context()); err != nil {
		return err
	}
	return printVerdicts(command, report, len(pipelines) > 1)
}

func printVerdicts(command *cobra.Command, report []*verdicts, several bool) error {
	var faults []string
	for _, v := range report {
		where := v.component
		if several {
			where = v.path + ": " + where
		}
		for _, finding := range v.findings {
			if finding.Level == iam.Fault {
				faults = append(faults, "- "+where+": "+finding.Text)
			} else {
				printLines(command.OutOrStdout(), []string{fmt.Sprintf("%-11s  %s: %s", finding.Level, where, finding.Text)})
			}
		}
	}
	if len(faults) > 0 {
		return fmt.Errorf("found %s:\n%s", status.Plural(int64(len(faults)), "fault"), strings.Join(faults, "\n"))
	}
	printLines(command.OutOrStdout(), []string{"No fault was found."})
	return nil
}
