version: 1
callers:
  jwt: {jwks: "https://id.example.com/jwks.json", issuer: "https://id.example.com/", audience: graph}
graph: {schema: schema.graphql}
cost: {refund: true}
responses: {cost: extensions}
for_instance:
  callers:
    by: [caller]
    rules: [{requests: 100, per: 1m}, {cost: 5000, per: 1mo}, {concurrent: 2}]
