description: A refusal has the media type that the client asked for, at whichever stage it is made.
policy:
  version: 1
  for_instance:
    weight:
      by: [caller]
      rules: [{cost: 150, per: 1h}]
callers:
  another: {azp: another}
steps:
  - name: another caller makes the hash known
    as: another
    query: &dear '{ products(first: 10) { related(first: 9) { name } } }'
    persisted: &hash cb15fd120e6a47def0588bb321781ad539f97c9050c1a6c541a7dbcdcfec082e
    skip_on: {hive: The router has no automatic persisted queries.}
  - query: *dear
  - name: on arrival
    query: *dear
    headers: &modern {accept: 'application/graphql-response+json, application/json;q=0.9'}
    expect: &modern_refusal {status: 429, code: RATE_LIMITED, headers: {content-type: 'application/graphql-response+json*'}}
  - query: *dear
    headers: &plain {accept: 'application/json, application/graphql-response+json;q=0.9'}
    expect: &plain_refusal {status: 429, code: RATE_LIMITED, headers: {content-type: 'application/json*'}}
  - name: once the router has found the text of a hash
    persisted: *hash
    headers: *modern
    expect: *modern_refusal
    stop_on: {hive: The router has no automatic persisted queries.}
  - {persisted: *hash, headers: *plain, expect: *plain_refusal}
