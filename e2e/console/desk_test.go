//go:build console

package console

import (
	"net/url"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
)

const longAccount = "Überregionale_Verkehrsbetriebe_und_Stadtwerke_Holding_International_0123456789_<b>/eu"

var (
	ann     = client{"ann", "acme", "pro", "198.51.100.1"}
	bob     = client{"bob@acme.example", "acme", "pro", "198.51.100.2"}
	free    = client{"fay", "tidewater", "free", "198.51.100.3"}
	giant   = client{"auth0|" + strings.Repeat("5f7c8ec7c33c6c00", 5), longAccount, "enterprise", "2001:db8:1234:5678::1"}
	scraper = client{address: "203.0.113.7"}
)

func signIn(t *testing.T, f *fleet, name string) browser {
	return openBrowser(t).open(chromedp.Navigate(f.page(""))).shoot("sign-in").fill("#token", name+"-token").says("Overview", name)
}

func (b browser) confirm(done string) browser {
	b.t.Helper()
	return b.click("#confirm").says(done)
}

func TestAQuietReplicaAnswersForAllBeforeAndAfterARestart(t *testing.T) {
	f := startFleet(t)
	f.writePast(longAccount, 111_111_111)
	f.writePast("acme", 20)
	f.expect(ann, costing(20_000), 200, 200)
	f.expect(bob, costing(1), 200, 200, 200, 200, 200, 429, 429)
	f.expect(giant, costing(2_000_000_000), 200, 200)
	f.expect(giant, "mutation { order { id } }", 200, 429)
	f.expect(scraper, costing(1), 200, 200, 429, 429, 429)
	for range 4 {
		f.fetch(free)
	}
	b := signIn(t, f, "dana")
	b.await(f.page("subgraphs/legacy_pricing"), "tidewater 3")
	b.await(f.page("accounts/acme"), "refused 2 times").shoot("account-user-limited")

	for _, restarted := range []bool{false, true} {
		if restarted {
			f.restart()
		}
		b.await(f.page("accounts/acme"), "refused 2 times").says("Tier pro", "100,000 cost points per month", "59,995 left", "!Limited now",
			"The caller bob@acme.example is limited now", "5 requests per hour in the quota users", "More is available in", "Busiest day")
		b.await(f.page("accounts/"+url.PathEscape(longAccount)), "refused 1 time").shoot("account-long").says("Limited now", "quota orders, for kind: mutation",
			"In overage", "3,000,000,000 4,000,000,011 1,000,000,011", "2,222,222,220")
		b.await(f.page(""), "203.0.113.0/24 5").shoot("overview").says("All replicas", "!one replica's", "acme 9", "bob@acme.example 7")
		b.click(`a[href$="quotas/allowance"]`).shoot("quota").says("Most cost points", "4,000,000,011", "acme 40,005", "2001:db8:1234::/48")
		b.await(f.page("subgraphs/legacy_pricing"), "tidewater 3").shoot("subgraph").says("Most fetches", "fay 3", "198.51.100.0/24 3", "Most refused")
	}
	b.fill("#find", "BOB@ACME.EXAMPLE").shoot("caller").says("Limited now", "Account acme")
	b.fill("#find", "E").shoot("find").says("acme account", "tidewater account")
	b.fill("#find", "203.0.113.7").shoot("address").says("Limited now", "refused 3 times")
	b.open(chromedp.Navigate(f.page("accounts/Acme"))).shoot("account-unknown").says("Nothing is known", "Similar names: acme", "Plan unknown", "!left", "!Limited")
	b.open(chromedp.Navigate(f.page("nowhere"))).shoot("failure")

	f.store.Kill()
	b.await(f.page("grants"), "May be out of date").says("!All replicas")
	b.open(chromedp.Navigate(f.page("accounts/acme"))).shoot("account-store-away").says("The store did not answer", "Plan unknown", "!imited now", "!Nothing is known")
	b.open(chromedp.Navigate(f.page(""))).shoot("overview-store-away").says("Not answering", "one replica's")
}

func TestTheDeskChangesAPlanTopsUpResetsAndBlocks(t *testing.T) {
	f := startFleet(t)
	f.admin("PUT", "grants/roomy", `{"caller": "fay", "quota": "users", "times": 100, "reason": "a server's key"}`)
	f.expect(free, costing(1000), 200, 429)
	b := signIn(t, f, "dana")
	b.await(f.page("accounts/tidewater"), "refused 1 time").shoot("account-limited").says("Limited now", "as fay", "It lifts by itself", "100 requests per day, in bursts of up to 500")

	// A top-up whose Confirm is sent to two replicas at once.
	b.click(`.banner a[href*="how=add"]`).shoot("top-up").fill(`[name="add:cost/1mo"]`, "500", "#reason", "ticket 7")
	b.shoot("top-up-review").says("1,000 1,500 500")
	f.sendTwice(b)
	b.confirm("acted only once").says("500 left", "!Limited now")
	f.follow(free, 200)

	b.click(`.rule a[href*="rule=allowance.requests"]`).shoot("reset").fill("#reason", "ticket 8").shoot("reset-review").says("per month Stays", "per day Is reset", "1,002 1,500 498", "in bursts of 500 500")
	b.confirm("has been reset").says("498 left · 1,002 used", "500 left · 0 used")

	b.click("#plan").shoot("plan").fill("#tier", "pro", "#reason", "upgrade").shoot("plan-review").says("1,500 100,500 99,498")
	b.confirm("The plan is saved").says("Tier pro", "From the account's record", "100,500 cost points")
	f.follow(free, 200)

	f.admin("PUT", "grants/launch", `{"account": "tidewater", "quota": "allowance", "times": 5, "reason": "launch week"}`)
	b.click(`a[aria-label="Change the limits of allowance"]`)
	b.open(chromedp.Click(`[value="limits"]`), chromedp.SetValue(`[name="limit:cost/1mo"]`, "1,5"), chromedp.SendKeys("#reason", "contract\r")).shoot("grant").says("whole number")
	b.fill(`[name="limit:cost/1mo"]`, "8,000").shoot("grant-review").says("The result is 40,500 cost points per month, not 8,000", "limits × 5")
	b.confirm("The grant is saved").says("40,500 cost points")

	b.open(chromedp.Navigate(f.page("quotas/pricing"))).says("may use up to 70%").click("#everyone").fill("#times", "1000000", "#reason", "sale")
	b.shoot("everyone-review").says("3 3,000,000").confirm("The grant is saved").shoot("quota-everyone").says("3,000,000 fetches per hour")

	b.fill("#find", "203.0.113.0/24").click("#block").shoot("block").fill("#reason", "scraping").shoot("block-review").says("256 addresses")
	b.confirm("Blocked until").shoot("range")
	// The requests that come before the block spend a limit, so they are from another address of the range.
	f.follow(client{address: "203.0.113.8"}, 403)
	f.expect(scraper, costing(1), 403, 403)
	b.fill("#find", "203.0.0.0/16").says("A part of it is blocked", "!Blocked until")
	f.admin("PUT", "grants/long", `{"account": "`+longAccount+`", "quota": "allowance", "limits": {"cost/1mo": 9876543210}, "reason": "https://tickets.example/`+strings.Repeat("0123456789", 9)+`"}`)
	b.click(`nav a[href="/console/grants"]`).shoot("grants").fill("#search", "203.0.113.99").says("1 found", "scraping")
	b.click(`a[href*="change/end"]`).fill("#reason", "it has stopped").shoot("end-review").confirm("It has been ended")
	f.follow(scraper, 200)

	b.open(chromedp.Navigate(f.page("accounts/tidewater"))).click("#plan").fill("#tier", "enterprise", "#reason", "second upgrade").confirm("The plan is saved")
	f.restart()
	b.open(chromedp.Navigate(f.page("audit"))).shoot("audit").says("tier enterprise Before: tier pro dana", "launch lee", "allowance.requests.1d")
	if topUps := strings.Count(b.text(), "ticket 7"); topUps != 1 {
		t.Errorf("the top-up is in the log %d times", topUps)
	}
	b.fill("#search", "dana TIDEWATER contract").says("8,000 cost points", "!launch week", "!upgrade")
	b.click("#sign-out").fill("#token", "kim-token").says("View only").open(chromedp.Navigate(f.page("accounts/tidewater"))).says("!Change plan", "!Top up")
}

func TestAPriceOutlastsBackAndTheEndOfASession(t *testing.T) {
	f := startFleet(t)
	b := signIn(t, f, "kim").click(`nav a[href="/console/price"]`).shoot("price-empty")
	const request = `{"query": "query($n: Int!) { shop { id } everyProductThatWasEverSoldInAnyShop(first: $n) { reviews(first: 1000) { id } } }", "variables": {"n": 2000000}}`
	b.open(chromedp.SetValue("#query", request), chromedp.Click("#price")).shoot("price")
	b.says("2,002,000,001 cost points", "It can never fit a quota", "dearest field is everyProductThatWasEverSoldInAnyShop.reviews")

	b.click(`nav a[href="/console/grants"]`)
	evaluate[bool](b, "history.back() === undefined")
	b.awaitText("2,002,000,001 cost points")

	// Another tab signs out.
	post(b, f.page("sign-out"), b.cookie(), "")
	b.click("#price").shoot("sign-in-again").fill("#token", "kim-token").shoot("resume").click("#resume").says("2,002,000,001 cost points")
	b.open(chromedp.SetValue("#query", "{\n  a(first: ) }"), chromedp.Click("#price")).shoot("price-mistake").says("Line 2, column 12")
}
