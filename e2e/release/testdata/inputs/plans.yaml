# The policy under which the store's dump was made.
version: 1
# The timeout is long so that a busy machine never fails open.
store: {url: "${VALKEY_URL}", timeout: 20s}
callers: {account: org, trusted_proxies: 1}
graph: {schema: schema.graphql}
cost: {refund: true}
accounts:
  grants: true
  history: 400d
  webhook: {url: "${BILLING_URL}", secret: "${BILLING_SECRET}"}
for_environment:
  # The overrides share one count.
  allowance:
    by: [account]
    keep_counts: true
    calendar: {day: {claim: billing_day}}
    message: Ask for a larger allowance.
    rules: [{cost: 1000, per: 1mo}]
    overrides:
      - when: {tier: pro}
        rules: [{cost: 100_000, per: 1mo}]
      - when: {tier: enterprise}
        rules: [{cost: {claim: monthly_cost, default: 1_000_000}, per: 1mo}]
  # Each override has its own count.
  calls:
    by: [account]
    calendar: {day: 20, zone: Asia/Tokyo}
    notify: [50%, 100%]
    rules: [{requests: 5, per: 1mo}, {requests: 50, per: 1d}]
    overrides:
      - when: {tier: pro}
        rules: [{requests: 500, per: 1mo}, {requests: 100, per: 1d}]
        overrides:
          - when: {claims: {region: eu}}
            rules: [{requests: 300, per: 1mo}]
      - when: {tier: enterprise}
        rules: [{requests: 9000, per: 1mo}]
  subgraph-months:
    by: [account, subgraph]
    rules: [{fetches: 1000, per: 1mo}, {entities: 1000, per: 1mo}, {concurrent_fetches: 5, lease: 1h}]
  fixed:
    by: [caller]
    rules: [{cost: 1000, per: 366d}]
  sliding:
    by: [caller]
    rules: [{cost: 1000, per: 1h, algorithm: sliding_window}]
  bucket:
    by: [caller]
    rules: [{cost: 1000, per: 100d, algorithm: token_bucket, burst: 2000}]
  leases:
    by: [caller]
    rules: [{concurrent: 5, lease: 1h}]
  shares:
    fair: {by: [account], reserve: 20%}
    rules: [{requests: 1000, per: 10d}, {concurrent: 100, lease: 1h}]
  everyone:
    on_failure: local
    rules: [{requests: 1000, per: 366d}]
