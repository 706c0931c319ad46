// Package config loads a policy together with the schema and the manifests that it names.
package config

import (
	"errors"
	"fmt"

	"graphquota/internal/graphql/operation"
	"graphquota/internal/policy"
	"graphquota/internal/policy/yamltree"
)

// Config is everything that decisions depend on. It is never changed once loaded.
type Config struct {
	Policy *policy.Policy
	// Schema and Manifest are nil unless the policy names them. Manifest holds all of the manifests.
	Schema   *operation.Schema
	Manifest *operation.Manifest
	// Router is the router that an offline command or the console prices for. Each transport names its own.
	Router operation.Router
	// Files lists the policy, the schema and the manifests, as far as they are files.
	Files []string
	// Digest covers the very bytes that were parsed, so a file that changed while it was being read
	// differs from it afterwards.
	Digest [32]byte
}

// Load reads the policy at path, or the built-in one if path is empty. The error is policy.Problems.
func Load(path string, o policy.Options) (*Config, error) {
	if path == "" {
		return complete(policy.Default(), &contents{})
	}
	data, err := ReadYAML(path)
	if err != nil {
		return nil, err
	}
	return Parse(path, data, o)
}

// Parse is Load for a policy that has been read already. Its paths are relative to file.
func Parse(file string, data []byte, o policy.Options) (*Config, error) {
	p, err := policy.Parse(file, data, o)
	if err != nil {
		return nil, err
	}
	var read contents
	read.add(file, data)
	return complete(p, &read)
}

// ParseTree is Parse for a policy that is written inside another YAML file, which Files leaves out.
func ParseTree(file string, root *yamltree.Node, o policy.Options) (*Config, error) {
	p, err := policy.ParseTree(file, root, o)
	if err != nil {
		return nil, err
	}
	return complete(p, &contents{})
}

func complete(p *policy.Policy, read *contents) (*Config, error) {
	schema, schemaErr := parseNamed(read, p.Graph.Schema, operation.ParseSchema)
	problems := blame(p, "graph.schema", schemaErr)
	var manifests []*operation.Manifest
	for _, file := range p.Graph.Manifests {
		manifest, err := parseNamed(read, file, operation.ParseManifest)
		manifests, problems = append(manifests, manifest), append(problems, blame(p, "graph.persisted_queries", err)...)
	}
	if len(problems) > 0 {
		return nil, problems.Sorted()
	}
	manifest := operation.MergeManifests(manifests...)
	return &Config{Policy: p, Schema: schema, Manifest: manifest, Files: read.files, Digest: read.digest()}, nil
}

// parseNamed parses a file that the policy names, if it names one.
func parseNamed[T any](read *contents, file string, parse func(string, []byte) (*T, error)) (*T, error) {
	if file == "" {
		return nil, nil
	}
	data, err := readFile(file, MaxGraphSize)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	read.add(file, data)
	if data, err = Unzip(file, data); err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	return parse(file, data)
}

// blame reports the failure of a file at the key that names it.
func blame(p *policy.Policy, key string, err error) policy.Problems {
	if err == nil {
		return nil
	}
	problem := policy.Problem{File: p.File, Position: p.Places[key], Severity: policy.Error, Message: key + ": " + err.Error()}
	if errors.Is(err, errUnreadable) {
		problem.Remedy = "a relative path starts from the policy's folder"
	}
	return policy.Problems{problem}
}
