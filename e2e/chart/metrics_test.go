package chart

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"testing"

	"graphquota/internal/observe/unenforced"
	"graphquota/internal/testbed"
)

var (
	// selectorPattern finds metric{matchers}. The files give every metric braces, so that it can.
	selectorPattern = regexp.MustCompile(`(\w+)\{([^{}]*)\}`)
	matcherPattern  = regexp.MustCompile(`(\w+)(=~?|![=~])"([^"]*)"`)
	barePattern     = regexp.MustCompile(`\b(?:graphquota|process|go)_\w+(?:[^\w{]|$)`)
	// labelPattern finds the labels of a grouping, a legend, an annotation or a variable's query.
	labelPattern = regexp.MustCompile(`\bby \(([^)]*)\)|\{\{(\w+)\}\}|\$labels\.(\w+)|\}, (\w+)\)$`)
	wordPattern  = regexp.MustCompile(`\w+`)
	// accountsPattern finds the lines of the metrics that exist only while the policy has `accounts`.
	accountsPattern = regexp.MustCompile(`(?m)^(# TYPE )?graphquota_(account_records|grants|history|events|store_settings|store_memory|store_rollbacks).*\n`)
)

// targetLabels are added by Prometheus, as is the metric `up`.
var targetLabels = []string{"namespace", "job", "instance"}

// exposition holds the values of each label of each metric.
type exposition map[string]map[string][]string

func parseExposition(page string) exposition {
	e := exposition{"up": {}}
	for line := range strings.Lines(page) {
		if strings.HasPrefix(line, "#") {
			continue
		}
		name := wordPattern.FindString(line)
		if e[name] == nil {
			e[name] = map[string][]string{}
		}
		for _, label := range matcherPattern.FindAllStringSubmatch(line, -1) {
			e[name][label[1]] = append(e[name][label[1]], label[3])
		}
	}
	return e
}

// missing lists what a query, and the text that names its results, use but e lacks.
func (e exposition) missing(query, text string) []string {
	var lacks []string
	for _, bare := range barePattern.FindAllString(query, -1) {
		lacks = append(lacks, "braces after "+wordPattern.FindString(bare))
	}
	var labels []string
	for _, use := range labelPattern.FindAllStringSubmatch(text+"\n"+query, -1) {
		labels = append(labels, wordPattern.FindAllString(strings.Join(use[1:], " "), -1)...)
	}
	for _, selector := range selectorPattern.FindAllStringSubmatch(query, -1) {
		lacks = append(lacks, e.missingFrom(selector[1], selector[2], labels)...)
	}
	return lacks
}

func (e exposition) missingFrom(name, matchers string, labels []string) []string {
	metric, ok := e[name]
	if !ok {
		return []string{name}
	}
	var lacks []string
	need := func(label, value string) {
		if slices.Contains(targetLabels, label) {
			return
		}
		if values := metric[label]; len(values) == 0 || value != "" && !slices.Contains(values, value) {
			lacks = append(lacks, fmt.Sprintf("%s{%s=%q}", name, label, value))
		}
	}
	for _, label := range labels {
		need(label, "")
	}
	for _, matcher := range matcherPattern.FindAllStringSubmatch(matchers, -1) {
		if strings.HasSuffix(matcher[2], "~") {
			need(matcher[1], "")
		} else {
			need(matcher[1], matcher[3])
		}
	}
	return lacks
}

// startPlainSidecar uses no store, key set or recording, whose series must exist all the same.
func startPlainSidecar(t *testing.T) *testbed.Sidecar {
	t.Helper()
	return testbed.StartSidecar(t, `version: 1
units:
  tokens: {from: {header: x-tokens-used}, hold: {Query.ask: 10}}
for_instance:
  callers:
    rules: [{requests: 5, per: 1s}]
    fair: {by: [caller]}
    adapt: {}
    priorities: [{when: {tier: a}, up_to: 50%}]
  metered:
    rules: [{tokens: 100, per: 1m}]
`)
}

// allMetrics returns the metrics of a plain sidecar, and those that only `accounts` adds.
func allMetrics(t *testing.T) string {
	t.Helper()
	webhook := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(webhook.Close)
	withAccounts := testbed.StartSidecar(t, fmt.Sprintf(`version: 1
callers: {account: org}
store: {url: %q}
accounts: {records: true, grants: true, history: 30d, webhook: {url: %q, secret: whsec_%s}}
for_environment:
  allowance: {by: [account], notify: [80%%], rules: [{requests: 5, per: 1mo}]}
`, testbed.StartValkey(t).URL(), webhook.URL, base64.StdEncoding.EncodeToString(make([]byte, 32))))
	withAccounts.Await("the check of the store's settings", func() bool {
		return strings.Contains(withAccounts.Get("/metrics"), "graphquota_store_settings_unsafe")
	})

	page := startPlainSidecar(t).Get("/metrics")
	return page + strings.Join(accountsPattern.FindAllString(withAccounts.Get("/metrics"), -1), "")
}

func TestEverythingQueriedExistsBeforeAnyTraffic(t *testing.T) {
	served := parseExposition(allMetrics(t))
	check := func(where, query, text string) {
		t.Helper()
		if lacks := served.missing(query, text); len(lacks) > 0 || !selectorPattern.MatchString(query) {
			t.Errorf("%s: found no %q for %s", where, lacks, query)
		}
	}
	for _, a := range alerts(t) {
		check(a.Alert, a.Expr, a.Annotations["summary"])
	}
	board := readDashboard(t)
	for _, panel := range board.Panels {
		for _, target := range panel.Targets {
			check(panel.Title, target.Expr, target.Legend)
		}
	}
	for _, variable := range board.Templating.List {
		if variable.Type == "query" {
			check("$"+variable.Name, variable.Query, "")
		}
	}
}

func TestMistakenQueriesAreNoticed(t *testing.T) {
	served := parseExposition("graphquota_calls_total{outcome=\"refused\"} 0\n")
	for _, c := range []struct{ query, text, want string }{
		{`sum by (job, outcome) (graphquota_calls_total{outcome="refused"})`, "{{outcome}}", ""},
		{`graphquota_call_total{}`, "", "graphquota_call_total"},
		{`rate(graphquota_calls_total[1m])`, "", "braces after graphquota_calls_total"},
		{`graphquota_calls_total{outcome="denied"}`, "", `graphquota_calls_total{outcome="denied"}`},
		{`graphquota_calls_total{rule=~".*"}`, "", `graphquota_calls_total{rule=""}`},
		{`sum by (rule) (graphquota_calls_total{})`, "", `graphquota_calls_total{rule=""}`},
		{`label_values(graphquota_calls_total{}, rule)`, "", `graphquota_calls_total{rule=""}`},
		{`graphquota_calls_total{}`, "{{rule}}", `graphquota_calls_total{rule=""}`},
		{`graphquota_calls_total{}`, "{{ $labels.rule }}", `graphquota_calls_total{rule=""}`},
	} {
		if got := strings.Join(served.missing(c.query, c.text), ", "); got != c.want {
			t.Errorf("missing(%s, %q) = %s, want %s", c.query, c.text, got, c.want)
		}
	}
}

func TestEveryMetricIsDocumented(t *testing.T) {
	page := read(t, "docs/reference/monitoring.md")
	for line := range strings.Lines(allMetrics(t)) {
		if rest, ok := strings.CutPrefix(line, "# TYPE graphquota_"); ok && !strings.Contains(page, "| `"+strings.Fields(rest)[0]+"` |") {
			t.Errorf("docs/reference/monitoring.md has no row for %s", rest)
		}
	}
}

func TestEveryPanelUsesTheDataSourceVariable(t *testing.T) {
	board := readDashboard(t)
	if first := board.Templating.List[0]; first.Name != "datasource" || first.Type != "datasource" {
		t.Errorf("the first variable is %+v, want the data source", first)
	}
	for _, panel := range board.Panels {
		if panel.Type != "row" && panel.Datasource.UID != "${datasource}" {
			t.Errorf("%s reads from %q", panel.Title, panel.Datasource.UID)
		}
	}
}

func TestEveryAlertHasARunbookEntryAndACase(t *testing.T) {
	runbook, cases := read(t, "docs/runbook.md"), read(t, "config/alerts_test.yaml")
	for _, a := range alerts(t) {
		anchor := "docs/runbook.md#" + strings.ToLower(a.Alert)
		if got := a.Annotations["runbook_url"]; got != anchor {
			t.Errorf("%s points at %q, want %q", a.Alert, got, anchor)
		}
		if !strings.Contains(runbook, "\n### "+a.Alert+"\n") {
			t.Errorf("docs/runbook.md has no entry for %s", a.Alert)
		}
		// Only a case in which the alert fires spells its annotations out.
		if !strings.Contains(cases, anchor+"\n") {
			t.Errorf("config/alerts_test.yaml has no case in which %s fires", a.Alert)
		}
	}
}

// ownSeries lists the reasons whose alerts read a series of their own, which has more labels than
// graphquota_unenforced_total.
var ownSeries = map[string]string{
	"store_unavailable": `outcome="failed_open"`,
	"wiring":            "graphquota_wiring_faults_total",
	"panic":             "graphquota_panics_total",
	"counts_evicted":    "graphquota_memory_evictions_total",
	"policy_stale":      "graphquota_config_last_reload_successful",
}

func TestEveryReasonForNotEnforcingHasAnAlertAndARunbookRow(t *testing.T) {
	all, reasons := alerts(t), unenforced.Descriptions()
	_, section, _ := strings.Cut(read(t, "docs/runbook.md"), "\n| `reason` | What happens | Alert |")
	table, _, _ := strings.Cut(section, "\n\n")
	if rows := strings.Count(table, "\n| `"); rows != len(reasons) {
		t.Errorf("docs/runbook.md lists %d reasons, want %d", rows, len(reasons))
	}
	for _, reason := range reasons {
		row := fmt.Sprintf(`(?m)^\| .%s. \|.*\| \[%s\]\(#%s\) \|$`, reason.Name, reason.Alert, strings.ToLower(reason.Alert))
		if !regexp.MustCompile(row).MatchString(table) {
			t.Errorf("docs/runbook.md has no row that leads from %s to %s", reason.Name, reason.Alert)
		}
		i := slices.IndexFunc(all, func(a alert) bool { return a.Alert == reason.Alert })
		if i < 0 {
			t.Errorf("config/alerts.yaml has no %s for %s", reason.Alert, reason.Name)
			continue
		}
		metric := "graphquota_unenforced_total"
		if reason.IsState {
			metric = "graphquota_unenforced_state"
		}
		if want := cmp.Or(ownSeries[reason.Name], fmt.Sprintf(`%s{job="graphquota", reason=%q}`, metric, reason.Name)); !strings.Contains(all[i].Expr, want) {
			t.Errorf("%s reads %s, want %s", reason.Alert, all[i].Expr, want)
		}
		if severity := all[i].Labels["severity"]; (severity == "info") != reason.Chosen {
			t.Errorf("%s has the severity %s, but only what the policy chose may be info, and must be", reason.Alert, severity)
		}
	}
}
