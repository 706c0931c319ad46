package events

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
)

// Webhook is the receiver of events.
type Webhook struct {
	URL string
	// Key is the decoded secret.
	Key []byte
}

// client follows no redirect, so that a signed event goes only where the policy says.
var client = &http.Client{
	Timeout:       attemptTimeout,
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// send makes one attempt, signed as Standard Webhooks specifies. Its errors leave out the URL, which
// may hold a secret.
func (w *Webhook) send(ctx context.Context, now time.Time, e *event) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, w.URL, strings.NewReader(e.body))
	if err != nil {
		return errors.New("the webhook's URL is not valid")
	}
	signer, err := standardwebhooks.NewWebhookRaw(w.Key)
	if err != nil {
		return err
	}
	signature, err := signer.Sign(e.id, now, []byte(e.body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "graphquota")
	request.Header.Set(standardwebhooks.HeaderWebhookID, e.id)
	request.Header.Set(standardwebhooks.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	request.Header.Set(standardwebhooks.HeaderWebhookSignature, signature)

	response, err := client.Do(request)
	if err != nil {
		if withURL, ok := errors.AsType[*url.Error](err); ok {
			err = withURL.Err
		}
		return fmt.Errorf("the webhook did not answer: %w", err)
	}
	defer response.Body.Close()
	_, _ = io.CopyN(io.Discard, response.Body, 4<<10) // Reading a short body lets the connection be used again.
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("the webhook answered with status %d", response.StatusCode)
	}
	return nil
}
