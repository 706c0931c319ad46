apiVersion: v2
name: graphquota
description: Rate limiting for a federated GraphQL graph behind Apollo Router
type: application
version: 0.2.0
appVersion: "0.2.0"
# Native sidecars are on by default from 1.29.
kubeVersion: ">=1.29.0-0"
keywords: [graphql, apollo-router, rate-limiting, coprocessor]
