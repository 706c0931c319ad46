package record

import (
	"fmt"
	"reflect"
	"slices"
)

// Gaps says, a sentence each, what a recording made under s lacks of the accounts, context keys, scopes,
// numbers, addresses, arguments and list sizes that a policy with the wanted settings asks for.
func (s Settings) Gaps(wanted Settings) (gaps []string) {
	switch {
	case len(wanted.CallerAccount) == 0 || slices.Equal(s.CallerAccount, wanted.CallerAccount):
	case len(s.CallerAccount) == 0 && !s.APIKeys:
		gaps = append(gaps, "It has no accounts, so every caller was counted by itself.")
	default:
		gaps = append(gaps, "Accounts were found with another callers.account; the recorded accounts were used.")
	}
	for _, kind := range []struct {
		recorded, wanted []string
		sentence         string
	}{
		{s.Context, wanted.Context, "The context key %s was not recorded, so every request seemed to lack it."},
		{s.Scopes, wanted.Scopes, "The scope %s was not recorded, so every caller seemed to lack it."},
		{s.Numbers, wanted.Numbers, "The number in %s was not recorded, so its default was used."},
		{s.Arguments, wanted.Arguments, "The values of %s were not recorded, so its uses could not be told apart."},
		{s.Holds, wanted.Holds, "The hold of %s was not in force, so the recorded holds and reports were used, if there were any."},
		{s.Returns, wanted.Returns, "Whether %s was returned was not recorded, so every use stayed charged."},
	} {
		for _, name := range kind.wanted {
			if !slices.Contains(kind.recorded, name) {
				gaps = append(gaps, fmt.Sprintf(kind.sentence, Printable(name)))
			}
		}
	}
	if wanted.APIKeys && !s.APIKeys {
		gaps = append(gaps, "API keys were not looked up, so the callers who sent one seemed anonymous.")
	}
	if wanted.Surcharge && !s.Surcharge {
		gaps = append(gaps, "No response was measured beyond its estimate, so nothing was surcharged.")
	}
	if wanted.ExactAddresses && !s.ExactAddresses && s.HasAddresses() {
		gaps = append(gaps, "It has only the /64 of each IPv6 client, so conditions on smaller ranges may be wrong.")
	}
	if s.Schema == wanted.Schema && s.Requires != wanted.Requires || !reflect.DeepEqual(s.Lists, wanted.Lists) {
		gaps = append(gaps, "Operations were priced with other cost.lists or cost.requires; the recorded costs were used.")
	}
	return gaps
}
