package accounts

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"

	"graphquota/internal/policy"
	"graphquota/internal/store/counter"
	"graphquota/internal/store/valkey"
)

// UnsafeSettings says which of the store's settings could lose billing data, on any primary.
type UnsafeSettings struct {
	// Persistence is true without an append-only file, unless the policy says store.durable.
	Persistence bool `json:"persistence"`
	// Eviction is true if a full server drops keys.
	Eviction bool `json:"eviction"`
}

// nearlyFull is the part of its memory from which a store's use is logged, as it is alerted on.
const nearlyFull = 0.75

// inspection is what INFO shows of the store.
type inspection struct {
	UnsafeSettings
	// memory is the part of its memory that the fullest primary uses.
	memory float64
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
func (s *Service) inspectStore(ctx context.Context, commands *valkey.Store, durable bool) {
	replies, _ := commands.OnEachPrimary(ctx, "info")
	if len(replies) == 0 || ctx.Err() != nil {
		return
	}
	var found, before inspection
	for _, reply := range replies {
		info := parseInfo(fmt.Sprint(reply))
		found.Persistence = found.Persistence || info["aof_enabled"] == "0" && !durable
		evicts := info["maxmemory_policy"] != "" && info["maxmemory_policy"] != "noeviction"
		found.Eviction = found.Eviction || evicts && info["maxmemory"] != "0"
		found.memory = max(found.memory, memoryUsed(info))
	}
	if old := s.inspected.Swap(&found); old != nil {
		before = *old
	}
	if found.Persistence && !before.Persistence {
		s.logger.Warn("the store's persistence is off, so a restart of it can lose months' counts, grants and history",
			"remedy", "set appendonly yes, or store.durable: true if a managed store keeps its data in its own way")
	}
	if found.Eviction && !before.Eviction {
		s.logger.Warn("the store's eviction is on, so when it is full it can drop months' counts, grants and history",
			"remedy", "set maxmemory-policy noeviction")
	}
	if found.memory >= nearlyFull && before.memory < nearlyFull {
		s.logger.Warn("the store's memory is filling up; a full store takes no charges", "used", fmt.Sprintf("%.0f%%", 100*found.memory),
			"remedy", "raise maxmemory, or shorten accounts.history")
	}
}

// memoryUsed is the part of maxmemory that a server uses or, without that setting, of its machine's memory.
func memoryUsed(info map[string]string) float64 {
	number := func(name string) float64 {
		n, _ := strconv.ParseFloat(info[name], 64) // A managed store may leave a figure out.
		return n
	}
	if limit := cmp.Or(number("maxmemory"), number("total_system_memory")); limit > 0 {
		return (number("used_memory") - number("mem_not_counted_for_evict")) / limit
	}
	return 0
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
