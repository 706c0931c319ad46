package record

import (
	"encoding/json"
	"slices"

	"graphquota/internal/graphql/operation"
	"graphquota/internal/policy"
)

// settingsStep is the step of the line that starts each file and follows a change of policy.
const settingsStep = "settings"

// Settings holds the parts of the recording policy that decided what its records contain, so that a
// replay can say what they cannot answer. It holds nothing of the store.
type Settings struct {
	// CallerID, CallerTier and CallerAccount list the sources, as claim:NAME or context:KEY.
	CallerID       []string `json:"caller_id,omitempty"`
	CallerTier     []string `json:"caller_tier,omitempty"`
	CallerAccount  []string `json:"caller_account,omitempty"`
	TrustedProxies int      `json:"trusted_proxies,omitempty"`
	JWT            bool     `json:"jwt,omitempty"`
	Claims         []string `json:"claims,omitempty"`
	// Proxied is true if the sidecar stood in front of a server, and so had addresses without trusted proxies.
	Proxied bool `json:"proxied,omitempty"`
	// Context and Scopes list the keys of the context and the scopes that were looked for, and Numbers the
	// sources of limits and billing days.
	Context []string `json:"context,omitempty"`
	Scopes  []string `json:"scopes,omitempty"`
	Numbers []string `json:"numbers,omitempty"`
	// ExactAddresses is true when IPv6 clients have their whole address beside their /64.
	ExactAddresses bool `json:"exact_ips,omitempty"`
	// Arguments lists those whose values were hashed, as Type.field(PATH,PATH).
	Arguments []string `json:"arguments,omitempty"`
	// Fields lists those that were counted beside the root fields.
	Fields []string `json:"fields,omitempty"`
	// Holds lists those of the units that were counted, as policy.DescribeHold spells them. Returns lists the paths of
	// free_if_returned that were looked for, as Type.field.PATH.
	Holds     []string `json:"holds,omitempty"`
	Returns   []string `json:"returns,omitempty"`
	Surcharge bool     `json:"surcharge,omitempty"`

	Schema              bool `json:"schema,omitempty"`
	Manifest            bool `json:"manifest,omitempty"`
	TrustOperationNames bool `json:"trust_operation_names,omitempty"`

	ListSize      int64            `json:"list_size,omitempty"`
	ListArguments []string         `json:"list_arguments,omitempty"`
	Weights       map[string]int64 `json:"weights,omitempty"`
	Lists         map[string]List  `json:"lists,omitempty"`
	Requires      bool             `json:"requires,omitempty"`

	// Grants is true when grants may have changed limits. The grants themselves are not recorded.
	Grants bool `json:"grants,omitempty"`
	// Records is true when account records may have changed callers, and APIKeys when keys were looked up.
	Records bool `json:"records,omitempty"`
	APIKeys bool `json:"api_keys,omitempty"`
	// Chain is true when the sidecar called another coprocessor, and Accounts when it kept grants or
	// history, or sent events. A proposed policy has neither.
	Chain    bool `json:"chain,omitempty"`
	Accounts bool `json:"accounts,omitempty"`

	// The router called the stages that give plans, the cost of responses and the ends of fetches only
	// if these are true.
	Plans     bool `json:"plans,omitempty"`
	Refunds   bool `json:"refunds,omitempty"`
	FetchEnds bool `json:"fetch_ends,omitempty"`
}

// List is an entry of cost.lists.
type List struct {
	Size      *int64   `json:"size,omitempty"`
	Arguments []string `json:"arguments,omitempty"`
	Fields    []string `json:"fields,omitempty"`
}

// SettingsOf returns the settings of a recording made under a policy.
func SettingsOf(p *policy.Policy) Settings {
	needs := p.Needs()
	s := Settings{
		CallerID: sourceNames(p.Callers.ID), CallerTier: sourceNames(p.Callers.Tier),
		TrustedProxies: p.Callers.TrustedProxies, JWT: p.Callers.JWT != nil, Claims: needs.Claims, Fields: needs.Fields,
		Schema: p.Graph.Schema != "" || p.Graph.SchemaFromRouter, Manifest: p.Graph.PersistedQueries != "", TrustOperationNames: p.Graph.TrustOperationNames,
		ListSize: p.Cost.ListSize, ListArguments: slices.Sorted(slices.Values(p.Cost.ListArguments)), Weights: p.Cost.Weights,
		Plans: needs.Plan, Refunds: needs.Refund, FetchEnds: needs.FetchLeases,
		CallerAccount: sourceNames(p.Callers.Account), Context: needs.Context, Scopes: needs.Scopes, Numbers: sourceNames(needs.Numbers),
		ExactAddresses: needs.ExactAddress, Grants: needs.Grants, Records: p.Accounts.Records, APIKeys: p.Callers.KeyHeader != "",
		Proxied: p.Proxied, Chain: p.Chain != nil, Accounts: p.Accounts != policy.Accounts{},
	}
	s.Requires = p.Cost.Requires && s.Schema
	for _, key := range needs.Arguments {
		s.Arguments = append(s.Arguments, key.Field+"("+key.Name()+")")
	}
	s.Holds, s.Surcharge = convert(needs.Holds(), policy.DescribeHold), needs.Surcharge
	s.Returns = convert(needs.Returns, func(r operation.ReturnRule) string { return r.Field + "." + r.Path })
	if len(p.Cost.Lists) > 0 {
		s.Lists = map[string]List{}
	}
	for field, list := range p.Cost.Lists {
		s.Lists[field] = List{Size: list.Size, Arguments: list.Arguments, Fields: list.Fields}
	}
	return s
}

// HasAddresses reports whether the records name their clients' addresses.
func (s Settings) HasAddresses() bool { return s.TrustedProxies > 0 || s.Proxied }

func sourceNames(sources []policy.Source) []string {
	var names []string
	for _, source := range sources {
		if source.Context != "" {
			names = append(names, "context:"+source.Context)
		} else {
			names = append(names, "claim:"+source.Claim)
		}
	}
	return names
}

type settingsLine struct {
	Version int    `json:"v"`
	Step    string `json:"step"`
	Settings
}

func (s Settings) line() []byte {
	text, _ := json.Marshal(settingsLine{Version, settingsStep, s}) // Strings and numbers cannot fail.
	return append(text, '\n')
}

// Describe tells the writer which policy is serving. Call it at the start and after each reload.
func (w *Writer) Describe(p *policy.Policy) {
	text := SettingsOf(p).line()
	w.mu.Lock()
	defer w.mu.Unlock()
	w.settings = text
}
