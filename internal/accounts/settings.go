package accounts

import (
	"context"
	"fmt"
	"strings"

	"graphquota/internal/policy"
	"graphquota/internal/store/counter"
	"graphquota/internal/store/valkey"
)

// UnsafeSettings says which of the store's settings could lose billing data, on any primary.
type UnsafeSettings struct {
	// Persistence is true without an append-only file.
	Persistence bool `json:"persistence"`
	// Eviction is true if a full server drops keys.
	Eviction bool `json:"eviction"`
}

// sharesMonths reports whether the store holds counts of calendar months.
func sharesMonths(p *policy.Policy) (found bool) {
	for _, q := range p.Quotas {
		if q.Scope != policy.ForEnvironment || q.Mode == policy.Disabled {
			continue
		}
		q.Walk(func(n *policy.Node) {
			for _, rule := range n.Rules {
				found = found || rule.Period == counter.Monthly
			}
		})
	}
	return found
}

// inspectStore reads the store's settings, and logs each when it becomes unsafe. It uses INFO, since
// managed services usually turn CONFIG off. A store that shows nothing gets no warning.
func (s *Service) inspectStore(ctx context.Context, commands *valkey.Store) {
	replies, _ := commands.OnEachPrimary(ctx, "info")
	if len(replies) == 0 || ctx.Err() != nil {
		return
	}
	var found, before UnsafeSettings
	for _, reply := range replies {
		info := parseInfo(fmt.Sprint(reply))
		found.Persistence = found.Persistence || info["aof_enabled"] == "0"
		evicts := info["maxmemory_policy"] != "" && info["maxmemory_policy"] != "noeviction"
		found.Eviction = found.Eviction || evicts && info["maxmemory"] != "0"
	}
	if old := s.unsafe.Swap(&found); old != nil {
		before = *old
	}
	if found.Persistence && !before.Persistence {
		s.logger.Warn("the store's persistence is off, so a restart of it can lose months' counts, grants and history",
			"remedy", "set appendonly yes")
	}
	if found.Eviction && !before.Eviction {
		s.logger.Warn("the store's eviction is on, so when it is full it can drop months' counts, grants and history",
			"remedy", "set maxmemory-policy noeviction")
	}
}

func parseInfo(text string) map[string]string {
	info := map[string]string{}
	for line := range strings.Lines(text) {
		if name, value, found := strings.Cut(strings.TrimSpace(line), ":"); found {
			info[name] = value
		}
	}
	return info
}
