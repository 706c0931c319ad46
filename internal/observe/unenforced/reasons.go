package unenforced

// Reason is why a call went on without a quota's full effect.
type Reason uint8

// The reasons that concern one call at a time. Reporter.Report takes them.
const (
	// StoreUnavailable is a call that `on_failure: open` admitted uncounted.
	StoreUnavailable Reason = iota
	// CountedLocally is a call that `on_failure: local` judged by this replica's share of the limit.
	CountedLocally
	// GateClosed is a call that this replica judged alone, because the activation gate was closed.
	GateClosed
	// Wiring is a call that lacked something which the router has to be told to send.
	Wiring
	// Panic is a call that was answered after a panic.
	Panic
	// CountsEvicted is a count that was in use, and was dropped from memory to make room.
	CountsEvicted
	// NoAddress is a request without a client address, under a quota that is kept by or depends on one.
	NoAddress
	// Unpriced is an operation that ran without its price, under a policy that needs one.
	Unpriced
	// CallUnread is a call that went on although it was too large to read, or got no room or turn.
	CallUnread
	// LimitUnusable is a limit or a part of a calendar, from a claim or the context, that could not be used.
	LimitUnusable
	// RouterUnsupported is a request through a router that cannot enforce a part of the policy.
	RouterUnsupported
	// FetchUnattributed is a fetch through the proxy that belongs to no running request.
	FetchUnattributed

	firstState
)

// State is a reason that holds for a time, whatever the traffic. Reporter.Set takes it.
type State Reason

// The states.
const (
	// KeysUnavailable holds while the sidecar has no keys to verify tokens with.
	KeysUnavailable = State(firstState) + iota
	// PolicyStale holds while the files on disk are not the ones in force.
	PolicyStale
	// CountsRestarted holds for a while after an edit of the policy has started a quota afresh.
	CountsRestarted
	// SchemaStale holds while the schema that the router serves could not be read.
	SchemaStale
	// GrantsUnavailable holds while the grants or the records are not loaded yet, or the store has lost them.
	GrantsUnavailable
	// ShadowMode holds while the policy or one of its quotas is in shadow mode.
	ShadowMode
	// Disabled holds while the policy or one of its quotas is switched off.
	Disabled

	reasonCount = iota + int(firstState)
)

// Description is what operators are told of a reason.
type Description struct {
	// Name is the value of the label `reason`.
	Name string
	// Alert is the name of the alert, and of its entry in the runbook.
	Alert string
	// Effect and Remedy are written in the log.
	Effect, Remedy string
	// Chosen is true when the policy asks for this, so that it is no fault.
	Chosen bool
	// IsState is true for a State.
	IsState bool
}

var descriptions = [reasonCount]Description{
	StoreUnavailable: {
		Name: "store_unavailable", Alert: "GraphquotaFailingOpen",
		Effect: "calls to the store fail, so requests are admitted uncounted",
		Remedy: "mend the store's error, which this log gives, or give the quota `on_failure: local`",
	},
	CountedLocally: {
		Name: "counted_locally", Alert: "GraphquotaCountingLocally",
		Effect: "calls to the store fail, so each replica enforces only its share of the limit",
		Remedy: "mend the store's error, which this log gives",
	},
	GateClosed: {
		Name: "gate_closed", Alert: "GraphquotaGateClosed", Chosen: true,
		Effect: "the activation gate is closed, so each replica may admit the whole limit",
		Remedy: "remove store.activation_gate if the limit must be exact",
	},
	Wiring: {
		Name: "wiring", Alert: "GraphquotaWiringFault",
		Effect: "a call from the router lacks what the policy needs",
		Remedy: "run `coprocessor check POLICY --router-config router.yaml`",
	},
	Panic: {
		Name: "panic", Alert: "GraphquotaPanics",
		Effect: "a call was answered after a panic, and may not have been counted",
		Remedy: "report the stack in the log as a bug",
	},
	CountsEvicted: {
		Name: "counts_evicted", Alert: "GraphquotaCountsEvicted",
		Effect: "counts in use were dropped from memory, so their callers get more than their limit",
		Remedy: "raise --max-counts",
	},
	NoAddress: {
		Name: "no_address", Alert: "GraphquotaNoAddress",
		Effect: "a request has no client address, so quotas cannot tell it from others by address",
		Remedy: "make callers.trusted_proxies match the entries of X-Forwarded-For, and send all traffic through the proxies",
	},
	Unpriced: {
		Name: "unpriced", Alert: "GraphquotaUnpriced",
		Effect: "an operation went on without its price, so caps and rules on cost and fields did not see it",
		Remedy: "run `coprocessor check POLICY --router-config router.yaml`, and compare the manifest with the router's",
	},
	CallUnread: {
		Name: "call_unread", Alert: "GraphquotaCallsUnread",
		Effect: "a call went on without being read in full, because it was too large or the sidecar was busy",
		Remedy: "lower the router's limits on the size of requests, or add CPU",
	},
	LimitUnusable: {
		Name: "limit_unusable", Alert: "GraphquotaLimitUnusable",
		Effect: "a claim or context key that sets a limit or a calendar has no usable value, so the default applies",
		Remedy: "correct the value where it is issued",
	},
	RouterUnsupported: {
		Name: "router_unsupported", Alert: "GraphquotaRouterUnsupported",
		Effect: "a request came through a router that cannot enforce a part of the policy",
		Remedy: "run `coprocessor check POLICY --router hive`, and change the parts that it names",
	},
	FetchUnattributed: {
		Name: "fetch_unattributed", Alert: "GraphquotaFetchUnattributed",
		Effect: "a fetch came without the value of a running request, so it counts as anonymous",
		Remedy: "have the router forward the header graphquota-request, to the sidecar that admitted the request",
	},
	KeysUnavailable: {
		Name: "keys_unavailable", Alert: "GraphquotaKeysUnavailable", IsState: true,
		Effect: "there are no keys to verify tokens with, so every caller is anonymous",
		Remedy: "make callers.jwt.jwks reachable",
	},
	PolicyStale: {
		Name: "policy_stale", Alert: "GraphquotaReloadFailed", IsState: true,
		Effect: "the new policy was rejected, so the last good one stays in force",
		Remedy: "run `coprocessor check POLICY`, and correct the files before the next restart",
	},
	CountsRestarted: {
		Name: "counts_restarted", Alert: "GraphquotaCountsRestarted", IsState: true,
		Effect: "an edit of the policy has started new counts in place of others, so callers get a fresh allowance",
		Remedy: "give a renamed quota `was: FORMER_NAME`, or undo the edit",
	},
	SchemaStale: {
		Name: "schema_stale", Alert: "GraphquotaSchemaStale", IsState: true,
		Effect: "the router's schema could not be read, so new fields are priced without their types",
		Remedy: "run `coprocessor check POLICY --router-config router.yaml`",
	},
	GrantsUnavailable: {
		Name: "grants_unavailable", Alert: "GraphquotaGrantsUnavailable", IsState: true,
		Effect: "the grants or the account records cannot be loaded, so blocks, changed limits, plans and API keys may be missing or out of date",
		Remedy: "mend the store's error, which this log gives",
	},
	ShadowMode: {
		Name: "shadow_mode", Alert: "GraphquotaShadowMode", IsState: true, Chosen: true,
		Effect: "shadow mode counts requests, and refuses none",
		Remedy: "set `mode: enforce` when the limits are right",
	},
	Disabled: {
		Name: "disabled", Alert: "GraphquotaDisabled", IsState: true, Chosen: true,
		Effect: "the policy switches limits off",
		Remedy: "set `mode: enforce`",
	},
}

// Descriptions lists every reason and state.
func Descriptions() []Description {
	all := descriptions
	return all[:]
}

// String is the reason's name in metrics and the log.
func (r Reason) String() string { return descriptions[r].Name }

// String is the state's name in metrics and the log.
func (s State) String() string { return descriptions[s].Name }
