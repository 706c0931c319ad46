description: An API key has its account's plan and block, a changed record applies under the same token, and a removed key is anonymous.
replicas: 2
policy:
  version: 1
  store: {url: '${VALKEY_URL}'}
  callers: {id: sub, account: org, api_keys: {header: X-API-Key}}
  accounts: {records: true, grants: true}
  for_environment:
    plan:
      by: [account]
      keep_counts: true
      rules: [{requests: 1, per: 1h}]
      overrides:
        - {when: {tier: pro}, rules: [{requests: {claim: allowance, default: 3}, per: 1h}]}
    each:
      by: [caller]
      when: {tier: team}
      rules: [{requests: 1, per: 1h}]
callers:
  ann: {sub: ann, org: acme, tier: free}
  bob: {sub: bob, org: globex}
  lookalike: {sub: initech/ci, tier: team}
steps:
  - {as: ann, query: &names '{ products { name } }', fetches: [catalog], repeat: 2, expect: {status: {200: 1, 429: 1}}}
  - record: {account: acme, tier: pro, claims: {allowance: 6}, keys: [{name: ci, sha256: afacab3575137afa4e00d9cbcafcb14c9ae25f779d964eb0ea5b2c4eb5dfd163}]}
  - {name: the same token has the new plan, as: ann, query: *names, repeat: 2, expect: {headers: {ratelimit: '"plan.requests.1h";r=3;t=*'}}}
  - {name: the key has it too, headers: {x-api-key: acme-key}, query: *names, expect: {headers: {ratelimit: '"plan.requests.1h";r=2;t=*'}}}
  - {headers: {x-api-key: 'bEARER   acme-key'}, query: *names, expect: {headers: {ratelimit: '"plan.requests.1h";r=1;t=*'}}}
  - {name: a key beside a token of its account, as: ann, headers: {x-api-key: acme-key}, query: *names, repeat: 2, expect: {status: {200: 1, 429: 1}}}

  - {name: a key beside a token of another account, as: bob, headers: {x-api-key: acme-key}, query: *names, expect: &two {status: 400, code: TWO_IDENTITIES}}
  - {name: two keys, headers: {x-api-key: [unknown, acme-key]}, query: *names, expect: *two}
  - {name: two keys that a proxy has joined, headers: {x-api-key: 'unknown, acme-key'}, query: *names, expect: *two}
  - {name: those spent nothing, as: bob, query: *names}

  - grant: {account: acme, block: true, reason: unpaid}
  - {headers: {x-api-key: acme-key}, query: *names, repeat: 2, expect: {status: 403, code: CALLER_BLOCKED}}
  - record: {account: acme, tier: pro}
  - {name: a removed key is anonymous, headers: {x-api-key: acme-key}, query: *names}
  - {name: and shares a count with any unknown key, headers: {x-api-key: unknown}, query: *names, expect: {status: 429, quota: plan}}

  - record: {account: initech, tier: team, keys: [{name: ci, sha256: cf431095981b6f3bdae39e36631f50b0b3e11b0e6c412276a8f6a71d2b91bee4}]}
  - {headers: {x-api-key: initech-key}, query: *names}
  - {name: a token with the name of a key has a count of its own, as: lookalike, query: *names}
