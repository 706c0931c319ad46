// Package release holds this checkout to what the latest release stored, printed and documented. It has
// only tests, and they use the binary from outside.
//
// The files in testdata/inputs are policies and scenarios that the release accepts. Those in
// testdata/pinned are what the release made of them. They are written only in a checkout of a release:
//
//	go test -C e2e ./release -capture
package release
