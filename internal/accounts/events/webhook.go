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
	// Keys are the decoded secrets. Each signs every delivery, so that the receiver may know any of them.
	Keys [][]byte
}

var errGone = errors.New("the webhook answered with status 410")

// client follows no redirect, so that a signed event goes only where the policy says.
var client = &http.Client{
	Timeout:       attemptTimeout,
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// send makes one attempt, signed as Standard Webhooks specifies. After a failure it returns the wait
// that the receiver asks for, if any. Its errors leave out the URL, which may hold a secret.
func (w *Webhook) send(ctx context.Context, now time.Time, e *event) (retryAfter time.Duration, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, w.URL, strings.NewReader(e.body))
	if err != nil {
		return 0, errors.New("the webhook's URL is not valid")
	}
	signatures := make([]string, len(w.Keys))
	for i, key := range w.Keys {
		signer, err := standardwebhooks.NewWebhookRaw(key)
		if err == nil {
			signatures[i], err = signer.Sign(e.id, now, []byte(e.body))
		}
		if err != nil {
			return 0, err
		}
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "graphquota")
	request.Header.Set("Webhook-Id", e.id)
	request.Header.Set("Webhook-Timestamp", strconv.FormatInt(now.Unix(), 10))
	request.Header.Set("Webhook-Signature", strings.Join(signatures, " "))

	response, err := client.Do(request)
	if err != nil {
		if withURL, ok := errors.AsType[*url.Error](err); ok {
			err = withURL.Err
		}
		return 0, fmt.Errorf("the webhook did not answer: %w", err)
	}
	defer response.Body.Close()
	_, _ = io.CopyN(io.Discard, response.Body, 4<<10) // Reading a short body lets the connection be used again.
	switch status := response.StatusCode; {
	case status/100 == 2:
		return 0, nil
	case status == http.StatusGone:
		return 0, errGone
	default:
		return waitOf(response.Header.Get("Retry-After"), now), fmt.Errorf("the webhook answered with status %d", status)
	}
}

// waitOf reads a Retry-After header, which has seconds or a date. Anything else asks for no wait.
func waitOf(header string, now time.Time) time.Duration {
	if date, err := http.ParseTime(header); err == nil {
		return date.Sub(now)
	}
	seconds, _ := strconv.ParseUint(header, 10, 31)
	return time.Duration(seconds) * time.Second
}
