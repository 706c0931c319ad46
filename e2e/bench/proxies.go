package main

import (
	"fmt"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"time"

	"graphquota/internal/offline/devtoken"
	"graphquota/internal/testbed"
)

// proxyCallers each have a token, which is in a line of wrk's file.
const proxyCallers = 1000

// proxied is what the proxies share: an empty handler as their upstream, and the tokens of their clients.
type proxied struct {
	upstream, keySet string
	tokens           []string
}

// requests has each client send the same body.
func (p *proxied) requests(body string) (lines []string) {
	for _, token := range p.tokens {
		lines = append(lines, token+"\t"+body)
	}
	return lines
}

func (b *bed) proxied() *proxied {
	if b.behindProxies != nil {
		return b.behindProxies
	}
	floor, err := startFloor(b, build{})
	testbed.Must(b, err)
	signer, err := devtoken.Open(b.TempDir())
	testbed.Must(b, err)
	b.behindProxies = &proxied{upstream: floor.url, keySet: signer.KeySet}
	for i := range proxyCallers {
		claims := devtoken.NewClaims(time.Now(), 24*time.Hour)
		claims.Set("azp", fmt.Sprintf("client-%06d", i))
		token, err := signer.Sign(claims)
		testbed.Must(b, err)
		b.behindProxies.tokens = append(b.behindProxies.tokens, token)
	}
	return b.behindProxies
}

func startProxyToFloor(b *bed, build build) (*server, error) {
	return b.startProxy(build, b.proxied().upstream, "", admitted)
}

// startProxy adds to a policy the quota of the target memory, and verifies tokens too.
func (b *bed) startProxy(build build, upstream, policy string, want verdict) (*server, error) {
	p, address := b.proxied(), testbed.FreeAddress(b)
	policy += fmt.Sprintf("callers: {jwt: {jwks: %q, issuer: %q, audience: %q}}\nfor_instance:\n%s", p.keySet, devtoken.Issuer, devtoken.Audience, quota(roomy, 0))
	if err := exec.Command(build.binary, "serve", "--upstream", upstream, "--help").Run(); err != nil {
		return nil, fmt.Errorf("the build has no proxy: %w", err)
	}
	s, err := b.startSidecar(build, policy, want, "--upstream", upstream, "--proxy-listen", address)
	if err == nil {
		s.url, s.bodies = "http://"+address, p.requests(clientBody())
	}
	return s, err
}

// serveBareProxy is the standard library's proxy, with enough idle connections.
func serveBareProxy(address, upstream string) error {
	target, err := url.Parse(upstream)
	if err != nil {
		return err
	}
	return http.ListenAndServe(address, &httputil.ReverseProxy{
		Rewrite:   func(r *httputil.ProxyRequest) { r.SetURL(target) },
		Transport: &http.Transport{MaxIdleConnsPerHost: 1024},
	})
}

func startBareProxy(b *bed, _ build) (*server, error) {
	self, err := os.Executable()
	testbed.Must(b, err)
	p, address := b.proxied(), testbed.FreeAddress(b)
	process := b.listen(exec.Command(self, "--serve-proxy", address+","+p.upstream), address)
	return &server{process: process, url: "http://" + address, bodies: p.requests(clientBody()), want: admitted}, nil
}

const nginxSettings = `daemon off;
master_process off;
pid nginx.pid;
events { worker_connections 4096; }
http {
  access_log off;
  client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
  keepalive_requests 1000000000;
  limit_req_zone $http_authorization zone=callers:16m rate=1000000r/s;
  upstream graph { server %s; keepalive 1024; keepalive_requests 1000000000; }
  server {
    listen %s;
    location / {
      limit_req zone=callers burst=1000000 nodelay;
      proxy_pass http://graph;
      proxy_http_version 1.1;
      proxy_set_header Connection "";
    }
  }
}
`

// startNginx runs limit_req in one process. It counts by the text of the token, and reads no GraphQL.
func startNginx(b *bed, _ build) (*server, error) {
	p, address := b.proxied(), testbed.FreeAddress(b)
	settings := testbed.WriteFile(b, "nginx.conf", fmt.Sprintf(nginxSettings, p.upstream[len("http://"):], address))
	process := b.listen(exec.Command(testbed.Tool(b, "nginx"), "-p", b.TempDir(), "-e", "stderr", "-c", settings), address)
	return &server{process: process, url: "http://" + address, bodies: p.requests(clientBody()), want: admitted}, nil
}
