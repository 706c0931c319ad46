description: Keys that a script has put in the context choose, key and size a quota, at the request and at a fetch.
skip_on: {hive: The router runs no Rhai script., proxy: There is no context.}
policy:
  version: 1
  store: {url: '${VALKEY_URL}'}
  for_environment:
    keys:
      by: [{context: api_key}]
      rules: [{requests: {context: hourly_requests, default: 2}, per: 1h}]
      overrides:
        - when: {context: {network: internal}}
          rules: unlimited
    pricing:
      when: {subgraph: legacy_pricing}
      by: [{context: api_key}]
      rules: [{fetches: 1, per: 1h}]
steps:
  - {context: {api_key: first key}, query: &cheap '{ __typename }', repeat: 3, expect: &two {status: {200: 2, 429: 1}, quota: keys}}
  - {context: {api_key: second key, hourly_requests: 3}, query: *cheap, repeat: 4, expect: {status: {200: 3, 429: 1}, quota: keys}}
  - {name: requests without the key share a count, query: *cheap, repeat: 3, expect: *two}
  - name: a header is not the context
    headers: {api_key: third key, network: internal}
    query: *cheap
    expect: {status: 429, quota: keys}
  - context: {api_key: first key, network: internal}
    query: &rate '{ rate(currency: "EUR") }'
    fetches: [legacy_pricing]
    repeat: 2
    expect: &one-fetch {status: {200: 1, 429: 1}, quota: pricing, calls: {legacy_pricing: 1}}
  - {context: {api_key: second key, network: [office, internal]}, query: *rate, fetches: [legacy_pricing], repeat: 2, expect: *one-fetch}
