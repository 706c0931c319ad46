CACHE := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/graphquota
export PATH := $(CACHE)/tools/bin:$(PATH)
export CARGO_TARGET_DIR ?= $(CACHE)/router-target
CARGO_FLAGS := --locked --manifest-path e2e/router/Cargo.toml
ROUTER_ENV := COPROCESSOR=$(CURDIR)/bin/coprocessor $(if $(SCENARIOS),SCENARIOS=$(abspath $(SCENARIOS)))
APOLLO_CLIENT := e2e/hive/testdata/apollo-client

.PHONY: build test test-router test-hive test-console test-chart test-dist chaos e2e demo flood bench bench-router dist lint

build: ## bin/coprocessor
	go build -o bin/coprocessor ./cmd/coprocessor

# Some tests run the binary. Built first, its compilation stays out of their time limit.
test: build ## The Go tests, with the race detector, against a real Valkey or Redis
	.ci/install valkey-server
	go test -race -timeout 30m ./...
	go test -C e2e -race -timeout 30m -count=1 ./...

test-router: build ## The scenarios through the real router pipeline; SCENARIOS=dir runs another set
	.ci/install valkey-server protoc helm
	$(ROUTER_ENV) cargo test $(CARGO_FLAGS) -- $(ONLY)

test-hive: build ## The scenarios and e2e scripts through the real Hive Router, whose first build is long
	.ci/install valkey-server curl npm
	.ci/hive
	cd $(APOLLO_CLIENT) && npm ci && npm run build
	COPROCESSOR=$(CURDIR)/bin/coprocessor go test -C e2e -tags hive -count=1 -v -run '$(ONLY)' ./hive/...

test-console: build ## The console in headless Chromium
	.ci/install chromium
	COPROCESSOR=$(CURDIR)/bin/coprocessor go test -C e2e -tags console -count=1 ./console/...

test-chart: ## The chart against a real API server, and the alerts
	.ci/install valkey-server helm kubectl kube-apiserver etcd promtool
	go test -C e2e -tags chart -count=1 ./chart/...

test-dist: ## The release archives, unpacked and run
	.ci/install helm
	go test -C e2e -tags dist -count=1 -timeout 30m ./dist/...

chaos: ## Store faults under load
	.ci/install valkey-server
	go test -C e2e -tags chaos -count=1 -timeout 20m -v ./chaos/...

e2e: ## The e2e scripts against the stand-in router, with limits on and off
	.ci/install valkey-server curl
	go test -C e2e -tags scripts -count=1 -v ./scripttest/...

demo: build ## The stand-in router, the sidecar and Valkey, to try by hand; ROUTER=hive runs Hive Router
	.ci/install valkey-server
	$(if $(filter hive,$(ROUTER)),.ci/hive)
	go build -C e2e -o ../bin/demo ./demo
	exec bin/demo $(if $(ROUTER),-router $(ROUTER))

flood: ## What hostile clients do to the others, in about 3 minutes; ARGS=--list describes them
	.ci/install valkey-server
	go build -C e2e -o ../bin/flood ./flood
	bin/flood $(ARGS)

bench: ## Throughput, latency and CPU beside an empty handler and two peers
	.ci/install valkey-server wrk
	go build -C e2e -o ../bin/bench ./bench
	bin/bench $(ARGS)

bench-router: build ## What the sidecar adds to a request through the real router pipeline; ROUTER=hive runs Hive Router
ifeq ($(ROUTER),hive)
	.ci/install valkey-server
	.ci/hive
	COPROCESSOR=$(CURDIR)/bin/coprocessor go test -C e2e -tags hive -run '^$$' -bench Overhead -benchtime 20x ./hive
else
	.ci/install valkey-server protoc helm
	$(ROUTER_ENV) cargo test $(CARGO_FLAGS) -- --ignored --nocapture overhead
endif

dist: ## Release archives and the packaged chart, in dist/
	.ci/install helm
	.ci/dist

lint: ## Go, shell, TypeScript, Rust and the chart
	.ci/install golangci-lint shellcheck npm helm protoc
	for module in . e2e; do (cd $$module && go mod tidy -diff && go vet ./... && golangci-lint run) || exit; done
	git grep -lE '^#!/usr/bin/env bash|^# shellcheck shell=' -- ':!*.md' ':!*.go' | xargs shellcheck --external-sources
	cd $(APOLLO_CLIENT) && npm ci && npm run lint
	cargo fmt --check --manifest-path e2e/router/Cargo.toml
	cargo clippy $(CARGO_FLAGS) --tests -- --deny warnings
	helm lint --strict charts/graphquota
