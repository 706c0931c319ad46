package caller

import (
	"crypto/sha256"
	"encoding/base64"
	"slices"
	"strconv"
)

// ContextValue stands for the value of one key of the router's context. The value may be a secret,
// such as an API key, and may have any length, so only digests of it are kept.
type ContextValue struct {
	Key string `json:"k"`
	// Digest is that of the value, or of a whole list.
	Digest string `json:"d"`
	// Items holds the digests of those items of a list that the policy's conditions name.
	Items []string `json:"i,omitempty"`
}

// Digest stands for a value that must not be kept: 22 characters of URL-safe base64. It does not hide
// a value that can be guessed. It is part of the stored format.
func Digest(value string) string {
	sum := sha256.Sum256([]byte(value))
	return base64.RawURLEncoding.EncodeToString(sum[:16])
}

// ContextValue returns what is known of a key of the context. It is zero if the key was not set.
func (c *Caller) ContextValue(key string) ContextValue {
	for _, value := range c.Context {
		if value.Key == key {
			return value
		}
	}
	return ContextValue{}
}

// SetContext gives a caller that an operator describes by hand the value of a key of the context.
func (c *Caller) SetContext(key, value string) {
	c.Context = append(c.Context, ContextValue{Key: key, Digest: Digest(value)})
	c.Numbers = append(c.Numbers, numberOf(Source{Context: key}, parseDigits(value), value))
}

// digestValues takes the sorted values of a key, and the sorted digests that conditions name.
func digestValues(key string, values, named []string) ContextValue {
	if len(values) == 1 {
		return ContextValue{Key: key, Digest: Digest(values[0])}
	}
	result := ContextValue{Key: key}
	// No text of JSON has this byte, so a list never has the digest of a single value.
	whole := []byte{0xff}
	for _, value := range values {
		whole = append(append(strconv.AppendInt(whole, int64(len(value)), 10), ':'), value...)
		if len(named) == 0 {
			continue
		}
		if i, found := slices.BinarySearch(named, Digest(value)); found {
			result.Items = append(result.Items, named[i])
		}
	}
	result.Digest = Digest(string(whole))
	return result
}
