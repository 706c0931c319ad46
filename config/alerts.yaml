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

      # Also the only sign of an outage under `on_failure: local`.
      - alert: GraphquotaStoreErrors
        expr: sum by (namespace, job, reason) (rate(graphquota_store_errors_total{job="graphquota"}[2m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Calls to the store keep failing ({{ $labels.reason }}).
          runbook_url: docs/runbook.md#graphquotastoreerrors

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
        expr: sum by (namespace, job, reason) (rate(graphquota_bad_calls_total{job="graphquota"}[2m])) > 0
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
