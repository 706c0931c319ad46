// Package settings says where a shared store is, and how to call it. A policy fills them in.
package settings

import "time"

// Store is a shared store in Valkey or Redis.
type Store struct {
	Topology Topology
	// NeverCluster stops a Standalone server that turns out to be a cluster from being used as one.
	NeverCluster bool
	// Addresses holds host:port of the server, the sentinels or the cluster's seeds.
	Addresses                          []string
	Database                           int
	MasterName                         string
	Username, Password                 string
	SentinelUsername, SentinelPassword string
	// PasswordFile is the path of a file that holds the password, and replaces Password.
	PasswordFile string
	// TLS is nil for a plain connection.
	TLS *TLS
	// Prefix starts every key.
	Prefix string
	// Timeout bounds each charge or refund, from its start to its answer, whatever it does inside.
	Timeout time.Duration
	Breaker Breaker
	// Gate is nil when the activation gate is off.
	Gate *Gate
}

// Topology is the way that the store's servers are arranged.
type Topology uint8

// The topologies.
const (
	Standalone Topology = iota
	Sentinel
	Cluster
)

// TopologyNames has the name of each topology, in order.
var TopologyNames = []string{"standalone", "sentinel", "cluster"}

func (t Topology) String() string { return TopologyNames[t] }

// TLS holds the paths of PEM files. Without CA, the system's roots are trusted.
type TLS struct {
	CA, Cert, Key string
	// ServerName, unless empty, is the name that every server's certificate must have.
	ServerName string
}

// Breaker stops calls to the store for OpenFor after Failures in a row.
type Breaker struct {
	Failures int
	OpenFor  time.Duration
}

// Gate is the traffic below which a process does not call the store.
type Gate struct {
	Requests int64
	Per      time.Duration
}
