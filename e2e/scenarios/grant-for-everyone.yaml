description: A grant for everyone changes a shared limit on every replica, with no change to the policy.
replicas: 2
policy:
  version: 1
  store: {url: '${VALKEY_URL}'}
  accounts: {grants: true}
  for_environment:
    graph:
      rules: [{requests: 10, per: 1h, algorithm: sliding_window}]
steps:
  - grant: {everyone: true, quota: graph, times: 0.4}
  - {query: &names '{ products { name } }', repeat: 6, expect: {status: {200: 4, 429: 2}, quota: graph}}
  - name: the newest limit comes first, and is then multiplied
    grant: {everyone: true, quota: graph, limits: {requests/1h: 20}}
  - {query: *names, repeat: 6, expect: {status: {200: 4, 429: 2}, quota: graph}}
