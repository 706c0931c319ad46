// Subgraphs serves made-up answers for the test graph, at the address that its supergraph names.
// e2e/compose.yaml runs it beside the real router.
package main

import (
	"log"
	"net/http"

	"graphquota/e2e/testgraph"
	"graphquota/internal/testbed"
)

func main() {
	log.Fatal(testbed.Run(func(t testbed.T) {
		testbed.Must(t, http.ListenAndServe("127.0.0.1:4100", testgraph.Subgraphs(t)))
	}))
}
