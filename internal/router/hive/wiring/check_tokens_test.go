package wiring

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"graphquota/internal/policy"
)

func TestCheckFindsEachTokenThatOnlyTheRouterAccepts(t *testing.T) {
	const (
		first   = "{jwks: 'https://a.invalid', issuer: a, audience: graph}"
		second  = "{jwks: 'https://b.invalid', issuer: b, audience: graph}"
		remoteA = "{source: remote, url: 'https://a.invalid'}"
		claims  = "issuers: [a], audiences: [graph]"
		onlyA   = "jwks_providers: [" + remoteA + "], "
		both    = "jwks_providers: [" + remoteA + ", {source: remote, url: 'https://b.invalid'}], "
		inFile  = "jwks_providers: [{source: file, path: secret.json}], " + claims
	)
	dir := t.TempDir()
	for _, name := range []string{"secret.json", "copy.json"} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(`{"keys":[{"kty":"oct","kid":"shared","k":"aHVudGVyMg"}]}`), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	provider := func(keys string) string { return "{" + keys + ", issuer: a, audience: graph}" }
	for _, c := range []struct{ ours, theirs, want string }{
		{first, onlyA + claims, ""},
		{"[" + first + ", " + second + "]", both + "issuers: [a, b], audiences: [graph]", ""},
		{`{jwks: 'https://a.invalid', issuer: "*", audience: "*"}`, onlyA + "require_authentication: false", ""},
		{provider("secret: hunter2"), inFile, ""},
		{provider("jwks: " + filepath.Join(dir, "copy.json")), inFile, ""},
		{provider("jwks: " + filepath.Join(dir, "absent.json")), "jwks_providers: [{source: file, path: ./absent.json}], " + claims, ""},
		{provider("jwks: 'https://a.invalid', algorithms: RS256"), onlyA + claims + ", allowed_algorithms: [RS256]", ""},
		{first, inFile + ", allowed_algorithms: [RS256]", ""},

		{"", onlyA + claims, "the sidecar verifies none"},
		{first, both + claims, "no provider of callers.jwt has its URL"},
		{first, onlyA + "issuers: [a, b], audiences: [graph]", `from the issuer "b" and`},
		{first, onlyA + "audiences: [graph]", "from any issuer and"},
		{first, onlyA + "issuers: [a]", "for any audience"},
		{first, onlyA + "issuers: [a], audiences: [graph, other]", `for the audience "other"`},
		{provider("jwks: 'https://a.invalid', audience_claim: client_id"), onlyA + claims, `for the audience "graph"`},
		{provider("jwks: 'https://a.invalid', algorithms: RS256"), onlyA + claims, "signed with ES256, ES384, EdDSA, PS256"},
		{provider("secret: hunter2, algorithms: HS256"), inFile, "signed with HS384, HS512 and"},
		{first, inFile, `the key "shared" of this file`},
		{provider("secret: hunter3"), inFile, `the key "shared" of this file`},
		{first, onlyA + claims + ", lookup_locations: [{source: cookies, name: session}]", "from this place"},
		{first, onlyA + claims + ", lookup_locations: [{source: header, name: Authorization}]", "from this place"},
		{first, onlyA + claims + "}\nlimits: {max_request_header_size: 1MiB", "over 64 KiB"},

		{provider(`secret: "${GRAPHQUOTA_UNSET}"`), inFile, "warning: cannot tell"},
		{first, "jwks_providers: [{source: file, path: absent.json}], " + claims, "warning: cannot tell"},
	} {
		text := byCaller
		if c.ours != "" {
			text += "callers: {jwt: " + c.ours + "}"
		}
		p := parse(t, text)
		got := (CheckOptions{}).Check(p, filepath.Join(dir, "hive.yaml"), []byte(Generate(p, Options{URL: sidecarURL})+"jwt: {enabled: true, "+c.theirs+"}"))
		isError := c.want != "" && !strings.HasPrefix(c.want, "warning")
		if len(got) != min(len(c.want), 1) || !strings.Contains(got.Error(), c.want) || (got.Count(policy.Error) == 1) != isError {
			t.Errorf("%s against %s: got %q, want %q", c.ours, c.theirs, got, c.want)
		}
	}
}

func TestCheckWarnsOfARouterThatRefusesAPIKeys(t *testing.T) {
	const rest = "store: {url: memory}\naccounts: {records: true}\ncallers: {account: org, jwt: {jwks: 'https://a.invalid', issuer: a, audience: graph}"
	for _, c := range []struct {
		keys, required string
		warns          bool
	}{{", api_keys: {header: x-api-key}", "true", true}, {", api_keys: {header: x-api-key}", "false", false}, {"", "true", false}} {
		p := parse(t, byCaller+rest+c.keys+"}")
		jwt := "jwt: {enabled: true, jwks_providers: [{source: remote, url: 'https://a.invalid'}], issuers: [a], audiences: [graph], require_authentication: " + c.required + "}"
		got := (CheckOptions{}).Check(p, "hive.yaml", []byte(Generate(p, Options{URL: sidecarURL})+jwt))
		if strings.Contains(got.Error(), "has an API key and no token") != c.warns || got.Count(policy.Error) > 0 {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}
