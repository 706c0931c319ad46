package router

import (
	"crypto/subtle"
	"errors"
	"regexp"
	"slices"
	"strings"
)

// Secrets are the first path segments under which stage calls are taken. Neither router can add a
// header of its own to a stage call, so the path is the only place for a credential.
//
// The first secret is the one for new wirings, and the others let routers change over one by one. An
// empty secret takes calls that have none, and so does an empty list.
type Secrets []string

var secretForm = regexp.MustCompile(`^[A-Za-z0-9_-]{16,128}$`)

// ParseSecrets reads secrets, or the word none, with commas between them. Its error quotes nothing.
func ParseSecrets(text string) (Secrets, error) {
	if text == "" {
		return nil, nil
	}
	secrets := strings.Split(text, ",")
	for i, secret := range secrets {
		if secret == "none" {
			secrets[i] = ""
		} else if !secretForm.MatchString(secret) {
			return nil, errors.New("use none, or 16 to 128 letters, digits, - and _ with no space or line break, as from `openssl rand -hex 16`")
		}
	}
	return secrets, nil
}

// Cut returns a call's path without its secret, and whether that is one of s. Its time does not
// depend on how much of a secret is right.
func (s Secrets) Cut(path string) (rest string, ok bool) {
	first, rest := cutSegment(path)
	for _, secret := range s {
		if secret != "" && subtle.ConstantTimeCompare([]byte(first), []byte(secret)) == 1 {
			return rest, true
		}
	}
	return path, s.accept("")
}

func (s Secrets) accept(secret string) bool {
	return len(s) == 0 && secret == "" || slices.Contains(s, secret)
}

// AddTo returns the sidecar's URL with the first secret in it.
func (s Secrets) AddTo(url string) (string, error) {
	if _, own := CutSecret(url); own != "" || len(s) == 0 || s[0] == "" {
		return url, s.Check(url)
	}
	return AppendPath(url, "/"+s[0]), nil
}

// Check fails for a URL whose calls would not be taken. With no secrets to compare, any URL passes.
func (s Secrets) Check(url string) error {
	if _, secret := CutSecret(url); len(s) > 0 && !s.accept(secret) {
		return errors.New("its path does not begin with the secret of --stage-secret")
	}
	return nil
}

// socketPath leads from the name of a unix socket to the HTTP path, in the URLs of both routers.
const socketPath = "?path="

// AppendPath adds a path, which begins with a slash, to that of a router's URL for the sidecar.
func AppendPath(url, path string) string {
	if strings.Contains(url, "unix://") && !strings.Contains(url, socketPath) {
		return url + socketPath + path
	}
	return strings.TrimSuffix(url, "/") + path
}

// CutPath splits a router's URL for the sidecar into the address and the HTTP path.
func CutPath(url string) (address, path string) {
	scheme, rest, _ := strings.Cut(url, "://")
	if scheme == "unix" {
		address, path, _ = strings.Cut(url, socketPath)
		return address, path
	}
	if slash := strings.Index(rest, "/"); slash >= 0 {
		path = rest[slash:]
	}
	return strings.TrimSuffix(url, path), path
}

// CutSecret takes the secret out of a router's URL for the sidecar, if it has one.
func CutSecret(url string) (without, secret string) {
	address, path := CutPath(url)
	switch first, rest := cutSegment(path); {
	case !secretForm.MatchString(first):
		return url, ""
	case rest == "":
		return address, first
	default:
		return AppendPath(address, rest), first
	}
}

// CheckPath fails for the path of a URL at which the sidecar takes no calls.
func CheckPath(path string) error {
	if path = strings.Trim(path, "/"); path != "" && !secretForm.MatchString(path) {
		return errors.New("remove the path: the sidecar takes calls at /, or at /SECRET under --stage-secret")
	}
	return nil
}

// cutSegment splits /first/rest into first and /rest.
func cutSegment(path string) (first, rest string) {
	path = strings.TrimPrefix(path, "/")
	first, _, _ = strings.Cut(path, "/")
	return first, path[len(first):]
}
