// Opgen prints operations with the depth, height, aliases, root fields and cost that graphquota finds in them,
// one JSON object to a line, to be compared with the router's own figures. It generates operations over
// e2e/graph/supergraph.graphql, or with -stdin reads lines of {"query", "operationName", "variables"}.
// With -schema it generates operations over that schema instead, and prices them by it.
package main

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"

	"graphquota/internal/graphql/operation"
	"graphquota/internal/policy"
)

type request struct {
	Query         string                     `json:"query"`
	OperationName *string                    `json:"operationName"`
	Variables     map[string]json.RawMessage `json:"variables"`
}

type measured struct {
	request
	Depth      int64 `json:"depth"`
	Height     int64 `json:"height"`
	Aliases    int64 `json:"aliases"`
	RootFields int64 `json:"root_fields"`
	Cost       int64 `json:"cost"`
}

func main() {
	stdin := flag.Bool("stdin", false, "measure the requests on standard input")
	count := flag.Int("count", 200, "how many operations to generate")
	seed := flag.Uint64("seed", 1, "which operations to generate")
	schema := flag.String("schema", "", "the file of a schema with @cost and @listSize")
	flag.Parse()
	log.SetFlags(0)

	defaults := policy.Default().Cost
	options := operation.Options{ListSize: defaults.ListSize, ListArguments: defaults.ListArguments, Requires: defaults.Requires}
	var sdl []byte
	var requests []request
	var err error
	if *schema != "" {
		if sdl, err = os.ReadFile(*schema); err == nil {
			options.Schema, err = operation.ParseSchema(*schema, sdl)
		}
	}
	switch {
	case err != nil:
	case *stdin:
		requests, err = read(os.Stdin)
	case *schema != "":
		requests, err = generateOver(string(sdl), *seed, *count)
	default:
		requests = generate(*seed, *count)
	}
	if err == nil {
		err = write(os.Stdout, options, requests)
	}
	if err != nil {
		log.Fatal(err)
	}
}

func read(in io.Reader) ([]request, error) {
	var requests []request
	for decoder := json.NewDecoder(in); ; {
		var next request
		if err := decoder.Decode(&next); errors.Is(err, io.EOF) {
			return requests, nil
		} else if err != nil {
			return nil, fmt.Errorf("request %d: %w", len(requests)+1, err)
		}
		requests = append(requests, next)
	}
}

func write(out io.Writer, options operation.Options, requests []request) error {
	analyzer, encoder := operation.NewAnalyzer(options).Metered(nil), json.NewEncoder(out)
	for i, r := range requests {
		var name []byte
		if r.OperationName != nil {
			name = []byte(*r.OperationName)
		}
		o, err := analyzer.Analyze([]byte(r.Query), name)
		if err != nil {
			return fmt.Errorf("request %d, %q: %w", i+1, r.Query, err)
		}
		if r.Variables == nil {
			r.Variables = map[string]json.RawMessage{}
		}
		variables, err := json.Marshal(r.Variables)
		if err != nil {
			return err
		}
		price, err := analyzer.Price(o, variables)
		if err != nil {
			return fmt.Errorf("request %d, %q: %w", i+1, r.Query, err)
		}
		if err := encoder.Encode(measured{r, o.Shape.Depth, o.Shape.Height, o.Shape.Aliases, o.Shape.RootFields, price.Cost}); err != nil {
			return err
		}
	}
	return nil
}
