package release

import (
	"net/http"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// serveTraffic returns a sidecar that has served every flow of the policy every-unit, each from a caller
// with the flow's name.
func serveTraffic(t *testing.T, env ...string) *sidecar {
	s := serve(t, "every-unit", startStore(t, countsACL).url, env...)
	for _, f := range flows["every-unit"] {
		newRouter(t, everyStage(t), f.name).sendAll(s, f.calls)
	}
	return s
}

func TestTheOpsPortAnswersAsReleased(t *testing.T) {
	s := serveTraffic(t, "GRAPHQUOTA_RECORD="+filepath.Join(t.TempDir(), "traffic.jsonl"))
	pin(t, "ops/metrics", metricNames(s.get("/metrics")))
	pin(t, "ops/commands", s.commands("usage --top 1", "usage --caller batch --tier pro", "usage --caller batch --reset"))
	routes := s.routes(
		"GET /healthz", "GET /readyz", "GET /admin/usage?top=1", "GET /admin/usage?top=0", "GET /admin/balances",
		"GET /admin/balances?caller=plain&tier=pro&ip=203.0.113.7&claim=org=a&operation=Names&subgraph=catalog",
		"GET /admin/balances?anonymous", "POST /admin/reset?caller=plain", "GET /admin/grants",
	)
	routes["a call that is no stage call"], _ = send(t, http.MethodPost, s.url, "", "{}")
	pin(t, "ops/routes", routes)
}

func TestAccountsAreManagedAsReleased(t *testing.T) {
	billing := startReceiver(t, http.StatusOK)
	s := serve(t, "plans", restoredStore(t).url, billing.variable())
	grant := `{"id":"new","account":"acme","quota":"allowance","times":2,"until":"2999-01-01T00:00:00Z","reason":"a trial"}`
	pin(t, "ops/account-routes", s.routes(
		"GET /admin/balances?account=globex&tier=pro&claim=billing_day=15", "GET /admin/grants?limit=1", "GET /admin/grants/launch",
		"GET /admin/grants/absent", "PUT /admin/grants/new "+grant, "PUT /admin/grants/new {}", "DELETE /admin/grants/new?reason=over",
		"POST /admin/grants "+grant, "DELETE /admin/grants/new", "PUT /admin/sets/trials?dry_run=true ["+grant+"]",
		"POST /admin/import/grants?dry_run=true ["+grant+"]", "GET /admin/export/grants?set=billing", "GET /admin/audit?account=acme",
		"GET /admin/history?account=acme", "GET /admin/export/history?format=json", "GET /admin/status",
		"POST /admin/reset?account=hooli&quota=allowance&reason=goodwill",
	))
	pin(t, "ops/account-commands", s.commands(
		"usage --account acme", "usage export", "grant list", "grant log", "grant add more --account acme --quota allowance --times 2 --for 3d",
		"grant remove more", "grant sync --set billing contracts.json",
	))
	header, _, _ := strings.Cut(s.get("/admin/export/history?format=csv"), "\n")
	pin(t, "ops/history-columns", strings.Split(strings.TrimSpace(header), ","))
	pin(t, "ops/account-metrics", metricNames(s.get("/metrics")))
}

// commands runs each command against the sidecar, and returns the shapes of their output.
func (s *sidecar) commands(lines ...string) object {
	all, env := object{}, []string{"GRAPHQUOTA_OPS_URL=" + s.opsURL, "GRAPHQUOTA_ADMIN_TOKEN=" + adminToken}
	for _, line := range lines {
		all[line] = printed(s.t, run(s.t, env, append(strings.Fields(line), "--format", "json")...))
	}
	return all
}

// routes sends each "METHOD PATH BODY", and returns the statuses and the shapes of the replies.
func (s *sidecar) routes(routes ...string) object {
	all := object{}
	for _, route := range routes {
		method, rest, _ := strings.Cut(route, " ")
		path, body, _ := strings.Cut(rest, " ")
		status, text := send(s.t, method, s.opsURL+path, adminToken, body)
		reply := object{"status": status}
		if strings.HasPrefix(path, "/admin/") && text != "" {
			reply["body"] = shape(parse(s.t, text))
		}
		all[route] = reply
	}
	all["a wrong token"], _ = send(s.t, http.MethodGet, s.opsURL+"/admin/usage", "wrong", "")
	return all
}

var (
	metricType = regexp.MustCompile(`(?m)^# TYPE (graphquota_\w+) (\w+)$`)
	series     = regexp.MustCompile(`(?m)^(graphquota_\w+)\{(.*)\} `)
	label      = regexp.MustCompile(`(\w+)="([^"]*)"`)
)

// metricNames lists each metric's type and labels.
func metricNames(page string) object {
	names := object{}
	for _, match := range metricType.FindAllStringSubmatch(page, -1) {
		names[match[1]] = match[2]
	}
	for _, match := range series.FindAllStringSubmatch(page, -1) {
		for _, pair := range label.FindAllStringSubmatch(match[2], -1) {
			names[match[1]+" "+pair[1]] = "label"
		}
	}
	return names
}
