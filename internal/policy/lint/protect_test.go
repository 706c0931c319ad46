package lint

import "testing"

func TestPriorities(t *testing.T) {
	only := func(entries string) string { return quota(ten + ", priorities: [" + entries + "]") }
	with := func(entries string) string { return only(entries + ", {when: {authenticated: false}, up_to: 10%}") }
	expect(t, with("{when: {scope: batch}, up_to: 70%}"))
	expect(t, only("{when: {scope: batch}, up_to: 70%}"), "3: by leaving out its token")
	expect(t, only("{when: {scope: batch}, up_to: 70%}, {when: {tier: anonymous}, up_to: 80%}"), "3: by leaving out its token")
	expect(t, only("{when: {not: {tier: pro}}, up_to: 70%}"))
	expect(t, with("{when: {persisted: true}, up_to: 70%}")+graph, "3: can leave this priority by editing its document")
	expect(t, with("{when: {scope: batch, not: {field: Query.orders}}, up_to: 70%}"), "3: can leave this priority by adding Query.orders")
	expect(t, with("{when: {context: {'apollo::telemetry::client_name': export}}, up_to: 70%}"), "3: the client chooses")
	expect(t, with("{when: {field: Query.orders}, up_to: 100%}, {when: {scope: batch}, up_to: 70%}"), "3: can choose this priority")
	expect(t, with("{when: {tier: a}, up_to: 70%}, {when: {tier: a, kind: query}, up_to: 50%}"), "3: can never match")
	expect(t, only("{when: {authenticated: false}, up_to: 5%}"), "3: less than one")
}
