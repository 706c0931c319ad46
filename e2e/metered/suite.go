package metered

import (
	"bytes"
	"context"
	_ "embed"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"go.yaml.in/yaml/v4"

	"graphquota/e2e/live"
	"graphquota/internal/offline/devtoken"
	"graphquota/internal/policy"
	"graphquota/internal/policy/config"
	"graphquota/internal/router/model"
	"graphquota/internal/testbed"
)

var (
	//go:embed testdata/policy.yaml
	policyText string
	//go:embed testdata/cases.yaml
	casesText []byte
)

// Policy returns the policy of the tests, for reports in one of the places.
func Policy(t *testing.T, place string) *config.Config {
	c, err := config.Load(testbed.WriteFile(t, "policy.yaml", strings.Replace(policyText, "from: FROM", "from: "+place, 1)), policy.Options{Offline: true})
	testbed.Must(t, err)
	return c
}

// Way says what a way of running the sidecar sees.
type Way struct {
	// Place is where the backend reports.
	Place string
	// SeesFetches is true if the subgraphs' responses come through the sidecar. Shows is true if the client gets
	// the reports even without a sidecar.
	SeesFetches, Shows bool
	// MergesHeaders is true if a router makes one line of a header's several.
	MergesHeaders bool
	// Batches is true if the server takes them. OutlastsClient is true if a request is settled after its client has gone.
	Batches, OutlastsClient bool
}

// Case is one request of testdata/cases.yaml.
type Case struct {
	Name, Query, Unit, Only string
	Batch                   []string
	Adds                    int64
	Unseen                  *int64
	// Fetches is true for a case that needs several subgraphs.
	Fetches bool
}

// suite runs against two replicas.
type suite struct {
	*live.Deployment
	Way
}

// Run holds a deployment of Policy and Backend to the promises of charging by outcome.
func Run(t *testing.T, d *live.Deployment, way Way) {
	s := suite{d, way}
	t.Run("cases", s.cases)
	t.Run("fifty in parallel", s.fiftyInParallel)
	t.Run("a client hangs up", s.hangUp)
	t.Run("logins", s.logins)
}

// send may be called from any goroutine. Each account has a limit of 1,000 tokens, except that of the cases.
func (s suite) send(ctx context.Context, t *testing.T, account string, replica int, body []byte) (*model.Response, error) {
	claims := devtoken.Claims{}
	if claims.Set("sub", account); account != "cases" {
		claims.Set("tokens", "1000")
	}
	token, err := live.Sign(s.Signer, claims)
	if err != nil {
		t.Error(err)
	}
	request, _ := http.NewRequestWithContext(ctx, http.MethodPost, s.Routers[replica%len(s.Routers)], bytes.NewReader(body)) // The URL is a router's.
	request.Header = http.Header{"Content-Type": {"application/json"}, "Authorization": {"Bearer " + token}, "X-Tokens-Used": {"0"}}
	if bytes.Contains(body, []byte("AsEvents")) {
		request.Header.Set("Accept", "text/event-stream")
	}
	return live.Exchange(request)
}

// burst sends requests at once, and returns how many were admitted. The others must get 429.
func (s suite) burst(t *testing.T, account string, requests int, query func(i int) string) (admitted int64) {
	var group sync.WaitGroup
	var mu sync.Mutex
	for i := range requests {
		group.Go(func() {
			response, err := s.send(t.Context(), t, account, i, model.Encode(model.Operation{Query: query(i)}))
			mu.Lock()
			defer mu.Unlock()
			if err == nil && response.Status == http.StatusOK {
				admitted++
			} else if err != nil || response.Status != http.StatusTooManyRequests {
				t.Errorf("got %+v, %v", response, err)
			}
		})
	}
	group.Wait()
	return admitted
}

func (s suite) cases(t *testing.T) {
	var cases []Case
	testbed.Must(t, yaml.Load(casesText, &cases))
	for i, c := range cases {
		if c.Batch != nil && !s.Batches || c.Only == "header" && (s.Place != InHeader || s.MergesHeaders) || c.Fetches && !s.SeesFetches && s.Place != InHeader {
			continue
		}
		if c.Unseen != nil && !s.SeesFetches && s.Place == InHeader {
			c.Adds = *c.Unseen
		}
		body := model.Encode(model.Operation{Query: c.Query})
		if c.Batch != nil {
			var batch []model.Operation
			for _, query := range c.Batch {
				batch = append(batch, model.Operation{Query: query})
			}
			body = model.Encode(batch)
		}
		before := s.Used(t, "cases", c.Unit)
		response, err := s.send(t.Context(), t, "cases", i, body)
		testbed.Must(t, err)
		if added := s.Used(t, "cases", c.Unit) - before; added != c.Adds {
			t.Errorf("%s: the statement gained %d %s, want %d; the client got %d %.200s", c.Name, added, c.Unit, c.Adds, response.Status, response.Body)
		}
		shown := response.Header.Get("X-Tokens-Used") != "" || bytes.Contains(response.Body, []byte(`"usage"`))
		if shown && !s.Shows || !shown && s.Shows && c.Name == "less than the hold" {
			t.Errorf("%s: the client got %v %s", c.Name, response.Header, response.Body)
		}
	}
	for _, reason := range []string{"invalid", "missing"} {
		if bad := s.Sidecars.Metric("bad_reports_total", `reason="`+reason+`"`); bad < 3 {
			t.Errorf("%v reports were counted as %s", bad, reason)
		}
	}
}

func (s suite) fiftyInParallel(t *testing.T) {
	const limit, hold, use = 1000, 100, 130
	// The waits differ, so that a router does not answer several requests with one fetch.
	admitted := s.burst(t, "parallel", 50, func(i int) string { return fmt.Sprintf("{ ask(act: {use: %d, wait: %d}) }", use, 200+i) })
	used := s.Used(t, "parallel", "tokens")
	t.Logf("%d were admitted, and %d tokens used", admitted, used)
	if used != admitted*use || used <= limit-hold || used-limit > admitted*(use-hold) {
		t.Errorf("%d requests of %d tokens have used %d", admitted, use, used)
	}
	if s.burst(t, "parallel", 1, func(int) string { return "{ ask }" }) != 0 {
		t.Error("an account with no room for the hold was admitted")
	}
}

func (s suite) hangUp(t *testing.T) {
	ctx, hangUp := context.WithCancel(t.Context())
	var client sync.WaitGroup
	client.Go(func() {
		_, _ = s.send(ctx, t, "impatient", 0, model.Encode(model.Operation{Query: "{ ask(act: {use: 7, wait: 2000}) }"}))
	})
	testbed.Eventually(t, "the hold", func() bool { return s.Used(t, "impatient", "tokens") > 0 })
	hangUp()
	if client.Wait(); s.OutlastsClient {
		testbed.Eventually(t, "the report", func() bool { return s.Used(t, "impatient", "tokens") == 7 })
	} else if used := s.Used(t, "impatient", "tokens"); used != 100 && used != 7 {
		t.Errorf("%d are used, which is neither the hold nor the report", used)
	}
}

func (s suite) logins(t *testing.T) {
	login := func(email, password string) func(int) string {
		return func(int) string {
			return fmt.Sprintf("mutation { login(input: {email: %q, password: %q}) { token } }", email, password)
		}
	}
	if tries := s.burst(t, "guesser", 100, login("victim", "wrong")); tries != 5 {
		t.Errorf("100 wrong passwords got %d tries", tries)
	}
	for i := range 100 {
		if s.burst(t, "owner", 1, login("owner", "right")) != 1 {
			t.Fatalf("right password %d was refused", i+1)
		}
	}
}
