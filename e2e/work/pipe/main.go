// Pipe runs the check of package work for a test in another language, which holds the router. It prints
// a line of JSON that says how to set the router up, and then one for each request. It reads a line with
// each response. The exit status is the verdict.
package main

import (
	"encoding/json"
	"log"
	"os"

	"graphquota/e2e/work"
	"graphquota/internal/testbed"
)

func main() {
	log.SetFlags(0)
	out, in := json.NewEncoder(os.Stdout), json.NewDecoder(os.Stdin)
	err := testbed.Run(func(t testbed.T) {
		graph := work.Start(t)
		testbed.Must(t, out.Encode(map[string]string{
			"supergraph": graph.Supergraph, "policy": graph.Sidecar.PolicyFile, "sidecar": graph.Sidecar.URL, "header": work.OperationHeader,
		}))
		log.Print(graph.Check(func(request work.Request) (response work.Response) {
			testbed.Must(t, out.Encode(request))
			testbed.Must(t, in.Decode(&response))
			return response
		}, work.WithDefer))
	})
	if err != nil {
		log.Fatal(err)
	}
}
