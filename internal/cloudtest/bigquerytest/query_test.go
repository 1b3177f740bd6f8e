package bigquerytest_test

import (
	"testing"
	"time"

	"cloud.google.com/go/bigquery"
	"cloud.google.com/go/civil"

	"github.com/kakehi/kakehi/internal/verify"
)

func (f fixture) query(sql string) (bigquery.Statistics, error) {
	q := f.client.Query(sql)
	q.Parameters = []bigquery.QueryParameter{
		{Name: "days", Value: []civil.Date{{Year: 1969, Month: 12, Day: 31}, {Year: 2020, Month: 2, Day: 1}}},
		{Name: "none", Value: []int64{}},
		{Name: "moment", Value: time.Date(2020, 1, 2, 12, 4, 5, 0, time.FixedZone("", 9*3600))},
	}
	return f.wait(q.Run(f.Context()))
}

// setUpMerge makes a target t with the ids 1 to 4, and a source s with 4, 5 and 5.
func setUpMerge(t *testing.T) fixture {
	f := setUp(t)
	fields := idField + `,{"name":"at","type":["null",` + avroTimestamp + `]}`
	row := func(id int64, at time.Time) object {
		return object{"id": id, "at": object{"long.timestamp-micros": at}}
	}
	verify.NoError(f, f.run(f.loader("t", f.avro(fields,
		row(1, time.UnixMicro(-1)),
		row(2, time.Date(2020, 1, 2, 3, 4, 5, 0, time.UTC)),
		row(3, time.Date(2020, 2, 29, 0, 0, 0, 0, time.UTC)),
		object{"id": int64(4), "at": nil}), nil)))

	verify.NoError(f, f.run(f.loader("s", f.ids(4, 5, 5), nil)))
	return f
}

func TestConditions(t *testing.T) {
	for condition, left := range map[string]string{
		"TRUE":                                                          "[]",
		"id = 1 OR id > 2 AND NOT id >= 4":                              "[2 4]",
		"T.id NOT BETWEEN -1 AND NUMERIC '2.5'":                         "[1 2]",
		"id IN (1, 3) OR `at` IS NULL":                                  "[2]",
		"id NOT IN UNNEST(@none)":                                       "[]",
		"DATE(`at`) IN UNNEST(@days)":                                   "[2 3 4]",
		"NOT (`at` = @moment)":                                          "[2 4]",
		"`at` < '2020-01-02 12:04:05+09'":                               "[2 3 4]",
		"DATE_TRUNC(DATE(`at`), MONTH) IN UNNEST(@days)":                "[1 2 4]",
		"TIMESTAMP_TRUNC(`at`, HOUR) = TIMESTAMP '2020-01-02 03:00:00'": "[1 3 4]",
	} {
		t.Run(condition, func(t *testing.T) {
			f := setUpMerge(t)
			_, err := f.query("MERGE `p.d.t` AS T USING `p.d.s` S ON FALSE WHEN NOT MATCHED BY SOURCE AND " + condition + " THEN DELETE")
			verify.NoError(f, err)
			f.equal(f.idsIn("t"), left)
		})
	}
}

func TestMerge(t *testing.T) {
	f := setUpMerge(t)
	statistics, err := f.query(`merge d.t using d.s on t.id = s.id -- by key
		when matched and s.id = 0 then delete
		when matched then update set t.id = 40
		when not matched by target then insert (id) values (id)
		when not matched by source and id < 3 then delete;`)
	verify.NoError(f, err)
	counts := statistics.(*bigquery.QueryStatistics)
	f.equal([]any{counts.NumDMLAffectedRows, *counts.DMLStats}, []any{5, bigquery.DMLStatistics{InsertedRowCount: 2, DeletedRowCount: 2, UpdatedRowCount: 1}})
	f.equal(f.idsIn("t"), "[3 5 5 40]")
}

func TestBadQueriesChangeNothing(t *testing.T) {
	f := setUpMerge(t)
	const merge = "MERGE d.t USING d.s ON "
	const remove = " WHEN MATCHED THEN DELETE"
	for sql, message := range map[string]string{
		"DROP TABLE d.t":                                                    "Syntax error",
		merge + "TRUE":                                                      "Expected WHEN",
		merge + "at IS NULL" + remove:                                       "Syntax error",
		merge + "'open" + remove:                                            "Illegal input",
		merge + "t.id" + remove:                                             "type BOOL",
		merge + "id = 1" + remove:                                           "ambiguous",
		merge + "t.nope = 1" + remove:                                       "Unrecognized name",
		merge + "t.id = @nope" + remove:                                     "not found",
		merge + "t.id = '1'" + remove:                                       "No matching signature",
		merge + "t.`at` IN UNNEST(@days)" + remove:                          "No matching signature",
		merge + "t.`at` = '2021-02-29'" + remove:                            "Invalid TIMESTAMP",
		merge + "NOPE(t.id)" + remove:                                       "Function not found",
		merge + "t.id = 3 OR t.id = 1" + remove:                             "at most one",
		merge + "FALSE" + remove + " AND MORE TEXT":                         "end of script",
		merge + "FALSE WHEN NOT MATCHED BY SOURCE AND s.id = 1 THEN DELETE": "Unrecognized name",
		merge + "FALSE WHEN NOT MATCHED THEN INSERT (`at`) VALUES (id)":     "cannot be assigned",
		merge + "FALSE WHEN NOT MATCHED THEN INSERT (id) VALUES (1, 2)":     "column count",
		merge + "FALSE WHEN NOT MATCHED BY SOURCE THEN DELETE WHEN NOT MATCHED THEN INSERT (id) VALUES (NULL)": "cannot be null",
	} {
		_, err := f.query(sql)
		f.refused(err, "invalidQuery", message)
	}
	_, err := f.query("MERGE d.t USING d.gone ON FALSE" + remove)
	f.refused(err, "notFound", "p:d.gone")
	f.client.Location = "US"
	_, err = f.query(merge + "FALSE" + remove)
	f.refused(err, "notFound", "location US")
	f.equal(f.idsIn("t"), "[1 2 3 4]")
}

func TestReplacePartitions(t *testing.T) {
	f := setUpMerge(t)
	verify.NoError(f, f.create("p", bigquery.TableMetadata{
		Schema:                 f.schema(`{"name":"番号","type":"INTEGER"},{"name":"日時","type":"TIMESTAMP"}`),
		TimePartitioning:       &bigquery.TimePartitioning{Field: "日時"},
		RequirePartitionFilter: true,
	}))

	replace := func(condition string) error {
		_, err := f.query("MERGE `p.d.p` AS T USING `p.d.t` AS S ON FALSE WHEN NOT MATCHED BY SOURCE AND " + condition +
			" THEN DELETE WHEN NOT MATCHED THEN INSERT (`番号`, `日時`) VALUES (S.`id`, S.`at`)")
		return err
	}
	f.refused(replace("TRUE"), "invalidQuery", "partition elimination")
	for range 2 {
		verify.NoError(f, replace("(T.`日時` IS NULL OR T.`日時` BETWEEN TIMESTAMP '1969-12-31 00:00:00+00:00' AND TIMESTAMP '1969-12-31 23:59:59.999999+00:00')"))
	}
	f.equal(f.idsIn("p"), "[1 2 2 3 3 4]")
}
