# The tests put the place of the reports where FROM stands, and their own store.
version: 1
callers: {id: sub, account: sub}
store: {url: "redis://127.0.0.1:6379"}
accounts: {history: 40d}
cost: {refund: true, surcharge: true}
units:
  tokens:
    from: FROM
    hold:
      Query.ask: {argument: maxTokens, default: 100}
      Query.translate: 30
      Mutation.draft: 50
for_environment:
  llm:
    by: [account]
    rules: [{tokens: {claim: tokens, default: 1000000}, per: 1mo}]
  work:
    by: [account]
    rules: [{cost: 1000000, per: 1mo}]
  logins:
    when: {field: Mutation.login}
    by: [{argument: input.email}]
    free_if_returned: token
    rules: [{fields: 5, per: 15m, algorithm: sliding_window}]
  tries:
    when: {field: Mutation.login}
    by: [account]
    free_if_returned: token
    rules: [{fields: 1000, per: 1mo}]
