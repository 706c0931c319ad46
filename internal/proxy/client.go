package proxy

import (
	"context"
	"net/http"
	"net/netip"
	"strings"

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
	token, ambiguous := bearerToken(authorization)
	if token != "" {
		authorization = "Bearer " + token
	}
	evidence := caller.Evidence{Peer: peer.Addr(), ForwardedFor: r.Header["X-Forwarded-For"], APIKeys: c.apiKeys(r, otherKeys)}
	c.who, c.why = c.engine.Identify(&call.Call, evidence, authorization)
	if ambiguous && c.engine.Policy().Callers.JWT != nil {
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
func bearerToken(authorization string) (token string, ambiguous bool) {
	const scheme = "Bearer"
	// Some servers take the second word or the last. Others cut out the scheme, wherever it stands.
	texts := []string{authorization}
	if strings.LastIndex(authorization, scheme+" ") > 0 {
		texts = append(texts, strings.ReplaceAll(authorization, scheme+" ", ""))
	}
	for _, text := range texts {
		for word := range strings.FieldsSeq(text) {
			if len(word) > len(scheme) && strings.EqualFold(word[:len(scheme)], scheme) {
				word = word[len(scheme):]
			}
			if strings.Count(word, ".") != 2 {
				continue
			}
			if word = strings.TrimRight(word, "="); token != "" && word != token {
				return token, true
			}
			token = word
		}
	}
	if !strings.HasPrefix(token, "ey") {
		return token, false // It does not begin with a JSON object, so it may be of another kind.
	}
	// The signature is the one part that is not signed, and many decoders pass over other characters in it.
	ending := token[strings.LastIndexByte(token, '.'):]
	return token, strings.ContainsFunc(ending[1:], isNotBase64URL) || !strings.HasSuffix(strings.TrimRight(authorization, "= "), ending)
}

func isNotBase64URL(r rune) bool {
	return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && r != '-' && r != '_'
}

// sameToken reports whether every server finds the same token in two Authorization headers, or none in either.
func sameToken(a, b string) bool {
	first, firstIsAmbiguous := bearerToken(a)
	second, secondIsAmbiguous := bearerToken(b)
	return a == b || first == second && !firstIsAmbiguous && !secondIsAmbiguous
}
