// Package scripttest runs the scripts in e2e/ against the proxy, a small GraphQL server and Valkey, and sees
// each of them both pass and fail. Its tests need the build tag `scripts`, as in `make e2e`.
package scripttest
