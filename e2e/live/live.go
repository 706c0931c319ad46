// Package live runs scenarios against sidecar processes and Valkey, on the real clock. The tests of
// each router add the routers.
package live

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"graphquota/internal/offline/devtoken"
	"graphquota/internal/offline/scenario"
	"graphquota/internal/policy/config"
	"graphquota/internal/router/model"
	"graphquota/internal/testbed"
)

// RequestHeader numbers each request, so that its fetches can be told from those of others.
const RequestHeader = "X-Test-Request"

const adminToken = "a-token-for-these-scenarios"

// Deployment has all the methods that a scenario needs but SetSchema, which depends on the router.
type Deployment struct {
	Signer *devtoken.Signer
	// Valkey is nil unless the policy has a shared store.
	Valkey   *testbed.Valkey
	Sidecars testbed.Fleet
	// Routers is for the test to fill in, with the URL of each replica's router.
	Routers []string

	policy string
	sent   atomic.Int64
	// requests has, for each value of RequestHeader, what to call when one of its fetches gets to a subgraph.
	requests sync.Map
}

// Start serves a policy from some sidecars. They verify tokens if the policy says so, or if verify is true.
func Start(t testing.TB, c *config.Config, sidecars int, verify bool) *Deployment {
	signer, err := devtoken.Open(t.TempDir())
	testbed.Must(t, err)
	d := &Deployment{Signer: signer}
	var storeURL string
	if c.Policy.HasSharedStore() {
		d.Valkey = testbed.StartValkey(t)
		storeURL = d.Valkey.URL()
	}
	d.policy = string(Adapt(t, c.Policy, signer, storeURL, verify))
	for range sidecars {
		d.AddSidecar(t)
	}
	return d
}

// AddSidecar starts one more sidecar, with any further flags of `serve`.
func (d *Deployment) AddSidecar(t testing.TB, flags ...string) *testbed.Sidecar {
	sidecar := testbed.StartSidecar(t, d.policy, append(flags, "--admin-token", adminToken)...)
	d.Sidecars = append(d.Sidecars, sidecar)
	return sidecar
}

// WhySkipped says why a scenario cannot run on its router and on the real clock, or returns "".
func WhySkipped(s *scenario.Scenario) string {
	if !s.Start.IsZero() {
		return "It sets the simulated clock."
	}
	if s.HasStreams() {
		return "It holds subscriptions open or gives them events, which only a simulation does."
	}
	return s.WhySkipped()
}

// Sign returns a token that has these claims, and the usual ones where they are not given.
func Sign(signer *devtoken.Signer, given devtoken.Claims) (string, error) {
	claims := devtoken.NewClaims(time.Now(), 24*time.Hour)
	maps.Copy(claims, given)
	return signer.Sign(claims)
}

// Token returns a day's token for a caller of a tier.
func Token(t testbed.T, signer *devtoken.Signer, caller, tier string) string {
	t.Helper()
	claims := devtoken.Claims{}
	claims.Set("azp", caller)
	claims.Set("tier", tier)
	token, err := Sign(signer, claims)
	testbed.Must(t, err)
	return token
}

// Run plays a scenario, and fails the test if a step does.
func Run(t *testing.T, s *scenario.Scenario, deploy func() scenario.Environment) {
	hour := time.Now().Truncate(time.Hour)
	failures := s.Run(t.Context(), deploy())
	if len(failures) > 0 && time.Since(hour) > time.Hour {
		// Fixed windows have started afresh midway.
		failures = s.Run(t.Context(), deploy())
	}
	if len(failures) > 0 {
		t.Error(failures)
	}
}

// Send signs the request's claims, and sends it to one router.
func (d *Deployment) Send(ctx context.Context, replica int, r *scenario.Request, reach func(string)) (*model.Response, error) {
	request, err := http.NewRequestWithContext(ctx, r.Method, d.Routers[replica]+r.Path[1:], bytes.NewReader(r.Body))
	if err != nil {
		return nil, err
	}
	number := strconv.FormatInt(d.sent.Add(1), 10)
	d.requests.Store(number, reach)
	request.Header = r.Header.Clone()
	request.Header.Set(RequestHeader, number)
	if r.Claims != nil {
		token, err := Sign(d.Signer, r.Claims)
		if err != nil {
			return nil, err
		}
		request.Header.Set("Authorization", "Bearer "+token)
	}
	return Exchange(request)
}

var bareTypename = regexp.MustCompile(`"query":"(query ?\w*)?\{ ?__typename ?\}"`)

// Watch wraps subgraphs that answer at /NAME, so that a scenario learns of its requests' fetches.
func (d *Deployment) Watch(subgraphs http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, fetch *http.Request) {
		body, _ := io.ReadAll(fetch.Body) // The subgraph rejects a body that is cut short.
		fetch.Body = io.NopCloser(bytes.NewReader(body))
		// Hive Router asks a subgraph for a bare __typename, which other servers answer themselves.
		if reach, found := d.requests.Load(fetch.Header.Get(RequestHeader)); found && !bareTypename.Match(body) {
			reach.(func(string))(strings.TrimPrefix(fetch.URL.Path, "/"))
		}
		subgraphs.ServeHTTP(w, fetch)
	})
}

// Wait sleeps.
func (*Deployment) Wait(d time.Duration) { time.Sleep(d) }

// StopStore kills Valkey.
func (d *Deployment) StopStore() { d.Valkey.Kill() }

// Grant goes through every replica, so that the next step need not wait for any of them to follow the store.
func (d *Deployment) Grant(ctx context.Context, id string, body []byte) error {
	for _, sidecar := range d.Sidecars {
		if err := put(ctx, sidecar, "grants/"+id, body); err != nil {
			return err
		}
	}
	return nil
}

// Record goes through one replica, and gives the others the two seconds that are promised.
func (d *Deployment) Record(ctx context.Context, account string, body []byte) error {
	err := put(ctx, d.Sidecars[0], "accounts/"+url.PathEscape(account), body)
	if err == nil && len(d.Sidecars) > 1 {
		time.Sleep(2 * time.Second)
	}
	return err
}

func put(ctx context.Context, sidecar *testbed.Sidecar, route string, body []byte) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPut, sidecar.OpsURL+"/admin/"+route, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header = http.Header{"Authorization": {"Bearer " + adminToken}, "Content-Type": {"application/json"}}
	response, err := Exchange(request)
	if err == nil && response.Status >= http.StatusMultipleChoices {
		err = fmt.Errorf("the admin API answered %d: %s", response.Status, response.Body)
	}
	return err
}

// Simulated is false.
func (*Deployment) Simulated() bool { return false }

var client = &http.Client{Timeout: testbed.Patience, Transport: &http.Transport{MaxIdleConnsPerHost: 64}}

// Exchange sends a request, and reads the whole response.
func Exchange(request *http.Request) (*model.Response, error) {
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return &model.Response{Status: response.StatusCode, Header: response.Header, Body: body}, err
}
