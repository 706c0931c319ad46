package caller

import (
	"net/netip"
	"slices"
	"strings"
)

// forwardedAddress returns the address that stands hops from the right of the X-Forwarded-For
// lines. Everything further left is the client's own text, so a list that is too short gives none.
func forwardedAddress(lines []string, hops int) string {
	for _, line := range slices.Backward(lines) {
		for line != "" {
			comma := strings.LastIndexByte(line, ',')
			element := strings.TrimSpace(line[comma+1:])
			line = line[:max(comma, 0)]
			if element == "" {
				continue
			}
			if hops--; hops == 0 {
				return NormalAddress(element)
			}
		}
	}
	return ""
}

// NormalAddress gives every spelling of a client's address the same one, and "" to what is no
// address. An IPv6 client is its /64, since it may use any address in that.
func NormalAddress(text string) string {
	text = strings.Trim(text, `"`)
	if bracketed, found := strings.CutPrefix(text, "["); found {
		text, _, _ = strings.Cut(bracketed, "]")
	} else if strings.Count(text, ":") == 1 {
		text, _, _ = strings.Cut(text, ":")
	}
	address, err := netip.ParseAddr(strings.TrimSuffix(text, "/64"))
	if err != nil {
		return ""
	}
	if address = address.Unmap(); address.Is4() {
		return address.String()
	}
	return netip.PrefixFrom(address, 64).Masked().String()
}
