package proxy

import (
	"context"
	"net/http"
	"net/netip"
	"strings"
	"unicode"

	"graphquota/internal/admission"
	"graphquota/internal/caller"
	"graphquota/internal/overload"
)

// client is who sent a request, and the policy that was in force then.
type client struct {
	front  *Front
	engine *admission.Engine
	who    caller.Caller
	why    caller.Reason
	owner  overload.Owner
}

// identify names the caller of a request that has this Authorization header. otherKeys are those of connection_init.
func (c *client) identify(ctx context.Context, r *http.Request, authorization string, otherKeys ...string) {
	peer, _ := netip.ParseAddrPort(r.RemoteAddr) // A unix socket has no address.
	call := c.front.begin(ctx)
	defer call.end()
	token, several := bearerToken(authorization)
	if token != "" {
		authorization = "Bearer " + token
	}
	evidence := caller.Evidence{Peer: peer.Addr(), ForwardedFor: r.Header["X-Forwarded-For"], APIKeys: c.apiKeys(r, otherKeys)}
	c.who, c.why = c.engine.Identify(&call.Call, evidence, authorization)
	if several && c.engine.Policy().Callers.JWT != nil {
		c.why = caller.TwoIdentities
	}
	c.owner = admission.OwnerOf(&c.who)
}

// apiKeys returns the lines of the header that holds an API key, and those of the other keys that differ from them.
func (c *client) apiKeys(r *http.Request, others []string) (lines []string) {
	header := strings.ReplaceAll(c.engine.Policy().Callers.KeyHeader, "_", "-")
	if header == "" {
		return nil
	}
	for name, values := range r.Header {
		// Servers of the CGI kind read X_Api_Key as X-Api-Key.
		if len(name) == len(header) && strings.EqualFold(strings.ReplaceAll(name, "_", "-"), header) {
			lines = append(lines, values...)
		}
	}
	for _, other := range others {
		if key := caller.KeyIn(other); key != "" && len(lines) < 2 && (lines == nil || caller.KeyIn(lines[0]) != key) {
			lines = append(lines, other)
		}
	}
	return lines
}

// bearerToken finds a token wherever a lenient server would. Otherwise a caller could be known to the upstream,
// and anonymous to us. It also reports whether another server could find another token.
func bearerToken(authorization string) (token string, several bool) {
	const scheme = "Bearer "
	if rest, found := strings.CutPrefix(authorization, scheme); found && strings.HasPrefix(rest, "ey") && strings.Count(rest, ".") == 2 && !strings.ContainsFunc(rest, unicode.IsSpace) {
		return rest, false // This is the usual form.
	}
	// Some servers take the second word or the last. Others cut out the scheme, wherever it stands.
	for _, text := range [...]string{authorization, strings.ReplaceAll(authorization, scheme, "")} {
		for word := range strings.FieldsSeq(text) {
			if name := scheme[:len(scheme)-1]; len(word) > len(name) && strings.EqualFold(word[:len(name)], name) {
				word = word[len(name):]
			}
			if strings.Count(word, ".") != 2 {
				continue
			} else if token != "" && word != token {
				return token, true
			}
			token = word
		}
	}
	return token, false
}

// sameToken reports whether every server finds the same token in two Authorization headers, or none in either.
func sameToken(a, b string) bool {
	first, firstHasMore := bearerToken(a)
	second, secondHasMore := bearerToken(b)
	return a == b || first == second && !firstHasMore && !secondHasMore
}
