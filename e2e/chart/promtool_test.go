//go:build chart

package chart

import (
	"fmt"
	"strings"
	"testing"

	"graphquota/internal/testbed"
)

func TestAlertsFireWhenTheyShould(t *testing.T) {
	offline.run(t, "promtool", "check", "rules", inRepo(t, "config/alerts.yaml"))
	offline.run(t, "promtool", "test", "rules", inRepo(t, "config/alerts_test.yaml"))
}

func TestAHealthySidecarRaisesNoAlert(t *testing.T) {
	var unit strings.Builder
	fmt.Fprintf(&unit, "rule_files: [%q]\ntests:\n- interval: 1m\n  input_series:\n", inRepo(t, "config/alerts.yaml"))
	for line := range strings.Lines(startPlainSidecar(t).Get("/metrics") + "up 1\n") {
		if !strings.HasPrefix(line, "graphquota_") && !strings.HasPrefix(line, "up ") {
			continue
		}
		space := strings.LastIndexByte(line, ' ')
		name, labels, _ := strings.Cut(strings.TrimSuffix(line[:space], "}"), "{")
		fmt.Fprintf(&unit, "  - {series: %q, values: %sx30}\n", name+`{job="graphquota",`+labels+"}", strings.TrimSpace(line[space:]))
	}
	unit.WriteString("  alert_rule_test:\n")
	for _, a := range alerts(t) {
		fmt.Fprintf(&unit, "  - {alertname: %s, eval_time: 30m, exp_alerts: []}\n", a.Alert)
	}
	offline.run(t, "promtool", "test", "rules", testbed.WriteFile(t, "healthy.yaml", unit.String()))
}

func TestDashboardQueriesParse(t *testing.T) {
	var rules strings.Builder
	rules.WriteString("groups:\n- name: dashboard\n  rules:\n")
	for i, panel := range readDashboard(t).Panels {
		for j, target := range panel.Targets {
			fmt.Fprintf(&rules, "  - {record: panel%d_%d, expr: %q}\n", i, j, strings.ReplaceAll(target.Expr, "$__rate_interval", "1m"))
		}
	}
	offline.run(t, "promtool", "check", "rules", testbed.WriteFile(t, "dashboard.yaml", rules.String()))
}

func TestTheChartsAlertsWatchTheirOwnRelease(t *testing.T) {
	r := render(t, "--set", "alerts.enabled=true,podMonitor.enabled=true,alerts.runbookUrl=https://wiki.example/quotas")
	monitor := r.find(t, "PodMonitor", release).Spec
	pod := r.pod(t)
	if !monitor.Selector.selects(pod.Metadata.Labels) {
		t.Errorf("the PodMonitor selects %v, but pods have %v", monitor.Selector, pod.Metadata.Labels)
	}
	if got := pod.Spec.container(t, "graphquota").port(monitor.Endpoints[0].Port); got != "8082" {
		t.Errorf("the PodMonitor scrapes port %s, want 8082", got)
	}

	own := fmt.Sprintf(`job=%q, namespace=%q`, pod.Metadata.Labels[monitor.JobLabel], namespace)
	rules := r.find(t, "PrometheusRule", release).Spec.Groups[0].Rules
	if got, want := len(rules), len(alerts(t)); got != want {
		t.Errorf("the chart has %d alerts, want %d", got, want)
	}
	for _, a := range rules {
		for _, selector := range selectorPattern.FindAllString(a.Expr, -1) {
			if !strings.Contains(selector, own) {
				t.Errorf("%s reads %s, which lacks %s", a.Alert, selector, own)
			}
		}
		if got := a.Annotations["runbook_url"]; !strings.HasPrefix(got, "https://wiki.example/quotas#") {
			t.Errorf("%s points at %s", a.Alert, got)
		}
	}
}
