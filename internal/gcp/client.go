// Package gcp holds what the clients of Google's services do alike: credentials, emulators, replies and names.
package gcp

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net/url"
	"os"
	"strings"
	"time"

	"cloud.google.com/go/auth"
	"cloud.google.com/go/auth/credentials"
	"google.golang.org/api/googleapi"
	"google.golang.org/api/option"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/metadata"
)

// Scope lets credentials do all that IAM allows them.
const Scope = "https://www.googleapis.com/auth/cloud-platform"

// Login is the remedy for credentials that are missing or turned down.
const Login = "run `gcloud auth application-default login`"

// Credentials finds the application's default ones.
func Credentials() (*auth.Credentials, error) {
	return credentials.DetectDefault(&credentials.DetectOptions{Scopes: []string{Scope}})
}

// ConnectError words the failure to make a client of a service that --local can stand in for.
func ConnectError(service string, err error) error {
	return fmt.Errorf("connecting to %s: %w; %s, or try --local", service, err, Login)
}

// EmulatorURL takes an address as host:port or as a URL.
func EmulatorURL(address string) string {
	if strings.Contains(address, "://") {
		return address
	}
	return "http://" + address
}

// RESTOptions returns those that reach the emulator which the variable names, or if it is not set, the usual ones.
func RESTOptions(emulatorVariable string, usual ...option.ClientOption) []option.ClientOption {
	if address := os.Getenv(emulatorVariable); address != "" {
		return []option.ClientOption{option.WithEndpoint(EmulatorURL(address)), option.WithoutAuthentication()}
	}
	return usual
}

// GRPCOption returns the one that reaches an emulator, at host:port or a URL, or with none, the service itself.
func GRPCOption(emulator string) (option.ClientOption, error) {
	if emulator == "" {
		// Without pings, a connection that has gone silent would be used for each new try.
		return option.WithGRPCDialOption(grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: time.Minute})), nil
	}
	conn, err := grpc.NewClient("passthrough:///"+strings.TrimPrefix(emulator, "http://"),
		grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32)))
	if err != nil {
		return nil, fmt.Errorf("connecting to the emulator at %s: %w; give host:port", emulator, err)
	}
	return option.WithGRPCConn(conn), nil
}

// Routed adds the header that repeats a request's leading fields for the service's front end.
func Routed(ctx context.Context, fields url.Values) context.Context {
	return metadata.AppendToOutgoingContext(ctx, "x-goog-request-params", fields.Encode())
}

// Reconnect bounds how long gRPC stays away after an outage, which by default is up to two minutes.
func Reconnect(longest time.Duration) grpc.DialOption {
	params := grpc.ConnectParams{Backoff: backoff.DefaultConfig, MinConnectTimeout: 20 * time.Second}
	params.Backoff.BaseDelay, params.Backoff.MaxDelay = longest/20, longest
	return grpc.WithConnectParams(params)
}

// HasStatus reports whether err is a service's reply with this HTTP status.
func HasStatus(err error, status int) bool {
	reply, ok := errors.AsType[*googleapi.Error](err)
	return ok && reply.Code == status
}
