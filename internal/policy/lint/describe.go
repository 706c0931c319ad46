package lint

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"graphquota/internal/english"
	"graphquota/internal/policy"
)

// This file puts the parts of a policy into words for the summary.

// describeCallers says where a caller's id comes from, if anything depends on it. An id that names the
// app surprises those who expect each user to have a count, so that case has a note.
func describeCallers(p *policy.Policy) (text, note string) {
	if !slices.ContainsFunc(p.Quotas, (*policy.Quota).NeedsToken) {
		return "", ""
	}
	text = describeSources(p.Callers.ID)
	if p.Callers.KeyHeader != "" {
		text += ", or the API key in " + p.Callers.KeyHeader
	}
	for _, source := range p.Callers.ID {
		switch source.Claim {
		case "sub":
			return text, ""
		case "azp", "client_id", "appid", "cid":
			return text, source.Claim + " names the app, so all users of one app are one caller; `id: sub` counts each user"
		}
	}
	return text, ""
}

func describeSources(sources []policy.Source) string {
	names := make([]string, len(sources))
	for i, source := range sources {
		names[i] = policy.DescribeSource(source)
	}
	return strings.Join(names, ", else ")
}

func describeStore(s *policy.Store) string {
	switch {
	case s == nil:
		return ""
	case s.Memory:
		return "memory, for a single replica"
	}
	text := s.Topology.String()
	if len(s.Addresses) > 0 {
		text += " at " + strings.Join(s.Addresses, " ")
	}
	if s.TLS != nil {
		text += " over TLS"
	}
	return fmt.Sprintf("%s, timeout %s, on_failure %s", text, policy.FormatDuration(s.Timeout), s.OnFailure)
}

func describeCaps(c policy.Caps) (caps []string) {
	for _, one := range c.List() {
		if one.Limit != policy.NoCap {
			caps = append(caps, fmt.Sprintf("%s %d", one.Name, one.Limit))
		}
	}
	return caps
}

// describeAccounts leaves out the webhook's URL, which may hold a token.
func describeAccounts(a policy.Accounts) (parts []string) {
	if a.Records {
		parts = append(parts, "records")
	}
	if a.Grants {
		parts = append(parts, "grants")
	}
	if a.History > 0 {
		parts = append(parts, "history for "+policy.FormatDuration(a.History))
	}
	if a.Webhook != nil {
		parts = append(parts, "webhook")
	}
	return parts
}

func describeResponses(r policy.Responses) (parts []string) {
	if r.Cost != policy.CostNotReported {
		parts = append(parts, "cost in "+r.Cost.String())
	}
	if r.Quotes {
		parts = append(parts, "quotes")
	}
	return parts
}

func describeOptions(q *policy.Quota) (options []string) {
	if q.KeepCounts {
		options = append(options, "keep_counts")
	}
	if q.Was != nil {
		options = append(options, "was "+strings.Join(q.Was, ", "))
	}
	if q.Calendar != nil {
		options = append(options, "calendar "+q.Calendar.String())
	}
	if q.Notify != nil {
		shares := make([]string, len(q.Notify))
		for i, share := range q.Notify {
			shares[i] = strconv.Itoa(share) + "%"
		}
		options = append(options, "notify at "+strings.Join(shares, ", "))
	}
	if q.FreeIfReturned != "" {
		options = append(options, "free if it returns "+q.FreeIfReturned)
	}
	if f := q.Fair; f != nil {
		options = append(options, fmt.Sprintf("fair by %s with a reserve of %g%%", strings.Join(english.Strings(f.By), ", "), float64(f.Reserve)/100))
	}
	for i := range q.Priorities {
		options = append(options, "priority "+q.Priorities[i].String())
	}
	if q.Adapt != nil {
		options = append(options, "adapts "+q.Adapt.String())
	}
	return options
}
