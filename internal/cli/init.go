package cli

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kakehi/kakehi/examples"
	"github.com/kakehi/kakehi/internal/charset"
	"github.com/kakehi/kakehi/internal/connector/bigquery"
	"github.com/kakehi/kakehi/internal/fault"
	"github.com/kakehi/kakehi/internal/infer"
)

type initFlags struct {
	cloudFlags
	encoding, table, example string
}

func newInit() *cobra.Command {
	var flags initFlags
	command := &cobra.Command{
		Use:   "init SAMPLE",
		Short: "Print a pipeline that loads a file, with a schema worked out from all of its rows",
		Long: `Reads the whole sample, and prints a pipeline that loads it into BigQuery.

SAMPLE is CSV, JSON Lines or Parquet: a file, a folder or a pattern in quotes, on disk or
under gs://, and may be packed as .gz or .zip. A column whose values could mean two things
stays STRING, with a comment that names the key which settles it.

With --example, writes one of these under examples/ instead, with its data and its test:
  ` + strings.Join(examples.Names(), "\n  "),
		Example: `  kakehi init members.csv --encoding shift_jis > members.yaml
  kakehi init 'gs://bucket/events/*.jsonl.gz' --table logs.events > events.yaml
  kakehi init --example csv-to-bigquery`,
		Args: func(command *cobra.Command, args []string) error {
			switch given := command.Flags().Changed; {
			case given("example") && (len(args) > 0 || given("encoding") || given("table")):
				return errors.New("--example takes no sample, --encoding or --table; give one or the other")
			case !given("example") && len(args) == 0:
				return errors.New("name a sample file, or give --example NAME")
			case len(args) > 1:
				return fmt.Errorf("init takes one sample, not %d; put a pattern in quotes, such as 'in/*.csv'", len(args))
			default:
				return nil
			}
		},
		RunE: func(command *cobra.Command, args []string) error {
			if len(args) == 0 {
				return writeExample(command.ErrOrStderr(), flags.example)
			}
			tuneCollector()
			return flags.printPipeline(command, args[0])
		},
	}
	flags.add(command)
	command.Flags().StringVar(&flags.encoding, "encoding", "utf-8", "the sample's encoding, such as shift_jis; it is never guessed")
	command.Flags().StringVar(&flags.table, "table", "", "the table to load, as `dataset.table` (default: sample. and the file's name)")
	command.Flags().StringVar(&flags.example, "example", "", "write the example of this `name`, and overwrite nothing")
	_ = command.RegisterFlagCompletionFunc("example", cobra.FixedCompletions(examples.Names(), cobra.ShellCompDirectiveNoFileComp))
	return command
}

func (f *initFlags) printPipeline(command *cobra.Command, path string) error {
	encoding, err := charset.Lookup(f.encoding)
	if err != nil {
		return fault.Usage(fmt.Errorf("--encoding: %w", err))
	}
	sink := bigquery.Kind.Sink().(*bigquery.Config)
	sink.Table = cmp.Or(f.table, infer.DefaultTable(path))
	if err := sink.Validate(); err != nil {
		return fault.Usage(fmt.Errorf("--table: %w", err))
	}
	env, err := f.env(command, plainLog(command))
	if err != nil {
		return err
	}
	pipeline, err := infer.Read(command.Context(), env, path, encoding)
	if err != nil {
		return err
	}
	text, err := pipeline.YAML(sink.Table)
	if err != nil {
		return err
	}
	if _, err := io.WriteString(command.OutOrStdout(), text); err != nil {
		return err
	}
	printLines(command.ErrOrStderr(), pipeline.Warnings)
	return nil
}

// writeExample writes nothing if any of the example's files is there with other contents.
func writeExample(report io.Writer, name string) error {
	files, err := examples.Files(name)
	if err != nil {
		return fault.Usage(err)
	}
	var missing []examples.File
	for _, f := range files {
		switch content, err := os.ReadFile(f.Name); {
		case errors.Is(err, fs.ErrNotExist):
			missing = append(missing, f)
		case err != nil:
			return err
		case !bytes.Equal(content, f.Content):
			return fmt.Errorf("%s is there already, with other contents, so nothing was written; move it, or work in another folder", f.Name)
		}
	}
	for _, f := range missing {
		if err := createFile(f.Name, f.Content); err != nil {
			return err
		}
		fmt.Fprintln(report, "wrote", f.Name)
	}
	fmt.Fprintf(report, "Try it with: kakehi run %s --local\n", files[0].Name)
	return nil
}

func createFile(name string, content []byte) error {
	if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
		return err
	}
	f, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	_, err = f.Write(content)
	return errors.Join(err, f.Close())
}
