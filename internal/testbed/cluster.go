package testbed

import (
	"slices"
	"strconv"
	"strings"
)

const slots = 16384

// Cluster is three primaries without replicas, each with a third of the slots to begin with.
type Cluster struct {
	Nodes []*Valkey
}

// StartCluster returns once every node serves. Each gets the arguments.
func StartCluster(t T, args ...string) *Cluster {
	t.Helper()
	return startCluster(t, func(own ...string) *Valkey { return StartValkey(t, append(own, args...)...) })
}

// StartClusterWithTLS starts a cluster that speaks only TLS. Its nodes announce their IP addresses.
func StartClusterWithTLS(t T, c *Certificates) *Cluster {
	t.Helper()
	return startCluster(t, func(own ...string) *Valkey {
		return StartValkeyWithTLS(t, c, "", "", append(own, "--tls-cluster", "yes")...)
	})
}

// Owner returns the node that a key's slot was first given to.
func (c *Cluster) Owner(key string) *Valkey {
	slot, err := strconv.Atoi(c.Nodes[0].Text("CLUSTER", "KEYSLOT", key))
	Must(c.Nodes[0].t, err)
	return c.Nodes[((slot+1)*len(c.Nodes)-1)/slots]
}

func startCluster(t T, startNode func(args ...string) *Valkey) *Cluster {
	t.Helper()
	skipIfShort(t)
	const size = 3
	c := new(Cluster)
	for i := range size {
		bus := Port(FreeAddress(t))
		node := startNode("--cluster-enabled", "yes", "--cluster-port", bus)
		node.Do("CLUSTER", "SET-CONFIG-EPOCH", i+1)
		node.Do("CLUSTER", "ADDSLOTSRANGE", i*slots/size, (i+1)*slots/size-1)
		for _, other := range c.Nodes {
			other.Do("CLUSTER", "MEET", "127.0.0.1", Port(node.Address), bus)
		}
		c.Nodes = append(c.Nodes, node)
	}
	c.AwaitHealth()
	return c
}

// AwaitHealth waits until every node finds the cluster whole.
func (c *Cluster) AwaitHealth() {
	for _, node := range c.Nodes {
		node.Await("the cluster to form", func() bool {
			info := node.Text("CLUSTER", "INFO")
			return strings.Contains(info, "cluster_state:ok") && strings.Contains(info, "cluster_slots_ok:16384")
		})
	}
}

// Addresses lists the nodes.
func (c *Cluster) Addresses() []string { return addresses(c.Nodes) }

// Reshard moves every slot in which from has keys to another node, one key at a time, so that
// clients meet ASK and TRYAGAIN as well as MOVED. It returns the number of slots moved.
func (c *Cluster) Reshard(from, to *Valkey) int { return c.ReshardKeys(from, to, "*") }

// ReshardKeys is [Cluster.Reshard] for the slots of the keys that match a pattern.
func (c *Cluster) ReshardKeys(from, to *Valkey, pattern string) int {
	var used []int
	for _, key := range from.Strings("KEYS", pattern) {
		slot, err := strconv.Atoi(from.Text("CLUSTER", "KEYSLOT", key))
		Must(from.t, err)
		used = append(used, slot)
	}
	slices.Sort(used)
	used = slices.Compact(used)
	for _, slot := range used {
		c.moveSlot(slot, from, to)
	}
	c.awaitAgreement()
	return len(used)
}

// awaitAgreement waits until all nodes know the same owners and epochs. Before that, a node that takes
// a slot may pick too low an epoch, and late news of the last move can cancel the next.
func (c *Cluster) awaitAgreement() {
	c.Nodes[0].Await("the nodes to agree on the slots", func() bool {
		first := slotClaims(c.Nodes[0])
		return !slices.ContainsFunc(c.Nodes[1:], func(node *Valkey) bool { return !slices.Equal(slotClaims(node), first) })
	})
}

// slotClaims lists each node's id, epoch and slots, as one node knows them.
func slotClaims(node *Valkey) (claims []string) {
	for line := range strings.Lines(node.Text("CLUSTER", "NODES")) {
		if fields := strings.Fields(line); len(fields) >= 8 {
			claims = append(claims, fields[0]+" "+fields[6]+" "+strings.Join(fields[8:], " "))
		}
	}
	slices.Sort(claims)
	return claims
}

func (c *Cluster) moveSlot(slot int, from, to *Valkey) {
	target := to.Text("CLUSTER", "MYID")
	to.Do("CLUSTER", "SETSLOT", slot, "IMPORTING", from.Text("CLUSTER", "MYID"))
	from.Do("CLUSTER", "SETSLOT", slot, "MIGRATING", target)
	for {
		keys := from.Strings("CLUSTER", "GETKEYSINSLOT", slot, 1)
		if len(keys) == 0 {
			break
		}
		from.Do("MIGRATE", "127.0.0.1", Port(to.Address), keys[0], 0, Patience.Milliseconds())
	}
	// The new owner must hear first, or clients would be sent back and forth.
	for _, node := range append([]*Valkey{to, from}, c.Nodes...) {
		node.Do("CLUSTER", "SETSLOT", slot, "NODE", target)
	}
}
