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

  - name: a store that fills, and is then restored
    interval: 1m
    input_series:
      - series: graphquota_store_memory_used_ratio{job="graphquota", instance="a"}
        values: 0.7x9 0.8x10 0.5x80
      - series: graphquota_store_rollbacks_total{job="graphquota", instance="a"}
        values: 0x20 1x80
    alert_rule_test:
      - {alertname: GraphquotaStoreFillingUp, eval_time: 9m, exp_alerts: []}
      - alertname: GraphquotaStoreFillingUp
        eval_time: 18m
        exp_alerts:
          - exp_labels: {severity: warning, job: graphquota}
            exp_annotations:
              summary: The store uses 80% of its memory, and takes no charges when it is full.
              runbook_url: docs/runbook.md#graphquotastorefillingup
      - {alertname: GraphquotaStoreWentBack, eval_time: 19m, exp_alerts: []}
      - alertname: GraphquotaStoreWentBack
        eval_time: 22m
        exp_alerts:
          - exp_labels: {severity: critical, job: graphquota}
            exp_annotations:
              summary: The store has gone back in time. Grants and records are put back, but use may be lost.
              runbook_url: docs/runbook.md#graphquotastorewentback
      - {alertname: GraphquotaStoreWentBack, eval_time: 90m, exp_alerts: []}

  - name: a store that is slow once, then too far away
    interval: 1m
    input_series:
      - series: graphquota_store_errors_total{job="graphquota", instance="a", reason="distant"}
        values: 0 8x10 8+12x20
    alert_rule_test:
      - {alertname: GraphquotaStoreTooFar, eval_time: 5m, exp_alerts: []}
      - alertname: GraphquotaStoreTooFar
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, job: graphquota}
            exp_annotations:
              summary: The store answers later than store.timeout, so on_failure decides. Raise the timeout.
              runbook_url: docs/runbook.md#graphquotastoretoofar

  - name: a server that cannot run the scripts
    interval: 1m
    input_series:
      - series: graphquota_store_errors_total{job="graphquota", instance="a", reason="unsupported"}
        values: 0+60x20
    alert_rule_test:
      - {alertname: GraphquotaStoreErrors, eval_time: 10m, exp_alerts: []}
      - alertname: GraphquotaStoreUnsupported
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical, job: graphquota}
            exp_annotations:
              summary: This server is not supported as a store. Use Valkey, or Redis 7.0 or later.
              runbook_url: docs/runbook.md#graphquotastoreunsupported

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

  - name: a failover, then an outage under a local quota
    interval: 1m
    input_series:
      - series: graphquota_unenforced_total{job="graphquota", instance="a", reason="counted_locally"}
        values: 0 0 9x18 9+60x20
      - series: graphquota_unenforced_total{job="graphquota", instance="a", reason="wiring"}
        values: 0+60x30
    alert_rule_test:
      - {alertname: GraphquotaCountingLocally, eval_time: 3m, exp_alerts: []}
      - {alertname: GraphquotaCountingLocally, eval_time: 7m, exp_alerts: []}
      - alertname: GraphquotaCountingLocally
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, job: graphquota}
            exp_annotations:
              summary: The store is away, so each replica enforces only its share of the limits.
              runbook_url: docs/runbook.md#graphquotacountinglocally

  - name: one request without an address, then one a minute
    interval: 1m
    input_series:
      - series: graphquota_unenforced_total{job="graphquota", instance="a", reason="no_address"}
        values: 0 0 1x28 1+1x30
      - series: graphquota_unenforced_total{job="graphquota", instance="a", reason="wiring"}
        values: 0+60x55
    alert_rule_test:
      - {alertname: GraphquotaNoAddress, eval_time: 11m, exp_alerts: []}
      - {alertname: GraphquotaNoAddress, eval_time: 18m, exp_alerts: []}
      - alertname: GraphquotaNoAddress
        eval_time: 55m
        exp_alerts:
          - exp_labels: {severity: warning, job: graphquota}
            exp_annotations:
              summary: Requests arrive without a client address, so quotas by address cannot tell them apart.
              runbook_url: docs/runbook.md#graphquotanoaddress

  - name: one unpriced operation, then one a minute
    interval: 1m
    input_series:
      - series: graphquota_unenforced_total{job="graphquota", instance="a", reason="unpriced"}
        values: 0 0 1x28 1+1x30
      - series: graphquota_unenforced_total{job="graphquota", instance="a", reason="wiring"}
        values: 0+60x55
    alert_rule_test:
      - {alertname: GraphquotaUnpriced, eval_time: 11m, exp_alerts: []}
      - {alertname: GraphquotaUnpriced, eval_time: 18m, exp_alerts: []}
      - alertname: GraphquotaUnpriced
        eval_time: 55m
        exp_alerts:
          - exp_labels: {severity: warning, job: graphquota}
            exp_annotations:
              summary: Operations run without a price, so caps and rules on cost and fields do not see them.
              runbook_url: docs/runbook.md#graphquotaunpriced

  - name: one unread call, then one a minute
    interval: 1m
    input_series:
      - series: graphquota_unenforced_total{job="graphquota", instance="a", reason="call_unread"}
        values: 0 0 1x28 1+1x30
      - series: graphquota_unenforced_total{job="graphquota", instance="a", reason="wiring"}
        values: 0+60x55
    alert_rule_test:
      - {alertname: GraphquotaCallsUnread, eval_time: 11m, exp_alerts: []}
      - {alertname: GraphquotaCallsUnread, eval_time: 18m, exp_alerts: []}
      - alertname: GraphquotaCallsUnread
        eval_time: 55m
        exp_alerts:
          - exp_labels: {severity: warning, job: graphquota}
            exp_annotations:
              summary: Calls go on without being read in full, so some quotas do not count them.
              runbook_url: docs/runbook.md#graphquotacallsunread

  - name: one unusable limit, then one a minute
    interval: 1m
    input_series:
      - series: graphquota_unenforced_total{job="graphquota", instance="a", reason="limit_unusable"}
        values: 0 0 1x28 1+1x30
      - series: graphquota_unenforced_total{job="graphquota", instance="a", reason="wiring"}
        values: 0+60x55
    alert_rule_test:
      - {alertname: GraphquotaLimitUnusable, eval_time: 11m, exp_alerts: []}
      - {alertname: GraphquotaLimitUnusable, eval_time: 18m, exp_alerts: []}
      - alertname: GraphquotaLimitUnusable
        eval_time: 55m
        exp_alerts:
          - exp_labels: {severity: warning, job: graphquota}
            exp_annotations:
              summary: A claim or context key that sets a limit is not a whole number, so the default applies.
              runbook_url: docs/runbook.md#graphquotalimitunusable

  - name: a router that cannot enforce a quota starts to take traffic
    interval: 1m
    input_series:
      - series: graphquota_unenforced_total{job="graphquota", instance="a", reason="router_unsupported"}
        values: 0x20 60+60x30
    alert_rule_test:
      - {alertname: GraphquotaRouterUnsupported, eval_time: 30m, exp_alerts: []}
      - alertname: GraphquotaRouterUnsupported
        eval_time: 45m
        exp_alerts:
          - exp_labels: {severity: warning, job: graphquota}
            exp_annotations:
              summary: Requests come through a router, or the proxy, that cannot enforce a part of the policy.
              runbook_url: docs/runbook.md#graphquotarouterunsupported

  - name: a router stops forwarding the header that names a fetch's request
    interval: 1m
    input_series:
      - series: graphquota_unenforced_total{job="graphquota", instance="a", reason="fetch_unattributed"}
        values: 0x20 60+60x30
    alert_rule_test:
      - {alertname: GraphquotaFetchUnattributed, eval_time: 30m, exp_alerts: []}
      - alertname: GraphquotaFetchUnattributed
        eval_time: 45m
        exp_alerts:
          - exp_labels: {severity: warning, job: graphquota}
            exp_annotations:
              summary: Fetches arrive without the value of a running request, so they count as anonymous.
              runbook_url: docs/runbook.md#graphquotafetchunattributed

  - name: clients send the proxy ambiguous requests
    interval: 1m
    input_series:
      - series: graphquota_bad_calls_total{job="graphquota", instance="a", reason="ambiguous"}
        values: 0+60x30
    alert_rule_test:
      - {alertname: GraphquotaBadCalls, eval_time: 25m, exp_alerts: []}

  - name: the chained coprocessor stops answering
    interval: 1m
    input_series:
      - series: graphquota_chain_failures_total{job="graphquota", instance="a", reason="timeout"}
        values: 0x10 60+60x10
    alert_rule_test:
      - {alertname: GraphquotaChainFailing, eval_time: 10m, exp_alerts: []}
      - alertname: GraphquotaChainFailing
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: critical, job: graphquota, reason: timeout}
            exp_annotations:
              summary: Requests fail because the chained coprocessor cannot be called, or answers wrongly or late.
              runbook_url: docs/runbook.md#graphquotachainfailing

  - name: keys that arrive late, then none after a restart
    interval: 1m
    input_series:
      - series: graphquota_unenforced_state{job="graphquota", instance="a", reason="keys_unavailable"}
        values: 1 0x18 1x20
      - series: graphquota_unenforced_state{job="graphquota", instance="a", reason="policy_stale"}
        values: 1x40
    alert_rule_test:
      - {alertname: GraphquotaKeysUnavailable, eval_time: 0m, exp_alerts: []}
      - {alertname: GraphquotaKeysUnavailable, eval_time: 19m, exp_alerts: []}
      - alertname: GraphquotaKeysUnavailable
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: critical, job: graphquota, instance: a, reason: keys_unavailable}
            exp_annotations:
              summary: a has no keys to verify tokens with, so every caller is anonymous.
              runbook_url: docs/runbook.md#graphquotakeysunavailable

  - name: a quota that is renamed without was
    interval: 1m
    input_series:
      - series: graphquota_unenforced_state{job="graphquota", instance="a", reason="counts_restarted"}
        values: 0x4 1x14 0x10
    alert_rule_test:
      - {alertname: GraphquotaCountsRestarted, eval_time: 4m, exp_alerts: []}
      - alertname: GraphquotaCountsRestarted
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, job: graphquota}
            exp_annotations:
              summary: An edit of the policy has started a quota's counts afresh.
              runbook_url: docs/runbook.md#graphquotacountsrestarted
      - {alertname: GraphquotaCountsRestarted, eval_time: 25m, exp_alerts: []}

  - name: a schema that is read at the second try, then one that never is
    interval: 1m
    input_series:
      - series: graphquota_unenforced_state{job="graphquota", instance="a", reason="schema_stale"}
        values: 1 0x18 1x20
      - series: graphquota_unenforced_state{job="graphquota", instance="a", reason="policy_stale"}
        values: 1x40
    alert_rule_test:
      - {alertname: GraphquotaSchemaStale, eval_time: 0m, exp_alerts: []}
      - {alertname: GraphquotaSchemaStale, eval_time: 19m, exp_alerts: []}
      - alertname: GraphquotaSchemaStale
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning, job: graphquota, instance: a, reason: schema_stale}
            exp_annotations:
              summary: a cannot read the router's schema, and prices with an older one.
              runbook_url: docs/runbook.md#graphquotaschemastale

  - name: grants that load late, then a store that has lost them
    interval: 1m
    input_series:
      - series: graphquota_unenforced_state{job="graphquota", instance="a", reason="grants_unavailable"}
        values: 1 0x18 1x20
      - series: graphquota_unenforced_state{job="graphquota", instance="a", reason="policy_stale"}
        values: 1x40
    alert_rule_test:
      - {alertname: GraphquotaGrantsUnavailable, eval_time: 0m, exp_alerts: []}
      - {alertname: GraphquotaGrantsUnavailable, eval_time: 19m, exp_alerts: []}
      - alertname: GraphquotaGrantsUnavailable
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning, job: graphquota, instance: a, reason: grants_unavailable}
            exp_annotations:
              summary: a cannot load the grants or the account records, so blocks, limits, plans and API keys may be missing.
              runbook_url: docs/runbook.md#graphquotagrantsunavailable

  - name: a gate that opens soon after the start, then one that stays closed
    interval: 1m
    input_series:
      - series: graphquota_unenforced_total{job="graphquota", instance="a", reason="gate_closed"}
        values: 0 0 9x28 9+5x70
      - series: graphquota_unenforced_total{job="graphquota", instance="a", reason="wiring"}
        values: 0+60x100
    alert_rule_test:
      - {alertname: GraphquotaGateClosed, eval_time: 11m, exp_alerts: []}
      - {alertname: GraphquotaGateClosed, eval_time: 62m, exp_alerts: []}
      - alertname: GraphquotaGateClosed
        eval_time: 100m
        exp_alerts:
          - exp_labels: {severity: info, job: graphquota}
            exp_annotations:
              summary: The activation gate is closed, so each replica may admit the whole limit.
              runbook_url: docs/runbook.md#graphquotagateclosed

  - name: a short trial in shadow mode, then a long one
    interval: 1m
    input_series:
      - series: graphquota_unenforced_state{job="graphquota", instance="a", reason="shadow_mode"}
        values: 1 0x18 1x20
      - series: graphquota_unenforced_state{job="graphquota", instance="a", reason="policy_stale"}
        values: 1x40
    alert_rule_test:
      - {alertname: GraphquotaShadowMode, eval_time: 0m, exp_alerts: []}
      - {alertname: GraphquotaShadowMode, eval_time: 19m, exp_alerts: []}
      - alertname: GraphquotaShadowMode
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: info, job: graphquota}
            exp_annotations:
              summary: The policy or one of its quotas is in shadow mode, and refuses nothing.
              runbook_url: docs/runbook.md#graphquotashadowmode

  - name: a quota that is disabled for a moment, then for good
    interval: 1m
    input_series:
      - series: graphquota_unenforced_state{job="graphquota", instance="a", reason="disabled"}
        values: 1 0x18 1x20
      - series: graphquota_unenforced_state{job="graphquota", instance="a", reason="policy_stale"}
        values: 1x40
    alert_rule_test:
      - {alertname: GraphquotaDisabled, eval_time: 0m, exp_alerts: []}
      - {alertname: GraphquotaDisabled, eval_time: 19m, exp_alerts: []}
      - alertname: GraphquotaDisabled
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: info, job: graphquota}
            exp_annotations:
              summary: The policy or one of its quotas is disabled, and counts nothing.
              runbook_url: docs/runbook.md#graphquotadisabled

  - name: a short burst of heavy work, then a long one
    interval: 1m
    input_series:
      - series: graphquota_busy_total{job="graphquota", instance="a", cause="turn"}
        values: 0 0 9x18 9+60x20
      - series: graphquota_busy_total{job="graphquota", instance="a", cause="room"}
        values: 0x40
    alert_rule_test:
      - {alertname: GraphquotaBusy, eval_time: 3m, exp_alerts: []}
      - {alertname: GraphquotaBusy, eval_time: 7m, exp_alerts: []}
      - alertname: GraphquotaBusy
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, job: graphquota, cause: turn}
            exp_annotations:
              summary: Calls keep being turned away as busy (turn).
              runbook_url: docs/runbook.md#graphquotabusy

  - name: expired tokens, then valid ones without an id
    interval: 1m
    input_series:
      - series: graphquota_anonymous_total{job="graphquota", instance="a", reason="no_id"}
        values: 0 0 1x28 1+1x30
      - series: graphquota_anonymous_total{job="graphquota", instance="a", reason="expired"}
        values: 0+60x60
    alert_rule_test:
      - {alertname: GraphquotaTokensWithoutID, eval_time: 11m, exp_alerts: []}
      - {alertname: GraphquotaTokensWithoutID, eval_time: 18m, exp_alerts: []}
      - alertname: GraphquotaTokensWithoutID
        eval_time: 55m
        exp_alerts:
          - exp_labels: {severity: warning, job: graphquota}
            exp_annotations:
              summary: Valid tokens have no value for callers.id, so their callers count as anonymous.
              runbook_url: docs/runbook.md#graphquotatokenswithoutid

  - name: a backend that fails to report once, then for good
    interval: 1m
    input_series:
      - series: graphquota_bad_reports_total{job="graphquota", instance="a", unit="tokens", reason="missing"}
        values: 0 1x39 1+1x40
    alert_rule_test:
      - {alertname: GraphquotaBadReports, eval_time: 35m, exp_alerts: []}
      - alertname: GraphquotaBadReports
        eval_time: 78m
        exp_alerts:
          - exp_labels: {severity: warning, job: graphquota, unit: tokens, reason: missing}
            exp_annotations:
              summary: Reports of tokens keep being missing, so requests pay their holds.
              runbook_url: docs/runbook.md#graphquotabadreports

  - name: a log reader that stalls once, then for good
    interval: 1m
    input_series:
      - series: graphquota_log_lines_dropped_total{job="graphquota", instance="a"}
        values: 0 0 1x28 1+1x30
    alert_rule_test:
      - {alertname: GraphquotaLogLinesDropped, eval_time: 11m, exp_alerts: []}
      - {alertname: GraphquotaLogLinesDropped, eval_time: 18m, exp_alerts: []}
      - alertname: GraphquotaLogLinesDropped
        eval_time: 55m
        exp_alerts:
          - exp_labels: {severity: warning, job: graphquota, instance: a}
            exp_annotations:
              summary: The log of a is not being read, and has gaps.
              runbook_url: docs/runbook.md#graphquotaloglinesdropped

  - name: history that waits for the store, then overflows
    interval: 1m
    input_series:
      - series: graphquota_history_dropped_total{job="graphquota", instance="a"}
        values: 0x19 5x20
    alert_rule_test:
      - {alertname: GraphquotaHistoryDropped, eval_time: 19m, exp_alerts: []}
      - alertname: GraphquotaHistoryDropped
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: warning, job: graphquota, instance: a}
            exp_annotations:
              summary: a has dropped use that waited for the store, so bills are too low.
              runbook_url: docs/runbook.md#graphquotahistorydropped

  - name: a webhook that fails once, then keeps failing
    interval: 1m
    input_series:
      - series: graphquota_events_failed_attempts_total{job="graphquota", instance="a"}
        values: 0 0 1x38 1+1x30
    alert_rule_test:
      - {alertname: GraphquotaWebhookFailing, eval_time: 16m, exp_alerts: []}
      - {alertname: GraphquotaWebhookFailing, eval_time: 23m, exp_alerts: []}
      - alertname: GraphquotaWebhookFailing
        eval_time: 70m
        exp_alerts:
          - exp_labels: {severity: warning, job: graphquota}
            exp_annotations:
              summary: The webhook keeps failing to accept events.
              runbook_url: docs/runbook.md#graphquotawebhookfailing

  - name: events that wait for the webhook, then are given up
    interval: 1m
    input_series:
      - series: graphquota_events_dropped_total{job="graphquota", instance="a"}
        values: 0x19 5x20
    alert_rule_test:
      - {alertname: GraphquotaEventsDropped, eval_time: 19m, exp_alerts: []}
      - alertname: GraphquotaEventsDropped
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: warning, job: graphquota, instance: a}
            exp_annotations:
              summary: a has dropped events that the webhook never got.
              runbook_url: docs/runbook.md#graphquotaeventsdropped

  - name: a limit that dips, and then stays lowered
    interval: 1m
    input_series:
      - series: graphquota_adapt_factor{job="graphquota", instance="a", quota="pricing"}
        values: 1x4 0.5x4 1x9 0.5x20
    alert_rule_test:
      - {alertname: GraphquotaLimitLowered, eval_time: 19m, exp_alerts: []}
      - alertname: GraphquotaLimitLowered
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning, job: graphquota, quota: pricing}
            exp_annotations:
              summary: The quota pricing is lowered because what it protects is failing or slow.
              runbook_url: docs/runbook.md#graphquotalimitlowered

  - name: a store that is set up safely, then to evict keys
    interval: 1m
    input_series:
      - series: graphquota_store_settings_unsafe{job="graphquota", instance="a", setting="eviction"}
        values: 0x19 1x20
      - series: graphquota_store_settings_unsafe{job="graphquota", instance="a", setting="persistence"}
        values: 0x40
    alert_rule_test:
      - {alertname: GraphquotaStoreSettingsUnsafe, eval_time: 19m, exp_alerts: []}
      - alertname: GraphquotaStoreSettingsUnsafe
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning, job: graphquota, setting: eviction}
            exp_annotations:
              summary: The store's setting for eviction can lose billing data.
              runbook_url: docs/runbook.md#graphquotastoresettingsunsafe
