package release

import (
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"

	"graphquota/internal/testbed"
)

const adminToken = "a-token-for-the-admin-api"

// webhookSecret is "a secret of thirty-two bytes, ok" in the form of Standard Webhooks.
const webhookSecret = "whsec_YSBzZWNyZXQgb2YgdGhpcnR5LXR3byBieXRlcywgb2s="

// The release's docs tell operators to create a user with countsACL, and to add accountsACL for grants,
// history and events. Sidecars connect as that user, so needing another command fails these tests.
const (
	countsACL = "ACL SETUSER graphquota on >password ~graphquota:* +eval +evalsha +time +mget +set +setrange +del " +
		"+pexpireat +zadd +zrem +zrangebylex +select +asking +cluster|slots"
	accountsACL = countsACL + " +get +exists +pexpire +hget +hmget +hset +hsetnx +hdel +hexists +hlen +hscan +zscore " +
		"+zcard +zrangebyscore +zrevrangebyscore +zremrangebyrank +info"
)

var client = &http.Client{Timeout: testbed.Patience}

type store struct {
	*testbed.Valkey
	url string
}

func startStore(t *testing.T, acl string) store {
	v := testbed.StartValkey(t)
	var command []any
	for word := range strings.FieldsSeq(acl) {
		command = append(command, word)
	}
	v.Do(command...)
	return store{v, "redis://graphquota:password@" + v.Address}
}

type sidecar struct {
	*testbed.Process
	t           *testing.T
	url, opsURL string
}

// serve starts a sidecar on a policy of testdata/inputs. Its flags are given as environment variables.
func serve(t *testing.T, policy, storeURL string, env ...string) *sidecar {
	t.Helper()
	s := &sidecar{t: t, Process: testbed.Start(t, command(t, append(env,
		"GRAPHQUOTA_CONFIG="+policy+".yaml", "GRAPHQUOTA_LISTEN=127.0.0.1:0", "GRAPHQUOTA_OPS_LISTEN=127.0.0.1:0",
		"GRAPHQUOTA_ADMIN_TOKEN="+adminToken, "VALKEY_URL="+storeURL), "serve"))}
	s.Await("the sidecar to listen", func() bool {
		for line := range strings.Lines(s.Log()) {
			var entry struct {
				Msg       string `json:"msg"`
				Listen    string `json:"listen"`
				OpsListen string `json:"ops_listen"`
			}
			if json.Unmarshal([]byte(line), &entry) == nil && entry.Msg == "listening" {
				s.url, s.opsURL = "http://"+entry.Listen, "http://"+entry.OpsListen
			}
		}
		return s.url != ""
	})
	return s
}

func send(t *testing.T, method, url, token, body string) (status int, reply string) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body))
	testbed.Must(t, err)
	request.Header.Set("Content-Type", "application/json")
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := client.Do(request)
	testbed.Must(t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	testbed.Must(t, err)
	return response.StatusCode, string(text)
}

func (s *sidecar) get(path string) string {
	s.t.Helper()
	status, body := send(s.t, http.MethodGet, s.opsURL+path, adminToken, "")
	if status != http.StatusOK {
		s.t.Fatalf("GET %s: %d: %s", path, status, body)
	}
	return body
}

// admin calls a route under /admin/, which must succeed, and returns its reply.
func (s *sidecar) admin(method, route, body string) any {
	s.t.Helper()
	status, reply := send(s.t, method, s.opsURL+"/admin/"+route, adminToken, body)
	if status >= http.StatusMultipleChoices {
		s.t.Fatalf("%s %s: %d: %s", method, route, status, reply)
	}
	return parse(s.t, reply)
}

// remaining returns what the subject of a lookup has left of each rule that is in force for it.
func (s *sidecar) remaining(lookup string) object {
	s.t.Helper()
	left := object{}
	for _, line := range member[[]any](s.admin(http.MethodGet, "balances?"+lookup, ""), "balances") {
		if member[bool](line, "in_force") && !member[bool](line, "unavailable") {
			left[member[string](line, "rule")] = encode(member[any](line, "remaining")) + " of " + encode(member[any](line, "limit"))
		}
	}
	return left
}

func (s *sidecar) stop() {
	s.t.Helper()
	if status := s.Stop(); status != 0 {
		s.t.Fatalf("the sidecar ended with status %d:\n%s", status, s.Log())
	}
}
