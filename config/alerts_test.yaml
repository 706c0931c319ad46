# promtool test rules config/alerts_test.yaml
# Each case holds something that must not alert, then something that must.
rule_files: [alerts.yaml]

tests:
  - name: one replica down, then both
    interval: 1m
    input_series:
      - series: up{job="graphquota", instance="a"}
        values: 0x40
      - series: up{job="graphquota", instance="b"}
        values: 1x19 0x20
    alert_rule_test:
      - {alertname: GraphquotaAbsent, eval_time: 19m, exp_alerts: []}
      - alertname: GraphquotaAbsent
        eval_time: 26m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No replica of graphquota answers; a router that calls it fails every request.
              runbook_url: docs/runbook.md#graphquotaabsent

  - name: a restart, then an outage
    interval: 1m
    input_series:
      - series: up{job="graphquota", instance="a"}
        values: 1 0 0 1x16 0x20
      - series: up{job="graphquota", instance="b"}
        values: 1x40
    alert_rule_test:
      - {alertname: GraphquotaReplicaDown, eval_time: 2m, exp_alerts: []}
      - {alertname: GraphquotaReplicaDown, eval_time: 19m, exp_alerts: []}
      - alertname: GraphquotaReplicaDown
        eval_time: 26m
        exp_alerts:
          - exp_labels: {severity: warning, job: graphquota, instance: a}
            exp_annotations:
              summary: a does not answer scrapes.
              runbook_url: docs/runbook.md#graphquotareplicadown

  - name: fast calls, then one in ten slow
    interval: 1m
    input_series:
      - series: graphquota_request_duration_seconds_bucket{job="graphquota", instance="a", le="0.1"}
        values: 0+100x20 2090+90x20
      - series: graphquota_request_duration_seconds_bucket{job="graphquota", instance="a", le="0.25"}
        values: 0+100x20 2090+90x20
      - series: graphquota_request_duration_seconds_bucket{job="graphquota", instance="a", le="0.5"}
        values: 0+100x41
      - series: graphquota_request_duration_seconds_bucket{job="graphquota", instance="a", le="+Inf"}
        values: 0+100x41
    alert_rule_test:
      - {alertname: GraphquotaSlow, eval_time: 19m, exp_alerts: []}
      - alertname: GraphquotaSlow
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: critical, job: graphquota, instance: a}
            exp_annotations:
              summary: a takes over 250 ms for 1 call in 100; the router gives up at 1 s.
              runbook_url: docs/runbook.md#graphquotaslow

  - name: a failover, then an outage under a closed quota
    interval: 1m
    input_series:
      - series: graphquota_decisions_total{job="graphquota", instance="a", quota="login", outcome="failed_closed"}
        values: 0 0 9x18 9+60x20
      - series: graphquota_decisions_total{job="graphquota", instance="a", quota="callers", outcome="failed_open"}
        values: 0+60x40
    alert_rule_test:
      - {alertname: GraphquotaFailingClosed, eval_time: 4m, exp_alerts: []}
      - {alertname: GraphquotaFailingClosed, eval_time: 6m, exp_alerts: []}
      - alertname: GraphquotaFailingClosed
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: critical, job: graphquota, quota: login}
            exp_annotations:
              summary: Clients of the quota login get 503 because the store is away.
              runbook_url: docs/runbook.md#graphquotafailingclosed

  - name: a failover, then an outage under an open quota
    interval: 1m
    input_series:
      - series: graphquota_decisions_total{job="graphquota", instance="a", quota="callers", outcome="failed_open"}
        values: 0 0 9x18 9+60x20
      - series: graphquota_decisions_total{job="graphquota", instance="a", quota="callers", outcome="admitted"}
        values: 0+60x40
    alert_rule_test:
      - {alertname: GraphquotaFailingOpen, eval_time: 7m, exp_alerts: []}
      - alertname: GraphquotaFailingOpen
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, job: graphquota, quota: callers}
            exp_annotations:
              summary: The quota callers admits requests uncounted because the store is away.
              runbook_url: docs/runbook.md#graphquotafailingopen

  - name: a few timeouts, then a wrong password
    interval: 1m
    input_series:
      - series: graphquota_store_errors_total{job="graphquota", instance="a", reason="timeout"}
        values: 0 0 9x40
      - series: graphquota_store_errors_total{job="graphquota", instance="a", reason="auth"}
        values: 0x20 0+12x20
    alert_rule_test:
      - {alertname: GraphquotaStoreErrors, eval_time: 7m, exp_alerts: []}
      - alertname: GraphquotaStoreErrors
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, job: graphquota, reason: auth}
            exp_annotations:
              summary: Calls to the store keep failing (auth).
              runbook_url: docs/runbook.md#graphquotastoreerrors

  - name: a mistake that is fixed, then one that is not
    interval: 1m
    input_series:
      - series: graphquota_config_last_reload_successful{job="graphquota", instance="a"}
        values: 1 0 0 1x16 0x20
    alert_rule_test:
      - {alertname: GraphquotaReloadFailed, eval_time: 2m, exp_alerts: []}
      - {alertname: GraphquotaReloadFailed, eval_time: 19m, exp_alerts: []}
      - alertname: GraphquotaReloadFailed
        eval_time: 26m
        exp_alerts:
          - exp_labels: {severity: warning, job: graphquota, instance: a}
            exp_annotations:
              summary: a rejected its new policy, and would not survive a restart.
              runbook_url: docs/runbook.md#graphquotareloadfailed

  - name: an edit that arrives late, then one that never does
    interval: 1m
    input_series:
      - series: graphquota_config_hash{job="graphquota", instance="a"}
        values: 11 22x18 33x20
      - series: graphquota_config_hash{job="graphquota", instance="b"}
        values: 11x3 22x36
    alert_rule_test:
      - {alertname: GraphquotaPoliciesDiffer, eval_time: 3m, exp_alerts: []}
      - {alertname: GraphquotaPoliciesDiffer, eval_time: 19m, exp_alerts: []}
      - alertname: GraphquotaPoliciesDiffer
        eval_time: 36m
        exp_alerts:
          - exp_labels: {severity: warning, job: graphquota}
            exp_annotations:
              summary: The replicas run 2 different policies.
              runbook_url: docs/runbook.md#graphquotapoliciesdiffer

  - name: a router that reloads late, then one that lacks a setting
    interval: 1m
    input_series:
      - series: graphquota_wiring_faults_total{job="graphquota", instance="a", setting="coprocessor.router.request.body"}
        values: 0 0 9x18 9+60x20
    alert_rule_test:
      - {alertname: GraphquotaWiringFault, eval_time: 7m, exp_alerts: []}
      - alertname: GraphquotaWiringFault
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, job: graphquota, setting: coprocessor.router.request.body}
            exp_annotations:
              summary: The policy needs coprocessor.router.request.body, which the router does not send.
              runbook_url: docs/runbook.md#graphquotawiringfault

  - name: a stray call, then a stream of them
    interval: 1m
    input_series:
      - series: graphquota_bad_calls_total{job="graphquota", instance="a", reason="malformed"}
        values: 0 0 9x18 9+60x20
    alert_rule_test:
      - {alertname: GraphquotaBadCalls, eval_time: 12m, exp_alerts: []}
      - alertname: GraphquotaBadCalls
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning, job: graphquota, reason: malformed}
            exp_annotations:
              summary: Calls keep arriving that graphquota cannot use (malformed).
              runbook_url: docs/runbook.md#graphquotabadcalls

  - name: a single panic, which is then forgotten
    interval: 1m
    input_series:
      - series: graphquota_panics_total{job="graphquota", instance="a"}
        values: 0x9 1x30
    alert_rule_test:
      - {alertname: GraphquotaPanics, eval_time: 9m, exp_alerts: []}
      - {alertname: GraphquotaPanics, eval_time: 30m, exp_alerts: []}
      - alertname: GraphquotaPanics
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning, job: graphquota, instance: a}
            exp_annotations:
              summary: a recovered from a panic.
              runbook_url: docs/runbook.md#graphquotapanics

  - name: a burst of new callers, then a flood
    interval: 1m
    input_series:
      - series: graphquota_memory_evictions_total{job="graphquota", instance="a"}
        values: 0 0 9x18 9+60x20
    alert_rule_test:
      - {alertname: GraphquotaCountsEvicted, eval_time: 17m, exp_alerts: []}
      - alertname: GraphquotaCountsEvicted
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning, job: graphquota, instance: a}
            exp_annotations:
              summary: a has more live counts than --max-counts, and forgets some.
              runbook_url: docs/runbook.md#graphquotacountsevicted

  - name: a missed refresh, then many
    interval: 1m
    input_series:
      - series: graphquota_jwks_last_refresh_successful{job="graphquota", instance="a"}
        values: 1 0x5 1x12 0x20
    alert_rule_test:
      - {alertname: GraphquotaKeysStale, eval_time: 6m, exp_alerts: []}
      - {alertname: GraphquotaKeysStale, eval_time: 19m, exp_alerts: []}
      - alertname: GraphquotaKeysStale
        eval_time: 36m
        exp_alerts:
          - exp_labels: {severity: warning, job: graphquota, instance: a}
            exp_annotations:
              summary: a cannot refresh the key set of callers.jwt.
              runbook_url: docs/runbook.md#graphquotakeysstale

  - name: a quiet quota, a shadowed one and a busy one each refuse half
    interval: 1m
    input_series:
      - series: graphquota_decisions_total{job="graphquota", instance="a", quota="login", outcome="admitted"}
        values: 0+6x30
      - series: graphquota_decisions_total{job="graphquota", instance="a", quota="login", outcome="refused"}
        values: 0+6x30
      - series: graphquota_decisions_total{job="graphquota", instance="a", quota="trial", outcome="admitted"}
        values: 0+600x30
      - series: graphquota_decisions_total{job="graphquota", instance="a", quota="trial", outcome="shadow_refused"}
        values: 0+600x30
      - series: graphquota_decisions_total{job="graphquota", instance="a", quota="callers", outcome="admitted"}
        values: 0+600x30
      - series: graphquota_decisions_total{job="graphquota", instance="a", quota="callers", outcome="refused"}
        values: 0+600x30
    alert_rule_test:
      - {alertname: GraphquotaRefusingMany, eval_time: 10m, exp_alerts: []}
      - alertname: GraphquotaRefusingMany
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: warning, job: graphquota, quota: callers}
            exp_annotations:
              summary: The quota callers refuses 50% of what it judges.
              runbook_url: docs/runbook.md#graphquotarefusingmany

  - name: a disk that stalls once, then fills
    interval: 1m
    input_series:
      - series: graphquota_records_total{job="graphquota", instance="a", outcome="dropped"}
        values: 0 0 9x18 9+60x20
      - series: graphquota_records_total{job="graphquota", instance="a", outcome="written"}
        values: 0+600x40
    alert_rule_test:
      - {alertname: GraphquotaRecordsDropped, eval_time: 12m, exp_alerts: []}
      - alertname: GraphquotaRecordsDropped
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: info, job: graphquota, instance: a, outcome: dropped}
            exp_annotations:
              summary: The recording of a has gaps.
              runbook_url: docs/runbook.md#graphquotarecordsdropped

  - name: one idle replica, then two
    interval: 1m
    input_series:
      - series: graphquota_request_duration_seconds_count{job="graphquota", instance="a", stage="RouterRequest"}
        values: 0x140
      - series: graphquota_request_duration_seconds_count{job="graphquota", instance="b", stage="RouterRequest"}
        values: 0+60x70 4200x70
    alert_rule_test:
      - {alertname: GraphquotaNoTraffic, eval_time: 70m, exp_alerts: []}
      - alertname: GraphquotaNoTraffic
        eval_time: 140m
        exp_alerts:
          - exp_labels: {severity: info, job: graphquota}
            exp_annotations:
              summary: No router has called for an hour; if the graph has traffic, nothing limits it.
              runbook_url: docs/runbook.md#graphquotanotraffic
