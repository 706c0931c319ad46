# Prometheus alerts for graphquota, scraped as the job "graphquota". For another name, replace every
# job="graphquota"; the Helm chart does. alerts_test.yaml has a case for each.
groups:
  - name: graphquota
    rules:
      - alert: GraphquotaAbsent
        expr: absent(up{job="graphquota"} == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No replica of graphquota answers; a router that calls it fails every request.
          runbook_url: docs/runbook.md#graphquotaabsent

      - alert: GraphquotaReplicaDown
        expr: up{job="graphquota"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} does not answer scrapes."
          runbook_url: docs/runbook.md#graphquotareplicadown

      - alert: GraphquotaSlow
        expr: |
          histogram_quantile(0.99, sum by (namespace, job, instance, le) (
            rate(graphquota_request_duration_seconds_bucket{job="graphquota"}[2m]))) > 0.25
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} takes over 250 ms for 1 call in 100; the router gives up at 1 s."
          runbook_url: docs/runbook.md#graphquotaslow

      - alert: GraphquotaLimitLowered
        expr: min by (namespace, job, quota) (graphquota_adapt_factor{job="graphquota"}) < 0.8
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The quota {{ $labels.quota }} is lowered because what it protects is failing or slow.
          runbook_url: docs/runbook.md#graphquotalimitlowered

      - alert: GraphquotaFailingClosed
        expr: sum by (namespace, job, quota) (rate(graphquota_decisions_total{job="graphquota", outcome="failed_closed"}[2m])) > 0
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: Clients of the quota {{ $labels.quota }} get 503 because the store is away.
          runbook_url: docs/runbook.md#graphquotafailingclosed

      - alert: GraphquotaFailingOpen
        expr: sum by (namespace, job, quota) (rate(graphquota_decisions_total{job="graphquota", outcome="failed_open"}[2m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The quota {{ $labels.quota }} admits requests uncounted because the store is away.
          runbook_url: docs/runbook.md#graphquotafailingopen

      - alert: GraphquotaStoreErrors
        expr: sum by (namespace, job, reason) (rate(graphquota_store_errors_total{job="graphquota", reason!~"unsupported|distant"}[2m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Calls to the store keep failing ({{ $labels.reason }}).
          runbook_url: docs/runbook.md#graphquotastoreerrors

      - alert: GraphquotaStoreTooFar
        expr: sum by (namespace, job) (rate(graphquota_store_errors_total{job="graphquota", reason="distant"}[2m])) > 0
        for: 3m
        labels: {severity: warning}
        annotations:
          summary: The store answers later than store.timeout, so on_failure decides. Raise the timeout.
          runbook_url: docs/runbook.md#graphquotastoretoofar

      - alert: GraphquotaStoreUnsupported
        expr: sum by (namespace, job) (rate(graphquota_store_errors_total{job="graphquota", reason="unsupported"}[2m])) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: This server is not supported as a store. Use Valkey, or Redis 7.0 or later.
          runbook_url: docs/runbook.md#graphquotastoreunsupported

      - alert: GraphquotaReloadFailed
        expr: graphquota_config_last_reload_successful{job="graphquota"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} rejected its new policy, and would not survive a restart."
          runbook_url: docs/runbook.md#graphquotareloadfailed

      - alert: GraphquotaPoliciesDiffer
        expr: count by (namespace, job) (count_values by (namespace, job) ("hash", graphquota_config_hash{job="graphquota"})) > 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The replicas run {{ $value }} different policies.
          runbook_url: docs/runbook.md#graphquotapoliciesdiffer

      - alert: GraphquotaWiringFault
        expr: sum by (namespace, job, setting) (rate(graphquota_wiring_faults_total{job="graphquota"}[2m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The policy needs {{ $labels.setting }}, which the router does not send.
          runbook_url: docs/runbook.md#graphquotawiringfault

      - alert: GraphquotaBadCalls
        # Anyone on the internet can send the proxy an ambiguous request.
        expr: sum by (namespace, job, reason) (rate(graphquota_bad_calls_total{job="graphquota", reason!="ambiguous"}[2m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Calls keep arriving that graphquota cannot use ({{ $labels.reason }}).
          runbook_url: docs/runbook.md#graphquotabadcalls

      - alert: GraphquotaPanics
        expr: increase(graphquota_panics_total{job="graphquota"}[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} recovered from a panic."
          runbook_url: docs/runbook.md#graphquotapanics

      - alert: GraphquotaCountsEvicted
        expr: rate(graphquota_memory_evictions_total{job="graphquota"}[5m]) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has more live counts than --max-counts, and forgets some."
          runbook_url: docs/runbook.md#graphquotacountsevicted

      - alert: GraphquotaKeysStale
        expr: graphquota_jwks_last_refresh_successful{job="graphquota"} == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot refresh the key set of callers.jwt."
          runbook_url: docs/runbook.md#graphquotakeysstale

      - alert: GraphquotaRefusingMany
        expr: |
          sum by (namespace, job, quota) (rate(graphquota_decisions_total{job="graphquota", outcome="refused"}[5m]))
            / (sum by (namespace, job, quota) (rate(graphquota_decisions_total{job="graphquota"}[5m])) > 1)
            > 0.25
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The quota {{ $labels.quota }} refuses {{ $value | humanizePercentage }} of what it judges.
          runbook_url: docs/runbook.md#graphquotarefusingmany

      - alert: GraphquotaRecordsDropped
        expr: rate(graphquota_records_total{job="graphquota", outcome="dropped"}[2m]) > 0
        for: 10m
        labels: {severity: info}
        annotations:
          summary: The recording of {{ $labels.instance }} has gaps.
          runbook_url: docs/runbook.md#graphquotarecordsdropped

      - alert: GraphquotaNoTraffic
        expr: sum by (namespace, job) (rate(graphquota_request_duration_seconds_count{job="graphquota"}[5m])) == 0
        for: 1h
        labels: {severity: info}
        annotations:
          summary: No router has called for an hour; if the graph has traffic, nothing limits it.
          runbook_url: docs/runbook.md#graphquotanotraffic

      # The next alerts are for the reasons of graphquota_unenforced_total that have none above.
      - alert: GraphquotaCountingLocally
        expr: sum by (namespace, job) (rate(graphquota_unenforced_total{job="graphquota", reason="counted_locally"}[2m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The store is away, so each replica enforces only its share of the limits.
          runbook_url: docs/runbook.md#graphquotacountinglocally

      - alert: GraphquotaNoAddress
        expr: sum by (namespace, job) (rate(graphquota_unenforced_total{job="graphquota", reason="no_address"}[10m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Requests arrive without a client address, so quotas by address cannot tell them apart.
          runbook_url: docs/runbook.md#graphquotanoaddress

      - alert: GraphquotaUnpriced
        expr: sum by (namespace, job) (rate(graphquota_unenforced_total{job="graphquota", reason="unpriced"}[10m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Operations run without a price, so caps and rules on cost and fields do not see them.
          runbook_url: docs/runbook.md#graphquotaunpriced

      - alert: GraphquotaCallsUnread
        expr: sum by (namespace, job) (rate(graphquota_unenforced_total{job="graphquota", reason="call_unread"}[10m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Calls go on without being read in full, so some quotas do not count them.
          runbook_url: docs/runbook.md#graphquotacallsunread

      - alert: GraphquotaLimitUnusable
        expr: sum by (namespace, job) (rate(graphquota_unenforced_total{job="graphquota", reason="limit_unusable"}[10m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A claim or context key that sets a limit is not a whole number, so the default applies.
          runbook_url: docs/runbook.md#graphquotalimitunusable

      - alert: GraphquotaRouterUnsupported
        expr: sum by (namespace, job) (rate(graphquota_unenforced_total{job="graphquota", reason="router_unsupported"}[10m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Requests come through a router, or the proxy, that cannot enforce a part of the policy.
          runbook_url: docs/runbook.md#graphquotarouterunsupported

      - alert: GraphquotaFetchUnattributed
        expr: sum by (namespace, job) (rate(graphquota_unenforced_total{job="graphquota", reason="fetch_unattributed"}[10m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Fetches arrive without the value of a running request, so they count as anonymous.
          runbook_url: docs/runbook.md#graphquotafetchunattributed

      - alert: GraphquotaChainFailing
        expr: sum by (namespace, job, reason) (rate(graphquota_chain_failures_total{job="graphquota"}[5m])) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Requests fail because the chained coprocessor cannot be called, or answers wrongly or late.
          runbook_url: docs/runbook.md#graphquotachainfailing

      - alert: GraphquotaKeysUnavailable
        expr: graphquota_unenforced_state{job="graphquota", reason="keys_unavailable"} == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has no keys to verify tokens with, so every caller is anonymous."
          runbook_url: docs/runbook.md#graphquotakeysunavailable

      - alert: GraphquotaCountsRestarted
        expr: max by (job) (graphquota_unenforced_state{job="graphquota", reason="counts_restarted"}) == 1
        labels: {severity: warning}
        annotations:
          summary: An edit of the policy has started a quota's counts afresh.
          runbook_url: docs/runbook.md#graphquotacountsrestarted

      - alert: GraphquotaSchemaStale
        expr: graphquota_unenforced_state{job="graphquota", reason="schema_stale"} == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot read the router's schema, and prices with an older one."
          runbook_url: docs/runbook.md#graphquotaschemastale

      - alert: GraphquotaGrantsUnavailable
        expr: graphquota_unenforced_state{job="graphquota", reason="grants_unavailable"} == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot load the grants or the account records, so blocks, limits, plans and API keys may be missing."
          runbook_url: docs/runbook.md#graphquotagrantsunavailable

      - alert: GraphquotaGateClosed
        expr: sum by (namespace, job) (rate(graphquota_unenforced_total{job="graphquota", reason="gate_closed"}[10m])) > 0
        for: 1h
        labels: {severity: info}
        annotations:
          summary: The activation gate is closed, so each replica may admit the whole limit.
          runbook_url: docs/runbook.md#graphquotagateclosed

      - alert: GraphquotaShadowMode
        expr: max by (namespace, job) (graphquota_unenforced_state{job="graphquota", reason="shadow_mode"}) == 1
        for: 15m
        labels: {severity: info}
        annotations:
          summary: The policy or one of its quotas is in shadow mode, and refuses nothing.
          runbook_url: docs/runbook.md#graphquotashadowmode

      - alert: GraphquotaDisabled
        expr: max by (namespace, job) (graphquota_unenforced_state{job="graphquota", reason="disabled"}) == 1
        for: 15m
        labels: {severity: info}
        annotations:
          summary: The policy or one of its quotas is disabled, and counts nothing.
          runbook_url: docs/runbook.md#graphquotadisabled

      - alert: GraphquotaBusy
        expr: sum by (namespace, job, cause) (rate(graphquota_busy_total{job="graphquota"}[2m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Calls keep being turned away as busy ({{ $labels.cause }}).
          runbook_url: docs/runbook.md#graphquotabusy

      # Tokens that fail verification raise no alert, as anyone can send those.
      - alert: GraphquotaTokensWithoutID
        expr: sum by (namespace, job) (rate(graphquota_anonymous_total{job="graphquota", reason="no_id"}[10m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Valid tokens have no value for callers.id, so their callers count as anonymous.
          runbook_url: docs/runbook.md#graphquotatokenswithoutid

      - alert: GraphquotaBadReports
        expr: sum by (namespace, job, unit, reason) (rate(graphquota_bad_reports_total{job="graphquota"}[5m])) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Reports of {{ $labels.unit }} keep being {{ $labels.reason }}, so requests pay their holds.
          runbook_url: docs/runbook.md#graphquotabadreports

      - alert: GraphquotaLogLinesDropped
        expr: rate(graphquota_log_lines_dropped_total{job="graphquota"}[10m]) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The log of {{ $labels.instance }} is not being read, and has gaps.
          runbook_url: docs/runbook.md#graphquotaloglinesdropped

      # The series of the next alerts exist only while the policy has `accounts`.
      - alert: GraphquotaHistoryDropped
        expr: increase(graphquota_history_dropped_total{job="graphquota"}[15m]) > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has dropped use that waited for the store, so bills are too low."
          runbook_url: docs/runbook.md#graphquotahistorydropped

      - alert: GraphquotaWebhookFailing
        expr: sum by (namespace, job) (rate(graphquota_events_failed_attempts_total{job="graphquota"}[15m])) > 0
        for: 20m
        labels: {severity: warning}
        annotations:
          summary: The webhook keeps failing to accept events.
          runbook_url: docs/runbook.md#graphquotawebhookfailing

      - alert: GraphquotaEventsDropped
        expr: increase(graphquota_events_dropped_total{job="graphquota"}[15m]) > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has dropped events that the webhook never got."
          runbook_url: docs/runbook.md#graphquotaeventsdropped

      - alert: GraphquotaStoreWentBack
        expr: >-
          sum by (namespace, job) (increase(graphquota_store_rollbacks_total{job="graphquota"}[1h])) > 0
          or sum by (namespace, job) (increase(graphquota_grants_put_back_total{job="graphquota"}[1h])) > 0
          or sum by (namespace, job) (increase(graphquota_account_records_put_back_total{job="graphquota"}[1h])) > 0
        labels: {severity: critical}
        annotations:
          summary: The store has gone back in time. Grants and records are put back, but use may be lost.
          runbook_url: docs/runbook.md#graphquotastorewentback

      - alert: GraphquotaStoreFillingUp
        expr: max by (namespace, job) (graphquota_store_memory_used_ratio{job="graphquota"}) >= 0.75
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The store uses {{ $value | humanizePercentage }} of its memory, and takes no charges when it is full.
          runbook_url: docs/runbook.md#graphquotastorefillingup

      - alert: GraphquotaStoreSettingsUnsafe
        expr: max by (namespace, job, setting) (graphquota_store_settings_unsafe{job="graphquota"}) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The store's setting for {{ $labels.setting }} can lose billing data.
          runbook_url: docs/runbook.md#graphquotastoresettingsunsafe
