# Each case is one request, and what it adds to the statements of a unit. A list of queries is a batch.
# `unseen` replaces the amount where only a single header of the whole response is seen.
- {name: less than the hold, query: "{ ask(act: {use: 7}) }", unit: tokens, adds: 7}
- {name: more than the hold, query: "{ ask(maxTokens: 20, act: {use: 555}) }", unit: tokens, adds: 555}
- {name: nothing used, query: "{ ask(act: {use: 0}) }", unit: tokens, adds: 0}
- {name: no report, query: "{ ask }", unit: tokens, adds: 100}
- {name: no report for an argument, query: "query($n: Int = 40) { ask(maxTokens: $n) }", unit: tokens, adds: 40}
- {name: no report for an argument under 1, query: "{ a: ask(maxTokens: 0) b: ask(maxTokens: -9) c: ask(maxTokens: null) }", unit: tokens, adds: 300}
- {name: a repeated report, query: '{ ask(act: {report: ["1", "1"]}) }', unit: tokens, adds: 100, only: header}
- {name: a negative report, query: '{ ask(act: {report: ["-5"]}) }', unit: tokens, adds: 100}
- {name: a fraction, query: '{ ask(act: {report: ["1.5"]}) }', unit: tokens, adds: 100}
- {name: a huge report, query: '{ ask(act: {report: ["1000000000000001"]}) }', unit: tokens, adds: 100}
- {name: an error without a report, query: "{ ask(act: {fail: true}) }", unit: tokens, adds: 100}
- {name: an error with a report, query: "{ ask(act: {use: 9, fail: true}) }", unit: tokens, adds: 9}
- {name: an invalid operation, query: "{ ask nothing }", unit: tokens, adds: 0}
- {name: a field that holds nothing, query: "{ unheld(act: {use: 12}) }", unit: tokens, adds: 12}
- {name: beside another subgraph, query: "{ ask(act: {use: 7}) notes(size: 1) { id } }", unit: tokens, adds: 7}
- {name: aliases, query: "{ a: ask(act: {use: 7}) b: ask(act: {use: 8}) }", unit: tokens, adds: 15, unseen: 200}
- {name: aliases over their holds, query: "{ a: ask(act: {use: 700}) b: ask(act: {use: 8}) }", unit: tokens, adds: 708}
- {name: two subgraphs, query: "{ ask(act: {use: 7}) translate(act: {use: 8}) }", unit: tokens, adds: 15, unseen: 130}
- {name: one of two subgraphs is silent, query: "{ ask(act: {use: 7}) translate }", unit: tokens, adds: 37, unseen: 130, fetches: true}
- {name: one of two fetches is silent, query: "mutation { a: draft(act: {use: 7}) guest { message } b: draft }", unit: tokens, adds: 57, unseen: 100, fetches: true}
- {name: a batch, batch: ["{ ask(act: {use: 7}) }", "{ ask(act: {use: 8}) }"], unit: tokens, adds: 15, unseen: 200}
- {name: a batch over its holds, batch: ["{ notes(size: 1) { id } }", "{ ask(act: {use: 700}) }", "{ ask(act: {use: 8}) }"], unit: tokens, adds: 708}

- {name: a long list, query: "{ notes(size: 500) { id } }", unit: cost, adds: 500}
- {name: a report for a client that takes only events, query: "query AsEvents { ask(act: {use: 555}) }", unit: tokens, adds: 555}
- {name: a long list under a condition, query: "query($t: Boolean = true) { notes(size: 500) @include(if: $t) { id } }", unit: cost, adds: 500}
- {name: a long list beside a reserved alias, query: "{ notes(size: 500) { a__alias_0: id } }", unit: cost, adds: 500}

- {name: a right password, query: 'mutation { login(input: {email: "a", password: "right"}) { token } }', unit: fields, adds: 0}
- {name: aliases and fragments of a success, query: 'mutation { x: login(input: {email: "a", password: "right"}) { ...T ...T } } fragment T on Session { y: token }', unit: fields, adds: 0}
- {name: a wrong password, query: 'mutation { login(input: {email: "b", password: "wrong"}) { token } }', unit: fields, adds: 1}
- {name: the token is not selected, query: 'mutation { login(input: {email: "c", password: "right"}) { message } }', unit: fields, adds: 1}
- {name: an alias named token, query: 'mutation { login(input: {email: "d", password: "wrong"}) { token: message } }', unit: fields, adds: 1}
- {name: swapped aliases, query: 'mutation { login(input: {email: "e", password: "wrong"}) { token: message message: token } }', unit: fields, adds: 1}
- {name: an alias in a fragment, query: 'mutation { login(input: {email: "f", password: "wrong"}) { ... on Session { token: __typename } } }', unit: fields, adds: 1}
- {name: another field named login, query: 'mutation { login: guest { token } x: login(input: {email: "g", password: "wrong"}) { token } }', unit: fields, adds: 1}
- name: a success beside a failure
  query: 'mutation { a: login(input: {email: "a", password: "right"}) { token } b: login(input: {email: "h", password: "wrong"}) { token } }'
  unit: fields
  adds: 1
- name: a skipped twin of a success
  query: >-
    mutation { a: login(input: {email: "a", password: "right"}) { token } a: login(input: {email: "a", password: "right"}) @skip(if: true) { token }
    b: login(input: {email: "i", password: "wrong"}) { token } }
  unit: fields
  adds: 1
- name: a batch of a success and a failure
  batch: ['mutation { login(input: {email: "a", password: "right"}) { token } }', 'mutation { login(input: {email: "j", password: "wrong"}) { token } }']
  unit: fields
  adds: 1
