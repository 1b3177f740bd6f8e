package bigquery

import (
	"errors"
	"io/fs"
	"net/http"
	"slices"
	"strings"

	"google.golang.org/api/googleapi"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/kakehi/kakehi/internal/gcp"
	"github.com/kakehi/kakehi/internal/retry"
)

// streamError is the Write API's account of a failed call.
type streamError struct {
	code    codes.Code
	message string
	// extraColumns says that the rows have columns which the table is not known to have.
	extraColumns bool
}

var streamRemedies = map[codes.Code]string{
	codes.PermissionDenied: "a stream needs roles/bigquery.dataEditor on the table, and bigquerystorage.googleapis.com enabled",
	codes.Unauthenticated:  remedies["authError"],
}

func (e *streamError) Error() string {
	if remedy, ok := streamRemedies[e.code]; ok {
		return e.message + "; " + remedy
	}
	return e.message
}

// GRPCStatus lets [status.Code] and [retry.Transient] read the code.
func (e *streamError) GRPCStatus() *status.Status { return status.New(e.code, e.message) }

// apiError is BigQuery's account of a refused call or a failed job.
type apiError struct {
	// Status is the HTTP status of a call, and 0 for a job.
	Status  int    `json:"-"`
	Reason  string `json:"reason"`
	Message string `json:"message"`
}

// changesBarDML is in BigQuery's refusal of a MERGE on a table under change data capture, which has no reason of its own.
const changesBarDML = "tables that had UPSERT streams"

func (e *apiError) Error() string {
	if strings.Contains(e.Message, changesBarDML) {
		return e.Message + "; load the files into another table"
	}
	if remedy, ok := remedies[e.Reason]; ok {
		return e.Message + "; " + remedy
	}
	return e.Message
}

var passingReasons = []string{
	"backendError", "internalError", "rateLimitExceeded", "jobBackendError", "jobInternalError", "jobRateLimitExceeded",
}

// mayPass reports whether the same call or job may succeed later.
func (e *apiError) mayPass() bool {
	return slices.Contains(passingReasons, e.Reason) || retry.Transient(e)
}

var remedies = map[string]string{
	"accessDenied": "a load needs roles/bigquery.jobUser on the table's project and roles/bigquery.dataEditor on its dataset, " +
		"and creating a dataset needs roles/bigquery.user",
	"accessNotConfigured": "run: gcloud services enable bigquery.googleapis.com",
	"authError":           gcp.Login,
	"billingNotEnabled":   "enable billing for the project",
	"quotaExceeded":       "run again once the quota is replenished, or load less often",
}

// Unwrap lets package retry read the status.
func (e *apiError) Unwrap() error { return &googleapi.Error{Code: e.Status} }

// Is makes a refusal for want of a permission an [fs.ErrPermission].
func (e *apiError) Is(target error) bool {
	return target == fs.ErrPermission && e.Reason == "accessDenied"
}

func hasStatus(err error, code int) bool {
	e, ok := errors.AsType[*apiError](err)
	return ok && e.Status == code
}

func isNotFound(err error) bool  { return hasStatus(err, http.StatusNotFound) }
func isDuplicate(err error) bool { return hasStatus(err, http.StatusConflict) }
