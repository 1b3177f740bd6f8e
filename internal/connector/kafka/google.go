package kafka

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"cloud.google.com/go/auth"
	"cloud.google.com/go/compute/metadata"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/oauth"

	"github.com/kakehi/kakehi/internal/gcp"
)

// defaultGoogleLogin logs in to Managed Service for Apache Kafka with the default credentials.
func defaultGoogleLogin(email string) (sasl.Mechanism, error) {
	found, err := gcp.Credentials()
	if err != nil {
		return nil, fmt.Errorf("auth: %w; %s, or set GOOGLE_APPLICATION_CREDENTIALS", err, gcp.Login)
	}
	return googleLogin(found, email), nil
}

// googleLogin sends each connection a fresh access token, wrapped to look like a JWT as the service requires.
func googleLogin(account *auth.Credentials, email string) sasl.Mechanism {
	return oauth.Oauth(func(ctx context.Context) (oauth.Auth, error) {
		subject, err := accountEmail(ctx, account, email)
		if err != nil {
			return oauth.Auth{}, err
		}
		token, err := account.Token(ctx)
		if err != nil {
			return oauth.Auth{}, fmt.Errorf("getting a Google access token: %w", err)
		}
		claims, err := json.Marshal(map[string]any{"exp": token.Expiry.Unix(), "iat": time.Now().Unix(), "scope": "kafka", "sub": subject})
		encode := base64.RawURLEncoding.EncodeToString
		return oauth.Auth{Token: encode([]byte(`{"typ":"JWT","alg":"GOOG_OAUTH2_TOKEN"}`)) + "." + encode(claims) + "." + encode([]byte(token.Value))}, err
	})
}

func accountEmail(ctx context.Context, account *auth.Credentials, given string) (string, error) {
	if given != "" {
		return given, nil
	}
	if account.JSON() == nil { // only a machine's own account comes from no file
		return metadata.EmailWithContext(ctx, "default")
	}
	var file struct {
		Email string `json:"client_email"`
	}
	if json.Unmarshal(account.JSON(), &file) != nil || file.Email == "" {
		return "", errors.New("the Google credentials name no account; set username in auth to the account's email")
	}
	return file.Email, nil
}
