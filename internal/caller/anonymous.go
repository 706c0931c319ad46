package caller

// Reason says why a request that brought credentials has an anonymous caller, or is not to go on. The values
// are few and fixed, so a metric can use them as labels.
type Reason string

// The reasons.
const (
	// NoID is a verified token in which no source of callers.id has a usable value.
	NoID Reason = "no_id"
	// RejectedByRouter is a token that the router could not verify, on a request that it let go on.
	RejectedByRouter Reason = "rejected_by_router"

	// KeyPending is a token whose key may be new, and has not been looked for yet. Its request is to be
	// tried again, not taken for an anonymous one.
	KeyPending Reason = "key_pending"

	// UnknownAPIKey is an API key that no record has.
	UnknownAPIKey Reason = "unknown_api_key"
	// TwoIdentities is an API key that is sent twice, or beside a token of another account. Its request is refused,
	// since the graph may read the other one.
	TwoIdentities Reason = "two_identities"

	// The others are the ways in which the sidecar's own verification fails.
	Malformed      Reason = "malformed"
	TooLarge       Reason = "too_large"
	NoKeys         Reason = "no_keys"
	UnknownKey     Reason = "unknown_key"
	WrongAlgorithm Reason = "algorithm"
	BadSignature   Reason = "signature"
	Expired        Reason = "expired"
	WrongIssuer    Reason = "issuer"
	WrongAudience  Reason = "audience"
	NoExpiry       Reason = "no_expiry"
)

// Reasons lists every Reason.
var Reasons = []Reason{
	NoID, RejectedByRouter, KeyPending, UnknownAPIKey, TwoIdentities, Malformed, TooLarge, NoKeys, UnknownKey, WrongAlgorithm,
	BadSignature, Expired, WrongIssuer, WrongAudience, NoExpiry,
}

// WhyAnonymous says why the caller that was resolved from this evidence has no id. It is empty if the
// caller has one, or brought no token.
func (e *Evidence) WhyAnonymous(c *Caller) Reason {
	switch {
	case c.Authenticated():
		return ""
	case e.Claims.Present():
		return NoID
	default:
		return e.TokenFault
	}
}
