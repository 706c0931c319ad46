package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	mathrand "math/rand/v2"
	"net/http"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"graphquota/internal/offline/devtoken"
	"graphquota/internal/policy"
	"graphquota/internal/policy/config"
	"graphquota/internal/store/counter"
	"graphquota/internal/store/valkey"
	"graphquota/internal/store/valkey/transport"
	"graphquota/internal/testbed"
)

// The tokens of the console are new in each run.
var adminToken, viewerToken = rand.Text(), rand.Text()

// AdminToken signs in to the console.
func (guide) AdminToken() string { return adminToken }

// ViewerToken signs in to the console, and can change nothing.
func (guide) ViewerToken() string { return viewerToken }

// consoleFlags turns on a sidecar's console.
func consoleFlags() []string {
	return []string{"--admin-token", adminToken, "--viewer-token", viewerToken}
}

// customer is a made-up client. None of them asks for prices, so the guide's commands have that quota to themselves.
type customer struct {
	account, caller, tier string
	// It asks for a page of this many products, at this interval.
	page  int
	every time.Duration
	// headStart is how many pages of 4,000 products it asks for first, as if the month were well under way.
	headStart int
}

var customers = []customer{
	{"northwind", "northwind-web", "enterprise", 20, 400 * time.Millisecond, 20},
	{"northwind", "northwind-ios", "enterprise", 10, 900 * time.Millisecond, 8},
	{"bluebird-travel", "bluebird-sync", "team", 200, 700 * time.Millisecond, 12},
	{"tidewater", "tidewater-app", "team", 5, 1100 * time.Millisecond, 6},
	{"orchard-labs", "orchard-crawler", "team", 2, 250 * time.Millisecond, 1},
	{"copycat", "copycat-bot", "team", 50, 2 * time.Second, 0},
}

// startLive gives the console something to show: two months of made-up history, two grants, and
// traffic that goes on until t ends.
func startLive(t testbed.T, signer *devtoken.Signer, routers, ops []string) {
	ctx, stop := context.WithCancel(context.Background())
	var senders sync.WaitGroup
	t.Cleanup(func() {
		stop()
		senders.Wait()
	})

	writeHistory(ctx, t)
	nextWeek := time.Now().AddDate(0, 0, 7).UTC().Truncate(time.Hour).Format(time.RFC3339)
	for _, grant := range []string{
		`{"account": "tidewater", "quota": "allowance", "times": 2, "until": "` + nextWeek + `", "reason": "Product launch"}`,
		`{"account": "copycat", "block": true, "reason": "Scraping the catalog"}`,
	} {
		if status := post(ctx, ops[0]+"/admin/grants", adminToken, grant); status != http.StatusOK {
			t.Fatalf("the grant %s got the status %d", grant, status)
		}
	}
	for _, c := range customers {
		claims := devtoken.NewClaims(time.Now(), 24*time.Hour)
		claims.Set("azp", c.caller)
		claims.Set("org", c.account)
		claims.Set("tier", c.tier)
		token, err := signer.Sign(claims)
		testbed.Must(t, err)
		senders.Go(func() { c.send(ctx, routers, token) })
	}
}

// send asks each router in turn until ctx ends.
func (c customer) send(ctx context.Context, routers []string, token string) {
	ask := func(i, page int) {
		post(ctx, routers[i%len(routers)], token, fmt.Sprintf(`{"query": "{ products(first: %d) { name } }"}`, page))
	}
	for i := range c.headStart {
		ask(i, 4000)
	}
	for i, ticks := 0, time.Tick(c.every); ; i++ {
		ask(i, c.page)
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
	}
}

// post returns the status of the reply, or 0 if there was none.
func post(ctx context.Context, url, token, body string) int {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, strings.NewReader(body))
	if err != nil {
		return 0
	}
	request.Header.Set("Authorization", "Bearer "+token)
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0
	}
	defer response.Body.Close()
	_, _ = io.Copy(io.Discard, response.Body) // Reading it lets the connection be used again.
	return response.StatusCode
}

// writeHistory puts the days before today straight into the store, as no request can be sent to the past.
func writeHistory(ctx context.Context, t testbed.T) {
	loaded, err := config.Load(filepath.Join(testbed.Root(t), "e2e", "demo", "policy.yaml"), policy.Options{})
	testbed.Must(t, err)
	p, now := loaded.Policy, time.Now()
	store, err := valkey.New(transport.Options{Store: *p.SharedStore()})
	testbed.Must(t, err)
	defer store.Close()

	history, random := counter.HistoryRule(p.Accounts.History), mathrand.New(mathrand.NewPCG(1, 2))
	for _, c := range customers {
		for age := 1; age <= 60; age++ {
			day := now.AddDate(0, 0, -age).UTC()
			requests := int64(330 - 3*age + random.IntN(70))
			if day.Weekday() == time.Saturday || day.Weekday() == time.Sunday {
				requests /= 2
			}
			use := counter.Entry{Rule: history, Subject: policy.AccountKey(c.account), Account: c.account, At: day.UnixMicro()}
			use.Amount, use.Cost = requests, requests*int64(min(c.page, 6))
			if c.tier == "team" && random.IntN(5) == 0 {
				use.Refused = int64(random.IntN(90))
			}
			store.Record(now, use)
		}
	}
	testbed.Must(t, store.Backlog().Flush(ctx))
}
