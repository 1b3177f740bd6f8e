package firestore

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/kakehi/kakehi/internal/connector"
	"github.com/kakehi/kakehi/internal/gcp"
	"github.com/kakehi/kakehi/internal/record"
	"github.com/kakehi/kakehi/internal/retry"
)

const (
	// quickRounds is how often a conflict is met by reading again at once, before any backing off.
	quickRounds = 4
	// maxRefusedBytes bounds the rows that one commit keeps because the service refused them.
	maxRefusedBytes = 32 << 20
	// refusalOverhead is about what such a row takes beyond its bytes.
	refusalOverhead = 200
)

// writer stores documents so that an older one never replaces a newer. It is safe for concurrent use, on different ids.
type writer struct {
	driver  driver
	name    collection
	version version
	// mask names the fields to set, and is nil if documents are replaced.
	mask   []string
	pacer  *pacer
	retry  retry.Policy
	memory memory
}

// probe fails if the database is missing, or may not be used.
func (w *writer) probe(ctx context.Context) error {
	err := w.retry.Do(ctx, "reaching Firestore", func() error { return w.driver.probe(ctx, len(w.version) > 0) })
	return explain("opening", w.name, err)
}

// overhead is about what a write takes in a request, beyond its id and fields.
func (w *writer) overhead() int {
	size := len(w.name.String()) + 40
	for _, name := range w.mask {
		size += len(name) + 5
	}
	return size
}

// deliver returns once each document is written, found to be outdated, or refused. It reuses the slice.
func (w *writer) deliver(ctx context.Context, group []*document, o *outcome) error {
	err := w.retry.Do(ctx, "writing to Firestore", func() (err error) {
		for range quickRounds {
			if group, err = w.round(ctx, group, o); err != nil || len(group) == 0 {
				return err
			}
		}
		return retry.Again(fmt.Errorf("the document %q keeps failing its precondition, most likely as another writer changes it: %s", group[0].id, group[0].conflict.Message()))
	})
	switch {
	case status.Code(err) != codes.InvalidArgument:
		return explain("writing to", w.name, err)
	case len(group) == 1:
		return o.refuse(group[0], refusal(status.Convert(err)))
	}
	// The service does not say which of a request's documents it objects to.
	half := len(group) / 2
	if err := w.deliver(ctx, group[:half:half], o); err != nil {
		return err
	}
	return w.deliver(ctx, group[half:], o)
}

// round reads and writes once. It returns the documents that are still open, even with an error.
func (w *writer) round(ctx context.Context, group []*document, o *outcome) ([]*document, error) {
	// Waiting after the read would leave more time for conflicts.
	if err := w.pacer.wait(ctx, len(group)); err != nil {
		return group, err
	}
	group, writes, err := w.prepare(ctx, group, o)
	if err != nil || len(group) == 0 {
		return group, err
	}
	results, err := w.driver.write(ctx, writes, w.mask)
	if err != nil {
		return group, err
	}
	open := group[:0]
	var transient error
	for i, d := range group {
		result := results[i]
		switch code := result.status.Code(); {
		case code == codes.OK:
			o.writes.Add(1)
			if len(w.version) > 0 {
				w.memory.keep(d.id, sighting{d.version, result.updated})
			}
		case code == codes.InvalidArgument:
			if err := o.refuse(d, refusal(result.status)); err != nil {
				return nil, err
			}
		case isConflict(code) && len(w.version) > 0:
			open, d.conflict = append(open, d), result.status
		case mayPass(code):
			open, transient = append(open, d), retry.Again(result.status.Err())
		default:
			return nil, fmt.Errorf("document %q: %w", d.id, result.status.Err())
		}
	}
	return open, transient
}

// prepare leaves out the documents of which a newer is stored, and returns the others with a write for each.
func (w *writer) prepare(ctx context.Context, group []*document, o *outcome) ([]*document, []write, error) {
	writes := make([]write, len(group))
	var unknown []string
	for i, d := range group {
		writes[i] = write{id: d.id, fields: d.fields, expected: anyState}
		if len(w.version) == 0 {
			continue
		}
		// Memory can clear a write, which the precondition then checks. It cannot stop one: the document may be gone.
		if seen, ok := w.memory.take(d.id); ok && bytes.Compare(d.version, seen.version) >= 0 {
			writes[i].expected = seen.updated
		} else {
			writes[i].expected, unknown = absent, append(unknown, d.id)
		}
	}
	if len(unknown) == 0 {
		return group, writes, nil
	}

	type finding struct {
		sighting
		bad *unfit
	}
	found := map[string]finding{}
	err := w.driver.read(ctx, unknown, w.version.names(), func(doc stored) {
		version, bad := w.version.ofDocument(doc.fields)
		found[doc.id] = finding{sighting{version, doc.updated}, bad}
	})
	if err != nil {
		return group, nil, err
	}
	o.reads.Add(int64(len(unknown)))

	kept := 0
	for i, d := range group {
		f, exists := found[d.id]
		switch {
		case !exists:
		case f.bad != nil:
			if err := o.refuse(d, f.bad); err != nil {
				return nil, nil, err
			}
			continue
		case bytes.Compare(d.version, f.version) < 0:
			o.outdated.Add(1)
			w.memory.keep(d.id, f.sighting)
			continue
		default:
			writes[i].expected = f.updated
		}
		group[kept], writes[kept] = d, writes[i]
		kept++
	}
	return group[:kept], writes[:kept], nil
}

// isConflict reports whether a write's status says that its precondition was not met.
func isConflict(code codes.Code) bool {
	return code == codes.FailedPrecondition || code == codes.AlreadyExists || code == codes.NotFound
}

// mayPass reports whether a status is transient, or leaves the outcome unknown.
func mayPass(code codes.Code) bool {
	return retry.TransientCode(code) || code == codes.Unknown || code == codes.Canceled
}

func refusal(s *status.Status) *unfit {
	return &unfit{reason: "Firestore refused the document: " + s.Message()}
}

// explain names the collection in an error, and the remedy if one is known. It returns nil for nil.
func explain(doing string, name collection, err error) error {
	if err == nil || errors.Is(err, context.Canceled) {
		return err
	}
	remedy := ""
	switch status.Code(err) {
	case codes.NotFound:
		remedy = fmt.Sprintf("; check that the database %s exists, or create it with gcloud firestore databases create --project=%s --database='%s' --location=LOCATION",
			name.databaseName(), name.project, name.database)
	case codes.PermissionDenied:
		remedy = fmt.Sprintf("; enable firestore.googleapis.com in project %s, and grant the account roles/datastore.user there", name.project)
	case codes.Unauthenticated:
		remedy = "; " + gcp.Login
	default:
	}
	return fmt.Errorf("%s %s: %w%s", doing, name, err, remedy)
}

// outcome is what became of a stage's documents. It is safe for concurrent use.
type outcome struct {
	reads, writes atomic.Int64
	// outdated counts the documents of which a newer was stored.
	outdated atomic.Int64

	mu           sync.Mutex
	refused      []connector.Refusal
	refusedBytes int
}

func (o *outcome) refuse(d *document, bad *unfit) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	row := record.BadRow{Origin: d.entry.origin.Clone(), Column: bad.path, Reason: bad.reason}
	o.refused = append(o.refused, connector.Refusal{BadRow: row, Source: d.entry.source})
	if o.refusedBytes += refusalOverhead + len(row.Raw) + len(row.Reason); o.refusedBytes > maxRefusedBytes {
		return fmt.Errorf("%d rows of one commit were refused, too many to keep aside; mend the cause, which for document %q is: %s",
			len(o.refused), d.id, row.Describe())
	}
	return nil
}

// refusals lists the refused rows in the order of their files and offsets.
func (o *outcome) refusals() []connector.Refusal {
	rank := func(r *connector.Refusal) int64 {
		if r.Source == nil {
			return 0
		}
		return r.Source.Rank
	}
	slices.SortStableFunc(o.refused, func(a, b connector.Refusal) int {
		return cmp.Or(cmp.Compare(rank(&a), rank(&b)), cmp.Compare(a.Offset, b.Offset))
	})
	return o.refused
}
