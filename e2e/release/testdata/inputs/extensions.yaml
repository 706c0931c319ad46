version: 1
# The timeout is long so that a busy machine never fails open.
store: {url: "${VALKEY_URL}", timeout: 20s}
graph: {schema: schema.graphql}
cost: {refund: true}
responses: {cost: extensions, quotes: true}
for_environment:
  allowance:
    by: [caller]
    rules: [{cost: 1000, per: 1mo}]
