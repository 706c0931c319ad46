// Command backend serves the backend of package metered for the tests of e2e/router, until its input is closed.
// It takes the place of the reports, and the file to which it writes its supergraph, and then prints a line.
package main

import (
	"fmt"
	"io"
	"log"
	"net/http/httptest"
	"os"

	"graphquota/e2e/metered"
)

func main() {
	server := httptest.NewServer(metered.Backend(os.Args[1]))
	if err := os.WriteFile(os.Args[2], []byte(metered.Supergraph(server.URL)), 0o600); err != nil {
		log.Fatal(err)
	}
	fmt.Println(server.URL)
	_, _ = io.Copy(io.Discard, os.Stdin) // An error is an end too.
}
