description: An operation that costs 100 is charged exactly 100, by every way into the router.
needs_router: true
skip_on: {hive: These are Apollo Router's ways in.}
router:
  preview_file_uploads: {enabled: true, protocols: {multipart: {enabled: true}}}
  subscription:
    enabled: true
    mode: {callback: {public_url: 'http://router.invalid/callback', heartbeat_interval: disabled}}
policy:
  version: 1
  store: {url: '${VALKEY_URL}'}
  graph: {schema: ../graph/supergraph.graphql, persisted_queries: ../graph/manifest.json}
  for_environment:
    callers:
      by: [caller]
      rules: [{cost: 10000, per: 1h}]
steps:
  - name: POST
    query: &expensive '{ products(first: 10) { related(first: 9) { name } } }'
    expect: {headers: {ratelimit: '"callers.cost.1h";r=9900;t=*'}, calls: {catalog: 1}}
  - name: GET
    query: *expensive
    method: GET
    expect: {headers: {ratelimit: '"callers.cost.1h";r=9800;t=*'}, calls: {catalog: 1}}
  - name: a batch of two
    batch: [{query: *expensive}, &other {query: '{ products(first: 10) { related(first: 9) { id } } }'}]
    expect: {headers: {ratelimit: '"callers.cost.1h";r=9600;t=*'}, calls: {catalog: 2}}
  - name: one of several operations
    query: 'query Cheap { __typename } query Dear { products(first: 10) { related(first: 9) { name } } }'
    operation_name: Dear
    expect: {headers: {ratelimit: '"callers.cost.1h";r=9500;t=*'}, calls: {catalog: 1}}
  - name: registering a hash
    persisted: &hash cb15fd120e6a47def0588bb321781ad539f97c9050c1a6c541a7dbcdcfec082e
    query: *expensive
    expect: {headers: {ratelimit: '"callers.cost.1h";r=9400;t=*'}, calls: {catalog: 1}}
  - name: the hash alone
    persisted: *hash
    expect: {headers: {ratelimit: '"callers.cost.1h";r=9300;t=*'}, calls: {catalog: 1}}
  - name: the hash alone, by GET
    persisted: *hash
    method: GET
    expect: {headers: {ratelimit: '"callers.cost.1h";r=9200;t=*'}, calls: {catalog: 1}}
  - name: a manifest id
    persisted: &everything 697240d72b8b609e6e99ecf244e4451acecb9a053fea9aec71bfbfc17b8e3fbd
    expect: {headers: {ratelimit: '"callers.cost.1h";r=9100;t=*'}, calls: {catalog: 1}}
  - name: a manifest id, by GET
    persisted: *everything
    method: GET
    expect: {headers: {ratelimit: '"callers.cost.1h";r=9000;t=*'}, calls: {catalog: 1}}
  - name: a cheap manifest id beside the text
    stop_on: {proxy: It refuses a text that comes with a foreign id.}
    persisted: rate-v1
    query: *expensive
    expect: {headers: {ratelimit: '"callers.cost.1h";r=8900;t=*'}, calls: {catalog: 1}}
  - name: the manifest id beside cheap text runs nothing
    persisted: *everything
    query: '{ __typename }'
    expect: {status: 400, calls: {}}
  - name: a batch of a hash, an id and text
    batch: [{persisted: *hash}, {persisted: *everything}, *other]
    expect: {calls: {catalog: 3}}
  - name: the batch cost 300, and this costs 1
    query: '{ __typename }'
    expect: {headers: {ratelimit: '"callers.cost.1h";r=8598;t=*'}, calls: {}}
  - name: deferred
    query: '{ products(first: 10) { ... @defer { related(first: 9) { name } } } }'
    headers: {accept: multipart/mixed;deferSpec=20220824}
    expect: {headers: {ratelimit: '"callers.cost.1h";r=8498;t=*'}, calls: {catalog: 2}}
  - name: gzip
    query: *expensive
    headers: {content-encoding: gzip}
    expect: {headers: {ratelimit: '"callers.cost.1h";r=8398;t=*'}, calls: {catalog: 1}}
  - name: an upload
    headers: {content-type: 'multipart/form-data; boundary=cut', apollo-require-preflight: 'true'}
    body: "--cut\r\ncontent-disposition: form-data; name=\"operations\"\r\n\r\n\
      {\"query\":\"mutation($file: Upload) { attach(file: $file) { product { related(first: 88) { name } } } }\",\
      \"variables\":{\"file\":null}}\r\n\
      --cut\r\ncontent-disposition: form-data; name=\"map\"\r\n\r\n{\"0\":[\"variables.file\"]}\r\n\
      --cut\r\ncontent-disposition: form-data; name=\"0\"; filename=\"note.txt\"\r\n\r\nhello\r\n--cut--\r\n"
    expect: {headers: {ratelimit: '"callers.cost.1h";r=8298;t=*'}, calls: {orders: 1, catalog: 1}}
  - name: a subscription
    query: 'subscription { orderPlaced { product { related(first: 98) { name } } } }'
    headers: {accept: 'multipart/mixed;subscriptionSpec=1.0, application/json'}
    expect: {headers: {ratelimit: '"callers.cost.1h";r=8198;t=*'}, calls: {orders: 1}}
