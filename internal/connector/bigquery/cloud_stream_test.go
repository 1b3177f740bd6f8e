package bigquery

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/kakehi/kakehi/internal/cloudtest/bigquerytest"
	"github.com/kakehi/kakehi/internal/connector"
	"github.com/kakehi/kakehi/internal/retry"
	"github.com/kakehi/kakehi/internal/verify"
)

func TestStreamRidesOutFaults(t *testing.T) {
	for name, fault := range map[string]bigquerytest.Fault{
		"a lost reply to create":   {Op: "write.create", LoseReply: true},
		"the quota of streams":     {Op: "write.create", Times: 2, Code: codes.ResourceExhausted},
		"a table not yet seen":     {Op: "write.create", Code: codes.NotFound},
		"a table not yet allowed":  {Op: "write.create", Times: 2, Unknown: true},
		"a column not yet seen":    {Op: "write.append", Times: 2, OldSchema: true},
		"a token that is late":     {Op: "write.append", Skip: 1, Times: 2, Code: codes.Unauthenticated},
		"an unmet precondition":    {Op: "write.append", Times: 3, Code: codes.FailedPrecondition},
		"an unknown error":         {Op: "write.flush", Code: codes.Unknown},
		"lost replies to appends":  {Op: "write.append", Skip: 1, Times: 2, LoseReply: true},
		"a dropped call":           {Op: "write.append", Skip: 1, Drop: true},
		"an error in the reply":    {Op: "write.append", Code: codes.Internal},
		"a call that is cancelled": {Op: "write.append", Code: codes.Canceled},
		"a cut connection":         {Op: "write.append", Skip: 1},
		"a lost reply to a flush":  {Op: "write.flush", LoseReply: true},
		"a failed flush":           {Op: "write.flush", Code: codes.Unavailable},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := uploadWorld(t)
			if name == "a cut connection" {
				fault.After = w.server.DropConnections
			}
			w.inject(fault)
			s := w.stream(connector.FromLog, Config{}, members)
			w.trigger(s, "1,")
			w.trigger(s, "2,", "3,")
			w.trigger(s, "4,")
			w.wantRows("1,", "2,", "3,", "4,")
		})
	}
}

func TestDefaultStreamRidesOutFaults(t *testing.T) {
	w := uploadWorld(t)
	w.inject(bigquerytest.Fault{Op: "write.append", Code: codes.NotFound})
	w.inject(bigquerytest.Fault{Op: "write.append", Skip: 1, Drop: true})
	w.inject(bigquerytest.Fault{Op: "write.append", Skip: 2, LoseReply: true})
	w.inject(bigquerytest.Fault{Op: "write.append", Skip: 3, Unknown: true})
	w.inject(bigquerytest.Fault{Op: "write.append", Skip: 4, OldSchema: true})
	w.trigger(w.stream(connector.FromQueue, byVersion, versioned), "1,1,a")
	w.wantRows("1,1,a")
}

func TestMissingPermissionStopsAStream(t *testing.T) {
	w := uploadWorld(t)
	s := w.stream(connector.FromLog, Config{}, members)
	c := w.stage(s, "1,")
	w.inject(bigquerytest.Fault{Op: "write.flush", Code: codes.PermissionDenied})
	w.wantOutcome(c.publish(t.Context()), false, "roles/bigquery.dataEditor")
	w.must(c.publish(t.Context()))

	w.inject(bigquerytest.Fault{Op: "write.append", Code: codes.PermissionDenied})
	err := w.flush(w.begin(s), w.batch(members, "2,"))
	if verify.Error(t, err, "roles/bigquery.dataEditor"); retry.Transient(err) {
		t.Errorf("%v would be tried again", err)
	}
}

// aged makes every table an old one.
type aged struct{ driver }

func (d aged) table(ctx context.Context, name tableName) (*table, error) {
	t, err := d.driver.table(ctx, name)
	if err == nil {
		t.young = false
	}
	return t, err
}

func TestARefusalThatWillNotPassStopsAStream(t *testing.T) {
	for phrase, arrange := range map[string]func(*world, *sink) bigquerytest.Fault{
		"roles/bigquery.dataEditor": func(w *world, _ *sink) bigquerytest.Fault {
			w.driver = aged{w.driver}
			return bigquerytest.Fault{Unknown: true}
		},
		"deleted during the run": func(w *world, _ *sink) bigquerytest.Fault {
			w.must(w.driver.deleteTable(w.Context(), tableT))
			return bigquerytest.Fault{Unknown: true}
		},
		`"note" is not in the table`: func(_ *world, s *sink) bigquerytest.Fault {
			s.writer.columns = versioned
			return bigquerytest.Fault{OldSchema: true}
		},
		"Injected failure": func(*world, *sink) bigquerytest.Fault {
			return bigquerytest.Fault{Times: maxUnmet, Code: codes.FailedPrecondition}
		},
	} {
		w := uploadWorld(t)
		s := w.stream(connector.FromQueue, Config{}, members)
		fault := arrange(w, s)
		fault.Op = "write.append"
		w.inject(fault)
		err := w.flush(w.begin(s), w.batch(members, "1,"))
		if verify.Error(t, err, phrase); retry.Transient(err) {
			t.Errorf("%v would be tried again", err)
		}
	}
}

func TestAFlushIsGivenUpOnlyIfItsTableIsGone(t *testing.T) {
	w := uploadWorld(t)
	c := w.stage(w.stream(connector.FromLog, Config{}, members), "1,")
	w.inject(bigquerytest.Fault{Op: "write.flush", Times: -1, Unknown: true})
	w.wantOutcome(c.publish(t.Context()), false, "roles/bigquery.dataEditor")
	w.must(w.driver.deleteTable(t.Context(), tableT))
	w.wantOutcome(c.publish(t.Context()), true, "table was deleted")
}

func TestRowsAtAnOffsetThatWeNeverSentAreNotOurs(t *testing.T) {
	w := uploadWorld(t)
	w.inject(bigquerytest.Fault{Op: "write.append", Code: codes.AlreadyExists})
	if err := w.flush(w.begin(w.stream(connector.FromLog, Config{}, members)), w.batch(members, "1,")); !retry.Transient(err) {
		t.Errorf("got %v, want an error that has the trigger read again", err)
	}
}

type logLines chan string

func (l logLines) Write(line []byte) (int, error) {
	select {
	case l <- string(line):
	default:
	}
	return len(line), nil
}

func TestOutageIsLoggedWhileACallWaits(t *testing.T) {
	for _, op := range []string{"tables.get", "write.append"} {
		w := uploadWorld(t)
		s := w.stream(connector.FromQueue, Config{}, members)
		lines, d := make(logLines, 1), w.driver.(*cloudDriver)
		d.log, d.slowCall = slog.New(slog.NewTextHandler(lines, nil)), time.Millisecond
		ctx, cancel := context.WithCancel(t.Context())
		w.server.Inject(bigquerytest.Fault{Op: op, Times: -1, Status: http.StatusServiceUnavailable, Before: func() { <-ctx.Done() }, Drop: true})
		go func() {
			if strings.Contains(<-lines, "still trying") {
				cancel()
			}
		}()
		stage, err := s.Stage(ctx, "")
		w.must(err)
		if op == "tables.get" {
			_, err = s.Inspect(ctx)
		} else {
			err = w.flush(stage, w.batch(members, "1,"))
		}
		if !errors.Is(err, context.Canceled) {
			t.Errorf("%s: got %v", op, err)
		}
	}
}

func TestWriteAPIFollowsTheEnvironment(t *testing.T) {
	w, other := uploadWorld(t), uploadWorld(t)
	other.givenTable("US", tableSpec{Schema: members})
	open := func(rest, write string) (connector.Sink, error) {
		t.Setenv(restEmulatorVariable, rest)
		t.Setenv(writeEmulatorVariable, write)
		return (&Config{Table: tableT.String(), Write: Append}).Open(t.Context(), &connector.Env{Blobs: w.blobs, Log: w.log}, members, connector.FromQueue)
	}
	for write, row := range map[string]string{"": "1,", strings.TrimPrefix(other.server.URL, "http://"): "2,"} {
		s, err := open(w.server.URL+"/bigquery/v2/", write)
		w.must(err)
		_, err = s.Claim(t.Context(), connector.Mark{})
		w.must(errors.Join(err, w.flush(w.begin(s), w.batch(members, row)), s.Close()))
	}
	w.wantRows("1,")
	other.wantRows("2,")
	_, err := open("", other.server.URL)
	verify.Error(t, err, "set BIGQUERY_EMULATOR_HOST too")
}
