package main

import (
	"bytes"
	"compress/gzip"
	"slices"
	"strings"
	"time"
)

// proxyShapes are those that a client can send to the proxy, and some that only the proxy meets.
func proxyShapes() []shape {
	onlyForRouters := []string{"cluster-slots", "plan-conditions", "deep-plan", "representations", "response-values", "response-errors", "h2c", "chain", "ops-headers", "ops-stalls", "stage-stalls"}
	all := append(slices.DeleteFunc(slices.Clone(shapes), func(s shape) bool { return slices.Contains(onlyForRouters, s.name) }), []shape{
		{
			name: "slow-bodies", about: "requests whose bodies stop after 30 kB",
			inFlight: 1500, interval: time.Second, stalled: func() string {
				return "POST / HTTP/1.1\r\nHost: a\r\nContent-Type: application/json\r\nContent-Length: 8000000\r\n\r\n" + strings.Repeat(" ", 30_000)
			},
		},
		{name: "idle-connections", about: "connections that send nothing", inFlight: 3000, interval: time.Second, stalled: func() string { return "" }},
		{
			name: "gzip-bombs", about: "bodies of 50 kB that unpack to 50 MB",
			inFlight: 64, anonymous: true, calls: func() []*template {
				var packed bytes.Buffer
				w := gzip.NewWriter(&packed)
				_, _ = w.Write(bytes.Repeat([]byte(" "), 50<<20)) // A buffer takes everything.
				_ = w.Close()
				return []*template{post(packed.String()).withHeader("Content-Encoding", "gzip")}
			},
		},
		{
			name: "uploads", about: "uploads of 10 MB",
			inFlight: 16, interval: 500 * time.Millisecond, calls: func() []*template {
				part := func(name, content string) string {
					return "--X\r\nContent-Disposition: form-data; name=\"" + name + "\"\r\n\r\n" + content + "\r\n"
				}
				form := part("operations", request(cachedQuery, `{"file":null}`)) + part("map", `{"0":["variables.file"]}`) + part("0", strings.Repeat("x", 10<<20))
				return []*template{post(form+"--X--\r\n").withHeader("Content-Type", "multipart/form-data; boundary=X")}
			},
		},
		{
			name: "large-responses", about: "responses of 7 MB, to be measured for a refund",
			inFlight: 40, interval: time.Second, anonymous: true, calls: func() []*template {
				return []*template{post(request(cachedQuery, `{"first":1000000}`)).withHeader(largeHeader, "1")}
			},
		},
		{name: "idle-sockets", about: "WebSockets that send nothing after connection_init", inFlight: 1000, interval: time.Second, message: func() string { return "" }},
		{name: "socket-pings", about: "pings on WebSockets, without a pause", inFlight: 64, interval: time.Second, message: func() string { return `{"type":"ping"}` }},
		{name: "socket-operations", about: "a cached operation on WebSockets, without a pause", inFlight: 64, interval: time.Second, message: subscribe(func() string { return cachedRequest })},
		{name: "socket-documents", about: "new documents of 60 kB on WebSockets, without a pause", inFlight: 64, interval: time.Second, message: subscribe(largeRequest), anonymous: true},
	}...)
	for i := range all {
		all[i].policy.proxied = true
	}
	return all
}

func subscribe(payload func() string) func() string {
	return func() string { return `{"id":"` + numberMark + `","type":"subscribe","payload":` + payload() + "}" }
}
