//go:build chaos

package chaos

import (
	"fmt"
	"testing"
	"time"

	"graphquota/internal/testbed"
)

// effect is what a fault should do to the quotas.
type effect int

const (
	// outage has on_failure decide until the fault ends.
	outage effect = iota
	// unnoticed leaves the quotas exact throughout.
	unnoticed
	// amnesia gives a spent caller its quota once more.
	amnesia
)

// script is a store, and what happens to it. Any step may be nil.
type script struct {
	store string
	begin func()
	// meanwhile is repeated for as long as the measured caller is asking.
	meanwhile func(round)
	end       func()
}

// round is one repetition of a script's meanwhile.
type round struct {
	*load
	number         int
	policy, caller string
}

type fault struct {
	name   string
	effect effect
	stage  func(t *testing.T) script
}

var faults = []fault{
	{"Store killed, then restarted from a snapshot", outage, func(t *testing.T) script {
		v := testbed.StartValkey(t)
		return script{store: "url: " + v.URL(), begin: func() { saveAndKill(v) }, end: v.Restart}
	}},
	{"Store frozen", outage, func(t *testing.T) script {
		v := testbed.StartValkey(t)
		return script{store: "url: " + v.URL(), begin: v.Freeze, end: v.Thaw}
	}},
	{"Store 300 ms late", outage, func(t *testing.T) script { return late(t, 300*time.Millisecond) }},
	{"Store 30 ms late", unnoticed, func(t *testing.T) script { return late(t, 30*time.Millisecond) }},
	{"Store out of memory", outage, func(t *testing.T) script {
		v := testbed.StartValkey(t)
		return script{
			store: "url: " + v.URL(),
			begin: func() { v.Do("CONFIG", "SET", "maxmemory", 1) },
			end:   func() { v.Do("CONFIG", "SET", "maxmemory", 0) },
		}
	}},
	{"Store refuses our password", outage, func(t *testing.T) script {
		v := testbed.StartValkeyWithPassword(t, "", "ours")
		return script{
			store: "url: " + v.URL() + ", password: ours",
			begin: func() { v.SetPassword("another") },
			end:   func() { v.SetPassword("ours") },
		}
	}},
	{"Store restarted empty (a spent caller)", amnesia, func(t *testing.T) script {
		v := testbed.StartValkey(t)
		return script{store: "url: " + v.URL(), end: v.Restart}
	}},
	{"Primary killed, then Sentinel fails over", outage, func(t *testing.T) script {
		group := testbed.StartSentinelGroup(t)
		// The sentinels hold off until on_failure has been measured.
		group.SetPatience(time.Hour)
		return script{store: group.Settings(), begin: group.Primary.Kill, end: func() { group.SetPatience(time.Second) }}
	}},
	{"Cluster resharded, under the caller", unnoticed, func(t *testing.T) script {
		cluster := testbed.StartCluster(t)
		return script{store: cluster.Settings(), meanwhile: func(r round) {
			moved := 0
			testbed.Eventually(t, "the caller's slot to move", func() bool {
				for i, from := range cluster.Nodes {
					moved += cluster.ReshardKeys(from, cluster.Nodes[(i+1)%len(cluster.Nodes)], "*"+r.caller+"*")
				}
				return moved > 0
			})
		}}
	}},
	{"Cluster node killed (a caller on another)", unnoticed, func(t *testing.T) script {
		cluster := testbed.StartCluster(t, "--cluster-require-full-coverage", "no")
		return script{store: cluster.Settings(), begin: func() { saveAndKill(cluster.Nodes[1]) }, end: cluster.Nodes[1].Restart}
	}},
	{"Policy reloaded, again and again", unnoticed, func(t *testing.T) script {
		return script{store: "url: " + testbed.StartValkey(t).URL(), meanwhile: func(r round) {
			r.sidecars()[r.number%replicas].Reload(r.policy + fmt.Sprintf("  added-%d: {rules: [{requests: 1000000, per: 1s}]}\n", r.number))
		}}
	}},
	{"Sidecars restarted in turn", unnoticed, func(t *testing.T) script {
		return script{store: "url: " + testbed.StartValkey(t).URL(), meanwhile: func(r round) {
			old := r.sidecars()[r.number%replicas]
			r.replace(r.number%replicas, testbed.StartSidecar(t, r.policy, sidecarFlags...))
			if status := old.Stop(); status != 0 {
				t.Errorf("exit status %d:\n%s", status, old.Log())
			}
		}}
	}},
}

func saveAndKill(v *testbed.Valkey) {
	v.Do("SAVE")
	v.Kill()
}

func late(t *testing.T, delay time.Duration) script {
	wire := testbed.StartProxy(t, testbed.StartValkey(t).Address)
	return script{store: "url: " + wire.URL(), begin: func() { wire.DelayReplies(delay) }, end: wire.Heal}
}
