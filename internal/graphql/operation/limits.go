package operation

import (
	"errors"
	"fmt"
)

// The limits on a document. Those on bytes, tokens and nesting are above the router's defaults.
const (
	// MaxBytes bounds the text.
	MaxBytes = 2 << 20
	// MaxTokens bounds names, values and punctuation. White space, commas and comments are free.
	MaxTokens = 20_000
	// MaxName bounds the bytes of a name or number.
	MaxName = 1024
	// MaxNesting bounds brackets in the text, and selection sets once fragments are expanded.
	MaxNesting = 600
	// maxQuotedBytes bounds the text as a JSON string, in which one byte can take six.
	maxQuotedBytes = 6*MaxBytes + 2
)

// ErrTooLarge marks a document that is over one of the limits.
var ErrTooLarge = errors.New("the operation is too large")

var (
	errBytes     = fmt.Errorf("%w: more than %d bytes", ErrTooLarge, MaxBytes)
	errTokens    = fmt.Errorf("%w: more than %d tokens", ErrTooLarge, MaxTokens)
	errName      = fmt.Errorf("%w: a name or number of more than %d bytes", ErrTooLarge, MaxName)
	errNesting   = fmt.Errorf("%w: nested more than %d deep", ErrTooLarge, MaxNesting)
	errVariables = fmt.Errorf("%w: its variables take too long to read, for the number of places that use them", ErrTooLarge)
	errValues    = fmt.Errorf("%w: more than %d different values of an argument that a quota counts by", ErrTooLarge, MaxArgumentValues)
	errSteps     = fmt.Errorf("%w: too many selections, for the length of their names and the types that they tell apart", ErrTooLarge)
	errStrays    = fmt.Errorf("%w: too many different selections share a response key, so give them different aliases", ErrTooLarge)
)
