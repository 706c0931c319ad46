description: Guesses at one user's password share a count, through aliases, batches, variables, spellings and addresses.
skip_on: {hive: 'Its test serves only one supergraph, and the router has no batches.'}
policy:
  version: 1
  store: {url: '${VALKEY_URL}'}
  graph: {schema: ../graph/next-supergraph.graphql}
  callers: {trusted_proxies: 1}
  for_environment:
    one-user:
      when: {field: Mutation.signIn}
      by: [{argument: input.email}]
      rules: [{fields: 8, per: 1h}]
    one-address:
      when: {field: Mutation.signIn}
      by: [ip]
      rules: [{fields: 20, per: 1h}]
steps:
  - schema: ../graph/next-supergraph.graphql
  - name: guesses 1 to 3, by aliases, a fragment and letter case
    headers: {x-forwarded-for: 203.0.113.1}
    query: |
      mutation {
        a: signIn(input: {email: "user@example.com", password: "1"})
        b: signIn(input: {password: "2", email: "USER@Example.COM"})
        ...More
      }
      fragment More on Mutation { c: signIn(input: {email: " user@example.com ", password: "3"}) }
  - name: guesses 4 to 7, by a variable, an object variable, a default and an escape
    headers: {x-forwarded-for: 203.0.113.2}
    batch:
      - query: &by-email 'mutation($email: String!) { signIn(input: {email: $email, password: "4"}) }'
        variables: {email: User@example.com}
      - query: 'mutation($input: Credentials!) { signIn(input: $input) }'
        variables: {input: {email: user@EXAMPLE.com, password: '5'}}
      - query: 'mutation($email: String! = "user@example.com") { signIn(input: {email: $email, password: "6"}) }'
      - query: 'mutation { signIn(input: {email: "\u0075ser@example.com", password: "7"}) }'
  - name: two more do not fit, so neither runs
    headers: {x-forwarded-for: 203.0.113.3}
    batch: [&guess {query: *by-email, variables: {email: user@example.com}}, *guess]
    expect: &refused {status: 429, code: RATE_LIMITED, quota: one-user, calls: {}}
  - name: guess 8, whose reply does not tell how many the user has left
    headers: {x-forwarded-for: 203.0.113.3}
    query: *by-email
    variables: {email: user@example.com}
    expect: {headers: {ratelimit-policy: '"one-address.fields.1h";q=20;qu="fields";w=3600'}}
  - {headers: {x-forwarded-for: 203.0.113.4}, query: *by-email, variables: {email: uSeR@example.com}, expect: *refused}
  - {name: another user can sign in, headers: {x-forwarded-for: 203.0.113.4}, query: *by-email, variables: {email: other@example.com}}
