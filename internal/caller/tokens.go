package caller

import (
	"context"
	"time"

	"graphquota/internal/graphql/jsonscan"
)

// Tokens verifies bearer tokens.
type Tokens interface {
	// Verify returns the claims of an Authorization header's token, or else why it has none. For a token
	// with a new key it may wait for the keys, until waitEnd. If they do not come, the reason is KeyPending.
	Verify(ctx context.Context, authorization string, now, waitEnd time.Time) (jsonscan.Value, Reason)
}
