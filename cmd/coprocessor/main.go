// Command coprocessor is graphquota: a rate-limiting sidecar for Apollo Router, and its tools.
package main

import (
	"context"
	"os"

	"graphquota/internal/cli"
)

func main() {
	os.Exit(cli.Run(context.Background(), os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}
