//go:build hive

package hive

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"graphquota/e2e/live"
	"graphquota/e2e/proxy"
	"graphquota/e2e/testgraph"
	"graphquota/internal/offline/scenario"
	"graphquota/internal/router/routerfile"
)

// pricing is a policy with one shared quota on the fetches of legacy_pricing.
func pricing(rule string, settings ...string) string {
	return store + "for_environment: {pricing: {when: {subgraph: legacy_pricing}, " + strings.Join(append(settings, "rules: ["+rule+"]"), ", ") + "}}"
}

// eitherWay runs a test on two replicas that have legacy_pricing behind their sidecars: once with those as the
// routers' coprocessors, and once in front of them.
func eitherWay(t *testing.T, policy string, setup Setup, test func(*testing.T, *deployment)) {
	for name, inFront := range map[string]bool{"as the coprocessor": false, "in front": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			own := setup
			own.Replicas, own.Proxying = 2, routerfile.Proxying{InFront: inFront, Behind: []string{"legacy_pricing"}}
			test(t, &deployment{DeployPolicy(t, policy, own)})
		})
	}
}

func TestAQuotaOnASubgraphHolds(t *testing.T) {
	t.Parallel()
	for name, inFront := range map[string]bool{"as the coprocessor": false, "in front": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			proxy.RunSubgraphQuotas(t, func(t *testing.T, policy string, around func(http.Handler) http.Handler) *live.Deployment {
				sides := routerfile.Proxying{InFront: inFront, Behind: []string{"legacy_pricing"}}
				return DeployPolicy(t, policy, Setup{Replicas: 2, Around: around, Options: Options{Proxying: sides}})
			})
		})
	}
}

func TestTheFirstOfTwoTokensIsTheOneThatTheRouterChecks(t *testing.T) {
	t.Parallel()
	d := &deployment{DeployPolicy(t, pricing(hourly("fetches", 9)), Setup{Options: Options{Proxying: routerfile.Proxying{Behind: []string{"legacy_pricing"}}}})}
	expect(t, post(t, d.Routers[0], query(names), d.as(t, "ada"), "Authorization: Bearer a.b.c"), 200, `"name"`)
}

func TestCompressedFetchesHaveTheirEntitiesCounted(t *testing.T) {
	t.Parallel()
	setup := Setup{Options: Options{Settings: "traffic_shaping: {subgraphs: {legacy_pricing: {compression: {request: {enabled: true}}}}}"}}
	setup.Around = func(subgraphs http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, fetch *http.Request) {
			if fetch.URL.Path == "/legacy_pricing" {
				if fetch.Header.Get("Content-Encoding") != "gzip" {
					t.Errorf("the fetch has the headers %v", fetch.Header)
				}
				fmt.Fprint(w, `{"data":{"_entities":[{"price":1},{"price":1},{"price":1}]}}`)
				return
			}
			subgraphs.ServeHTTP(w, fetch)
		})
	}
	eitherWay(t, pricing(hourly("entities", 5)), setup, func(t *testing.T, d *deployment) {
		expect(t, post(t, d.Routers[0], query("{ products(first: 3) { price } }")), 200, `"data"`)
		expect(t, post(t, d.Routers[1], query("{ products(first: 3) { price } }")), 429, `"quota":"pricing"`)
	})
}

// stillLacking reports whether a reason for leaving a step out on Hive Router holds with the proxy around it too.
func stillLacking(reason string) bool { return !strings.Contains(reason, "does not show its fetches") }

func TestScenariosInFront(t *testing.T) {
	few := []string{"caps.yaml", "concurrent-fetches.yaml", "entities.yaml", "manifest.yaml", "refunds.yaml"}
	proxy.RunScenarios(t, proxy.Upstream{
		Subgraphs: testgraph.Subgraphs(t),
		Start: func(t *testing.T, site proxy.Site) string {
			return strings.TrimSuffix(Start(t, Options{
				Sidecar: site.Sidecar, KeySet: site.KeySet, Manifest: site.Config.Policy.Graph.PersistedQueries,
				Proxying: routerfile.Proxying{InFront: true, Behind: testgraph.Names},
			}), "/graphql")
		},
		Restrict: func(s *scenario.Scenario) string {
			if os.Getenv("EVERY_SCENARIO") == "" && !slices.Contains(few, filepath.Base(s.File)) {
				return "`make test-hive-proxy` runs it."
			}
			s.InFrontOfHive(stillLacking)
			return s.WhySkipped()
		},
	})
}
