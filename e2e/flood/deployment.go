package main

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"sync"
	"time"

	"graphquota/internal/offline/devtoken"
	"graphquota/internal/testbed"
)

const (
	// roomy is a limit that no row reaches.
	roomy = 1_000_000_000_000
	// manifestSize is the number of operations in the manifest.
	manifestSize = 100
	// chainTimeout is added to the time for which the router waits.
	chainTimeout = 500 * time.Millisecond
)

// policyOptions are what a shape needs of the policy, beyond what every row has.
type policyOptions struct {
	// batchCap is caps.batch, or 0 for none.
	batchCap int
	// byArgument adds a quota that is kept by the values of an argument.
	byArgument bool
	// onCluster uses a Cluster, and adds a quota whose counts are in many slots.
	onCluster bool
	// chained has another coprocessor called first, at RouterRequest.
	chained bool
	// block blocks the sender of that name, and shadow puts the policy in shadow mode.
	block, shadow bool
	// proxied has the sidecar verify tokens, and stand in front of the upstream.
	proxied bool
}

// deployment is what the sidecars of all rows share: the stores, the schema and the manifest.
type deployment struct {
	testbed.T
	valkey                   *testbed.Valkey
	cluster                  func() *testbed.Cluster
	schemaFile, manifestFile string
	chainURL                 string
	// upstream and tokens are set for the proxy.
	upstream string
	tokens   *tokens
	// policies counts the policies made so far. Each has its own keys in the store.
	policies int
}

func newDeployment(t testbed.T) *deployment {
	other := httptest.NewServer(http.HandlerFunc(otherCoprocessor))
	t.Cleanup(other.Close)
	return &deployment{
		chainURL: other.URL,
		T:        t, valkey: testbed.StartValkey(t),
		cluster:      sync.OnceValue(func() *testbed.Cluster { return testbed.StartCluster(t) }),
		schemaFile:   testbed.WriteFile(t, "schema.graphql", schema()),
		manifestFile: testbed.WriteFile(t, "manifest.json", manifest()),
	}
}

// otherCoprocessor is slow over large calls, so that they pile up in the sidecar.
func otherCoprocessor(w http.ResponseWriter, r *http.Request) {
	if size, _ := io.Copy(io.Discard, r.Body); size > 32<<10 {
		time.Sleep(300 * time.Millisecond)
	}
	_, _ = io.WriteString(w, `{"version":1,"stage":"RouterRequest","control":"continue"}`) // The sidecar notices a failure.
}

func schema() string {
	return `type Query { a: Query  id: ID  node: Node  products(first: Int = 10): [Product!]! }
type Mutation { invite(emails: [String]): Int }
type Product { id: ID  name: String  related(first: Int): [Product!]! }
interface Node { id: ID  next: Node }
` + joined(250, "\n", func(i int) string { return fmt.Sprintf("type T%d implements Node { id: ID  next: T%[1]d }", i) })
}

func manifestBody(i int) string { return fmt.Sprintf("query Listed%d { id }", i) }

func manifestID(i int) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(manifestBody(i)))) }

func manifest() string {
	return `{"format":"apollo-persisted-query-manifest","version":1,"operations":[` + joined(manifestSize, ",", func(i int) string {
		return fmt.Sprintf(`{"id":%q,"name":"Listed%d","type":"query","body":%q}`, manifestID(i), i, manifestBody(i))
	}) + "]}"
}

// policy turns on everything that makes a call expensive: prices, refunds, plans and entities. It
// leaves timeouts and the breaker at their defaults. The caller of the tier `limited` gets limit
// requests, and the one of the tier `spent` gets one.
func (d *deployment) policy(options policyOptions, limit int) string {
	d.policies++
	store := fmt.Sprintf("url: %q", d.valkey.URL())
	if options.onCluster {
		store = fmt.Sprintf("url: %q, topology: cluster", d.cluster().Nodes[0].URL())
	}
	var text strings.Builder
	if options.shadow {
		text.WriteString("mode: shadow\n")
	}
	if options.block {
		text.WriteString("accounts: {grants: true}\n")
	}
	if options.chained {
		fmt.Fprintf(&text, "chain: {url: %q, stages: [RouterRequest], timeout: %v}\n", d.chainURL, chainTimeout)
	}
	if options.batchCap > 0 {
		fmt.Fprintf(&text, "caps: {batch: %d}\n", options.batchCap)
	}
	var jwt string
	if options.proxied {
		jwt = fmt.Sprintf(", jwt: {jwks: %q, issuer: %q, audience: %q}", d.tokens.signer.KeySet, devtoken.Issuer, devtoken.Audience)
	}
	fmt.Fprintf(&text, "callers: {trusted_proxies: 1%s}\n", jwt)
	fmt.Fprintf(&text, `version: 1
graph: {schema: %q, persisted_queries: %q, reserve_from_plan: %[7]t}
cost: {refund: true}
store: {%[3]s, prefix: row%[4]d}
for_environment:
  callers:
    by: [caller]
    rules: [{requests: %[5]d, per: 1d}, {cost: %[5]d, per: 1d}]
    overrides:
      - when: {tier: spent}
        rules: [{requests: 1, per: 1d, algorithm: sliding_window}, {cost: %[5]d, per: 1d}]
      - when: {tier: limited}
        rules: [{requests: %[6]d, per: 1d, algorithm: sliding_window}, {cost: %[5]d, per: 1d}]
`, d.schemaFile, d.manifestFile, store, d.policies, roomy, limit, !options.proxied)
	if !options.proxied {
		fmt.Fprintf(&text, "  subgraphs: {by: [subgraph], rules: [{fetches: %d, per: 1d}, {entities: %[1]d, per: 1d}]}\n", roomy)
	}
	if options.byArgument {
		fmt.Fprintf(&text, "  invitations: {when: {field: Mutation.invite}, by: [{argument: emails}], rules: [{fields: %d, per: 1d}]}\n", roomy)
	}
	if options.onCluster {
		fmt.Fprintf(&text, "  operations: {by: [caller, operation], rules: [{requests: %d, per: 1d}]}\n", roomy)
	}
	return text.String()
}

// checkPolicy fails if the binary does not accept a shape's policy, as an older build may not.
func (d *deployment) checkPolicy(options policyOptions) error {
	output, err := exec.Command(testbed.Binary(d), "check", testbed.WriteFile(d, "policy.yaml", d.policy(options, 1))).CombinedOutput()
	if err != nil {
		firstLine, _, _ := bytes.Cut(output, []byte("\n"))
		return fmt.Errorf("the binary rejects the policy (%w): %s", err, firstLine)
	}
	return nil
}

// start returns a new sidecar that is connected to its store, and that refuses its spent or blocked caller.
// Its URL is the one that the row's requests go to.
func (d *deployment) start(options policyOptions, limit int) *testbed.Sidecar {
	var flags []string
	refused, want := spent, rateLimited
	if options.block {
		flags, refused, want = []string{"--admin-token", "a-token-for-the-flood"}, blocked, callerBlocked
	}
	var sidecar *testbed.Sidecar
	if options.proxied {
		address := testbed.FreeAddress(d)
		sidecar = testbed.StartSidecar(d, d.policy(options, limit), append([]string{"--upstream", d.upstream, "--proxy-listen", address}, flags...)...)
		sidecar.URL = "http://" + address
	} else {
		sidecar = testbed.StartSidecar(d, d.policy(options, limit), flags...)
	}
	if options.block {
		block := append([]string{"grant", "add", "--caller", string(blocked), "--block", "--reason", "flood", "--url", sidecar.OpsURL}, flags...)
		sidecar.Await("the block", func() bool { return exec.Command(testbed.Binary(d), block...).Run() == nil })
	}
	c := newClient(sidecar.URL, false, testbed.Patience)
	c.tokens = d.tokens
	defer c.http.CloseIdleConnections()
	sidecar.Await("the "+string(refused)+" caller to be refused", func() bool {
		return c.call(cachedCall, 0, refused.entries(0), whole).outcome == want
	})
	return sidecar
}
