package grants

import (
	"graphquota/internal/accounts/input"
	"graphquota/internal/accounts/mirror"
)

// These names have moved to the packages input and mirror.
type (
	InvalidError = input.InvalidError
	Problem      = input.Problem
	Status       = mirror.Status
)

// These names have moved to the package input.
const (
	DefaultPage = input.DefaultPage
	MaxPage     = input.MaxPage
	MaxReason   = input.MaxReason
)

// These names have moved to the packages input and mirror.
var (
	Invalid     = input.Invalid
	ReadName    = input.ReadName
	WriteName   = input.WriteName
	CheckReason = input.CheckReason
	NewMemory   = mirror.NewMemory
)
