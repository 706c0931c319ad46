package testbed

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// MasterName is the name under which the sentinels know their primary.
const MasterName = "quotas"

// SentinelGroup is a primary, its replica and three sentinels, which fail over once the primary has
// been silent for a second. Primary and Replica name the servers' first roles.
type SentinelGroup struct {
	Primary, Replica *Valkey
	Sentinels        []*Valkey
}

// StartReplica starts a server that follows primary, and waits until it has caught up.
func StartReplica(t T, primary *Valkey) *Valkey {
	t.Helper()
	replica := StartValkey(t, "--replicaof", "127.0.0.1", Port(primary.Address))
	replica.Await("the replica to catch up", func() bool { return replica.Info("master_link_status") == "up" })
	return replica
}

// StartSentinelGroup returns once the group is able to fail over.
func StartSentinelGroup(t T) *SentinelGroup {
	t.Helper()
	skipIfShort(t)
	g := &SentinelGroup{Primary: StartValkey(t)}
	g.Replica = StartReplica(t, g.Primary)
	for range 3 {
		g.Sentinels = append(g.Sentinels, startSentinel(t, g.Primary))
	}
	for _, sentinel := range g.Sentinels {
		sentinel.Await("the sentinel to find the others and the replica", func() bool {
			return strings.Contains(sentinel.Info("master0"), "slaves=1,sentinels=3") &&
				strings.Contains(sentinel.Text("SENTINEL", "REPLICAS", MasterName), "master-link-status ok")
		})
	}
	return g
}

func startSentinel(t T, primary *Valkey) *Valkey {
	t.Helper()
	config := WriteFile(t, "sentinel.conf", fmt.Sprintf(`
sentinel monitor %[1]s 127.0.0.1 %[2]s 2
sentinel down-after-milliseconds %[1]s 1000
sentinel failover-timeout %[1]s 3000
`, MasterName, Port(primary.Address)))
	v := newValkey(t)
	v.args = slices.Concat([]string{config, "--sentinel"}, v.args)
	v.whenUp = "+monitor"
	v.launch(t)
	return v
}

// Addresses lists the sentinels.
func (g *SentinelGroup) Addresses() []string { return addresses(g.Sentinels) }

// Current is the server that the first sentinel takes for the primary.
func (g *SentinelGroup) Current() *Valkey {
	if slices.Contains(g.Sentinels[0].Strings("SENTINEL", "GET-MASTER-ADDR-BY-NAME", MasterName), Port(g.Replica.Address)) {
		return g.Replica
	}
	return g.Primary
}

func addresses(servers []*Valkey) []string {
	list := make([]string, len(servers))
	for i, server := range servers {
		list[i] = server.Address
	}
	return list
}

// SetDownAfter sets how long the primary must be silent before the sentinels fail over.
func (g *SentinelGroup) SetDownAfter(silence time.Duration) {
	for _, sentinel := range g.Sentinels {
		sentinel.Do("SENTINEL", "SET", MasterName, "down-after-milliseconds", silence.Milliseconds())
	}
}
