package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"graphquota/internal/testbed"
)

// yogaBody is a query of the test graph whose response has 25 products.
const yogaBody = `{"query":"query Shelf($first: Int) { products(first: $first) { id name price related(first: 4) { id name } } }","variables":{"first":5}}`

// answered is for a real server's response.
var answered = verdict{`{"data":{"products":[`, "admitted"}

// yoga runs GraphQL Yoga in Node, with the plugins that yoga.ts knows by this name.
func yoga(plugins string) starter {
	return func(b *bed, _ build) (*server, error) {
		script := filepath.Join(testbed.Root(b), "e2e", "proxy", "testdata", "servers", "build", "yoga.js")
		if _, err := os.Stat(script); err != nil {
			return nil, errors.New("it has not been built: run `make node-servers`")
		}
		address := testbed.FreeAddress(b)
		cmd := exec.Command("node", script, plugins, testbed.Port(address), testGraph(b))
		cmd.Env = append(os.Environ(), "NODE_ENV=production")
		s := &server{process: b.listen(cmd, address), url: "http://" + address + "/graphql", bodies: b.proxied().requests(yogaBody), want: answered}
		// Node compiles what it runs often, so its first seconds are slow.
		s.warmUpSeconds = 4
		return s, nil
	}
}

func testGraph(t testbed.T) string {
	return filepath.Join(testbed.Root(t), "e2e", "graph", "supergraph.graphql")
}

// startYogaBehindProxy has caps that do the work of GraphQL Armor, beside the rules of the target proxy.
func startYogaBehindProxy(b *bed, build build) (*server, error) {
	upstream, err := yoga("none")(b, build)
	if err != nil {
		return nil, err
	}
	caps := fmt.Sprintf("graph: {schema: %q}\ncaps: {depth: 6, aliases: 15, cost: 5000}\n", testGraph(b))
	s, err := b.startProxy(build, upstream.url[:len(upstream.url)-len("/graphql")], caps, answered)
	if err != nil {
		return nil, err
	}
	s.url, s.bodies, s.store, s.warmUpSeconds = s.url+"/graphql", upstream.bodies, upstream.process, upstream.warmUpSeconds
	return s, nil
}
