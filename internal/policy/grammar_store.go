package policy

import (
	"cmp"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"graphquota/internal/store/settings"
)

// storeDraft is a store whose URL is not yet spread over its fields.
type storeDraft struct {
	Store
	url *storeURL
}

type storeURL struct {
	memory, tls                    bool
	host, port, username, password string
	database                       int
}

var (
	defaultBreaker = settings.Breaker{Failures: 5, OpenFor: 5 * time.Second}
	defaultStore   = Store{Store: settings.Store{Prefix: "graphquota", Timeout: 100 * time.Millisecond, Breaker: defaultBreaker}}
	// keyPrefix has no braces, which would choose a cluster's slot, and nothing that a glob reads.
	keyPrefix  = textRule{regexp.MustCompile(`^[A-Za-z0-9_.:/-]{1,64}$`), "cannot start a key", "use up to 64 letters, digits and _ . : / -"}
	serverName = textRule{regexp.MustCompile(`^([A-Za-z0-9_.-]{1,253}|[0-9A-Fa-f.]*:[0-9A-Fa-f.]*:[0-9A-Fa-f.:]*)$`), "is not a host name", "write the name alone, without a scheme or a port"}
)

var storeForm = form[*Store]{storeKeys.schema, func(v value) (*Store, bool) {
	v.excused = v.in.options.Offline
	return then(storeKeys, finishStore).read(v)
}}

var storeKeys = mapping("store", storeDraft{Store: defaultStore},
	setting("url", form[*storeURL]{path.schema, then(word, parseStoreURL).read}, func(s *storeDraft) **storeURL { return &s.url },
		"redis://[USER:PASSWORD@]HOST[:PORT][/DATABASE], or rediss:// for TLS (valkey:// and valkeys:// too); or memory, for a single replica."),
	setting("prefix", matching(keyPrefix), func(s *storeDraft) *string { return &s.Prefix },
		"The start of every key. Replicas with one prefix share their counts. Default: graphquota."),
	setting("timeout", duration, func(s *storeDraft) *time.Duration { return &s.Timeout },
		"How long a decision waits for the store before on_failure applies. Default: 100ms."),
	setting("on_failure", enum[OnFailure](onFailureNames), func(s *storeDraft) *OnFailure { return &s.OnFailure },
		"While the store is away: open (admit, the default), local (each replica enforces its share of the limit) or closed (refuse with 503)."),
	setting("circuit_breaker", breakerForm, func(s *storeDraft) *settings.Breaker { return &s.Breaker },
		"When to stop calling a store that keeps failing."),
	setting("activation_gate", pointer(gateForm), func(s *storeDraft) **settings.Gate { return &s.Gate },
		"Below this traffic a process does not call the store, and enforces for_environment on its own counts. Off by default."),
	setting("durable", boolean, func(s *storeDraft) *bool { return &s.Durable },
		"Says that a managed store keeps its data in its own way, and so quiets the alert on appendonly. Default: false."),
	setting("topology", enum[settings.Topology](settings.TopologyNames), func(s *storeDraft) *settings.Topology { return &s.Topology },
		"How the servers are arranged: standalone, sentinel or cluster. Left out, one server, which is used as a cluster if it turns out to be one."),
	setting("addresses", several("name a server as HOST:PORT", addressForm), func(s *storeDraft) *[]string { return &s.Addresses },
		"HOST:PORT of the sentinels, or of some of the cluster's nodes, besides the one in url."),
	setting("master_name", word, func(s *storeDraft) *string { return &s.MasterName },
		"The name by which the sentinels know the primary."),
	setting("username", secret, func(s *storeDraft) *string { return &s.Username },
		"The ACL user. It comes before the one in url."),
	setting("password", secret, func(s *storeDraft) *string { return &s.Password },
		"The password, best given as ${NAME}. It comes before the one in url."),
	setting("password_file", path, func(s *storeDraft) *string { return &s.PasswordFile },
		"A file that holds the password, read again for each new connection. It comes before the one in url."),
	setting("sentinel_username", secret, func(s *storeDraft) *string { return &s.SentinelUsername },
		"The ACL user of the sentinels themselves."),
	setting("sentinel_password", secret, func(s *storeDraft) *string { return &s.SentinelPassword },
		"The password of the sentinels themselves."),
	setting("tls", then(tlsForm, finishTLS), func(s *storeDraft) **settings.TLS { return &s.TLS },
		"Turns TLS on, as rediss:// does. With {}, the system's roots are trusted."),
)

var breakerForm = mapping("circuit_breaker", defaultBreaker,
	setting("failures", integer(1, 1_000_000), func(b *settings.Breaker) *int { return &b.Failures },
		"The failures in a row that open the breaker. Default: 5."),
	setting("open_for", duration, func(b *settings.Breaker) *time.Duration { return &b.OpenFor },
		"How long the store is left alone before it is tried again. Default: 5s."),
)

var gateForm = mapping("activation_gate", settings.Gate{},
	setting("requests", amount(1), func(g *settings.Gate) *int64 { return &g.Requests },
		"The number of requests that opens the gate.").required("say how much traffic opens it, as in {requests: 100, per: 1s}"),
	setting("per", duration, func(g *settings.Gate) *time.Duration { return &g.Per },
		"The span in which they must arrive.").required("add the span, as in per: 1s"),
)

var tlsForm = mapping("tls", settings.TLS{},
	setting("ca", path, func(t *settings.TLS) *string { return &t.CA },
		"A PEM file of the authorities to trust instead of the system's."),
	setting("cert", path, func(t *settings.TLS) *string { return &t.Cert },
		"A PEM file with the client's certificate."),
	setting("key", path, func(t *settings.TLS) *string { return &t.Key },
		"A PEM file with that certificate's private key."),
	setting("server_name", matching(serverName), func(t *settings.TLS) *string { return &t.ServerName },
		"The name that every node's certificate must have. Default: the node's host or, for a node that is announced by address, the host that the policy names."),
)

func finishTLS(v value, t settings.TLS) (*settings.TLS, bool) {
	if v.has("cert") != v.has("key") {
		v.fail("tls has only one of cert and key", "give both, or neither")
	}
	return &t, true
}

var addressForm = scalar(schema{Type: "string"}, "HOST:PORT", func(v value, address string) (string, bool) {
	host, port, err := net.SplitHostPort(address)
	ok := err == nil && host != "" && !strings.ContainsAny(host, "@/, ") && validPort(port)
	if !ok {
		v.fail("an entry of addresses is not HOST:PORT", "list each server by itself, as in [valkey-0:6379, valkey-1:6379]")
	}
	return address, ok
})

func validPort(text string) bool {
	port, err := strconv.ParseUint(text, 10, 16)
	return err == nil && port > 0
}

// parseStoreURL never shows the URL, nor the parser's error, since either may hold the password.
func parseStoreURL(v value, text string) (*storeURL, bool) {
	if text == "memory" {
		return &storeURL{memory: true}, true
	}
	const encode = "percent-encode a password's special characters, or give it as store.password"
	u, err := url.Parse(text)
	if err != nil {
		v.fail("url is not a valid URL", "write redis://HOST:PORT, and "+encode)
		return nil, false
	}
	database, err := strconv.ParseUint(cmp.Or(strings.TrimPrefix(u.Path, "/"), "0"), 10, 31)
	switch {
	case !slices.Contains([]string{"redis", "rediss", "valkey", "valkeys"}, u.Scheme):
		v.fail("url has no known scheme", "start it with redis:// or rediss:// (valkey:// and valkeys:// too), or write memory")
	case u.RawQuery != "" || u.Fragment != "":
		v.fail("url has a ? or a #", "write options as keys of store, and "+encode)
	case u.Hostname() == "" || strings.Contains(u.Host, ",") || u.Port() != "" && !validPort(u.Port()):
		v.fail("url does not name one host and a valid port", "write redis://HOST:PORT, and list further servers in addresses")
	case err != nil:
		v.fail("url has a path that is not a database number", "end it with /0 or nothing, and "+encode)
	default:
		password, _ := u.User.Password()
		return &storeURL{
			tls: u.Scheme == "rediss" || u.Scheme == "valkeys", host: u.Hostname(), port: u.Port(),
			username: u.User.Username(), password: password, database: int(database),
		}, true
	}
	return nil, false
}

func finishStore(v value, d storeDraft) (*Store, bool) {
	s := &d.Store
	if d.url != nil && d.url.memory {
		// The connection's keys may stay, so that one variable can switch a policy to memory.
		kept := settings.Store{Prefix: s.Prefix, Timeout: s.Timeout, Breaker: s.Breaker, Gate: s.Gate}
		return &Store{Store: kept, Memory: true, OnFailure: s.OnFailure}, true
	}
	if d.url != nil {
		d.url.spread(s)
	}
	if !v.attempts("url", []string{"url"}) && !v.attempts("addresses", []string{"addresses"}) {
		v.fail("store needs url", "write url: redis://HOST:PORT, or url: memory for a single replica")
	}
	if s.PasswordFile != "" && v.has("password") {
		v.failKey("password_file", "store has both password and password_file", "keep one of them")
	}
	given := v.Get("topology")
	s.NeverCluster = given != nil && given.Text == settings.Standalone.String()
	if given == nil || s.Topology != settings.Standalone || s.NeverCluster {
		checkTopology(v, s)
	}
	return s, true
}

func (u *storeURL) spread(s *Store) {
	port := "6379"
	if s.Topology == settings.Sentinel {
		port = "26379"
	}
	if address := net.JoinHostPort(u.host, cmp.Or(u.port, port)); !slices.Contains(s.Addresses, address) {
		s.Addresses = slices.Insert(s.Addresses, 0, address)
	}
	s.Username, s.Password, s.Database = cmp.Or(s.Username, u.username), cmp.Or(s.Password, u.password), u.database
	if u.tls && s.TLS == nil {
		s.TLS = &settings.TLS{}
	}
}

func checkTopology(v value, s *Store) {
	for _, name := range []string{"master_name", "sentinel_username", "sentinel_password"} {
		if v.has(name) && s.Topology != settings.Sentinel {
			v.failKey(name, name+" is only for Sentinel", "add topology: sentinel, or remove it")
		}
	}
	switch {
	case s.Topology == settings.Sentinel && !v.has("master_name"):
		v.failKey("topology", "Sentinel needs master_name", "add the name by which the sentinels know the primary")
	case s.Topology == settings.Cluster && s.Database != 0:
		v.failKey("url", "a cluster has only database 0", "remove the number from the end of url")
	case s.Topology == settings.Standalone && len(s.Addresses) > 1:
		v.failKey("addresses", "a standalone store has one address", "add topology: sentinel or topology: cluster, or name one server")
	}
}
